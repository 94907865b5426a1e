//! Checks one argument of a run against its plan. The checks are inlined, so that a typed run keeps only the
//! comparisons that its types do not already settle. Errors are large, so they are built out of line.

use skudo_sku::{Axes, DType, DynLayout, Error, MemorySpace, OperandName, Result, Scalar, backend::Slot};

use crate::{
    operand::Source,
    tensor::{Access, Memory},
};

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
pub struct Port {
    pub dtype: DType,
    pub role: Role,
    /// How many elements from its index 0 the loops start.
    pub start: isize,
    pub layout: DynLayout,
}

/// What is wrong with an argument.
#[derive(Clone, Copy)]
pub enum Fault {
    DType,
    Device,
    Layout,
    UnplannedScalar,
    UnfitScalar(DType),
    Uninitialised,
}

/// What every operand of one run is checked against.
#[derive(Clone, Copy)]
pub struct Run {
    pub op: &'static str,
    pub space: MemorySpace,
    pub len: usize,
}

impl Port {
    /// Checks a view, or a number that would be held in `scalar`.
    #[inline(always)]
    pub fn slot(
        &self,
        run: Run,
        name: OperandName,
        source: Source<Access<'_>>,
        scalar: DType,
    ) -> Result<Slot> {
        match self.check(run, source, scalar) {
            Ok(bits) => Ok(self.checked_slot(source, bits)),
            Err(fault) => Err(self.refusal(run, name, fault, source)),
        }
    }

    /// Checks a view.
    #[inline(always)]
    pub fn view_slot(&self, run: Run, name: OperandName, view: Access<'_>) -> Result<Slot> {
        self.slot(run, name, Source::Tensor(view), self.dtype)
    }

    /// Gives a scalar's bits.
    #[inline(always)]
    pub fn check(&self, run: Run, source: Source<Access<'_>>, scalar: DType) -> Result<u64, Fault> {
        match source {
            Source::Tensor(view) => self.check_view(run, view).map(|()| 0),
            Source::Scalar(_) if self.role != Role::Single => Err(Fault::UnplannedScalar),
            Source::Scalar(number) => number.checked_bits(scalar).ok_or(Fault::UnfitScalar(scalar)),
            Source::InPlace(_) => Err(Fault::Uninitialised),
        }
    }

    #[inline(always)]
    pub fn checked_slot(&self, source: Source<Access<'_>>, bits: u64) -> Slot {
        match source {
            Source::Tensor(view) => Slot::Memory(view.address(self.start)),
            _ => Slot::Scalar(bits),
        }
    }

    #[inline(always)]
    fn check_view(&self, run: Run, view: Access<'_>) -> Result<(), Fault> {
        if view.dtype != self.dtype && (self.dtype, view.dtype) != (DType::Bool, DType::U8) {
            return Err(Fault::DType);
        }
        if view.place.memory.space != run.space {
            return Err(Fault::Device);
        }
        let fits = match self.role {
            Role::Fixed => view.axes.same_as(self.layout.axes()),
            Role::Flat => {
                matches!((view.axes.shape(), view.axes.strides()), (&[extent], &[stride]) if extent == run.len && (stride == 1 || extent <= 1))
            }
            Role::Single => view.axes.shape().iter().all(|&extent| extent == 1),
            Role::Dense => dense_len(view.axes) == Some(run.len),
        };
        if fits { Ok(()) } else { Err(Fault::Layout) }
    }

    /// Passes on a copy of the view. Lending the view itself would keep it out of registers on every run.
    #[inline(always)]
    pub fn refusal(&self, run: Run, name: OperandName, fault: Fault, source: Source<Access<'_>>) -> Error {
        self.explain(run, name, fault, source.map(|view| (view.place.memory, view.axes.into())))
    }

    #[cold]
    fn explain(
        &self,
        run: Run,
        operand: OperandName,
        fault: Fault,
        source: Source<(Memory, DynLayout)>,
    ) -> Error {
        let Run { op, space, len } = run;
        let planned = match self.role {
            Role::Flat => format!("a dense view of rank 1, as long as the output ({len})"),
            Role::Dense => "a row-major view".to_owned(),
            Role::Single => "a single element".to_owned(),
            Role::Fixed => self.layout.axes().to_string(),
        };
        match (source, fault) {
            (Source::Tensor((memory, _)), Fault::DType) => {
                Error::DTypeMismatch { op, operand, planned: self.dtype, given: memory.dtype }
            }
            (Source::Tensor((memory, _)), Fault::Device) => match memory.space.device {
                device if device == space.device => Error::StreamMismatch { op, operand, device },
                given => Error::DeviceMismatch { op, operand, planned: space.device, given },
            },
            (Source::Tensor((_, layout)), _) => {
                Error::LayoutMismatch { op, operand, planned, given: layout.axes().to_string() }
            }
            (Source::Scalar(scalar), Fault::UnfitScalar(dtype)) => Error::ScalarDoesNotFit { scalar, dtype },
            (Source::Scalar(_), _) => Error::UnplannedScalar { op, operand, planned },
            (Source::InPlace(_), _) => Error::UninitialisedInPlace { op, operand },
        }
    }
}

/// As [`Scalar::to_bits`], within a run.
#[inline]
pub fn scalar_bits(scalar: Scalar, dtype: DType) -> Result<u64> {
    scalar.checked_bits(dtype).ok_or(Error::ScalarDoesNotFit { scalar, dtype })
}

/// The count of elements, if they are in row-major order with no gap.
#[inline]
pub fn dense_len(axes: Axes<'_>) -> Option<usize> {
    if axes.shape().contains(&0) {
        return Some(0);
    }
    axes.iter()
        .rev()
        .try_fold(1, |len, (extent, stride)| (extent == 1 || stride == len as isize).then(|| len * extent))
}
