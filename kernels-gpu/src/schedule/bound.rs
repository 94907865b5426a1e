//! Launches for APIs that bind ranges of buffers, where others pass pointers.
//!
//! Metal and WebGPU forbid two bindings that overlap. So operands whose ranges meet share one, and none is bound twice.

use std::ops::Range;

use skudo_graph::backend::{Launch, Slot};
use skudo_sku::{Result, limits::MAX_OPERANDS};

use super::{
    Dispatch, Reach, Schedule,
    work::{Extents, Work},
};
use crate::shapes::{
    CHUNK_BYTES, LoopShape,
    params::{OperandFlag, Params},
};

/// Ranges are bound in whole words.
const WORD_BYTES: usize = 4;
/// From this length, a flat run's last few elements get a launch of their own, so that the rest are whole chunks.
const OWN_TAIL_FROM: usize = 1 << 20;

/// What one launch may ask of a device.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The longest range, in bytes.
    pub binding_bytes: usize,
    /// A power of two that every range starts at a multiple of.
    pub alignment: usize,
    /// The most blocks.
    pub blocks: usize,
}

impl Limits {
    /// How far each of this many operands may go, wherever they start, and still share a binding.
    pub fn reach(self, sharing: usize) -> Reach {
        let share = self.binding_bytes.min(i32::MAX as usize) / sharing;
        Reach {
            bytes: share.saturating_sub(self.alignment.max(CHUNK_BYTES) + WORD_BYTES),
            blocks: self.blocks,
        }
    }
}

/// How a launch's operands are bound. A kernel is compiled for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Bindings {
    /// What each binding is an array of.
    pub items: Vec<Item>,
    /// A number has no place.
    pub operands: Vec<Option<Place>>,
}

/// What a binding is an array of, from the fastest to the most general.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Item {
    /// 16 bytes.
    Vector,
    /// 4 bytes.
    Word,
    /// 4 bytes, of which threads may write different ones.
    AtomicWord,
}

/// Where an operand is bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    /// Which of the [`Bindings::items`].
    pub binding: usize,
    /// The value of [`Expr::Whole`](skudo_graph::program::Expr::Whole).
    pub is_whole: bool,
}

impl Bindings {
    /// Gives each operand a binding of its own, which any launch could use.
    pub fn general(operands: usize) -> Self {
        let place = |binding| Some(Place { binding, is_whole: false });
        Self { items: vec![Item::AtomicWord; operands], operands: (0..operands).map(place).collect() }
    }
}

/// A [`Schedule`] whose launches keep within [`Limits`], and have no negative index.
#[derive(Debug)]
pub struct BoundSchedule {
    schedule: Schedule,
    /// The extents of one launch where operands have buffers of their own, and where some do not.
    slices: [Extents; 2],
    alignment: usize,
}

/// One launch.
#[derive(Clone, Debug)]
pub struct BoundDispatch<'a> {
    /// How the kernel finds its operands.
    pub bindings: Bindings,
    /// For each binding, the number of its buffer and the bytes to bind.
    pub ranges: Vec<(usize, Range<usize>)>,
    /// The kernel's argument. Indices count from the start of each range.
    pub argument: &'a [u64],
    /// How many blocks to run.
    pub blocks: u32,
}

impl BoundSchedule {
    /// However small the limits, a launch has at least one element.
    pub fn new(mut schedule: Schedule, limits: Limits) -> Self {
        let slices = [1, schedule.work.sizes.len()].map(|sharing| {
            schedule.shrink_slice(limits.reach(sharing).bytes);
            schedule.limit_blocks(limits.blocks);
            schedule.slice
        });
        Self { schedule, slices, alignment: limits.alignment.max(CHUNK_BYTES) }
    }

    /// The kernel to load.
    pub fn shape(&self) -> LoopShape {
        self.schedule.shape()
    }

    /// How many inputs and outputs there are.
    pub fn operands(&self) -> usize {
        self.schedule.work.sizes.len()
    }

    /// How many operands are inputs.
    pub fn inputs(&self) -> usize {
        self.schedule.work.inputs
    }

