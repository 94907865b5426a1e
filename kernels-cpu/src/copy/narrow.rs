//! Copies in which one axis has a few elements. With that count a constant, the compiler turns each into shuffles.

use std::{marker::PhantomData, mem::MaybeUninit, slice};

use super::Plane;
use crate::simd::{Level, Vectorised};

/// With fewer elements along the other axis, no vector would be filled.
const LEAST_LONG: usize = 16;

// What a copy does with groups of `K`.
/// Each element is repeated.
const SPREAD: u8 = 0;
/// One element comes from each of `K` rows.
const ZIP: u8 = 1;
/// One element goes to each of `K` rows.
const UNZIP: u8 = 2;
/// Only the first is taken.
const THIN: u8 = 3;

/// Copies the plane and returns true, if it is of such a kind.
///
/// # Safety
///
/// As [`Copier::copy_box`](super::Copier::copy_box).
#[inline(always)]
pub unsafe fn copy_narrow<S: Level, T: Copy>(plane: &Plane) -> bool {
    let (Plane { across, down, .. }, size) = (plane, size_of::<T>() as isize);
    let zips = down.from == size && down.to == across.extent as isize * size && down.extent >= LEAST_LONG;
    let copy = match across.from / size {
        _ if across.to != size => None,
        0 if zips => with_group::<S, T, SPREAD>(across.extent),
        _ if zips => with_group::<S, T, ZIP>(across.extent),
        _ if across.extent < LEAST_LONG => None,
        group if down.from == size && group == down.extent as isize => with_group::<S, T, UNZIP>(down.extent),
        group if down.from != size => with_group::<S, T, THIN>(group as usize),
        _ => None,
    };
    // SAFETY: the caller's promise.
    copy.map(|copy| unsafe { copy(plane) }).is_some()
}

#[inline(always)]
fn with_group<S: Level, T: Copy, const HOW: u8>(group: usize) -> Option<unsafe fn(&Plane)> {
    macro_rules! groups {
        ($($k:literal)*) => {
            match group {
                // Larger groups are worth their code only where each takes one shuffle.
                $($k if const { $k <= 4 || HOW == SPREAD } => Some(S::enter::<Narrow<T, HOW, $k>>),)*
                _ => None,
            }
        };
    }
    groups!(2 3 4 5 6 7 8)
}

struct Narrow<T, const HOW: u8, const K: usize>(PhantomData<T>);

impl<T: Copy, const HOW: u8, const K: usize> Vectorised for Narrow<T, HOW, K> {
    type Argument = Plane;

    /// As [`copy_narrow`], with a plane of this kind.
    #[inline(always)]
    unsafe fn run(&Plane { across, down, from, to }: &Plane) {
        // SAFETY: each slice holds only elements of the plane.
        unsafe {
            match HOW {
                SPREAD | ZIP => {
                    let groups = slice::from_raw_parts_mut(to.cast::<[MaybeUninit<T>; K]>(), down.extent);
                    let row = |place| {
                        across.at(if HOW == SPREAD { 0 } else { place }, from, to).0.cast::<MaybeUninit<T>>()
                    };
                    let rows: [_; K] = std::array::from_fn(row);
                    for (index, group) in groups.iter_mut().enumerate() {
                        for place in 0..K {
                            group[place] = *rows[place].add(index);
                        }
                    }
                }
                UNZIP => {
                    let groups = slice::from_raw_parts(from.cast::<[T; K]>(), across.extent);
                    let rows: [_; K] = std::array::from_fn(|place| down.at(place, from, to).1.cast::<T>());
                    for (index, group) in groups.iter().enumerate() {
                        for place in 0..K {
                            rows[place].add(index).write(group[place]);
                        }
                    }
                }
                _ => {
                    for row in 0..down.extent {
                        let (from, to) = down.at(row, from, to);
                        for index in 0..across.extent {
                            to.cast::<T>().add(index).write(*from.cast::<T>().add(index * K));
                        }
                    }
                }
            }
        }
    }
}
