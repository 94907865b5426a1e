//! Loads the kernel of each group. Groups that differ only in their tensors and numbers share one.

use std::{collections::HashMap, sync::Arc};

use skudo_graph::{
    Graph,
    backend::{Backend, Kernel},
};
use skudo_plans::{
    ElementwiseRegion, RegionBuilder,
    plan::kernel_for,
    registry::{Number, definition, find_on},
};
use skudo_sku::{Axes, Result};

use super::{
    flow::{Flow, Node, ValueIndex},
    fuse::{Group, Room},
};
use crate::{IrError, growth};

/// A group with its kernel, and what to launch that with.
pub struct Loaded {
    pub group: Group,
    pub kernel: Arc<dyn Kernel>,
    pub operands: Vec<Argument>,
    pub numbers: Vec<u64>,
}

#[derive(Clone, Copy)]
pub enum Argument {
    Value(ValueIndex),
    Bits(u64),
}

pub fn load(backend: &dyn Backend, flow: &Flow<'_>, most_nodes: usize) -> Result<Vec<Loaded>, IrError> {
    let room =
        Room { nodes: most_nodes, tensors: backend.most_tensors().min(skudo_sku::limits::MAX_TENSORS) };
    let mut loader = Loader { backend, flow, kernels: HashMap::new() };
    let (mut launches, mut start) = (Vec::new(), 0);
    while let Some(first) = flow.nodes.get(start) {
        let group = Group::longest(flow, start, room);
        start = group.nodes.end;
        let loaded = if group.nodes.len() == 1 { loader.single(group) } else { loader.fused(group) };
        loaded
            .and_then(|loaded| growth::push(&mut launches, loaded))
            .map_err(|error| first.site.refuse(error))?;
    }
    Ok(launches)
}

/// What a kernel computes, and its tensors' places among the flow's layouts. A number has none.
type Key = (Arc<Graph>, Vec<Option<usize>>);

struct Loader<'a> {
    backend: &'a dyn Backend,
    flow: &'a Flow<'a>,
    kernels: HashMap<Key, Arc<dyn Kernel>>,
}

impl Loader<'_> {
    /// One node runs its SKU, which needs no compiling.
    fn single(&mut self, group: Group) -> Result<Loaded> {
        let node @ Node { op, lhs, number, out, .. } = &self.flow.nodes[group.nodes.start];
        let (region, sku) = find_on(self.backend, *op, self.flow.values[*lhs].dtype)?;
        let bits = number.map(|number| number.to_bits(sku.spec.scalar)).transpose()?;
        let operands =
            node.reads().map(Argument::Value).chain(bits.map(Argument::Bits)).chain([Argument::Value(*out)]);
        self.load(group, region, operands.collect())
    }

    fn fused(&mut self, group: Group) -> Result<Loaded> {
        let (region, operands) = (region(self.flow, &group)?, group.tensors().map(Argument::Value).collect());
        self.load(group, &region, operands)
    }

    fn load(&mut self, group: Group, region: &ElementwiseRegion, operands: Vec<Argument>) -> Result<Loaded> {
        let (flow, own) = (self.flow, definition(region));
        let layout = |operand: &Argument| {
            if let Argument::Value(value) = *operand { Some(flow.values[value].layout) } else { None }
        };
        let key: Key = (own.graph.clone(), operands.iter().map(layout).collect());
        let kernel = match self.kernels.get(&key) {
            Some(kernel) => kernel.clone(),
            None => {
                let axes: Vec<_> = key
                    .1
                    .iter()
                    .map(|layout| layout.map_or(Axes::SCALAR, |at| flow.layouts[at].axes()))
                    .collect();
                let kernel = Arc::from(kernel_for(self.backend, region, &axes)?);
                growth::reserve(&mut self.kernels)?.entry(key).or_insert(kernel).clone()
            }
        };
        let bits = |number: &Number| match *number {
            Number::Constant(bits) => bits,
            Number::Parameter(..) => unreachable!("a program's numbers are all constants"),
        };
        Ok(Loaded { group, kernel, operands, numbers: own.numbers.iter().map(bits).collect() })
    }
}

fn region(flow: &Flow<'_>, group: &Group) -> Result<ElementwiseRegion> {
    let builder = RegionBuilder::new();
    let inputs = group.reads.iter().map(|&value| (value, builder.input(flow.values[value].dtype)));
    let mut built: HashMap<_, _> = inputs.collect();
    for node in &flow.nodes[group.nodes.clone()] {
        let number = node.number.map(|number| builder.constant(number));
        let operands: Vec<_> = node.reads().map(|value| built[&value]).chain(number).collect();
        built.insert(node.out, builder.apply(node.op, &operands));
    }
    builder.finish(&group.writes.iter().map(|value| built[value]).collect::<Vec<_>>())
}