    /// Calls `submit` for each launch. `buffers` numbers each operand's buffer, whose start counts as aligned.
    pub fn dispatch(
        &self,
        launch: &Launch<'_>,
        buffers: &[Option<usize>],
        mut submit: impl FnMut(BoundDispatch<'_>) -> Result<()>,
    ) -> Result<()> {
        let is_shared =
            |operand: usize| buffers[operand].is_some() && buffers[..operand].contains(&buffers[operand]);
        let mut slice = self.slices[usize::from((0..buffers.len()).any(is_shared))];
        if self.schedule.work.flat && launch.len >= OWN_TAIL_FROM {
            slice[0] = slice[0].min(launch.len - launch.len % CHUNK_BYTES);
        }
        let bound =
            &mut |dispatch: Dispatch<'_>, slice: &Extents| submit(self.bind(dispatch, buffers, slice));
        self.schedule.dispatch_slices(launch, &slice, &|address| address.offset, bound)
    }

    /// The bytes that a whole run reaches from one operand's start, from the lowest to the highest.
    pub fn reach(&self, launch: &Launch<'_>, operand: usize) -> Range<usize> {
        match launch.operands[operand] {
            Slot::Memory(address) => self.range(operand, address.offset, &self.schedule.extents(launch.len)),
            Slot::Scalar(_) => 0..0,
        }
    }

    /// The least range that holds these bytes and can be bound, if it is not too long.
    pub fn bindable(&self, Range { start, end }: Range<usize>) -> Range<usize> {
        start - start % self.alignment..end.next_multiple_of(WORD_BYTES)
    }

    /// Whether two operands take the same steps.
    pub fn move_together(&self, first: usize, second: usize) -> bool {
        let Work { sizes, axes, trips, .. } = &self.schedule.work;
        sizes[first] == sizes[second]
            && axes.iter().chain([trips]).all(|axis| axis.strides[first] == axis.strides[second])
    }

    fn bind<'a>(
        &self,
        Dispatch { argument, blocks }: Dispatch<'a>,
        buffers: &[Option<usize>],
        slice: &Extents,
    ) -> BoundDispatch<'a> {
        let (sizes, params) = (&self.schedule.work.sizes, Params::of(argument, self.operands()));
        let mut starts = [0; MAX_OPERANDS];
        for (index, operand) in params.operands.iter_mut().enumerate() {
            starts[index] =
                std::mem::take(&mut operand.address) as usize + operand.start as usize * sizes[index];
        }
        let own =
            |index: usize| Some((buffers[index]?, self.bindable(self.range(index, starts[index], slice))));
        let joined = join((0..self.operands()).filter_map(own).collect());

