use std::{fmt, iter, sync::Arc};

use arrayvec::ArrayVec;
use skudo_graph::{
    backend::{Address, Kernel, Launch, Slot},
    sequence::WORKSPACE_ALIGNMENT,
};
use skudo_sku::{
    DType, DefaultFloatMode, DynLayout, Error, KernelSku, OperandName, Result, Scalar, expect_count,
    limits::{MAX_NUMBERS, MAX_TENSORS},
};

use super::{
    binding::{Binding, Bound},
    spec::{OperandSpec, Role, Run},
};
use crate::{
    operand::{Output, Source, Writable},
    operand_lists::{Inputs, Outputs},
    tensor::{Access, Place},
};

/// A graph, ready to run in one set of layouts. It may be a region, a SKU or a gradient. Clones are cheap, and may run
/// from many threads at once.
///
/// A run may change what [`BinaryPlan`](crate::BinaryPlan)'s may. A GPU compiles a region when it is first
/// planned, and later plans share that kernel whatever their shapes and numbers.
///
/// ```
/// use skudo::{DType, Device, Plan, RegionBuilder, Tensor};
///
/// let region = RegionBuilder::new();
/// let (x, bias, scale) = (region.input(DType::F32), region.input(DType::F32), region.scalar());
/// let scaled_relu = region.finish(&[(x * scale + bias).maximum(0)])?;
///
/// let device = Device::best()?;
/// let x = Tensor::from_slice(&device, [2, 2], &[1.0f32, -2.0, 3.0, 4.0])?;
/// let bias = Tensor::from_slice(&device, [1, 2], &[1.0f32, 2.0])?;
/// let mut y = Tensor::<f32, 2>::zeros(&device, [2, 2])?;
/// let plan = Plan::select(&device, &scaled_relu, [x.layout(), bias.layout()], [y.layout()])?;
/// plan.run((&x, &bias, 2.0), &mut y)?;
/// assert_eq!(y.to_vec()?, [3.0, 0.0, 7.0, 10.0]);
/// # Ok::<(), skudo::Error>(())
/// ```
#[derive(Clone)]
pub struct Plan {
    pub(super) prepared: Arc<Prepared>,
    pub(super) serial: bool,
}

/// A region's plan. It needs no front, since its operands are already lists.
pub type RegionPlan = Plan;

pub(super) struct Prepared {
    pub kernel: Box<dyn Kernel>,
    /// A slower kernel that needs no workspace, if that one does.
    pub without_workspace: Option<Box<dyn Kernel>>,
    /// For a comparison of integers that may be given a number, the kernel that gives its fixed answer.
    pub fixed_answer: Option<Box<dyn Kernel>>,
    pub binding: Binding,
    pub sku: Option<KernelSku>,
    pub axes: Box<dyn fmt::Display + Send + Sync>,
}

impl Plan {
    /// Computes the outputs. It allocates nothing, and writes nothing if it returns a refusal.
    ///
    /// `inputs` has the tensors and the scalars, in the order that the region declared them. An input that is
    /// [`InPlaceOf`](crate::InPlaceOf) an output is read as it was before the run.
    pub fn run(&self, inputs: impl Inputs, mut outputs: impl Outputs) -> Result<()> {
        self.launch(inputs.sources(), outputs.targets(), None)
    }

