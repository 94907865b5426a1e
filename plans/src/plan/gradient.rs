//! The plan of a region's gradient: a transform of its graph.

use std::sync::Arc;

use skudo_graph::{
    Sku,
    backend::{AsBackend, Backend},
    gradient::{Wanted, gradient},
    reduction::padded,
    sequence::Route,
};
use skudo_ops::BASIC_OPS;
use skudo_sku::{DynLayout, Error, OperandName, Result, expect_count};

use super::{binding::Binding, run::Plan, select::input_layouts, stages::Stages};
use crate::{
    layout_lists::Layouts,
    registry::{Definition, ElementwiseRegion, Parameter, check_features},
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
        backward(&**device.backend(), region, None, &inputs.into_list()?, &dys.into_list()?, &gradients)?
            .load()
    }
}

/// With the `sku` of an op's gradient, errors call the operands as that op does.
pub(super) fn backward<'a>(
    backend: &'a dyn Backend,
    region: &ElementwiseRegion,
    sku: Option<&'static Sku>,
    inputs: &[DynLayout],
    dys: &[DynLayout],
    gradients: &[Gradient<DynLayout>],
) -> Result<Stages<'a>> {
    let op = sku.map_or("the gradient", |sku| sku.spec.name);
    let (mut layouts, floats) =
        (input_layouts(region, inputs)?, || region.outputs().filter(|dtype| dtype.is_float()));
    expect_count(op, "layouts of dy", floats().count(), dys.len())?;
    expect_count(op, "gradients", inputs.len(), gradients.len())?;
    let first_dy = dys.first().ok_or(Error::NoGradient { op: region.0.name() })?.shape();
    let first_dy_at = layouts.len();
    layouts.extend(dys.iter().map(DynLayout::axes));
    let shapes: Vec<_> = layouts.iter().map(|layout| layout.shape()).collect();
    let (forward, results) = region.0.settled(&shapes[..first_dy_at])?;
    let results = results
        .iter()
        .zip(region.outputs())
        .filter(|(_, dtype)| dtype.is_float())
        .map(|(shape, _)| &shape[..]);
    // An elementwise region's outputs have one shape, which its inputs broadcast to.
    let results: Vec<_> = results.map(|own| if forward.graph.reduces() { own } else { first_dy }).collect();
    for input in shapes[..first_dy_at].iter().filter(|_| !forward.graph.reduces()) {
        let result = skudo_sku::broadcast_shapes(input, first_dy)?;
        if result != first_dy {
            return Err(Error::OutputShape { op, result, output: first_dy.to_vec() });
        }
    }

    let tensors = region.inputs().iter().filter(|&&parameter| parameter != Parameter::Scalar).enumerate();
    let (first_output, mut wanted) = (layouts.len(), Vec::new());
    for ((input, _), gradient) in
        tensors.filter(|(_, input)| matches!(input, Parameter::Tensor(_))).zip(gradients)
    {
        let (Gradient::Write(layout) | Gradient::Add(layout)) = gradient else { continue };
        if !forward.graph.inputs[input].is_float() {
            return Err(Error::Region { reason: "only a float input has a gradient; skip the others" });
        }
        wanted.push(Wanted { input, accumulates: matches!(gradient, Gradient::Add(_)) });
        layouts.push(layout.axes());
    }

    let graph = Arc::new(gradient(&forward.graph, &shapes, &wanted, BASIC_OPS)?);
    check_features(backend, &graph)?;
    let parameters = forward.parameters.iter().copied().chain(floats().map(Parameter::Tensor)).collect();
    let backward = Definition { graph: graph.clone(), parameters, numbers: forward.numbers, sku }.into();
    let dtypes = graph.inputs[..first_output].iter().copied().chain(graph.tensors().skip(graph.inputs.len()));
    let mut binding = Binding {
        name: op,
        in_place: 0,
        ..Binding::new(backend.space(), &backward, &layouts, first_output, dtypes)?
    };
    let names =
        ["a", "b", "dy"].into_iter().chain(wanted.iter().map(|wanted| ["da", "db"][wanted.input % 2]));
    for (spec, name) in binding.specs.iter_mut().zip(names).filter(|_| sku.is_some()) {
        spec.name = OperandName::Word(name);
    }

    let expected = results.into_iter().chain(wanted.iter().map(|wanted| shapes[wanted.input]));
    for (spec, expected) in binding.specs[first_dy_at..].iter().zip(expected) {
        if padded(spec.layout.shape()) != padded(expected) {
            let (expected, given) = (expected.to_vec(), spec.layout.shape().to_vec());
            return Err(Error::OperandShape { op, operand: spec.name, expected, given });
        }
    }

    let accumulated = (0..wanted.len()).filter(|&output| wanted[output].accumulates);
    binding.accumulated = accumulated.clone().fold(0, |set, output| set | 1 << output);
    let operands = (0..first_output)
        .chain(accumulated.map(|output| first_output + output))
        .chain(first_output..layouts.len());
    let homes = operands.map(|operand| (Route::Operand(operand, 0), binding.specs[operand].layout)).collect();
    Stages::new(backend, binding, homes, true)
}
