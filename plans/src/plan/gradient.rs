use std::fmt;

use skudo_ops::{GradientKind, OpKind};
use skudo_sku::{
    DType, DefaultFloatMode, DynLayout, Error, KernelSku, MemorySpace,
    OperandName::Word,
    Result, Scalar, SkuIndex, WideNest,
    backend::{AsBackend, Backend, GradientPass, Kernel, Launch, Slot, Update},
    broadcast_shapes,
};

use super::{
    DynPlan,
    launch::{NO_OPERAND, weight_bits},
    port::{Port, Role, Run, dense_len},
    select::find_sku,
};
use crate::{DynOperand, DynTensorMut, Output, operand::Source, tensor::Access};

const DY: usize = GradientPass::DY;
const DA: usize = GradientPass::DA;
const NAMES: [&str; 5] = ["a", "b", "dy", "da", "db"];
/// A workspace may start anywhere, so it has room to move up to a multiple of this.
const ALIGNMENT: usize = 64;

/// What a gradient plan does with `da` or `db`, and the layout of the tensor that receives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gradient<Layout> {
    /// It is not worked out.
    Skip,
    /// It replaces the tensor's contents.
    Write(Layout),
    /// It is added to them, and the sum is rounded once.
    Add(Layout),
}

impl<Layout: Into<DynLayout>> Gradient<Layout> {
    pub(super) fn untyped(self) -> Gradient<DynLayout> {
        match self {
            Self::Skip => Gradient::Skip,
            Self::Write(layout) => Gradient::Write(layout.into()),
            Self::Add(layout) => Gradient::Add(layout.into()),
        }
    }

    fn parts(self) -> (Update, DynLayout) {
        match self {
            Self::Skip => (Update::Skip, DynLayout::SCALAR),
            Self::Write(layout) => (Update::Write, layout.into()),
            Self::Add(layout) => (Update::Add, layout.into()),
        }
    }
}

/// A [`GradientPlan`](crate::GradientPlan) whose dtype and ranks are values. Operands may differ in rank.
pub struct DynGradientPlan {
    sku: KernelSku,
    op: OpKind,
    space: MemorySpace,
    serial: bool,
    len: usize,
    ports: [Port; 5],
    updates: [Update; 2],
    passes: Vec<(Box<dyn Kernel>, [Update; 2])>,
    /// With no terms at all, these write the sums, which are zeros.
    fills: Vec<(usize, DynPlan)>,
}

/// All that [`DynGradientPlan::select`] works out before it loads a kernel.
struct Choice<'a> {
    index: SkuIndex,
    sku: &'a KernelSku,
    op: OpKind,
    nest: WideNest,
    ports: [Port; 5],
    updates: [Update; 2],
}

impl<'a> Choice<'a> {
    fn new(
        backend: &'a dyn Backend,
        op: OpKind,
        dtype: DType,
        [a, b, dy]: [DynLayout; 3],
        gradients: [Gradient<DynLayout>; 2],
    ) -> Result<Self> {
        let op = GradientKind::of(op)?.into();
        let (index, sku) = find_sku(backend, op, dtype)?;
        let [(da_update, da), (db_update, db)] = gradients.map(Gradient::parts);
        let (layouts, updates) = ([a, b, dy, da, db], [da_update, db_update]);
        let wrong_shape = |operand: usize, expected: &[usize]| Error::OperandShape {
            op: sku.name,
            operand: Word(NAMES[operand]),
            expected: expected.to_vec(),
            given: layouts[operand].shape().to_vec(),
        };
        layouts.iter().try_for_each(|layout| layout.axes().checked_len(dtype).map(drop))?;
        for side in (0..2).filter(|&side| updates[side] != Update::Skip) {
            if layouts[DA + side].shape() != layouts[side].shape() {
                return Err(wrong_shape(DA + side, layouts[side].shape()));
            }
            layouts[DA + side].axes().check_no_overlap()?;
        }
        let shape = broadcast_shapes(a.shape(), b.shape())?;
        let nest =
            WideNest::new(&layouts.each_ref().map(DynLayout::axes), DY).filter(|_| dy.shape() == shape);
        let nest = nest.ok_or_else(|| wrong_shape(DY, &shape))?;
        let ports = std::array::from_fn(|operand| {
            let single = operand < DY && layouts[operand].shape().iter().all(|&extent| extent == 1);
            let role = if single { Role::Single } else { Role::Fixed };
            Port { dtype, role, start: nest.starts()[operand], layout: layouts[operand] }
        });
        Ok(Self { index, sku, op, nest, ports, updates })
    }

