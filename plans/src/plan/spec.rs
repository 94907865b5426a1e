//! Checks one argument of a run against its plan. The checks are inlined, so that a typed run keeps only the
//! comparisons that its types do not already settle.

use skudo_graph::backend::Slot;
use skudo_sku::{DType, DynLayout, Error, MemorySpace, OperandName, Result};

use crate::tensor::Access;

/// What a run may pass in the place of one planned layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A view with that layout.
    Fixed,
    /// A view of one element, or for a SKU a number.
    Single,
    /// A dense view of rank 1, as long as the output. The output of a flat plan may have any length.
    Flat,
    /// A row-major view of any shape.
    Dense,
}

/// What a plan expects of one operand.
#[derive(Clone, Copy, Debug)]
pub struct OperandSpec {
    /// What errors call it.
    pub name: OperandName,
    /// Its dtype. A u8 serves for a bool too.
    pub dtype: DType,
    /// What may vary.
    pub role: Role,
    /// How many elements from its index 0 the loops start.
    pub start: isize,
    /// The planned layout.
    pub layout: DynLayout,
}

/// What every operand of one run is checked against.
#[derive(Clone, Copy)]
pub struct Run {
    /// What errors call the plan.
    pub op: &'static str,
    /// The plan's device and stream.
    pub space: MemorySpace,
    /// How many results there are.
    pub len: usize,
}

impl OperandSpec {
    /// For a view with exactly this layout.
    #[inline]
    pub fn fixed(name: OperandName, dtype: DType, layout: DynLayout) -> Self {
        Self { name, dtype, role: Role::Fixed, start: 0, layout }
    }

    /// Where the loops start in a view, or why it does not fit.
    #[inline(always)]
    pub fn slot(&self, run: Run, view: &Access<'_>) -> Result<Slot> {
        self.try_slot(run, view).ok_or_else(|| self.refusal(run, view))
    }

    #[inline(always)]
    pub(super) fn try_slot(&self, run: Run, view: &Access<'_>) -> Option<Slot> {
        let len = view.place.memory.len;
        let axes = view.axes_with(&len);
        let fits = match self.role {
            Role::Fixed => axes.same_as(self.layout.axes()),
            Role::Flat => {
                matches!((axes.shape(), axes.strides()), (&[extent], &[stride]) if extent == run.len && (stride == 1 || extent <= 1))
            }
            Role::Single => axes.shape().iter().all(|&extent| extent == 1),
            Role::Dense => axes.dense_len() == Some(run.len),
        };
        (fits && self.has_dtype(view) && view.place.memory.space == run.space)
            .then(|| Slot::Memory(view.address(self.start)))
    }

    #[inline(always)]
    fn has_dtype(&self, view: &Access<'_>) -> bool {
        let given = view.place.memory.dtype;
        given == self.dtype || (self.dtype, given) == (DType::Bool, DType::U8)
    }

    /// What it takes, in words.
    pub(super) fn planned(&self, len: usize) -> String {
        match self.role {
            Role::Flat => format!("a dense view of rank 1, as long as the output ({len})"),
            Role::Dense => "a row-major view".to_owned(),
            Role::Single => "a single element".to_owned(),
            Role::Fixed => self.layout.axes().to_string(),
        }
    }

    #[cold]
    fn refusal(&self, Run { op, space, len }: Run, view: &Access<'_>) -> Error {
        let (operand, memory) = (self.name, view.place.memory);
        if !self.has_dtype(view) {
            Error::DTypeMismatch { op, operand, planned: self.dtype, given: memory.dtype }
        } else if memory.space.device != space.device {
            Error::DeviceMismatch { op, operand, planned: space.device, given: memory.space.device }
        } else if memory.space != space {
            Error::StreamMismatch { op, operand, device: space.device }
        } else {
            Error::LayoutMismatch { op, operand, planned: self.planned(len), given: view.axes().to_string() }
        }
    }
}
