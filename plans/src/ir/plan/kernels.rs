//! Loads the kernel of each group. Groups that differ only in their tensors and numbers share one.

use std::{collections::HashMap, hash::Hash, sync::Arc};

use skudo_ops::{
    OpKind,
    region::{ElementwiseRegion, Number, RegionBuilder},
};
use skudo_sku::{
    DynLayout, MAX_TENSORS, MatmulNest, OUT, Result, SkuIndex,
    backend::{Backend, Kernel},
    graph::Graph,
};

use super::{
    flow::{Flow, Node, ValueIndex},
    fuse::{Group, Room},
};
use crate::{
    ir::{IrError, growth},
    plan::select::{Loops, find_sku},
};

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
    let room = Room { nodes: most_nodes, tensors: backend.most_tensors() };
    let mut loader = Loader { backend, flow, skus: HashMap::new(), regions: HashMap::new() };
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

type Kernels<Key> = HashMap<Key, Arc<dyn Kernel>>;

/// Kernels are found by what they compute, and by their tensors' places among the flow's layouts.
struct Loader<'a> {
    backend: &'a dyn Backend,
    flow: &'a Flow<'a>,
    skus: Kernels<(SkuIndex, [Option<usize>; 3])>,
    regions: Kernels<(Arc<Graph>, Vec<usize>)>,
}

impl Loader<'_> {
    /// One node runs its SKU, which needs no compiling.
    fn single(&mut self, group: Group) -> Result<Loaded> {
        let Self { backend, flow, .. } = *self;
        let Node { op, lhs, rhs, number, out, .. } = flow.nodes[group.nodes.start];
        let dtype = flow.values[lhs].dtype;
        let (index, sku) = find_sku(backend, op, dtype)?;
        let tensors = [Some(lhs), rhs, Some(out)];
        let layouts = tensors.map(|value| Some(flow.values[value?].layout));
        let kernel = cached(&mut self.skus, (index, layouts), |_| {
            let axes = layouts.map(|layout| layout.map_or(&DynLayout::SCALAR, |at| &flow.layouts[at]).axes());
            if op == OpKind::Matmul {
                return backend.prepare_matmul(index, &MatmulNest::new(axes)?);
            }
            backend.prepare(index, &Loops::new(sku.name, &axes, &[dtype, dtype, sku.dtype.output], OUT)?.nest)
        })?;
        let bits = number.map_or(Ok(0), |number| number.to_bits(sku.scalar))?;
        let operands = tensors.map(|value| value.map_or(Argument::Bits(bits), Argument::Value)).to_vec();
        // A SKU's one number is lerp's weight.
        Ok(Loaded { group, kernel, operands, numbers: vec![0] })
    }

    fn fused(&mut self, group: Group) -> Result<Loaded> {
        let Self { backend, flow, .. } = *self;
        let region = region(flow, &group)?;
        let (graph, numbers) = region.parts();
        let layouts = group.tensors().map(|value| flow.values[value].layout).collect();
        let kernel = cached(&mut self.regions, (graph.clone(), layouts), |(_, layouts)| {
            let axes: Vec<_> = layouts.iter().map(|&at| flow.layouts[at].axes()).collect();
            let dtypes: Vec<_> = graph.tensors().collect();
            let loops = Loops::<MAX_TENSORS>::new("the region", &axes, &dtypes, group.reads.len())?;
            backend.prepare_region(graph, &loops.nest)
        })?;
        let bits = |number: &Number| match *number {
            Number::Constant(bits) => bits,
            Number::Parameter(..) => unreachable!("a program's numbers are all constants"),
        };
        let operands = group.tensors().map(Argument::Value).collect();
        Ok(Loaded { group, kernel, operands, numbers: numbers.iter().map(bits).collect() })
    }
}

fn cached<Key: Eq + Hash>(
    kernels: &mut Kernels<Key>,
    key: Key,
    prepare: impl FnOnce(&Key) -> Result<Box<dyn Kernel>>,
) -> Result<Arc<dyn Kernel>> {
    if let Some(kernel) = kernels.get(&key) {
        return Ok(kernel.clone());
    }
    let kernel = Arc::from(prepare(&key)?);
    Ok(growth::reserve(kernels)?.entry(key).or_insert(kernel).clone())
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
