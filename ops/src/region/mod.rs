//! Fused regions: many elementwise steps, described once and run as one kernel.

mod builder;
mod draft;
mod value;

use std::sync::Arc;

pub use builder::RegionBuilder;
use skudo_sku::{DType, Result, Scalar, graph::Graph};
pub use value::{IntoValue, Value};

use crate::{
    BinaryCmpKind, OpKind,
    comparison::{equivalent_number, fixed_answer},
};

/// Elementwise steps that run in one pass over memory, and give the bits that they would one by one.
///
/// A [`RegionBuilder`] makes one. It has dtypes but no shapes and no device, so one region serves many plans.
#[derive(Clone, Debug)]
pub struct ElementwiseRegion {
    graph: Arc<Graph>,
    parameters: Arc<[Parameter]>,
    numbers: Arc<[Number]>,
}

/// What a run passes for one of a region's inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// A tensor, which broadcasts to the outputs.
    Tensor(DType),
    /// A tensor of one element.
    Single(DType),
    /// A number.
    Scalar,
}

/// Where one of a graph's numbers gets its value.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// From the input at this place.
    Parameter(usize, Usage),
    /// It always has these bits.
    Constant(u64),
}

/// How a scalar input gives a number. A comparison of integers reads two, since its dtype may not hold the scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Usage {
    /// As it is.
    Plain,
    /// What `x` is compared with.
    Compared(BinaryCmpKind, DType),
    /// The bool that the result is combined with. It forces the comparison's fixed answer, or changes nothing.
    Overruling(BinaryCmpKind, DType),
}

impl Usage {
    /// The number for this value of the scalar.
    #[inline]
    pub fn number(self, scalar: Scalar) -> Scalar {
        match self {
            Self::Plain => scalar,
            Self::Compared(kind, dtype) => equivalent_number(kind, scalar, dtype).unwrap_or(Scalar::Int(0)),
            Self::Overruling(kind, dtype) => {
                (equivalent_number(kind, scalar, dtype).is_none() == fixed_answer(kind)).into()
            }
        }
    }
}

impl ElementwiseRegion {
    /// The region of one op on tensors. Lerp's weight follows them as a scalar.
    pub fn of(op: impl Into<OpKind>, dtype: DType) -> Result<Self> {
        let (op, region) = (op.into(), RegionBuilder::new());
        let mut operands: Vec<_> = (0..op.operands()).map(|_| region.input(dtype)).collect();
        operands.extend(op.takes_weight().then(|| region.scalar()));
        region.finish(&[region.apply(op, &operands)])
    }

    /// What a run passes for each input, in order.
    pub fn inputs(&self) -> &[Parameter] {
        &self.parameters
    }

    /// The dtype of each output, in order.
    pub fn outputs(&self) -> impl Iterator<Item = DType> {
        self.graph.tensors().skip(self.graph.inputs.len())
    }

    /// How many steps are left once repeated and unused ones are dropped.
    pub fn steps(&self) -> usize {
        self.graph.steps.len()
    }

    #[doc(hidden)]
    pub fn parts(&self) -> (&Arc<Graph>, &[Number]) {
        (&self.graph, &self.numbers)
    }
}

/// A number before it meets a dtype.
#[derive(Clone, Copy, Debug)]
enum Loose {
    Parameter(usize, Usage),
    Constant(Scalar),
}
