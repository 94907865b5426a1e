//! The plan of a region's gradient: a transform of its graph, cut into passes.

use std::sync::Arc;

use skudo_graph::{
    Sku,
    backend::{AsBackend, Backend, Job},
    gradient::{Wanted, gradient},
    passes::{Pass, Passes},
    sequence::{Route, Sequence, Stage},
};
use skudo_ops::BASIC_OPS;
use skudo_sku::{
    Axes, DynLayout, Error, IterationSpace, OperandName, Result, expect_count, limits::MAX_OPERANDS,
};

use super::{
    binding::Binding,
    run::{Plan, Prepared},
    select::{check_tensors, input_layouts},
};
use crate::{
    layout_lists::Layouts,
    registry::{Definition, ElementwiseRegion, Parameter, check_features, prepare},
};

/// What a gradient plan does with an input's gradient, and the layout of the tensor that receives it.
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
    /// The same, with a layout whose rank is a value. Those of different ranks then fit one list.
    pub fn untyped(self) -> Gradient<DynLayout> {
        match self {
            Self::Skip => Gradient::Skip,
            Self::Write(layout) => Gradient::Write(layout.into()),
            Self::Add(layout) => Gradient::Add(layout.into()),
        }
    }
}

impl Plan {
    /// Plans the gradient of a region. `inputs` and `gradients` have an item for each of its
    /// [`input`](crate::RegionBuilder::input)s, and `dys` the layout of the gradient of each float output.
    ///
    /// A run takes the region's inputs and then each `dy`, and gives the gradients that are not skipped. An input that is
    /// broadcast gets the sum over those axes, which may need a [workspace](Self::run_with_workspace).
    ///
    /// ```
    /// use skudo::{DType, Device, Gradient, Layout, Plan, RegionBuilder};
    ///
    /// let region = RegionBuilder::new();
    /// let [x, scale] = region.inputs(DType::F32);
    /// let relu = region.finish(&[(x * scale).maximum(0)])?;
    ///
    /// let (flat, one) = (Layout::contiguous([3]), Layout::contiguous([1]));
    /// let plan = Plan::gradient(&Device::cpu(), &relu, [flat, one], [flat], [Gradient::Write(flat), Gradient::Write(one)])?;
    /// let (mut dx, mut dscale, mut workspace) = ([0f32; 3], [0f32], vec![0u8; plan.workspace_size()]);
    /// plan.run_with_workspace((&[1f32, -2., 3.], &[10f32], &[1f32; 3]), (&mut dx, &mut dscale), &mut workspace)?;
    /// assert_eq!((dx, dscale), ([10.0, 0.0, 10.0], [4.0]));
    /// # Ok::<(), skudo::Error>(())
    /// ```
    pub fn gradient<A, B>(
        device: &impl AsBackend,
        region: &ElementwiseRegion,
        inputs: impl Layouts<A>,
        dys: impl Layouts<B>,
        gradients: impl IntoIterator<Item = Gradient<impl Into<DynLayout>>>,
    ) -> Result<Self> {
        let gradients = skudo_sku::fallible::collect(gradients.into_iter().map(Gradient::untyped))?;
        Backward::new(&**device.backend(), region, None, &inputs.into_list()?, &dys.into_list()?, &gradients)?
            .load()
    }
}

/// All that is worked out before a kernel is loaded.
pub(super) struct Backward<'a> {
    backend: &'a dyn Backend,
    binding: Binding,
    passes: Passes,
    /// For each tensor of the gradient's graph, the run's operand that it is.
    operands: Vec<usize>,
    sku: Option<&'static Sku>,
}

