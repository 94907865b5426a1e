//! Each function beside candle's own, for the tests and the benchmark.

use candle_core::{D, Result, Tensor};
use candle_nn::{ops, rotary_emb};

pub type Function = fn(&Tensor, &Tensor, &Tensor) -> Result<Tensor>;

/// What a function's second and third operands are.
#[derive(Clone, Copy, PartialEq)]
pub enum Extras {
    Weights,
    /// Angles, for tokens along this axis.
    Angles(usize),
}

pub struct Pair {
    pub name: &'static str,
    pub extras: Extras,
    pub skudo: Function,
    pub candle: Function,
    /// The same from candle's basic ops, since its fused ones have no gradients.
    pub differentiable: Option<Function>,
}

impl Pair {
    /// The shape of the extra operands, for an operand of rank 4.
    pub fn extra_shape(&self, shape: &[usize]) -> Vec<usize> {
        match self.extras {
            Extras::Weights => vec![shape[3]],
            Extras::Angles(axis) => vec![shape[axis], shape[3] / 2],
        }
    }
}

pub fn pairs() -> Vec<Pair> {
    macro_rules! pair {
        ($name:ident, $extras:expr, $candle:path, |$x:ident, $a:tt, $b:tt| $arguments:tt, $differentiable:expr) => {
            Pair {
                name: stringify!($name),
                extras: $extras,
                skudo: |$x, $a, $b| skudo_candle::$name $arguments,
                candle: |$x, $a, $b| $candle $arguments,
                differentiable: $differentiable,
            }
        };
        ($name:ident, $candle:path $(, $number:expr)*) => {
            pair!($name, Weights, $candle, |x, _, _| (x $(, $number)*), None)
        };
    }
    use Extras::{Angles, Weights};
    vec![
        pair!(
            softmax_last_dim,
            Weights,
            ops::softmax_last_dim,
            |x, _, _| (x),
            Some(|x, _, _| ops::softmax(x, D::Minus1))
        ),
        pair!(softmax, ops::softmax, 2),
        pair!(log_softmax, ops::log_softmax, D::Minus1),
        pair!(
            rms_norm,
            Weights,
            ops::rms_norm,
            |x, a, _| (x, a, 1e-5),
            Some(|x, a, _| ops::rms_norm_slow(x, a, 1e-5))
        ),
        pair!(
            layer_norm,
            Weights,
            ops::layer_norm,
            |x, a, b| (x, a, b, 1e-5),
            Some(|x, a, b| ops::layer_norm_slow(x, a, b, 1e-5))
        ),
        pair!(rope, Angles(2), rotary_emb::rope, |x, cos, sin| (x, cos, sin), Some(rotary_emb::rope_slow)),
        pair!(
            rope_thd,
            Angles(1),
            rotary_emb::rope_thd,
            |x, cos, sin| (x, cos, sin),
            Some(|x, cos, sin| rotary_emb::rope_slow(&x.transpose(1, 2)?, cos, sin)?.transpose(1, 2))
        ),
        pair!(silu, ops::silu),
        pair!(sigmoid, ops::sigmoid),
        pair!(relu, Tensor::relu),
        pair!(gelu, Tensor::gelu),
        pair!(gelu_erf, Tensor::gelu_erf),
        pair!(swiglu, ops::swiglu),
        pair!(hard_sigmoid, ops::hard_sigmoid),
        pair!(mish, ops::mish),
        pair!(leaky_relu, ops::leaky_relu, 0.1),
        pair!(selu, ops::selu, 1.67, 1.05),
    ]
}
