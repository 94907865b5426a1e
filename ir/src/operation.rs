//! The operations. Their fields and variants have burn-ir's names and order, which serde's forms depend on.

use serde::{Deserialize, Serialize};
use skudo_ops::BinaryCmpKind;
use skudo_sku::{Error, Result, broadcast_shapes, matmul_shape};

use super::{DTypeIr, ScalarIr, TensorId, TensorIr};

/// An operation on integer tensors.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum IntOperationIr {
    /// A cast to a float dtype, rounded once.
    IntoFloat(CastOpIr),
    /// `lhs & rhs`.
    BitwiseAnd(BinaryOpIr),
    /// `lhs & rhs`, with a number.
    BitwiseAndScalar(ScalarOpIr),
    /// `lhs | rhs`.
    BitwiseOr(BinaryOpIr),
    /// `lhs | rhs`, with a number.
    BitwiseOrScalar(ScalarOpIr),
    /// `lhs ^ rhs`.
    BitwiseXor(BinaryOpIr),
    /// `lhs ^ rhs`, with a number.
    BitwiseXorScalar(ScalarOpIr),
    /// `!input`.
    BitwiseNot(UnaryOpIr),
    /// `lhs << rhs`. A count that is negative, or the width or more, shifts everything out.
    BitwiseLeftShift(BinaryOpIr),
    /// `lhs << rhs`, with a number.
    BitwiseLeftShiftScalar(ScalarOpIr),
    /// `lhs >> rhs`, which is arithmetic on a signed dtype.
    BitwiseRightShift(BinaryOpIr),
    /// `lhs >> rhs`, with a number.
    BitwiseRightShiftScalar(ScalarOpIr),
    /// A matrix product, exact and wrapping.
    Matmul(MatmulOpIr),
}

/// Anything that a [`ProgramPlan`](super::ProgramPlan) runs. What each variant holds converts into it.
///
/// ```
/// use skudo::ir::{ProgramPlan, ScalarIr, ScalarOpIr, TensorId, TensorIr};
/// use skudo::{BinaryCmpKind, DType, Device, Tensor};
///
/// let x = TensorIr::uninit(TensorId::new(0), [3], DType::F32).read_only();
/// let test = ScalarOpIr::create_comparison(x, ScalarIr::Float(0.5), DType::Bool, || TensorId::new(1));
///
/// let device = Device::best()?;
/// let mut plan = ProgramPlan::select(&device, [(BinaryCmpKind::Gt, &test)], [test.lhs.id])?;
/// let masks = plan.run_allocating(Tensor::from_slice(&device, [3], &[0.25f32, 0.5, 0.75])?)?;
/// assert_eq!(*masks[0].to_bytes()?, [0, 0, 1]);
/// # Ok::<(), skudo::ir::IrError>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Operation<'a> {
    /// An integer operation.
    Int(&'a IntOperationIr),
    /// A tensor of any dtype against a number, as [`ScalarOpIr::create_comparison`] describes it.
    Compare(BinaryCmpKind, &'a ScalarOpIr),
}

impl<'a> From<&'a IntOperationIr> for Operation<'a> {
    fn from(operation: &'a IntOperationIr) -> Self {
        Self::Int(operation)
    }
}

impl<'a> From<(BinaryCmpKind, &'a ScalarOpIr)> for Operation<'a> {
    fn from((kind, operands): (BinaryCmpKind, &'a ScalarOpIr)) -> Self {
        Self::Compare(kind, operands)
    }
}

macro_rules! operands {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        pub struct $name {
            $(
                /// What is read.
                pub $field: $type,
            )*
            /// What is written.
            pub out: TensorIr,
        }
    )*};
}

operands! {
    /// The operands of an op on two tensors, which broadcast as in NumPy.
    BinaryOpIr { lhs: TensorIr, rhs: TensorIr }
    /// The operands of an op on a tensor and a number.
    ScalarOpIr { lhs: TensorIr, rhs: ScalarIr }
    /// The operands of an op on one tensor.
    UnaryOpIr { input: TensorIr }
    /// The operands of a cast.
    CastOpIr { input: TensorIr }
    /// The operands of a matrix product. The axes before the last two broadcast.
    MatmulOpIr { lhs: TensorIr, rhs: TensorIr }
}

impl BinaryOpIr {
    /// The output has the operands' dtype, and the shape that they broadcast to.
    pub fn create(lhs: TensorIr, rhs: TensorIr, new_id: impl FnOnce() -> TensorId) -> Result<Self> {
        let (shape, dtype) = (broadcast_shapes(&lhs.shape.dims, &rhs.shape.dims)?, common_dtype(&lhs, &rhs)?);
        Ok(Self { lhs, rhs, out: TensorIr::uninit(new_id(), shape, dtype) })
    }
}

impl ScalarOpIr {
    /// The output has the tensor's shape and dtype.
    pub fn create(lhs: TensorIr, rhs: ScalarIr, new_id: impl FnOnce() -> TensorId) -> Self {
        Self { out: TensorIr::uninit(new_id(), lhs.shape.clone(), lhs.dtype), lhs, rhs }
    }

    /// The output has the tensor's shape, and `bool_dtype`. [`Operation::Compare`] runs it.
    pub fn create_comparison(
        lhs: TensorIr,
        rhs: ScalarIr,
        bool_dtype: impl Into<DTypeIr>,
        new_id: impl FnOnce() -> TensorId,
    ) -> Self {
        Self { out: TensorIr::uninit(new_id(), lhs.shape.clone(), bool_dtype), lhs, rhs }
    }
}

impl UnaryOpIr {
    /// The output has the input's shape and dtype.
    pub fn create(input: TensorIr, new_id: impl FnOnce() -> TensorId) -> Self {
        Self { out: TensorIr::uninit(new_id(), input.shape.clone(), input.dtype), input }
    }
}

impl CastOpIr {
    /// The output has the input's shape, and `dtype`.
    pub fn create(input: TensorIr, dtype: impl Into<DTypeIr>, new_id: impl FnOnce() -> TensorId) -> Self {
        Self { out: TensorIr::uninit(new_id(), input.shape.clone(), dtype), input }
    }
}

impl MatmulOpIr {
    /// The output has the operands' dtype. `[.., m, k]` by `[.., k, n]` gives `[.., m, n]`.
    pub fn create(lhs: TensorIr, rhs: TensorIr, new_id: impl FnOnce() -> TensorId) -> Result<Self> {
        let (shape, dtype) = (matmul_shape(&lhs.shape.dims, &rhs.shape.dims)?, common_dtype(&lhs, &rhs)?);
        Ok(Self { lhs, rhs, out: TensorIr::uninit(new_id(), shape, dtype) })
    }
}

pub(super) fn common_dtype(lhs: &TensorIr, rhs: &TensorIr) -> Result<DTypeIr> {
    match (lhs.dtype.element(), rhs.dtype.element()) {
        (a, b) if a == b => Ok(lhs.dtype),
        (a, b) => Err(Error::MixedDTypes { a, b }),
    }
}
