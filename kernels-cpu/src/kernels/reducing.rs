//! A graph whose last output is a reduction.
//!
//! The one order of a reduction is a balanced binary tree, so it can be cut at any level into *leaves* that are combined
//! pairwise. A [`Walk`] chooses leaves that read memory well, for a *group* of results that lie along one parallel axis.
//! Where groups are few, threads also share a group, in *slices* of a power of two of its leaves. Those are subtrees
//! too, so no bit depends on the threads.

use std::{mem::MaybeUninit, ops::Range, ptr, sync::Arc};

use skudo_graph::{
    Graph, Node, Reduction,
    backend::{Job, Kernel, Launch},
};
use skudo_sku::{Axis, Result, limits::MAX_OPERANDS};

use super::{Calls, Generated, calls::Context};
use crate::{
    cache,
    catalog::Catalog,
    combine::{Combiner, Sweep, Terms, WIDEST_BLOCK},
    copy::Span,
    loops::{Copies, Geometry, Source, Tile, Tiling},
    pool,
    simd::finish_streaming,
};

/// Stack memory for the subtrees that wait for their other halves, and as much for a leaf that is gathered.
const STACK_BYTES: usize = 48 << 10;
/// A wider group gains nothing, since the CPU prefetches within a page.
const GROUP_BYTES: usize = 4 << 10;
/// Rows under this length are joined, so that inner loops do not start on each.
const SHORT_ROW: usize = 64;

