//! The host's side of the loop shapes: which to use, with what parameters, and in how many launches.

mod bound;
mod choice;
mod matmul;
mod stages;

use std::mem::MaybeUninit;

pub use bound::{Bindings, BoundDispatch, BoundSchedule, Item, Limits, Place};
use skudo_sku::{
    MAX_RANK, MAX_TENSORS, Result, WideAxis, WideNest,
    backend::{Address, GradientPass, Launch, Slot},
};
pub use stages::{Routing, Stages};

use self::choice::is_transposed;
use super::{
    BLOCK_THREADS, CHUNK_BYTES, Shape,
    linear::chunks_a_thread,
    params::{self, MOST_WORDS, Params, Trait},
    tiles, walk,
};

/// The most elements that one launch has or spans. It leaves room in an i32 for a block that overshoots.
const LAUNCH_LIMIT: usize = 1 << 30;

/// The extents of one launch, innermost first.
type Piece = [usize; MAX_RANK];

/// Something for each operand.
type Each<T> = [T; MAX_TENSORS];

/// What a schedule is asked to launch.
#[derive(Clone, Debug)]
struct Work {
    shape: Shape,
    nest: WideNest,
    /// Whether the length comes with each launch.
    flat: bool,
    /// Bytes in an element.
    sizes: Each<usize>,
    numbers: usize,
    /// Multiplying a scalar's bits by this repeats them.
    scalar_repeater: u64,
    /// The loop that each thread runs itself. It is never cut.
    turns: WideAxis,
    /// Traits that the layouts do not show.
    traits: Each<i32>,
}

/// How one plan is launched.
#[derive(Debug)]
pub struct Schedule {
    work: Work,
    /// The size of the element that fills a chunk.
    widest: usize,
    /// The extents of one launch. They are those of the nest unless the work is very large.
    piece: Piece,
    /// The argument of the only launch, if there is one.
    whole: Option<Vec<u64>>,
}

/// One launch.
#[derive(Debug)]
pub struct Dispatch<'a> {
    /// The kernel's argument.
    pub argument: &'a mut [u64],
    /// How many blocks to run.
    pub blocks: u32,
}

impl Schedule {
    fn new(work: Work) -> Self {
        let widest = match work.shape {
            Shape::Sums => work.sizes[GradientPass::DY],
            _ => work.sizes.into_iter().max().unwrap_or(1),
        };
        let mut schedule = Self { work, widest, piece: [1; MAX_RANK], whole: None };
        let extents = schedule.extents(LAUNCH_LIMIT);
        schedule.piece = extents;
        schedule.shrink_piece([LAUNCH_LIMIT; MAX_TENSORS]);
        if schedule.work.shape == Shape::Matmul {
            // A block may have as little as one result, and AMD counts a launch's threads in 32 bits.
            schedule.limit_blocks(LAUNCH_LIMIT / BLOCK_THREADS);
        }
        schedule.whole = (schedule.piece == extents).then(|| schedule.argument(&extents));
        schedule
    }

    /// The kernel to load.
    pub fn shape(&self) -> Shape {
        self.work.shape
    }

    /// The size of each operand's elements.
    pub fn sizes(&self) -> &[usize] {
        &self.work.sizes[..self.work.nest.operands()]
    }

