//! The classes that a row can name. Each says what its formulas may assume (`Operand`), what they
//! return (`Output`), and which dtypes they are built for (`build`).

use std::marker::PhantomData;

use half::{bf16, f16};
use skudo_sku::{Bool, DType, Element};

use super::{Builds, Formula, Target, Variant};
use crate::{
    formulas::fit_in_float,
    primitives::{Float, Int, Lanes},
};

/// The four floats. The 16-bit ones are computed in f32.
pub mod floats {
    use super::*;
    pub use crate::primitives::Float as Operand;

    pub type Output<V> = V;

    pub trait Row {
        const OPERANDS: usize;

        fn apply<V: Float>(operands: [V; 3]) -> V;
    }

    pub(super) struct OnFloats<R>(PhantomData<R>);

    impl<R: Row, V: Float> Formula<V> for OnFloats<R> {
        const OPERANDS: usize = R::OPERANDS;

        #[inline(always)]
        fn apply(a: V, b: V, weight: V) -> V {
            R::apply([a, b, weight])
        }
    }

    pub fn build<R: Row>(target: &mut impl Target, variant: Variant) {
        let on = |dtype: DType| Variant { dtype, scalar: dtype.compute(), ..variant };
        Builds::<f16>::values::<OnFloats<R>>(target, on(DType::F16));
        Builds::<bf16>::values::<OnFloats<R>>(target, on(DType::BF16));
        Builds::<f32>::values::<OnFloats<R>>(target, on(DType::F32));
        Builds::<f64>::values::<OnFloats<R>>(target, on(DType::F64));
    }
}

/// f32 and f64, with a tensor for the third operand.
pub mod terms {
    pub use super::floats::{Operand, Output, Row};
    use super::{floats::OnFloats, *};
    use crate::gradient::RELAXED_ULP;

    pub fn build<R: Row>(target: &mut impl Target, variant: Variant) {
        let on = |dtype: DType| Variant { dtype, scalar: dtype, relaxed_ulp: Some(RELAXED_ULP), ..variant };
        Builds::<f32>::ternary::<OnFloats<R>>(target, on(DType::F32));
        Builds::<f64>::ternary::<OnFloats<R>>(target, on(DType::F64));
    }
}

/// The eight integers.
pub mod integers {
    use super::*;
    pub use crate::primitives::Int as Operand;

    pub type Output<V> = V;

    pub trait Row {
        const OPERANDS: usize;

        fn apply<V: Int>(operands: [V; 3]) -> V;
    }

    struct OnIntegers<R, const THIRD: i64>(PhantomData<R>);

    impl<R: Row, V: Int, const THIRD: i64> Formula<V> for OnIntegers<R, THIRD> {
        const OPERANDS: usize = R::OPERANDS;

        #[inline(always)]
        fn apply(a: V, b: V, _: V) -> V {
            R::apply([a, b, V::splat(THIRD)])
        }
    }

    pub fn build<R: Row>(target: &mut impl Target, variant: Variant) {
        stored_as::<i8, R, 0>(target, variant, DType::I8);
        stored_as::<i16, R, 0>(target, variant, DType::I16);
        stored_as::<i32, R, 0>(target, variant, DType::I32);
        stored_as::<i64, R, 0>(target, variant, DType::I64);
        unsigned::<R>(target, variant, UNSIGNED);
    }

    pub(super) const UNSIGNED: [DType; 4] = [DType::U8, DType::U16, DType::U32, DType::U64];

    pub(super) fn unsigned<R: Row>(target: &mut impl Target, variant: Variant, dtypes: [DType; 4]) {
        stored_as::<u8, R, 0>(target, variant, dtypes[0]);
        stored_as::<u16, R, 0>(target, variant, dtypes[1]);
        stored_as::<u32, R, 0>(target, variant, dtypes[2]);
        stored_as::<u64, R, 0>(target, variant, dtypes[3]);
    }

    /// Builds the row for `dtype`, with its bits read as `E` and a constant for the third operand.
    pub(super) fn stored_as<E: Element, R: Row, const THIRD: i64>(
        target: &mut impl Builds<E, Lanes: Int>,
        variant: Variant,
        dtype: DType,
    ) {
        target.values::<OnIntegers<R, THIRD>>(Variant { dtype, scalar: dtype, ..variant });
    }
}

