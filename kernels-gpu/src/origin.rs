use std::sync::Arc;

use skudo_graph::{Graph, Sku, shapes::Settled};
use skudo_ops::{BASIC_OPS, skus};

use crate::shapes::{Dialect, Kernel, LoopShape};

/// What a kernel computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// A built-in SKU, by its place. Its usual shapes are in the archive.
    Sku(usize),
    /// Any other graph. It is printed when it is first needed.
    Region(Arc<Graph>),
    /// A host's module, by its address.
    Module(usize),
}

impl Origin {
    /// That of a graph, which may be a SKU's.
    pub fn of(sku: Option<&Sku>, graph: &Arc<Graph>) -> Self {
        sku.and_then(|sku| sku.built_in).map_or_else(|| Self::Region(graph.clone()), Self::Sku)
    }

    /// What its kernel of one shape is called, in its module and in a profiler.
    pub fn name(&self, shape: LoopShape) -> String {
        let what = match *self {
            Self::Sku(index) => format!("{}_{}", skus()[index].0, skus()[index].1.spec.dtype),
            Self::Region(_) | Self::Module(_) => "region".to_owned(),
        };
        format!("skudo_{what}_{shape}").replace(' ', "_")
    }

    /// Records its kernel of one shape.
    pub fn record(&self, shape: LoopShape, dialect: Dialect) -> Kernel {
        match self {
            Self::Sku(index) if shape == LoopShape::WholeRows => {
                let graph = &skus()[*index].1.graph;
                let settled = Settled::new("", graph, &vec![&[1][..]; graph.inputs.len()], BASIC_OPS);
                Kernel::new(&settled.expect("every SKU takes a row of one element").graph, shape, dialect)
            }
            Self::Sku(index) => Kernel::new(&skus()[*index].1.graph, shape, dialect),
            Self::Region(graph) => Kernel::new(graph, shape, dialect),
            Self::Module(_) => unreachable!("a host's module comes compiled"),
        }
    }
}
