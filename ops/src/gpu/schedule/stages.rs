//! Cuts a gradient's sum into launches. Each sums short stretches of one axis into the workspace, and the next
//! sums those, until one thread can finish each element.

use skudo_sku::{
    KernelSku, MAX_RANK, WideAxis, WideNest,
    backend::{GradientPass, Launch, Slot, Update},
};

use super::{CHUNK_BYTES, LAUNCH_LIMIT, Schedule, Shape, Trait, Work};
use crate::gpu::sums::{MOST_TURNS, OPERANDS};

const DY: usize = GradientPass::DY;
const DA: usize = GradientPass::DA;
const WORKSPACE: usize = GradientPass::WORKSPACE;

/// Along the innermost axis this many threads share a stretch, by turns, so that their loads are adjacent.
const NEIGHBOURS: usize = 32;
/// Stretches are kept short enough to give a large GPU this many threads.
const THREADS_WANTED: usize = 1 << 18;

/// The launches of one [`GradientPass`] or matrix product, in order.
#[derive(Debug, Default)]
pub struct Stages {
    /// Each launch.
    pub launches: Vec<(Schedule, Routing)>,
    /// The workspace that they need.
    pub workspace_bytes: usize,
}

/// For each operand of a stage, the pass's operand that it lies in, and how many bytes in.
#[derive(Clone, Copy, Debug)]
pub struct Routing([Option<(usize, isize)>; OPERANDS]);

impl Routing {
    /// Any further operands are unused.
    pub(super) fn of(routes: &[Option<(usize, isize)>]) -> Self {
        Self(std::array::from_fn(|operand| routes.get(operand).copied().flatten()))
    }

    /// A stage's operands, given the pass's.
    pub fn operands(&self, pass: &Launch<'_>) -> [Slot; OPERANDS] {
        self.0
            .map(|route| route.map_or(Slot::UNUSED, |(operand, bytes)| pass.operands[operand].shifted(bytes)))
    }
}

/// What is still to be summed.
struct Level {
    work: Work,
    axes: Vec<WideAxis>,
    routing: Routing,
}

impl Stages {
    /// `reach` is the most bytes that one launch may span in a buffer.
    pub fn new(sku: &KernelSku, pass: &GradientPass, reach: usize) -> Self {
        let (dtype, mut stages) = (sku.dtype.input, Self::default());
        let dtypes = [dtype; WORKSPACE].into_iter().chain([dtype.compute()]);
        let mut work = Work { shape: Shape::Sums, flat: false, ..Work::new(pass.nest, dtypes, 1) };
        let mut routing = Routing([Some((0, 0)), Some((1, 0)), Some((DY, 0)), None, None, None]);
        for (side, update) in
            pass.updates.into_iter().enumerate().filter(|(_, update)| *update != Update::Skip)
        {
            let role = if pass.summed == Some(side) { Trait::Summed } else { Trait::GetsTerms };
            work.traits[DA + side] =
                role as i32 | if update == Update::Add { Trait::Accumulates as i32 } else { 0 };
            routing.0[DA + side] = (pass.summed != Some(side)).then_some((DA + side, 0));
        }
        let mut level = Level { work, axes: pass.nest.axes().to_vec(), routing };
        match pass.summed {
            Some(side) => {
                while let Some(next) = stages.sum(level, DA + side, reach.min(LAUNCH_LIMIT) / 2) {
                    level = next;
                }
            }
            None => stages.push(level.work, &level.axes, level.routing),
        }
        stages
    }

