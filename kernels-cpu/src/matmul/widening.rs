//! The routines for 8-bit operands with 32-bit sums. `A` and `B` say whether each operand is signed.
#![expect(clippy::needless_range_loop, reason = "constant indices unroll, which keeps a tile in registers")]

use std::{marker::PhantomData, mem::MaybeUninit};

use fearless_simd::prelude::*;

use super::{
    block::{Block, Matrix},
    blocking::B_BYTES,
    byte_dots::ByteDots,
    registers::{MOST_SUMS, Registers},
    tiles::TILE_ROWS,
};
use crate::simd::Vectorised;

/// A block of `b` is counted as at least this wide, which bounds its depth.
pub const FEWEST_COLUMNS: usize = 16;
/// Rows in a tile. Its sums fill three quarters of the registers.
const ROWS: usize = 6;
/// With no more rows than this, `b` is interleaved as it is read.
const FEW_ROWS: usize = 2;
/// Strips in the tile of such a row.
const STRIPS: usize = 4;
/// Lanes from one prepared row of `a` to the next: the deepest block's, and room for a last whole register.
const PITCH: usize = B_BYTES / FEWEST_COLUMNS / 2 + 16;
/// Room for a block of `b` once it is widened and interleaved.
const PANEL_BYTES: usize = 2 * B_BYTES + 1024;

#[repr(C, align(64))]
struct Scratch {
    panel: MaybeUninit<[u8; PANEL_BYTES]>,
    a: MaybeUninit<[u32; ROWS * PITCH]>,
}

/// One row of a *strip*, which is as many columns as one register of `b` has elements.
type Strip<S> = [<S as Simd>::u8s; MOST_SUMS];

pub struct Widening<S, D, const A: bool, const B: bool, const DOTS: bool>(PhantomData<(S, D)>);

impl<S: Registers, D: ByteDots<S>, const A: bool, const B: bool, const DOTS: bool> Vectorised
    for Widening<S, D, A, B, DOTS>
{
    type Argument = Block;

    /// As `Dots`, or else as `Tiles` without masks.
    #[inline(always)]
    unsafe fn run(block: &Block) {
        for repeat in 0..block.repeats {
            // SAFETY: the caller's promise.
            unsafe {
                if DOTS {
                    Self::dots(block, block.matrices(repeat))
                } else {
                    Self::tiles(block, block.matrices(repeat))
                }
            }
        }
    }
}

