use std::{
    fmt::{self, Debug},
    hint::black_box,
    mem::MaybeUninit,
};

use bytemuck::Pod;
use float8::{F8E4M3, F8E5M2};
use half::{bf16, f16};

use crate::{Bool, Scalar};

/// A Rust type that a tensor can hold. There is one for each [`DType`].
pub trait Element: Pod + Debug + PartialEq + Send + Sync + Into<Scalar> + sealed::Sealed {
    /// This type, as a value.
    const DTYPE: DType;
}

/// What a slice that a plan writes may hold: an [`Element`], or a `MaybeUninit` of one.
pub trait OutputElement: sealed::Sealed {
    /// What is written.
    type Written: Element;
    /// Whether it may be read too.
    const IS_INITIALISED: bool;
}

impl<T: Element> OutputElement for T {
    type Written = T;
    const IS_INITIALISED: bool = true;
}

impl<T: Element> sealed::Sealed for MaybeUninit<T> {}
impl<T: Element> OutputElement for MaybeUninit<T> {
    type Written = T;
    const IS_INITIALISED: bool = false;
}

mod sealed {
    // Kernels trust `DTYPE` for an element's size, so no other crate may claim one.
    pub trait Sealed {}
}

/// The format of an 8-bit float, from which kernels decode and encode it.
#[derive(Clone, Copy, Debug)]
pub struct Minifloat {
    /// The stored bits of the significand. The exponent has the others but the sign, and the usual bias.
    pub fraction_bits: u32,
    /// The bits of the largest finite value. Larger magnitudes are NaNs, or an infinity if their fraction is 0.
    pub largest: u8,
}

#[derive(Clone, Copy)]
enum Class {
    Float,
    /// A float that is only stored and cast.
    Minifloat(Minifloat),
    Signed,
    Unsigned,
    Truth,
}

/// `$d` is a dollar sign, for the macro that this one defines.
macro_rules! dtypes {
    ($d:tt $($variant:ident: $name:literal, $element:ty, $class:ident $(($fraction_bits:literal, $largest:literal))?, in $compute:ident, $encode:expr;)*) => {
        /// The type of a tensor's elements, as a value. [`Element`] is the same as a type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum DType {$(
            #[doc = concat!("`", $name, "`.")]
            $variant,
        )*}

        impl DType {
            /// Every dtype: the floats, the signed integers, the unsigned ones, bool, then the 8-bit floats.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            /// The lower-case name, such as `bf16`.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// Bytes in one element.
            #[inline]
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$element>(),)* }
            }

            /// The type that arithmetic is done in: f32 for the narrow floats, otherwise the type itself.
            #[inline]
            pub const fn compute(self) -> Self {
                match self { $(Self::$variant => Self::$compute,)* }
            }

            #[inline]
            const fn class(self) -> Class {
                match self { $(Self::$variant => Class::$class $((Minifloat { fraction_bits: $fraction_bits, largest: $largest }))?,)* }
            }
        }

        /// The bits of the element that holds a number, or is nearest to it. The float mode must be the default.
        #[inline]
        pub fn encode(number: Scalar, dtype: DType) -> Option<u64> {
            // Keeps the rounding after any change of mode.
            let number = match number {
                Scalar::Int(value) => Scalar::Int(black_box(value)),
                Scalar::Float(value) => Scalar::Float(black_box(value)),
            };
            match dtype {$(
                DType::$variant => {
                    let encode: fn(Scalar) -> Option<$element> = $encode;
                    encode(number).map(|element| little_endian(bytemuck::bytes_of(&element)))
                }
            )*}
        }

        $(
            impl sealed::Sealed for $element {}
            impl Element for $element {
                const DTYPE: DType = DType::$variant;
            }
        )*

        /// Evaluates an expression with a name for a dtype's [`Element`]: `with_element!(dtype, T => size_of::<T>())`.
        #[macro_export]
        macro_rules! with_element {
            ($d dtype:expr, $d alias:ident => $d body:expr) => {{
                use $crate::{Bool, F8E4M3, F8E5M2, half::{bf16, f16}};
                match $d dtype {$(
                    $crate::DType::$variant => {
                        type $d alias = $element;
                        $d body
                    }
                )*
                    _ => unreachable!("the arms above come from the table of dtypes"),
                }
            }};
        }

        impl Scalar {
            /// The number that one element's bits stand for.
            pub fn from_bits(bits: u64, dtype: DType) -> Self {
                let bytes = &bits.to_le_bytes()[..dtype.size()];
                match dtype { $(DType::$variant => bytemuck::pod_read_unaligned::<$element>(bytes).into(),)* }
            }
        }
    };
}

