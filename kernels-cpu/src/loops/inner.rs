//! The one loop that is compiled for each SKU and instruction set.
//!
//! It holds a single copy of the formula, with no scalar tail. A row that is not a whole number of blocks
//! ends with a block that overlaps the one before, and a long row starts with one, to align the rest.
//! Each block is stored only after the next has been loaded, which makes that right in place too.

use std::{marker::PhantomData, mem::MaybeUninit, ptr};

use fearless_simd::SimdBase;
use skudo_ops::{
    primitives::Lanes,
    record::record,
    table::{Formula, Variant},
};
use skudo_sku::KernelSku;

use super::rows::{Form, Rows, Source};
use crate::simd::{Level, MaskOf, Stored, Vectorised, Wide, masks_at_once, rarely, truths};

/// Rows of fewer blocks are not worth aligning.
const ALIGNED_FROM_BLOCKS: usize = 8;

/// The most bytes that a block of an operand has: eight AVX-512 registers, in a 64-bit comparison.
const MAX_BLOCK_BYTES: usize = 512;

/// A compiled loop, and what its callers need to know of it.
#[derive(Debug)]
pub struct InnerLoop {
    pub sku: KernelSku,
    variant: Variant,
    /// Elements computed at a step.
    pub block: usize,
    /// Bytes in an element of `a`, `b` and the output.
    pub sizes: [usize; 3],
    /// The time that one result takes, in bytes that a plain addition would move meanwhile.
    pub effort: usize,
    /// For a dense `a` and `b`, for only a dense `a`, and for the rest. Each needs rows of at least one block.
    compiled: [unsafe fn(&Rows); 3],
}

impl InnerLoop {
    pub fn new<S: Level, E: Stored, R: Results<S, E>, F: Formula<Wide<S, E::Lane>, R::Lanes>>(
        variant: Variant,
        sku: KernelSku,
    ) -> Self {
        Self {
            sku,
            variant,
            block: R::BLOCK,
            sizes: [size_of::<E>(), size_of::<E>(), R::SIZE],
            effort: 3 * size_of::<E::Lane>() * usize::from(variant.cost),
            compiled: [
                S::enter::<Loop<S, E, R, F, true, true>>,
                S::enter::<Loop<S, E, R, F, true, false>>,
                S::enter::<Loop<S, E, R, F, false, false>>,
            ],
        }
    }

    /// # Safety
    ///
    /// Every row of each operand is readable, and every row of results writable, all aligned for their
    /// elements. A row of results may coincide with the same row of an operand, and overlaps nothing else.
    #[inline]
    pub unsafe fn run(&self, rows: &Rows) {
        // SAFETY: the caller's promise, and `compiled` gets whole blocks.
        unsafe { if rows.len >= self.block { self.compiled_for(rows)(rows) } else { self.run_padded(rows) } }
    }

    #[inline]
    fn compiled_for(&self, rows: &Rows) -> unsafe fn(&Rows) {
        match (rows.inputs[0].form, rows.inputs[1].form) {
            (Form::Dense, Form::Dense) => self.compiled[0],
            (Form::Dense, _) => self.compiled[1],
            _ => self.compiled[2],
        }
    }

    /// Rows shorter than a block go through one on the stack.
    #[inline(never)]
    unsafe fn run_padded(&self, rows: &Rows) {
        let mut blocks = [[MaybeUninit::<u64>::uninit(); MAX_BLOCK_BYTES / 8]; 3];
        let [a, b, out] = blocks.each_mut().map(|block| block.as_mut_ptr().cast::<u8>());
        for row in 0..rows.count as isize {
            let mut padded = Rows { count: 1, len: self.block, out, stream: false, ..*rows };
            // SAFETY: the copies are of one row each, which is shorter than a block.
            unsafe {
                for (source, block) in padded.inputs.iter_mut().zip([a, b]) {
                    source.start = source.start.offset(row * source.step);
                    if source.form == Form::Dense {
                        block.write_bytes(0, self.block * self.sizes[0]);
                        ptr::copy_nonoverlapping(source.start, block, rows.len * self.sizes[0]);
                        source.start = block;
                    }
                }
                self.compiled_for(rows)(&padded);
                ptr::copy_nonoverlapping(out, rows.out.offset(row * rows.out_step), rows.len * self.sizes[2]);
            }
        }
    }

    /// The formula, as the recorder lists it.
    pub fn source(&self) -> String {
        record(self.variant.op, self.variant.dtype).map(|program| program.to_string()).unwrap_or_default()
    }
}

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
struct Loop<S, E, R, F, const DENSE_A: bool, const DENSE_B: bool>(PhantomData<(S, E, R, F)>);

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

    /// As [`InnerLoop::run`], with rows of at least one block.
    #[inline(always)]
    unsafe fn run(rows: &Rows) {
        let Rows { count, len, inputs: [mut a, mut b], mut out, out_step, weight, stream } = *rows;
        let block = R::BLOCK;
        let weight = Wide::splat_bits(weight);
        let dense_b = if DENSE_A { DENSE_B } else { b.form == Form::Dense };
        let mut nowhere = MaybeUninit::<[S::u8s; 2]>::uninit();
        let mut waiting = Waiting::<S>::new(nowhere.as_mut_ptr().cast(), stream);

        for _ in 0..count {
            // Stores gain most from alignment, unless they are the much smaller part of the traffic.
            let widest = match (R::SIZE == size_of::<E>(), DENSE_A) {
                (true, _) => out.cast_const(),
                (false, true) => a.start,
                (false, false) => b.start,
            };
            let misaligned = widest.addr() % S::u8s::LEN / size_of::<E>();
            let head =
                if len >= ALIGNED_FROM_BLOCKS * block && misaligned != 0 { block - misaligned } else { 0 };
            let body = head..head + (len - head) / block * block;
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
