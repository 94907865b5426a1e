//! Checks a run's arguments against its plan. It is inlined, so that a typed run keeps only the comparisons
//! that its types do not already settle.

use skudo_sku::{
    Axes, DType, Error, Layout, OUT, Result, Scalar,
    backend::{Address, Input, Launch},
};

use super::{DynPlan, select::Role};
use crate::{operand::Source, tensor::Access};

const NAMES: [&str; 3] = ["a", "b", "the output"];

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
        let output = self.address(OUT, out, len)?;
        let in_place = out_initialised.then_some(out);
        let inputs = [self.input(0, a, in_place, len)?, self.input(1, b, in_place, len)?];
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
    fn input(
        &self,
        operand: usize,
        source: Source<Access<'_>>,
        in_place: Option<Access<'_>>,
        len: usize,
    ) -> Result<Input> {
        match (source, in_place) {
            (Source::Tensor(view), _) | (Source::InPlace, Some(view)) => {
                self.address(operand, view, len).map(Input::Memory)
            }
            (Source::Scalar(scalar), _) if self.roles[operand] == Role::Single => {
                scalar.to_bits(self.sku.scalar).map(Input::Scalar)
            }
            (Source::Scalar(_), _) => Err(self.unplanned_scalar(operand)),
            (Source::InPlace, None) => {
                Err(Error::UninitialisedInPlace { op: self.sku.name, operand: NAMES[operand] })
            }
        }
    }

    /// Where the loops start in this view, if it is what was planned.
    #[inline(always)]
    fn address(&self, operand: usize, view: Access<'_>, len: usize) -> Result<Address> {
        let memory = view.place.memory;
        let planned = if operand == OUT { self.sku.dtype.output } else { self.sku.dtype.input };
        if memory.dtype != planned && !(operand == OUT && (planned, memory.dtype) == (DType::Bool, DType::U8))
        {
            let (op, operand) = (self.sku.name, NAMES[operand]);
            return Err(Error::DTypeMismatch { op, operand, planned, given: memory.dtype });
        }
        if memory.device != self.sku.device {
            let (op, operand) = (self.sku.name, NAMES[operand]);
            return Err(Error::DeviceMismatch {
                op,
                operand,
                planned: self.sku.device,
                given: memory.device,
            });
        }
        let fits = match self.roles[operand] {
            Role::Fixed => view.axes.same_as(self.layouts[operand].axes()),
            Role::Flat => view.axes.same_as(Layout::contiguous([len]).axes()),
            Role::Single => view.axes.shape().iter().all(|&extent| extent == 1),
        };
        if !fits {
            return Err(self.layout_mismatch(operand, view.axes, len));
        }
        Ok(view.place.address(self.nest.starts()[operand]))
    }

    #[cold]
    fn layout_mismatch(&self, operand: usize, given: Axes<'_>, len: usize) -> Error {
        let planned = match self.roles[operand] {
            Role::Flat if operand == OUT => "a dense view of rank 1".to_owned(),
            Role::Flat => format!("a dense view as long as the output ({len})"),
            Role::Single => "a single element".to_owned(),
            Role::Fixed => self.layouts[operand].axes().to_string(),
        };
        Error::LayoutMismatch {
            op: self.sku.name,
            operand: NAMES[operand],
            planned,
            given: given.to_string(),
        }
    }

    #[cold]
    fn unplanned_scalar(&self, operand: usize) -> Error {
        let planned = self.layouts[operand].axes().to_string();
        Error::UnplannedScalar { op: self.sku.name, operand: NAMES[operand], planned }
    }
}
