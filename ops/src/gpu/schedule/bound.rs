//! Launches for APIs that bind ranges of buffers, where others pass pointers.

use std::ops::Range;

use skudo_sku::{
    Result,
    backend::{Launch, Slot},
};

use super::{CHUNK_BYTES, Dispatch, LAUNCH_LIMIT, Params, Piece, Schedule, Shape, Trait, Work};

/// Ranges are bound in whole words.
const WORD_BYTES: usize = 4;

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
    /// The most bytes that a launch may span, wherever they start.
    pub fn reach(self) -> usize {
        self.binding_bytes.saturating_sub(self.alignment.max(CHUNK_BYTES) + WORD_BYTES)
    }
}

/// A [`Schedule`] whose launches keep within [`Limits`], and have no negative index.
#[derive(Debug)]
pub struct BoundSchedule {
    schedule: Schedule,
    alignment: usize,
}

/// One launch.
#[derive(Clone, Debug)]
pub struct BoundDispatch<'a> {
    /// The bytes to bind of each buffer. A scalar's range means nothing.
    pub ranges: Vec<Range<usize>>,
    /// The kernel's argument. Indices count from the start of each range.
    pub argument: &'a [u64],
    /// How many blocks to run.
    pub blocks: u32,
    /// The values at [`SETTINGS`](crate::gpu::params::SETTINGS), if there are three operands and no chunk needs
    /// gathering. A kernel that is compiled for them loses those branches, which a software adapter would pay for
    /// without taking them.
    pub settings: Option<[u32; 4]>,
}

impl BoundSchedule {
    /// However small the limits, a launch has at least one element.
    pub fn new(mut schedule: Schedule, limits: Limits) -> Self {
        schedule.shrink_piece(schedule.work.sizes.map(|size| (limits.reach() / size).clamp(1, LAUNCH_LIMIT)));
        schedule.limit_blocks(limits.blocks);
        Self { schedule, alignment: limits.alignment.max(CHUNK_BYTES) }
    }

    /// The kernel to load.
    pub fn shape(&self) -> Shape {
        self.schedule.shape()
    }

    /// How many inputs and outputs there are.
    pub fn operands(&self) -> usize {
        self.schedule.work.nest.operands()
    }

    /// How many operands are inputs.
    pub fn inputs(&self) -> usize {
        self.schedule.work.nest.inputs()
    }

    /// Calls `submit` for each launch. Every buffer's start counts as aligned.
    pub fn dispatch(
        &self,
        launch: &Launch<'_>,
        mut submit: impl FnMut(BoundDispatch<'_>) -> Result<()>,
    ) -> Result<()> {
        let bound = &mut |dispatch: Dispatch<'_>, piece: &Piece| submit(self.bind(dispatch, piece));
        self.schedule.dispatch_pieces(launch, &|address| address.offset, bound)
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
        let Work { sizes, nest, turns, .. } = &self.schedule.work;
        sizes[first] == sizes[second]
            && nest.axes().iter().chain([turns]).all(|axis| axis.strides[first] == axis.strides[second])
    }

    fn bind<'a>(&self, Dispatch { argument, blocks }: Dispatch<'a>, piece: &Piece) -> BoundDispatch<'a> {
        let Work { sizes, nest, .. } = &self.schedule.work;
        let params = Params::of(argument, nest.operands());
        let ranges = params.operands.iter_mut().enumerate().map(|(index, operand)| {
            if operand.traits & Trait::Number as i32 != 0 {
                return 0..0;
            }
            let start = std::mem::take(&mut operand.address) as usize + operand.start as usize * sizes[index];
            let range = self.bindable(self.range(index, start, piece));
            operand.start = ((start - range.start) / sizes[index]) as i32;
            range
        });
        let (ranges, settings) = (ranges.collect(), self.settings(&params, piece));
        BoundDispatch { ranges, argument, blocks, settings }
    }

    fn range(&self, operand: usize, start: usize, piece: &Piece) -> Range<usize> {
        let Work { sizes, nest, turns, .. } = &self.schedule.work;
        let (mut low, mut high) = (start, start + sizes[operand]);
        for (axis, extent) in nest.axes().iter().zip(piece).chain([(turns, &turns.extent)]) {
            let distance = axis.strides[operand].unsigned_abs() * (extent - 1) * sizes[operand];
            if axis.strides[operand] < 0 { low -= distance } else { high += distance }
        }
        low..high
    }

    fn settings(&self, params: &Params<'_>, piece: &Piece) -> Option<[u32; 4]> {
        let Work { shape, nest, .. } = &self.schedule.work;
        let lanes = shape.lanes(self.schedule.widest);
        if !matches!(shape, Shape::Flat | Shape::Rows)
            || !piece[0].is_multiple_of(lanes)
            || nest.operands() != 3
        {
            return None;
        }
        let traits = |index: usize| {
            let operand = params.operands[index];
            if operand.traits & Trait::Dense as i32 == 0 {
                return Some(operand.traits as u32);
            }
            let steps = nest.axes()[1..].iter().map(|axis| axis.strides[index].unsigned_abs());
            let aligned = steps.chain([operand.start as usize]).all(|step| step.is_multiple_of(lanes));
            aligned.then_some(operand.traits as u32 | Trait::Whole as u32)
        };
        Some([nest.axes().len() as u32, traits(0)?, traits(1)?, traits(2)?])
    }
}
