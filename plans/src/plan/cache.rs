//! Plans that are made on demand and kept, for hosts that learn their layouts at each call.

use std::{fmt, iter, sync::Arc};

use arrayvec::ArrayVec;
use skudo_graph::backend::{AsBackend, Backend};
use skudo_sku::{
    Axes, DType, DynLayout, MAX_RANK, Result, broadcast_shapes, expect_count, fallible, limits::MAX_TENSORS,
    recent::Recent,
};

use super::{Gradient, Plan};
use crate::{
    operand::Source,
    operand_lists::{Inputs, Outputs},
    registry::{ElementwiseRegion, Parameter},
    tensor::{Access, Tensor},
};

/// Runs any region on operands of any layout, on one device. It keeps the last 1,024 plans, and may be shared by threads.
///
/// It knows a region and its clones by their address, so build each region once. A run allocates only to plan, or for a
/// workspace.
///
/// ```
/// use skudo::{DType, Device, PlanCache, RegionBuilder, Tensor};
///
/// let region = RegionBuilder::new();
/// let x = region.input(DType::F32);
/// let centre = region.finish(&[x - x.mean(-1)])?;
///
/// let plans = PlanCache::new(&Device::best()?);
/// for len in [2, 4, 2] {
///     let x = Tensor::from_slice(&plans, [len], &[1.0f32, 3.0, 1.0, 3.0][..len])?;
///     let mut y = Tensor::<f32, 1>::zeros(&plans, [len])?;
///     plans.run(&centre, &x, &mut y)?;
///     assert_eq!(y.to_vec()?, [-1.0, 1.0, -1.0, 1.0][..len]);
/// }
/// # Ok::<(), skudo::Error>(())
/// ```
pub struct PlanCache {
    backend: Arc<dyn Backend>,
    /// An entry holds its region, so that no other can have that address.
    plans: Recent<Vec<usize>, (ElementwiseRegion, Plan), 1024>,
}

impl PlanCache {
    /// An empty cache.
    pub fn new(device: &impl AsBackend) -> Self {
        Self { backend: device.backend().clone(), plans: Recent::new() }
    }

    /// As [`Plan::run`], with the plan for these operands.
    pub fn run(
        &self,
        region: &ElementwiseRegion,
        inputs: impl Inputs,
        mut outputs: impl Outputs,
    ) -> Result<()> {
        self.select_for(region, &inputs, &mut outputs)?.run_on(self, inputs, outputs)
    }

    /// The plan that [`run`](Self::run) uses.
    pub fn select_for(
        &self,
        region: &ElementwiseRegion,
        inputs: &impl Inputs,
        outputs: &mut impl Outputs,
    ) -> Result<Plan> {
        let mut key = Key::new();
        key.describe(region, Use::Run, inputs.sources(), outputs.targets())?;
        self.plan(region, &key, || {
            let (inputs, outputs) = layouts(region, inputs.sources(), outputs.targets())?;
            Plan::select(self, region, inputs, outputs)
        })
    }

    /// The plan for these inputs and new, row-major outputs. Allocate its [`output_layouts`](Plan::output_layouts), and then
    /// call [`run_on`](Plan::run_on).
    pub fn select(&self, region: &ElementwiseRegion, inputs: impl Inputs) -> Result<Plan> {
        let mut key = Key::new();
        key.describe(region, Use::Allocate, inputs.sources(), iter::empty())?;
        self.plan(region, &key, || {
            let (inputs, _) = layouts(region, inputs.sources(), iter::empty())?;
            let shapes: Vec<_> = inputs.iter().map(DynLayout::shape).collect();
            let outputs = if region.0.graph.reduces() {
                region.output_shapes(&shapes)?
            } else {
                let all = shapes.iter().try_fold(Vec::new(), |all, shape| broadcast_shapes(&all, shape))?;
                vec![all; region.outputs().count()]
            };
            let outputs = outputs.iter().map(|shape| DynLayout::contiguous(shape));
            Plan::select(self, region, inputs, outputs.collect::<Result<Vec<_>>>()?)
        })
    }

    /// As [`select`](Self::select), for a region's [gradient](Plan::gradient). `inputs` are the region's, and then a `dy` for
    /// each float output. `wanted` says of each [`input`](crate::RegionBuilder::input) whether its gradient is an output.
    pub fn gradient(&self, region: &ElementwiseRegion, inputs: impl Inputs, wanted: &[bool]) -> Result<Plan> {
        let tensors = region.inputs().iter().filter(|input| matches!(input, Parameter::Tensor(_))).count();
        expect_count("the gradient", "choices of what is wanted", tensors, wanted.len())?;
        let mut key = Key::new();
        key.describe(region, Use::Gradient(wanted), inputs.sources(), iter::empty())?;
        self.plan(region, &key, || {
            let (mut inputs, _) = layouts(region, inputs.sources(), iter::empty())?;
            let dys = inputs.split_off(tensors);
            let gradient = |(input, &is_wanted): (&DynLayout, &bool)| match is_wanted {
                true => DynLayout::contiguous(input.shape()).map(Gradient::Write),
                false => Ok(Gradient::Skip),
            };
            let gradients = inputs.iter().zip(wanted).map(gradient).collect::<Result<Vec<_>>>()?;
            Plan::gradient(self, region, inputs, dys, gradients)
        })
    }

