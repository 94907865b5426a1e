//! From a region and layouts to a kernel: validate, build the iteration space, and find or compile the kernel.

use std::sync::Arc;

use arrayvec::ArrayVec;
use skudo_graph::backend::{AsBackend, Backend, Job, Kernel};
use skudo_ops::{BinaryCmpKind, OpKind, comparison};
use skudo_sku::{
    Axes, DType, DeviceId, DynLayout, Error, IterationSpace, KernelSku, MatmulSpace, OpCategory, Result,
    SkuKey, broadcast_shapes, expect_count, limits::MAX_TENSORS,
};

use super::{
    binding::Binding,
    reduce,
    run::{Plan, Prepared},
    spec::{OperandSpec, Role},
    stages::check_tensors,
};
use crate::{
    layout_lists::Layouts,
    registry::{ElementwiseRegion, Parameter, by_key, check_features, find_on, is_listed, prepare},
};

impl Plan {
    /// Plans a region or a SKU for the layouts of its [`input`](crate::RegionBuilder::input)s and of its outputs. The outputs
    /// have one shape, and the inputs broadcast to it. If the region reduces, each output has its own value's shape.
    pub fn select<A, B>(
        device: &impl AsBackend,
        what: impl Plannable,
        inputs: impl Layouts<A>,
        outputs: impl Layouts<B>,
    ) -> Result<Self> {
        let (backend, inputs, outputs) = (&**device.backend(), inputs.into_list()?, outputs.into_list()?);
        let region = what.region(backend.space().device)?;
        let layouts = &all_layouts(backend, region, &inputs, &outputs)?;
        match region.0.graph.reduces() {
            true => reduce::stages(backend, region, layouts, 0)?.load(),
            false => Choice::new(backend, region, layouts)?.load(false),
        }
    }

    /// Says whether [`select`](Self::select) would accept these, and if not why, without compiling anything.
    pub fn can_implement<A, B>(
        device: &impl AsBackend,
        what: impl Plannable,
        inputs: impl Layouts<A>,
        outputs: impl Layouts<B>,
    ) -> Result<()> {
        let (backend, inputs, outputs) = (&**device.backend(), inputs.into_list()?, outputs.into_list()?);
        let region = what.region(backend.space().device)?;
        let layouts = &all_layouts(backend, region, &inputs, &outputs)?;
        match region.0.graph.reduces() {
            true => reduce::stages(backend, region, layouts, 0).map(drop),
            false => Choice::new(backend, region, layouts).map(drop),
        }
    }
}

/// What a [`Plan`] can be made of: a region, or a SKU or its key.
pub trait Plannable {
    /// Its region, on this device.
    fn region(&self, device: DeviceId) -> Result<&ElementwiseRegion>;
}

impl Plannable for ElementwiseRegion {
    fn region(&self, _: DeviceId) -> Result<&ElementwiseRegion> {
        Ok(self)
    }
}

impl Plannable for SkuKey {
    fn region(&self, device: DeviceId) -> Result<&ElementwiseRegion> {
        if self.device == device { by_key(*self) } else { Err(Error::UnknownSku { key: *self, device }) }
    }
}

impl Plannable for KernelSku {
    fn region(&self, device: DeviceId) -> Result<&ElementwiseRegion> {
        self.key().region(device).and_then(|_| by_key(self.key()))
    }
}

impl<T: Plannable> Plannable for &T {
    fn region(&self, device: DeviceId) -> Result<&ElementwiseRegion> {
        T::region(self, device)
    }
}

/// The kernel for the layouts of a region's tensors, for a caller that checks its own operands.
pub fn kernel_for(
    backend: &dyn Backend,
    region: &ElementwiseRegion,
    layouts: &[Axes<'_>],
) -> Result<Box<dyn Kernel>> {
    Choice::new(backend, region, layouts)?.kernel(false)
}

/// All that is worked out before a kernel is loaded.
pub(super) struct Choice<'a> {
    backend: &'a dyn Backend,
    pub binding: Binding,
    loops: Loops,
}

enum Loops {
    Graph(IterationSpace),
    Matmul(Box<MatmulSpace>),
}

