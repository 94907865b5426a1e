//! Which memory a layout touches. Every unchecked access in a kernel rests on these checks.

use crate::{Axes, DType, Error, MAX_RANK, Result};

impl Axes<'_> {
    /// The number of elements, once it is sure that neither it nor any distance in bytes overflows an `isize`.
    #[inline]
    pub fn checked_len(self, dtype: DType) -> Result<usize> {
        self.measure(dtype).map(|footprint| footprint.len)
    }

    /// Checks that every element lies in a buffer of `buffer` elements, when index 0 is at `offset`.
    #[inline]
    pub fn check_inside(self, dtype: DType, offset: usize, buffer: usize) -> Result<()> {
        let Footprint { len, before, after } = self.measure(dtype)?;
        if len == 0 || (before <= offset && offset < buffer && after < buffer - offset) {
            return Ok(());
        }
        let (first, last) = (offset as i128 - before as i128, offset as i128 + after as i128);
        Err(Error::OutOfBounds { layout: self.to_string(), offset, first, last, buffer })
    }

    /// Checks that no two indices share an element: each stride must step past all that the smaller
    /// strides span. Axes that interleave without meeting are refused too, as telling them apart is NP-hard.
    #[inline]
    pub fn check_no_overlap(self) -> Result<()> {
        let mut steps = [(0, 0); MAX_RANK];
        let steps = &mut steps[..self.shape.len()];
        for (step, (extent, stride)) in steps.iter_mut().zip(self.iter().rev()) {
            *step = (stride.unsigned_abs(), extent);
        }
        steps.sort_unstable();
        let mut span = 0usize;
        for &(stride, extent) in steps.iter().filter(|(_, extent)| *extent > 1) {
            if stride <= span && !self.shape.contains(&0) {
                return Err(Error::OverlappingOutput { layout: self.to_string() });
            }
            span = span.saturating_add(stride.saturating_mul(extent - 1));
        }
        Ok(())
    }

    #[inline(always)]
    fn measure(self, dtype: DType) -> Result<Footprint> {
        if self.shape.contains(&0) {
            return Ok(Footprint { len: 0, before: 0, after: 0 });
        }
        let mut total = Footprint { len: 1, before: 0, after: 0 };
        for (extent, stride) in self.iter() {
            total.len = total.len.saturating_mul(extent);
            let side = if stride < 0 { &mut total.before } else { &mut total.after };
            *side = side.saturating_add(stride.unsigned_abs().saturating_mul(extent - 1));
        }
        let largest = total.len.max(total.before.saturating_add(total.after));
        if largest.saturating_mul(dtype.size()) >= isize::MAX as usize {
            return Err(self.too_large(dtype));
        }
        Ok(total)
    }

    #[cold]
    fn too_large(self, dtype: DType) -> Error {
        Error::TooLarge { layout: self.to_string(), dtype }
    }
}

struct Footprint {
    len: usize,
    /// How many elements below index 0 the lowest one lies.
    before: usize,
    /// How many elements above index 0 the highest one lies.
    after: usize,
}
