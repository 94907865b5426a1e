//! Plans that are made on demand and kept, for hosts that learn their layouts at each call.

use std::{fmt, sync::Arc};

use arrayvec::ArrayVec;
use skudo_graph::backend::{AsBackend, Backend};
use skudo_sku::{
    Axes, DynLayout, MAX_RANK, Result, broadcast_shapes, expect_count, limits::MAX_TENSORS, recent::Recent,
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
    plans: Table<Plan>,
    output_layouts: Table<Arc<[DynLayout]>>,
}

/// An entry holds its region, so that no other can have that address.
type Table<T> = Recent<Vec<usize>, (ElementwiseRegion, T), 1024>;

/// A gradient has the most tensors.
type List<T> = ArrayVec<T, { 2 * MAX_TENSORS }>;

impl PlanCache {
    /// An empty cache.
    pub fn new(device: &impl AsBackend) -> Self {
        Self { backend: device.backend().clone(), plans: Recent::new(), output_layouts: Recent::new() }
    }

    /// As [`Plan::run`], with the plan for these operands.
    pub fn run(&self, region: &ElementwiseRegion, inputs: impl Inputs, mut outputs: impl Outputs) -> Result<()> {
        let operands = Operands::of(region, 0, inputs.sources(), outputs.targets())?;
        let plan = operands.look_up(&self.plans, region, 0, || operands.select(self, region))?;
        drop(operands);
        plan.run_on(self, inputs, outputs)
    }

    /// Runs a region's [gradient](Plan::gradient). `inputs` are the region's, and then a `dy` for each float output. `wanted`
    /// says of each [`input`](crate::RegionBuilder::input) whether its gradient is the next of the `gradients`.
    pub fn run_gradient(
        &self,
        region: &ElementwiseRegion,
        inputs: impl Inputs,
        wanted: &[bool],
        mut gradients: impl Outputs,
    ) -> Result<()> {
        let dys = region.outputs().filter(|dtype| dtype.is_float()).count();
        let operands = Operands::of(region, dys, inputs.sources(), gradients.targets())?;
        let tensors = operands.inputs.len() - dys;
        expect_count("the gradient", "choices of what is wanted", tensors, wanted.len())?;
        let count = wanted.iter().filter(|&&is_wanted| is_wanted).count();
        expect_count("the gradient", "outputs", count, operands.outputs.len())?;
        let select = || {
            let ((inputs, dys), mut outputs) = (operands.inputs.split_at(tensors), layouts(&operands.outputs));
            let gradient = |&is_wanted: &bool| is_wanted.then(|| outputs.next()).flatten();
            let gradients = wanted.iter().map(gradient).map(|own| own.map_or(Gradient::Skip, Gradient::Write));
            Plan::gradient(self, region, layouts(inputs), layouts(dys), gradients)
        };
        let kind = wanted.iter().fold(1, |set, &is_wanted| set << 1 | usize::from(is_wanted));
        let plan = operands.look_up(&self.plans, region, kind, select)?;
        drop(operands);
        plan.run_on(self, inputs, gradients)
    }

    /// The row-major layout of each output that a region has for these inputs.
    pub fn output_layouts(&self, region: &ElementwiseRegion, inputs: impl Inputs) -> Result<Arc<[DynLayout]>> {
        let operands = Operands::of(region, 0, inputs.sources(), [].into_iter())?;
        operands.look_up(&self.output_layouts, region, 0, || {
            let shapes: Vec<_> = operands.inputs.iter().map(|input| axes(input).shape()).collect();
            let outputs = match region.0.graph.reduces() {
                true => region.output_shapes(&shapes)?,
                false => {
                    let all = shapes.iter().try_fold(Vec::new(), |all, shape| broadcast_shapes(&all, shape))?;
                    vec![all; region.outputs().count()]
                }
            };
            outputs.iter().map(|shape| DynLayout::contiguous(shape)).collect()
        })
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
        let plan = Operands::of(region, 0, inputs.sources(), outputs.targets())?.select(device, region)?;
        plan.run_on(device, inputs, outputs)
    }

    fn run_on(&self, device: &impl AsBackend, inputs: impl Inputs, outputs: impl Outputs) -> Result<()> {
        match self.workspace_size() {
            0 => self.run(inputs, outputs),
            bytes => self.run_with_workspace(inputs, outputs, &mut Tensor::zeros(device, [bytes])?),
        }
    }
}

/// The operands of a run that a plan has a layout for. A number in a tensor's place is `None`.
struct Operands<'a> {
    inputs: List<Option<Access<'a>>>,
    outputs: List<Option<Access<'a>>>,
}

impl<'a> Operands<'a> {
    #[inline(always)]
    fn of(
        region: &ElementwiseRegion,
        dys: usize,
        inputs: impl ExactSizeIterator<Item = Source<Access<'a>>>,
        outputs: impl Iterator<Item = Access<'a>>,
    ) -> Result<Self> {
        expect_count(region.0.name(), "inputs", region.inputs().len() + dys, inputs.len())?;
        // The plan refuses too many outputs, and an operand of the wrong kind.
        let mut operands = Self { inputs: List::new(), outputs: List::new() };
        operands.outputs.extend(outputs.take(2 * MAX_TENSORS).map(Some));
        for (input, source) in inputs.enumerate() {
            if matches!(region.inputs().get(input), Some(Parameter::Tensor(_)) | None) {
                operands.inputs.push(match source {
                    Source::Tensor(view) => Some(view),
                    Source::InPlace(output) => operands.outputs.get(output).copied().flatten(),
                    Source::Scalar(_) => None,
                });
            }
        }
        Ok(operands)
    }

    fn select(&self, device: &impl AsBackend, region: &ElementwiseRegion) -> Result<Plan> {
        Plan::select(device, region, layouts(&self.inputs), layouts(&self.outputs))
    }

    fn look_up<T: Clone>(
        &self,
        table: &Table<T>,
        region: &ElementwiseRegion,
        kind: usize,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let mut key = ArrayVec::<_, { 2 + 4 * MAX_TENSORS * (1 + 2 * MAX_RANK) }>::new();
        key.extend([Arc::as_ptr(&region.0).addr(), kind]);
        for layout in self.inputs.iter().chain(&self.outputs).map(axes) {
            key.push(layout.shape().len());
            layout.iter().for_each(|(extent, stride)| key.extend([extent, stride as usize]));
        }
        Ok(table.get_or_make(&key[..], || make().map(|made| (region.clone(), made)))?.1)
    }
}

fn axes<'a>(operand: &'a Option<Access<'_>>) -> Axes<'a> {
    operand.as_ref().map_or(Axes::SCALAR, Access::axes)
}

fn layouts(operands: &[Option<Access<'_>>]) -> impl Iterator<Item = DynLayout> {
    operands.iter().map(|operand| axes(operand).into())
}
