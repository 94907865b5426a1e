//! The ways to combine two results.

use skudo_graph::primitives::Int;
use skudo_ops::functions::minimum;

use crate::simd::{Lane, Level, Wide};

pub trait Monoid<T: Lane>: 'static {
    const IDENTITY: T;
    /// Whether the order of the terms can change the result.
    const IS_ORDERED: bool;

    /// For loops that the compiler turns into vectors.
    fn and(total: T, term: T) -> T;

    /// The same on lanes that have been [`flipped`](Self::flipped).
    fn and_lanes<S: Level>(total: Wide<S, T>, term: Wide<S, T>) -> Wide<S, T>;

    /// Lanes in the form that combines fastest, or back from it.
    fn flipped<S: Level>(lanes: Wide<S, T>) -> Wide<S, T>;
}

pub struct Add;
pub struct Multiply;
pub struct Greatest;
pub struct Least;

macro_rules! monoids {
    ($($how:ident on $($type:ty),+: $identity:expr, ordered $ordered:literal,
        |$a:ident, $b:ident| $scalars:expr, $lanes:expr, flipped $flipped:expr;)*) => {$($(
        const _: () = {
            type T = $type;

            impl Monoid<T> for $how {
                const IDENTITY: T = $identity;
                const IS_ORDERED: bool = $ordered;

                #[inline(always)]
                fn and($a: T, $b: T) -> T {
                    $scalars
                }

                #[inline(always)]
                fn and_lanes<S: Level>($a: Wide<S, T>, $b: Wide<S, T>) -> Wide<S, T> {
                    $lanes
                }

                #[inline(always)]
                fn flipped<S: Level>($a: Wide<S, T>) -> Wide<S, T> {
                    $flipped
                }
            }
        };
    )+)*};
}

monoids! {
    Add on f32, f64: 0.0, ordered true, |a, b| a + b, a + b, flipped a;
    Add on u32, u64: 0, ordered false, |a, b| a.wrapping_add(b), a + b, flipped a;
    Multiply on f32, f64: 1.0, ordered true, |a, b| a * b, a * b, flipped a;
    Multiply on u32, u64: 1, ordered false, |a, b| a.wrapping_mul(b), a * b, flipped a;
    Greatest on i32, i64, u32, u64: T::MIN, ordered false, |a, b| a.max(b), Int::max(a, b), flipped a;
    Least on i32, i64, u32, u64: T::MAX, ordered false, |a, b| a.min(b), Int::min(a, b), flipped a;
    // The two orders of comparison disagree only on zeros and NaNs, where or-ing gives -0 and a NaN.
    Least on f32, f64: T::INFINITY, ordered false,
        |a, b| T::from_bits(if a < b { a } else { b }.to_bits() | if b < a { b } else { a }.to_bits()),
        minimum(a, b), flipped a;
    Greatest on f32, f64: T::NEG_INFINITY, ordered false, |a, b| -Least::and(-a, -b), minimum(a, b), flipped -a;
}

/// The type of a term's index. Its greatest value stands for none.
pub trait Index: Lane + Ord + TryFrom<usize> {
    const NONE: Self;

    #[inline(always)]
    fn of(index: usize) -> Self {
        index.try_into().unwrap_or(Self::NONE)
    }
}

impl Index for i32 {
    const NONE: Self = Self::MAX;
}

impl Index for i64 {
    const NONE: Self = Self::MAX;
}