    /// One pass serves both gradients, unless each is summed along axes of its own.
    fn passes(&self) -> Vec<GradientPass> {
        let is_summed = |side: usize| self.nest.axes().iter().any(|axis| axis.strides[DA + side] == 0);
        let pass = |updates: [Update; 2]| {
            let wanted = |side: usize| (updates[side] != Update::Skip).then_some(side);
            let [da, db] = [0, 1].map(|side| wanted(side).map(|side| DA + side));
            let nest = self.nest.project(&[Some(0), Some(1), Some(DY), da, db, None], DY);
            GradientPass { nest, updates, summed: (0..2).filter_map(wanted).find(|&side| is_summed(side)) }
        };
        match self.updates {
            _ if self.nest.elements() == 0 => Vec::new(),
            [Update::Skip, Update::Skip] => Vec::new(),
            [da, db] if !self.updates.contains(&Update::Skip) && is_summed(0) && is_summed(1) => {
                vec![pass([da, Update::Skip]), pass([Update::Skip, db])]
            }
            both => vec![pass(both)],
        }
    }
}

impl DynGradientPlan {
    /// Plans the gradient of `op` for the layouts of `a`, `b` and `dy`, and for `da` and `db`.
    pub fn select(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        dtype: DType,
        layouts: [DynLayout; 3],
        gradients: [Gradient<DynLayout>; 2],
    ) -> Result<Self> {
        let backend = &**device.backend();
        let choice = Choice::new(backend, op.into(), dtype, layouts, gradients)?;
        let Choice { index, sku, op, nest, ports, updates } = choice;
        let prepare = |pass: GradientPass| Ok((backend.prepare_gradient(index, &pass)?, pass.updates));
        let passes = choice.passes().into_iter().map(prepare).collect::<Result<_>>()?;
        let fills =
            (0..2).filter(|&side| nest.elements() == 0 && updates[side] == Update::Write).map(|side| {
                let layouts = [DynLayout::SCALAR, ports[DA + side].layout];
                Ok((side, DynPlan::select_unary(device, OpKind::Cast(dtype), dtype, layouts)?))
            });
        let fills = fills.collect::<Result<_>>()?;
        tracing::debug!(%sku, axes = %nest, "selected a gradient");
        let (space, len) = (backend.space(), nest.elements());
        Ok(Self { sku: *sku, op, space, serial: false, len, ports, updates, passes, fills })
    }

    /// Says whether [`select`](Self::select) would accept these, and if not why, without loading a kernel.
    pub fn can_implement(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        dtype: DType,
        layouts: [DynLayout; 3],
        gradients: [Gradient<DynLayout>; 2],
    ) -> Result<()> {
        Choice::new(&**device.backend(), op.into(), dtype, layouts, gradients).map(drop)
    }

    /// The bytes of scratch memory that a run needs on the plan's device. It is 0 unless a gradient is summed.
    pub fn workspace_size(&self) -> usize {
        match self.passes.iter().map(|(kernel, _)| kernel.workspace_bytes()).max() {
            None | Some(0) => 0,
            Some(bytes) => bytes + ALIGNMENT,
        }
    }

    /// Computes the gradients. Only lerp takes a `weight`.
    pub fn run<'a>(
        &self,
        (a, b, dy): (impl DynOperand, impl DynOperand, impl DynOperand),
        weight: Option<Scalar>,
        gradients: [Option<DynTensorMut<'_>>; 2],
        workspace: impl Into<Output<'a, u8, 1>>,
    ) -> Result<()> {
        let gradients = gradients.each_ref().map(|view| view.as_ref().map(DynTensorMut::access));
        self.launch([a.source(), b.source(), dy.source()], weight, gradients, workspace.into().view.access())
    }

    /// Keeps every run on the calling thread, for hosts that have a pool of their own.
    #[must_use]
    pub fn serial(self) -> Self {
        let fills = self.fills.into_iter().map(|(side, fill)| (side, fill.serial())).collect();
        Self { serial: true, fills, ..self }
    }

