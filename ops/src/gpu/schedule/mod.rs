//! The host's side of the loop shapes: which to use, with what parameters, and in how many launches.

mod bound;

pub use bound::{BoundDispatch, BoundSchedule, Limits};
use bytemuck::Zeroable;
use skudo_sku::{
    Axis, KernelSku, LoopNest, MAX_RANK, OUT, Result,
    backend::{Address, Input, Launch},
};

use super::{
    BLOCK_THREADS, CHUNK_BYTES, Params, Shape,
    linear::{SHORT_ROWS_RANK, chunks_a_thread},
    params::Trait,
    tiles, walk,
};

/// The most elements that one launch has or spans. It leaves room in an i32 for a block that overshoots.
const LAUNCH_LIMIT: usize = 1 << 30;
/// With fewer elements along an axis, most of a tile would be idle.
const LEAST_FOR_TILES: usize = 16;

/// The extents of one launch, innermost first.
type Piece = [usize; MAX_RANK];

/// How one plan is launched.
#[derive(Debug)]
pub struct Schedule {
    shape: Shape,
    /// Bytes in an element of `a`, `b` and the output.
    sizes: [usize; 3],
    /// Multiplying a scalar's bits by this repeats them.
    scalar_repeater: u64,
    rank: usize,
    axes: [Axis; MAX_RANK],
    /// The extents of one launch. They are those of `axes` unless the work is very large.
    piece: Piece,
    /// The parameters of the only launch, if there is one.
    whole: Option<Params>,
}

/// One launch.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch {
    /// Where each buffer starts, in bytes.
    pub buffers: [usize; 3],
    /// The kernel's other arguments.
    pub params: Params,
    /// How many blocks to run.
    pub blocks: u32,
}

impl Schedule {
    /// Chooses a shape for a nest.
    pub fn new(sku: &KernelSku, nest: &LoopNest) -> Self {
        let (size, rank) = (sku.dtype.input.size(), nest.axes().len());
        let mut axes = [Axis::UNIT; MAX_RANK];
        axes[..rank].copy_from_slice(nest.axes());
        let shape =
            if nest.flat_strides().is_some() { Shape::Flat } else { choose_shape(&mut axes[..rank], size) };
        let mut schedule = Self {
            shape,
            sizes: [size, size, sku.dtype.output.size()],
            scalar_repeater: u64::MAX / sku.scalar.truncate(u64::MAX),
            rank,
            axes,
            piece: if shape == Shape::Flat {
                flat_extents(LAUNCH_LIMIT)
            } else {
                axes.map(|axis| axis.extent)
            },
            whole: None,
        };
        schedule.shrink_piece([LAUNCH_LIMIT; 3]);
        if shape == Shape::Flat || schedule.piece == axes.map(|axis| axis.extent) {
            schedule.whole = Some(schedule.params(&schedule.piece));
        }
        schedule
    }

    /// The kernel to load.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Calls `submit` for each launch. `bytes` turns an address into a number whose alignment is the memory's.
    #[inline]
    pub fn dispatch(
        &self,
        launch: &Launch,
        bytes: impl Fn(Address) -> usize,
        mut submit: impl FnMut(&Dispatch) -> Result<()>,
    ) -> Result<()> {
        let starts = starts(launch, bytes);
        match self.whole {
            Some(params) if launch.len <= LAUNCH_LIMIT => {
                let units = if self.shape == Shape::Flat { launch.len as i32 } else { params.units };
                submit(&self.bind(Params { units, ..params }, starts, launch))
            }
            _ => self.dispatch_pieces(launch, starts, &mut |dispatch, _| submit(dispatch)),
        }
    }

    /// `submit` also gets each launch's extents.
    #[cold]
    fn dispatch_pieces(
        &self,
        launch: &Launch,
        starts: [usize; 3],
        submit: &mut dyn FnMut(&Dispatch, &Piece) -> Result<()>,
    ) -> Result<()> {
        let extents = self.extents(launch);
        let pieces: [usize; MAX_RANK] = std::array::from_fn(|axis| extents[axis].div_ceil(self.piece[axis]));
        for mut number in 0..pieces.iter().product() {
            let (mut starts, mut piece) = (starts, self.piece);
            for axis in 0..self.rank {
                let first = number % pieces[axis] * self.piece[axis];
                number /= pieces[axis];
                piece[axis] = piece[axis].min(extents[axis] - first);
                for (operand, start) in starts.iter_mut().enumerate() {
                    let distance =
                        first as isize * self.axes[axis].strides[operand] * self.sizes[operand] as isize;
                    *start = start.wrapping_add_signed(distance);
                }
            }
            submit(&self.bind(self.params(&piece), starts, launch), &piece)?;
        }
        Ok(())
    }

    /// The extents of a whole run.
    fn extents(&self, launch: &Launch) -> Piece {
        if self.shape == Shape::Flat { flat_extents(launch.len) } else { self.axes.map(|axis| axis.extent) }
    }

    /// Adds what is known only at run time.
    #[inline]
    fn bind(&self, mut params: Params, starts: [usize; 3], launch: &Launch) -> Dispatch {
        for (operand, input) in launch.inputs.into_iter().enumerate() {
            if let Input::Scalar(bits) = input {
                params.numbers[operand] = bits * self.scalar_repeater;
                params.traits[operand] |= Trait::Number as i32;
            }
        }
        params.numbers[2] = launch.weight;
        params.starts = [0, 1, OUT]
            .map(|operand| ((starts[operand] % CHUNK_BYTES) >> self.sizes[operand].ilog2()) as i32);

        let blocks = self.blocks(params.units as usize, params.starts[OUT] as usize);
        Dispatch { buffers: starts.map(|start| start - start % CHUNK_BYTES), params, blocks: blocks as u32 }
    }

