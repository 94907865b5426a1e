//! An op's compiled loops, and the code around them that need not be compiled for each op.

use std::{mem::MaybeUninit, ptr};

use fearless_simd::SimdBase;
use skudo_graph::Formula;

use super::{
    blocks::{Applied, DENSE, EITHER, OnThree, REPEATED, Results},
    compiled::{Blocks, Loop},
    rows::{Form, RESULT, Rows},
};
use crate::simd::{Level, Stored, Wide};

/// Rows of fewer blocks are not worth aligning.
const ALIGNED_FROM_BLOCKS: usize = 8;
/// Nor are shorter rows worth a call each, to align them one by one.
const ALIGNED_SINGLY_FROM_BYTES: usize = 2048;

/// The most bytes that a block of an operand has: eight AVX-512 registers, in a 64-bit comparison.
const MAX_BLOCK_BYTES: usize = 512;

/// A compiled loop, and what its callers need to know of it.
#[derive(Debug)]
pub struct InnerLoop {
    /// Elements computed at a step.
    pub block: usize,
    /// Bytes in a register.
    register: usize,
    /// As [`Blocks::SIZES`].
    pub sizes: [usize; 4],
    /// For a dense `b`, and for a repeated one. Each needs rows of at least one block.
    compiled: [unsafe fn(&Rows); 2],
}

impl InnerLoop {
    pub fn new<S: Level, E: Stored, R: Results<S, E>, F: Formula<Wide<S, E::Lane>, R::Lanes>>() -> Self {
        if const { F::OPERANDS == 1 } {
            Self::single::<S, Applied<E, R, F, REPEATED>>()
        } else if const { S::IS_FALLBACK } {
            Self::single::<S, Applied<E, R, F, EITHER>>()
        } else {
            // What depends only on a repeated `b`, such as a divisor's reciprocal, is then worked out once.
            let mut inner = Self::single::<S, Applied<E, R, F, REPEATED>>();
            inner.compiled[0] = S::enter::<Loop<S, Applied<E, R, F, DENSE>>>;
            inner
        }
    }

    pub fn ternary<S: Level, E: Stored, F: Formula<Wide<S, E::Lane>>>() -> Self {
        Self::single::<S, OnThree<E, F>>()
    }

    /// One loop for every form of operands.
    pub(super) fn single<S: Level, B: Blocks<S>>() -> Self {
        Self { block: B::LEN, register: S::u8s::LEN, sizes: B::SIZES, compiled: [S::enter::<Loop<S, B>>; 2] }
    }

    #[inline]
    pub fn result_size(&self) -> usize {
        self.sizes[RESULT]
    }

    /// # Safety
    ///
    /// Every row of each operand is readable, and every row of results writable, all aligned for their
    /// elements. A row of results may coincide with the same row of an operand, and overlaps nothing else.
    #[inline]
    pub unsafe fn run(&self, rows: &mut Rows) {
        rows.head = 0;
        // SAFETY: the caller's promise, and `compiled` gets whole blocks.
        unsafe {
            if rows.len >= ALIGNED_FROM_BLOCKS * self.block {
                self.run_aligned(rows);
            } else if rows.len >= self.block {
                self.compiled_for(rows)(rows);
            } else {
                self.run_padded(rows);
            }
        }
    }

    /// Stores gain most from alignment, unless they are the much smaller part of the traffic.
    #[inline(never)]
    unsafe fn run_aligned(&self, rows: &mut Rows) {
        let (start, step, size) = match rows.inputs[..2].iter().find(|input| input.form == Form::Dense) {
            Some(input) if self.sizes[RESULT] < self.sizes[0] && !rows.stream => {
                (input.start.addr(), input.step, self.sizes[0])
            }
            _ => (rows.out.addr(), rows.out_step, self.sizes[RESULT]),
        };
        let head = |row: usize| {
            let misaligned = start.wrapping_add_signed(row as isize * step) & (self.register - 1);
            (self.block - (misaligned >> size.trailing_zeros())) & (self.block - 1)
        };
        let compiled = self.compiled_for(rows);
        // SAFETY: these are the same rows, and each head is less than a block.
        unsafe {
            if rows.count == 1
                || step as usize & (self.register - 1) == 0
                || rows.len * size < ALIGNED_SINGLY_FROM_BYTES
            {
                rows.head = head(0);
                compiled(rows);
            } else {
                (0..rows.count).for_each(|row| compiled(&Rows { head: head(row), ..rows.row(row) }));
            }
        }
    }

    #[inline]
    fn compiled_for(&self, rows: &Rows) -> unsafe fn(&Rows) {
        self.compiled[usize::from(rows.inputs[1].form != Form::Dense)]
    }

    /// Rows shorter than a block go through one on the stack.
    #[inline(never)]
    unsafe fn run_padded(&self, rows: &Rows) {
        let mut blocks = [[MaybeUninit::<u64>::uninit(); MAX_BLOCK_BYTES / 8]; 4];
        let [a, b, third, out] = blocks.each_mut().map(|block| block.as_mut_ptr().cast::<u8>());
        for row in (0..rows.count).map(|index| rows.row(index)) {
            let mut padded = Rows { len: self.block, out, ..row };
            // SAFETY: the copies are of one row each, which is shorter than a block.
            unsafe {
                for ((source, block), size) in padded.inputs.iter_mut().zip([a, b, third]).zip(self.sizes) {
                    if source.form == Form::Dense {
                        block.write_bytes(0, self.block * size);
                        ptr::copy_nonoverlapping(source.start, block, rows.len * size);
                        source.start = block;
                    }
                }
                self.compiled_for(rows)(&padded);
                ptr::copy_nonoverlapping(out, row.out, rows.len * self.sizes[RESULT]);
            }
        }
    }
}
