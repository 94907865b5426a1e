//! Checks a run's arguments against its plan. It is inlined, so that a typed run keeps only the comparisons
//! that its types do not already settle. Errors are large, so they are built out of line.

use skudo_sku::{
    DType, Error, OUT, Result, Scalar,
    backend::{Address, Input, Launch},
};

use super::{DynPlan, select::Role};
use crate::{operand::Source, tensor::Access};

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
        let output = match self.address(OUT, out, len) {
            Ok(address) => address,
            Err(fault) => return self.refuse(fault, OUT, Source::Tensor(out), len),
        };
        let inputs = match (self.input(0, a, len), self.input(1, b, len)) {
            (Ok(a), Ok(b)) => [a, b],
            (Err(fault), _) => return self.refuse(fault, 0, a, len),
            (_, Err(fault)) => return self.refuse(fault, 1, b, len),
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
        unsafe { self.kernel.launch(&Launch { inputs, output, weight, len, serial: self.serial }) }
    }

    #[inline(always)]
    fn input(&self, operand: usize, source: Source<Access<'_>>, len: usize) -> Result<Input, Fault> {
        match source {
            Source::Tensor(view) => self.address(operand, view, len).map(Input::Memory),
            Source::Scalar(_) if self.roles[operand] != Role::Single => Err(Fault::UnplannedScalar),
            Source::Scalar(scalar) => {
                scalar.checked_bits(self.sku.scalar).map(Input::Scalar).ok_or(Fault::UnfitScalar)
            }
            Source::InPlace => Err(Fault::Uninitialised),
        }
    }

    /// Where the loops start in this view, if it is what was planned.
    #[inline(always)]
    fn address(&self, operand: usize, view: Access<'_>, len: usize) -> Result<Address, Fault> {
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
        if fits { Ok(view.address(self.starts[operand])) } else { Err(Fault::Layout) }
    }

    #[inline(always)]
    fn dtype(&self, operand: usize) -> DType {
        if operand == OUT { self.sku.dtype.output } else { self.sku.dtype.input }
    }

    #[cold]
    fn refuse(&self, fault: Fault, index: usize, source: Source<Access<'_>>, len: usize) -> Result<()> {
        let (op, operand) = (self.sku.name, ["a", "b", "the output"][index]);
        let planned = match self.roles[index] {
            Role::Flat if index == OUT => "a dense view of rank 1".to_owned(),
            Role::Flat => format!("a dense view as long as the output ({len})"),
            Role::Single => "a single element".to_owned(),
            Role::Fixed => self.layouts[index].axes().to_string(),
        };
        Err(match (source, fault) {
            (Source::Tensor(view), Fault::DType) => {
                Error::DTypeMismatch { op, operand, planned: self.dtype(index), given: view.dtype }
            }
            (Source::Tensor(view), Fault::Device) => match view.place.memory.space.device {
                device if device == self.sku.device => Error::StreamMismatch { op, operand, device },
                given => Error::DeviceMismatch { op, operand, planned: self.sku.device, given },
            },
            (Source::Tensor(view), _) => {
                Error::LayoutMismatch { op, operand, planned, given: view.axes.to_string() }
            }
            (Source::Scalar(scalar), Fault::UnfitScalar) => {
                Error::ScalarDoesNotFit { scalar, dtype: self.sku.scalar }
            }
            (Source::Scalar(_), _) => Error::UnplannedScalar { op, operand, planned },
            (Source::InPlace, _) => Error::UninitialisedInPlace { op, operand },
        })
    }
}
