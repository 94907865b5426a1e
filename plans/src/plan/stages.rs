//! From a graph that may reduce to its launches: one that works through whole rows where the backend has that, and
//! otherwise one for each pass.

use std::sync::Arc;

use skudo_graph::{
    Graph, Shape, Sku,
    backend::{Backend, Job, Kernel, RowFit},
    passes::{Limits, Pass, Passes},
    reduction::padded,
    sequence::{Route, Sequence, Stage},
};
use skudo_ops::BASIC_OPS;
use skudo_sku::{
    Axes, Axis, DType, DynLayout, Error, IterationSpace, Result,
    limits::{MAX_OPERANDS, MAX_RANK},
};

use super::{
    binding::Binding,
    run::{Plan, Prepared},
};
use crate::registry::{has_own_kernel, prepare};

/// All that is worked out before a kernel is loaded.
pub(super) struct Stages<'a> {
    backend: &'a dyn Backend,
    binding: Binding,
    launches: Launches,
    /// The launch for runs that have no workspace, if the others need one.
    by_rows: Option<Launches>,
}

#[derive(Default)]
struct Launches {
    stages: Vec<Stage<Pending>>,
    shared_bytes: usize,
}

/// What a [`Job`] borrows.
struct Pending {
    graph: Arc<Graph>,
    space: IterationSpace,
    sku: Option<&'static Sku>,
    by_rows: bool,
}

impl Pending {
    fn job(&self) -> Job<'_> {
        let Self { ref graph, ref space, sku, by_rows } = *self;
        Job { graph, space, sku, batched: false, by_rows }
    }
}

/// Where a tensor of the graph lies.
pub(super) type Home = (Route, DynLayout);

impl<'a> Stages<'a> {
    /// For the binding's graph, which is settled. There is a home for each of its inputs and outputs.
    pub fn new(
        backend: &'a dyn Backend,
        mut binding: Binding,
        mut homes: Vec<Home>,
        is_gradient: bool,
    ) -> Result<Self> {
        let (graph, sku) = (binding.region.0.graph.clone(), binding.region.0.sku);
        let shapes: Vec<_> = homes.iter().map(|(_, layout)| padded(layout.shape())).collect();
        let limits = Limits { tensors: backend.most_tensors().min(MAX_OPERANDS), stores_last: !is_gradient };
        let first_output = graph.inputs.len();
        // Every other output is written before some input's last reading.
        let largest = |pass: &Pass| {
            let is_largest = |tensor: usize| {
                shapes[tensor] == pass.shape && shapes.iter().all(|own| fits(own, &pass.shape))
            };
            let outputs =
                pass.tensors[pass.graph.inputs.len()..].iter().filter(|&&tensor| tensor < shapes.len());
            outputs
                .filter(|&&tensor| is_largest(tensor))
                .fold(0, |set, tensor| set | 1 << (tensor - first_output))
        };

        let mut by_rows = None;
        if let Some(whole) =
            Pass::whole(&graph, &shapes).filter(|whole| whole.tensors.len() <= limits.tensors)
        {
            let (in_place, mut stage) = (largest(&whole), stage(whole, &homes)?);
            (stage.kernel.by_rows, stage.kernel.sku) = (true, sku.filter(|_| !is_gradient));
            let job = &stage.kernel.job();
            let fit = if has_own_kernel(backend, job)? { RowFit::Best } else { backend.row_fit(job) };
            let launches = Launches { stages: vec![stage], shared_bytes: 0 };
            if fit == RowFit::Best {
                binding.in_place &= in_place;
                return Ok(Self { backend, binding, launches, by_rows });
            }
            by_rows = (fit == RowFit::Slower && !is_gradient).then_some(launches);
        }

        let (Passes { passes, temporaries }, mut launches) =
            (Passes::of(&graph, &shapes, limits, BASIC_OPS), Launches::default());
        binding.in_place &= passes.last().map_or(0, largest);
        for (dtype, shape) in temporaries {
            let layout = DynLayout::contiguous(&shape)?;
            let bytes = layout.axes().checked_len(dtype)? * dtype.size();
            homes.push((Route::reserve(&mut launches.shared_bytes, bytes), layout));
        }
        for pass in passes.into_iter().filter(|pass| !pass.shape.contains(&0)) {
            check_tensors(backend, pass.tensors.len())?;
            let mut stage = stage(pass, &homes)?;
            stage.kernel.sku = sku.filter(|sku| is_gradient && sku.graph == stage.kernel.graph);
            let job = Job { by_rows: true, ..stage.kernel.job() };
            stage.kernel.by_rows = job.graph.reduces() && backend.row_fit(&job) == RowFit::Best;
            launches.stages.push(stage);
        }
        Ok(Self { backend, binding, launches, by_rows })
    }

