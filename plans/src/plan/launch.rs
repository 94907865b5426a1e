//! Checks a run's arguments against its plan. It is inlined, so that a typed run keeps only the comparisons
//! that its types do not already settle. Errors are large, so they are built out of line.

use skudo_sku::{
    DType, DynLayout, Error, OUT, Result, Scalar,
    backend::{Input, Launch},
};

use super::{DynPlan, select::Role};
use crate::{
    operand::Source,
    tensor::{Access, Memory},
};

/// What is wrong with an argument.
#[derive(Clone, Copy)]
enum Fault {
    DType,
    Device,
    Layout,
    UnplannedScalar,
    UnfitScalar,
    Uninitialised,
}

impl DynPlan {
    /// The output must come from a mutable view, and the inputs from views borrowed at the same time.
    #[inline(always)]
    pub(super) fn launch(
        &self,
        a: Source<Access<'_>>,
        b: Source<Access<'_>>,
        weight: Option<Scalar>,
        out: Access<'_>,
        out_initialised: bool,
    ) -> Result<()> {
        let len = match (self.roles[OUT], out.axes.shape()) {
            (Role::Flat, &[len]) => len,
            _ => self.len,
        };
        let resolve = |source| match source {
            Source::InPlace if out_initialised => Source::Tensor(out),
            _ => source,
        };
        let (a, b) = (resolve(a), resolve(b));
        if let Err(fault) = self.check_view(OUT, out, len) {
            return self.refuse(fault, OUT, Source::Tensor(out), len);
        }
        let a = match self.check_input(0, a, len) {
            Ok(bits) => self.input(0, a, bits),
            Err(fault) => return self.refuse(fault, 0, a, len),
        };
        let b = match self.check_input(1, b, len) {
            Ok(bits) => self.input(1, b, bits),
            Err(fault) => return self.refuse(fault, 1, b, len),
        };
        let weight = match (weight, self.op.takes_weight()) {
            (None, false) => 0,
            (Some(weight), true) => weight.to_bits(self.sku.scalar)?,
            (None, true) => return Err(Error::MissingWeight { op: self.sku.name }),
            (Some(_), false) => return Err(Error::UnexpectedWeight { op: self.sku.name }),
        };
        if len == 0 {
            return Ok(());
        }
        // SAFETY: each view lies in memory that it borrows, and has just been seen to have this device, the
        // SKU's dtype and the nest's layout. The output is a mutable borrow, so it overlaps neither itself
        // nor an input, unless that is the output itself. Only single elements became scalars.
        unsafe {
            self.kernel.launch(&Launch {
                inputs: [a, b],
                output: out.address(self.starts[OUT]),
                weight,
                len,
                serial: self.serial,
            })
        }
    }

    /// Gives a scalar's bits.
    #[inline(always)]
    fn check_input(&self, operand: usize, source: Source<Access<'_>>, len: usize) -> Result<u64, Fault> {
        match source {
            Source::Tensor(view) => self.check_view(operand, view, len).map(|()| 0),
            Source::Scalar(_) if self.roles[operand] != Role::Single => Err(Fault::UnplannedScalar),
            Source::Scalar(scalar) => scalar.checked_bits(self.sku.scalar).ok_or(Fault::UnfitScalar),
            Source::InPlace => Err(Fault::Uninitialised),
        }
    }

    #[inline(always)]
    fn input(&self, operand: usize, source: Source<Access<'_>>, bits: u64) -> Input {
        match source {
            Source::Tensor(view) => Input::Memory(view.address(self.starts[operand])),
            _ => Input::Scalar(bits),
        }
    }

    #[inline(always)]
    fn check_view(&self, operand: usize, view: Access<'_>, len: usize) -> Result<(), Fault> {
        let planned = self.dtype(operand);
        if view.dtype != planned && !(operand == OUT && (planned, view.dtype) == (DType::Bool, DType::U8)) {
            return Err(Fault::DType);
        }
        if view.place.memory.space != self.space {
            return Err(Fault::Device);
        }
        let fits = match self.roles[operand] {
            Role::Fixed => view.axes.same_as(self.layouts[operand].axes()),
            Role::Flat => {
                matches!((view.axes.shape(), view.axes.strides()), (&[extent], &[stride]) if extent == len && (stride == 1 || len <= 1))
            }
            Role::Single => view.axes.shape().iter().all(|&extent| extent == 1),
        };
        if fits { Ok(()) } else { Err(Fault::Layout) }
    }

    #[inline(always)]
    fn dtype(&self, operand: usize) -> DType {
        if operand == OUT { self.sku.dtype.output } else { self.sku.dtype.input }
    }

    /// Passes on a copy of the view. Lending the view itself would keep it out of registers on every run.
    #[inline(always)]
    fn refuse(&self, fault: Fault, index: usize, source: Source<Access<'_>>, len: usize) -> Result<()> {
        self.explain(fault, index, source.map(|view| (view.place.memory, view.axes.into())), len)
    }

    #[cold]
    fn explain(
        &self,
        fault: Fault,
        index: usize,
        source: Source<(Memory, DynLayout)>,
        len: usize,
    ) -> Result<()> {
        let (op, operand) = (self.sku.name, ["a", "b", "the output"][index]);
        let planned = match self.roles[index] {
            Role::Flat if index == OUT => "a dense view of rank 1".to_owned(),
            Role::Flat => format!("a dense view as long as the output ({len})"),
            Role::Single => "a single element".to_owned(),
            Role::Fixed => self.layouts[index].axes().to_string(),
        };
        Err(match (source, fault) {
            (Source::Tensor((memory, _)), Fault::DType) => {
                Error::DTypeMismatch { op, operand, planned: self.dtype(index), given: memory.dtype }
            }
            (Source::Tensor((memory, _)), Fault::Device) => match memory.space.device {
                device if device == self.sku.device => Error::StreamMismatch { op, operand, device },
                given => Error::DeviceMismatch { op, operand, planned: self.sku.device, given },
            },
            (Source::Tensor((_, layout)), _) => {
                Error::LayoutMismatch { op, operand, planned, given: layout.axes().to_string() }
            }
            (Source::Scalar(scalar), Fault::UnfitScalar) => {
                Error::ScalarDoesNotFit { scalar, dtype: self.sku.scalar }
            }
            (Source::Scalar(_), _) => Error::UnplannedScalar { op, operand, planned },
            (Source::InPlace, _) => Error::UninitialisedInPlace { op, operand },
        })
    }
}
