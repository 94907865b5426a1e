//! Each row's total.

use std::{marker::PhantomData, mem::MaybeUninit};

use fearless_simd::prelude::*;
use skudo_graph::{
    Reduction,
    primitives::{Float, Lanes},
};
use skudo_ops::fusions::{At, Chain, FIRST_SCALAR};

use super::{
    monoids::Monoid,
    rows::{LANES, Row, RowLoop, Sweep, lanes_of, sizes_of},
};
use crate::simd::{Lane, Level, Stored, Vectorised, Wide};

/// The most that 32 lanes take, in the narrowest registers.
const MOST_WIDES: usize = 8;

impl RowLoop {
    pub fn total<S: Level, X: Terms<S>, M: Monoid<X::Lane>>() -> Self {
        Self { compiled: S::enter::<Totals<S, X, M>>, sizes: X::SIZES, out_size: 0 }
    }

    pub fn extreme<S: Level, E: Stored<Lane = f32>, M: Monoid<f32>, const IS_MAX: bool>() -> Self {
        Self {
            compiled: S::enter::<Extremes<S, E, M, IS_MAX>>,
            sizes: [size_of::<E>(), 0, 0, 0],
            out_size: 0,
        }
    }
}

/// What a loop combines.
pub trait Terms<S: Level>: 'static {
    type Lane: Lane + Stored<Lane = Self::Lane>;
    const SIZES: [usize; FIRST_SCALAR];
    const IS_COSTLY: bool = false;

    /// The terms from two places.
    ///
    /// # Safety
    ///
    /// They lie within the row's operands.
    unsafe fn load(row: &Row, places: [isize; 2]) -> [Wide<S, Self::Lane>; 2];
}

/// The first operand's elements.
pub struct Plain<T>(PhantomData<T>);

impl<S: Level, T: Lane + Stored<Lane = T>> Terms<S> for Plain<T> {
    type Lane = T;
    const SIZES: [usize; FIRST_SCALAR] = [size_of::<T>(), 0, 0, 0];

    #[inline(always)]
    unsafe fn load(row: &Row, [first, second]: [isize; 2]) -> [Wide<S, T>; 2] {
        let start = row.starts[0].cast::<T>();
        // SAFETY: the caller's promise.
        unsafe { [T::load(start.offset(first)), T::load(start.offset(second))] }
    }
}

/// A chain on rows that are stored as `E`.
pub struct Fused<E, C>(PhantomData<(E, C)>);

impl<S: Level, E: Stored<Lane = f32>, C: Chain> Terms<S> for Fused<E, C> {
    type Lane = f32;
    const IS_COSTLY: bool = C::IS_COSTLY;
    const SIZES: [usize; FIRST_SCALAR] = sizes_of::<E, C>();

    #[inline(always)]
    unsafe fn load(row: &Row, places: [isize; 2]) -> [Wide<S, f32>; 2] {
        // SAFETY: the caller's promise.
        unsafe { row.apply::<S, E, C, true>(places) }
    }
}

struct Totals<S, X, M>(PhantomData<(S, X, M)>);

impl<S: Level, X: Terms<S>, M: Monoid<X::Lane>> Vectorised for Totals<S, X, M> {
    type Argument = Sweep;

    #[inline(always)]
    unsafe fn run(sweep: &Sweep) {
        let (len, block) = (sweep.len, if M::IS_ORDERED { Reduction::BLOCK } else { usize::MAX });
        let mut waiting = [const { MaybeUninit::uninit() }; usize::BITS as usize];
        for index in 0..sweep.count {
            // SAFETY: the caller's promise. Blocks are combined as a binary counter carries, so each that is read waits.
            unsafe {
                let (row, mut start, mut blocks, mut depth) = (&Row::of(sweep, index), 0, 0usize, 0);
                let total = loop {
                    let end = start + block.min(len - start);
                    let mut total = Self::block(row, start, end);
                    for _ in 0..if end == len { depth } else { blocks.trailing_ones() as usize } {
                        depth -= 1;
                        total = M::and(waiting.get_unchecked(depth).assume_init(), total);
                    }
                    if end == len {
                        break total;
                    }
                    waiting.get_unchecked_mut(depth).write(total);
                    (start, blocks, depth) = (end, blocks + 1, depth + 1);
                };
                sweep.out.row(index).start.cast::<X::Lane>().cast_mut().write(total);
            }
        }
    }
}

impl<S: Level, X: Terms<S>, M: Monoid<X::Lane>> Totals<S, X, M> {
    const WIDTH: usize = lanes_of::<S, X::Lane>();
    const WIDES: usize = LANES / Self::WIDTH;

    /// One of the vectors from `start`, and another this far on, both flipped.
    #[inline(always)]
    unsafe fn terms(row: &Row, start: isize, part: usize, apart: usize) -> [Wide<S, X::Lane>; 2] {
        let at = start + (part * Self::WIDTH) as isize;
        // SAFETY: the caller's promise.
        let [first, second] = unsafe { X::load(row, [at, at + apart as isize]) };
        [M::flipped(first), M::flipped(second)]
    }