    /// The kernel that runs.
    pub fn sku(&self) -> &KernelSku {
        &self.sku
    }

    /// The axes that are left after sorting and merging, in words.
    pub fn merged_axes(&self) -> String {
        let layouts = self.ports.each_ref().map(|port| port.layout.axes());
        WideNest::new(&layouts, DY).map(|nest| nest.to_string()).unwrap_or_default()
    }

    /// The text of each pass's kernel. For the CPU, which runs machine code, it is the recorded steps.
    pub fn source(&self) -> String {
        self.passes.iter().map(|(kernel, _)| kernel.source()).collect::<Vec<_>>().join("\n")
    }

    /// The loop shape of each pass, in words.
    pub fn loop_shape(&self) -> String {
        self.passes.iter().map(|(kernel, _)| kernel.loop_shape()).collect::<Vec<_>>().join("; then ")
    }

    /// The gradients and the workspace must come from mutable views, and the inputs from views borrowed meanwhile.
    pub(super) fn launch(
        &self,
        inputs: [Source<Access<'_>>; 3],
        weight: Option<Scalar>,
        gradients: [Option<Access<'_>>; 2],
        workspace: Access<'_>,
    ) -> Result<()> {
        let _mode = DefaultFloatMode::enter();
        let run = Run { op: self.sku.name, space: self.space, len: self.len };
        let wrong = |operand: usize, planned, given| {
            Err(Error::OperandKind { op: run.op, operand: Word(NAMES[operand]), planned, given })
        };
        let mut slots = [Slot::UNUSED; 6];
        for (operand, source) in inputs.into_iter().enumerate() {
            if let Source::InPlace(_) = source {
                return wrong(operand, "a tensor of its own", "InPlace");
            }
            slots[operand] = self.ports[operand].slot(run, Word(NAMES[operand]), source, self.sku.scalar)?;
        }
        for (operand, (view, update)) in (DA..).zip(gradients.into_iter().zip(self.updates)) {
            match (view, update) {
                (None, Update::Skip) => {}
                (None, _) => return wrong(operand, "a tensor", "None"),
                (Some(_), Update::Skip) => return wrong(operand, "Skip", "a tensor"),
                (Some(view), _) => {
                    slots[operand] = self.ports[operand].view_slot(run, Word(NAMES[operand]), view)?
                }
            }
        }
        slots[GradientPass::WORKSPACE] = self.workspace(run, workspace)?;
        let numbers = &[weight_bits(&self.sku, self.op, weight)?];

        for (side, fill) in &self.fills {
            gradients[*side].map_or(Ok(()), |view| fill.launch(NO_OPERAND, NO_OPERAND, None, view, true))?;
        }
        self.passes.iter().try_for_each(|(kernel, updates)| {
            let mut operands = slots;
            (0..2)
                .filter(|&side| updates[side] == Update::Skip)
                .for_each(|side| operands[DA + side] = Slot::UNUSED);
            // SAFETY: each view borrows its memory, and has just been seen to have this device and its port's dtype
            // and layout. The gradients and the workspace are mutable borrows, so they overlap nothing.
            unsafe {
                kernel.launch(&Launch { operands: &operands, numbers, len: self.len, serial: self.serial })
            }
        })
    }

    fn workspace(&self, run: Run, view: Access<'_>) -> Result<Slot> {
        let (needed, given) = (self.workspace_size(), dense_len(view.axes).unwrap_or(0));
        if needed == 0 {
            return Ok(Slot::UNUSED);
        } else if given < needed {
            return Err(Error::Workspace { op: run.op, needed, given });
        }
        let port = Port { dtype: DType::U8, role: Role::Dense, start: 0, layout: DynLayout::SCALAR };
        let slot = port.view_slot(Run { len: given, ..run }, Word("the workspace"), view)?;
        // A wgpu buffer's base is no address, but is aligned as a u64 is, so either way the sums are aligned.
        let start = view.address(0);
        Ok(slot.shifted((start.base.addr().wrapping_add(start.offset).wrapping_neg() % ALIGNMENT) as isize))
    }
}

impl fmt::Debug for DynGradientPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DynGradientPlan")
            .field("sku", &self.sku)
            .field("updates", &self.updates)
            .finish_non_exhaustive()
    }
}
