use std::ops::Range;

use skudo_graph::backend::Slot;

/// The result's place in a list that follows the three inputs.
pub const RESULT: usize = 3;

/// The work of one call to an inner loop: `count` rows of `len` results each.
#[derive(Clone, Copy)]
pub struct Rows {
    pub count: usize,
    pub len: usize,
    /// The op's operands. Any that it lacks are not read.
    pub inputs: [Source; 3],
    pub out: *mut u8,
    /// Bytes from one row of results to the next.
    pub out_step: isize,

    /// Whether results should bypass the cache.
    pub stream: bool,
    /// How many results of each row come before its aligned blocks. It is less than a block, and 0 unless
    /// rows have at least two. `InnerLoop::run` sets it.
    pub head: usize,
}

/// Where an operand's rows are. Generated loops read it as [`skudo_kernels_x86::Rows`].
#[derive(Clone, Copy)]
#[repr(C)]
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
    /// One f32, for every result: a scalar beside narrow floats.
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

    /// As [`of`](Self::of), for every operand of a launch.
    #[inline(always)]
    pub fn all<const N: usize>(slots: &[Slot], form: impl Fn(usize) -> Form, widened: bool) -> [Self; N] {
        let mut sources = [Self::UNUSED; N];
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
    pub fn columns(&self, Range { start, end }: Range<usize>, sizes: [usize; 4]) -> Self {
        let [a, b, third] = self.inputs;
        let inputs = [a.column(start, sizes[0]), b.column(start, sizes[1]), third.column(start, sizes[2])];
        Self { len: end - start, inputs, out: self.out.wrapping_add(start * sizes[RESULT]), ..*self }
    }
}