impl<'a> Choice<'a> {
    /// There is a layout for each of the graph's inputs and outputs.
    #[inline]
    pub fn new(backend: &'a dyn Backend, region: &ElementwiseRegion, layouts: &[Axes<'_>]) -> Result<Self> {
        let (graph, name, inputs) = (&region.0.graph, region.0.name(), region.0.graph.inputs.len());
        if graph.reduces() {
            return Err(Error::WrongPlan { op: name, instead: "Plan" });
        }
        check_tensors(backend, layouts.len())?;
        let mut binding = Binding::new(backend.space(), region, layouts, inputs, graph.tensors())?;
        let shape = layouts[inputs].shape();
        if let Some(odd) = binding.specs[inputs..].iter().find(|spec| spec.layout.shape() != shape) {
            let (expected, given) = (shape.to_vec(), odd.layout.shape().to_vec());
            return Err(Error::OperandShape { op: name, operand: odd.name, expected, given });
        }
        if let (Some(OpCategory::Matmul), &[a, b, out]) = (region.0.sku.map(|sku| sku.category), layouts) {
            let space = MatmulSpace::new([a, b, out])?;
            binding.specs.iter_mut().for_each(|spec| spec.role = Role::Fixed);
            (binding.len, binding.in_place) = (space.elements(), 0);
            return Ok(Self { backend, binding, loops: Loops::Matmul(Box::new(space)) });
        }

        let (mut space, starts) =
            IterationSpace::new(shape, layouts, inputs, inputs, 0).ok_or_else(|| {
                match layouts[..inputs]
                    .iter()
                    .try_fold(Vec::new(), |shape, input| broadcast_shapes(&shape, input.shape()))
                {
                    Ok(result) => Error::OutputShape { op: name, result, output: shape.to_vec() },
                    Err(error) => error,
                }
            })?;
        let is_flat = |spec: &OperandSpec| matches!((spec.layout.shape(), spec.layout.strides(), shape), ([extent], [1], [len]) if extent == len);
        let takes_any_length = binding.specs.iter().all(|spec| is_flat(spec) || spec.role == Role::Single);
        for (operand, spec) in binding.specs.iter_mut().enumerate() {
            spec.start = starts[operand];
            if takes_any_length && is_flat(spec) {
                (spec.role, space.parallel[0].strides[operand]) = (Role::Flat, 1);
            }
        }
        binding.len = space.elements();
        Ok(Self { backend, binding, loops: Loops::Graph(space) })
    }

    fn kernel(&self, batched: bool) -> Result<Box<dyn Kernel>> {
        self.kernel_of(&self.binding.region, batched)
    }

    fn kernel_of(&self, region: &ElementwiseRegion, batched: bool) -> Result<Box<dyn Kernel>> {
        match (&self.loops, region.0.sku) {
            (Loops::Matmul(space), sku) => {
                self.backend.prepare_matmul(sku.expect("a product is a SKU"), space)
            }
            (Loops::Graph(space), sku) => {
                prepare(self.backend, &Job { graph: &region.0.graph, space, sku, batched, by_rows: false })
            }
        }
    }

    #[inline]
    pub fn load(mut self, batched: bool) -> Result<Plan> {
        let (kernel, sku) =
            (self.kernel(batched)?, self.binding.region.0.sku.map(|sku| sku.on(self.binding.space.device)));
        let mut fixed_answer = None;
        if let Some(sku) =
            sku.filter(|sku| sku.category == OpCategory::BinaryElementwise && !sku.dtype.input.is_float())
            && self.binding.specs.iter().any(|spec| spec.role == Role::Single)
            && let Some(&kind) =
                BinaryCmpKind::ALL.get(usize::from(sku.op)).filter(|_| sku.dtype.output == DType::Bool)
        {
            let (region, _) =
                find_on(self.backend, OpKind::Compare(comparison::fixed_kind(kind)), sku.dtype.input)?;
            (fixed_answer, self.binding.comparison) = (Some(self.kernel_of(region, batched)?), Some(kind));
        }
        let axes = match self.loops {
            Loops::Graph(space) => Box::new(space) as _,
            Loops::Matmul(space) => space as _,
        };
        Ok(Plan::of(Prepared {
            kernel,
            without_workspace: None,
            fixed_answer,
            binding: self.binding,
            sku,
            axes,
        }))
    }
}

impl Plan {
    #[inline]
    pub(super) fn of(prepared: Prepared) -> Self {
        let Prepared { binding, axes, kernel, .. } = &prepared;
        tracing::debug!(name = binding.name, %axes, loop_shape = kernel.loop_shape(), "selected a plan");
        Self { prepared: Arc::new(prepared), serial: false }
    }
}

/// A layout for each of a graph's inputs, given those of the region's that need one.
pub(super) fn input_layouts<'a>(
    region: &ElementwiseRegion,
    given: &'a [DynLayout],
) -> Result<ArrayVec<Axes<'a>, { 2 * MAX_TENSORS }>> {
    let tensors = region.inputs().iter().filter(|parameter| matches!(parameter, Parameter::Tensor(_)));
    expect_count(region.0.name(), "input layouts", tensors.count(), given.len())?;
    let mut given = given.iter().map(DynLayout::axes);
    let layout = |parameter: &Parameter| match parameter {
        Parameter::Tensor(_) => given.next(),
        Parameter::Single(_) => Some(Axes::SCALAR),
        Parameter::Scalar => None,
    };
    Ok(region.inputs().iter().filter_map(layout).collect())
}

/// A layout for each of a graph's inputs and outputs, if the device has its dtypes.
pub(super) fn all_layouts<'a>(
    backend: &dyn Backend,
    region: &ElementwiseRegion,
    inputs: &'a [DynLayout],
    outputs: &'a [DynLayout],
) -> Result<ArrayVec<Axes<'a>, { 2 * MAX_TENSORS }>> {
    check_features(backend, &region.0.graph)?;
    if let Some(sku) =
        region.0.sku.filter(|sku| !is_listed(backend, sku)).map(|sku| sku.on(backend.space().device))
    {
        return Err(Error::UnknownSku { key: sku.key(), device: sku.device });
    }
    let mut layouts = input_layouts(region, inputs)?;
    expect_count(region.0.name(), "output layouts", region.outputs().count(), outputs.len())?;
    layouts.extend(outputs.iter().map(DynLayout::axes));
    Ok(layouts)
}
