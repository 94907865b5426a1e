//! A gradient that is summed along some axes.
//!
//! The tiles that share their sums are cut into slices, by the shape alone. Whichever thread takes a slice adds its
//! terms, in order, to that slice's own sums. Then the slices are added in order too.

use skudo_ops::GradientKind;
use skudo_sku::{
    DType, MAX_RANK, MAX_TENSORS, Result, WideAxis, WideNest,
    backend::{GradientPass, Kernel, Launch, Update},
    graph::Graph,
};

use super::{AddPlane, Region, steps::Steps};
use crate::{
    catalog::Catalog,
    copy::Span,
    crew,
    loops::{Cut, Form, Geometry, Source, Tile, Tiling},
    simd::finish_streaming,
};

/// The effort that makes a slice worth its own sums.
const EFFORT_A_SLICE: usize = 512 << 10;
const MOST_SLICES: usize = 256;
/// Each sum of each slice takes at least this many terms.
const LEAST_TERMS: usize = 32;

/// Which operand of a nest is summed, and how.
#[derive(Clone, Copy)]
pub struct Sum {
    pub dtype: DType,
    pub update: Update,
    pub operand: usize,
    /// Whether the terms are `dy`, and no output of the graph.
    pub from_dy: bool,
}

/// Its launches have a workspace after the nest's operands.
pub struct Summing {
    sum: Sum,
    steps: Option<Steps>,
    tiling: Tiling<MAX_TENSORS>,
    add: AddPlane,
    /// From the sums and the old gradient to the new one.
    finish: Region,
    sums: usize,
    /// How many tiles share their sums.
    sharing: usize,
    slices: usize,
    effort: usize,
    threads: usize,
}

impl Summing {
    pub fn new(
        sum: Sum,
        graph: Option<&Graph>,
        nest: &WideNest,
        catalog: &'static Catalog,
        threads: usize,
    ) -> Result<Self> {
        let (size, steps) = (sum.dtype.compute().size(), graph.map(|graph| Steps::new(graph, catalog)));
        // Terms go to packed sums in the workspace, and only the last step sees the gradient's own strides.
        let (mut axes, mut kept, mut sums) = (nest.axes().to_vec(), Vec::new(), 1);
        for axis in axes.iter_mut().filter(|axis| axis.strides[sum.operand] != 0) {
            let (mut last, own) =
                (WideAxis { extent: axis.extent, ..WideAxis::UNIT }, axis.strides[sum.operand]);
            last.strides[..3].copy_from_slice(&[
                sums as isize,
                if sum.update == Update::Add { own } else { 0 },
                own,
            ]);
            kept.push(last);
            axis.strides[sum.operand] = sums as isize;
            sums *= axis.extent;
        }
        if kept.is_empty() {
            kept.push(WideAxis { extent: 1, strides: std::array::from_fn(|operand| (operand < 3).into()) });
        }
        let finishing = GradientKind::finishing_region(sum.dtype, sum.update)?;
        let finish = Region::new(finishing.parts().0, &WideNest::of(&kept, 2, 3), catalog, threads);

        let mut geometry = steps.as_ref().map_or(
            Geometry { sizes: [size; MAX_TENSORS], block: 16, summed: None, copier: catalog.copier },
            |steps| steps.geometry,
        );
        (geometry.sizes[sum.operand], geometry.summed) = (size, Some(sum.operand));
        let tiling = Tiling::new(geometry, &WideNest::of(&axes, nest.inputs(), nest.operands()));
        let sharing: usize =
            tiling.cuts().iter().filter(|cut| cut.steps[sum.operand] == 0).map(|cut| cut.tiles).product();
        let effort = nest.elements().saturating_mul(steps.as_ref().map_or(size, |steps| steps.effort));
        let wanted = (effort / EFFORT_A_SLICE)
            .clamp(1, MOST_SLICES)
            .next_power_of_two()
            .div_ceil(tiling.tiles / sharing);
        let slices = wanted.min(sharing).min(nest.elements() / sums / LEAST_TERMS).max(1);
        let add = catalog.adders[usize::from(size == 8)];
        Ok(Self { sum, steps, tiling, add, finish, sums, sharing, slices, effort, threads })
    }

