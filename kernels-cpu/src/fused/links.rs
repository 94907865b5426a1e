//! Chooses the inner loop for each step of a graph, and one for two steps where the catalog has their chain.

use skudo_ops::{BinaryKind, OpKind, table::Chain};
use skudo_sku::{
    DType,
    graph::{Action, Graph, Node},
};

use crate::{catalog::Catalog, loops::InnerLoop};

/// One or two steps.
#[derive(Clone, Copy)]
pub struct Link {
    pub inner: &'static InnerLoop,
    pub operands: [Option<Node>; 3],
    /// The step whose result it gives.
    pub step: usize,
}

/// In an order that they can run in.
pub fn links(graph: &Graph, catalog: &'static Catalog) -> Vec<Link> {
    let mut uses = vec![0; graph.steps.len()];
    let operands = graph.steps.iter().flat_map(|step| step.operands.into_iter().flatten());
    for node in operands.chain(graph.outputs.iter().map(|&step| Node::Step(step))) {
        if let Node::Step(step) = node {
            uses[step] += 1;
        }
    }

    let mut links: Vec<Option<Link>> = Vec::with_capacity(graph.steps.len());
    for (step, own) in graph.steps.iter().enumerate() {
        let inner = match own.action {
            Action::Apply(row) => &catalog.loops[row],
            Action::Select => &catalog.selects[own.dtype.size().ilog2() as usize],
        };
        let chained = (0..2).find_map(|side| {
            let Some(Node::Step(earlier)) = own.operands[side] else { return None };
            let first = links[earlier].filter(|_| uses[earlier] == 1)?;
            let chain = Chain { first: kind_on_f32(first.inner)?, second: kind_on_f32(inner)?, side };
            let (_, inner) = catalog.chains.iter().find(|(known, _)| *known == chain)?;
            links[earlier] = None;
            Some(Link {
                inner,
                operands: [first.operands[0], first.operands[1], own.operands[1 - side]],
                step,
            })
        });
        links.push(chained.or(Some(Link { inner, operands: own.operands, step })));
    }
    links.into_iter().flatten().collect()
}

fn kind_on_f32(inner: &InnerLoop) -> Option<BinaryKind> {
    match inner.variant.map(|variant| (variant.op, variant.dtype)) {
        Some((OpKind::Binary(kind), DType::F32)) => Some(kind),
        _ => None,
    }
}
