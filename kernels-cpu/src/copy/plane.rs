//! Chooses how to copy one plane.

use std::marker::PhantomData;

use fearless_simd::{prelude::*, u8x16, u16x8, u16x16, u32x4, u32x8, u64x2, u64x4};

use super::{
    Plane, Span, covering,
    narrow::copy_narrow,
    transpose::{transpose, transpose_narrow},
};
use crate::simd::{Level, Vectorised};

/// The copy for elements of 1, 2, 4 and 8 bytes.
pub const fn copies<S: Level>() -> [unsafe fn(&Plane); 4] {
    [
        S::enter::<PlaneCopy<S, S::u8s, u8x16<S>, u8x16<S>>>,
        S::enter::<PlaneCopy<S, S::u16s, u16x16<S>, u16x8<S>>>,
        S::enter::<PlaneCopy<S, S::u32s, u32x8<S>, u32x4<S>>>,
        S::enter::<PlaneCopy<S, S::u64s, u64x4<S>, u64x2<S>>>,
    ]
}

/// `Full` is a whole register, `Half` has at most 256 bits, and `Least` has 128.
struct PlaneCopy<S, Full, Half, Least>(PhantomData<(S, Full, Half, Least)>);

impl<S: Level, Full: SimdBase<S>, Half: SimdBase<S>, Least: SimdBase<S>> Vectorised
    for PlaneCopy<S, Full, Half, Least>
{
    type Argument = Plane;

    /// As [`Copier::copy_box`](super::Copier::copy_box).
    #[inline(always)]
    unsafe fn run(plane: &Plane) {
        let (&Plane { across, down, .. }, size) = (plane, size_of::<Full::Element>() as isize);
        let (dense_rows, side) = (across.to == size, across.extent.min(down.extent));
        // SAFETY: each way copies the same elements.
        unsafe {
            if copy_narrow::<S, Full::Element>(plane) {
                return;
            }
            if dense_rows && (across.from == size || across.from == 0) {
                match across.extent * size as usize {
                    ..2 => copy_rows::<Full::Element, u8>(plane),
                    2..4 => copy_rows::<Full::Element, u16>(plane),
                    4..8 => copy_rows::<Full::Element, u32>(plane),
                    8..16 => copy_rows::<Full::Element, u64>(plane),
                    bytes if bytes < size_of::<Full>() => copy_rows::<Full::Element, Least>(plane),
                    _ => copy_rows::<Full::Element, Full>(plane),
                }
            } else if dense_rows && down.from == size && side >= Least::LEN {
                // A square must fit in the registers.
                if const { Full::LEN <= 16 && Full::LEN > Half::LEN } && side >= Full::LEN {
                    transpose::<S, Full>(plane);
                } else if const {
                    Half::LEN > Least::LEN && (Half::LEN <= 8 || Full::LEN > 16) && Half::LEN <= Full::LEN
                } && side >= Half::LEN
                {
                    transpose::<S, Half>(plane);
                } else {
                    transpose::<S, Least>(plane);
                }
            } else if dense_rows && across.from == -size && across.extent >= Full::LEN {
                reverse_rows::<S, Full>(plane);
            } else {
                let is_transposed = const { Least::LEN > 4 } && dense_rows && down.from == size;
                let Plane { across, down, from, to } =
                    if is_transposed { transpose_narrow::<S, Least>(plane) } else { *plane };
                let [inner, outer] =
                    if across.extent < down.extent.min(8) { [down, across] } else { [across, down] };
                copy_one_by_one::<Full::Element>(inner, outer, from, to);
            }
        }
    }
}

/// Fills dense rows, a `Word` at a time, from dense rows or from one element each.
#[inline(always)]
unsafe fn copy_rows<T: Copy, Word: Copy>(&Plane { across, down, from, to }: &Plane) {
    let last = across.extent * size_of::<T>() - size_of::<Word>();
    for row in 0..down.extent {
        let (from, to) = down.at(row, from, to);
        // SAFETY: a row is at least one word long, and no word starts after `last`.
        unsafe {
            let repeated = [from.cast::<T>().read(); 64];
            let word = |at: usize| if across.from == 0 { repeated.as_ptr().cast() } else { from.add(at) };
            let copy = |at: usize| {
                to.add(at).cast::<Word>().write_unaligned(word(at).cast::<Word>().read_unaligned())
            };
            copy(0);
            if last > size_of::<Word>() {
                let mut at = size_of::<Word>();
                while at < last {
                    copy(at);
                    at += size_of::<Word>();
                }
            }
            copy(last);
        }
    }
}

#[inline(always)]
unsafe fn reverse_rows<S: Level, V: SimdBase<S>>(&Plane { across, down, from, to }: &Plane) {
    for row in 0..down.extent {
        let (from, to) = down.at(row, from, to);
        for first in covering(across.extent, V::LEN) {
            let (from, to) = (across.at(first + V::LEN - 1, from, to).0, across.at(first, from, to).1);
            // SAFETY: both registers lie within the row.
            unsafe { to.cast::<V>().write_unaligned(from.cast::<V>().read_unaligned().reverse()) }
        }
    }
}

#[inline(never)]
unsafe fn copy_one_by_one<T>(inner: Span, outer: Span, from: *const u8, to: *mut u8) {
    for row in 0..outer.extent {
        let (from, to) = outer.at(row, from, to);
        for index in 0..inner.extent {
            let (from, to) = inner.at(index, from, to);
            // SAFETY: as `copy_box`.
            unsafe { to.cast::<T>().write(from.cast::<T>().read()) }
        }
    }
}
