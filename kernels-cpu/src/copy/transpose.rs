//! Transposes in squares of registers.

use fearless_simd::SimdBase;

use super::{Plane, Span, covering};
use crate::{
    cache::{CACHE_LINE, prefetch},
    simd::Level,
};

/// The most rows that a square has.
const MOST_ROWS: usize = 16;

const ROWS_AHEAD: usize = 16;

/// Copies a plane whose source is dense along `down`, and whose destination is dense along `across`.
///
/// # Safety
///
/// As `copy_box`, and both extents are at least a register's lanes.
#[cfg_attr(optimised, inline(always))]
pub unsafe fn transpose<S: Level, V: SimdBase<S>>(&Plane { across, down, from, to }: &Plane) {
    for column in covering(across.extent, V::LEN) {
        let (from, to) = across.at(column, from, to);
        for row in covering(down.extent, V::LEN) {
            let (from, to) = down.at(row, from, to);
            if row % (CACHE_LINE / size_of::<V::Element>()) < V::LEN {
                // The CPU cannot guess the next rows of the source, which lie far apart.
                (0..V::LEN).for_each(|index| prefetch(across.at(ROWS_AHEAD + index, from, to).0));
            }
            let mut square = [V::splat(S::get(), Default::default()); MOST_ROWS];
            for (index, register) in square[..V::LEN].iter_mut().enumerate() {
                // SAFETY: the square lies within the plane.
                *register = unsafe { across.at(index, from, to).0.cast::<V>().read_unaligned() };
            }
            for (index, register) in flip(square)[..V::LEN].iter().enumerate() {
                // SAFETY: the square lies within the plane.
                unsafe { down.at(index, from, to).1.cast::<V>().write_unaligned(*register) };
            }
        }
    }
}

/// As [`transpose`], where one side is shorter than a register, and its groups of elements lie end to end. Each group is read or
/// written as a whole register, which runs on into the next ones. So it leaves the last few, and gives the plane of those.
///
/// # Safety
///
/// As `copy_box`.
#[inline(always)]
pub unsafe fn transpose_narrow<S: Level, V: SimdBase<S>>(plane: &Plane) -> Plane {
    let Plane { across, down, from, to } = *plane;
    let zips = across.extent < down.extent;
    let (short, long) = if zips { (across, down) } else { (down, across) };
    let is_packed =
        (if zips { long.to } else { long.from }) == (short.extent * size_of::<V::Element>()) as isize;
    let done = if is_packed && short.extent > 4 {
        long.extent.saturating_sub(V::LEN / 4) / V::LEN * V::LEN
    } else {
        0
    };
    let [rows, columns] = if zips { [short.extent, V::LEN] } else { [V::LEN, short.extent] };
    for first in (0..done).step_by(V::LEN) {
        let ((from, to), mut square) =
            (long.at(first, from, to), [V::splat(S::get(), Default::default()); MOST_ROWS]);
        for (index, register) in square[..V::LEN].iter_mut().enumerate() {
            // SAFETY: the groups that follow the last one here have room for the rest of its register.
            *register = unsafe { across.at(index.min(rows - 1), from, to).0.cast::<V>().read_unaligned() };
        }
        for (index, register) in
            flip(square)[..V::LEN].iter().enumerate().filter(|&(index, _)| index < columns)
        {
            // SAFETY: likewise. Later stores put right what this one writes past its group.
            unsafe { down.at(index, from, to).1.cast::<V>().write_unaligned(*register) };
        }
    }
    let ((from, to), rest) = (long.at(done, from, to), Span { extent: long.extent - done, ..long });
    if zips { Plane { across, down: rest, from, to } } else { Plane { across: rest, down, from, to } }
}

/// Riffling the top half of the rows into the bottom half, log2(rows) times, transposes a square.
#[inline(always)]
fn flip<S: Level, V: SimdBase<S>>(mut square: [V; MOST_ROWS]) -> [V; MOST_ROWS] {
    for _ in 0..V::LEN.ilog2() {
        let before = square;
        for row in 0..V::LEN / 2 {
            (square[2 * row], square[2 * row + 1]) = before[row].interleave(before[row + V::LEN / 2]);
        }
    }
    square
}
