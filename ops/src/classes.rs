//! The classes that a row can name. Each says what its formulas may assume (`Operand`), what they
//! return (`Output`), and which dtypes they are built for (`build`).

use std::marker::PhantomData;

use half::{bf16, f16};
use skudo_graph::{
    Builds, Formula, OpSpec, Target,
    primitives::{Float, Int, Lanes},
    rounding::fit_in_float,
};
use skudo_sku::{Bool, DType, Element};

/// The four floats. The narrow ones are computed in f32.
pub mod floats {
    pub use skudo_graph::primitives::Float as Operand;

    use super::*;

    pub type Output<V> = V;

    pub trait Row {
        const OPERANDS: usize;

        fn apply<V: Float>(operands: [V; 3]) -> V;
    }

    pub(super) struct OnFloats<R>(PhantomData<R>);

    impl<R: Row, V: Float> Formula<V> for OnFloats<R> {
        const OPERANDS: usize = R::OPERANDS;

        #[inline(always)]
        fn apply(operands: [V; 3]) -> V {
            R::apply(operands)
        }
    }

    pub fn build<R: Row>(target: &mut impl Target, spec: OpSpec) {
        let on = |dtype: DType| spec.on(dtype, dtype.compute());
        Builds::<f16>::values::<OnFloats<R>>(target, on(DType::F16));
        Builds::<bf16>::values::<OnFloats<R>>(target, on(DType::BF16));
        Builds::<f32>::values::<OnFloats<R>>(target, on(DType::F32));
        Builds::<f64>::values::<OnFloats<R>>(target, on(DType::F64));
    }
}

/// The four floats, with any of three operands a tensor.
pub mod three_floats {
    pub use super::floats::{Operand, Output, Row};
    use super::{floats::OnFloats, *};

    pub fn build<R: Row>(target: &mut impl Target, spec: OpSpec) {
        Builds::<f16>::ternary::<OnFloats<R>>(target, spec.on(DType::F16, DType::F32));
        Builds::<bf16>::ternary::<OnFloats<R>>(target, spec.on(DType::BF16, DType::F32));
        terms::build::<R>(target, spec);
    }
}

/// f32 and f64. A narrow float's SKU casts to f32 and back, so that a long formula is not compiled again for it.
pub mod costly {
    pub use super::floats::{Operand, Output, Row};
    use super::{floats::OnFloats, *};

    pub fn build<R: Row>(target: &mut impl Target, spec: OpSpec) {
        Builds::<f32>::values::<OnFloats<R>>(target, spec.on(DType::F32, DType::F32));
        Builds::<f64>::values::<OnFloats<R>>(target, spec.on(DType::F64, DType::F64));
    }
}

/// The four floats, with a truth value as the result.
pub mod float_tests {
    pub use skudo_graph::primitives::Float as Operand;

    pub use super::comparable::Output;
    use super::*;

    pub trait Row {
        const OPERANDS: usize;

        fn apply<V: Float>(operands: [V; 3]) -> V::Mask;
    }

    struct Testing<R>(PhantomData<R>);

    impl<R: Row, V: Float> Formula<V, V::Mask> for Testing<R> {
        const OPERANDS: usize = R::OPERANDS;

        #[inline(always)]
        fn apply(operands: [V; 3]) -> V::Mask {
            R::apply(operands)
        }
    }

    pub fn build<R: Row>(target: &mut impl Target, spec: OpSpec) {
        let on = |dtype: DType| OpSpec { output: DType::Bool, ..spec.on(dtype, dtype) };
        Builds::<f16>::truths::<Testing<R>>(target, on(DType::F16));
        Builds::<bf16>::truths::<Testing<R>>(target, on(DType::BF16));
        Builds::<f32>::truths::<Testing<R>>(target, on(DType::F32));
        Builds::<f64>::truths::<Testing<R>>(target, on(DType::F64));
    }
}

/// A gradient's terms: f32 and f64, with any operand a tensor.
pub mod terms {
    pub use super::floats::{Operand, Output, Row};
    use super::{floats::OnFloats, *};

    pub fn build<R: Row>(target: &mut impl Target, spec: OpSpec) {
        Builds::<f32>::ternary::<OnFloats<R>>(target, spec.on(DType::F32, DType::F32));
        Builds::<f64>::ternary::<OnFloats<R>>(target, spec.on(DType::F64, DType::F64));
    }
}

/// The eight integers.
pub mod integers {
    pub use skudo_graph::primitives::Int as Operand;

    use super::*;

    pub type Output<V> = V;

    pub trait Row {
        const OPERANDS: usize;

        fn apply<V: Int>(operands: [V; 3]) -> V;
    }

    struct OnIntegers<R, const THIRD: i64>(PhantomData<R>);