    /// As [`run`](Self::run), with bytes of scratch memory on the plan's device. They may hold anything.
    pub fn run_with_workspace<'a>(
        &self,
        inputs: impl Inputs,
        mut outputs: impl Outputs,
        workspace: impl Into<Output<'a, u8, 1>>,
    ) -> Result<()> {
        self.launch(inputs.sources(), outputs.targets(), Some(workspace.into().target()))
    }

    /// The bytes of scratch memory that a run needs. It is 0 unless the plan reduces.
    ///
    /// A region that reduces only along its last axis, of up to 65,536 elements, can always [`run`](Self::run) without
    /// them. It may then be slower.
    pub fn workspace_size(&self) -> usize {
        match self.prepared.kernel.workspace_bytes() {
            0 => 0,
            // A workspace may start anywhere, so it has room to move up.
            bytes => bytes.saturating_add(WORKSPACE_ALIGNMENT),
        }
    }

    /// Keeps every run on the calling thread, for hosts that have a pool of their own.
    #[must_use]
    pub fn serial(self) -> Self {
        Self { serial: true, ..self }
    }

    /// The SKU that runs, unless this is a region with no name.
    pub fn sku(&self) -> Option<&KernelSku> {
        self.prepared.sku.as_ref()
    }

    /// The axes that are left after sorting and merging, in words.
    pub fn merged_axes(&self) -> String {
        self.prepared.axes.to_string()
    }

    /// The loop shape that the device chose, in words.
    pub fn loop_shape(&self) -> String {
        self.prepared.kernel.loop_shape()
    }

    /// The kernel's text. For the CPU, which runs machine code, it is the recorded steps.
    pub fn source(&self) -> String {
        self.prepared.kernel.source()
    }

    /// The outputs and the workspace must come from mutable views, and the inputs from views borrowed at the same time.
    pub(super) fn launch<'a, 'b>(
        &self,
        inputs: impl ExactSizeIterator<Item = Source<Access<'a>>>,
        outputs: impl ExactSizeIterator<Item = Access<'b>>,
        workspace: Option<Access<'_>>,
    ) -> Result<()> {
        let (_mode, Prepared { kernel, without_workspace, fixed_answer, binding, .. }) =
            (DefaultFloatMode::enter(), &*self.prepared);
        expect_count(binding.name, "outputs", binding.specs.len() - binding.first_output, outputs.len())?;
        let (mut targets, mut numbers) =
            (ArrayVec::<_, MAX_TENSORS>::new(), ArrayVec::<_, MAX_NUMBERS>::new());
        // A gradient has an output for each input of its region, besides that region's tensors.
        let mut operands = ArrayVec::<_, { 2 * MAX_TENSORS }>::new();
        targets.extend(outputs);
        operands.extend(iter::repeat_n(Slot::UNUSED, binding.specs.len()));
        numbers.extend(iter::repeat_n(0, binding.region.0.numbers.len()));
        let Bound { len, has_fixed_answer } = binding.bind(inputs, &targets, &mut operands, &mut numbers)?;
        let (kernel, workspace) = match (fixed_answer, without_workspace, workspace) {
            (Some(kernel), ..) if has_fixed_answer => (kernel, None),
            (_, Some(kernel), None) => (kernel, None),
            _ => (kernel, self.workspace(workspace)?),
        };
        let launch = Launch { operands: &operands, numbers: &numbers, workspace, len, serial: self.serial };
        // SAFETY: each view borrows its memory, and has just been seen to have this device and its spec's dtype and
        // layout. Each output is a mutable borrow, so only an input that is that very output overlaps it.
        if len == 0 { Ok(()) } else { unsafe { kernel.launch(&launch) } }
    }

    #[inline]
    fn workspace(&self, view: Option<Access<'_>>) -> Result<Option<Address>> {
        let (needed, Binding { name: op, space, .. }) = (self.workspace_size(), &self.prepared.binding);
        let given = view.and_then(|view| view.axes().dense_len()).unwrap_or(0);
        match view {
            _ if needed == 0 => Ok(None),
            Some(view) if given >= needed => {
                let spec =
                    OperandSpec::fixed(OperandName::Word("the workspace"), DType::U8, DynLayout::SCALAR);
                OperandSpec { role: Role::Dense, ..spec }
                    .slot(Run { op, space: *space, len: given }, &view)?;
                // A wgpu buffer's base is no address, but is aligned as a u64 is, so either way the sums are aligned.
                let start = view.address(0);
                Ok(Some(view.address(
                    (start.base.addr().wrapping_add(start.offset).wrapping_neg() % WORKSPACE_ALIGNMENT)
                        as isize,
                )))
            }
            _ => Err(Error::Workspace { op, needed, given }),
        }
    }

    /// The fast entry for an op with one output and `I` tensors, which is inlined into each typed run. Whatever is wrong
    /// or unusual goes to [`launch`](Self::launch).
    #[inline(always)]
    pub(super) fn launch_op<const I: usize>(
        &self,
        inputs: [Source<Access<'_>>; I],
        weight: Option<Scalar>,
        out: Access<'_>,
    ) -> Result<()> {
        let (_mode, Prepared { kernel, binding, .. }) = (DefaultFloatMode::enter(), &*self.prepared);
        // Indexing the inputs by a variable would keep them out of registers.
        let (first, last) = (inputs[0], inputs[I - 1]);
        match binding.bind_op::<I>([first, last], weight, &out) {
            Some((0, ..)) => Ok(()),
            Some((len, slots, bits)) => {
                let (operands, numbers) = (&slots[..=I], &[bits][..usize::from(weight.is_some())]);
                // SAFETY: as in `launch`.
                unsafe {
                    kernel.launch(&Launch { operands, numbers, workspace: None, len, serial: self.serial })
                }
            }
            // Lending the views themselves would keep them out of registers on every run.
            None => self.launch_copies(
                [Some(copy_source(first)), if I == 2 { Some(copy_source(last)) } else { None }],
                weight,
                copy(&out),
            ),
        }
    }

    #[cold]
    #[inline(never)]
    fn launch_copies(
        &self,
        inputs: [Option<Source<Copied>>; 2],
        weight: Option<Scalar>,
        out: Copied,
    ) -> Result<()> {
        fn lend(&(place, ref layout, is_initialised): &Copied) -> Access<'_> {
            Access { place, axes: Some(layout.axes()), is_initialised }
        }
        let (Binding { name, first_output, .. }, tensors) = (&self.prepared.binding, inputs.iter().flatten());
        expect_count(name, "operands", *first_output, tensors.clone().count())?;
        self.check_weight(weight)?;
        let inputs: ArrayVec<_, 3> =
            tensors.map(|source| source.map(lend)).chain(weight.map(Source::Scalar)).collect();
        self.launch(inputs.into_iter(), iter::once(lend(&out)), None)
    }

    pub(super) fn check_weight(&self, weight: Option<Scalar>) -> Result<()> {
        let Binding { name: op, region, first_output, .. } = &self.prepared.binding;
        match (weight, region.inputs().len() > *first_output) {
            (None, true) => Err(Error::MissingWeight { op }),
            (Some(_), false) => Err(Error::UnexpectedWeight { op }),
            _ => Ok(()),
        }
    }
}

/// An [`Access`] that borrows nothing.
type Copied = (Place, DynLayout, bool);

#[inline(always)]
fn copy(view: &Access<'_>) -> Copied {
    let len = view.place.memory.len;
    (view.place, view.axes_with(&len).into(), view.is_initialised)
}

#[inline(always)]
fn copy_source(source: Source<Access<'_>>) -> Source<Copied> {
    source.map(
        #[inline(always)]
        |view| copy(view),
    )
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Binding { name, specs, .. } = &self.prepared.binding;
        f.debug_struct("Plan").field("name", name).field("operands", specs).finish_non_exhaustive()
    }
}
