use std::sync::Arc;

use skudo_graph::{Graph, Over, Sku, shapes::Settled};
use skudo_ops::{
    BASIC_OPS, BinaryCmpKind,
    comparison::{equivalent_number, fixed_answer},
};
use skudo_sku::{
    DType, Error, OpCategory, Result, Scalar, expect_count,
    limits::{MAX_NUMBERS, MAX_RANK},
};

use crate::axes::IntoAxes;

/// Steps that run in one pass over memory, and give the bits that they would one by one. Clones are cheap.
///
/// A [`RegionBuilder`](crate::RegionBuilder) makes one. It has dtypes but no shapes and no device, so one region serves
/// many plans.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ElementwiseRegion(pub(crate) Arc<Definition>);

/// A graph, and how a run's inputs reach it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Definition {
    /// What is computed.
    pub graph: Arc<Graph>,
    /// What a run passes.
    pub parameters: Vec<Parameter>,
    /// One for each of the graph's.
    pub numbers: Vec<Number>,
    /// The SKU that it is, if any.
    pub sku: Option<&'static Sku>,
}

/// The inside of a region.
pub fn definition(region: &ElementwiseRegion) -> &Definition {
    &region.0
}

impl Definition {
    /// For a graph whose numbers follow its inputs, or in a gradient come before `dy`.
    pub(crate) fn of_sku(sku: Option<&'static Sku>, graph: Arc<Graph>) -> Self {
        let mut parameters: Vec<_> = graph.inputs.iter().copied().map(Parameter::Tensor).collect();
        let first =
            parameters.len() - usize::from(sku.is_some_and(|sku| sku.category == OpCategory::Gradient));
        parameters.splice(first..first, graph.numbers.iter().map(|_| Parameter::Scalar));
        let numbers =
            (first..).take(graph.numbers.len()).map(|place| Number::Parameter(place, Usage::Plain)).collect();
        Self { graph, parameters, numbers, sku }
    }

    /// The same, with every reduction over these axes.
    pub(crate) fn over(&self, axes: Over) -> Self {
        let mut graph = Graph::clone(&self.graph);
        graph.reduce_over(axes);
        Self { graph: Arc::new(graph), ..self.clone() }
    }

    /// The same for inputs of these shapes, with a [`Settled`] graph, and the shape of each output.
    pub(crate) fn settled(&self, inputs: &[&[usize]]) -> Result<(Self, Vec<Vec<usize>>)> {
        let Settled { graph, counts, outputs } = Settled::new(self.name(), &self.graph, inputs, BASIC_OPS)?;
        if graph.numbers.len() > MAX_NUMBERS {
            return Err(Error::RegionLimit { what: "numbers", limit: MAX_NUMBERS });
        }
        let mut settled = Self { graph: Arc::new(graph), ..self.clone() };
        settled.numbers.extend(counts.into_iter().map(Number::Constant));
        Ok((settled, outputs))
    }

    /// What errors call it.
    pub(crate) fn name(&self) -> &'static str {
        self.sku.map_or("the region", |sku| sku.spec.name)
    }
}

impl From<Definition> for ElementwiseRegion {
    fn from(definition: Definition) -> Self {
        Self(Arc::new(definition))
    }
}

/// What a run passes for one of a region's inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Parameter {
    /// A tensor, which broadcasts to the outputs.
    Tensor(DType),
    /// A tensor of one element.
    Single(DType),
    /// A number.
    Scalar,
}

/// Where one of a graph's numbers gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
    /// What a run passes for each input, in order.
    pub fn inputs(&self) -> &[Parameter] {
        &self.0.parameters
    }

    /// The dtype of each output, in order.
    pub fn outputs(&self) -> impl Iterator<Item = DType> {
        self.0.graph.tensors().skip(self.0.graph.inputs.len())
    }

    /// The same region, with every reduction and row op over these axes.
    pub fn over(&self, axes: impl IntoAxes) -> Result<Self> {
        Ok(self.0.over(axes.into_axes()?).into())
    }

    /// The shape of each output's value, given those of the [`input`](crate::RegionBuilder::input)s. A reduction leaves each
    /// of its axes with an extent of 1.
    pub fn output_shapes(&self, inputs: &[&[usize]]) -> Result<Vec<Vec<usize>>> {
        let tensors = self.inputs().iter().filter(|parameter| matches!(parameter, Parameter::Tensor(_)));
        expect_count(self.0.name(), "input shapes", tensors.count(), inputs.len())?;
        if let Some(rank) = inputs.iter().map(|shape| shape.len()).find(|&rank| rank > MAX_RANK) {
            return Err(Error::Rank { rank });
        }
        let mut given = inputs.iter().copied();
        let shape = |parameter: &Parameter| match parameter {
            Parameter::Tensor(_) => given.next(),
            Parameter::Single(_) => Some(&[][..]),
            Parameter::Scalar => None,
        };
        Ok(self.0.settled(&self.inputs().iter().filter_map(shape).collect::<Vec<_>>())?.1)
    }

    /// How many steps are left once repeated and unused ones are dropped.
    pub fn steps(&self) -> usize {
        self.0.graph.steps.len()
    }
}