    /// Calls `submit` for each launch. `bytes` turns an address into a number whose alignment is the memory's.
    #[inline]
    pub fn dispatch(
        &self,
        launch: &Launch<'_>,
        bytes: impl Fn(Address) -> usize,
        mut submit: impl FnMut(Dispatch<'_>) -> Result<()>,
    ) -> Result<()> {
        match &self.whole {
            Some(whole) if !self.work.flat || launch.len <= LAUNCH_LIMIT => {
                let mut room = [const { MaybeUninit::uninit() }; MOST_WORDS];
                let argument = room[..whole.len()].write_copy_of_slice(whole);
                if self.work.flat {
                    let Params { head, .. } = Params::of(argument, 0);
                    head.extents[0] = launch.len as i32;
                    head.units = launch.len.div_ceil(self.unit()[0]) as i32;
                }
                submit(self.bind(argument, launch, |_, address| bytes(address)))
            }
            _ => self.dispatch_pieces(launch, &self.piece, &bytes, &mut |dispatch, _| submit(dispatch)),
        }
    }

    /// `submit` also gets each launch's extents.
    #[cold]
    fn dispatch_pieces(
        &self,
        launch: &Launch<'_>,
        largest: &Piece,
        bytes: &dyn Fn(Address) -> usize,
        submit: &mut dyn FnMut(Dispatch<'_>, &Piece) -> Result<()>,
    ) -> Result<()> {
        let extents = self.extents(launch.len);
        let pieces: [usize; MAX_RANK] = std::array::from_fn(|axis| extents[axis].div_ceil(largest[axis]));
        let mut room = [0; MOST_WORDS];
        for mut number in 0..pieces.iter().product() {
            let (mut distances, mut piece) = ([0; MAX_TENSORS], *largest);
            for (axis, WideAxis { strides, .. }) in self.work.nest.axes().iter().enumerate() {
                let first = number % pieces[axis] * largest[axis];
                number /= pieces[axis];
                piece[axis] = piece[axis].min(extents[axis] - first);
                for (operand, distance) in distances.iter_mut().enumerate() {
                    *distance += first as isize * strides[operand] * self.work.sizes[operand] as isize;
                }
            }
            let argument = &mut room[..self.argument_words()];
            self.fill(argument, &piece);
            let start = |operand: usize, address| bytes(address).wrapping_add_signed(distances[operand]);
            submit(self.bind(argument, launch, start), &piece)?;
        }
        Ok(())
    }

    /// The extents of a whole run.
    fn extents(&self, len: usize) -> Piece {
        let mut extents = [1; MAX_RANK];
        for (extent, axis) in extents.iter_mut().zip(self.work.nest.axes()) {
            *extent = if self.work.flat { len } else { axis.extent };
        }
        extents
    }

    /// Adds what is known only at run time.
    #[inline]
    fn bind<'a>(
        &self,
        argument: &'a mut [u64],
        launch: &Launch<'_>,
        start: impl Fn(usize, Address) -> usize,
    ) -> Dispatch<'a> {
        let Params { head, operands, numbers } = Params::of(argument, self.work.nest.operands());
        for (index, (operand, &slot)) in operands.iter_mut().zip(launch.operands).enumerate() {
            match slot {
                Slot::Scalar(bits) => {
                    operand.number = bits * self.work.scalar_repeater;
                    operand.traits |= Trait::Number as i32;
                }
                Slot::Memory(address) => {
                    let start = start(index, address);
                    operand.address = (start - start % CHUNK_BYTES) as u64;
                    operand.start = ((start % CHUNK_BYTES) >> self.work.sizes[index].trailing_zeros()) as i32;
                }
            }
        }
        numbers.iter_mut().zip(launch.numbers).for_each(|(number, &bits)| *number = bits);
        let blocks = self.blocks(head.units as usize, operands[self.work.nest.inputs()].start as usize);
        Dispatch { argument, blocks: blocks as u32 }
    }

    /// The blocks that cover `units`, when the first output starts at this index.
    #[inline]
    fn blocks(&self, units: usize, output_start: usize) -> usize {
        match self.work.shape {
            Shape::Tiles | Shape::Matmul => units,
            shape @ (Shape::Flat | Shape::ShortRows) => {
                let before_first = output_start & ((CHUNK_BYTES >> self.widest.ilog2()) - 1);
                ((before_first + units) * self.widest)
                    .div_ceil(CHUNK_BYTES * BLOCK_THREADS * chunks_a_thread(shape, self.widest))
            }
            _ => units.div_ceil(BLOCK_THREADS),
        }
    }

    /// Halves axes until no two elements of an operand's piece lie as far apart as its limit.
    fn shrink_piece(&mut self, limits: Each<usize>) {
        // Some output moves along every axis and never overlaps itself, so its span bounds the count too.
        let (axes, turns) = (0..self.work.nest.axes().len(), self.work.turns);
        for (operand, limit) in limits.into_iter().enumerate() {
            let room =
                limit.saturating_sub(turns.strides[operand].unsigned_abs() * (turns.extent - 1)).max(1);
            while axes.clone().map(|axis| self.span(axis, operand)).sum::<usize>() >= room {
                self.halve(axes.clone().max_by_key(|&axis| self.span(axis, operand)).unwrap_or(0));
            }
        }
    }

