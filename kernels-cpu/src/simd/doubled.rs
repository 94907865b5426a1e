//! Lanes that span four registers. A formula as long as `exp` needs that many independent chains to keep a core busy.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use skudo_graph::primitives::{Float, Int, Lanes, Mask};
use skudo_sku::DType;

/// Two values of any lanes, or two masks.
#[derive(Clone, Copy)]
pub struct Doubled<V>(pub V, pub V);

macro_rules! operators {
    ($($trait:ident$(<$count:ty>)?::$method:ident($($other:ident)? $(; $by:ident)?);)*) => {$(
        impl<V: $trait<$($count,)? Output = V>> $trait$(<$count>)? for Doubled<V> {
            type Output = Self;

            #[inline(always)]
            fn $method(self $(, $other: Self)? $(, $by: u32)?) -> Self {
                Self(self.0.$method($($other.0)? $($by)?), self.1.$method($($other.1)? $($by)?))
            }
        }
    )*};
}

operators! {
    Add::add(other); Sub::sub(other); Mul::mul(other); Div::div(other); Neg::neg();
    BitAnd::bitand(other); BitOr::bitor(other); BitXor::bitxor(other); Not::not();
    Shl<u32>::shl(; count); Shr<u32>::shr(; count);
}

/// Functions that work on each half by itself.
macro_rules! each_half {
    ($($method:ident($($argument:ident $(: $type:ty)?),*) -> $result:ty;)*) => {$(
        #[inline(always)]
        fn $method($($argument $(: $type)?),*) -> $result {
            Doubled(V::$method($($argument.0),*), V::$method($($argument.1),*))
        }
    )*};
}

impl<M: Mask> Mask for Doubled<M> {}

impl<V: Lanes> Lanes for Doubled<V> {
    type Mask = Doubled<V::Mask>;

    const DTYPE: DType = V::DTYPE;

    #[inline(always)]
    fn splat_bits(bits: u64) -> Self {
        Self(V::splat_bits(bits), V::splat_bits(bits))
    }

    each_half! {
        eq(self, other: Self) -> Self::Mask;
        ne(self, other: Self) -> Self::Mask;
        lt(self, other: Self) -> Self::Mask;
        le(self, other: Self) -> Self::Mask;
        abs(self) -> Self;
        blend(mask: Self::Mask, yes: Self, no: Self) -> Self;
    }

    /// One half's own test stands for both.
    #[inline(always)]
    fn branch(mut self, mask: Self::Mask, other: impl FnOnce() -> Self) -> Self {
        self.0.slow_path(
            mask.0 | mask.1,
            #[inline(always)]
            || {
                self = Self::blend(mask, other(), self);
                self.0
            },
        );
        self
    }

    #[inline(always)]
    fn repeat<const N: usize>(
        mut state: [Self; N],
        cap: u32,
        unfinished: impl Fn([Self; N]) -> Self::Mask,
        step: impl Fn([Self; N]) -> [Self; N],
    ) -> [Self; N] {
        for _ in 0..cap {
            let (unfinished, next) = (unfinished(state), step(state));
            state = std::array::from_fn(|place| Self::blend(unfinished, next[place], state[place]));
        }
        state
    }
}

impl<V: Int> Int for Doubled<V> {
    type Unsigned = Doubled<V::Unsigned>;

    each_half! {
        unsigned(self) -> Self::Unsigned;
        from_unsigned(bits: Self::Unsigned) -> Self;
        min(self, other: Self) -> Self;
        max(self, other: Self) -> Self;
        shl_each(self, counts: Self) -> Self;
        shr_each(self, counts: Self) -> Self;
        unsigned_div(self, divisor: Self) -> Self;
    }
}

impl<V: Float> Float for Doubled<V> {
    type Bits = Doubled<V::Bits>;

    each_half! {
        to_bits(self) -> Self::Bits;
        from_bits(bits: Self::Bits) -> Self;
        fma(self, factor: Self, addend: Self) -> Self;
        sqrt(self) -> Self;
        floor(self) -> Self;
        lesser(self, other: Self) -> Self;
        greater(self, other: Self) -> Self;
        to_int(self) -> Self::Bits;
        from_int(whole: Self::Bits) -> Self;
    }
}
