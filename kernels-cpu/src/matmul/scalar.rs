//! The routines that use no registers of lanes. They take any strides, and have nothing to set up.

use std::array;

use super::{
    block::{Block, Matrix, Word},
    routines::Routine,
};

/// The most rows and columns of `b` that have a routine of their own.
pub const MOST_UNROLLED: usize = 4;

/// An operand's element, where sums are `T`s.
pub trait Factor<T>: Copy {
    fn widened(self) -> T;
}

impl<T: Word> Factor<T> for T {
    fn widened(self) -> T {
        self
    }
}

/// An i8 or a u8.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Byte<const IS_SIGNED: bool>(u8);

impl<const IS_SIGNED: bool> Factor<u32> for Byte<IS_SIGNED> {
    fn widened(self) -> u32 {
        if IS_SIGNED { self.0.cast_signed() as u32 } else { self.0.into() }
    }
}

/// Works with any depth, even none.
///
/// # Safety
///
/// As [`Block`].
pub unsafe fn one_by_one<T: Word, A: Factor<T>, B: Factor<T>>(block: &Block) {
    for repeat in 0..block.repeats {
        let [a, b, out] = block.matrices(repeat);
        for row in 0..block.rows {
            for column in 0..block.columns {
                // SAFETY: these elements are within the block.
                unsafe {
                    let terms = (0..block.depth).map(|term| {
                        read::<A>(a, row, term).widened().times(read::<B>(b, term, column).widened())
                    });
                    block.deliver(terms.fold(T::default(), T::plus), out.at(row, column).start);
                }
            }
        }
    }
}

/// The routine for a `b` of exactly this size, from 1 by 1 to [`MOST_UNROLLED`] each way.
pub fn unrolled_for<T: Word>(depth: usize, columns: usize) -> Routine {
    fn of_depth<T: Word, const K: usize>() -> [Routine; MOST_UNROLLED] {
        [unrolled::<T, K, 1>, unrolled::<T, K, 2>, unrolled::<T, K, 3>, unrolled::<T, K, 4>]
    }
    [of_depth::<T, 1>(), of_depth::<T, 2>(), of_depth::<T, 3>(), of_depth::<T, 4>()][depth - 1][columns - 1]
}

/// As [`Block`], with `K` terms and `N` columns, and nothing to accumulate.
unsafe fn unrolled<T: Word, const K: usize, const N: usize>(block: &Block) {
    let block = *block;
    for repeat in 0..block.repeats {
        let [a, b, out] = block.matrices(repeat);
        // SAFETY: these elements are within the block.
        unsafe {
            let factors: [[T; K]; N] = array::from_fn(|column| array::from_fn(|term| read(b, term, column)));
            for row in 0..block.rows {
                let terms: [T; K] = array::from_fn(|term| read(a, row, term));
                for (column, factors) in factors.iter().enumerate() {
                    let sum =
                        (0..K).fold(T::default(), |sum, term| sum.plus(terms[term].times(factors[term])));
                    // Volatile, so that the compiler adds no vectorised copies of this loop for special strides.
                    out.at(row, column).start.cast::<T>().write_volatile(sum);
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn read<T: Copy>(matrix: Matrix, row: usize, column: usize) -> T {
    // SAFETY: the caller names an element.
    unsafe { matrix.at(row, column).start.cast::<T>().read() }
}
