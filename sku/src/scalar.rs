use std::{cmp::Ordering, fmt, hint::black_box};

use bytemuck::{Pod, Zeroable};
use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};

/// A number given in place of a tensor. It holds any element exactly, and takes on a dtype when a plan runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// A whole number. False and true are 0 and 1.
    Int(i128),
    /// A float.
    Float(f64),
}

impl Scalar {
    /// The nearest f64.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    #[inline]
    pub(crate) fn whole<T: TryFrom<i128>>(self) -> Option<T> {
        match self {
            Self::Int(value) => value.try_into().ok(),
            Self::Float(value) => (value as i128).try_into().ok().filter(|_| value.fract() == 0.0),
        }
    }

    #[inline]
    pub(crate) fn nearest_f32(self) -> f32 {
        match self {
            Self::Int(value) => value as f32,
            Self::Float(value) => value as f32,
        }
    }

    /// Rounds to the neighbour whose last bit is odd. Rounding that again, to 16 bits, equals rounding once.
    pub(crate) fn odd_f32(self) -> f32 {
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

impl From<F8E4M3> for Scalar {
    fn from(value: F8E4M3) -> Self {
        value.to_f16().into()
    }
}

impl From<F8E5M2> for Scalar {
    fn from(value: F8E5M2) -> Self {
        value.to_f16().into()
    }
}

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

/// A truth value in one byte. Any non-zero byte is true, and kernels write only 0 and 1.
///
/// Rust's `bool` would not do: a byte of 2 in one is undefined behaviour, and files and masks hold such bytes.
#[derive(Clone, Copy, Debug, Default, Eq)]
#[repr(transparent)]
pub struct Bool(pub u8);

// SAFETY: `Bool` is a transparent `u8`, and the byte 0 is false.
unsafe impl Zeroable for Bool {}
// SAFETY: `Bool` is a transparent `u8`, and every byte is one of its values.
unsafe impl Pod for Bool {}

impl From<bool> for Bool {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl From<Bool> for bool {
    fn from(value: Bool) -> Self {
        value.0 != 0
    }
}

impl PartialEq for Bool {
    fn eq(&self, other: &Self) -> bool {
        bool::from(*self) == bool::from(*other)
    }
}
