//! Finds the first element of each row that passes a test.

use std::marker::PhantomData;

use skudo_graph::primitives::Lanes;
use skudo_ops::fusions::{At, is_extreme};

use super::{
    monoids::Index,
    rows::{Row, RowLoop, Sweep, lanes_of},
};
use crate::simd::{Level, Stored, Vectorised, Wide};

impl RowLoop {
    /// Finds the first byte that is not zero.
    pub fn first_true<S: Level, I: Index>() -> Self {
        Self { compiled: S::enter::<FirstTrue<I>>, sizes: [1, 0, 0, 0], out_size: 0 }
    }

    /// Finds the first element that is a NaN or the first scalar.
    pub fn first_extreme<S: Level, E: Stored<Lane = f32>, I: Index>() -> Self {
        Self { compiled: S::enter::<FirstExtreme<S, E, I>>, sizes: [size_of::<E>(), 0, 0, 0], out_size: 0 }
    }
}

struct FirstTrue<I>(PhantomData<I>);

impl<I: Index> Vectorised for FirstTrue<I> {
    type Argument = Sweep;

    #[inline(always)]
    unsafe fn run(sweep: &Sweep) {
        for index in 0..sweep.count {
            // SAFETY: the caller's promise.
            let terms = unsafe { std::slice::from_raw_parts(sweep.operands[0].row(index).start, sweep.len) };
            let chunks = terms.as_chunks::<64>().0.iter();
            let skipped =
                64 * chunks.take_while(|chunk| chunk.iter().fold(0, |any, term| any | term) == 0).count();
            let found = terms[skipped..].iter().position(|&term| term != 0).map(|at| skipped + at);
            // SAFETY: the caller's promise.
            unsafe { report::<I>(sweep, index, found) };
        }
    }
}

#[inline(always)]
unsafe fn report<I: Index>(sweep: &Sweep, row: usize, found: Option<usize>) {
    // SAFETY: the caller's promise.
    unsafe {
        sweep
            .out
            .row(row)
            .start
            .cast::<I>()
            .cast_mut()
            .write(found.map_or(I::NONE, |at| I::of(sweep.first + at)))
    }
}

struct FirstExtreme<S, E, I>(PhantomData<(S, E, I)>);

impl<S: Level, E: Stored<Lane = f32>, I: Index> Vectorised for FirstExtreme<S, E, I> {
    type Argument = Sweep;

    #[inline(always)]
    unsafe fn run(sweep: &Sweep) {
        let (width, len) = (lanes_of::<S, f32>(), sweep.len);
        for index in 0..sweep.count {
            // SAFETY: the caller's promise, and each load lies within the row.
            unsafe {
                let row = Row::of(sweep, index);
                let (start, extreme, mut at) =
                    (row.starts[0].cast::<E>(), Wide::<S, f32>::of(row.scalars[0]), 0);
                // A NaN is rare, and is looked for one element at a time.
                while at + 2 * width <= len && !row.scalars[0].is_nan() {
                    let [first, second] =
                        row.apply::<S, E, At<0>, false>([at as isize, (at + width) as isize]);
                    if (first.eq(extreme) | second.eq(extreme)).any() {
                        break;
                    }
                    at += 2 * width;
                }
                while at < len && !is_extreme(E::repeat(*start.add(at)), extreme).any() {
                    at += 1;
                }
                report::<I>(sweep, index, (at < len).then_some(at));
            }
        }
    }
}
