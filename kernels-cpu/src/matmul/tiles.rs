//! The routine for most products. A tile of the output stays in registers, with a column in each lane, while
//! every term adds an element of `a` times a row of `b`.
#![expect(clippy::needless_range_loop, reason = "constant indices unroll, which keeps a tile in registers")]

use std::marker::PhantomData;

use fearless_simd::prelude::*;

use super::{
    arithmetic::Arithmetic,
    block::{Block, Matrix, Word},
    registers::{MOST_SUMS, Registers},
};
use crate::{
    cache::{CACHE_LINE, prefetch},
    simd::Vectorised,
};

/// Rows in a tile. Where only two or three are left, the last is computed again. One alone has its own tile.
pub const TILE_ROWS: usize = 4;

/// Shorter rows of `a` are not worth fetching ahead.
const LONG_ROW_BYTES: usize = 4 * CACHE_LINE;

pub struct Tiles<S, A>(PhantomData<(S, A)>);

/// One tile's part of a block.
#[derive(Clone, Copy)]
struct Tile {
    a: Matrix,
    b: Matrix,
    out: Matrix,
    rows: usize,
    /// Columns in each register.
    lanes: usize,
}

type Sums<S, const ROWS: usize> = [[<S as Simd>::u8s; MOST_SUMS]; ROWS];

impl<S: Registers, A: Arithmetic<S>> Vectorised for Tiles<S, A> {
    type Argument = Block;

    /// As [`Block`], with dense rows of `b`. Without masks, those must be readable up to a whole register.
    #[inline(always)]
    unsafe fn run(block: &Block) {
        for repeat in 0..block.repeats {
            let [a, b, out] = block.matrices(repeat);
            let mut row = 0;
            while row < block.rows {
                let rows = TILE_ROWS.min(block.rows - row);
                let first = Tile { a: a.at(row, 0), b, out: out.at(row, 0), rows, lanes: Self::LANES };
                row += rows;
                if block.depth * Self::SIZE >= LONG_ROW_BYTES && a.across == Self::SIZE as isize {
                    // The CPU cannot guess the next rows, which lie far apart.
                    for next in row..block.rows.min(row + TILE_ROWS) {
                        for line in 0..(block.depth * Self::SIZE).div_ceil(CACHE_LINE).min(8) {
                            prefetch(a.at(next, 0).start.wrapping_add(line * CACHE_LINE));
                        }
                    }
                }
                // SAFETY: these rows are within the block.
                unsafe {
                    if rows > 1 {
                        Self::strip::<TILE_ROWS>(block, first)
                    } else {
                        Self::strip::<1>(block, first)
                    }
                }
            }
        }
    }
}

impl<S: Registers, A: Arithmetic<S>> Tiles<S, A> {
    const SIZE: usize = size_of::<A::Element>();
    const LANES: usize = S::u8s::LEN / Self::SIZE;
    /// Registers of elements across a wide tile. A narrow tile has one, which may be partly filled.
    const WIDE: usize = S::SUMS / A::SPREAD;

    /// Computes `first` and the tiles to its right.
    #[cfg_attr(optimised, inline(always))]
    unsafe fn strip<const ROWS: usize>(block: &Block, first: Tile) {
        let mut column = 0;
        while column < block.columns {
            let left = block.columns - column;
            let tile = Tile { b: first.b.at(0, column), out: first.out.at(0, column), ..first };
            // SAFETY: each tile lies within the block.
            unsafe {
                if const { Self::WIDE > 1 } && left >= Self::WIDE * Self::LANES {
                    Self::compute::<ROWS, true>(block, tile);
                    column += Self::WIDE * Self::LANES;
                } else {
                    Self::compute::<ROWS, false>(block, Tile { lanes: Self::LANES.min(left), ..tile });
                    column += Self::LANES;
                }
            }
        }
    }

    #[cfg_attr(optimised, inline(always))]
    unsafe fn compute<const ROWS: usize, const WIDE: bool>(block: &Block, mut tile: Tile) {
        let mut sums = [[S::zeros(); MOST_SUMS]; ROWS];
        let is_grouped = A::GROUP > 1 && tile.a.across == Self::SIZE as isize;
        let groups = if is_grouped { block.depth / A::GROUP } else { 0 };
        if WIDE || block.accumulate {
            for row in 0..ROWS {
                for register in 0..Self::registers::<WIDE>() {
                    prefetch(tile.out.at(row, register * Self::LANES).start);
                }
            }
        }
        // SAFETY: the terms add up to the block's depth, and the caller keeps the tile within the block.
        unsafe {
            for _ in 0..groups {
                Self::add_terms::<ROWS, WIDE>(&mut sums, &mut tile, A::GROUP);
            }
            for _ in groups * A::GROUP..block.depth {
                Self::add_terms::<ROWS, WIDE>(&mut sums, &mut tile, 1);
            }
            Self::deliver::<ROWS, WIDE>(block, &sums, tile);
        }
    }