// A row gives the name, the element, its class, the type that it computes in, and how a number is encoded. An element
// is decoded by its conversion into `Scalar`.
dtypes! {$
    F16: "f16", f16, Float, in F32, |number| Some(f16::from_f32(number.odd_f32()));
    BF16: "bf16", bf16, Float, in F32, |number| Some(bf16::from_f32(number.odd_f32()));
    F32: "f32", f32, Float, in F32, |number| Some(number.nearest_f32());
    F64: "f64", f64, Float, in F64, |number| Some(number.to_f64());
    I8: "i8", i8, Signed, in I8, Scalar::whole;
    I16: "i16", i16, Signed, in I16, Scalar::whole;
    I32: "i32", i32, Signed, in I32, Scalar::whole;
    I64: "i64", i64, Signed, in I64, Scalar::whole;
    U8: "u8", u8, Unsigned, in U8, Scalar::whole;
    U16: "u16", u16, Unsigned, in U16, Scalar::whole;
    U32: "u32", u32, Unsigned, in U32, Scalar::whole;
    U64: "u64", u64, Unsigned, in U64, Scalar::whole;
    Bool: "bool", Bool, Truth, in Bool, |number| number.whole().filter(|&byte| byte < 2).map(Bool);
    F8E4M3: "f8e4m3", F8E4M3, Minifloat(3, 0x7e), in F32, |number| Some(F8E4M3::from_f64(number.to_f64()));
    F8E5M2: "f8e5m2", F8E5M2, Minifloat(2, 0x7b), in F32, |number| Some(F8E5M2::from_f64(number.to_f64()));
}

impl DType {
    /// Bits in one element.
    #[inline]
    pub const fn bits(self) -> u32 {
        8 * self.size() as u32
    }

    /// Whether this is a float type.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self.class(), Class::Float | Class::Minifloat(_))
    }

    /// The format of an 8-bit float. Those cast to and from every dtype, and have no arithmetic.
    #[inline]
    pub const fn minifloat(self) -> Option<Minifloat> {
        if let Class::Minifloat(format) = self.class() { Some(format) } else { None }
    }

    /// Whether this is a float type that is computed in a wider one.
    #[inline]
    pub const fn is_narrow_float(self) -> bool {
        self as u8 != self.compute() as u8
    }

    /// Whether this is an integer type. Bool is not.
    #[inline]
    pub const fn is_int(self) -> bool {
        matches!(self.class(), Class::Signed | Class::Unsigned)
    }

    /// Whether this is a signed integer type.
    #[inline]
    pub const fn is_signed_int(self) -> bool {
        matches!(self.class(), Class::Signed)
    }

    /// The unsigned integer type of the same size.
    #[inline]
    pub const fn bits_type(self) -> Self {
        [Self::U8, Self::U16, Self::U32, Self::U64][self.size().ilog2() as usize]
    }

    /// The least and greatest value of an integer type or bool, and `None` for a float.
    #[inline]
    pub const fn int_range(self) -> Option<(i128, i128)> {
        let values = 1i128 << self.bits();
        match self.class() {
            Class::Float | Class::Minifloat(_) => None,
            Class::Signed => Some((-values / 2, values / 2 - 1)),
            Class::Unsigned => Some((0, values - 1)),
            Class::Truth => Some((0, 1)),
        }
    }

    /// Keeps the low bits that one element occupies. Elements travel untyped as such a `u64`.
    #[inline]
    pub const fn truncate(self, bits: u64) -> u64 {
        bits & (u64::MAX >> (64 - self.bits()))
    }

    /// Reads elements from little-endian bytes, each as its bits.
    pub fn unpack(self, bytes: &[u8]) -> impl ExactSizeIterator<Item = u64> {
        bytes.chunks_exact(self.size()).map(little_endian)
    }

    /// Writes elements, each given as its bits, to little-endian bytes.
    pub fn pack(self, elements: impl IntoIterator<Item = u64>) -> Vec<u8> {
        let mut bytes = Vec::new();
        for bits in elements {
            bytes.extend_from_slice(&bits.to_le_bytes()[..self.size()]);
        }
        bytes
    }
}

#[inline]
fn little_endian(element: &[u8]) -> u64 {
    let mut word = [0; 8];
    word[..element.len()].copy_from_slice(element);
    u64::from_le_bytes(word)
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
