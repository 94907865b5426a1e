//! A gradient pass. Without a sum it is a plain region.

use skudo_ops::{GradientKind, gradient::Term, region::Number};
use skudo_sku::{
    DType, MAX_TENSORS, Result,
    backend::{GradientPass, Kernel, Launch, Slot, Update},
    graph::Node,
};

use super::{
    Region,
    summing::{Sum, Summing},
};
use crate::catalog::Catalog;

const DY: usize = GradientPass::DY;
const DA: usize = GradientPass::DA;
/// A gradient's region reads `a`, `b`, `dy`, and the old `da` and `db`.
const INPUTS: usize = 5;
/// Enough for the longest of those regions.
const MOST_NUMBERS: usize = 32;

pub fn gradient(
    kind: GradientKind,
    dtype: DType,
    pass: &GradientPass,
    catalog: &'static Catalog,
    threads: usize,
) -> Result<Box<dyn Kernel>> {
    let mut terms = pass.updates.map(Term::Applied);
    if let Some(side) = pass.summed {
        terms[side] = Term::Raw;
    }
    // Where the terms are `dy` itself, and lie in rows, they are summed from there.
    let is_dy =
        |side| kind.passes_dy_to(side) && dtype == dtype.compute() && pass.nest.axes()[0].strides[DY] == 1;
    let from_dy = pass.summed.is_some_and(is_dy);
    let terms =
        terms.map(|term| if from_dy && term == Term::Raw { Term::Applied(Update::Skip) } else { term });
    let outputs: Vec<_> =
        (0..2).filter(|&side| terms[side] != Term::Applied(Update::Skip)).map(|side| DA + side).collect();
    let region = (!outputs.is_empty()).then(|| kind.region(dtype, terms)).transpose()?;
    let graph = region.as_ref().map(|region| region.parts().0);

    let is_read = |input| {
        graph.is_some_and(|graph| graph.last_reader(Node::Input(input)).is_some()) || (from_dy && input == DY)
    };
    let mut routes: Vec<_> = (0..INPUTS)
        .map(|input| is_read(input).then_some(input))
        .chain(outputs.into_iter().map(Some))
        .collect();
    let numbers = region.as_ref().map_or(Vec::new(), |region| region.parts().1.to_vec());
    let work: Box<dyn Kernel> = match (pass.summed, graph) {
        (None, Some(graph)) => {
            Box::new(Region::new(graph, &pass.nest.project(&routes, INPUTS), catalog, threads))
        }
        (side, _) => {
            let side = side.unwrap_or_default();
            routes.extend(from_dy.then_some(Some(DA + side)));
            let summed = routes.iter().rposition(|&route| route == Some(DA + side)).unwrap_or_default();
            let nest = pass.nest.project(&routes, INPUTS);
            routes.push(Some(GradientPass::WORKSPACE));
            let sum = Sum { dtype, update: pass.updates[side], operand: summed, from_dy };
            Box::new(Summing::new(sum, graph.map(|graph| &**graph), &nest, catalog, threads)?)
        }
    };
    Ok(Box::new(Routed { work, routes, numbers }))
}

/// Gives a region its operands and numbers, from a pass's.
struct Routed {
    work: Box<dyn Kernel>,
    routes: Vec<Option<usize>>,
    numbers: Vec<Number>,
}

impl Kernel for Routed {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let (mut operands, mut numbers) = ([Slot::UNUSED; MAX_TENSORS], [0; MOST_NUMBERS]);
        for (operand, route) in operands.iter_mut().zip(&self.routes) {
            *operand = route.map_or(Slot::UNUSED, |route| launch.operands[route]);
        }
        for (bits, number) in numbers[..self.numbers.len()].iter_mut().zip(&self.numbers) {
            *bits = if let Number::Constant(constant) = *number { constant } else { launch.numbers[0] };
        }
        // SAFETY: the same operands, in the order of the nest that the work was made for.
        unsafe {
            self.work.launch(&Launch {
                operands: &operands[..self.routes.len()],
                numbers: &numbers,
                ..*launch
            })
        }
    }

    fn workspace_bytes(&self) -> usize {
        self.work.workspace_bytes()
    }

    fn loop_shape(&self) -> String {
        self.work.loop_shape()
    }

    fn source(&self) -> String {
        self.work.source()
    }
}
