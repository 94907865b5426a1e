use std::ops::Range;

use skudo_sku::{
    MAX_TENSORS, OUT,
    backend::{Launch, Slot},
};

use super::InnerLoop;

/// The work of one call to an inner loop: `count` rows of `len` results each.
#[derive(Clone, Copy)]
pub struct Rows {
    pub count: usize,
    pub len: usize,
    /// `a`, `b`, and lerp's weight, a mask or a chain's third operand.
    pub inputs: [Source; 3],
    pub out: *mut u8,
    /// Bytes from one row of results to the next.
    pub out_step: isize,

    /// Whether results should bypass the cache.
    pub stream: bool,
    /// How many results of each row come before its aligned blocks. It is less than a block, and 0 unless
    /// rows have at least two. [`InnerLoop::run`] sets it.
    pub head: usize,
}

/// `count` rows of `len` elements, in any number of inputs and outputs.
#[derive(Clone, Copy)]
pub struct Patch<const N: usize> {
    pub count: usize,
    pub len: usize,
    pub operands: [Source; N],
}

/// Where an operand's rows are.
#[derive(Clone, Copy)]
pub struct Source {
    pub start: *const u8,
    /// Bytes from one row to the next.
    pub step: isize,
    pub form: Form,
}

// SAFETY: threads share these only to work on disjoint parts of the outputs.
unsafe impl Sync for Rows {}
// SAFETY: as for `Rows`.
unsafe impl Sync for Source {}

/// What one row of an operand is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// A narrower field would be copied together with padding, and such a load waits for every earlier store.
#[repr(usize)]
pub enum Form {
    /// Adjacent elements.
    Dense,
    /// One element, for every result.
    Repeated,
    /// One f32, for every result: a scalar beside 16-bit floats.
    Widened,
}

impl Form {
    /// The form of a row whose elements are this far apart, which is 0 or 1.
    #[inline]
    pub fn of(stride: isize) -> Self {
        if stride == 0 { Self::Repeated } else { Self::Dense }
    }
}

impl Source {
    /// Stands for an operand that is not read.
    pub const UNUSED: Self = Self::number(&0);

    /// A number, for as long as its bits stay where they are.
    #[inline]
    pub const fn number(bits: &u64) -> Self {
        Self { start: std::ptr::from_ref(bits).cast(), step: 0, form: Form::Repeated }
    }

    /// A tensor in this form, or a number that is `widened` or not. The slot must outlive the source.
    #[inline]
    pub fn of(slot: &Slot, form: Form, widened: bool) -> Self {
        match slot {
            Slot::Memory(address) => Self { start: address.base.wrapping_add(address.offset), step: 0, form },
            Slot::Scalar(bits) if widened => Self { form: Form::Widened, ..Self::number(bits) },
            Slot::Scalar(bits) => Self::number(bits),
        }
    }

    /// As [`of`](Self::of), for every operand of a region.
    #[inline]
    pub fn all(slots: &[Slot], form: impl Fn(usize) -> Form, widened: bool) -> [Self; MAX_TENSORS] {
        let mut sources = [Self::UNUSED; MAX_TENSORS];
        for (operand, (source, slot)) in sources.iter_mut().zip(slots).enumerate() {
            *source = Self::of(slot, form(operand), widened);
        }
        sources
    }

    /// The rows from this one on.
    #[inline(always)]
    pub fn row(self, index: usize) -> Self {
        Self { start: self.start.wrapping_offset(index as isize * self.step), ..self }
    }

    /// The columns from this one on, given the size of an element.
    #[inline(always)]
    pub fn column(self, index: usize, size: usize) -> Self {
        let bytes = if self.form == Form::Dense { index * size } else { 0 };
        Self { start: self.start.wrapping_add(bytes), ..self }
    }
}

impl Patch<3> {
    /// A SKU's launch as a single row. Numbers are read from `launch`, which must outlive the patch.
    #[inline]
    pub fn of(launch: &Launch<'_>, inner: &InnerLoop, forms: [Form; 2]) -> Self {
        let [a, b, out] = [&launch.operands[0], &launch.operands[1], &launch.operands[OUT]];
        let input = |slot, form| Source::of(slot, form, inner.widens_scalars);
        let operands = [input(a, forms[0]), input(b, forms[1]), Source::of(out, Form::Dense, false)];
        Self { count: 1, len: launch.len, operands }
    }

    #[inline]
    pub fn rows(&self, weight: &u64, stream: bool) -> Rows {
        let Self { count, len, operands: [a, b, out] } = *self;
        Rows::new([count, len], [a, b, Source::number(weight)], out, stream)
    }
}

impl Rows {
    #[inline(always)]
    pub fn new([count, len]: [usize; 2], inputs: [Source; 3], out: Source, stream: bool) -> Self {
        Self { count, len, inputs, out: out.start.cast_mut(), out_step: out.step, stream, head: 0 }
    }

    /// One of the rows, alone.
    #[inline]
    pub fn row(&self, index: usize) -> Self {
        let inputs = self.inputs.map(|source| source.row(index));
        Self { count: 1, inputs, out: self.out.wrapping_offset(index as isize * self.out_step), ..*self }
    }

    /// These results of every row.
    #[inline]
    pub fn columns(&self, Range { start, end }: Range<usize>, inner: &InnerLoop) -> Self {
        let ([a, b, third], sizes) = (self.inputs, inner.sizes);
        let inputs =
            [a.column(start, sizes[0]), b.column(start, sizes[1]), third.column(start, inner.third_size)];
        Self { len: end - start, inputs, out: self.out.wrapping_add(start * sizes[OUT]), ..*self }
    }

    /// Whether results overwrite an operand. Their cache lines are then read anyway, so streaming saves nothing.
    pub fn in_place(&self) -> bool {
        self.inputs.iter().any(|input| input.start == self.out)
    }
}
