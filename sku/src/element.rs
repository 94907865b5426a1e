use std::fmt::Debug;

use bytemuck::{Pod, Zeroable};
use half::{bf16, f16};

use crate::DType;

/// A Rust type that a tensor can hold. There is one for each [`DType`].
pub trait Element: Pod + Debug + PartialEq + Send + Sync + sealed::Sealed {
    /// This type, as a value.
    const DTYPE: DType;
}

mod sealed {
    // Kernels trust `DTYPE` for an element's size, so no other crate may claim one.
    pub trait Sealed {}
}

macro_rules! elements {
    ($($element:ty => $dtype:ident),*) => {$(
        impl sealed::Sealed for $element {}
        impl Element for $element {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

elements! {
    f16 => F16, bf16 => BF16, f32 => F32, f64 => F64,
    i8 => I8, i16 => I16, i32 => I32, i64 => I64,
    u8 => U8, u16 => U16, u32 => U32, u64 => U64,
    Bool => Bool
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
