//! Turns arrays into views that obey Rust's rules, whatever overlaps, and runs a plan on them.

use std::{
    ops::Range,
    ptr,
    sync::{Arc, LazyLock},
};

use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
};
use skudo::{
    AnyOperand, DType, Device, DeviceId, DeviceKind, DynLayout, DynMatmulPlan, DynTensor, DynTensorMut,
    ElementwiseRegion, Error, MemorySpace, OpKind, Plan, PlanCache, matmul_shape,
};
use skudo_sku::recent::Recent;
use smallvec::SmallVec;

use crate::{
    Raise,
    array::{self, Array, Operand},
    function::Objects,
    program::Program,
};

/// From this many bytes, other threads gain more than it costs to give the GIL up and get it back.
const RELEASED_FROM: usize = 128 << 10;

pub type Operands<'py> = SmallVec<[Operand<'py>; 4]>;
type Outputs<'py> = SmallVec<[Array<'py>; 2]>;
type Inputs<'a> = SmallVec<[AnyOperand<'a>; 4]>;

/// A stream of a device.
struct Target {
    plans: PlanCache,
    space: MemorySpace,
}

impl Target {
    fn of(id: DeviceId, stream: usize) -> skudo::Result<Arc<Self>> {
        static CPU: LazyLock<Arc<Target>> = LazyLock::new(|| Target::new(&Device::cpu()));
        static GPUS: Recent<(DeviceId, usize), Arc<Target>> = Recent::new();
        if id == DeviceId::CPU {
            return Ok(CPU.clone());
        }
        GPUS.get_or_make(&(id, stream), || {
            let stream = ptr::with_exposed_provenance_mut(stream);
            // SAFETY: this is the default stream, or one of PyTorch's, which last as long as the process.
            let device = unsafe {
                match id.kind {
                    DeviceKind::Hip => skudo::hip::device(id.ordinal, stream),
                    _ => skudo::cuda::device_from_raw(id.ordinal, stream),
                }
            };
            device.map(|device| Self::new(&device))
        })
    }

    fn new(device: &Device) -> Arc<Self> {
        Arc::new(Self { plans: PlanCache::new(device), space: device.space() })
    }
}

pub struct Launch<'a, 'py> {
    pub py: Python<'py>,
    target: Arc<Target>,
    allocate: Option<&'a Bound<'py, PyAny>>,
}

