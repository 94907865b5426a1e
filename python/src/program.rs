//! The region of an op or of a traced function, for operands of certain dtypes and ranks.
//!
//! A region keeps each reduced axis with an extent of 1, where NumPy drops it by default. So each value has a set of the
//! axes that Python sees, and one that is dropped is only hidden.

use pyo3::{exceptions::PyValueError, prelude::*};
use skudo::{DType, DynLayout, ElementwiseRegion, OpCategory, OpKind, RegionBuilder, TernaryKind};
use smallvec::SmallVec;

use crate::{Raise, array::number, call::Call};

/// An array's dtype and rank. A number has none.
pub type Form = Option<(DType, u8)>;

pub struct Program {
    pub region: ElementwiseRegion,
    /// The operand that each of the region's inputs is. One that no result depends on is left out.
    pub operands: Vec<usize>,
    pub outputs: Vec<Visible>,
    /// Whether the function returns a tuple.
    pub is_tuple: bool,
}

/// The axes of an op that reduces, and whether it keeps them. `None` is all.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Along {
    pub axes: Option<SmallVec<[isize; 2]>>,
    pub keepdims: bool,
}

/// Bit `n` marks the axis that lies `n` before the last.
#[derive(Clone, Copy, Default)]
pub struct Visible(u16);

impl Visible {
    fn of(form: Form) -> Self {
        Self(form.map_or(0, |(_, rank)| (1 << rank) - 1))
    }

    /// How far from the last each is, outermost first.
    fn depths(self) -> impl Iterator<Item = usize> + Clone {
        (0..u16::BITS as usize).rev().filter(move |depth| self.0 >> depth & 1 != 0)
    }

    /// Those of a result, if its operands line up as NumPy's would.
    fn with(self, other: Self) -> PyResult<Self> {
        let (fewer, more) = (self.0.min(other.0), self.0.max(other.0));
        if more & ((fewer + 1).next_power_of_two() - 1) != fewer {
            return Err(PyValueError::new_err(
                "pass keepdims=True to a reduction whose result meets a value with other axes",
            ));
        }
        Ok(Self(more))
    }

    /// The axes as a region names them, and what the op leaves visible.
    fn reduce(self, op: OpKind, Along { axes, keepdims }: &Along) -> PyResult<(Option<Vec<isize>>, Self)> {
        let depths = Vec::from_iter(self.depths());
        let depth = |&axis: &isize| {
            let place = usize::try_from(if axis < 0 { axis + depths.len() as isize } else { axis });
            let depth = place.ok().and_then(|place| depths.get(place).copied());
            depth.ok_or_else(|| {
                PyValueError::new_err(format!("axis {axis} is out of range for {} axes", depths.len()))
            })
        };
        let reduced =
            axes.as_ref().map(|axes| axes.iter().map(depth).collect::<PyResult<Vec<_>>>()).transpose()?;
        let dropped = reduced.as_ref().unwrap_or(&depths).iter().fold(0, |set, depth| set | 1 << depth);
        let keeps = *keepdims || op.category() != OpCategory::Reduction;
        let axes = reduced.map(|depths| depths.iter().map(|&depth| -1 - depth as isize).collect());
        Ok((axes, if keeps { self } else { Self(self.0 & !dropped) }))
    }

    /// The shape that Python sees, of the region's.
    pub fn shape(self, whole: &[usize]) -> SmallVec<[usize; 8]> {
        self.depths().map(|depth| whole.len().checked_sub(depth + 1).map_or(1, |axis| whole[axis])).collect()
    }

    /// Gives an array of Python's the hidden axes too.
    #[inline]
    pub fn restore(self, layout: &mut DynLayout) -> PyResult<()> {
        if (self.0 + 1).is_power_of_two() {
            return Ok(());
        } else if layout.shape().len() != self.0.count_ones() as usize {
            let (rank, shape) = (self.0.count_ones(), layout.shape());
            return Err(PyValueError::new_err(format!(
                "the result has {rank} axes, but the output's shape is {shape:?}"
            )));
        }
        let mut own = layout.axes().iter();
        let axis = |depth| if self.0 >> depth & 1 != 0 { own.next() } else { None }.unwrap_or((1, 0));
        let (shape, strides): (Vec<_>, Vec<_>) = (0..=self.0.ilog2()).rev().map(axis).unzip();
        drop(own);
        DynLayout::new(&shape, &strides).raise().map(|whole| *layout = whole)
    }
}

/// What `_trace.py` records. A step names its operands by their places.
#[derive(FromPyObject)]
enum Step<'py> {
    Apply(Bound<'py, Call>, Vec<usize>),
    Number((Bound<'py, PyAny>,)),
    Operand(usize),
}

/// The array whose dtype the op computes in. A number is not one, and nor is `where`'s condition.
pub fn leading_array<T>(op: OpKind, operands: &[Option<T>]) -> Option<&T> {
    operands.iter().skip(usize::from(op == TernaryKind::Where.into())).flatten().next()
}

fn reduces(op: OpKind) -> bool {
    matches!(op, OpKind::Reduce(_) | OpKind::Row(_))
}

impl Program {
    /// It is the op's SKU, so a GPU has nothing to compile.
    pub fn of_op(op: OpKind, along: &Along, forms: &[Form]) -> PyResult<Self> {
        let &(dtype, _) = leading_array(op, forms).ok_or_else(|| {
            PyValueError::new_err(format!("{} needs an array, to know its dtype", op.name()))
        })?;
        let mut region = ElementwiseRegion::of(op, dtype).raise()?;
        let mut visible =
            forms.iter().try_fold(Visible::default(), |all, &form| all.with(Visible::of(form)))?;
        if reduces(op) {
            let axes;
            (axes, visible) = visible.reduce(op, along)?;
            region = region.over(axes.as_deref()).raise()?;
        }
        Ok(Self { region, operands: (0..forms.len()).collect(), outputs: vec![visible], is_tuple: false })
    }

    /// `trace` gives the steps for some dtypes, those that are results, and whether they are a tuple.
    pub fn of_trace(trace: &Bound<'_, PyAny>, forms: &[Form]) -> PyResult<Self> {
        let dtypes = Vec::from_iter(forms.iter().map(|form| form.map(|(dtype, _)| dtype.name())));
        let (steps, results, is_tuple): (Vec<Step<'_>>, Vec<usize>, bool) =
            trace.call1((dtypes,))?.extract()?;
        let (builder, mut values, mut operands) = (RegionBuilder::new(), Vec::new(), Vec::new());
        for step in steps {
            values.push(match step {
                Step::Number((value,)) => (builder.constant(number(&value)?), Visible::default()),
                Step::Operand(operand) => {
                    operands.push(operand);
                    let form = forms[operand];
                    (
                        form.map_or_else(|| builder.scalar(), |(dtype, _)| builder.input(dtype)),
                        Visible::of(form),
                    )
                }
                Step::Apply(call, own) => {
                    let (op, along) = call.get().op()?;
                    let (own, axes): (Vec<_>, Vec<_>) = own.iter().map(|&place| values[place]).unzip();
                    let visible = axes.into_iter().try_fold(Visible::default(), Visible::with)?;
                    if reduces(op) {
                        let (axes, visible) = visible.reduce(op, along)?;
                        (builder.apply_over(op, axes.as_deref(), &own), visible)
                    } else {
                        (builder.apply(op, &own), visible)
                    }
                }
            });
        }
        let (results, outputs): (Vec<_>, _) = results.iter().map(|&place| values[place]).unzip();
        Ok(Self { region: builder.finish(&results).raise()?, operands, outputs, is_tuple })
    }
}
