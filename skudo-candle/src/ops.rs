//! The functions that candle has too. Narrow floats are computed in f32, and rounded once.

use std::sync::OnceLock;

use candle_core::{D, Error, Result, Tensor, bail, shape::Dim};
use skudo::{DType, ElementwiseRegion, OpKind, RowKind, Scalar, UnaryKind, Value};
use skudo_sku::recent::Recent;

use crate::{call::Call, storage::skudo_dtype};

/// `candle_nn::ops::softmax_last_dim`.
pub fn softmax_last_dim(xs: &Tensor) -> Result<Tensor> {
    op(RowKind::Softmax, &[xs], &[])
}

/// `candle_nn::ops::softmax`.
pub fn softmax(xs: &Tensor, dim: impl Dim) -> Result<Tensor> {
    along(RowKind::Softmax, xs, dim)
}

/// `candle_nn::ops::log_softmax`.
pub fn log_softmax(xs: &Tensor, dim: impl Dim) -> Result<Tensor> {
    along(RowKind::LogSoftmax, xs, dim)
}

/// `candle_nn::ops::rms_norm`.
pub fn rms_norm(xs: &Tensor, alpha: &Tensor, eps: f32) -> Result<Tensor> {
    op(RowKind::RmsNorm, &[xs, alpha], &[eps.into()])
}

/// `candle_nn::ops::layer_norm`.
pub fn layer_norm(xs: &Tensor, alpha: &Tensor, beta: &Tensor, eps: f32) -> Result<Tensor> {
    op(RowKind::LayerNorm, &[xs, alpha, beta], &[eps.into()])
}

/// `candle_nn::rotary_emb::rope`, on `[batch, head, token, channel]`.
pub fn rope(xs: &Tensor, cos: &Tensor, sin: &Tensor) -> Result<Tensor> {
    rotate(xs, [cos, sin], 1)
}

/// `candle_nn::rotary_emb::rope_thd`, on `[batch, token, head, channel]`.
pub fn rope_thd(xs: &Tensor, cos: &Tensor, sin: &Tensor) -> Result<Tensor> {
    rotate(xs, [cos, sin], 2)
}

macro_rules! unary {
    ($($name:ident: $op:ident, $original:literal;)*) => {$(
        #[doc = concat!("`", $original, "`.")]
        pub fn $name(xs: &Tensor) -> Result<Tensor> {
            op(UnaryKind::$op, &[xs], &[])
        }
    )*};
}

unary! {
    silu: Silu, "candle_nn::ops::silu";
    sigmoid: Sigmoid, "candle_nn::ops::sigmoid";
    relu: Relu, "Tensor::relu";
    gelu: GeluTanh, "Tensor::gelu";
    gelu_erf: Gelu, "Tensor::gelu_erf";
}

/// `candle_nn::ops::swiglu`.
pub fn swiglu(xs: &Tensor) -> Result<Tensor> {
    static SWIGLU: Formula<2, 1> = Formula::new(|[gate, up]| [gate.silu() * up]);
    SWIGLU.apply(halves(xs)?.each_ref(), &[])
}

/// `candle_nn::ops::hard_sigmoid`.
pub fn hard_sigmoid(xs: &Tensor) -> Result<Tensor> {
    static HARD_SIGMOID: Formula<1, 1> = Formula::new(|[x]| [((x + 3) * (1.0 / 6.0)).clamp(0, 1)]);
    HARD_SIGMOID.apply([xs], &[])
}

/// `candle_nn::ops::mish`.
pub fn mish(xs: &Tensor) -> Result<Tensor> {
    static MISH: Formula<1, 1> = Formula::new(|[x]| [x * x.softplus().tanh()]);
    MISH.apply([xs], &[])
}

/// `candle_nn::ops::leaky_relu`.
pub fn leaky_relu(xs: &Tensor, negative_slope: f64) -> Result<Tensor> {
    static LEAKY_RELU: Formula<1, 1> = Formula::new(|[x]| [x.gt(0).select(x, x * x.builder().scalar())]);
    LEAKY_RELU.apply([xs], &[negative_slope.into()])
}

/// `candle_nn::ops::selu`.
pub fn selu(xs: &Tensor, alpha: f32, gamma: f32) -> Result<Tensor> {
    static SELU: Formula<1, 1> = Formula::new(|[x]| {
        let (alpha, gamma) = (x.builder().scalar(), x.builder().scalar());
        [x.gt(0).select(x, x.expm1() * alpha) * gamma]
    });
    SELU.apply([xs], &[alpha.into(), gamma.into()])
}

