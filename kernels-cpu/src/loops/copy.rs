//! Strided copies. They move only the elements named, never the gaps, which may belong to another view.

use std::ptr;

use fearless_simd::{u8x16, u16x8, u32x4, u64x2};

use super::transpose::{Square, transpose};
use crate::simd::Baseline;

/// One axis of a copy: its extent, and the bytes that a step moves in the source and the destination.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub extent: usize,
    pub from: isize,
    pub to: isize,
}

impl Span {
    pub const UNIT: Self = Self { extent: 1, from: 0, to: 0 };

    /// Both pointers, `index` steps on.
    #[inline(always)]
    pub fn at(self, index: usize, from: *const u8, to: *mut u8) -> (*const u8, *mut u8) {
        (from.wrapping_offset(index as isize * self.from), to.wrapping_offset(index as isize * self.to))
    }
}

/// Copies elements of `size` bytes along two or more spans, innermost first.
///
/// # Safety
///
/// Every element named is aligned, and readable or writable. No destination is a source, or named twice.
pub unsafe fn copy_box(size: usize, spans: &mut [Span], from: *const u8, to: *mut u8) {
    // SAFETY: each part names some of the same elements.
    unsafe {
        if let Some((&mut outer, inner)) = spans.split_last_mut()
            && outer.from == 0
            && dense_bytes(size, inner) == Some(outer.to)
        {
            match inner {
                [across] => copy_box(size, &mut [*across, Span::UNIT], from, to),
                _ => copy_box(size, inner, from, to),
            }
            return repeat_by_doubling(to, outer.to as usize, outer.extent);
        }
        // The fastest copy of a plane wants the source's dense axis, or else the longest one.
        let merit = |span: &Span| (span.from == size as isize && span.extent * size >= 16, span.extent);
        let best = (1..spans.len()).max_by_key(|&axis| merit(&spans[axis])).unwrap_or(1);
        spans.swap(1, best);
        copy_planes(size, spans, from, to);
    }
}

/// The bytes that these spans fill, if they leave no gap in the destination.
fn dense_bytes(size: usize, spans: &[Span]) -> Option<isize> {
    spans
        .iter()
        .try_fold(size as isize, |bytes, span| (span.to == bytes).then(|| bytes * span.extent as isize))
}

unsafe fn repeat_by_doubling(start: *mut u8, bytes: usize, times: usize) {
    let (mut filled, total) = (bytes, bytes * times);
    while filled < total {
        let more = filled.min(total - filled);
        // SAFETY: the caller lets `total` bytes be written, and the part copied is filled.
        unsafe { ptr::copy_nonoverlapping(start, start.add(filled), more) };
        filled += more;
    }
}

unsafe fn copy_planes(size: usize, spans: &[Span], from: *const u8, to: *mut u8) {
    // SAFETY: as `copy_box`.
    unsafe {
        match (spans, size) {
            (&[across, down], 1) => copy_plane::<u8x16<Baseline>>(across, down, from, to),
            (&[across, down], 2) => copy_plane::<u16x8<Baseline>>(across, down, from, to),
            (&[across, down], 4) => copy_plane::<u32x4<Baseline>>(across, down, from, to),
            (&[across, down], _) => copy_plane::<u64x2<Baseline>>(across, down, from, to),
            ([inner @ .., outer], _) => {
                for index in 0..outer.extent {
                    let (from, to) = outer.at(index, from, to);
                    copy_planes(size, inner, from, to);
                }
            }
            ([], _) => {}
        }
    }
}

unsafe fn copy_plane<V: Square>(across: Span, down: Span, from: *const u8, to: *mut u8) {
    let size = size_of::<V::Element>() as isize;
    let dense_rows = across.to == size;
    // SAFETY: as `copy_box`.
    unsafe {
        if dense_rows && (across.from == size || across.from == 0) {
            match across.extent * size as usize {
                ..2 => copy_rows::<V::Element, u8>(across, down, from, to),
                2..4 => copy_rows::<V::Element, u16>(across, down, from, to),
                4..8 => copy_rows::<V::Element, u32>(across, down, from, to),
                8..16 => copy_rows::<V::Element, u64>(across, down, from, to),
                16.. => copy_rows::<V::Element, V>(across, down, from, to),
            }
        } else if dense_rows && down.from == size && across.extent.min(down.extent) >= V::LEN {
            transpose::<V>(across, down, from, to);
        } else if dense_rows && across.from == -size && across.extent >= V::LEN {
            reverse_rows::<V>(across, down, from, to);
        } else if across.extent < down.extent.min(8) {
            copy_one_by_one::<V::Element>(down, across, from, to);
        } else {
            copy_one_by_one::<V::Element>(across, down, from, to);
        }
    }
}

/// The starts of pieces of `piece` that cover `extent`. The last one overlaps the one before, to fit.
#[inline(always)]
pub fn covering(extent: usize, piece: usize) -> impl Iterator<Item = usize> {
    (0..extent.div_ceil(piece)).map(move |index| (index * piece).min(extent - piece))
}

/// Fills dense rows, a `Word` at a time, from dense rows or from one element each.
unsafe fn copy_rows<T: Copy, Word: Copy>(across: Span, down: Span, from: *const u8, to: *mut u8) {
    let last = across.extent * size_of::<T>() - size_of::<Word>();
    for row in 0..down.extent {
        let (from, to) = down.at(row, from, to);
        // SAFETY: a row is at least one word long, and no word starts after `last`.
        unsafe {
            let repeated = [from.cast::<T>().read(); 16];
            let word = |at: usize| if across.from == 0 { repeated.as_ptr().cast() } else { from.add(at) };
            let copy = |at: usize| {
                to.add(at).cast::<Word>().write_unaligned(word(at).cast::<Word>().read_unaligned())
            };
            copy(0);
            if last > size_of::<Word>() {
                (size_of::<Word>()..last).step_by(size_of::<Word>()).for_each(copy);
            }
            copy(last);
        }
    }
}

unsafe fn reverse_rows<V: Square>(across: Span, down: Span, from: *const u8, to: *mut u8) {
    for row in 0..down.extent {
        let (from, to) = down.at(row, from, to);
        for first in covering(across.extent, V::LEN) {
            let (from, to) = (across.at(first + V::LEN - 1, from, to).0, across.at(first, from, to).1);
            // SAFETY: both registers lie within the row.
            unsafe { to.cast::<V>().write_unaligned(from.cast::<V>().read_unaligned().reverse()) }
        }
    }
}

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
