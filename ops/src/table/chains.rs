//! Pairs of cheap f32 ops, for a backend that runs a region step by step. One loop for both saves a store and a load,
//! which cost more than either op. Each op still rounds by itself.

use std::marker::PhantomData;

use super::{BinaryKind, Formula};
use crate::{formulas::*, primitives::Float};

/// Two ops, of which the second reads the first's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chain {
    /// It takes `a` and `b`.
    pub first: BinaryKind,
    /// It takes that result and the third operand.
    pub second: BinaryKind,
    /// Which operand of the second the result is.
    pub side: usize,
}

/// Makes loops for chains.
pub trait BuildsChains {
    /// Lanes of f32.
    type Lanes: Float;

    /// Makes one.
    fn chain<F: Formula<Self::Lanes>>(&mut self, chain: Chain);
}

trait Link {
    const KIND: BinaryKind;

    fn apply<V: Float>(a: V, b: V) -> V;
}

macro_rules! links {
    ($($kind:ident: $formula:ident),*) => {$(
        struct $kind;

        impl Link for $kind {
            const KIND: BinaryKind = BinaryKind::$kind;

            #[inline(always)]
            fn apply<V: Float>(a: V, b: V) -> V {
                $formula(a, b)
            }
        }
    )*};
}

links!(Add: add, Sub: sub, Mul: mul, Div: div, Minimum: minimum, Maximum: maximum);

struct Chained<First, Second, const SIDE: usize>(PhantomData<(First, Second)>);

impl<First: Link, Second: Link, const SIDE: usize, V: Float> Formula<V> for Chained<First, Second, SIDE> {
    const OPERANDS: usize = 3;

    #[inline(always)]
    fn apply(a: V, b: V, c: V) -> V {
        let first = First::apply(a, b);
        if SIDE == 0 { Second::apply(first, c) } else { Second::apply(c, first) }
    }
}

/// Hands `target` every chain.
pub fn build_chains(target: &mut impl BuildsChains) {
    after::<Add>(target);
    after::<Sub>(target);
    after::<Mul>(target);
    after::<Div>(target);
    after::<Maximum>(target);
}

/// An op that is the same either way round has one loop for both sides.
fn after<First: Link>(target: &mut impl BuildsChains) {
    sides::<First, Add, 0>(target);
    sides::<First, Sub, 1>(target);
    sides::<First, Mul, 0>(target);
    sides::<First, Div, 1>(target);
    sides::<First, Minimum, 0>(target);
    sides::<First, Maximum, 0>(target);
}

fn sides<First: Link, Second: Link, const RIGHT: usize>(target: &mut impl BuildsChains) {
    let chain = |side| Chain { first: First::KIND, second: Second::KIND, side };
    target.chain::<Chained<First, Second, 0>>(chain(0));
    target.chain::<Chained<First, Second, RIGHT>>(chain(1));
}
