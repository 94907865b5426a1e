//! The routine for products with few columns. Each result is a dot product, with a term in each lane.
//! A tile's worth of rows of `a` share each load of `b`.

use std::marker::PhantomData;

use fearless_simd::SimdBase;

use super::{
    arithmetic::Arithmetic,
    block::{Block, Matrix},
    registers::Registers,
    tiles::TILE_ROWS,
};
use crate::simd::Vectorised;

pub struct Dots<S, A>(PhantomData<(S, A)>);

impl<S: Registers, A: Arithmetic<S>> Vectorised for Dots<S, A> {
    type Argument = Block;

    /// As [`Block`], with dense rows of `a` and dense columns of `b`.
    #[inline(always)]
    unsafe fn run(block: &Block) {
        for repeat in 0..block.repeats {
            let [a, b, out] = block.matrices(repeat);
            let mut row = 0;
            while row < block.rows {
                let (a, out) = (a.at(row, 0), out.at(row, 0));
                // SAFETY: these rows are within the block.
                unsafe {
                    if block.rows - row >= TILE_ROWS {
                        Self::strip::<TILE_ROWS>(block, a, b, out);
                        row += TILE_ROWS;
                    } else {
                        Self::strip::<1>(block, a, b, out);
                        row += 1;
                    }
                }
            }
        }
    }
}

impl<S: Registers, A: Arithmetic<S>> Dots<S, A> {
    #[cfg_attr(optimised, inline(always))]
    unsafe fn strip<const ROWS: usize>(block: &Block, a: Matrix, b: Matrix, out: Matrix) {
        let bytes = block.depth * size_of::<A::Element>();
        let (whole, rest) = (bytes / S::u8s::LEN, bytes % S::u8s::LEN);
        for column in 0..block.columns {
            let (b, mut sums) = (b.at(0, column).start, [S::zeros(); ROWS]);
            // SAFETY: the whole registers and the rest make up the block's depth.
            unsafe {
                for register in 0..whole {
                    let factors = b.cast::<S::u8s>().add(register).read_unaligned();
                    for (row, sum) in sums.iter_mut().enumerate() {
                        let terms = a.at(row, 0).start.cast::<S::u8s>().add(register).read_unaligned();
                        *sum = A::dot(*sum, terms, factors);
                    }
                }
                if rest > 0 {
                    let factors = S::load_first(b.add(bytes - rest), rest);
                    for (row, sum) in sums.iter_mut().enumerate() {
                        *sum =
                            A::dot(*sum, S::load_first(a.at(row, 0).start.add(bytes - rest), rest), factors);
                    }
                }
                for (row, &sum) in sums.iter().enumerate() {
                    block.deliver(A::total(sum), out.at(row, column).start);
                }
            }
        }
    }
}