impl<'a, 'py> Launch<'a, 'py> {
    /// It is on the first array's device.
    #[inline]
    pub fn new(
        py: Python<'py>,
        operands: &[Operand<'py>],
        allocate: Option<&'a Bound<'py, PyAny>>,
        stream: usize,
    ) -> PyResult<Self> {
        let device = operands.iter().find_map(Operand::array).map_or(DeviceId::CPU, |first| first.device);
        Ok(Self { py, target: Target::of(device, stream).raise()?, allocate })
    }

    pub fn region(
        &self,
        program: &Program,
        operands: &[Operand<'py>],
        outs: &[Bound<'py, PyAny>],
    ) -> PyResult<Objects<'py>> {
        let (plans, region) = (&self.target.plans, &program.region);
        let operands: SmallVec<[_; 4]> = program.operands.iter().map(|&operand| &operands[operand]).collect();
        if outs.is_empty() {
            let mut inputs = Inputs::new();
            self.lend(&operands, &mut inputs)?;
            let plan = plans.select(region, &inputs[..]).raise()?;
            if program.outputs.len() > 1 {
                check_shapes(region, &plan, &operands)?;
            }
            return self.run_into_new(&plan, &inputs, |output, whole| program.outputs[output].shape(whole));
        }
        let mut outputs = Outputs::new();
        self.read_outputs(outs, program.outputs.len(), &mut outputs)?;
        outputs
            .iter_mut()
            .zip(&program.outputs)
            .try_for_each(|(output, visible)| visible.restore(&mut output.layout))?;
        let run = |in_place| {
            self.with_views(&operands, &outputs, in_place, |inputs, mut outputs, is_large| {
                let plan = plans.select_for(region, &inputs, &mut outputs)?;
                self.maybe_release(is_large, || plan.run_on(plans, inputs, outputs))
            })
        };
        match run(true)? {
            // Some regions that reduce cannot work in place.
            Err(Error::OperandKind { given: "InPlace", .. }) => run(false)?,
            outcome => outcome,
        }
        .raise()?;
        Ok(outs.iter().cloned().collect())
    }

    /// `operands` are the region's, and then each `dy`.
    pub fn gradient(
        &self,
        region: &ElementwiseRegion,
        operands: &[&Operand<'py>],
        wanted: &[bool],
        outs: &[Bound<'py, PyAny>],
    ) -> PyResult<Objects<'py>> {
        if !outs.is_empty() {
            return Err(PyTypeError::new_err("a gradient takes no out"));
        }
        let mut inputs = Inputs::new();
        self.lend(operands, &mut inputs)?;
        let plan = self.target.plans.gradient(region, &inputs[..], wanted).raise()?;
        self.run_into_new(&plan, &inputs, |_, shape| shape.into())
    }

    pub fn product(
        &self,
        op: OpKind,
        operands: &[Operand<'py>],
        outs: &[Bound<'py, PyAny>],
    ) -> PyResult<Objects<'py>> {
        let [Operand::Array(a), Operand::Array(b)] = operands else {
            return Err(PyTypeError::new_err("a matrix product takes two arrays"));
        };
        let (mut outputs, plans) = (Outputs::new(), &self.target.plans);
        let results = if outs.is_empty() {
            let shape = matmul_shape(a.layout.shape(), b.layout.shape()).raise()?;
            Objects::from_iter([self.allocate(op.output(a.dtype), &shape, &mut outputs)?])
        } else {
            self.read_outputs(outs, 1, &mut outputs).map(|()| outs.iter().cloned().collect())?
        };
        self.with_views(&Vec::from_iter(operands), &outputs, false, |inputs, outputs, is_large| {
            let layout = |input: AnyOperand<'_>| {
                if let AnyOperand::Tensor(view) = input { view.layout() } else { DynLayout::SCALAR }
            };
            let layouts = [layout(inputs[0]), layout(inputs[1]), outputs[0].layout()];
            let plan = match op {
                OpKind::WideMatmul(kind) => DynMatmulPlan::select_wide(plans, [a.dtype, kind.b()], layouts)?,
                _ => DynMatmulPlan::select(plans, a.dtype, layouts)?,
            };
            self.maybe_release(is_large, || plan.run(inputs[0], inputs[1], &mut outputs[0]))
        })?
        .raise()?;
        Ok(results)
    }

    /// `shape` gives the shape that Python sees, from an output's number and its planned shape.
    fn run_into_new(
        &self,
        plan: &Plan,
        inputs: &[AnyOperand<'_>],
        shape: impl Fn(usize, &[usize]) -> SmallVec<[usize; 8]>,
    ) -> PyResult<Objects<'py>> {
        let (mut results, mut outputs) = (Objects::new(), Outputs::new());
        for (output, (dtype, layout)) in plan.output_layouts().enumerate() {
            results.push(self.allocate(dtype, &shape(output, layout.shape()), &mut outputs)?);
            outputs[output].layout = *layout;
        }
        let elements = |input: &AnyOperand<'_>| {
            if let AnyOperand::Tensor(view) = input { size(view.dtype(), &view.layout()) } else { 0 }
        };
        let has_large_input = inputs.iter().any(|input| elements(input) >= RELEASED_FROM);
        let plans = &self.target.plans;
        self.with_views(&[], &outputs, false, |_, outputs, is_large| {
            self.maybe_release(is_large || has_large_input, || plan.run_on(plans, inputs, outputs))
        })?
        .raise()?;
        Ok(results)
    }

    /// Adds a row-major array to `outputs`.
    fn allocate(
        &self,
        dtype: DType,
        shape: &[usize],
        outputs: &mut Outputs<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (result, lent) = match self.allocate {
            Some(allocate) => allocate.call1((shape, dtype.name()))?.extract()?,
            None if self.target.space == MemorySpace::HOST => {
                array::empty(self.py, dtype, shape).map(|new| (new.clone(), new))?
            }
            None => {
                return Err(PyValueError::new_err("on a GPU only PyTorch's tensors can be made; pass out"));
            }
        };
        let array = Array::output(&lent)?;
        if array.dtype != dtype || !array.layout.axes().same_as(DynLayout::contiguous(shape).raise()?.axes())
        {
            return Err(PyValueError::new_err(
                "a new array lacks the dtype or the layout that was asked for",
            ));
        }
        outputs.push(array);
        Ok(result)
    }

    #[inline(always)]
    fn read_outputs(
        &self,
        outs: &[Bound<'py, PyAny>],
        count: usize,
        outputs: &mut Outputs<'py>,
    ) -> PyResult<()> {
        if outs.len() != count {
            return Err(PyValueError::new_err(format!("out must have {count} arrays, not {}", outs.len())));
        }
        outs.iter().try_for_each(|out| Array::output(out).map(|output| outputs.push(output)))
    }

    /// Views operands that no output overlaps.
    #[inline(always)]
    fn lend<'v>(&self, operands: &[&'v Operand<'py>], inputs: &mut Inputs<'v>) -> PyResult<()> {
        for operand in operands {
            inputs.push(match operand {
                // SAFETY: the device is checked, and nothing writes the array.
                Operand::Array(array) => AnyOperand::Tensor(unsafe { array.view(self.space_of(array)?) }?),
                Operand::Number(number) => AnyOperand::Number(*number),
            });
        }
        Ok(())
    }

    /// An input that is an output is passed in place if that is allowed, and any other that may overlap one is copied first.
    /// `body` is also told whether any operand is large.
    #[inline(always)]
    fn with_views<T>(
        &self,
        operands: &[&Operand<'py>],
        outputs: &[Array<'py>],
        in_place: bool,
        body: impl FnOnce(&[AnyOperand<'_>], &mut [DynTensorMut<'_>], bool) -> T,
    ) -> PyResult<T> {
        let written: SmallVec<[_; 2]> = outputs.iter().map(Array::bytes).collect();
        if (1..written.len()).any(|own| written[..own].iter().any(|other| meet(other, &written[own]))) {
            return Err(PyValueError::new_err("two outputs may overlap"));
        }
        let (mut copies, mut inputs) = (Vec::new(), Inputs::new());
        self.lend(operands, &mut inputs)?;
        for (input, array) in
            operands.iter().enumerate().filter_map(|(input, operand)| Some((input, operand.array()?)))
        {
            let read = array.bytes();
            let Some(output) = written.iter().position(|own| meet(own, &read)) else { continue };
            let own = &outputs[output];
            if in_place
                && (own.data, own.dtype) == (array.data, array.dtype)
                && own.layout.axes().same_as(array.layout.axes())
            {
                inputs[input] = AnyOperand::InPlaceOf(output);
            } else {
                copies.push((input, self.copy(inputs[input], array).raise()?));
            }
        }
        copies.iter().for_each(|(input, copy)| inputs[*input] = AnyOperand::Tensor(copy.view()));
        let mut views = SmallVec::<[_; 2]>::new();
        for output in outputs {
            // SAFETY: the device is checked, and no other view that is left overlaps this one.
            views.push(unsafe { output.view_mut(self.space_of(output)?) }?);
        }
        let mut arrays = operands.iter().filter_map(|operand| operand.array()).chain(outputs);
        Ok(body(&inputs, &mut views, arrays.any(|array| size(array.dtype, &array.layout) >= RELEASED_FROM)))
    }

    #[cold]
    fn copy(&self, view: AnyOperand<'_>, array: &Array<'_>) -> skudo::Result<DynTensor> {
        let mut copy = DynTensor::zeros(&self.target.plans, array.dtype, array.layout.shape())?;
        self.target.plans.run(
            &ElementwiseRegion::of(OpKind::Cast(array.dtype), array.dtype)?,
            view,
            &mut copy,
        )?;
        Ok(copy)
    }

    #[inline(always)]
    fn space_of(&self, array: &Array<'_>) -> PyResult<MemorySpace> {
        match self.target.space {
            space if space.device == array.device => Ok(space),
            space => Err(PyValueError::new_err(format!(
                "arrays are on different devices: {} and {}",
                space.device, array.device
            ))),
        }
    }

    /// Planning takes locks, so it keeps the GIL. A `fork` on another thread then cannot leave one held.
    #[inline(always)]
    fn maybe_release<T: Send>(&self, is_large: bool, run: impl FnOnce() -> T + Send) -> T {
        if is_large { self.py.detach(run) } else { run() }
    }
}

fn meet(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

fn size(dtype: DType, layout: &DynLayout) -> usize {
    layout.shape().iter().fold(dtype.size(), |bytes, &extent| bytes.saturating_mul(extent))
}

/// A region with no reduction broadcasts its outputs to one shape, which NumPy would not.
fn check_shapes(region: &ElementwiseRegion, plan: &Plan, operands: &[&Operand<'_>]) -> PyResult<()> {
    let inputs = Vec::from_iter(
        operands.iter().filter_map(|operand| operand.array()).map(|array| array.layout.shape()),
    );
    let shapes = region.output_shapes(&inputs).raise()?;
    if !shapes.iter().zip(plan.output_layouts()).all(|(shape, (_, layout))| shape == layout.shape()) {
        return Err(PyValueError::new_err(format!(
            "a function with no reduction must give results of one shape, not {shapes:?}"
        )));
    }
    Ok(())
}
