use skudo_graph::{Combine, Reduction};
use skudo_sku::DType;

use super::{
    columns::{Block, Chain, FindDown, Terms},
    monoids::{Add, Greatest, Index, Least, Monoid, Multiply},
    rows::RowLoop,
    totals::Plain,
};
use crate::{
    loops::Source,
    simd::{Lane, Level, Stored},
};

/// One reduction's loops, for one instruction set. Each needs aligned memory, and results that overlap no term.
#[derive(Clone, Copy, Debug)]
pub struct Combiner {
    /// Gives each row's total.
    pub rows: RowLoop,
    /// Gives each column's total, of at most a block of rows that follow each other with no gap.
    pub block: unsafe fn(&Terms),
    /// Gives each column's terms, combined in order.
    pub chain: unsafe fn(&Terms),
    /// As `chain`, carrying on from the results that are there.
    pub extend: unsafe fn(&Terms),
    /// As `extend`, with partial results for terms.
    merge: unsafe fn(&Terms),
}

impl Combiner {
    pub fn of<S: Level>(Reduction { combine, dtype }: Reduction) -> Self {
        macro_rules! with {
            ($how:ident: $($dtype:ident $type:ty),*) => {
                match dtype {
                    $(DType::$dtype => Self::with::<S, $type, $how>(),)*
                    _ => unreachable!("no reduction combines {dtype} so"),
                }
            };
        }
        match combine {
            Combine::Sum => with!(Add: F32 f32, F64 f64, U32 u32, U64 u64),
            Combine::Product => with!(Multiply: F32 f32, F64 f64, U32 u32, U64 u64),
            Combine::Max => with!(Greatest: F32 f32, F64 f64, I32 i32, I64 i64, U32 u32, U64 u64),
            Combine::Min => with!(Least: F32 f32, F64 f64, I32 i32, I64 i64, U32 u32, U64 u64),
            Combine::First if dtype == DType::I32 => Self::finding::<S, i32>(),
            Combine::First => Self::finding::<S, i64>(),
        }
    }

    fn with<S: Level, T: Lane + Stored<Lane = T>, C: Monoid<T>>() -> Self {
        let extend = S::enter::<Chain<T, C, true>>;
        Self {
            rows: RowLoop::total::<S, Plain<T>, C>(),
            block: S::enter::<Block<T, C>>,
            chain: S::enter::<Chain<T, C, false>>,
            extend,
            merge: extend,
        }
    }

    fn finding<S: Level, T: Index>() -> Self
    where
        Least: Monoid<T>,
    {
        let chain = S::enter::<FindDown<T, false>>;
        Self {
            rows: RowLoop::first_true::<S, T>(),
            block: chain,
            chain,
            extend: S::enter::<FindDown<T, true>>,
            merge: S::enter::<Chain<T, Least, true>>,
        }
    }

    /// Adds one of some subtrees to those before it, as a binary counter carries. `write` gives its row of `width` results.
    /// The stack's rows are `pitch` bytes apart, and after the last subtree the first row has the totals.
    ///
    /// # Safety
    ///
    /// The stack has a row for each bit of `count`, and holds what the earlier subtrees left.
    #[inline]
    pub unsafe fn pairwise(
        &self,
        [index, count]: [usize; 2],
        [width, pitch]: [usize; 2],
        stack: *mut u8,
        write: impl FnOnce(*mut u8),
    ) {
        let depth = index.count_ones() as usize;
        write(stack.wrapping_add(depth * pitch));
        for level in
            (0..depth).rev().take(if index + 1 == count { depth } else { index.trailing_ones() as usize })
        {
            let results = stack.wrapping_add(level * pitch);
            // SAFETY: the caller's promise.
            unsafe {
                (self.merge)(&Terms {
                    start: results.add(pitch),
                    count: 1,
                    len: width,
                    results,
                    ..Terms::NONE
                })
            };
        }
    }

    /// Gives each column's total, of at most a block of rows.
    ///
    /// # Safety
    ///
    /// As for `chain`, and `lanes` has room for as many rows of results.
    pub unsafe fn short_columns(&self, terms: &Terms, lanes: Source) {
        let mut half = (terms.count.next_power_of_two() / 2).clamp(1, Reduction::LANES);
        let lane = |lane: usize| if lane == 0 { terms.results } else { lanes.row(lane - 1).start.cast_mut() };
        // SAFETY: the caller's promise.
        unsafe {
            for first in 0..half {
                let (start, step) =
                    (terms.start.offset(first as isize * terms.step), half as isize * terms.step);
                let count = (terms.count - first).div_ceil(half);
                (self.chain)(&Terms {
                    start,
                    step,
                    count,
                    results: lane(first),
                    first,
                    index_step: half,
                    ..*terms
                });
            }
            while half > 1 {
                half /= 2;
                (0..half).for_each(|low| {
                    (self.merge)(&Terms { start: lane(low + half), count: 1, results: lane(low), ..*terms })
                });
            }
        }
    }
}