    /// Adds one term to each sum, or a whole group of them, and moves on.
    #[cfg_attr(optimised, inline(always))]
    unsafe fn add_terms<const ROWS: usize, const WIDE: bool>(
        sums: &mut Sums<S, ROWS>,
        tile: &mut Tile,
        terms: usize,
    ) {
        let mut factors = [S::zeros(); MOST_SUMS];
        for register in 0..Self::registers::<WIDE>() {
            let mut rows = [S::zeros(); MOST_SUMS];
            for term in 0..terms {
                let from = tile.b.at(term, 0).start.wrapping_add(register * S::u8s::LEN);
                // SAFETY: the caller keeps the terms within the block.
                rows[term] = unsafe { Self::load::<WIDE>(from, tile.lanes) };
            }
            let spread = A::spread(rows);
            for part in 0..A::SPREAD {
                factors[register * A::SPREAD + part] = spread[part];
            }
        }
        for row in 0..ROWS {
            // SAFETY: likewise, and the elements of a group are adjacent.
            let repeated = unsafe { A::load_group(tile.a.at(row.min(tile.rows - 1), 0).start, terms) };
            for place in 0..Self::registers::<WIDE>() * A::SPREAD {
                sums[row][place] = A::multiply_add(sums[row][place], repeated, factors[place]);
            }
        }
        (tile.a, tile.b) = (tile.a.at(0, terms), tile.b.at(terms, 0));
    }

    #[cfg_attr(optimised, inline(always))]
    unsafe fn deliver<const ROWS: usize, const WIDE: bool>(block: &Block, sums: &Sums<S, ROWS>, tile: Tile) {
        let Tile { out, lanes, .. } = tile;
        let mut results = [[S::zeros(); MOST_SUMS]; ROWS];
        for row in 0..ROWS {
            for register in 0..Self::registers::<WIDE>() {
                let mut own = [S::zeros(); MOST_SUMS];
                for part in 0..A::SPREAD {
                    own[part] = sums[row][register * A::SPREAD + part];
                }
                results[row][register] = A::collect(own);
            }
        }
        if out.across != Self::SIZE as isize || (!S::MASKS && lanes < Self::LANES) {
            // Lending `results` itself would keep it out of registers on the usual path too.
            let (copy, extents) = (results, [tile.rows, Self::registers::<WIDE>() * lanes]);
            // SAFETY: the caller keeps the tile within the block.
            return unsafe {
                scatter::<A::Element>(block, copy.as_ptr().cast(), MOST_SUMS * Self::LANES, out, extents)
            };
        }
        for row in 0..ROWS {
            for register in 0..if row < tile.rows { Self::registers::<WIDE>() } else { 0 } {
                let (to, mut result) =
                    (out.at(row, 0).start.wrapping_add(register * S::u8s::LEN), results[row][register]);
                // SAFETY: likewise. The lanes are adjacent, and they fill the register if there are no masks.
                unsafe {
                    if block.accumulate {
                        result = A::Element::add_lanes::<S>(result, Self::load::<WIDE>(to, lanes));
                    }
                    if S::MASKS && !WIDE {
                        S::store_first(to, lanes * Self::SIZE, result);
                    } else {
                        to.cast::<S::u8s>().write_unaligned(result);
                    }
                }
            }
        }
    }

    #[cfg_attr(optimised, inline(always))]
    unsafe fn load<const WIDE: bool>(from: *const u8, lanes: usize) -> S::u8s {
        // SAFETY: the caller lets the lanes be read, and the whole register if there are no masks.
        unsafe {
            if S::MASKS && !WIDE {
                S::load_first(from, lanes * Self::SIZE)
            } else {
                from.cast::<S::u8s>().read_unaligned()
            }
        }
    }

    #[inline(always)]
    const fn registers<const WIDE: bool>() -> usize {
        if WIDE { Self::WIDE } else { 1 }
    }
}

/// Delivers results one at a time, from rows that lie `pitch` elements apart.
#[inline(never)]
unsafe fn scatter<T: Word>(
    block: &Block,
    results: *const T,
    pitch: usize,
    out: Matrix,
    [rows, columns]: [usize; 2],
) {
    for row in 0..rows {
        for column in 0..columns {
            // SAFETY: the caller keeps these within the block.
            unsafe { block.deliver(results.add(row * pitch + column).read(), out.at(row, column).start) }
        }
    }
}
