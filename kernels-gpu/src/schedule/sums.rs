//! Cuts a reduction into launches. The first takes the terms, and each later one the partial results of the one before.

use std::sync::Arc;

use skudo_graph::{Action, Graph, Node, Over, Reduction, Step, backend::Job, sequence::Route};
use skudo_sku::{Axis, IterationSpace, MAX_RANK, Result};

use super::{
    Reach, Schedule, Stages,
    work::{LAUNCH_LIMIT, TeamShape, Work},
};
use crate::{Origin, shapes::LoopShape};

/// What is still to be reduced.
struct Level {
    graph: Arc<Graph>,
    reduction: Reduction,
    space: IterationSpace,
    routes: Vec<Route>,
    /// The terms that go to lanes before any are added pairwise: a block, or 1 if they are partial results.
    block: usize,
}

impl Stages {
    /// The launches of a job whose last output is this reduction.
    pub fn of_reduction(job: &Job<'_>, reduction: Reduction, reach: Reach) -> Result<Self> {
        let routes = (0..job.space.operands).map(|operand| Route::Operand(operand, 0)).collect();
        let mut level = Some(Level {
            graph: job.graph.clone(),
            reduction,
            space: job.space.clone(),
            routes,
            block: Reduction::BLOCK,
        });
        let mut stages = Self::default();
        while let Some(now) = level {
            level = stages.reduce(now, reach)?;
        }
        Ok(stages)
    }

    fn reduce(&mut self, mut level: Level, reach: Reach) -> Result<Option<Level>> {
        let (reduction, space, block, output) =
            (level.reduction, &level.space, level.block, level.space.operands - 1);
        let (mut work, terms) = (Work::new(&level.graph, LoopShape::Sums, space), space.terms());
        let (chunk, along) = (work.unit()[0], space.reduced[0]);
        let is_adjacent = block > 1 && space.has_adjacent_terms();
        let chunks_hold_terms =
            is_adjacent && (space.reduced.len() == 1 || along.extent.is_multiple_of(chunk));
        let first_reduced = usize::from(!chunks_hold_terms);

        // A launch takes a power of two of the terms, or all. Only a single axis can be cut so.
        let fits = |axes: &[Axis]| {
            let terms: usize = axes.iter().map(|axis| axis.extent).product();
            terms <= (reach.blocks * block.max(Reduction::LANES)).min(LAUNCH_LIMIT / 2)
                && reach.spans(axes, &work.sizes)
        };
        let lengths = (block.max(2).ilog2()..LAUNCH_LIMIT.ilog2()).rev().map(|bits| 1 << bits);
        let at_once = match space.reduced[..] {
            _ if first_reduced + space.reduced.len() > MAX_RANK => None,
            _ if fits(&space.reduced) => Some(terms.next_power_of_two().max(block)),
            [_] => lengths.filter(|&extent| extent < terms).find(|&extent| fits(&[Axis { extent, ..along }])),
            _ => None,
        };
        let is_dense = space.reduced.len() == 1 && output == 1 && along.strides[0] == 1;
        let Some(at_once) = at_once.or(is_dense.then_some(Reduction::BLOCK)) else {
            return Ok(Some(self.gather(level, reduction)));
        };

        let columns = if is_adjacent { 1 } else { TeamShape::columns(space, chunk) };
        let reduced = first_reduced..first_reduced + space.reduced.len();
        work.team = match block {
            1 => TeamShape::of_partials(reduced, columns, at_once),
            _ => TeamShape::new(reduced, terms, if chunks_hold_terms { chunk } else { 1 }, columns, at_once),
        };

        let (group_terms, groups) = (work.team.group_terms(), terms.div_ceil(work.team.group_terms()));
        let next = (groups > 1).then(|| self.divert(&mut level, reduction.of_partials(), groups, false, 1));
        let Level { graph, space, routes, .. } = &level;
        work.axes.clone_from(&space.parallel);
        work.axes.splice(first_reduced..first_reduced, space.reduced.iter().copied());
        work.axes.truncate(MAX_RANK);
        work.trips.strides[output] = next.as_ref().map_or(0, |next| next.space.reduced[0].strides[0]);
        for first in Self::starts(terms, at_once)? {
            let count = at_once.min(terms - first);
            (work.trips.extent, work.team.first) = (count.div_ceil(group_terms), first);
            if at_once < terms {
                work.axes[first_reduced].extent = count;
            }
            let mut skipped = along.strides.map(|stride| stride * first as isize);
            skipped[output] = work.trips.strides[output] * (first / group_terms) as isize;
            let routes = routes
                .iter()
                .zip(skipped)
                .zip(&work.sizes)
                .map(|((route, skipped), &size)| route.shifted(skipped * size as isize));
            self.push(Origin::Region(graph.clone()), Schedule::new(work.clone()), routes.collect());
        }
        Ok(next)
    }

    /// Stores the terms in order, where they lie too far apart for one launch.
    fn gather(&mut self, mut level: Level, reduction: Reduction) -> Level {
        let (terms, block) = (level.space.terms(), level.block);
        let next = self.divert(&mut level, reduction, terms, true, block);
        let (Level { graph, mut space, routes, .. }, mut step) = (level, 1);
        for axis in &mut space.reduced {
            axis.strides[space.operands - 1] = step as isize;
            step *= axis.extent;
        }
        space.parallel.splice(..0, space.reduced.drain(..));
        space.parallel.truncate(MAX_RANK);
        let graph = graph.terms().map_or(graph, |(_, terms)| Arc::new(terms));
        self.push(Origin::Region(graph.clone()), Schedule::elementwise(&graph, &space, false), routes);
        next
    }

    /// Sends a level's results to the workspace, `count` for each, and gives the level that reduces those.
    fn divert(
        &mut self,
        level: &mut Level,
        reduction: Reduction,
        count: usize,
        is_innermost: bool,
        block: usize,
    ) -> Level {
        let (output, mut step) = (level.space.operands - 1, if is_innermost { count } else { 1 });
        let mut parallel = Vec::new();
        for axis in &mut level.space.parallel {
            parallel.push(Axis { extent: axis.extent, ..Axis::UNIT });
            let last = parallel.len() - 1;
            parallel[last].strides[..2].copy_from_slice(&[step as isize, axis.strides[output]]);
            axis.strides[output] = step as isize;
            step *= axis.extent;
        }
        let mut reduced = Axis { extent: count, ..Axis::UNIT };
        reduced.strides[0] = if is_innermost { 1 } else { step as isize };
        let elements = if is_innermost { step } else { step * count };
        let stored =
            Route::reserve(&mut self.workspace_bytes, elements.saturating_mul(reduction.term().size()));
        let routes = vec![stored, std::mem::replace(&mut level.routes[output], stored)];
        let steps = vec![Step::new(Action::Reduce(reduction, Over::Space), [Node::Input(0)])];
        let graph = Graph {
            inputs: vec![reduction.term()],
            steps,
            outputs: vec![Node::Step(0, 0)],
            ..Graph::default()
        };
        let space = IterationSpace { inputs: 1, operands: 2, parallel, reduced: vec![reduced] };
        Level { graph: Arc::new(graph), reduction, space, routes, block }
    }
}