    pub fn load(self) -> Result<Plan> {
        let Self { backend, binding, launches, by_rows } = self;
        let axes: Vec<_> = launches.stages.iter().map(|stage| stage.kernel.space.to_string()).collect();
        let load = |Launches { stages, shared_bytes }| {
            let load = |Stage { kernel, routes, len }: Stage<Pending>| {
                Ok(Stage { kernel: prepare(backend, &kernel.job())?, routes, len })
            };
            let stages = stages.into_iter().map(load).collect::<Result<_>>()?;
            Ok::<Box<dyn Kernel>, Error>(Box::new(Sequence { stages, shared_bytes }))
        };
        let kernel = load(launches)?;
        let without_workspace = by_rows.filter(|_| kernel.workspace_bytes() > 0).map(load).transpose()?;
        let (sku, axes) =
            (binding.region.0.sku.map(|sku| sku.on(binding.space.device)), Box::new(axes.join("; then ")));
        Ok(Plan::of(Prepared { kernel, without_workspace, fixed_answer: None, binding, sku, axes }))
    }
}

fn fits(shape: &Shape, within: &Shape) -> bool {
    shape.iter().zip(within).all(|(&extent, &outer)| extent == 1 || extent == outer)
}

fn stage(Pass { graph, tensors, shape, reduced }: Pass, homes: &[Home]) -> Result<Stage<Pending>> {
    // Inputs that broadcast against each other can have more terms than any tensor has elements.
    DynLayout::contiguous(&shape)?.axes().checked_len(DType::U8)?;
    let inputs = graph.inputs.len();
    let home = |(operand, &tensor): (usize, &usize)| match operand >= inputs || graph.reads(operand) {
        true => (homes[tensor].0, homes[tensor].1.axes()),
        false => (Route::Unused, Axes::SCALAR),
    };
    let (routes, layouts): (Vec<_>, Vec<_>) = tensors.iter().enumerate().map(home).unzip();
    let moving = |&operand: &usize| {
        layouts[operand].iter().filter(|&(extent, stride)| extent > 1 && stride != 0).count()
    };
    let lead =
        if graph.reduces() { (0..layouts.len()).rev().max_by_key(moving).unwrap_or(0) } else { inputs };
    let (mut space, starts) = IterationSpace::new(&shape, &layouts, inputs, lead, reduced)
        .expect("every tensor of a pass broadcasts to it");
    if graph.reduces() && space.reduced.is_empty() {
        if space.parallel.len() == MAX_RANK {
            return Err(Error::Region {
                reason: "a reduction of a tensor of rank 8 needs an axis; name one",
            });
        }
        space.reduced.push(Axis::UNIT);
    }
    space.lead_with_columns();
    let routes = routes.iter().zip(starts).zip(graph.tensors());
    let routes = routes.map(|((route, start), dtype)| route.shifted(start * dtype.size() as isize)).collect();
    Ok(Stage {
        len: space.elements(),
        routes,
        kernel: Pending { graph: Arc::new(graph), space, sku: None, by_rows: false },
    })
}

/// Refuses more tensors than the device takes in one launch.
pub(super) fn check_tensors(backend: &dyn Backend, needed: usize) -> Result<()> {
    match backend.most_tensors() {
        limit if needed > limit => {
            Err(Error::TooManyBuffers { device: backend.space().device, needed, limit })
        }
        _ => Ok(()),
    }
}