impl<S: Registers, D: ByteDots<S>, const A: bool, const B: bool, const DOTS: bool>
    Widening<S, D, A, B, DOTS>
{
    /// Elements in a register of factors.
    pub const ELEMENTS: usize = S::u32s::LEN * D::GROUP;

    #[cfg_attr(optimised, inline(always))]
    unsafe fn tiles(block: &Block, [a, b, out]: [Matrix; 3]) {
        let mut scratch = Scratch { panel: MaybeUninit::uninit(), a: MaybeUninit::uninit() };
        let (panel, rows) =
            (scratch.panel.as_mut_ptr().cast::<S::u8s>(), scratch.a.as_mut_ptr().cast::<u32>());
        let (groups, strips) = (block.depth.div_ceil(D::GROUP), block.columns.div_ceil(Self::ELEMENTS));
        // SAFETY: the caller's promise. The blocking bounds the depth, and a panel is written before it is read.
        unsafe {
            if block.rows <= FEW_ROWS {
                for row in 0..block.rows {
                    Self::prepare(a.at(row, 0), block.depth, rows);
                    // Several strips share each cache line of `b`. Where there are offsets, they take half of the tile.
                    let together = if D::flips([A, B]) { STRIPS / 2 } else { STRIPS };
                    for first in (0..strips).step_by(together) {
                        let sums: [_; STRIPS] = Self::tile(
                            groups,
                            #[inline(always)]
                            |at, group| {
                                if at < together { Self::repeat(rows.add(group)) } else { Self::zeros() }
                            },
                            #[inline(always)]
                            |at, group| {
                                let strip = (first + at % together).min(strips - 1);
                                Self::factors(b.at(0, strip * Self::ELEMENTS), group, block.depth)
                            },
                        );
                        for at in 0..together.min(strips - first) {
                            Self::deliver(
                                block,
                                out.at(row, 0),
                                first + at,
                                sums[at],
                                sums[(at + together) % STRIPS],
                            );
                        }
                    }
                }
                return;
            }
            // Each strip in the panel is followed by its offsets.
            let strip_registers = (groups + 1) * D::GROUP;
            let at_once = PANEL_BYTES / S::u8s::LEN / strip_registers;
            for first in (0..strips).step_by(at_once) {
                let strips = first..strips.min(first + at_once);
                let start = |strip: usize| panel.add((strip - first) * strip_registers);
                for strip in strips.clone() {
                    let (b, start) = (b.at(0, strip * Self::ELEMENTS), start(strip));
                    let [offsets] = Self::tile(
                        groups,
                        #[inline(always)]
                        |_, _| Self::zeros(),
                        #[inline(always)]
                        |_, group| Self::keep(start, group, Self::factors(b, group, block.depth)),
                    );
                    if D::flips([A, B]) {
                        Self::keep(start, groups, offsets);
                    }
                }
                for top in (0..block.rows).step_by(ROWS) {
                    let count = ROWS.min(block.rows - top);
                    for row in 0..ROWS {
                        Self::prepare(a.at(top + row.min(count - 1), 0), block.depth, rows.add(row * PITCH));
                    }
                    for strip in strips.clone() {
                        let start = start(strip);
                        let sums: [_; ROWS] = Self::tile(
                            groups,
                            #[inline(always)]
                            |row, group| Self::repeat(rows.add(row * PITCH + group)),
                            #[inline(always)]
                            |_, group| Self::kept(start, group),
                        );
                        let offsets = if D::flips([A, B]) { Self::kept(start, groups) } else { sums[0] };
                        for row in 0..count {
                            Self::deliver(block, out.at(top + row, 0), strip, sums[row], offsets);
                        }
                    }
                }
            }
        }
    }

    #[cfg_attr(optimised, inline(always))]
    fn tile<const N: usize>(
        groups: usize,
        a: impl Fn(usize, usize) -> S::u8s,
        b: impl Fn(usize, usize) -> Strip<S>,
    ) -> [Strip<S>; N] {
        let mut sums = [[S::zeros(); MOST_SUMS]; N];
        for group in 0..groups {
            for row in 0..N {
                let (repeated, factors) = (a(row, group), b(row, group));
                for part in 0..D::GROUP {
                    sums[row][part] = D::multiply_add(sums[row][part], repeated, factors[part], [A, B]);
                }
            }
        }
        sums
    }

    /// A group of a strip's rows. One past the depth repeats the last, and meets a zero.
    #[cfg_attr(optimised, inline(always))]
    unsafe fn factors(b: Matrix, group: usize, depth: usize) -> Strip<S> {
        let (mut rows, b, left) =
            ([S::zeros(); MOST_SUMS], b.at(group * D::GROUP, 0), depth - group * D::GROUP);
        for term in 0..D::GROUP {
            // SAFETY: the caller's promise.
            rows[term] = unsafe { D::load(if term < left { b.at(term, 0) } else { b }.start, B) };
        }
        D::interleave(rows)
    }

    #[cfg_attr(optimised, inline(always))]
    unsafe fn keep(start: *mut S::u8s, group: usize, strip: Strip<S>) -> Strip<S> {
        for part in 0..D::GROUP {
            // SAFETY: the caller keeps this within the panel.
            unsafe { start.add(group * D::GROUP + part).write(strip[part]) };
        }
        strip
    }

    #[cfg_attr(optimised, inline(always))]
    unsafe fn kept(start: *const S::u8s, group: usize) -> Strip<S> {
        let mut strip = [S::zeros(); MOST_SUMS];
        for part in 0..D::GROUP {
            // SAFETY: as above.
            strip[part] = unsafe { start.add(group * D::GROUP + part).read() };
        }
        strip
    }

    /// Copies a row of `a` as the instruction takes it, padded with zeros to a whole register.
    #[cfg_attr(optimised, inline(always))]
    unsafe fn prepare(a: Matrix, depth: usize, to: *mut u32) {
        let (to, whole) = (to.cast::<S::u8s>(), if a.across == 1 { depth / Self::ELEMENTS } else { 0 });
        // SAFETY: the caller's promise.
        unsafe {
            for register in 0..whole {
                to.add(register)
                    .write_unaligned(D::load(a.start.add(register * Self::ELEMENTS), A) ^ Self::zeros());
            }
            for register in whole..depth.div_ceil(Self::ELEMENTS) {
                let bytes = gather(
                    a.at(0, register * Self::ELEMENTS),
                    Self::ELEMENTS.min(depth - register * Self::ELEMENTS),
                );
                to.add(register).write_unaligned(D::load(bytes.as_ptr(), A) ^ Self::zeros());
            }
        }
    }

    /// Zeros of `a`, as the instruction takes them.
    #[cfg_attr(optimised, inline(always))]
    fn zeros() -> S::u8s {
        S::u8s::splat(S::get(), if D::flips([A, B]) { 0x80 } else { 0 })
    }

    #[cfg_attr(optimised, inline(always))]
    unsafe fn repeat(group: *const u32) -> S::u8s {
        // SAFETY: the caller's promise.
        S::u32s::splat(S::get(), unsafe { group.read() }).to_bytes()
    }

    #[cfg_attr(optimised, inline(always))]
    fn corrected(sums: S::u8s, offsets: S::u8s) -> S::u32s {
        let sums = S::u32s::from_bytes(sums);
        if D::flips([A, B]) { sums - S::u32s::from_bytes(offsets) } else { sums }
    }

    /// Puts a strip's columns back in order, and delivers those that the block has.
    #[cfg_attr(optimised, inline(always))]
    unsafe fn deliver(block: &Block, row: Matrix, strip: usize, sums: Strip<S>, offsets: Strip<S>) {
        let (out, left) = (row.at(0, strip * Self::ELEMENTS), block.columns - strip * Self::ELEMENTS);
        let mut columns = [0u32; 64];
        for part in 0..D::GROUP {
            let lanes = Self::corrected(sums[part], offsets[part]);
            for (quarter, four) in lanes.as_slice().chunks_exact(4).enumerate() {
                columns[4 * (quarter * D::GROUP + part)..][..4].copy_from_slice(four);
            }
        }
        // SAFETY: the caller keeps these columns within the block.
        unsafe {
            if out.across == 4 && left >= Self::ELEMENTS {
                for (register, lanes) in columns.chunks_exact(S::u32s::LEN).enumerate().take(D::GROUP) {
                    let (to, lanes) =
                        (out.start.cast::<S::u32s>().add(register), S::u32s::from_slice(S::get(), lanes));
                    to.write_unaligned(if block.accumulate { lanes + to.read_unaligned() } else { lanes });
                }
            } else {
                scatter(block, out, &{ columns }[..left.min(Self::ELEMENTS)]);
            }
        }
    }

    #[cfg_attr(optimised, inline(always))]
    unsafe fn dots(block: &Block, [a, b, out]: [Matrix; 3]) {
        let (whole, rest) = (block.depth / Self::ELEMENTS * Self::ELEMENTS, block.depth % Self::ELEMENTS);
        for top in (0..block.rows).step_by(TILE_ROWS) {
            let (count, mut rows) = (TILE_ROWS.min(block.rows - top), [a; TILE_ROWS]);
            for row in 0..TILE_ROWS {
                rows[row] = a.at(top + row.min(count - 1), 0);
            }
            for column in 0..block.columns {
                let (b, mut sums, mut offsets) =
                    (b.at(0, column).transposed(), [S::zeros(); TILE_ROWS], S::zeros());
                macro_rules! add_terms {
                    (|$line:ident| $start:expr) => {
                        let $line = b;
                        let factors = D::load($start, B);
                        offsets = D::multiply_add(offsets, Self::zeros(), factors, [A, B]);
                        for (sum, $line) in sums.iter_mut().zip(rows) {
                            *sum = D::multiply_add(*sum, D::load($start, A) ^ Self::zeros(), factors, [A, B]);
                        }
                    };
                }
                // SAFETY: the whole registers and the rest make up the block's depth.
                unsafe {
                    for term in (0..whole).step_by(Self::ELEMENTS) {
                        add_terms!(|line| line.start.add(term));
                    }
                    if rest > 0 {
                        add_terms!(|line| gather(line.at(0, whole), rest).as_ptr());
                    }
                    for row in 0..TILE_ROWS {
                        if row < count {
                            block.deliver(
                                Self::corrected(sums[row], offsets).reduce_sum(),
                                out.at(top + row, column).start,
                            );
                        }
                    }
                }
            }
        }
    }
}

/// The first elements of a row, followed by zeros.
#[inline(never)]
unsafe fn gather(row: Matrix, count: usize) -> [u8; 64] {
    let mut bytes = [0; 64];
    // SAFETY: the caller's promise.
    unsafe {
        match row.across {
            1 => row.start.copy_to_nonoverlapping(bytes.as_mut_ptr(), count),
            _ => (0..count).for_each(|at| bytes[at] = *row.at(0, at).start),
        }
    }
    bytes
}

#[inline(never)]
unsafe fn scatter(block: &Block, row: Matrix, sums: &[u32]) {
    for (column, &sum) in sums.iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe { block.deliver(sum, row.at(0, column).start) }
    }
}
