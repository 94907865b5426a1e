//! Pairs of cheap f32 ops, fused, for a backend that runs a region step by step. One loop for both saves a store and a
//! load, which cost more than either op. Each op still rounds by itself.

use std::marker::PhantomData;

use skudo_graph::{Builds, Formula, OpSpec, Target, primitives::Float};

use crate::formulas::*;

trait Cheap {
    fn apply<V: Float>(a: V, b: V) -> V;
}

struct Pair<First, Second, const SIDE: usize>(PhantomData<(First, Second)>);

impl<First: Cheap, Second: Cheap, const SIDE: usize, V: Float> Formula<V> for Pair<First, Second, SIDE> {
    #[inline(always)]
    fn apply([a, b, c]: [V; 3]) -> V {
        let first = First::apply(a, b);
        if SIDE == 0 { Second::apply(first, c) } else { Second::apply(c, first) }
    }
}

/// An op that is the same either way round has 0 for its right side, so that one loop serves both.
macro_rules! pairs {
    ($($op:ident: $formula:ident, right side $right:literal;)*) => {
        $(
            struct $op;

            impl Cheap for $op {
                #[inline(always)]
                fn apply<V: Float>(a: V, b: V) -> V {
                    $formula(a, b)
                }
            }
        )*

        const NAMES: &[&str] = &[$(stringify!($formula)),*];

        /// Hands `target` every pair, in the order of [`place`].
        pub fn build(target: &mut impl Target) {
            fn after<First: Cheap>(target: &mut impl Target) {$(
                Builds::<f32>::ternary::<Pair<First, $op, 0>>(target, OpSpec::new("a fused pair", 3));
                Builds::<f32>::ternary::<Pair<First, $op, $right>>(target, OpSpec::new("a fused pair", 3));
            )*}
            $(after::<$op>(target);)*
        }
    };
}

pairs! {
    Add: add, right side 0;
    Sub: sub, right side 1;
    Mul: mul, right side 0;
    Div: div, right side 1;
    Minimum: minimum, right side 0;
    Maximum: maximum, right side 0;
}

pub fn place(first: &str, second: &str, side: usize) -> Option<usize> {
    let [first, second] = [first, second].map(|name| NAMES.iter().position(|known| *known == name));
    Some((first? * NAMES.len() + second?) * 2 + side)
}