fn op(op: impl Into<OpKind>, tensors: &[&Tensor], numbers: &[Scalar]) -> Result<Tensor> {
    let region = ElementwiseRegion::of(op, skudo_dtype(tensors[0].dtype())?).map_err(Error::wrap)?;
    Ok(crate::run(&region, tensors, numbers)?.remove(0))
}

fn along(kind: RowKind, xs: &Tensor, dim: impl Dim) -> Result<Tensor> {
    static REGIONS: Recent<(RowKind, DType, usize), ElementwiseRegion> = Recent::new();
    let (dtype, axis) = (skudo_dtype(xs.dtype())?, dim.to_index(xs.shape(), kind.name())?);
    let region =
        REGIONS.get_or_make(&(kind, dtype, axis), || ElementwiseRegion::of(kind, dtype)?.over(axis as isize));
    Ok(crate::run(&region.map_err(Error::wrap)?, &[xs], &[])?.remove(0))
}

/// A table of angles is `[token, pair]` or `[batch, token, pair]`, and may have more tokens than `xs`.
fn rotate(xs: &Tensor, tables: [&Tensor; 2], head_axis: usize) -> Result<Tensor> {
    static ROPE: Formula<4, 2> = Formula::new(|[x, y, cos, sin]| [x * cos - y * sin, y * cos + x * sin]);
    let (batch, .., channels) = xs.dims4()?;
    let tokens = xs.dim(3 - head_axis)?;
    let [cos, sin] = tables.map(|table| {
        let has_batch = match *table.dims() {
            [rows, pairs] if rows >= tokens && 2 * pairs == channels => false,
            [own, rows, pairs] if own == batch && rows >= tokens && 2 * pairs == channels => true,
            _ => bail!("rope on {:?} cannot take angles of shape {:?}", xs.shape(), table.shape()),
        };
        match (table.narrow(D::Minus2, 0, tokens)?, has_batch, head_axis) {
            (table, false, 1) => Ok(table),
            (table, ..) => table.unsqueeze(head_axis - usize::from(!has_batch)),
        }
    });
    let [x, y] = halves(xs)?;
    ROPE.apply([&x, &y, &cos?, &sin?], &[])
}

fn halves(xs: &Tensor) -> Result<[Tensor; 2]> {
    let (len, half) = (xs.dim(D::Minus1)?, xs.dim(D::Minus1)? / 2);
    if len != 2 * half {
        bail!("the last axis of {:?} has no halves", xs.shape());
    }
    Ok([xs.narrow(D::Minus1, 0, half)?, xs.narrow(D::Minus1, half, half)?])
}

const FLOATS: [DType; 4] = [DType::F16, DType::BF16, DType::F32, DType::F64];

/// A region for each float dtype. Two outputs are the halves of the result.
struct Formula<const I: usize, const O: usize> {
    body: for<'a> fn([Value<'a>; I]) -> [Value<'a>; O],
    regions: [OnceLock<skudo::Result<ElementwiseRegion>>; FLOATS.len()],
}

impl<const I: usize, const O: usize> Formula<I, O> {
    const fn new(body: for<'a> fn([Value<'a>; I]) -> [Value<'a>; O]) -> Self {
        Self { body, regions: [const { OnceLock::new() }; _] }
    }

    fn apply(&self, tensors: [&Tensor; I], numbers: &[Scalar]) -> Result<Tensor> {
        let dtype = skudo_dtype(tensors[0].dtype())?;
        let Some(index) = FLOATS.iter().position(|&float| float == dtype) else {
            bail!("this function takes f16, bf16, f32 or f64, not {dtype}");
        };
        let region = self.regions[index].get_or_init(|| {
            ElementwiseRegion::new([dtype; I], |inputs| {
                (self.body)(inputs.map(|x| cast(x, dtype.compute()))).map(|y| cast(y, dtype))
            })
        });
        let region = region.as_ref().map_err(|error| Error::wrap(error.clone()))?;
        Ok(Call { region, tensors: &tensors, numbers, joins_halves: O == 2 }.forward()?.remove(0))
    }
}

fn cast(value: Value<'_>, to: DType) -> Value<'_> {
    if value.dtype() == Some(to) { value } else { value.cast(to) }
}
