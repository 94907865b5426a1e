use std::ops::Range;

use skudo_sku::{
    OUT,
    backend::{Address, Input, Launch},
};

use super::InnerLoop;

/// The work of one call to an inner loop: `count` rows of `len` results each.
#[derive(Clone, Copy)]
pub struct Rows {
    pub count: usize,
    pub len: usize,
    pub inputs: [Source; 2],
    pub out: *mut u8,
    /// Bytes from one row of results to the next.
    pub out_step: isize,
    /// The bits of lerp's weight.
    pub weight: u64,
    /// Whether results should bypass the cache.
    pub stream: bool,
    /// How many results of each row come before its aligned blocks. It is less than a block, and 0 unless
    /// rows have at least two.
    pub head: usize,
}

// SAFETY: threads share a `Rows` only to work on disjoint parts of its output.
unsafe impl Sync for Rows {}

/// Where an operand's rows are.
#[derive(Clone, Copy)]
pub struct Source {
    pub start: *const u8,
    /// Bytes from one row to the next.
    pub step: isize,
    pub form: Form,
}

/// What one row of an operand is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Adjacent elements.
    Dense,
    /// One element, for every result.
    Repeated,
    /// One f32, for every result: a scalar beside 16-bit floats.
    Widened,
}

impl Rows {
    /// A launch as a single row. Scalars are read from `launch`, which must outlive the rows.
    #[inline]
    pub fn of(launch: &Launch, inner: &InnerLoop, forms: [Form; 2]) -> Self {
        let source = |index: usize| match &launch.inputs[index] {
            Input::Memory(address) => Source { start: pointer(*address), step: 0, form: forms[index] },
            Input::Scalar(bits) => Source {
                start: (&raw const *bits).cast::<u8>(),
                step: 0,
                form: if inner.sku.scalar == inner.sku.dtype.input { Form::Repeated } else { Form::Widened },
            },
        };
        let (inputs, out) = ([source(0), source(1)], pointer(launch.output));
        Self {
            count: 1,
            len: launch.len,
            inputs,
            out,
            out_step: 0,
            weight: launch.weight,
            stream: false,
            head: 0,
        }
    }

    /// One of the rows, alone.
    #[inline]
    pub fn row(&self, index: usize) -> Self {
        let inputs = self.inputs.map(|source| Source {
            start: source.start.wrapping_offset(index as isize * source.step),
            ..source
        });
        Self { count: 1, inputs, out: self.out.wrapping_offset(index as isize * self.out_step), ..*self }
    }

    /// These results of every row, given the size of each element.
    #[inline]
    pub fn columns(&self, columns: Range<usize>, sizes: [usize; 3]) -> Self {
        let inputs = self.inputs.map(|source| match source.form {
            Form::Dense => Source { start: source.start.wrapping_add(columns.start * sizes[0]), ..source },
            _ => source,
        });
        Self { len: columns.len(), inputs, out: self.out.wrapping_add(columns.start * sizes[OUT]), ..*self }
    }

    /// Whether results overwrite an operand. Their cache lines are then read anyway, so streaming saves nothing.
    pub fn in_place(&self) -> bool {
        self.inputs.iter().any(|input| input.start == self.out)
    }
}

#[inline]
fn pointer(address: Address) -> *mut u8 {
    address.base.wrapping_add(address.offset)
}