    fn size(&self) -> usize {
        self.sum.dtype.compute().size()
    }

    /// One of the tiles in a group that shares its sums.
    fn tile(&self, mut group: usize, mut member: usize) -> Tile<MAX_TENSORS> {
        let place = |cut: &Cut<_>| {
            cut.take_place(if cut.steps[self.sum.operand] == 0 { &mut member } else { &mut group })
        };
        self.tiling.tile_at(place)
    }

    /// # Safety
    ///
    /// `sums` is a slice's place in the workspace, and no other thread has that slice of this tile's group.
    unsafe fn clear(&self, tile: &Tile<MAX_TENSORS>, sums: *mut u8) {
        let mut room = [Span::UNIT; MAX_RANK];
        let spans = self.tiling.spans(self.sum.operand, tile, 0, &mut room);
        for span in &mut *spans {
            *span = if span.to == 0 { Span::UNIT } else { Span { from: 0, ..*span } };
        }
        // SAFETY: the caller's promise.
        unsafe {
            self.tiling.geometry.copier.copy_box(
                self.size(),
                spans,
                Source::UNUSED.start,
                sums.wrapping_offset(tile.offsets[self.sum.operand]),
            )
        }
    }
}

impl Kernel for Summing {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let (Sum { operand, from_dy, .. }, tiling, size) = (self.sum, &self.tiling, self.size());
        let (&workspace, slots) = launch.operands.split_last().expect("a workspace follows the operands");
        let all_sums =
            Source { step: (self.sums * size) as isize, ..Source::of(&workspace, Form::Dense, false) };
        let sources = Source::all(slots, |operand| tiling.form(operand), self.sum.dtype.size() == 2);
        let steps = self
            .steps
            .as_ref()
            .map(|steps| (steps, steps.context(&sources, launch.numbers, |output| tiling.streams(output))));

        let work = |part: usize| {
            let (group, slice) = (part / self.slices, part % self.slices);
            let members = slice * self.sharing / self.slices..(slice + 1) * self.sharing / self.slices;
            let sums = all_sums.row(slice).start.cast_mut();
            // SAFETY: the launch's promise. Each part has tiles and sums of its own.
            unsafe {
                self.clear(&self.tile(group, members.start), sums);
                tiling.run(&sources, members.map(|member| self.tile(group, member)), |patch, tile| {
                    if let Some((steps, context)) = &steps {
                        steps.run(patch, context);
                    }
                    let (terms, mut room) = (
                        patch.operands[if from_dy { GradientPass::DY } else { operand }],
                        [Span::UNIT; MAX_RANK],
                    );
                    let spans = tiling.spans(operand, tile, terms.step, &mut room);
                    self.add.add_box(spans, terms.start, sums.wrapping_offset(tile.offsets[operand]));
                });
            }
        };
        let threads = crew::threads_for(self.effort, if launch.serial { 1 } else { self.threads });
        crew::share(tiling.tiles / self.sharing * self.slices, self.effort, threads, &|parts| {
            parts.for_each(work);
            finish_streaming();
        });

        let row = Span { extent: self.sums, from: size as isize, to: size as isize };
        let later_slices = Span { extent: self.slices - 1, from: all_sums.step, to: 0 };
        let old = if self.sum.update == Update::Add { slots[operand] } else { workspace };
        // SAFETY: every slice has written all its sums, and the gradient is as the launch promises.
        unsafe {
            self.add.add_box(&[row, later_slices], all_sums.row(1).start, all_sums.start.cast_mut());
            self.finish.launch(&Launch {
                operands: &[workspace, old, slots[operand]],
                len: self.sums,
                ..*launch
            })
        }
    }

    fn workspace_bytes(&self) -> usize {
        self.slices * self.sums * self.size()
    }

    fn loop_shape(&self) -> String {
        let shape = self.tiling.describe([(self.sum.operand, "terms")].into_iter());
        format!("{shape}; slices: {}; threads: {}", self.slices, crew::threads_for(self.effort, self.threads))
    }

    fn source(&self) -> String {
        self.finish.source()
    }
}
