//! Strided copies. They move only the elements named, never the gaps, which may belong to another view.

mod narrow;
mod plane;
mod transpose;

use std::ptr;

use crate::simd::Level;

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

/// Two axes of a copy, and where they start.
#[derive(Clone, Copy)]
pub struct Plane {
    pub across: Span,
    pub down: Span,
    pub from: *const u8,
    pub to: *mut u8,
}

/// Calls `work` on each plane of two or more spans, innermost first.
fn each_plane(spans: &[Span], from: *const u8, to: *mut u8, work: &impl Fn(&Plane)) {
    match *spans {
        [across, down] => work(&Plane { across, down, from, to }),
        [ref inner @ .., outer] => (0..outer.extent).for_each(|index| {
            let (from, to) = outer.at(index, from, to);
            each_plane(inner, from, to, work);
        }),
        [] => {}
    }
}

/// One instruction set's copies, for elements of 1, 2, 4 and 8 bytes.
#[derive(Clone, Copy, Debug)]
pub struct Copier(&'static [unsafe fn(&Plane); 4]);

impl Copier {
    pub fn of<S: Level>() -> Self {
        Self(&const { plane::copies::<S>() })
    }

    /// Copies elements of `size` bytes along two or more spans, innermost first.
    ///
    /// # Safety
    ///
    /// Every element named is aligned, and readable or writable. No destination is a source, or named twice.
    pub unsafe fn copy_box(self, size: usize, spans: &mut [Span], from: *const u8, to: *mut u8) {
        // SAFETY: each part names some of the same elements.
        unsafe {
            if let Some((&mut outer, inner)) = spans.split_last_mut()
                && outer.from == 0
                && dense_bytes(size, inner) == Some(outer.to)
            {
                match inner {
                    [across] => self.copy_box(size, &mut [*across, Span::UNIT], from, to),
                    _ => self.copy_box(size, inner, from, to),
                }
                return repeat_by_doubling(to, outer.to as usize, outer.extent);
            }
            // The fastest copy of a plane wants the source's dense axis, or else the longest one.
            let merit = |span: &Span| (span.from == size as isize && span.extent * size >= 16, span.extent);
            let best = (1..spans.len()).max_by_key(|&axis| merit(&spans[axis])).unwrap_or(1);
            spans.swap(1, best);
            each_plane(spans, from, to, &|plane| self.0[size.ilog2() as usize](plane));
        }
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

/// The starts of spans of `span` that cover `extent`. The last one overlaps the one before, to fit.
#[inline(always)]
fn covering(extent: usize, span: usize) -> impl Iterator<Item = usize> {
    (0..extent.div_ceil(span)).map(move |index| (index * span).min(extent - span))
}
