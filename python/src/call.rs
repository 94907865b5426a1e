//! A function with its settings, run on some operands.

use std::sync::Arc;

use pyo3::{
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
    types::PyTuple,
};
use skudo::{DType, OpKind, Parameter};
use smallvec::SmallVec;

use crate::{
    Raise,
    array::Operand,
    function::{Body, Function, Objects},
    launch::{Launch, Operands},
    program::{Along, Form, Program, leading_array},
};

/// All that a [`Program`] depends on.
pub type Key = (Option<OpKind>, Along, SmallVec<[Form; 8]>);

#[pyclass(frozen)]
pub struct Call {
    pub function: Py<Function>,
    /// A fused function has none.
    pub op: Option<OpKind>,
    pub along: Along,
}

#[pymethods]
impl Call {
    /// As a call on NumPy's arrays, but any may be a DLPack capsule. `allocate` takes a shape and a dtype's name, and gives a
    /// new array and what to write it through. `stream` is a GPU's.
    fn run<'py>(
        &self,
        py: Python<'py>,
        operands: Vec<Bound<'py, PyAny>>,
        outs: Vec<Bound<'py, PyAny>>,
        allocate: Option<Bound<'py, PyAny>>,
        stream: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        self.run_on(py, &operands, &outs, allocate.as_ref(), stream)
    }

    /// The gradient of each operand that is `wanted` and that a result depends on, and otherwise `None`.
    fn gradient<'py>(
        &self,
        py: Python<'py>,
        operands: Vec<Bound<'py, PyAny>>,
        dys: Vec<Bound<'py, PyAny>>,
        wanted: Vec<bool>,
        allocate: Option<Bound<'py, PyAny>>,
        stream: usize,
    ) -> PyResult<Vec<Option<Bound<'py, PyAny>>>> {
        let (count, mut own) = (operands.len(), Operands::new());
        read(&[operands, dys].concat(), &mut own)?;
        let program = self.program(py, self.op, &own[..count])?;
        let floats = program.region.outputs().zip(&program.outputs).filter(|(dtype, _)| dtype.is_float());
        for ((_, visible), dy) in floats.zip(&mut own[count..]) {
            if let Operand::Array(dy) = dy {
                visible.restore(&mut dy.layout)?;
            }
        }
        let launch = Launch::new(py, &own, allocate.as_ref(), stream)?;
        backward(&launch, &program, own.split_at(count), &wanted, &[])
    }

    /// The Python function that is fused, if this is one.
    #[getter]
    fn fused<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.op.is_none().then(|| self.function.bind(py).getattr("__wrapped__")).transpose()
    }

    /// The name of the result's dtype, given those of the operands. A number has none.
    fn result_dtype(&self, dtypes: Vec<Option<String>>) -> PyResult<Option<&'static str>> {
        let op = self.op()?.0;
        let dtype = leading_array(op, &dtypes).map(|name| name.parse::<DType>()).transpose().raise()?;
        Ok(dtype.or(matches!(op, OpKind::Cast(_)).then_some(DType::F32)).map(|dtype| op.output(dtype).name()))
    }
}

impl Call {
    pub fn op(&self) -> PyResult<(OpKind, &Along)> {
        Ok((self.op.ok_or_else(|| PyTypeError::new_err("a fused function is not an op"))?, &self.along))
    }

    #[inline]
    pub fn run_on<'py>(
        &self,
        py: Python<'py>,
        operands: &[Bound<'py, PyAny>],
        outs: &[Bound<'py, PyAny>],
        allocate: Option<&Bound<'py, PyAny>>,
        stream: usize,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut own = Operands::new();
        read(operands, &mut own)?;
        self.forward(&Launch::new(py, &own, allocate, stream)?, &own, outs)
    }

    fn forward<'py>(
        &self,
        launch: &Launch<'_, 'py>,
        operands: &[Operand<'py>],
        outs: &[Bound<'py, PyAny>],
    ) -> PyResult<Bound<'py, PyAny>> {
        let (mut results, is_tuple) = match self.op {
            Some(op @ (OpKind::Matmul | OpKind::WideMatmul(_))) => {
                (launch.product(op, operands, outs)?, false)
            }
            Some(OpKind::Gradient(kind)) => {
                let (inputs, dy) = operands.split_at(operands.len() - 1);
                let program = self.program(launch.py, Some(kind.op()), inputs)?;
                let wanted = Vec::from_iter(inputs.iter().map(|input| input.array().is_some()));
                let gradients = backward(launch, &program, (inputs, dy), &wanted, outs)?;
                let own = gradients.into_iter().take(kind.op().operands());
                (
                    own.map(|own| own.unwrap_or_else(|| launch.py.None().into_bound(launch.py))).collect(),
                    kind.op().operands() > 1,
                )
            }
            op => {
                let program = self.program(launch.py, op, operands)?;
                (launch.region(&program, operands, outs)?, program.is_tuple)
            }
        };
        if is_tuple { Ok(PyTuple::new(launch.py, results)?.into_any()) } else { Ok(results.remove(0)) }
    }

    #[inline]
    fn program(
        &self,
        py: Python<'_>,
        op: Option<OpKind>,
        operands: &[Operand<'_>],
    ) -> PyResult<Arc<Program>> {
        let form =
            |operand: &Operand<'_>| operand.array().map(|own| (own.dtype, own.layout.shape().len() as u8));
        let (function, key) =
            (self.function.get(), (op, self.along.clone(), operands.iter().map(form).collect()));
        function.programs.get_or_make(&key, || {
            match (&function.body, op) {
                (Body::Traced(tracer), _) => Program::of_trace(tracer.bind(py), &key.2),
                (&Body::Op(own), _) => Program::of_op(op.unwrap_or(own), &self.along, &key.2),
            }
            .map(Arc::new)
        })
    }
}

#[inline(always)]
fn read<'py>(objects: &[Bound<'py, PyAny>], operands: &mut Operands<'py>) -> PyResult<()> {
    objects.iter().try_for_each(|object| Operand::new(object).map(|operand| operands.push(operand)))
}

/// An item for each operand.
fn backward<'py>(
    launch: &Launch<'_, 'py>,
    program: &Program,
    (operands, dys): (&[Operand<'py>], &[Operand<'py>]),
    wanted: &[bool],
    outs: &[Bound<'py, PyAny>],
) -> PyResult<Vec<Option<Bound<'py, PyAny>>>> {
    if wanted.len() != operands.len() {
        return Err(PyValueError::new_err("each operand's gradient is wanted or not"));
    }
    let inputs = || program.operands.iter().copied().zip(program.region.inputs());
    let tensors = Vec::from_iter(
        inputs().filter(|(_, input)| **input != Parameter::Scalar).map(|(operand, _)| operand),
    );
    let is_wanted = Vec::from_iter(tensors.iter().map(|&operand| wanted[operand]));
    let mut gradients = vec![None; operands.len()];
    if is_wanted.contains(&true) {
        let inputs = Vec::from_iter(inputs().map(|(operand, _)| &operands[operand]).chain(dys));
        let results: Objects<'_> = launch.gradient(&program.region, &inputs, &is_wanted, outs)?;
        tensors
            .iter()
            .filter(|&&operand| wanted[operand])
            .zip(results)
            .for_each(|(&own, result)| gradients[own] = Some(result));
    }
    Ok(gradients)
}