    impl<R: Row, V: Int, const THIRD: i64> Formula<V> for OnIntegers<R, THIRD> {
        const OPERANDS: usize = if R::OPERANDS == 1 { 1 } else { 2 };

        #[inline(always)]
        fn apply([a, b, _]: [V; 3]) -> V {
            R::apply([a, b, V::splat(THIRD)])
        }
    }

    pub fn build<R: Row>(target: &mut impl Target, spec: OpSpec) {
        stored_as::<i8, R, 0>(target, spec, DType::I8);
        stored_as::<i16, R, 0>(target, spec, DType::I16);
        stored_as::<i32, R, 0>(target, spec, DType::I32);
        stored_as::<i64, R, 0>(target, spec, DType::I64);
        unsigned::<R>(target, spec, UNSIGNED);
    }

    pub(super) const UNSIGNED: [DType; 4] = [DType::U8, DType::U16, DType::U32, DType::U64];

    pub(super) fn unsigned<R: Row>(target: &mut impl Target, spec: OpSpec, dtypes: [DType; 4]) {
        stored_as::<u8, R, 0>(target, spec, dtypes[0]);
        stored_as::<u16, R, 0>(target, spec, dtypes[1]);
        stored_as::<u32, R, 0>(target, spec, dtypes[2]);
        stored_as::<u64, R, 0>(target, spec, dtypes[3]);
    }

    /// Builds the row for `dtype`, with its bits read as `E` and a constant for the third operand.
    pub(super) fn stored_as<E: Element, R: Row, const THIRD: i64>(
        target: &mut impl Builds<E, Lanes: Int>,
        spec: OpSpec,
        dtype: DType,
    ) {
        target.values::<OnIntegers<R, THIRD>>(spec.on(dtype, dtype));
    }
}

/// The eight integers, for formulas that give the same bits whatever the sign. Each width compiles once.
pub mod any_sign {
    pub use super::integers::{Operand, Output, Row};
    use super::*;

    pub fn build<R: Row>(target: &mut impl Target, spec: OpSpec) {
        integers::unsigned::<R>(target, spec, [DType::I8, DType::I16, DType::I32, DType::I64]);
        integers::unsigned::<R>(target, spec, integers::UNSIGNED);
    }
}

/// The four floats, as signed integers of their own width. The third operand is the bits of infinity.
pub mod float_bits {
    pub use super::integers::{Operand, Output, Row};
    use super::{integers::stored_as, *};

    pub fn build<R: Row>(target: &mut impl Target, spec: OpSpec) {
        stored_as::<i16, R, { f16::INFINITY.to_bits() as i64 }>(target, spec, DType::F16);
        stored_as::<i16, R, { bf16::INFINITY.to_bits() as i64 }>(target, spec, DType::BF16);
        stored_as::<i32, R, { f32::INFINITY.to_bits() as i64 }>(target, spec, DType::F32);
        stored_as::<i64, R, { f64::INFINITY.to_bits() as i64 }>(target, spec, DType::F64);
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
        fn apply([a, b, _]: [V; 3]) -> V {
            let whole = R::apply([a.to_int(), b.to_int(), Int::splat(0)]);
            V::from_int(if ROUNDED_AGAIN { fit_in_float(whole) } else { whole })
        }
    }

    pub fn build<R: Row>(target: &mut impl Target, spec: OpSpec) {
        let on = |dtype: DType| spec.on(dtype, dtype.compute());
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

    pub fn build<R: Row>(target: &mut impl Target, spec: OpSpec) {
        integers::stored_as::<Bool, R, 0>(target, spec, DType::Bool);
    }
}

/// Every dtype that has arithmetic, and bool, with a truth value as the result.
pub mod comparable {
    pub use skudo_graph::primitives::Lanes as Operand;

    use super::*;

    pub type Output<V> = <V as Lanes>::Mask;

    pub trait Row {
        const OPERANDS: usize;

        fn apply<V: Lanes>(operands: [V; 3]) -> V::Mask;
    }

    struct Comparing<R>(PhantomData<R>);

    impl<R: Row, V: Lanes> Formula<V, V::Mask> for Comparing<R> {
        const OPERANDS: usize = R::OPERANDS;

        #[inline(always)]
        fn apply(operands: [V; 3]) -> V::Mask {
            R::apply(operands)
        }
    }

    pub fn build<R: Row>(target: &mut impl Target, spec: OpSpec) {
        macro_rules! each {
            ($($element:ty),*) => { $(on::<$element, R>(target, spec);)* };
        }
        each!(f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, Bool);
    }

    fn on<E: Element, R: Row>(target: &mut impl Builds<E>, spec: OpSpec) {
        target.truths::<Comparing<R>>(OpSpec { output: DType::Bool, ..spec.on(E::DTYPE, E::DTYPE) });
    }
}
