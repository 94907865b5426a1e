//! The functions, reductions and row ops of candle and burn-flex. Both allocate their results.

use burn_backend::{
    IntDType,
    ops::{ActivationOps, FloatTensorOps, ModuleOps},
};
use burn_flex::Flex;
use candle_core::{DType, Tensor};
use candle_nn::ops;

use crate::{Kernel, Result, burn_peer, candle_peer, row::Row};

const EPS: f32 = 1e-5;

/// A call's name, and the axis that it reduces. One that reduces every axis is offered only vectors.
fn name_and_axis<'a>(row: &Row<'a>) -> (&'a str, usize) {
    let name = if row.op == "sum(a*b,-1)" { "matvec" } else { row.op.split('(').next().unwrap_or(row.op) };
    (name, if row.op.ends_with(",0)") { 0 } else { row.a.shape.len() - 1 })
}

pub fn candle(row: &Row) -> Result<Option<Kernel>> {
    let (dtype, (name, axis)) = (row.dtype.parse()?, name_and_axis(row));
    let [x, weight, bias] = [&row.a, &row.b, &row.c].map(|operand| candle_peer::tensor(operand, dtype));
    let (x, weight, bias) = (x?, weight?, bias?);
    let call: Box<dyn Fn() -> candle_core::Result<Tensor>> = match name {
        "gelu" => Box::new(move || x.gelu_erf()),
        "sin" => Box::new(move || x.sin()),
        "erf" => Box::new(move || x.erf()),
        "exp" => Box::new(move || x.exp()),
        "log" => Box::new(move || x.log()),
        "tanh" => Box::new(move || x.tanh()),
        "sum" => Box::new(move || x.sum(axis)),
        "amax" => Box::new(move || x.max(axis)),
        "argmax" => Box::new(move || x.argmax(axis)),
        // Its variance always has Bessel's correction.
        "var" => Box::new(move || x.broadcast_sub(&x.mean_keepdim(axis)?)?.sqr()?.mean(axis)),
        "matvec" => Box::new(move || x.matmul(&weight.unsqueeze(1)?)),
        "softmax" => Box::new(move || ops::softmax_last_dim(&x)),
        "log_softmax" => Box::new(move || ops::log_softmax(&x, axis)),
        "rms_norm" => Box::new(move || ops::rms_norm(&x, &weight, EPS)),
        "layer_norm" => Box::new(move || ops::layer_norm(&x, &weight, &bias, EPS)),
        _ => return Ok(None),
    };
    let mut result = Vec::new();
    call()?.to_dtype(if name == "argmax" { DType::I64 } else { dtype })?.write_bytes(&mut result)?;
    let run = move || call().expect("the same call has succeeded once");
    Ok(Some(Kernel::new(result, run)))
}

pub fn burn(row: &Row) -> Result<Option<Kernel>> {
    let (Some(dtype), (name, axis)) = (burn_peer::dtype(row.dtype), name_and_axis(row)) else {
        return Ok(None);
    };
    let [x, weight, bias] =
        [&row.a, &row.b, &row.c].map(|own| burn_peer::tensor(own, dtype, own.shape.len()));
    let run: Box<dyn Fn() -> _> = match name {
        "gelu" => Box::new(move || Flex::gelu(x.clone())),
        "sin" => Box::new(move || Flex::float_sin(x.clone())),
        "erf" => Box::new(move || Flex::float_erf(x.clone())),
        "exp" => Box::new(move || Flex::float_exp(x.clone())),
        "log" => Box::new(move || Flex::float_log(x.clone())),
        "tanh" => Box::new(move || Flex::float_tanh(x.clone())),
        "log1p" => Box::new(move || Flex::float_log1p(x.clone())),
        "sum" if row.a.shape.len() == 1 => Box::new(move || Flex::float_sum(x.clone())),
        "sum" => Box::new(move || Flex::float_sum_dim(x.clone(), axis)),
        "amax" => Box::new(move || Flex::float_max_dim(x.clone(), axis)),
        "argmax" => Box::new(move || Flex::float_argmax(x.clone(), axis, IntDType::I64)),
        "softmax" => Box::new(move || Flex::softmax(x.clone(), axis)),
        "log_softmax" => Box::new(move || Flex::log_softmax(x.clone(), axis)),
        "layer_norm" => {
            Box::new(move || Flex::layer_norm(x.clone(), weight.clone(), Some(bias.clone()), EPS.into()))
        }
        "matvec" => {
            let column = Flex::float_reshape(weight, [row.b.shape[0], 1].into());
            Box::new(move || Flex::float_matmul(x.clone(), column.clone()))
        }
        _ => return Ok(None),
    };
    let result = run().into_data().as_bytes().to_vec();
    Ok(Some(Kernel::new(result, run)))
}