    /// Halves the outermost axes until a launch has at most this many blocks, however it is aligned.
    fn limit_blocks(&mut self, most: usize) {
        let units = |schedule: &Self| {
            schedule.piece.iter().zip(schedule.unit()).map(|(extent, unit)| extent.div_ceil(unit)).product()
        };
        while let Some(outermost) = self.piece.iter().rposition(|&extent| extent > 1)
            && self.blocks(units(self), CHUNK_BYTES - 1) > most
        {
            self.halve(outermost);
        }
    }

    /// Powers of two keep later pieces as aligned as the first.
    fn halve(&mut self, axis: usize) {
        self.piece[axis] = self.piece[axis].next_power_of_two() / 2;
    }

    fn span(&self, axis: usize, operand: usize) -> usize {
        self.work.nest.axes()[axis].strides[operand].unsigned_abs() * self.piece[axis].saturating_sub(1)
    }

    /// The extents of one unit.
    #[inline]
    fn unit(&self) -> Piece {
        let mut unit = [1; MAX_RANK];
        match self.work.shape {
            shape @ (Shape::Rows | Shape::Sums) => unit[0] = shape.lanes(self.widest),
            Shape::Tiles => unit[..2].fill(tiles::side(self.widest)),
            Shape::Matmul => unit[..2].fill(super::matmul::SIDE),
            _ => {}
        }
        unit
    }

    /// The size of a launch's argument, in 8-byte words.
    fn argument_words(&self) -> usize {
        params::words(self.work.nest.operands(), self.work.numbers)
    }

    fn argument(&self, piece: &Piece) -> Vec<u64> {
        let mut argument = vec![0; self.argument_words()];
        self.fill(&mut argument, piece);
        argument
    }

    /// Writes the parameters for one piece. A stride that does not fit is on an axis of one step, so it may wrap.
    fn fill(&self, argument: &mut [u64], piece: &Piece) {
        let (Work { shape, nest, turns, .. }, unit) = (&self.work, self.unit());
        let (axes, counts) = (nest.axes(), |axis: usize| piece[axis].div_ceil(unit[axis]) as i32);
        argument.fill(0);
        let Params { head, operands, .. } = Params::of(argument, nest.operands());
        (head.units, head.rank, head.turns) = (1, axes.len() as i32, turns.extent as i32);
        (head.extents, head.counts) = ([piece[0] as i32, piece[1] as i32], [counts(0), counts(1)]);
        for axis in 0..axes.len() {
            head.reciprocals[axis] = walk::reciprocal(head.units as u32);
            head.units *= counts(axis);
        }
        for (index, operand) in operands.iter_mut().enumerate() {
            let mut continued = 0i32;
            for (axis, WideAxis { strides, .. }) in axes.iter().enumerate() {
                let step = (strides[index] as i32).wrapping_mul(unit[axis] as i32);
                operand.jumps[axis] = step.wrapping_sub(continued);
                continued = step.wrapping_mul(counts(axis));
            }
            if *shape == Shape::Matmul {
                operand.traits = self.work.traits[index];
                operand.steps = matmul::steps(&self.work, index).map(|step| step as i32);
                continue;
            }
            let second = if *shape == Shape::Tiles { &axes[1] } else { turns };
            let (mut along, mut across) = (axes[0].strides[index], second.strides[index]);
            operand.traits = self.work.traits[index];
            if *shape == Shape::Tiles && index < nest.inputs() && is_transposed(&axes[0], second, index) {
                (along, across) = (across, along);
                operand.traits |= Trait::Transposed as i32;
            }
            let chunks_stay_in_step =
                *shape != Shape::ShortRows || operand.jumps[1..].iter().all(|&jump| jump == 0);
            match along {
                1 if chunks_stay_in_step => operand.traits |= Trait::Dense as i32,
                0 if chunks_stay_in_step => operand.traits |= Trait::Repeated as i32,
                _ => {}
            }
            operand.steps = [along as i32, across as i32];
        }
    }
}