#[repr(C, align(64))]
struct Stack([u8; STACK_BYTES]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Walk {
    /// Terms are adjacent. A leaf is whole blocks of one result.
    Rows,
    /// A few results are adjacent. A leaf is one block of them all.
    NarrowColumns,
    /// Many results are adjacent. A leaf is one lane of one block. Folding lanes in halves is combining them pairwise in
    /// bit-reversed order.
    Columns,
}

pub struct Reducing {
    graph: Arc<Graph>,
    calls: Calls,
    generated: Option<Arc<Generated>>,
    tiling: Tiling<MAX_OPERANDS>,
    combiner: Combiner,
    walk: Walk,
    /// The operand that holds the terms: an input, another output, or scratch memory in the result's place.
    terms: usize,
    output: usize,
    /// Bytes in a result.
    size: usize,
    /// Groups lie along the first.
    parallel: Vec<Axis>,
    reduced: Vec<Axis>,
    /// The terms of each result.
    len: usize,
    /// The most terms of one result in a tile.
    most_terms: usize,
    /// The most results in a group.
    width: usize,
    groups: usize,
    leaves: usize,
    slice_leaves: usize,
    cost: usize,
    threads: usize,
}

impl Reducing {
    pub fn new(
        job: &Job<'_>,
        (reduction, mut graph): (Reduction, Graph),
        catalog: &'static Catalog,
        threads: usize,
    ) -> Result<Self> {
        let (space, size) = (job.space, reduction.dtype.size());
        let (output, len, sizes) =
            (space.operands - 1, space.terms(), Vec::from_iter(graph.tensors().map(|dtype| dtype.size())));
        let node = graph.outputs[output - space.inputs];
        let terms = match node {
            Node::Input(input) => input,
            _ => space.inputs + graph.outputs.iter().take_while(|&&other| other != node).count(),
        };
        graph.outputs.truncate(space.operands - space.inputs - usize::from(terms != output));
        let calls = Calls::new(&graph, catalog)?;

        let (mut parallel, reduced) = (space.parallel.clone(), space.reduced.clone());
        let walk = if space.has_adjacent_terms()
            && (reduced.len() == 1 || reduced[0].extent >= 16 || parallel[0].extent < 16)
        {
            Walk::Rows
        } else if parallel[0].extent <= WIDEST_BLOCK.min(STACK_BYTES / Reduction::BLOCK / size)
            && len * parallel[0].extent >= Reduction::BLOCK
            && len > Reduction::LANES
        {
            Walk::NarrowColumns
        } else {
            // A small group would take longer to start on than to gather a large one.
            let longest = (0..parallel.len()).max_by_key(|&axis| parallel[axis].extent).unwrap_or(0);
            if len * parallel[0].extent < Reduction::BLOCK {
                parallel.swap(0, longest);
            }
            Walk::Columns
        };
        let lane = Axis {
            strides: reduced[0].strides.map(|stride| stride.wrapping_mul(Reduction::LANES as isize)),
            ..reduced[0]
        };
        let (mut plane, joined) = match walk {
            Walk::Rows => {
                ([reduced[0], *reduced.get(1).unwrap_or(&Axis::UNIT)], reduced[0].extent < SHORT_ROW)
            }
            Walk::NarrowColumns => ([parallel[0], reduced[0]], true),
            Walk::Columns => {
                ([parallel[0], if reduced[0].extent > Reduction::LANES { lane } else { Axis::UNIT }], false)
            }
        };
        plane.iter_mut().for_each(|axis| axis.strides[output] = 0);

        let scratch = (terms == output).then_some(terms);
        let geometry = Geometry {
            dense: Some(terms),
            scratch,
            ..Geometry::new(&sizes, space.inputs, calls.block, catalog.copier)
        };
        let room = Tiling::room(geometry, plane, joined);
        // The tree is as deep as the count of terms has bits.
        let widest = (GROUP_BYTES.min(STACK_BYTES / (len.ilog2() as usize + 3)) / size).min(room);
        let (width, most_terms) = match walk {
            Walk::Rows if reduced.len() == 1 => (1, room),
            Walk::Rows => (1, room.min(STACK_BYTES / size)),
            Walk::NarrowColumns => (parallel[0].extent, (room / parallel[0].extent).min(Reduction::BLOCK)),
            Walk::Columns => {
                let width = parallel[0].extent.min(1 << widest.ilog2());
                (width, (room / width).min(Reduction::CHAIN))
            }
        };
        let tiling = Tiling::of_plane(
            geometry,
            plane,
            joined,
            if walk == Walk::Rows { most_terms.min(reduced[0].extent) } else { width },
            width * most_terms,
        );

        let groups = parallel[0].extent.div_ceil(width)
            * parallel[1..].iter().map(|axis| axis.extent).product::<usize>();
        let cost = space.elements().saturating_mul(calls.cost.max(size));
        let mut kernel = Self {
            graph: job.graph.clone(),
            combiner: (catalog.combiner)(reduction),
            threads: pool::threads_for(cost, threads),
            calls,
            generated: Generated::of(&Arc::new(graph), catalog.isa, |input| tiling.form(input)),
            tiling,
            walk,
            terms,
            output,
            size,
            parallel,
            reduced,
            len,
            most_terms,
            width,
            groups,
            cost,
            leaves: 0,
            slice_leaves: 0,
        };
        kernel.leaves = len.div_ceil(kernel.leaf_span()) * kernel.lanes();
        let slices = if kernel.threads == 1 { 1 } else { (4 * kernel.threads).div_ceil(groups) };
        kernel.slice_leaves = kernel.leaves.div_ceil(slices).next_power_of_two();
        Ok(kernel)
    }

    /// How many leaves share a span of terms.
    fn lanes(&self) -> usize {
        if self.walk == Walk::Columns { self.len.next_power_of_two().min(Reduction::LANES) } else { 1 }
    }

    fn leaf_span(&self) -> usize {
        match self.walk {
            Walk::Rows if self.most_terms < self.len => 1 << self.most_terms.ilog2(),
            Walk::Rows => self.len,
            Walk::NarrowColumns | Walk::Columns => Reduction::BLOCK,
        }
    }

    fn slices(&self) -> usize {
        self.leaves.div_ceil(self.slice_leaves)
    }

    /// A group's first term in each operand, and its width.
    fn group(&self, group: usize) -> ([isize; MAX_OPERANDS], usize) {
        let across = self.parallel[0].extent.div_ceil(self.width);
        let (first, mut offsets) = (group % across * self.width, [0; MAX_OPERANDS]);
        self.advance(&mut offsets, &self.parallel, group / across * self.parallel[0].extent + first);
        (offsets, self.width.min(self.parallel[0].extent - first))
    }

    /// Moves each operand to a point of some axes, and gives how many steps are left of the first two.
    #[inline]
    fn advance(&self, offsets: &mut [isize], axes: &[Axis], mut point: usize) -> [usize; 2] {
        let mut left = [1; 2];
        for (index, axis) in axes.iter().enumerate() {
            let place;
            (point, place) =
                if point < axis.extent { (0, point) } else { (point / axis.extent, point % axis.extent) };
            left.get_mut(index).into_iter().for_each(|left| *left = axis.extent - place);
            for ((offset, stride), &size) in
                offsets.iter_mut().zip(&axis.strides).zip(&self.tiling.geometry.sizes[..=self.output])
            {
                *offset += place as isize * stride * size as isize;
            }
        }
        left
    }

    /// Writes one leaf's results.
    ///
    /// # Safety
    ///
    /// As [`Kernel::launch`], no other thread has this leaf, and `results` has room for the group.
    unsafe fn leaf(
        &self,
        run: &Run<'_>,
        (corner, width): &([isize; MAX_OPERANDS], usize),
        leaf: usize,
        copies: &mut Copies<MAX_OPERANDS>,
        gathered: *mut u8,
        results: *mut u8,
    ) {
        let (lanes, span, width, row) = (self.lanes(), self.leaf_span(), *width, self.reduced[0].extent);
        let lane = (leaf & (lanes - 1)).reverse_bits().unbounded_shr(usize::BITS - lanes.ilog2());
        let start = (leaf >> lanes.ilog2()) * span;
        let Range { start: first, end } = start + lane..self.len.min(start + span);
        let (stride, combiner) =
            (if self.walk == Walk::Columns { Reduction::LANES } else { 1 }, self.combiner);
        let term_size = self.tiling.geometry.sizes[self.terms];
        let combine = |start, step, terms, from| {
            let (count, len) = (terms, width);
            let combine = match self.walk {
                Walk::Rows => {
                    // SAFETY: these terms are adjacent, and within the leaf.
                    return unsafe { combiner.rows.run(&Sweep::of_row(start, terms, from, results)) };
                }
                Walk::NarrowColumns => combiner.block,
                Walk::Columns if from == first => combiner.chain,
                Walk::Columns => combiner.extend,
            };
            let step = if self.tiling.joins_rows() { (len * term_size) as isize } else { step };
            // SAFETY: these are the terms that have just been computed or gathered.
            unsafe { combine(&Terms { start, step, count, len, results, first: from, index_step: stride }) }
        };

        let (mut term, mut is_gathered) = (first, first >= end);
        while term < end {
            let mut tile = Tile { extents: [1; _], offsets: *corner };
            let [left, rows_left] = self.advance(&mut tile.offsets, &self.reduced, term);
            let mut terms = (end - term).min(left).div_ceil(stride).min(self.most_terms);
            tile.extents[..2].copy_from_slice(&if self.walk == Walk::Rows {
                [terms, width]
            } else {
                [width, terms]
            });
            if self.walk == Walk::Rows && self.reduced.len() > 1 && self.tiling.joins_rows() && terms == row {
                tile.extents[1] = rows_left.min((end - term) / row);
                terms *= tile.extents[1];
            }
            // SAFETY: the caller's promise. A leaf that is gathered is packed, and fits its buffer.
            unsafe {
                self.tiling.run_tile(copies, &run.sources, &tile, |view| {
                    self.calls.run(view.extents, &view.operands, &run.context);
                    let Source { start, step, .. } = view.operands[self.terms];
                    if self.walk == Walk::Columns || terms == end - first {
                        combine(start, step, terms, term);
                    } else {
                        let bytes = width * term_size;
                        ptr::copy_nonoverlapping(start, gathered.add((term - first) * bytes), terms * bytes);
                        is_gathered = true;
                    }
                });
            }
            term += terms * stride;
        }
        if is_gathered {
            combine(gathered, 0, end.saturating_sub(first), first);
        }
    }

    /// Combines rows of results pairwise, and gives the last to `finish`.
    fn pairwise(
        &self,
        count: usize,
        width: usize,
        mut write: impl FnMut(usize, *mut u8),
        finish: impl FnOnce(*const u8),
    ) {
        let mut stack = MaybeUninit::<Stack>::uninit();
        let (stack, pitch) =
            (stack.as_mut_ptr().cast::<u8>(), (width * self.size).next_multiple_of(cache::CACHE_LINE));
        for index in 0..count {
            // SAFETY: the width was chosen so that the deepest row fits.
            unsafe {
                self.combiner.pairwise([index, count], [width, pitch], stack, |results| write(index, results))
            };
        }
        finish(stack);
    }

    /// # Safety
    ///
    /// `results` are the group's, and no other thread has it.
    unsafe fn store(
        &self,
        run: &Run<'_>,
        (corner, width): &([isize; MAX_OPERANDS], usize),
        results: *const u8,
    ) {
        let size = self.size as isize;
        let across = Span { extent: *width, from: size, to: self.parallel[0].strides[self.output] * size };
        // The tiling counts this operand in terms.
        let offset = corner[self.output] / self.tiling.geometry.sizes[self.output] as isize * size;
        let to = run.sources[self.output].start.wrapping_offset(offset).cast_mut();
        // SAFETY: the caller's promise.
        unsafe { self.tiling.geometry.copier.copy_box(self.size, &mut [across, Span::UNIT], results, to) }
    }
}

/// What the threads of one launch share.
struct Run<'a> {
    sources: [Source; MAX_OPERANDS],
    context: Context<'a>,
    /// A row for each slice of each group.
    workspace: Source,
}

