//! Fills in a kernel's parameters, and cuts work that is too large for one launch into slices.

use std::mem::MaybeUninit;

use skudo_graph::backend::{Address, Launch, Slot};
use skudo_sku::{Axis, MAX_RANK, Result, limits::MAX_OPERANDS};

use super::work::{Extents, LAUNCH_LIMIT, Work, is_transposed};
use crate::shapes::{
    BLOCK_THREADS, CHUNK_BYTES, LoopShape,
    linear::chunks_a_thread,
    params::{self, MOST_WORDS, OperandFlag, Params, Team},
    walk,
};

/// How one plan is launched.
#[derive(Debug)]
pub struct Schedule {
    pub(super) work: Work,
    /// The extents of one launch. They are those of the space unless the work is very large.
    pub(super) slice: Extents,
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
    pub(super) fn new(work: Work) -> Self {
        let mut schedule = Self { work, slice: [1; MAX_RANK], whole: None };
        let extents = schedule.extents(LAUNCH_LIMIT);
        schedule.slice = extents;
        schedule.shrink_slice(usize::MAX);
        if schedule.work.shape == LoopShape::Matmul || schedule.work.shape.has_teams() {
            // A block may have as little as one result, and AMD counts a launch's threads in 32 bits.
            schedule.limit_blocks(LAUNCH_LIMIT / BLOCK_THREADS);
        }
        schedule.whole = (schedule.slice == extents).then(|| schedule.argument(&extents));
        schedule
    }

    /// The kernel to load.
    pub fn shape(&self) -> LoopShape {
        self.work.shape
    }

    pub(super) fn elements(&self) -> usize {
        self.work.axes.iter().map(|axis| axis.extent).product()
    }