impl<'a> Backward<'a> {
    /// With the `sku` of an op's gradient, errors call the operands as that op does.
    pub fn new(
        backend: &'a dyn Backend,
        region: &ElementwiseRegion,
        sku: Option<&'static Sku>,
        inputs: &[DynLayout],
        dys: &[DynLayout],
        gradients: &[Gradient<DynLayout>],
    ) -> Result<Self> {
        let (forward, op) = (&*region.0, sku.map_or("the gradient", |sku| sku.spec.name));
        let (mut layouts, floats) =
            (input_layouts(region, inputs)?, || region.outputs().filter(|dtype| dtype.is_float()));
        expect_count(op, "layouts of dy", floats().count(), dys.len())?;
        expect_count(op, "gradients", inputs.len(), gradients.len())?;
        let shape = dys.first().ok_or(Error::NoGradient { op: forward.name() })?.shape();
        layouts.extend(dys.iter().map(DynLayout::axes));

        let tensors = region.inputs().iter().filter(|&&parameter| parameter != Parameter::Scalar).enumerate();
        let (first_output, mut wanted) = (layouts.len(), Vec::new());
        for ((input, _), gradient) in
            tensors.filter(|(_, input)| matches!(input, Parameter::Tensor(_))).zip(gradients)
        {
            let (Gradient::Write(layout) | Gradient::Add(layout)) = gradient else { continue };
            if !forward.graph.inputs[input].is_float() {
                return Err(Error::Region { reason: "only a float input has a gradient; skip the others" });
            }
            let own = layouts[input].shape().iter().rev().chain([&1].into_iter().cycle());
            let summed = shape.iter().rev().zip(own).enumerate().filter(|(_, (extent, own))| extent != own);
            let summed_axes = summed.fold(0, |axes, (depth, _)| axes | 1 << depth);
            wanted.push(Wanted { input, accumulates: matches!(gradient, Gradient::Add(_)), summed_axes });
            layouts.push(layout.axes());
        }

        let graph = Arc::new(gradient(&forward.graph, &wanted, BASIC_OPS)?);
        check_features(backend, &graph)?;
        let parameters = forward.parameters.iter().copied().chain(floats().map(Parameter::Tensor)).collect();
        let backward =
            Definition { graph: graph.clone(), parameters, numbers: forward.numbers.clone(), sku }.into();
        let dtypes =
            graph.inputs[..first_output].iter().copied().chain(graph.tensors().skip(graph.inputs.len()));
        let mut binding = Binding {
            name: op,
            allows_in_place: false,
            ..Binding::new(backend.space(), &backward, &layouts, first_output, dtypes)?
        };
        let names =
            ["a", "b", "dy"].into_iter().chain(wanted.iter().map(|wanted| ["da", "db"][wanted.input % 2]));
        for (spec, name) in binding.specs.iter_mut().zip(names).filter(|_| sku.is_some()) {
            spec.name = OperandName::Word(name);
        }

        let expected = (forward.graph.inputs.len()..first_output)
            .map(|_| shape)
            .chain(wanted.iter().map(|wanted| layouts[wanted.input].shape()));
        for (spec, expected) in binding.specs[forward.graph.inputs.len()..].iter().zip(expected) {
            if spec.layout.shape() != expected {
                let (expected, given) = (expected.to_vec(), spec.layout.shape().to_vec());
                return Err(Error::OperandShape { op, operand: spec.name, expected, given });
            }
        }
        for input in &layouts[..forward.graph.inputs.len()] {
            let result = skudo_sku::broadcast_shapes(input.shape(), shape)?;
            if result != shape {
                return Err(Error::OutputShape { op, result, output: shape.to_vec() });
            }
        }

        let accumulated = (0..wanted.len()).filter(|&output| wanted[output].accumulates);
        binding.accumulated = accumulated.clone().fold(0, |set, output| set | 1 << output);
        let operands: Vec<_> = (0..first_output)
            .chain(accumulated.map(|output| first_output + output))
            .chain(first_output..layouts.len())
            .collect();
        let shapes: Vec<_> = operands.iter().map(|&operand| layouts[operand].shape()).collect();
        let passes = Passes::of(&graph, &shapes, backend.most_tensors().min(MAX_OPERANDS), BASIC_OPS)?;
        passes.passes.iter().try_for_each(|pass| check_tensors(backend, pass.tensors.len()))?;
        Ok(Self { backend, binding, passes, operands, sku })
    }

    pub fn load(self) -> Result<Plan> {
        let Self { backend, binding, passes: Passes { passes, temporaries }, operands, sku } = self;
        let mut sequence = Sequence { stages: Vec::new(), shared_bytes: 0 };
        let mut homes: Vec<_> = operands
            .iter()
            .map(|&operand| (Route::Operand(operand, 0), binding.specs[operand].layout))
            .collect();
        for (dtype, shape) in temporaries {
            let layout = DynLayout::contiguous(&shape)?;
            homes.push((
                Route::reserve(&mut sequence.shared_bytes, layout.axes().checked_len(dtype)? * dtype.size()),
                layout,
            ));
        }
        let mut axes = Vec::new();
        for Pass { graph, tensors, shape, reduced } in
            passes.into_iter().filter(|pass| !pass.shape.contains(&0))
        {
            let inputs = graph.inputs.len();
            let home = |(operand, &tensor): (usize, &usize)| match operand >= inputs || graph.reads(operand) {
                true => (homes[tensor].0, homes[tensor].1.axes()),
                false => (Route::Unused, Axes::SCALAR),
            };
            let (routes, layouts): (Vec<_>, Vec<_>) = tensors.iter().enumerate().map(home).unzip();
            let moving = |&operand: &usize| {
                layouts[operand].iter().filter(|&(extent, stride)| extent > 1 && stride != 0).count()
            };
            let lead = if reduced == 0 { inputs } else { (0..layouts.len()).max_by_key(moving).unwrap_or(0) };
            let rank = layouts.iter().map(|layout| layout.shape().len()).fold(shape.len(), usize::max);
            let shape = [vec![1; rank - shape.len()], shape].concat();
            let (space, starts) = IterationSpace::new(&shape, &layouts, inputs, lead, reduced)
                .expect("every tensor of a pass broadcasts to it");
            let routes = routes
                .iter()
                .zip(starts)
                .zip(graph.tensors())
                .map(|((route, start), dtype)| route.shifted(start * dtype.size() as isize));
            let (routes, graph) = (routes.collect(), Arc::new(graph));
            let job = Job {
                graph: &graph,
                space: &space,
                sku: sku.filter(|sku| sku.graph == graph),
                batched: false,
            };
            sequence.stages.push(Stage { kernel: prepare(backend, &job)?, routes, len: space.elements() });
            axes.push(space.to_string());
        }
        let (sku, axes) = (sku.map(|sku| sku.on(binding.space.device)), Box::new(axes.join("; then ")));
        Ok(Plan::of(Prepared { kernel: Box::new(sequence), fixed_answer: None, binding, sku, axes }))
    }
}