    /// Sums along the longest axis that `target` does not move on, and returns what that leaves.
    fn sum(
        &mut self,
        Level { mut work, mut axes, mut routing }: Level,
        target: usize,
        reach: usize,
    ) -> Option<Level> {
        let is_summed = |axis: &WideAxis| axis.strides[target] == 0;
        let (place, _) = axes
            .iter()
            .enumerate()
            .filter(|(_, axis)| is_summed(axis))
            .max_by_key(|(_, axis)| axis.extent)?;
        let elements: usize = axes.iter().map(|axis| axis.extent).product();
        let long = axes.remove(place);
        let neighbours =
            if place == 0 && long.extent > MOST_TURNS && axes.len() + 2 <= MAX_RANK { NEIGHBOURS } else { 1 };
        let widest_step =
            (0..OPERANDS).map(|operand| long.strides[operand].unsigned_abs() * work.sizes[operand]).max();
        let fitting = reach / (widest_step.unwrap_or(0) * neighbours).max(1);
        let most_turns = match work.shape {
            Shape::Sums => (elements / THREADS_WANTED).clamp(MOST_TURNS / 4, MOST_TURNS).min(fitting).max(1),
            _ => fitting.clamp(2, MOST_TURNS),
        };
        if long.extent <= most_turns && !axes.iter().any(is_summed) {
            work.traits[target] |= Trait::GetsSum as i32;
            routing.0[target] = Some((target, 0));
            self.push(Work { turns: long, ..work }, &axes, routing);
            return None;
        }

        // The axis is cut into whole stretches, a shorter one, and single elements, so that no thread needs a guard.
        let turns = most_turns.min(long.extent / neighbours);
        let (groups, rest) = (long.extent / (turns * neighbours), long.extent % (turns * neighbours));
        let boxes =
            [[groups, turns, neighbours], [1, rest / neighbours, neighbours], [1, 1, rest % neighbours]];
        let boxes = boxes.into_iter().filter(|extents| !extents.contains(&0));
        let stretches: usize = boxes.clone().map(|[groups, _, neighbours]| groups * neighbours).sum();

        let size = work.sizes[WORKSPACE];
        let kept: usize = axes.iter().filter(|axis| !is_summed(axis)).map(|axis| axis.extent).product();
        let slices = stretches * (elements / long.extent / kept);
        let slices_are_inner = place == 0 || kept * size * MOST_TURNS > reach;
        let (slice_step, kept_step) = if slices_are_inner { (1, slices) } else { (kept, 1) };
        let mut steps = [kept_step, slice_step * stretches];
        for axis in &mut axes {
            let step = &mut steps[usize::from(is_summed(axis))];
            axis.strides[WORKSPACE] = *step as isize;
            *step *= axis.extent;
        }

        let start = self.workspace_bytes as isize;
        self.workspace_bytes += (slices * kept * size).next_multiple_of(CHUNK_BYTES);
        let mut partial = work.clone();
        partial.traits[WORKSPACE] = Trait::GetsSum as i32;
        let (mut first, mut first_slice) = (0, 0);
        for [groups, turns, neighbours] in boxes {
            let along = |extent, step: usize, slices: usize| {
                let mut strides = long.strides.map(|stride| stride * step as isize);
                strides[WORKSPACE] = (slices * slice_step) as isize;
                WideAxis { extent, strides }
            };
            let mut threads = axes.clone();
            threads.insert(place, along(groups, turns * neighbours, neighbours));
            threads.insert(place, along(neighbours, 1, 1));
            let mut routing = routing;
            for (operand, (_, bytes)) in
                routing.0.iter_mut().enumerate().filter_map(|(n, route)| Some((n, route.as_mut()?)))
            {
                *bytes += long.strides[operand] * (first * work.sizes[operand]) as isize;
            }
            routing.0[WORKSPACE] = Some((WORKSPACE, start + (first_slice * slice_step * size) as isize));
            self.push(Work { turns: along(turns, neighbours, 0), ..partial.clone() }, &threads, routing);
            (first, first_slice) = (first + groups * turns * neighbours, first_slice + groups * neighbours);
        }

        let total = |extent, from: isize, to: isize| {
            let mut axis = WideAxis { extent, ..WideAxis::UNIT };
            (axis.strides[DY], axis.strides[target]) = (from, to);
            axis
        };
        let kept_axes = axes.iter().filter(|axis| !is_summed(axis));
        let mut axes: Vec<_> =
            kept_axes.map(|axis| total(axis.extent, axis.strides[WORKSPACE], axis.strides[target])).collect();
        axes.insert(if slices_are_inner { 0 } else { axes.len() }, total(slices, slice_step as isize, 0));
        (work.shape, work.sizes[DY]) = (Shape::Totals, size);
        Some(Level { work, axes, routing: Routing([None, None, Some((WORKSPACE, start)), None, None, None]) })
    }

    fn push(&mut self, work: Work, axes: &[WideAxis], routing: Routing) {
        let mut axes: Vec<_> = axes.iter().copied().filter(|axis| axis.extent > 1).collect();
        axes.resize(axes.len().max(1), WideAxis::UNIT);
        self.launches
            .push((Schedule::new(Work { nest: WideNest::of(&axes, DA, OPERANDS), ..work }), routing));
    }
}