    /// The size of each operand's elements.
    pub fn sizes(&self) -> &[usize] {
        &self.work.sizes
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
                    head.units = launch.len.div_ceil(self.work.unit()[0]) as i32;
                }
                submit(self.bind(argument, launch, |_, address| bytes(address)))
            }
            _ => self.dispatch_slices(launch, &self.slice, &bytes, &mut |dispatch, _| submit(dispatch)),
        }
    }

    /// `submit` also gets each launch's extents.
    #[cold]
    pub(super) fn dispatch_slices(
        &self,
        launch: &Launch<'_>,
        largest: &Extents,
        bytes: &dyn Fn(Address) -> usize,
        submit: &mut dyn FnMut(Dispatch<'_>, &Extents) -> Result<()>,
    ) -> Result<()> {
        let extents = self.extents(launch.len);
        let slices: [usize; MAX_RANK] = std::array::from_fn(|axis| extents[axis].div_ceil(largest[axis]));
        let mut room = [0; MOST_WORDS];
        for mut number in 0..slices.iter().product() {
            let (mut distances, mut slice) = ([0; MAX_OPERANDS], *largest);
            for (axis, Axis { strides, .. }) in self.work.axes.iter().enumerate() {
                let first = number % slices[axis] * largest[axis];
                number /= slices[axis];
                slice[axis] = slice[axis].min(extents[axis] - first);
                for ((distance, stride), &size) in distances.iter_mut().zip(strides).zip(&self.work.sizes) {
                    *distance += first as isize * stride * size as isize;
                }
            }
            let argument = &mut room[..self.argument_words()];
            self.fill(argument, &slice);
            let start = |operand: usize, address| bytes(address).wrapping_add_signed(distances[operand]);
            submit(self.bind(argument, launch, start), &slice)?;
        }
        Ok(())
    }

    /// The extents of a whole run.
    pub(super) fn extents(&self, len: usize) -> Extents {
        let mut extents = [1; MAX_RANK];
        for (extent, axis) in extents.iter_mut().zip(&self.work.axes) {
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
        let Params { head, operands, numbers } = Params::of(argument, self.work.sizes.len());
        for (index, (operand, &slot)) in operands.iter_mut().zip(launch.operands).enumerate() {
            match slot {
                Slot::Scalar(bits) => {
                    operand.number = bits * self.work.scalar_repeater;
                    operand.flags |= OperandFlag::Number as i32;
                }
                Slot::Memory(address) => {
                    let start = start(index, address);
                    operand.address = (start - start % CHUNK_BYTES) as u64;
                    operand.start = ((start % CHUNK_BYTES) >> self.work.sizes[index].trailing_zeros()) as i32;
                }
            }
        }
        numbers.iter_mut().zip(launch.numbers).for_each(|(number, &bits)| *number = bits);
        let blocks = self.blocks(head.units as usize, operands[self.work.inputs].start as usize);
        Dispatch { argument, blocks: blocks as u32 }
    }

    /// The blocks that cover `units`, when the first output starts at this index.
    #[inline]
    fn blocks(&self, units: usize, output_start: usize) -> usize {
        match self.work.shape {
            LoopShape::Tiles | LoopShape::Matmul => units,
            shape @ (LoopShape::Flat | LoopShape::ShortRows) => {
                let before_first = output_start & ((CHUNK_BYTES >> self.work.widest.ilog2()) - 1);
                ((before_first + units) * self.work.widest)
                    .div_ceil(CHUNK_BYTES * BLOCK_THREADS * chunks_a_thread(shape, self.work.widest))
            }
            _ => units.div_ceil(BLOCK_THREADS >> self.work.team.bits.iter().sum::<u32>()),
        }
    }

    /// Halves axes until no two elements of an operand's slice lie this many bytes apart, or too far to count.
    pub(super) fn shrink_slice(&mut self, reach: usize) {
        let trips = self.work.trips;
        for operand in 0..self.work.sizes.len() {
            let limit = (reach / self.work.sizes[operand]).min(LAUNCH_LIMIT);
            let room =
                limit.saturating_sub(trips.strides[operand].unsigned_abs() * (trips.extent - 1)).max(1);
            while (0..self.work.axes.len()).map(|axis| self.span(axis, operand)).sum::<usize>() >= room
                && let Some(axis) = self.divisible().max_by_key(|&axis| self.span(axis, operand))
            {
                self.halve(axis);
            }
        }
    }

    /// Halves the outermost axes until a launch has at most this many blocks, however it is aligned. Without a reduction,
    /// an output moves along every axis and never overlaps itself, so its span bounds the count of units too.
    pub(super) fn limit_blocks(&mut self, most: usize) {
        while (self.blocks(self.work.numbered(&self.slice), CHUNK_BYTES - 1) > most
            || self.work.units(&self.slice).iter().product::<usize>() > LAUNCH_LIMIT)
            && let Some(outermost) = self.divisible().max()
        {
            self.halve(outermost);
        }
    }

    fn divisible(&self) -> impl Iterator<Item = usize> {
        (0..self.work.axes.len())
            .filter(|axis| self.slice[*axis] > 1 && !self.work.team.reduced.contains(axis))
    }

    /// Powers of two keep later slices as aligned as the first.
    fn halve(&mut self, axis: usize) {
        self.slice[axis] = self.slice[axis].next_power_of_two() / 2;
    }

    fn span(&self, axis: usize, operand: usize) -> usize {
        self.work.axes[axis].strides[operand].unsigned_abs() * self.slice[axis].saturating_sub(1)
    }

    /// The size of a launch's argument, in 8-byte words.
    fn argument_words(&self) -> usize {
        params::words(self.work.sizes.len(), self.work.numbers)
    }

    fn argument(&self, slice: &Extents) -> Vec<u64> {
        let mut argument = vec![0; self.argument_words()];
        self.fill(&mut argument, slice);
        argument
    }

    /// Writes the parameters for one slice. A stride that does not fit is on an axis of one step, so it may wrap.
    fn fill(&self, argument: &mut [u64], slice: &Extents) {
        let (Work { shape, axes, trips, team, .. }, unit) = (&self.work, self.work.unit());
        let counts = |axis: usize| slice[axis].div_ceil(unit[axis]) as i32;
        argument.fill(0);
        let Params { head, operands, .. } = Params::of(argument, self.work.sizes.len());
        (head.units, head.rank, head.trips) = (1, axes.len() as i32, trips.extent as i32);
        (head.extents, head.counts) = ([slice[0] as i32, slice[1] as i32], [counts(0), counts(1)]);
        for axis in 0..axes.len() {
            head.reciprocals[axis] = walk::reciprocal(head.units as u32);
            head.units *= counts(axis);
        }
        if shape.has_teams() {
            let [inner, terms, _] = self.work.units(slice);
            let teams =
                [inner.div_ceil(1 << team.bits[0]), if *shape == LoopShape::Sums { trips.extent } else { 1 }];
            head.units = self.work.numbered(slice) as i32;
            head.team = Team {
                bits: team.bits.map(|bits| bits as i32),
                chain: team.chain as i32,
                inner: inner as i32,
                terms: terms as i32,
                counts: teams.map(|count| count as i32),
                reciprocals: teams.map(|count| walk::reciprocal(count as u32)),
                stored: if team.stores_terms { terms as i32 } else { 1 },
                has_many_axes: i32::from(team.reduced.len() > 1),
                left_step: if team.reduced.start == 0 { unit[0] as i32 } else { 0 },
                first: team.first as i32,
                wide_first: team.first as i64,
            };
        }
        for (index, operand) in operands.iter_mut().enumerate() {
            operand.flags = self.work.flags[index];
            let mut continued = 0i32;
            for (axis, Axis { strides, .. }) in axes.iter().enumerate() {
                let step = (strides[index] as i32).wrapping_mul(unit[axis] as i32);
                operand.jumps[axis] = step.wrapping_sub(continued);
                if axis == team.reduced.start {
                    operand.term_step = step;
                }
                continued = step.wrapping_mul(counts(axis));
            }
            if *shape == LoopShape::Matmul {
                operand.steps = self.work.matrix_steps(index).map(|step| step as i32);
                continue;
            }
            let second = if *shape == LoopShape::Tiles { &axes[1] } else { trips };
            let (mut along, mut across) = (axes[0].strides[index], second.strides[index]);
            if *shape == LoopShape::Tiles
                && index < self.work.inputs
                && is_transposed(&axes[0], second, index)
            {
                (along, across) = (across, along);
                operand.flags |= OperandFlag::Transposed as i32;
            }
            let chunks_stay_in_step =
                *shape != LoopShape::ShortRows || operand.jumps[1..].iter().all(|&jump| jump == 0);
            match along {
                1 if chunks_stay_in_step => operand.flags |= OperandFlag::Dense as i32,
                0 if chunks_stay_in_step => operand.flags |= OperandFlag::Repeated as i32,
                _ => {}
            }
            operand.steps = [along as i32, across as i32];
        }
    }
}
