//! The routine for a `b` of a few short rows, which stay in registers while every row of `a` passes by.

use std::marker::PhantomData;

use super::{
    arithmetic::Arithmetic,
    block::Block,
    registers::{MOST_SUMS, Registers},
};
use crate::simd::Vectorised;

pub struct Shallow<S, A, const DEPTH: usize>(PhantomData<(S, A)>);

impl<S: Registers, A: Arithmetic<S>, const DEPTH: usize> Vectorised for Shallow<S, A, DEPTH> {
    type Argument = Block;

    /// As [`Block`], with `DEPTH` terms, dense rows throughout, no more columns than a register has lanes, and
    /// nothing to accumulate.
    #[inline(always)]
    unsafe fn run(block: &Block) {
        let (block, size) = (*block, size_of::<A::Element>());
        let (groups, bytes) = (DEPTH.div_ceil(A::GROUP), block.columns * size);
        for repeat in 0..block.repeats {
            let [a, b, out] = block.matrices(repeat);
            let mut factors = [[S::zeros(); MOST_SUMS]; DEPTH];
            for term in 0..DEPTH {
                // SAFETY: this is one row of `b`.
                factors[term / A::GROUP][term % A::GROUP] =
                    unsafe { S::load_first(b.at(term, 0).start, bytes) };
            }
            for factors in &mut factors[..groups] {
                *factors = A::spread(*factors);
            }
            for row in 0..block.rows {
                let mut sums = [S::zeros(); MOST_SUMS];
                for (group, factors) in factors[..groups].iter().enumerate() {
                    let first = group * A::GROUP;
                    let from = a.at(row, 0).start.wrapping_add(first * size);
                    // SAFETY: these terms are within one row of `a`.
                    let repeated = unsafe { A::load_group(from, A::GROUP.min(DEPTH - first)) };
                    for (sum, &factor) in sums[..A::SPREAD].iter_mut().zip(factors) {
                        *sum = A::multiply_add(*sum, repeated, factor);
                    }
                }
                // SAFETY: this is one row of `out`.
                unsafe { S::store_first(out.at(row, 0).start, bytes, A::collect(sums)) };
            }
        }
    }
}
