//! Cuts a gradient's sum into launches. Each sums short stretches of one axis into the workspace, and the next
//! sums those, until one thread can finish each element.

use skudo_sku::{
    MAX_RANK, Result, WideAxis, WideNest,
    backend::{GradientPass, Launch, Slot, Update},
    graph::Node,
};

use super::{CHUNK_BYTES, LAUNCH_LIMIT, Schedule, Shape, Trait, Work};
use crate::{
    GradientKind,
    gpu::sums::{MOST_TURNS, OPERANDS},
    gradient::Term,
    table::Variant,
};

const DY: usize = GradientPass::DY;
const DA: usize = GradientPass::DA;
const WORKSPACE: usize = GradientPass::WORKSPACE;

/// Up to this many threads share a stretch, by turns, so that their loads are adjacent.
const NEIGHBOURS: usize = 32;
/// With fewer turns, a thread's sum would cost about as much to store and load as its terms.
const LEAST_TURNS: usize = 8;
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

/// How threads share a summed axis.
struct Stretch {
    /// The elements of the axis that a thread takes at each turn.
    lanes: usize,
    neighbours: usize,
    most_turns: usize,
}

impl Stretch {
    /// `long` stood at `place` among the `others`.
    fn of(
        work: &Work,
        long: &WideAxis,
        others: &[WideAxis],
        place: usize,
        elements: usize,
        reach: usize,
    ) -> Self {
        let chunk = work.shape.lanes(work.sizes[DY]);
        let has_spare_axes = others.len() + 3 <= MAX_RANK;
        // Short rows that end in a part of a chunk are better summed side by side, each in a lane of its own.
        let is_ragged =
            (chunk..=2 * LEAST_TURNS).contains(&long.extent) && !long.extent.is_multiple_of(chunk);
        let lanes = if place == 0 && has_spare_axes && !is_ragged { chunk } else { 1 };
        let inner: usize = others[..place].iter().map(|axis| axis.extent).product();
        let wanted = match work.shape {
            _ if !has_spare_axes => 1,
            Shape::Sums => (NEIGHBOURS / inner.div_ceil(chunk)).min(long.extent / lanes / LEAST_TURNS),
            _ if place == 0 && long.extent > MOST_TURNS => NEIGHBOURS,
            _ => 1,
        };
        let neighbours = 1 << wanted.max(1).ilog2();

        let widest_step =
            (0..OPERANDS).map(|operand| long.strides[operand].unsigned_abs() * work.sizes[operand]).max();
        let fitting = reach / (widest_step.unwrap_or(0) * neighbours * lanes).max(1);
        let most_turns = match work.shape {
            Shape::Sums => {
                (elements / chunk / THREADS_WANTED).clamp(2 * LEAST_TURNS, MOST_TURNS).min(fitting).max(1)
            }
            _ => fitting.clamp(2, MOST_TURNS),
        };
        Self { lanes, neighbours, most_turns }
    }
}

impl Stages {
    /// `reach` is the most bytes that one launch may span in a buffer.
    pub fn new(variant: &Variant, pass: &GradientPass, reach: usize) -> Result<Self> {
        let (dtype, mut stages) = (variant.dtype, Self::default());
        let dtypes = [dtype; WORKSPACE].into_iter().chain([dtype.compute()]);
        let mut work = Work { shape: Shape::Sums, flat: false, ..Work::new(pass.nest, dtypes, 1) };
        // The kernel loads what either term reads, so what only a skipped one does is withheld.
        let terms =
            pass.updates.map(|update| if update == Update::Skip { Term::Applied(update) } else { Term::Raw });
        let region = GradientKind::of(variant.op)?.region(dtype, terms)?;
        let read = |input| region.parts().0.last_reader(Node::Input(input)).map(|_| (input, 0));
        let mut routing = Routing::of(&[0, 1, DY].map(read));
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
        Ok(stages)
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
        let is_last = !axes.iter().any(is_summed);
        let Stretch { lanes, neighbours, most_turns } =
            Stretch::of(&work, &long, &axes, place, elements, reach);
        let along = |extent, step: usize, sums_step: usize| {
            let mut strides = long.strides.map(|stride| stride * step as isize);
            strides[WORKSPACE] = sums_step as isize;
            WideAxis { extent, strides }
        };
        let (chunks, width) = (long.extent.div_ceil(lanes), neighbours * lanes);
        let has_equal_chunks = chunks == 1 || long.extent.is_multiple_of(lanes);
        if is_last && neighbours == 1 && chunks <= most_turns && has_equal_chunks {
            work.traits[target] |= Trait::GetsSum as i32;
            routing.0[target] = Some((target, 0));
            axes.insert(place, along(lanes.min(long.extent), 1, 0));
            self.push(Work { turns: along(chunks, lanes, 0), ..work }, &axes, routing);
            return None;
        }

        // The axis is cut into whole stretches, a shorter one, single chunks and a part of one, so that every thread
        // of a launch does the same.
        let turns = most_turns.min(long.extent / width).max(1);
        let (groups, rest) = (long.extent / (turns * width), long.extent % (turns * width));
        let boxes = [
            [groups, turns, neighbours, lanes],
            [1, rest / width, neighbours, lanes],
            [1, 1, rest % width / lanes, lanes],
            [1, 1, 1, rest % lanes],
        ];
        let boxes = boxes.into_iter().filter(|extents| !extents.contains(&0));
        let stretches: usize = boxes.clone().map(|[groups, _, neighbours, _]| groups * neighbours).sum();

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
        self.workspace_bytes += (slices * kept * size).next_multiple_of(2 * CHUNK_BYTES);
        let mut partial = work.clone();
        partial.traits[WORKSPACE] = Trait::GetsSum as i32;
        let (mut first, mut first_slice) = (0, 0);
        for [groups, turns, neighbours, lanes] in boxes {
            let (mut threads, width) = (axes.clone(), neighbours * lanes);
            let groups_step = neighbours * slice_step;
            let cut = [
                along(lanes, 1, 0),
                along(neighbours, lanes, slice_step),
                along(groups, turns * width, groups_step),
            ];
            threads.splice(place..place, cut);
            let mut routing = routing;
            for (operand, (_, bytes)) in
                routing.0.iter_mut().enumerate().filter_map(|(n, route)| Some((n, route.as_mut()?)))
            {
                *bytes += long.strides[operand] * (first * work.sizes[operand]) as isize;
            }
            routing.0[WORKSPACE] = Some((WORKSPACE, start + (first_slice * slice_step * size) as isize));
            self.push(Work { turns: along(turns, width, 0), ..partial.clone() }, &threads, routing);
            (first, first_slice) = (first + groups * turns * width, first_slice + groups * neighbours);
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
