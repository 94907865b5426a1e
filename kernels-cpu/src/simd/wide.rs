//! Lanes that span two registers. A long formula then has two independent chains of instructions, which
//! hides their latency, and a register of 16-bit floats widens into exactly one value.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use fearless_simd::prelude::*;
use skudo_graph::primitives::{Float, Int, Lanes, Mask};
use skudo_sku::{DType, Element};

use super::{Level, division};

/// Two registers of `T`.
#[derive(Clone, Copy)]
pub struct Wide<S: Level, T: Lane>(pub [T::Register<S>; 2]);

/// Two registers of truth values, for lanes as wide as the unsigned integer `U`.
#[derive(Clone, Copy)]
pub struct WideMask<S: Level, U: Lane>(pub [RegisterMask<S, U>; 2]);

/// What comparing two [`Wide`]s of `T` gives.
pub type MaskOf<S, T> = WideMask<S, <T as Lane>::Unsigned>;

type RegisterMask<S, T> = <<T as Lane>::Register<S> as SimdBase<S>>::Mask;

/// A type that registers hold.
pub trait Lane: Element {
    type Register<S: Level>: SimdBase<S, Element = Self, ByteVector = S::u8s>;
    type Unsigned: Lane<Unsigned = Self::Unsigned>;

    /// The two types are the same, which only a concrete lane can show.
    fn shared_mask<S: Level>(mask: RegisterMask<S, Self>) -> RegisterMask<S, Self::Unsigned>;
    fn own_mask<S: Level>(mask: RegisterMask<S, Self::Unsigned>) -> RegisterMask<S, Self>;
    fn from_low_bits(bits: u64) -> Self;
}

macro_rules! lanes {
    ($($lane:ty: $register:ident, $unsigned:ty;)*) => {$(
        impl Lane for $lane {
            type Register<S: Level> = S::$register;
            type Unsigned = $unsigned;

            #[inline(always)]
            fn shared_mask<S: Level>(mask: RegisterMask<S, Self>) -> RegisterMask<S, $unsigned> {
                mask
            }

            #[inline(always)]
            fn own_mask<S: Level>(mask: RegisterMask<S, $unsigned>) -> RegisterMask<S, Self> {
                mask
            }

            #[inline(always)]
            fn from_low_bits(bits: u64) -> Self {
                Self::from_ne_bytes((bits as $unsigned).to_ne_bytes())
            }
        }
    )*};
}

lanes! {
    f32: f32s, u32; f64: f64s, u64;
    i8: i8s, u8; i16: i16s, u16; i32: i32s, u32; i64: i64s, u64;
    u8: u8s, u8; u16: u16s, u16; u32: u32s, u32; u64: u64s, u64;
}

/// Evaluates an expression for both registers of each named value.
macro_rules! both {
    ($($name:ident = $value:expr),+ => $body:expr) => {
        [{ $(let $name = $value.0[0];)+ $body }, { $(let $name = $value.0[1];)+ $body }]
    };
}

macro_rules! operators {
    ($wide:ident over $register:ty: $($trait:ident $method:ident),*) => {$(
        impl<S: Level, T: Lane> $trait for $wide<S, T>
        where
            $register: $trait<Output = $register>,
        {
            type Output = Self;

            #[cfg_attr(optimised, inline(always))]
            fn $method(self, other: Self) -> Self {
                Self(both!(a = self, b = other => a.$method(b)))
            }
        }
    )*};
}

operators!(Wide over T::Register<S>: Add add, Sub sub, Mul mul, Div div, BitAnd bitand, BitOr bitor, BitXor bitxor);
operators!(WideMask over RegisterMask<S, T>: BitAnd bitand, BitOr bitor, BitXor bitxor);

macro_rules! unary_operators {
    ($($wide:ident over $register:ty: $trait:ident $method:ident $(by $count:ident)?;)*) => {$(
        impl<S: Level, T: Lane> $trait$(<$count>)? for $wide<S, T>
        where
            $register: $trait<$($count,)? Output = $register>,
        {
            type Output = Self;

            #[cfg_attr(optimised, inline(always))]
            fn $method(self $(, count: $count)?) -> Self {
                Self(both!(a = self => a.$method($(count as $count)?)))
            }
        }
    )*};
}