    /// The blocks that cover `units`, when the output starts at this index.
    #[inline]
    fn blocks(&self, units: usize, output_start: usize) -> usize {
        let size = self.sizes[0];
        match self.shape {
            Shape::Tiles => units,
            Shape::Rows | Shape::Strided => units.div_ceil(BLOCK_THREADS),
            Shape::Flat | Shape::ShortRows => {
                let before_first = output_start & ((CHUNK_BYTES >> size.ilog2()) - 1);
                ((before_first + units) * size)
                    .div_ceil(CHUNK_BYTES * BLOCK_THREADS * chunks_a_thread(self.shape, size))
            }
        }
    }

    /// Halves axes until no two elements of an operand's piece lie as far apart as its limit.
    fn shrink_piece(&mut self, limits: [usize; 3]) {
        // The output never overlaps itself, so its span bounds the count of elements too.
        while let Some(operand) = (0..3).find(|&operand| {
            (0..self.rank).map(|axis| self.span(axis, operand)).sum::<usize>() >= limits[operand]
        }) {
            self.halve_piece(operand);
        }
    }

    /// Halves the axis along which an operand spans most.
    fn halve_piece(&mut self, operand: usize) {
        let widest = (0..self.rank).max_by_key(|&axis| self.span(axis, operand)).unwrap_or(0);
        // Powers of two keep later pieces as aligned as the first.
        self.piece[widest] = self.piece[widest].next_power_of_two() / 2;
    }

    fn span(&self, axis: usize, operand: usize) -> usize {
        self.axes[axis].strides[operand].unsigned_abs() * self.piece[axis].saturating_sub(1)
    }

    /// The parameters for one piece. A stride that does not fit is on an axis of one step, so it may wrap.
    fn params(&self, piece: &Piece) -> Params {
        let mut unit = [1; MAX_RANK];
        match self.shape {
            Shape::Rows => unit[0] = self.shape.lanes(self.sizes[0]),
            Shape::Tiles => unit[..2].fill(tiles::side(self.sizes[0])),
            Shape::Flat | Shape::ShortRows | Shape::Strided => {}
        }
        let counts: [i32; MAX_RANK] = std::array::from_fn(|axis| piece[axis].div_ceil(unit[axis]) as i32);
        let mut params = Params {
            units: 1,
            rank: self.rank as i32,
            extents: [piece[0] as i32, piece[1] as i32],
            counts: [counts[0], counts[1]],
            ..Params::zeroed()
        };
        let mut continued = [0i32; 3];
        for axis in 0..self.rank {
            let steps = self.axes[axis].strides.map(|stride| (stride as i32).wrapping_mul(unit[axis] as i32));
            params.reciprocals[axis] = walk::reciprocal(params.units as u32);
            params.jumps[axis] = [0, 1, OUT].map(|operand| steps[operand].wrapping_sub(continued[operand]));
            continued = steps.map(|step| step.wrapping_mul(counts[axis]));
            params.units *= counts[axis];
        }
        for operand in 0..3 {
            let [mut along, mut across] = [0, 1].map(|axis| self.axes[axis].strides[operand]);
            let mut traits = 0;
            if self.shape == Shape::Tiles && is_transposed(&self.axes[0], &self.axes[1], operand) {
                (along, across, traits) = (across, along, Trait::Transposed as i32);
            }
            let chunks_stay_in_step =
                self.shape != Shape::ShortRows || params.jumps[1..].iter().all(|jump| jump[operand] == 0);
            match along {
                1 if chunks_stay_in_step => traits |= Trait::Dense as i32,
                0 if chunks_stay_in_step => traits |= Trait::Repeated as i32,
                _ => {}
            }
            (params.steps[0][operand], params.steps[1][operand]) = (along as i32, across as i32);
            params.traits[operand] = traits;
        }
        params
    }
}

/// For tiles, this also moves the axis in which an operand is dense next to the innermost.
fn choose_shape(axes: &mut [Axis], size: usize) -> Shape {
    let inner = axes[0];
    let turns = |outer: &Axis| {
        outer.extent >= LEAST_FOR_TILES && (0..OUT).any(|operand| is_transposed(&inner, outer, operand))
    };
    let dense_output =
        inner.strides[OUT] == 1 && axes.windows(2).all(|pair| pair[0].continues_into(&pair[1], OUT));
    let plain_rows = inner.strides.iter().all(|stride| matches!(stride, 0 | 1));
    let lanes = Shape::Rows.lanes(size);

    if let Some(axis) = axes.iter().position(turns).filter(|_| inner.extent >= LEAST_FOR_TILES) {
        axes[1..=axis].rotate_right(1);
        Shape::Tiles
    } else if plain_rows && inner.extent.is_multiple_of(lanes) {
        Shape::Rows
    } else if dense_output && axes.len() <= SHORT_ROWS_RANK && (plain_rows || inner.extent < LEAST_FOR_TILES)
    {
        Shape::ShortRows
    } else {
        Shape::Strided
    }
}

fn is_transposed(inner: &Axis, outer: &Axis, operand: usize) -> bool {
    inner.strides[operand].abs() > 1 && outer.strides[operand] == 1
}

fn flat_extents(len: usize) -> Piece {
    std::array::from_fn(|axis| if axis == 0 { len } else { 1 })
}

/// Where each operand's loops start, in bytes.
#[inline]
fn starts(launch: &Launch, bytes: impl Fn(Address) -> usize) -> [usize; 3] {
    let start = |input| if let Input::Memory(address) = input { bytes(address) } else { 0 };
    [start(launch.inputs[0]), start(launch.inputs[1]), bytes(launch.output)]
}
