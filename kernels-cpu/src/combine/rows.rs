//! Loops along rows whose terms are adjacent. A row's last vector overlaps the one before it, so none has a scalar tail.

use std::ptr;

use fearless_simd::SimdBase;
use skudo_graph::Reduction;
use skudo_ops::fusions::{Chain, F32_ROW, FIRST_SCALAR, OPERANDS};

use crate::{
    cache::{CACHE_LINE, prefetch_later},
    loops::Source,
    simd::{Level, Stored, Wide},
};

pub const LANES: usize = Reduction::LANES;

/// `count` rows of `len` elements. `out` has a result for each row, or for each element.
#[derive(Clone, Copy)]
pub struct Sweep {
    pub count: usize,
    pub len: usize,
    /// As a [`Chain`] numbers them.
    pub operands: [Source; OPERANDS],
    pub out: Source,
    /// The index of each row's first term.
    pub first: usize,
    /// Whether results that fill whole cache lines should bypass the cache. Call `finish_streaming` afterwards.
    pub streams: bool,
    /// Bytes from the first operand's elements to those that will be read next, and to those that will be
    /// written. Only a costly loop fetches the second.
    pub ahead: [isize; 2],
}

impl Sweep {
    /// How far ahead to fetch, in a loop that is the first to read its rows. One core needs this much to cover memory's latency.
    pub const NEAR: [isize; 2] = [8 << 10; 2];

    /// One row of terms, with the index of the first.
    pub fn of_row(start: *const u8, len: usize, first: usize, result: *mut u8) -> Self {
        let mut operands = [Source::UNUSED; OPERANDS];
        operands[0].start = start;
        Self {
            count: 1,
            len,
            operands,
            out: Source { start: result, ..Source::UNUSED },
            first,
            streams: false,
            ahead: Self::NEAR,
        }
    }
}

/// A compiled loop. It reads and writes back from the end of a row by as much as a term for each lane.
#[derive(Clone, Copy, Debug)]
pub struct RowLoop {
    pub(super) compiled: unsafe fn(&Sweep),
    /// Bytes in an element of each operand that is a row, and of the output if it is one.
    pub(super) sizes: [usize; FIRST_SCALAR],
    pub(super) out_size: usize,
}

impl RowLoop {
    /// # Safety
    ///
    /// Each row is readable, and the results writable, all aligned. A row of results may be a row of an operand.
    #[inline]
    pub unsafe fn run(&self, sweep: &Sweep) {
        // SAFETY: the caller's promise.
        unsafe { if sweep.len >= LANES { (self.compiled)(sweep) } else { self.run_padded(sweep) } }
    }

    /// A short row goes to the end of a longer one on the stack.
    #[inline(never)]
    unsafe fn run_padded(&self, sweep: &Sweep) {
        let mut rooms = [[0u64; LANES]; FIRST_SCALAR + 1];
        let ends = rooms.each_mut().map(|room| room.as_mut_ptr_range().end.cast::<u8>());
        for row in 0..sweep.count {
            let mut padded = Sweep {
                count: 1,
                streams: false,
                operands: sweep.operands.map(|source| source.row(row)),
                out: sweep.out.row(row),
                ..*sweep
            };
            let (out, bytes) = (padded.out.start.cast_mut(), sweep.len * self.out_size);
            // SAFETY: each room holds a term for each lane.
            unsafe {
                for ((source, end), size) in
                    padded.operands.iter_mut().zip(ends).zip(self.sizes).filter(|&(_, size)| size > 0)
                {
                    ptr::copy_nonoverlapping(source.start, end.sub(sweep.len * size), sweep.len * size);
                    source.start = end.sub(sweep.len * size);
                }
                padded.out.start = if bytes == 0 { out } else { ends[FIRST_SCALAR].sub(bytes) };
                (self.compiled)(&padded);
                ptr::copy_nonoverlapping(ends[FIRST_SCALAR].sub(bytes), out, bytes);
            }
        }
    }
}

/// One row's operands, copied to where no store can change them.
pub struct Row {
    pub starts: [*const u8; FIRST_SCALAR],
    pub scalars: [f32; 2],
    ahead: [isize; 2],
}

impl Row {
    #[inline(always)]
    pub unsafe fn of(sweep: &Sweep, row: usize) -> Self {
        let start = |operand: usize| sweep.operands[operand].row(row).start;
        // SAFETY: an operand that is not read is a zero.
        let scalars = unsafe { [*start(FIRST_SCALAR).cast(), *start(FIRST_SCALAR + 1).cast()] };
        Self { starts: [start(0), start(1), start(2), start(3)], scalars, ahead: sweep.ahead }
    }

    /// A chain's values at two places.
    #[inline(always)]
    pub unsafe fn apply<S: Level, E: Stored<Lane = f32>, C: Chain, const IN_ORDER: bool>(
        &self,
        [first, second]: [isize; 2],
    ) -> [Wide<S, f32>; 2] {
        macro_rules! at {
            ($at:ident) => {
                C::apply(
                    #[inline(always)]
                    // SAFETY: the caller's promise.
                    |operand| unsafe { self.load::<S, E, IN_ORDER>(operand, $at) },
                )
            };
        }
        [at!(first), at!(second)]
    }

    #[inline(always)]
    unsafe fn load<S: Level, E: Stored<Lane = f32>, const IN_ORDER: bool>(
        &self,
        operand: usize,
        at: isize,
    ) -> Wide<S, f32> {
        // SAFETY: the caller's promise.
        unsafe {
            match operand {
                FIRST_SCALAR.. => Wide::of(self.scalars[operand - FIRST_SCALAR]),
                F32_ROW => f32::load(self.starts[operand].cast::<f32>().offset(at)),
                _ if IN_ORDER => E::load_in_order(self.starts[operand].cast::<E>().offset(at)),
                _ => E::load(self.starts[operand].cast::<E>().offset(at)),
            }
        }
    }

    /// Starts on the lines that will be wanted after these elements of the first operand.
    #[inline(always)]
    pub fn fetch_after(&self, at: usize, elements: usize, size: usize, is_costly: bool) {
        for line in 0..(elements * size).div_ceil(CACHE_LINE) {
            let own = self.starts[0].wrapping_add(at * size + line * CACHE_LINE);
            prefetch_later(own.wrapping_offset(self.ahead[0]));
            if is_costly {
                prefetch_later(own.wrapping_offset(self.ahead[1]));
            }
        }
    }
}

/// Bytes in an element of each of a chain's operands that is a row.
pub const fn sizes_of<E, C: Chain>() -> [usize; FIRST_SCALAR] {
    let (size, reads) = (size_of::<E>(), C::READS as usize);
    [size * (reads & 1), size * (reads >> 1 & 1), size * (reads >> 2 & 1), 4 * (reads >> F32_ROW & 1)]
}

pub const fn lanes_of<S: Level, T>() -> usize {
    2 * S::u8s::LEN / size_of::<T>()
}