unary_operators! {
    Wide over T::Register<S>: Neg neg;
    Wide over T::Register<S>: Not not;
    Wide over T::Register<S>: Shl shl by u32;
    Wide over T::Register<S>: Shr shr by u32;
    WideMask over RegisterMask<S, T>: Not not;
}

impl<S: Level, U: Lane> Mask for WideMask<S, U> {}

impl<S: Level, U: Lane> WideMask<S, U> {
    #[cfg_attr(optimised, inline(always))]
    pub fn any(self) -> bool {
        (self.0[0] | self.0[1]).any_true()
    }
}

impl<S: Level, T: Lane> Wide<S, T> {
    #[cfg_attr(optimised, inline(always))]
    pub fn of(element: T) -> Self {
        Self([SimdBase::splat(S::get(), element); 2])
    }

    #[cfg_attr(optimised, inline(always))]
    pub fn bitcast<R: Lane>(self) -> Wide<S, R> {
        Wide(both!(a = self => a.bitcast()))
    }
}

macro_rules! comparisons {
    ($($ours:ident $theirs:ident),*) => {$(
        #[cfg_attr(optimised, inline(always))]
        fn $ours(self, other: Self) -> Self::Mask {
            WideMask(both!(a = self, b = other => T::shared_mask(a.$theirs(b))))
        }
    )*};
}

impl<S: Level, T: Lane> Lanes for Wide<S, T> {
    type Mask = MaskOf<S, T>;

    const DTYPE: DType = T::DTYPE;

    #[cfg_attr(optimised, inline(always))]
    fn splat_bits(bits: u64) -> Self {
        Self::of(T::from_low_bits(bits))
    }

    comparisons!(eq simd_eq, ne simd_ne, lt simd_lt, le simd_le);

    #[cfg_attr(optimised, inline(always))]
    fn abs(self) -> Self {
        Self(both!(a = self => a.abs()))
    }

    #[cfg_attr(optimised, inline(always))]
    fn blend(mask: Self::Mask, yes: Self, no: Self) -> Self {
        Self(both!(mask = mask, yes = yes, no = no => T::own_mask(mask).select(yes, no)))
    }

    #[cfg_attr(optimised, inline(always))]
    fn branch(self, mask: Self::Mask, other: impl FnOnce() -> Self) -> Self {
        if mask.any() { Self::blend(mask, other(), self) } else { self }
    }

    #[cfg_attr(optimised, inline(always))]
    fn slow_path(self, mask: Self::Mask, fix: impl FnOnce() -> Self) -> Self {
        if !mask.any() {
            return self;
        }
        rarely();
        Self::blend(mask, fix(), self)
    }

    #[cfg_attr(optimised, inline(always))]
    fn repeat<const N: usize>(
        mut state: [Self; N],
        cap: u32,
        unfinished: impl Fn([Self; N]) -> Self::Mask,
        step: impl Fn([Self; N]) -> [Self; N],
    ) -> [Self; N] {
        for _ in 0..cap {
            let unfinished = unfinished(state);
            if !unfinished.any() {
                break;
            }
            let next = step(state);
            for i in 0..N {
                state[i] = Self::blend(unfinished, next[i], state[i]);
            }
        }
        state
    }
}

/// Marks a path as cold, so that the compiler gives its registers to the others.
#[cold]
#[inline]
pub fn rarely() {}