    #[inline]
    fn plan(
        &self,
        region: &ElementwiseRegion,
        key: &Key,
        select: impl FnOnce() -> Result<Plan>,
    ) -> Result<Plan> {
        Ok(self.plans.get_or_make(&key.0[..], || select().map(|plan| (region.clone(), plan)))?.1)
    }
}

impl AsBackend for PlanCache {
    fn backend(&self) -> &Arc<dyn Backend> {
        &self.backend
    }
}

impl fmt::Debug for PlanCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("PlanCache").field(&self.backend.space().device).finish()
    }
}

impl Plan {
    /// Plans a region for these operands and runs it. A [`PlanCache`] is faster where layouts recur.
    pub fn run_once(
        device: &impl AsBackend,
        region: &ElementwiseRegion,
        inputs: impl Inputs,
        mut outputs: impl Outputs,
    ) -> Result<()> {
        expect_count(region.0.name(), "inputs", region.inputs().len(), inputs.sources().len())?;
        let layouts = layouts(region, inputs.sources(), outputs.targets())?;
        Self::select(device, region, layouts.0, layouts.1)?.run_on(device, inputs, outputs)
    }

    /// As [`run`](Self::run), but any workspace is allocated on `device`, which is the plan's.
    pub fn run_on(&self, device: &impl AsBackend, inputs: impl Inputs, outputs: impl Outputs) -> Result<()> {
        match self.workspace_size() {
            0 => self.run(inputs, outputs),
            bytes => self.run_with_workspace(inputs, outputs, &mut Tensor::zeros(device, [bytes])?),
        }
    }

    /// The dtype and the planned layout of each output.
    pub fn output_layouts(&self) -> impl ExactSizeIterator<Item = (DType, &DynLayout)> + Clone {
        let binding = &self.prepared.binding;
        binding.specs[binding.first_output..].iter().map(|spec| (spec.dtype, &spec.layout))
    }
}

/// The layouts to plan for. The run refuses an operand of the wrong kind.
fn layouts<'a>(
    region: &ElementwiseRegion,
    inputs: impl Iterator<Item = Source<Access<'a>>>,
    outputs: impl Iterator<Item = Access<'a>>,
) -> Result<(Vec<DynLayout>, Vec<DynLayout>)> {
    let outputs: Vec<DynLayout> = fallible::collect(outputs.map(|view| view.axes().into()))?;
    let tensors = inputs.enumerate().filter(|&(input, _)| has_layout(region, input));
    let inputs = tensors.map(|(_, source)| match source {
        Source::Tensor(view) => view.axes().into(),
        Source::InPlace(output) => *outputs.get(output).unwrap_or(&DynLayout::SCALAR),
        Source::Scalar(_) => DynLayout::SCALAR,
    });
    Ok((inputs.collect(), outputs))
}

/// Inputs past the region's own are a gradient's `dy`s.
fn has_layout(region: &ElementwiseRegion, input: usize) -> bool {
    matches!(region.inputs().get(input), Some(Parameter::Tensor(_)) | None)
}

#[derive(Clone, Copy)]
enum Use<'a> {
    Run,
    Allocate,
    Gradient(&'a [bool]),
}

/// All that a plan depends on, as words.
struct Key(ArrayVec<usize, { 2 + MAX_TENSORS * (1 + 2 * MAX_RANK) }>);

impl Key {
    #[inline(always)]
    fn new() -> Self {
        Self(ArrayVec::new())
    }

    #[inline(always)]
    fn describe<'a>(
        &mut self,
        region: &ElementwiseRegion,
        usage: Use<'_>,
        inputs: impl ExactSizeIterator<Item = Source<Access<'a>>>,
        outputs: impl ExactSizeIterator<Item = Access<'a>>,
    ) -> Result<()> {
        let (tag, dys, written) = match usage {
            Use::Run => (0, 0, region.0.graph.outputs.len()),
            Use::Allocate => (1, 0, 0),
            Use::Gradient(wanted) => {
                let tag = wanted.iter().fold(2, |set, &is_wanted| set << 1 | usize::from(is_wanted));
                (tag, region.outputs().filter(|dtype| dtype.is_float()).count(), 0)
            }
        };
        // With these counts the words fit, since a region has a bounded number of tensors.
        expect_count(region.0.name(), "inputs", region.inputs().len() + dys, inputs.len())?;
        expect_count(region.0.name(), "outputs", written, outputs.len())?;
        self.0.push(Arc::as_ptr(&region.0).addr());
        self.0.push(tag);
        for (_, source) in inputs.enumerate().filter(|&(input, _)| has_layout(region, input)) {
            match source {
                Source::Tensor(view) => self.add(view.axes()),
                Source::Scalar(_) => self.add(Axes::SCALAR),
                Source::InPlace(output) => self.0.push(output.saturating_add(MAX_RANK + 1)),
            }
        }
        outputs.for_each(|view| self.add(view.axes()));
        Ok(())
    }

    #[inline]
    fn add(&mut self, layout: Axes<'_>) {
        self.0.push(layout.shape().len());
        for (extent, stride) in layout.iter() {
            self.0.push(extent);
            self.0.push(stride as usize);
        }
    }
}