impl Kernel for Reducing {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let sources =
            Source::all(launch.operands, |operand| self.tiling.form(operand), self.calls.widens_scalars);
        let is_large = cache::outgrown_by(launch.len.saturating_mul(self.calls.sizes.iter().sum()));
        let streams = |output| is_large && output != self.terms && self.tiling.is_dense(output);
        let start = launch
            .workspace
            .map_or(ptr::null(), |address| address.base.wrapping_add(address.offset).cast_const());
        let workspace = Source { start, step: (self.width * self.size) as isize, ..Source::UNUSED };
        let run = &Run {
            context: self.calls.context(self.generated.as_deref(), &sources, launch.numbers, streams),
            sources,
            workspace,
        };
        let (slices, threads) = (self.slices(), if launch.serial { 1 } else { self.threads });

        pool::share(self.groups * slices, self.cost, threads, &|parts| {
            let (mut scratch, mut gathered) = (MaybeUninit::uninit(), MaybeUninit::<Stack>::uninit());
            let (copies, gathered) = (&mut Copies::new(&mut scratch), gathered.as_mut_ptr().cast());
            for part in parts {
                let (group, first) = (&self.group(part / slices), part % slices * self.slice_leaves);
                // SAFETY: the launch's promise. Each part has leaves of its own, and a row of the workspace.
                unsafe {
                    let leaf = |leaf, results| self.leaf(run, group, first + leaf, copies, gathered, results);
                    self.pairwise(self.slice_leaves.min(self.leaves - first), group.1, leaf, |results| {
                        match slices {
                            1 => self.store(run, group, results),
                            _ => results.copy_to_nonoverlapping(
                                run.workspace.row(part).start.cast_mut(),
                                group.1 * self.size,
                            ),
                        }
                    });
                }
            }
            finish_streaming();
        });
        for index in (0..self.groups).take_while(|_| slices > 1) {
            let group = &self.group(index);
            // SAFETY: every slice has written its row.
            unsafe {
                let row = |slice| run.workspace.row(index * slices + slice).start;
                let read = |slice, results| row(slice).copy_to_nonoverlapping(results, group.1 * self.size);
                self.pairwise(slices, group.1, read, |results| self.store(run, group, results));
            }
        }
        Ok(())
    }

    fn workspace_bytes(&self) -> usize {
        if self.slices() == 1 { 0 } else { self.groups * self.slices() * self.width * self.size }
    }

    fn loop_shape(&self) -> String {
        let walk = ["rows", "narrow columns", "columns"][self.walk as usize];
        format!(
            "reduced {walk}, {} at a time; slices: {}; threads: {}",
            self.width,
            self.slices(),
            self.threads
        )
    }

    fn source(&self) -> String {
        self.graph.program().to_string()
    }
}
