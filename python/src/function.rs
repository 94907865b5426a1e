//! What Python calls: an op of the registry, or a fused function. This reads the arguments.

use pyo3::{
    PyTraverseError, PyVisit,
    exceptions::PyTypeError,
    prelude::*,
    sync::PyOnceLock,
    types::{PyFloat, PyTuple},
};
use skudo::{OpCategory, OpKind, ReduceKind};
use skudo_sku::recent::Recent;
use smallvec::{SmallVec, smallvec};

use crate::{
    array::{is_plain, named_dtype},
    call::{Call, Key},
    program::{Along, Program},
};

pub type Objects<'py> = SmallVec<[Bound<'py, PyAny>; 4]>;

#[pyclass(frozen, dict, weakref, module = "skudo")]
pub struct Function {
    pub body: Body,
    pub programs: Recent<Key, std::sync::Arc<Program>>,
}

pub enum Body {
    Op(OpKind),
    /// Gives the steps for some dtypes, as [`Program::of_trace`] reads them.
    Traced(Py<PyAny>),
}

/// An argument that follows an op's operands, by place or by name.
#[derive(Clone, Copy, PartialEq)]
enum Setting {
    Axis,
    Keepdims,
    Eps,
    Ddof,
    Dtype,
}

impl Setting {
    const ALL: [Self; 5] = [Self::Axis, Self::Keepdims, Self::Eps, Self::Ddof, Self::Dtype];

    /// Those that an op takes. The first may be given by place.
    fn of(op: OpKind) -> &'static [Self] {
        match (op, op.category()) {
            (OpKind::Reduce(ReduceKind::Var), _) => &[Self::Axis, Self::Keepdims, Self::Ddof],
            (_, OpCategory::Reduction) => &[Self::Axis, Self::Keepdims],
            (_, OpCategory::Softmax) => &[Self::Axis],
            (_, OpCategory::Normalization) => &[Self::Eps],
            (_, OpCategory::Cast) => &[Self::Dtype],
            _ => &[],
        }
    }

    fn name(self) -> &'static str {
        ["axis", "keepdims", "eps", "ddof", "dtype"][self as usize]
    }
}

const EPS: f64 = 1e-5;

/// The names of an op's operands.
fn operand_names(op: OpKind) -> SmallVec<[&'static str; 4]> {
    let names = if matches!(op, OpKind::Row(_)) { ["x", "weight", "bias"] } else { ["a", "b", "c"] };
    let extras = [op.takes_weight().then_some("weight"), matches!(op, OpKind::Gradient(_)).then_some("dy")];
    names.into_iter().take(op.operands()).chain(extras.into_iter().flatten()).collect()
}

/// Each op's name, function, operands and settings. Every cast has one name, and so has every bitcast.
#[pyfunction]
pub fn functions() -> Vec<(&'static str, Function, Vec<&'static str>, Vec<&'static str>)> {
    let mut ops = Vec::from_iter(OpKind::all());
    ops.dedup_by_key(|op| op.name());
    let describe = |op: OpKind| {
        let settings = Setting::of(op).iter().map(|setting| setting.name()).collect();
        (
            op.name(),
            Function { body: Body::Op(op), programs: Recent::new() },
            operand_names(op).to_vec(),
            settings,
        )
    };
    ops.into_iter().map(describe).collect()
}

#[pymethods]
impl Function {
    #[staticmethod]
    fn _traced(tracer: Py<PyAny>) -> Self {
        Self { body: Body::Traced(tracer), programs: Recent::new() }
    }