        let (mut ranges, mut items, mut places) = (Vec::new(), Vec::new(), Vec::new());
        for index in 0..self.operands() {
            let holds = |(buffer, range): &&(usize, Range<usize>)| {
                buffers[index] == Some(*buffer) && range.contains(&starts[index])
            };
            places.push(joined.iter().find(holds).map(|bound| {
                params.operands[index].start = ((starts[index] - bound.1.start) / sizes[index]) as i32;
                ranges.iter().position(|known| known == bound).unwrap_or_else(|| {
                    ranges.push(bound.clone());
                    items.push(Item::Vector);
                    ranges.len() - 1
                })
            }));
        }
        let operands = places.into_iter().enumerate().map(|(index, binding)| {
            let (binding, is_whole) = (binding?, self.is_whole(&params, index, slice));
            let access_bytes = sizes[index] * if is_whole { self.lanes() } else { 1 };
            items[binding] = items[binding].max(match access_bytes {
                CHUNK_BYTES.. => Item::Vector,
                ..WORD_BYTES if index >= self.inputs() => Item::AtomicWord,
                _ => Item::Word,
            });
            Some(Place { binding, is_whole })
        });
        let operands = operands.collect();
        BoundDispatch { bindings: Bindings { items, operands }, ranges, argument, blocks }
    }

    fn range(&self, operand: usize, start: usize, slice: &Extents) -> Range<usize> {
        let Work { sizes, axes, trips, .. } = &self.schedule.work;
        let (mut low, mut high) = (start, start + sizes[operand]);
        for (axis, extent) in axes.iter().zip(slice).chain([(trips, &trips.extent)]) {
            let distance = axis.strides[operand].unsigned_abs() * (extent - 1) * sizes[operand];
            if axis.strides[operand] < 0 { low -= distance } else { high += distance }
        }
        low..high
    }

    fn lanes(&self) -> usize {
        self.shape().lanes(self.schedule.work.widest)
    }

    /// Whether each of an operand's chunks is dense, aligned, and wholly inside or outside.
    fn is_whole(&self, params: &Params<'_>, operand: usize, slice: &Extents) -> bool {
        let Work { shape, axes, trips, .. } = &self.schedule.work;
        let (own, fits) = (params.operands[operand], |count: usize| count.is_multiple_of(self.lanes()));
        let chunks_line_up = if matches!(shape, LoopShape::Flat | LoopShape::ShortRows) {
            fits(params.head.units as usize) && fits(params.operands[self.inputs()].start as usize)
        } else {
            let along = usize::from(own.flags & OperandFlag::Transposed as i32 != 0);
            let others = axes.iter().zip(slice).enumerate().filter(|&(axis, _)| axis != along);
            fits(slice[along])
                && (others.map(|(_, axis)| axis).chain([(trips, &trips.extent)]))
                    .all(|(axis, &extent)| extent == 1 || fits(axis.strides[operand].unsigned_abs()))
        };
        own.flags & OperandFlag::Dense as i32 != 0 && fits(own.start as usize) && chunks_line_up
    }
}

/// Joins the ranges that overlap in the same buffer.
fn join(mut ranges: Vec<(usize, Range<usize>)>) -> Vec<(usize, Range<usize>)> {
    ranges.sort_by_key(|(buffer, range)| (*buffer, range.start));
    ranges.dedup_by(|(buffer, range), (earlier_buffer, earlier)| {
        let overlaps = buffer == earlier_buffer && range.start < earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(range.end);
        }
        overlaps
    });
    ranges
}

#[cfg(test)]
mod tests {
    use skudo_graph::{Graph, backend::Address};
    use skudo_sku::{DType, IterationSpace, Layout};

    use super::*;

    #[test]
    fn no_two_bindings_overlap_or_pass_the_limit() {
        let (add, layout) =
            (Graph::of((skudo_ops::BASIC_OPS.add)(DType::F32)), Layout::new([500, 64], [192, 1]));
        let (space, _) = IterationSpace::new(&layout.shape(), &[layout.axes(); 3], 2, 2, 0).unwrap();
        let limits = Limits { binding_bytes: 40_000, alignment: 256, blocks: 65_535 };
        let schedule = BoundSchedule::new(Schedule::elementwise(&add, &space, true), limits);
        // Apart, in place, interleaved, and each overlapping only the next.
        for (buffers, offsets, bindings) in [
            ([0, 1, 2], [0; 3], 3),
            ([0, 1, 0], [0; 3], 2),
            ([0; 3], [0, 256, 512], 1),
            ([0; 3], [0, 7000, 14_000], 1),
        ] {
            let operands =
                &offsets.map(|offset| Slot::Memory(Address { base: std::ptr::null_mut(), offset }));
            let (launch, mut fewest) =
                (Launch { operands, numbers: &[], workspace: None, len: 32_000, serial: false }, 9);
            let check = |BoundDispatch { ranges, .. }: BoundDispatch<'_>| {
                assert!(ranges.iter().all(|(_, range)| range.len() <= limits.binding_bytes), "{ranges:?}");
                assert_eq!(join(ranges.clone()).len(), ranges.len(), "{ranges:?}");
                fewest = fewest.min(ranges.len());
                Ok(())
            };
            schedule.dispatch(&launch, &buffers.map(Some), check).unwrap();
            assert_eq!(fewest, bindings, "{buffers:?} at {offsets:?}");
        }
    }
}