/// The eight integers, for formulas that give the same bits whatever the sign. Each width compiles once.
pub mod any_sign {
    pub use super::integers::{Operand, Output, Row};
    use super::*;

    pub fn build<R: Row>(target: &mut impl Target, variant: Variant) {
        integers::unsigned::<R>(target, variant, [DType::I8, DType::I16, DType::I32, DType::I64]);
        integers::unsigned::<R>(target, variant, integers::UNSIGNED);
    }
}

/// The four floats, as signed integers of their own width. The third operand is the bits of infinity.
pub mod float_bits {
    pub use super::integers::{Operand, Output, Row};
    use super::{integers::stored_as, *};

    pub fn build<R: Row>(target: &mut impl Target, variant: Variant) {
        stored_as::<i16, R, { f16::INFINITY.to_bits() as i64 }>(target, variant, DType::F16);
        stored_as::<i16, R, { bf16::INFINITY.to_bits() as i64 }>(target, variant, DType::BF16);
        stored_as::<i32, R, { f32::INFINITY.to_bits() as i64 }>(target, variant, DType::F32);
        stored_as::<i64, R, { f64::INFINITY.to_bits() as i64 }>(target, variant, DType::F64);
    }
}

/// The four floats, cast to the signed integers as wide as the type that they are computed in.
pub mod whole_floats {
    pub use super::integers::{Operand, Output, Row};
    use super::*;

    struct ViaIntegers<R, const ROUNDED_AGAIN: bool>(PhantomData<R>);

    impl<R: Row, V: Float, const ROUNDED_AGAIN: bool> Formula<V> for ViaIntegers<R, ROUNDED_AGAIN> {
        const OPERANDS: usize = R::OPERANDS;

        #[inline(always)]
        fn apply(a: V, b: V, _: V) -> V {
            let whole = R::apply([a.to_int(), b.to_int(), Int::splat(0)]);
            V::from_int(if ROUNDED_AGAIN { fit_in_float(whole) } else { whole })
        }
    }

    pub fn build<R: Row>(target: &mut impl Target, variant: Variant) {
        let on = |dtype: DType| Variant { dtype, scalar: dtype.compute(), ..variant };
        // Any integer that f32 would round is already infinite as an f16.
        Builds::<f16>::values::<ViaIntegers<R, false>>(target, on(DType::F16));
        Builds::<bf16>::values::<ViaIntegers<R, true>>(target, on(DType::BF16));
        Builds::<f32>::values::<ViaIntegers<R, false>>(target, on(DType::F32));
        Builds::<f64>::values::<ViaIntegers<R, false>>(target, on(DType::F64));
    }
}

/// Bool, as the integers 0 and 1.
pub mod bools {
    pub use super::integers::{Operand, Output, Row};
    use super::*;

    pub fn build<R: Row>(target: &mut impl Target, variant: Variant) {
        integers::stored_as::<Bool, R, 0>(target, variant, DType::Bool);
    }
}

/// Every dtype, with a truth value as the result.
pub mod comparable {
    use super::*;
    pub use crate::primitives::Lanes as Operand;

    pub type Output<V> = <V as Lanes>::Mask;

    pub trait Row {
        const OPERANDS: usize;

        fn apply<V: Lanes>(operands: [V; 3]) -> V::Mask;
    }

    struct Comparing<R>(PhantomData<R>);

    impl<R: Row, V: Lanes> Formula<V, V::Mask> for Comparing<R> {
        const OPERANDS: usize = R::OPERANDS;

        #[inline(always)]
        fn apply(a: V, b: V, weight: V) -> V::Mask {
            R::apply([a, b, weight])
        }
    }

    pub fn build<R: Row>(target: &mut impl Target, variant: Variant) {
        on::<f16, R>(target, variant);
        on::<bf16, R>(target, variant);
        on::<f32, R>(target, variant);
        on::<f64, R>(target, variant);
        on::<i8, R>(target, variant);
        on::<i16, R>(target, variant);
        on::<i32, R>(target, variant);
        on::<i64, R>(target, variant);
        on::<u8, R>(target, variant);
        on::<u16, R>(target, variant);
        on::<u32, R>(target, variant);
        on::<u64, R>(target, variant);
        on::<Bool, R>(target, variant);
    }

    fn on<E: Element, R: Row>(target: &mut impl Builds<E>, variant: Variant) {
        target.truths::<Comparing<R>>(Variant { dtype: E::DTYPE, scalar: E::DTYPE, ..variant });
    }
}
