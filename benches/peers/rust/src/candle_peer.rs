//! candle. It has no `out` argument, so each call allocates its result.

use candle_core::{D, DType, Device, Tensor};

use crate::{
    Kernel, Result,
    row::{Operand, Row},
};

type Call = Box<dyn Fn(&Tensor, &Tensor) -> candle_core::Result<Tensor>>;

pub fn prepare(row: &Row) -> Result<Option<Kernel>> {
    let Ok(dtype) = row.dtype.parse::<DType>() else { return Ok(None) };
    let (a, b) = (tensor(&row.a, dtype)?, tensor(&row.b, dtype)?);
    // Broadcast views are made once, so that a call is only the op.
    let shape = a.shape().broadcast_shape_binary_op(b.shape(), "prepare")?;
    let (a, b) = (a.broadcast_as(&shape)?, b.broadcast_as(&shape)?);
    let Some(call) = call(row, dtype) else { return Ok(None) };

    let mut result = Vec::new();
    call(&a, &b)?.write_bytes(&mut result)?;
    let run = move || call(&a, &b).expect("the same call has succeeded once");
    Ok(Some(Kernel::new(result, run)))
}

fn call(row: &Row, dtype: DType) -> Option<Call> {
    Some(match (row.op, row.b.scalar.filter(|_| dtype.is_float())) {
        ("add", Some(b)) => Box::new(move |a, _| a + b),
        ("sub", Some(b)) => Box::new(move |a, _| a - b),
        ("mul", Some(b)) => Box::new(move |a, _| a * b),
        ("pow", Some(b)) => Box::new(move |a, _| a.powf(b)),
        ("pow", None) if dtype.is_float() => Box::new(Tensor::pow),
        ("add", _) => Box::new(Tensor::add),
        ("sub", _) => Box::new(Tensor::sub),
        ("mul", _) => Box::new(Tensor::mul),
        ("div", _) => Box::new(Tensor::div),
        ("minimum", _) => Box::new(|a, b| a.minimum(b)),
        ("maximum", _) => Box::new(|a, b| a.maximum(b)),
        ("eq", _) => Box::new(|a, b| a.eq(b)),
        ("ne", _) => Box::new(|a, b| a.ne(b)),
        ("gt", _) => Box::new(|a, b| a.gt(b)),
        ("ge", _) => Box::new(|a, b| a.ge(b)),
        ("lt", _) => Box::new(|a, b| a.lt(b)),
        ("le", _) => Box::new(|a, b| a.le(b)),
        _ => return None,
    })
}

pub fn tensor(operand: &Operand, dtype: DType) -> candle_core::Result<Tensor> {
    let stored = Tensor::from_raw_buffer(&operand.bytes, dtype, &operand.shape, &Device::Cpu)?;
    if operand.transposed { stored.transpose(D::Minus2, D::Minus1) } else { Ok(stored) }
}
