use std::fmt;

use skudo_ops::region::{ElementwiseRegion, Parameter};
use skudo_sku::{
    DType, DefaultFloatMode, DynLayout, Error, MAX_TENSORS, OperandName, Result, WideNest,
    backend::{AsBackend, Backend, Kernel, Launch, Slot},
    fallible,
    graph::MAX_NUMBERS,
};

use super::{
    binding::{Binding, REGION, expect_count},
    select::Loops,
};
use crate::{Inputs, Outputs, operand::Source};

/// A fused region, ready to run in one set of layouts: one pass over memory, and on a GPU one kernel.
///
/// A run may change what [`BinaryPlan`](crate::BinaryPlan)'s may. A GPU compiles a region when it is first
/// planned, and later plans share that kernel whatever their shapes and numbers.
///
/// ```
/// use skudo::{DType, Device, RegionBuilder, RegionPlan, Tensor};
///
/// let region = RegionBuilder::new();
/// let (x, bias, scale) = (region.input(DType::F32), region.input(DType::F32), region.scalar());
/// let scaled_relu = region.finish(&[(x * scale + bias).maximum(0)])?;
///
/// let device = Device::best()?;
/// let x = Tensor::from_slice(&device, [2, 2], &[1.0f32, -2.0, 3.0, 4.0])?;
/// let bias = Tensor::from_slice(&device, [1, 2], &[1.0f32, 2.0])?;
/// let mut y = Tensor::<f32, 2>::zeros(&device, [2, 2])?;
/// let plan = RegionPlan::select(&device, &scaled_relu, [x.layout(), bias.layout()], [y.layout()])?;
/// plan.run((&x, &bias, 2.0), &mut y)?;
/// assert_eq!(y.to_vec()?, [3.0, 0.0, 7.0, 10.0]);
/// # Ok::<(), skudo::Error>(())
/// ```
pub struct RegionPlan {
    kernel: Box<dyn Kernel>,
    binding: Binding,
    serial: bool,
}

impl RegionPlan {
    /// Plans a region for the layouts of its [`input`](skudo_ops::region::RegionBuilder::input)s and of its
    /// outputs. The outputs have one shape, and the inputs broadcast to it.
    pub fn select(
        device: &impl AsBackend,
        region: &ElementwiseRegion,
        inputs: impl IntoIterator<Item: Into<DynLayout>>,
        outputs: impl IntoIterator<Item: Into<DynLayout>>,
    ) -> Result<Self> {
        let backend = &**device.backend();
        let (binding, nest) = choose(backend, region, &collect(inputs)?, &collect(outputs)?)?;
        let kernel = backend.prepare_region(region.parts().0, &nest)?;
        tracing::debug!(steps = region.steps(), axes = %nest, loop_shape = kernel.loop_shape(), "selected a region");
        Ok(Self { kernel, binding, serial: false })
    }

    /// Says whether [`select`](Self::select) would accept these, and if not why, without compiling anything.
    pub fn can_implement(
        device: &impl AsBackend,
        region: &ElementwiseRegion,
        inputs: impl IntoIterator<Item: Into<DynLayout>>,
        outputs: impl IntoIterator<Item: Into<DynLayout>>,
    ) -> Result<()> {
        choose(&**device.backend(), region, &collect(inputs)?, &collect(outputs)?).map(drop)
    }

    /// Computes the outputs. It allocates nothing, and writes nothing if it returns a refusal.
    ///
    /// `inputs` has the tensors and the scalars, in the order that the region declared them. An input that is
    /// [`InPlaceOf`](crate::InPlaceOf) an output is read as it was before the run.
    pub fn run(&self, inputs: impl Inputs, outputs: impl Outputs) -> Result<()> {
        let _mode = DefaultFloatMode::enter();
        let (mut slots, mut numbers) = ([Slot::UNUSED; MAX_TENSORS], [0; MAX_NUMBERS]);
        let operands = &mut slots[..self.binding.ports.len()];
        let numbers = &mut numbers[..self.binding.region.parts().1.len()];
        match self.binding.bind(&inputs, &outputs, operands, numbers)? {
            0 => Ok(()),
            // SAFETY: each view borrows its memory, and has just been seen to have this device and its port's dtype
            // and layout. Each output is a mutable borrow, so only an input that is that very output overlaps it.
            len => unsafe { self.kernel.launch(&Launch { operands, numbers, len, serial: self.serial }) },
        }
    }

