//! One run of one op. It is inlined into each typed run.

use skudo_ops::{OpKind, comparison};
use skudo_sku::{
    DefaultFloatMode, Error, KernelSku, OUT,
    OperandName::Word,
    Result, Scalar,
    backend::{Kernel, Launch, Slot},
};

use super::{
    DynPlan,
    port::{Fault, Role, Run, scalar_bits},
};
use crate::{operand::Source, tensor::Access};

/// The `b` of an op that has none.
pub const NO_OPERAND: Source<Access<'static>> = Source::Scalar(Scalar::Int(0));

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
        let _mode = DefaultFloatMode::enter();
        let len = match (self.ports[OUT].role, out.axes.shape()) {
            (Role::Flat, &[len]) => len,
            _ => self.len,
        };
        let run = Run { op: self.sku.name, space: self.space, len };
        let resolve = |source| match source {
            Source::InPlace(0) if out_initialised => Source::Tensor(out),
            _ => source,
        };
        let mut substitute = None;
        // A `?` would move each slot through a `Result` as large as an error.
        macro_rules! slot {
            ($operand:expr, $name:literal, $source:expr) => {{
                let (port, source) = (&self.ports[$operand], $source);
                match port.check(run, source, self.sku.scalar) {
                    Ok(bits) => port.checked_slot(source, bits),
                    Err(fault) => {
                        let equivalent = match (fault, source, substitute) {
                            (Fault::UnfitScalar(_), Source::Scalar(number), None) => {
                                self.equivalent_comparison($operand, number)
                            }
                            _ => None,
                        };
                        let Some((kernel, bits)) = equivalent else {
                            return Err(port.refusal(run, Word($name), fault, source));
                        };
                        substitute = Some(kernel);
                        Slot::Scalar(bits)
                    }
                }
            }};
        }
        let output = slot!(OUT, "the output", Source::Tensor(out));
        let operands = &[slot!(0, "a", resolve(a)), slot!(1, "b", resolve(b)), output];
        let numbers = &[match (weight, self.op.takes_weight()) {
            (None, false) => 0,
            _ => weight_bits(&self.sku, self.op, weight)?,
        }];
        if len == 0 {
            return Ok(());
        }
        let kernel = substitute.unwrap_or(&*self.kernel);
        // SAFETY: each view lies in memory that it borrows, and has just been seen to have this device, the
        // SKU's dtype and the nest's layout. The output is a mutable borrow, so it overlaps neither itself
        // nor an input, unless that is the output itself. Only single elements became scalars.
        unsafe { kernel.launch(&Launch { operands, numbers, len, serial: self.serial }) }
    }

    /// The kernel and the bits that give a comparison's true answers, for a number that its dtype cannot hold.
    #[cold]
    fn equivalent_comparison(&self, operand: usize, number: Scalar) -> Option<(&dyn Kernel, u64)> {
        let (OpKind::Compare(kind), dtype) = (self.op, self.sku.scalar) else { return None };
        let tensor_first = if operand == 0 { comparison::mirrored(kind) } else { kind };
        let (kernel, number) = match comparison::equivalent_number(tensor_first, number, dtype) {
            Some(number) => (&self.kernel, number),
            None => (self.fixed_answer.as_ref()?, comparison::fixed_number(kind, operand, dtype)),
        };
        Some((&**kernel, number.checked_bits(dtype)?))
    }
}

#[inline]
pub fn weight_bits(sku: &KernelSku, op: OpKind, weight: Option<Scalar>) -> Result<u64> {
    match (weight, op.takes_weight()) {
        (None, false) => Ok(0),
        (Some(weight), true) => scalar_bits(weight, sku.scalar),
        (None, true) => Err(Error::MissingWeight { op: sku.name }),
        (Some(_), false) => Err(Error::UnexpectedWeight { op: sku.name }),
    }
}
