//! Launches for APIs that bind ranges of buffers, where others pass pointers.

use std::ops::Range;

use skudo_sku::{KernelSku, LoopNest, OUT, Result, backend::Launch};

use super::{CHUNK_BYTES, Dispatch, LAUNCH_LIMIT, Params, Piece, Schedule, Shape, Trait, starts};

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

/// A [`Schedule`] whose launches keep within [`Limits`], and have no negative index.
#[derive(Debug)]
pub struct BoundSchedule {
    schedule: Schedule,
    alignment: usize,
}

/// One launch.
#[derive(Clone, Debug)]
pub struct BoundDispatch {
    /// The bytes to bind of each buffer. A scalar's range means nothing.
    pub ranges: [Range<usize>; 3],
    /// The kernel's other arguments. Indices count from the start of each range.
    pub params: Params,
    /// How many blocks to run.
    pub blocks: u32,
    /// The values at [`Params::SETTINGS`], if no chunk needs gathering. A kernel that is compiled for them loses
    /// those branches, which a software adapter would pay for without taking them.
    pub settings: Option<[u32; 4]>,
}

impl BoundSchedule {
    /// Chooses a shape for a nest. However small the limits, a launch has at least one element.
    pub fn new(sku: &KernelSku, nest: &LoopNest, limits: Limits) -> Self {
        let (mut schedule, alignment) = (Schedule::new(sku, nest), limits.alignment.max(CHUNK_BYTES));
        let room = limits.binding_bytes.saturating_sub(alignment + WORD_BYTES);
        schedule.shrink_piece(schedule.sizes.map(|size| (room / size).clamp(1, LAUNCH_LIMIT)));
        let least_aligned = CHUNK_BYTES - 1;
        while schedule.piece.iter().any(|&extent| extent > 1)
            && schedule.blocks(schedule.params(&schedule.piece).units as usize, least_aligned) > limits.blocks
        {
            schedule.halve_piece(OUT);
        }
        Self { schedule, alignment }
    }

    /// The kernel to load.
    pub fn shape(&self) -> Shape {
        self.schedule.shape
    }

    /// Calls `submit` for each launch. Every buffer's start counts as aligned.
    pub fn dispatch(
        &self,
        launch: &Launch,
        mut submit: impl FnMut(BoundDispatch) -> Result<()>,
    ) -> Result<()> {
        let starts = starts(launch, |address| address.offset);
        self.schedule
            .dispatch_pieces(launch, starts, &mut |dispatch, piece| submit(self.bind(dispatch, piece)))
    }

    /// The bytes that a whole run reaches from one operand's start, from the lowest to the highest.
    pub fn reach(&self, launch: &Launch, operand: usize) -> Range<usize> {
        self.range(operand, starts(launch, |address| address.offset)[operand], &self.schedule.extents(launch))
    }

    /// The least range that holds these bytes and can be bound, if it is not too long.
    pub fn bindable(&self, Range { start, end }: Range<usize>) -> Range<usize> {
        start - start % self.alignment..end.next_multiple_of(WORD_BYTES)
    }

    /// Whether an input takes the same steps as the output.
    pub fn moves_with_output(&self, operand: usize) -> bool {
        let Schedule { sizes, axes, rank, .. } = &self.schedule;
        sizes[operand] == sizes[OUT]
            && axes[..*rank].iter().all(|axis| axis.strides[operand] == axis.strides[OUT])
    }

    fn bind(&self, &Dispatch { buffers, mut params, blocks }: &Dispatch, piece: &Piece) -> BoundDispatch {
        let ranges = [0, 1, OUT].map(|operand| {
            if params.traits[operand] & Trait::Number as i32 != 0 {
                return 0..0;
            }
            let size = self.schedule.sizes[operand];
            let start = buffers[operand] + params.starts[operand] as usize * size;
            let range = self.bindable(self.range(operand, start, piece));
            params.starts[operand] = ((start - range.start) / size) as i32;
            range
        });
        BoundDispatch { ranges, params, blocks, settings: self.settings(&params, piece) }
    }

    fn range(&self, operand: usize, start: usize, piece: &Piece) -> Range<usize> {
        let size = self.schedule.sizes[operand];
        let (mut low, mut high) = (start, start + size);
        for (axis, extent) in self.schedule.axes.iter().zip(piece) {
            let distance = axis.strides[operand].unsigned_abs() * (extent - 1) * size;
            if axis.strides[operand] < 0 { low -= distance } else { high += distance }
        }
        low..high
    }

    fn settings(&self, params: &Params, piece: &Piece) -> Option<[u32; 4]> {
        let Schedule { shape, sizes, axes, rank, .. } = &self.schedule;
        let lanes = shape.lanes(sizes[0]);
        if !matches!(shape, Shape::Flat | Shape::Rows) || !piece[0].is_multiple_of(lanes) {
            return None;
        }
        let traits = |operand: usize| {
            let traits = params.traits[operand];
            if traits & Trait::Dense as i32 == 0 {
                return Some(traits as u32);
            }
            let steps = axes[1..*rank].iter().map(|axis| axis.strides[operand].unsigned_abs());
            let aligned =
                steps.chain([params.starts[operand] as usize]).all(|step| step.is_multiple_of(lanes));
            aligned.then_some(traits as u32 | Trait::Whole as u32)
        };
        Some([*rank as u32, traits(0)?, traits(1)?, traits(OUT)?])
    }
}