macro_rules! floats {
    ($($float:ty: $bits:ty),*) => {$(
        impl<S: Level> Float for Wide<S, $float> {
            type Bits = Wide<S, $bits>;

            #[cfg_attr(optimised, inline(always))]
            fn to_bits(self) -> Self::Bits {
                self.bitcast()
            }

            #[cfg_attr(optimised, inline(always))]
            fn from_bits(bits: Self::Bits) -> Self {
                bits.bitcast()
            }

            #[cfg_attr(optimised, inline(always))]
            fn fma(self, factor: Self, addend: Self) -> Self {
                Self(both!(a = self, b = factor, c = addend => S::fma(a, b, c)))
            }

            #[cfg_attr(optimised, inline(always))]
            fn sqrt(self) -> Self {
                Self(both!(a = self => a.sqrt()))
            }

            #[cfg_attr(optimised, inline(always))]
            fn floor(self) -> Self {
                Self(both!(a = self => a.floor()))
            }

            #[cfg(target_arch = "x86_64")]
            #[cfg_attr(optimised, inline(always))]
            fn lesser(self, other: Self) -> Self {
                Self(both!(a = self, b = other => a.min(b)))
            }

            #[cfg(target_arch = "x86_64")]
            #[cfg_attr(optimised, inline(always))]
            fn greater(self, other: Self) -> Self {
                Self(both!(a = self, b = other => a.max(b)))
            }

            #[cfg_attr(optimised, inline(always))]
            fn to_int(self) -> Self::Bits {
                Wide(both!(a = self => a.to_int_precise()))
            }

            #[cfg_attr(optimised, inline(always))]
            fn from_int(whole: Self::Bits) -> Self {
                Self(both!(a = whole => a.to_float()))
            }
        }
    )*};
}

floats!(f32: i32, f64: i64);

macro_rules! ints {
    ($($($int:ty),+: $unsigned:ty, $divide:path;)*) => {$($(
        impl<S: Level> Int for Wide<S, $int> {
            type Unsigned = Wide<S, $unsigned>;

            #[cfg_attr(optimised, inline(always))]
            fn unsigned(self) -> Self::Unsigned {
                self.bitcast()
            }

            #[cfg_attr(optimised, inline(always))]
            fn from_unsigned(bits: Self::Unsigned) -> Self {
                bits.bitcast()
            }

            #[cfg_attr(optimised, inline(always))]
            fn min(self, other: Self) -> Self {
                Self(both!(a = self, b = other => a.min(b)))
            }

            #[cfg_attr(optimised, inline(always))]
            fn max(self, other: Self) -> Self {
                Self(both!(a = self, b = other => a.max(b)))
            }

            #[cfg_attr(optimised, inline(always))]
            fn shl_each(self, counts: Self) -> Self {
                if Self::BITS <= 16 && !S::NARROW_SHIFTS {
                    return shift_in_stages::<Self, true>(self, counts);
                }
                let counts = counts & Self::of(Self::BITS as $int - 1);
                Self(both!(a = self, n = counts => a << n))
            }

            #[cfg_attr(optimised, inline(always))]
            fn shr_each(self, counts: Self) -> Self {
                if Self::BITS <= 16 && !S::NARROW_SHIFTS {
                    return shift_in_stages::<Self, false>(self, counts);
                }
                let counts = counts & Self::of(Self::BITS as $int - 1);
                Self(both!(a = self, n = counts => a >> n))
            }

            #[cfg_attr(optimised, inline(always))]
            fn unsigned_div(self, divisor: Self) -> Self {
                let quotient = $divide(self.unsigned(), divisor.unsigned()).bitcast();
                Self::blend(divisor.eq(Self::of(0)), divisor, quotient)
            }
        }
    )+)*};
}

ints! {
    i8, u8: u8, division::of_u8;
    i16, u16: u16, division::of_u16;
    i32, u32: u32, division::of_u32;
    i64, u64: u64, division::of_u64;
}

/// Shifts by each bit of the count in turn.
#[cfg_attr(optimised, inline(always))]
fn shift_in_stages<I: Int, const LEFT: bool>(mut value: I, counts: I) -> I {
    for stage in 0..I::BITS.ilog2() {
        let distance = 1 << stage;
        let bit = I::splat(i64::from(distance));
        value =
            I::blend((counts & bit).eq(bit), if LEFT { value << distance } else { value >> distance }, value);
    }
    value
}
