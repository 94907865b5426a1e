//! One operation in terms of the op table, and the checks that need no other operation.

use skudo_graph::backend::Backend;
use skudo_ops::{BinaryKind, OpKind, UnaryKind, comparison};
use skudo_plans::registry::find_on;
use skudo_sku::{DType, Scalar, broadcast_shapes, matmul_shape};

use crate::{
    BinaryOpIr, Cause, DTypeIr, IntOperationIr, Operation, ScalarOpIr, TensorIr, operation::common_dtype,
};

pub struct Call<'a> {
    /// What errors call the operation.
    pub name: &'static str,
    pub op: OpKind,
    pub lhs: &'a TensorIr,
    pub rhs: Option<&'a TensorIr>,
    pub number: Option<Scalar>,
    pub out: &'a TensorIr,
}

impl<'a> Call<'a> {
    pub fn of(operation: Operation<'a>) -> Self {
        use BinaryKind as Kind;
        use IntOperationIr::*;
        let operation = match operation {
            Operation::Int(operation) => operation,
            Operation::Compare(kind, ir) => {
                let (op, number) = comparison::equivalent(kind, ir.rhs.into(), ir.lhs.dtype.element());
                return Self { number: Some(number), ..Self::scalar(kind.name(), op, ir) };
            }
        };
        match operation {
            IntoFloat(ir) => {
                Self::unary("IntoFloat", OpKind::Cast(ir.out.dtype.element()), &ir.input, &ir.out)
            }
            BitwiseAnd(ir) => Self::binary("BitwiseAnd", Kind::BitwiseAnd, ir),
            BitwiseAndScalar(ir) => Self::scalar("BitwiseAndScalar", Kind::BitwiseAnd, ir),
            BitwiseOr(ir) => Self::binary("BitwiseOr", Kind::BitwiseOr, ir),
            BitwiseOrScalar(ir) => Self::scalar("BitwiseOrScalar", Kind::BitwiseOr, ir),
            BitwiseXor(ir) => Self::binary("BitwiseXor", Kind::BitwiseXor, ir),
            BitwiseXorScalar(ir) => Self::scalar("BitwiseXorScalar", Kind::BitwiseXor, ir),
            BitwiseNot(ir) => Self::unary("BitwiseNot", UnaryKind::BitwiseNot, &ir.input, &ir.out),
            BitwiseLeftShift(ir) => Self::binary("BitwiseLeftShift", Kind::BitwiseLeftShift, ir),
            BitwiseLeftShiftScalar(ir) => Self::scalar("BitwiseLeftShiftScalar", Kind::BitwiseLeftShift, ir),
            BitwiseRightShift(ir) => Self::binary("BitwiseRightShift", Kind::BitwiseRightShift, ir),
            BitwiseRightShiftScalar(ir) => {
                Self::scalar("BitwiseRightShiftScalar", Kind::BitwiseRightShift, ir)
            }
            Matmul(ir) => {
                Self { rhs: Some(&ir.rhs), ..Self::unary("Matmul", OpKind::Matmul, &ir.lhs, &ir.out) }
            }
        }
    }

    fn unary(name: &'static str, op: impl Into<OpKind>, lhs: &'a TensorIr, out: &'a TensorIr) -> Self {
        Self { name, op: op.into(), lhs, rhs: None, number: None, out }
    }

    fn binary(name: &'static str, op: impl Into<OpKind>, ir: &'a BinaryOpIr) -> Self {
        Self { rhs: Some(&ir.rhs), ..Self::unary(name, op, &ir.lhs, &ir.out) }
    }

    fn scalar(name: &'static str, op: impl Into<OpKind>, ir: &'a ScalarOpIr) -> Self {
        Self { number: Some(ir.rhs.into()), ..Self::unary(name, op, &ir.lhs, &ir.out) }
    }

    /// Checks that the device has the op, that the number fits, and that the output is what the op gives.
    pub fn check(&self, backend: &dyn Backend) -> Result<(), Cause> {
        let Self { op, lhs, rhs, out, .. } = *self;
        let dtype = common_dtype(lhs, rhs.unwrap_or(lhs))?.element();
        let result = out.dtype.element();
        match op {
            OpKind::Compare(_) => expect_class(out, result == DType::Bool, "a bool dtype")?,
            _ => expect_class(lhs, dtype.is_int(), "an integer dtype")?,
        }
        match op {
            OpKind::Compare(_) => {}
            OpKind::Cast(_) => expect_class(out, result.is_float(), "a float dtype")?,
            _ => expect_dtype(out, GIVES, lhs.dtype)?,
        }
        let (_, sku) = find_on(backend, op, dtype)?;
        self.number.map(|number| number.to_bits(sku.spec.scalar)).transpose()?;
        let shape = &lhs.shape.dims;
        match (op, rhs) {
            (OpKind::Matmul, Some(rhs)) => expect_shape(out, GIVES, &matmul_shape(shape, &rhs.shape.dims)?),
            (_, Some(rhs)) => expect_shape(out, GIVES, &broadcast_shapes(shape, &rhs.shape.dims)?),
            (_, None) => expect_shape(out, GIVES, shape),
        }
    }
}

const GIVES: &str = "the operation gives";

fn expect_class(tensor: &TensorIr, belongs: bool, needed: &'static str) -> Result<(), Cause> {
    if belongs { Ok(()) } else { Err(Cause::DTypeClass { id: tensor.id, declared: tensor.dtype, needed }) }
}

pub fn expect_dtype(tensor: &TensorIr, witness: &'static str, actual: DTypeIr) -> Result<(), Cause> {
    if tensor.dtype == actual {
        return Ok(());
    }
    Err(Cause::DType { id: tensor.id, declared: tensor.dtype, witness, actual })
}

pub fn expect_shape(tensor: &TensorIr, witness: &'static str, actual: &[usize]) -> Result<(), Cause> {
    if tensor.shape.dims == actual {
        return Ok(());
    }
    Err(Cause::Shape { id: tensor.id, declared: tensor.shape.dims.clone(), witness, actual: actual.to_vec() })
}