    #[pyo3(signature = (*args, out = None, axis = Given(None), keepdims = Given(None), eps = Given(None), ddof = Given(None), dtype = Given(None)))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keywords")]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        args: &Bound<'py, PyTuple>,
        out: Option<Bound<'py, PyAny>>,
        axis: Given<'py>,
        keepdims: Given<'py>,
        eps: Given<'py>,
        ddof: Given<'py>,
        dtype: Given<'py>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut operands = Objects::from_iter(args);
        let call = read(this, &mut operands, [axis.0, keepdims.0, eps.0, ddof.0, dtype.0])?;
        let outs = match out {
            None => Objects::new(),
            Some(out) => out.cast::<PyTuple>().map_or_else(|_| smallvec![out.clone()], Objects::from_iter),
        };
        if operands.iter().chain(&outs).all(is_plain) {
            return call.run_on(this.py(), &operands, &outs, None, 0);
        }
        static FOREIGN: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        FOREIGN.import(this.py(), "skudo._foreign", "call")?.call1((call, operands.to_vec(), outs.to_vec()))
    }

    /// It is pickled by its name, as Python's own functions are.
    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        this.getattr("__name__")
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        Ok(format!("<skudo function {}>", this.getattr("__name__").or_else(|_| this.getattr("__wrapped__"))?))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        if let Body::Traced(tracer) = &self.body { visit.call(tracer) } else { Ok(()) }
    }
}

/// A keyword's value. Unlike with an `Option`, `axis=None` differs from no `axis`.
struct Given<'py>(Option<Bound<'py, PyAny>>);

impl<'py> FromPyObject<'_, 'py> for Given<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(Some(object.to_owned())))
    }
}

/// Takes the settings off the arguments, and adds those that are numbers to the operands.
#[inline(always)]
fn read<'py>(
    function: &Bound<'py, Function>,
    operands: &mut Objects<'py>,
    mut given: [Option<Bound<'py, PyAny>>; Setting::ALL.len()],
) -> PyResult<Call> {
    let mut op = if let Body::Op(op) = function.get().body { Some(op) } else { None };
    let (name, settings) = op.map_or(("a fused function", &[][..]), |op| (op.name(), Setting::of(op)));
    if let Some(names) = op.map(operand_names).filter(|names| names.len() != operands.len()) {
        match settings.first().map(|&first| &mut given[first as usize]) {
            Some(first @ None) if operands.len() == names.len() + 1 => *first = operands.pop(),
            _ => {
                return Err(PyTypeError::new_err(format!(
                    "{name} takes the operands ({})",
                    names.join(", ")
                )));
            }
        }
    }
    if let Some(other) =
        Setting::ALL.iter().find(|&own| given[*own as usize].is_some() && !settings.contains(own))
    {
        return Err(PyTypeError::new_err(format!("{name} takes no {}", other.name())));
    }
    let mut along = Along::default();
    if matches!(op, Some(OpKind::Row(_))) {
        along.axes = Some(smallvec![-1]);
    }
    let number = |default| PyFloat::new(function.py(), default).into_any();
    for &setting in settings {
        match (setting, given[setting as usize].take()) {
            (Setting::Axis, Some(axis)) if axis.is_none() => along.axes = None,
            (Setting::Axis, Some(axis)) => {
                let axes = axis.extract().map(|one| vec![one]).or_else(|_| axis.extract::<Vec<isize>>());
                along.axes = Some(
                    axes.map_err(|_| PyTypeError::new_err("axis must be an int, a tuple of them or None"))?
                        .into(),
                );
            }
            (Setting::Keepdims, Some(keepdims)) => along.keepdims = keepdims.is_truthy()?,
            (Setting::Eps, eps) => operands.push(eps.unwrap_or_else(|| number(EPS))),
            (Setting::Ddof, ddof) => operands.push(ddof.unwrap_or_else(|| number(0.0))),
            (Setting::Dtype, dtype) => {
                let to = named_dtype(
                    &dtype.ok_or_else(|| PyTypeError::new_err(format!("{name} needs a dtype")))?,
                )?;
                op = Some(if matches!(op, Some(OpKind::Cast(_))) {
                    OpKind::Cast(to)
                } else {
                    OpKind::Bitcast(to)
                });
            }
            (Setting::Axis | Setting::Keepdims, None) => {}
        }
    }
    Ok(Call { function: function.clone().unbind(), op, along })
}
