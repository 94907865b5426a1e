//! Compiles each chain along a row, for each dtype that its rows may be stored in.

use std::marker::PhantomData;

use half::{bf16, f16};
use skudo_graph::{Combine, Node, Reduction};
use skudo_ops::fusions::{self, Chain, Fuser, Match, Row, find_extreme};
use skudo_sku::{DType, Element};

use super::{
    monoids::{Add, Greatest, Least},
    rows::RowLoop,
    totals::Fused,
};
use crate::simd::{Level, Stored};

/// One chain's loop.
#[derive(Debug)]
pub struct Fusion {
    pub stored: DType,
    /// What is done with its values, unless they are stored.
    pub reduction: Option<Reduction>,
    pub find: fn(Node, Match<'_>) -> Option<Match<'_>>,
    pub compiled: RowLoop,
}

/// Collects the loops for one dtype.
pub struct Fusions<'a, S, E>(&'a mut Vec<Fusion>, PhantomData<(S, E)>);

impl<S: Level> Fusions<'_, S, f32> {
    /// Narrow dtypes come first, since their casts are absorbed too.
    pub fn all() -> Vec<Fusion> {
        let mut all = Vec::new();
        Fusions::<S, bf16>(&mut all, PhantomData).build();
        Fusions::<S, f16>(&mut all, PhantomData).build();
        Fusions::<S, f32>(&mut all, PhantomData).build();
        all
    }
}

impl<S: Level, E: Stored<Lane = f32>> Fusions<'_, S, E> {
    fn build(&mut self) {
        fusions::build(self);
        self.reduced(Combine::Max, DType::F32, Row::find, RowLoop::extreme::<S, E, Greatest, true>());
        self.reduced(Combine::Min, DType::F32, Row::find, RowLoop::extreme::<S, E, Least, false>());
        self.reduced(Combine::First, DType::I32, find_extreme, RowLoop::first_extreme::<S, E, i32>());
        self.reduced(Combine::First, DType::I64, find_extreme, RowLoop::first_extreme::<S, E, i64>());
    }

    fn reduced(
        &mut self,
        combine: Combine,
        dtype: DType,
        find: fn(Node, Match<'_>) -> Option<Match<'_>>,
        compiled: RowLoop,
    ) {
        self.0.push(Fusion {
            stored: <E as Element>::DTYPE,
            reduction: Some(Reduction { combine, dtype }),
            find,
            compiled,
        });
    }
}

impl<S: Level, E: Stored<Lane = f32>> Fuser for Fusions<'_, S, E> {
    fn stored<C: Chain>(&mut self) {
        self.0.push(Fusion {
            stored: E::DTYPE,
            reduction: None,
            find: C::find,
            compiled: RowLoop::stored::<S, E, C>(),
        });
    }

    fn summed<C: Chain>(&mut self) {
        self.reduced(Combine::Sum, DType::F32, C::find, RowLoop::total::<S, Fused<E, C>, Add>());
    }
}
