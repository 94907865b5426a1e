use std::{cmp::Ordering, fmt, hint::black_box, str::FromStr};

use half::{bf16, f16};

use crate::{Bool, DType, DefaultFloatMode, Error, Result};

/// A number given in place of a tensor. It holds any element exactly, and takes on a dtype when a plan runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// A whole number. False and true are 0 and 1.
    Int(i128),
    /// A float.
    Float(f64),
}

impl Scalar {
    /// This number as the bits of one element. A float dtype rounds it once, to nearest even. Any
    /// other dtype must hold it exactly.
    pub fn to_bits(self, dtype: DType) -> Result<u64> {
        let _mode = DefaultFloatMode::enter();
        black_box(self.checked_bits(dtype)).ok_or(Error::ScalarDoesNotFit { scalar: self, dtype })
    }

    /// As [`to_bits`](Self::to_bits), for a run, which is too hot to carry an error and has set the float mode.
    #[doc(hidden)]
    #[inline]
    pub fn checked_bits(self, dtype: DType) -> Option<u64> {
        // Keeps the rounding after the change of mode.
        let number = match self {
            Self::Int(value) => Self::Int(black_box(value)),
            Self::Float(value) => Self::Float(black_box(value)),
        };
        Some(match dtype {
            DType::F64 => number.to_f64().to_bits(),
            DType::F32 => number.nearest_f32().to_bits().into(),
            DType::F16 => f16::from_f32(number.odd_f32()).to_bits().into(),
            DType::BF16 => bf16::from_f32(number.odd_f32()).to_bits().into(),
            _ => match (number.whole(), dtype.int_range()) {
                (Some(value), Some((min, max))) if (min..=max).contains(&value) => {
                    dtype.truncate(value as u64)
                }
                _ => return None,
            },
        })
    }

    /// The number that one element's bits stand for.
    pub fn from_bits(bits: u64, dtype: DType) -> Self {
        let unused = 64 - dtype.bits();
        match dtype {
            DType::F16 => f16::from_bits(bits as u16).into(),
            DType::BF16 => bf16::from_bits(bits as u16).into(),
            DType::F32 => f32::from_bits(bits as u32).into(),
            DType::F64 => f64::from_bits(bits).into(),
            DType::Bool => Bool(bits as u8).into(),
            _ if dtype.is_signed_int() => (((bits << unused) as i64) >> unused).into(),
            _ => dtype.truncate(bits).into(),
        }
    }

    /// The nearest f64.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    #[inline]
    fn whole(self) -> Option<i128> {
        match self {
            Self::Int(value) => Some(value),
            Self::Float(value) => (value.fract() == 0.0).then_some(value as i128),
        }
    }

    #[inline]
    fn nearest_f32(self) -> f32 {
        match self {
            Self::Int(value) => value as f32,
            Self::Float(value) => value as f32,
        }
    }

    /// Rounds to the neighbour whose last bit is odd. Rounding that again, to 16 bits, equals rounding once.
    fn odd_f32(self) -> f32 {
        let nearest = self.nearest_f32();
        let magnitudes = match self {
            Self::Int(value) => Some(value.unsigned_abs().cmp(&(nearest.abs() as u128))),
            Self::Float(value) => value.abs().partial_cmp(&nearest.abs().into()),
        };
        f32::from_bits(match magnitudes {
            Some(Ordering::Greater) => nearest.to_bits() | 1,
            Some(Ordering::Less) => (nearest.to_bits() - 1) | 1,
            _ => nearest.to_bits(),
        })
    }
}

macro_rules! scalars {
    ($variant:ident: $($number:ty),*) => {$(
        impl From<$number> for Scalar {
            #[inline]
            fn from(value: $number) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

scalars!(Int: bool, i8, i16, i32, i64, u8, u16, u32, u64);
scalars!(Float: f16, bf16, f64);

impl From<f32> for Scalar {
    #[inline]
    fn from(value: f32) -> Self {
        // A thread that flushes subnormals would widen one to zero. Their bits are a count of the least one.
        const LEAST: f64 = f32::from_bits(1) as f64;
        Self::Float(match value.to_bits() & !(1 << 31) {
            count @ 1..0x0080_0000 => {
                (f64::from(black_box(count)) * LEAST).copysign(1f32.copysign(value).into())
            }
            _ => value.into(),
        })
    }
}

impl From<Bool> for Scalar {
    #[inline]
    fn from(value: Bool) -> Self {
        bool::from(value).into()
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// Reads `7`, `-1e-5`, `-inf`, `nan`, `true` and `false`. Whole numbers are kept exactly.
impl FromStr for Scalar {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // The standard parser multiplies floats.
        let _mode = DefaultFloatMode::enter();
        match (text.parse::<bool>(), text.parse::<i128>(), text.parse::<f64>()) {
            (Ok(truth), ..) => Ok(truth.into()),
            (_, Ok(0), _) if text.starts_with('-') => Ok(Self::Float(-0.0)),
            (_, Ok(whole), _) => Ok(Self::Int(whole)),
            (.., Ok(float)) => Ok(Self::Float(float)),
            _ => Err(Error::unknown_name("number", text, ["7", "-1e-5", "inf", "nan", "true"])),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn round(scalar: impl Into<Scalar>, dtype: DType) -> Scalar {
        Scalar::from_bits(scalar.into().to_bits(dtype).unwrap(), dtype)
    }

    #[test]
    fn a_number_is_rounded_to_16_bits_once() {
        let step = 2f64.powi(-10);
        assert_eq!(round(1.0 + step / 2.0 + 2f64.powi(-40), DType::F16), Scalar::Float(1.0 + step));
        assert_eq!(round(1.0 + step * 1.5 - 2f64.powi(-40), DType::F16), Scalar::Float(1.0 + step));
        assert_eq!(round(1.0 + step / 2.0, DType::F16), Scalar::Float(1.0));
        assert_eq!(round(16_842_753, DType::BF16), Scalar::Float(16_908_288.0));
        assert_eq!(round(-1e300, DType::BF16), Scalar::Float(f64::NEG_INFINITY));
        assert_eq!(round(1e-300, DType::BF16), Scalar::Float(0.0));
    }

    #[test]
    fn an_integer_dtype_takes_exactly_the_numbers_that_it_holds() {
        for dtype in DType::ALL {
            let Some((min, max)) = dtype.int_range() else { continue };
            for fits in [min, max] {
                assert_eq!(round(Scalar::Int(fits), dtype), Scalar::Int(fits));
            }
            let floats = [0.5, f64::NAN, f64::INFINITY, (max + 1) as f64].map(Scalar::Float);
            for unfit in floats.into_iter().chain([min - 1, max + 1].map(Scalar::Int)) {
                assert!(unfit.to_bits(dtype).is_err(), "{unfit} as {dtype}");
            }
        }
    }

    #[test]
    fn text_keeps_large_integers_and_the_sign_of_zero() {
        assert_eq!("18446744073709551615".parse::<Scalar>().unwrap(), u64::MAX.into());
        assert_eq!("-0".parse::<Scalar>().unwrap().to_bits(DType::F32).unwrap(), 1 << 31);
    }
}