    /// Plans a region for these operands and runs it, for shapes that change at every step.
    pub fn run_once(
        device: &impl AsBackend,
        region: &ElementwiseRegion,
        inputs: impl Inputs,
        outputs: impl Outputs,
    ) -> Result<()> {
        expect_count("inputs", region.inputs().len(), inputs.sources().len())?;
        let tensors =
            inputs.sources().zip(region.inputs()).filter(|(_, input)| matches!(input, Parameter::Tensor(_)));
        // The run refuses an operand that has no layout.
        let layouts = tensors.map(|(source, _)| match source {
            Source::Tensor(view) => view.axes.into(),
            Source::InPlace(output) => {
                outputs.targets().nth(output).map_or(DynLayout::SCALAR, |view| view.axes.into())
            }
            Source::Scalar(_) => DynLayout::SCALAR,
        });
        Self::select(device, region, layouts, outputs.targets().map(|view| view.axes))?.run(inputs, outputs)
    }

    /// Keeps every run on the calling thread, for hosts that have a pool of their own.
    #[must_use]
    pub fn serial(self) -> Self {
        Self { serial: true, ..self }
    }

    /// The axes that are left after sorting and merging, in words.
    pub fn merged_axes(&self) -> String {
        let layouts: Vec<_> = self.binding.ports.iter().map(|port| port.layout.axes()).collect();
        let inputs = self.binding.region.parts().0.inputs.len();
        WideNest::new(&layouts, inputs).map(|nest| nest.to_string()).unwrap_or_default()
    }

    /// The loop shape that the device chose, in words.
    pub fn loop_shape(&self) -> String {
        self.kernel.loop_shape()
    }

    /// The kernel's text. For the CPU, which runs machine code, it is the recorded steps.
    pub fn source(&self) -> String {
        self.kernel.source()
    }
}

impl fmt::Debug for RegionPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RegionPlan").field("binding", &self.binding).finish_non_exhaustive()
    }
}

fn collect(layouts: impl IntoIterator<Item: Into<DynLayout>>) -> Result<Vec<DynLayout>> {
    fallible::collect(layouts.into_iter().map(Into::into))
}

pub(super) fn choose(
    backend: &dyn Backend,
    region: &ElementwiseRegion,
    inputs: &[DynLayout],
    outputs: &[DynLayout],
) -> Result<(Binding, WideNest)> {
    Binding::check_device(backend, region)?;
    let (graph, parameters) = (region.parts().0, region.inputs().iter());
    let tensors = parameters.clone().filter(|parameter| matches!(parameter, Parameter::Tensor(_)));
    expect_count("input layouts", tensors.count(), inputs.len())?;
    expect_count("output layouts", graph.outputs.len(), outputs.len())?;
    if let Some(odd) = outputs.iter().position(|layout| layout.shape() != outputs[0].shape()) {
        let (expected, given) = (outputs[0].shape().to_vec(), outputs[odd].shape().to_vec());
        return Err(Error::OperandShape { op: REGION, operand: OperandName::Output(odd), expected, given });
    }

    let mut given = inputs.iter();
    let layouts = parameters.filter_map(|parameter| match parameter {
        Parameter::Tensor(_) => given.next(),
        Parameter::Single(_) => Some(&DynLayout::SCALAR),
        Parameter::Scalar => None,
    });
    let layouts: Vec<_> = layouts.chain(outputs).map(DynLayout::axes).collect();
    let dtypes: Vec<DType> = graph.tensors().collect();
    let loops = Loops::<MAX_TENSORS>::new(REGION, &layouts, &dtypes, graph.inputs.len())?;
    let ports =
        (0..layouts.len()).map(|tensor| loops.port(tensor, dtypes[tensor], layouts[tensor])).collect();
    Ok((
        Binding { region: region.clone(), space: backend.space(), ports, len: loops.nest.elements() },
        loops.nest,
    ))
}