    #[inline(always)]
    unsafe fn block(row: &Row, mut at: usize, end: usize) -> X::Lane {
        let identity = M::flipped(Wide::<S, X::Lane>::of(M::IDENTITY));
        let mut lanes = [identity; MOST_WIDES];
        // SAFETY: the caller's promise.
        unsafe {
            // A step takes two vectors, which in the widest registers are two terms for each lane.
            let step = LANES.max(2 * Self::WIDTH);
            while at + step <= end {
                row.fetch_after(at, step, X::SIZES[0], X::IS_COSTLY);
                for part in (0..Self::WIDES).step_by(2) {
                    let [first, second] = Self::terms(row, at as isize, part, Self::WIDTH);
                    lanes[part] = M::and_lanes(lanes[part], first);
                    lanes[(part + 1) % Self::WIDES] = M::and_lanes(lanes[(part + 1) % Self::WIDES], second);
                }
                at += step;
            }
            while at < end {
                // The next terms, followed by identities, are read back from where the new ones start.
                let (stop, mut next) = (end.min(at + LANES), [MaybeUninit::uninit(); 2 * MOST_WIDES]);
                next[Self::WIDES..2 * Self::WIDES].fill(MaybeUninit::new(identity));
                for part in (0..Self::WIDES).step_by(2) {
                    let [first, second] =
                        Self::terms(row, stop as isize - LANES as isize, part, Self::WIDTH % LANES);
                    next[(part + 1) % Self::WIDES].write(second);
                    next[part].write(first);
                }
                let new = next.as_ptr().cast::<X::Lane>().add(LANES - (stop - at));
                for (part, total) in lanes[..Self::WIDES].iter_mut().enumerate() {
                    *total = M::and_lanes(*total, X::Lane::load(new.add(part * Self::WIDTH)));
                }
                at = stop;
            }
        }
        for level in (0..Self::WIDES.ilog2()).rev() {
            for part in 0..1 << level {
                lanes[part] = M::and_lanes(lanes[part], lanes[part + (1 << level)]);
            }
        }
        let Wide([low, high]) = lanes[0];
        let mut total = M::and_lanes(Wide([low; 2]), Wide([high; 2]));
        macro_rules! fold {
            ($($half:literal)*) => {$(
                if $half < Self::WIDTH / 2 {
                    total = M::and_lanes(total, Wide([total.0[0].rotate_elements_left::<$half>(); 2]));
                }
            )*};
        }
        fold!(8 4 2 1);
        M::flipped(total).0[0].as_slice()[0]
    }
}

/// A row's maximum or minimum. Plain comparisons find it, unless it is a zero or a sum shows that there may be a NaN.
struct Extremes<S, E, M, const IS_MAX: bool>(PhantomData<(S, E, M)>);

impl<S: Level, E: Stored<Lane = f32>, M: Monoid<f32>, const IS_MAX: bool> Vectorised
    for Extremes<S, E, M, IS_MAX>
{
    type Argument = Sweep;

    #[inline(always)]
    unsafe fn run(sweep: &Sweep) {
        let (width, len) = (lanes_of::<S, f32>(), sweep.len);
        for index in 0..sweep.count {
            // SAFETY: the caller's promise, and each load lies within the row.
            unsafe {
                let (row, mut extreme) = (&Row::of(sweep, index), 0.0);
                if let Some(last) = len.checked_sub(2 * width) {
                    let (mut best, mut at) =
                        (row.apply::<S, E, At<0>, false>([last as isize, (last + width) as isize]), 0);
                    let mut sum = best;
                    while at < last {
                        row.fetch_after(at, 2 * width, size_of::<E>(), false);
                        let terms = row.apply::<S, E, At<0>, false>([at as isize, (at + width) as isize]);
                        best = [Self::better(best[0], terms[0]), Self::better(best[1], terms[1])];
                        (sum, at) = ([sum[0] + terms[0], sum[1] + terms[1]], at + 2 * width);
                    }
                    let (Wide([low, high]), sum) = (Self::better(best[0], best[1]), sum[0] + sum[1]);
                    let found = if IS_MAX { low.max(high).reduce_max() } else { low.min(high).reduce_min() };
                    extreme = if sum.ne(sum).any() { 0.0 } else { found };
                }
                if extreme == 0.0 {
                    extreme = Totals::<S, Fused<E, At<0>>, M>::block(row, 0, len);
                }
                sweep.out.row(index).start.cast::<f32>().cast_mut().write(extreme);
            }
        }
    }
}

impl<S, E, M, const IS_MAX: bool> Extremes<S, E, M, IS_MAX> {
    #[inline(always)]
    fn better<V: Float>(best: V, other: V) -> V {
        if IS_MAX { best.greater(other) } else { best.lesser(other) }
    }
}
