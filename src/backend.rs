//! A host's own kernels and backends.
//!
//! [`register_kernel`] puts a tuned kernel under a SKU's key. A type that implements [`Backend`] becomes a device through
//! [`Device::from_backend`](crate::Device::from_backend). It gets each plan as a [`Job`]: a [`Graph`] over an
//! [`IterationSpace`]. [`Graph::program`] gives the graph's instructions, to print or to interpret.

pub use skudo_graph::{
    Action, Body, Combine, Derivative, Graph, Node, Op, OpSpec, Over, Reduction, Sku, Step,
    backend::{Address, AsBackend, Backend, Buffer, Configure, Job, Kernel, Launch, Module, RowFit, Slot},
};
pub use skudo_plans::registry::{HostKernel, register_kernel};
pub use skudo_sku::{Axis, IterationSpace, MatmulSpace};

/// The instructions of [`Graph::program`].
pub mod program {
    pub use skudo_graph::program::{
        Binary, Buffer, Comparison, Expr, Location, Program, Statement, Type, Unary, ValueId, Variable,
    };
}
