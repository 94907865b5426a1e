//! The loop that is compiled for each SKU, instruction set and form of operands.
//!
//! It holds a single copy of the formula, with no scalar tail. A row that is not a whole number of blocks
//! ends with a block that overlaps the one before, and a long row starts with one, to align the rest.
//! Each block is stored only after the next has been loaded, which makes that right in place too.

use std::{marker::PhantomData, mem::MaybeUninit};

use fearless_simd::SimdBase;
use skudo_ops::{primitives::Lanes, table::Formula};

use super::rows::{Form, Rows, Source};
use crate::simd::{Level, MaskOf, Stored, Vectorised, Wide, masks_at_once, rarely, truths};

/// What a loop stores.
pub trait Results<S: Level, E: Stored> {
    type Lanes;
    /// Bytes in one result.
    const SIZE: usize;
    /// Results in a block. They fill one register or two.
    const BLOCK: usize;

    /// Computes a block, given the formula's lanes from each index in it.
    fn block(lanes_at: impl Fn(usize) -> Self::Lanes) -> [S::u8s; 2];
}

/// Elements of the operands' type.
pub struct Values;

/// Bytes that are 0 or 1.
pub struct Truths;

impl<S: Level, E: Stored> Results<S, E> for Values {
    type Lanes = Wide<S, E::Lane>;
    const SIZE: usize = size_of::<E>();
    const BLOCK: usize = lanes::<S, E>();

    #[inline(always)]
    fn block(lanes_at: impl Fn(usize) -> Self::Lanes) -> [S::u8s; 2] {
        E::encode(lanes_at(0))
    }
}

impl<S: Level, E: Stored> Results<S, E> for Truths {
    type Lanes = MaskOf<S, E::Lane>;
    const SIZE: usize = 1;
    const BLOCK: usize = masks_at_once::<E>() * lanes::<S, E>();

    #[inline(always)]
    fn block(lanes_at: impl Fn(usize) -> Self::Lanes) -> [S::u8s; 2] {
        truths::<S, E>(
            #[inline(always)]
            |index| lanes_at(index * lanes::<S, E>()),
        )
    }
}

#[inline(always)]
const fn lanes<S: Level, E: Stored>() -> usize {
    2 * S::u8s::LEN / size_of::<E::Lane>()
}

/// A repeated `a` is rare, so that loop serves either form of `b`, and ignores `DENSE_B`.
pub struct Loop<S, E, R, F, const DENSE_A: bool, const DENSE_B: bool>(PhantomData<(S, E, R, F)>);

impl<
    S: Level,
    E: Stored,
    R: Results<S, E>,
    F: Formula<Wide<S, E::Lane>, R::Lanes>,
    const DENSE_A: bool,
    const DENSE_B: bool,
> Vectorised for Loop<S, E, R, F, DENSE_A, DENSE_B>
{
    type Argument = Rows;

    /// As `InnerLoop::run`, with rows of at least one block.
    #[inline(always)]
    unsafe fn run(rows: &Rows) {
        let Rows { count, len, inputs: [mut a, mut b], mut out, out_step, weight, stream, head } = *rows;
        let block = R::BLOCK;
        let weight = Wide::splat_bits(weight);
        let dense_b = if DENSE_A { DENSE_B } else { b.form == Form::Dense };
        // The first store has nothing to store yet. Its target is misaligned, so that it is never streamed.
        let mut nowhere = MaybeUninit::<[S::u8s; 3]>::uninit();
        let mut waiting = Waiting::<S>::new(nowhere.as_mut_ptr().cast::<u8>().wrapping_add(8), stream);

        let body = head..head + (len - head) / block * block;

        for _ in 0..count {
            // A row is up to three stretches: a block that ends past `head`, the body, and a last block.
            let mut stretch = if head == 0 { body.clone() } else { 0..block };
            // SAFETY: each stretch is whole blocks within this row.
            unsafe {
                let (row_a, row_b) = (Row::<S, E>::new(a, DENSE_A), Row::<S, E>::new(b, dense_b));
                loop {
                    let mut at = stretch.start;
                    loop {
                        let results = R::block(
                            #[inline(always)]
                            |index| F::apply(row_a.load(at + index), row_b.load(at + index), weight),
                        );
                        waiting.store(block * R::SIZE);
                        (waiting.to, waiting.registers) = (out.add(at * R::SIZE), results);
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
            (a.start, b.start) = (a.start.wrapping_offset(a.step), b.start.wrapping_offset(b.step));
            out = out.wrapping_offset(out_step);
        }
        // SAFETY: this is the last block of the last row.
        unsafe { waiting.store(block * R::SIZE) }
    }
}

/// One row of an operand.
struct Row<S: Level, E: Stored> {
    start: *const E,
    dense: bool,
    repeated: Wide<S, E::Lane>,
}

impl<S: Level, E: Stored> Row<S, E> {
    #[cfg_attr(optimised, inline(always))]
    unsafe fn new(source: Source, dense: bool) -> Self {
        let start = source.start.cast::<E>();
        // SAFETY: every form of row starts with an element, or with a lane if it is widened.
        let repeated = unsafe {
            if size_of::<E>() != size_of::<E::Lane>() && source.form == Form::Widened {
                Wide::of(*start.cast::<E::Lane>())
            } else {
                E::repeat(*start)
            }
        };
        Self { start, dense, repeated }
    }

    #[cfg_attr(optimised, inline(always))]
    unsafe fn load(&self, at: usize) -> Wide<S, E::Lane> {
        // SAFETY: the caller keeps the block within the row.
        if self.dense { unsafe { E::load(self.start.add(at)) } } else { self.repeated }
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
