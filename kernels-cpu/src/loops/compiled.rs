//! The loop that is compiled for each op, instruction set and form of operands.
//!
//! It holds a single copy of the formula, with no scalar tail. A row that is not a whole number of blocks
//! ends with a block that overlaps the one before, and a long row starts with one, to align the rest.
//! Each block is stored only after the next has been loaded, which makes that right in place too.

use std::{marker::PhantomData, mem::MaybeUninit};

use fearless_simd::SimdBase;

use super::rows::{Rows, Source};
use crate::simd::{Level, Vectorised, Wide, rarely};

/// What a loop computes.
pub trait Blocks<S: Level> {
    /// Results in a block. They fill one register or two.
    const LEN: usize;
    /// Bytes in an element of each input, and then of the result.
    const SIZES: [usize; 4];

    /// The operands of one row.
    type Row;

    /// # Safety
    ///
    /// Each source starts a row of at least one block.
    unsafe fn row(inputs: &[Source; 3]) -> Self::Row;

    /// # Safety
    ///
    /// The block that starts `at` this element lies within the row.
    unsafe fn compute(row: &Self::Row, at: usize) -> [S::u8s; 2];
}

pub struct Loop<S, B>(PhantomData<(S, B)>);

impl<S: Level, B: Blocks<S>> Vectorised for Loop<S, B> {
    type Argument = Rows;

    /// As `InnerLoop::run`, with rows of at least one block.
    #[inline(always)]
    unsafe fn run(rows: &Rows) {
        let Rows { count, len, inputs: [mut a, mut b, mut third], mut out, out_step, stream, head } = *rows;
        let (block, [.., size]) = (B::LEN, B::SIZES);
        // The first store has nothing to store yet. Its target is misaligned, so that it is never streamed.
        let mut nowhere = MaybeUninit::<[S::u8s; 3]>::uninit();
        let mut waiting = Waiting::<S>::new(nowhere.as_mut_ptr().cast::<u8>().wrapping_add(8), stream);

        let body = head..head + (len - head) / block * block;

        for _ in 0..count {
            // A row is up to three stretches: a block that ends past `head`, the body, and a last block.
            let mut stretch = if head == 0 { body.clone() } else { 0..block };
            // SAFETY: each stretch is whole blocks within this row.
            unsafe {
                let row = B::row(&[a, b, third]);
                loop {
                    let mut at = stretch.start;
                    loop {
                        let results = B::compute(&row, at);
                        waiting.store(block * size);
                        (waiting.to, waiting.registers) = (out.add(at * size), results);
                        at += block;
                        if at >= stretch.end {
                            break;
                        }
                    }
                    if stretch.end == len {
                        break;
                    }
                    stretch = if stretch.end < body.end { body.clone() } else { len - block..len };
                }
            }
            (a, b, third) = (a.row(1), b.row(1), third.row(1));
            out = out.wrapping_offset(out_step);
        }
        // SAFETY: this is the last block of the last row.
        unsafe { waiting.store(block * size) }
    }
}

/// A block of results that is computed but not yet stored.
struct Waiting<S: Level> {
    to: *mut u8,
    registers: [S::u8s; 2],
    /// A block is streamed if its address has none of these bits.
    unstreamed_bits: usize,
}

impl<S: Level> Waiting<S> {
    #[cfg_attr(optimised, inline(always))]
    fn new(to: *mut u8, stream: bool) -> Self {
        let unstreamed_bits = if stream { S::u8s::LEN - 1 } else { usize::MAX };
        Self { to, registers: Wide::<S, u8>::of(0).0, unstreamed_bits }
    }

    #[cfg_attr(optimised, inline(always))]
    unsafe fn store(&self, bytes: usize) {
        let (to, [first, second]) = (self.to.cast::<S::u8s>(), self.registers);
        // SAFETY: the caller lets `bytes` be written, which is one register or two. Streamed addresses are aligned.
        unsafe {
            if to.addr() & self.unstreamed_bits == 0 {
                // Memory is the limit here, so the other path gets the tighter code.
                rarely();
                S::stream(to, first);
                if bytes > S::u8s::LEN {
                    S::stream(to.add(1), second);
                }
            } else {
                to.write_unaligned(first);
                if bytes > S::u8s::LEN {
                    to.add(1).write_unaligned(second);
                }
            }
        }
    }
}
