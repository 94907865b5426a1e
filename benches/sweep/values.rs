//! The families of values. Kernels have slow paths for rare ones, which some workloads are full of.

use std::fmt;

use fastrand::Rng;
use skudo::{DType, Result, Scalar};

/// Too long for a branch predictor to learn.
const PERIOD: usize = 65537;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Values {
    /// As `skudo bench` draws them.
    Everyday,
    /// `a` has either sign, and `b` is whole, as a negative base needs.
    Negative,
    /// Half of each operand is 0, as after a ReLU.
    Zeros,
    /// Half of each operand is minus infinity, as under an attention mask.
    Masks,
    /// `a` is of any size that the dtype holds, over an everyday `b`.
    Quotients,
    /// Half of `a` is subnormal.
    Subnormals,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    A,
    B,
}

impl Values {
    pub const ALL: [Self; 6] =
        [Self::Everyday, Self::Negative, Self::Zeros, Self::Masks, Self::Quotients, Self::Subnormals];

    pub fn exist_in(self, dtype: DType) -> bool {
        match self {
            Self::Everyday => true,
            Self::Zeros | Self::Quotients => dtype != DType::Bool,
            Self::Negative => dtype.is_float() || dtype.is_signed_int(),
            Self::Masks | Self::Subnormals => dtype.is_float(),
        }
    }

    pub fn fill(self, bytes: &mut [u8], dtype: DType, side: Side) -> Result<()> {
        let rng = &mut Rng::with_seed(side as u64);
        let len = PERIOD.min(bytes.len() / dtype.size());
        let bits = (0..len).map(|_| self.draw(dtype, side, rng)).collect::<Result<Vec<_>>>()?;
        let period = dtype.pack(bits);
        bytes.chunks_mut(period.len()).for_each(|chunk| chunk.copy_from_slice(&period[..chunk.len()]));
        Ok(())
    }

    fn draw(self, dtype: DType, side: Side, rng: &mut Rng) -> Result<u64> {
        let bits = |value: f64| Scalar::Float(value).to_bits(dtype);
        let everyday = match dtype {
            DType::Bool => f64::from(rng.u8(0..2)),
            _ if dtype.is_float() => 0.25 + 3.75 * rng.f64(),
            _ => f64::from(rng.u8(1..128)),
        };
        match (self, side, rng.bool()) {
            (Self::Negative, Side::A, true) => bits(-everyday),
            (Self::Negative, Side::B, _) => bits(everyday.ceil()),
            (Self::Zeros, _, true) => Ok(0),
            (Self::Masks, _, true) => bits(f64::NEG_INFINITY),
            (Self::Quotients, Side::A, _) if dtype.is_float() => {
                Ok(rng.u64(bits(4.0)?..bits(f64::INFINITY)?))
            }
            (Self::Quotients, Side::A, _) => Ok(dtype.truncate(rng.u64(..))),
            // Doubling adds one to the exponent, so this difference is the least normal number's bits.
            (Self::Subnormals, Side::A, true) => Ok(rng.u64(1..bits(2.0)? - bits(1.0)?)),
            _ => bits(everyday),
        }
    }
}

impl fmt::Display for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["everyday", "negative", "zeros", "masks", "quotients", "subnormals"][*self as usize])
    }
}
