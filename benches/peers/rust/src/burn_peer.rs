//! burn's Flex backend, called directly and not through burn's dispatch.
//!
//! Flex writes over an operand that nothing else holds. Ours must survive, so each call allocates its result.

use burn_backend::{
    BoolDType, DType, Scalar, TensorData,
    ops::{FloatTensorOps, IntTensorOps},
};
use burn_flex::{Flex, FlexTensor};

use crate::{
    Kernel, Result,
    row::{Operand, Row},
};

type WithTensor = fn(FlexTensor, FlexTensor) -> FlexTensor;
type WithScalar = fn(FlexTensor, Scalar) -> FlexTensor;
/// An op, and its form for a scalar on the right if it has one.
type Forms = (WithTensor, Option<WithScalar>);

pub fn prepare(row: &Row) -> Result<Option<Kernel>> {
    let Some(dtype) = dtype(row.dtype) else { return Ok(None) };
    let forms = if dtype.is_float() { float_forms(row.op) } else { int_forms(row.op) };
    let Some((with_tensor, with_scalar)) = forms else { return Ok(None) };

    let (a, b) = (tensor(&row.a, dtype, row.rank()), tensor(&row.b, dtype, row.rank()));
    let scalar = row.b.scalar.map(|b| Scalar::new(b, &dtype));
    let run = move || {
        let out = match with_scalar.zip(scalar) {
            Some((with_scalar, b)) => with_scalar(a.clone(), b),
            None => with_tensor(a.clone(), b.clone()),
        };
        if out.is_contiguous() { out } else { out.to_contiguous() }
    };
    let result = run().into_data().as_bytes().to_vec();
    Ok(Some(Kernel::new(result, run)))
}

macro_rules! comparison {
    ($with_tensor:ident, $with_scalar:ident) => {
        (
            |a, b| Flex::$with_tensor(a, b, BoolDType::Native),
            Some(|a, b| Flex::$with_scalar(a, b, BoolDType::Native)),
        )
    };
}

fn float_forms(op: &str) -> Option<Forms> {
    Some(match op {
        "add" => (Flex::float_add, Some(Flex::float_add_scalar)),
        "sub" => (Flex::float_sub, Some(Flex::float_sub_scalar)),
        "mul" => (Flex::float_mul, Some(Flex::float_mul_scalar)),
        "div" => (Flex::float_div, Some(Flex::float_div_scalar)),
        "mod" => (Flex::float_remainder, Some(Flex::float_remainder_scalar)),
        "pow" => (Flex::float_powf, Some(Flex::float_powf_scalar)),
        "atan2" => (Flex::float_atan2, None),
        "hypot" => (Flex::float_hypot, None),
        "eq" => comparison!(float_equal, float_equal_elem),
        "ne" => comparison!(float_not_equal, float_not_equal_elem),
        "gt" => comparison!(float_greater, float_greater_elem),
        "ge" => comparison!(float_greater_equal, float_greater_equal_elem),
        "lt" => comparison!(float_lower, float_lower_elem),
        "le" => comparison!(float_lower_equal, float_lower_equal_elem),
        _ => return None,
    })
}

fn int_forms(op: &str) -> Option<Forms> {
    Some(match op {
        "add" => (Flex::int_add, Some(Flex::int_add_scalar)),
        "sub" => (Flex::int_sub, Some(Flex::int_sub_scalar)),
        "mul" => (Flex::int_mul, Some(Flex::int_mul_scalar)),
        "div" => (Flex::int_div, Some(Flex::int_div_scalar)),
        "mod" => (Flex::int_remainder, Some(Flex::int_remainder_scalar)),
        "bitwise_and" => (Flex::bitwise_and, Some(Flex::bitwise_and_scalar)),
        "bitwise_or" => (Flex::bitwise_or, Some(Flex::bitwise_or_scalar)),
        "bitwise_xor" => (Flex::bitwise_xor, Some(Flex::bitwise_xor_scalar)),
        "bitwise_left_shift" => (Flex::bitwise_left_shift, Some(Flex::bitwise_left_shift_scalar)),
        "bitwise_right_shift" => (Flex::bitwise_right_shift, Some(Flex::bitwise_right_shift_scalar)),
        "eq" => comparison!(int_equal, int_equal_elem),
        "ne" => comparison!(int_not_equal, int_not_equal_elem),
        "gt" => comparison!(int_greater, int_greater_elem),
        "ge" => comparison!(int_greater_equal, int_greater_equal_elem),
        "lt" => comparison!(int_lower, int_lower_elem),
        "le" => comparison!(int_lower_equal, int_lower_equal_elem),
        _ => return None,
    })
}

pub fn dtype(name: &str) -> Option<DType> {
    use DType::*;
    [F16, BF16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64].into_iter().find(|dtype| dtype.name() == name)
}

pub fn tensor(operand: &Operand, dtype: DType, rank: usize) -> FlexTensor {
    let data = TensorData::from_bytes_vec(operand.bytes.clone(), operand.shape_of_rank(rank), dtype);
    let stored = FlexTensor::from_data(data);
    if operand.transposed { stored.transpose(rank - 2, rank - 1) } else { stored }
}
