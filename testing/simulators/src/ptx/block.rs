//! Running a launch, block by block. Each warp runs alone until a barrier stops it, so a missing
//! barrier gives a wrong answer every time.

use std::sync::{Mutex, PoisonError};

use super::lanes::{Mask, WARP};
use super::program::{Action, Program};
use super::registers::Registers;
use super::warp::{self, Stop, unreached_barrier};
use crate::machine::{Kernel, Launch, Memory, Result, Spaces};

/// Kept between launches, since mapping megabytes of registers takes longer than a small launch.
static REGISTERS: Mutex<Vec<Registers>> = Mutex::new(Vec::new());

impl Kernel for Program {
    fn name(&self) -> &str {
        &self.name
    }

    fn parameter_sizes(&self) -> Vec<usize> {
        self.parameter_sizes.clone()
    }

    fn max_threads(&self) -> u32 {
        self.max_threads.unwrap_or(u32::MAX)
    }

    fn run(&self, launch: &Launch, device: usize, memory: &mut Memory) -> Result<u64> {
        // Without barriers each warp ends before the next starts, so all can share one set of registers.
        let has_barrier = self.instructions.iter().any(|it| matches!(it.action, Action::Barrier));
        let sets = if has_barrier { (launch.threads() as usize).div_ceil(WARP) } else { 1 };
        let mut pool = REGISTERS.lock().unwrap_or_else(PoisonError::into_inner);
        if pool.len() < sets {
            pool.resize_with(sets, Registers::default);
        }
        let registers = &mut pool[..sets];
        registers.iter_mut().for_each(|set| set.begin_launch(self, launch));

        let mut spaces = Spaces::new(memory, device);
        self.shared.iter().for_each(|variable| spaces.declare_shared(variable.address, variable.len));
        for block in launch.blocks() {
            self.run_block(launch, block, registers, &mut spaces)
                .map_err(|fault| fault.at(format_args!("kernel {}, block {block:?}", self.name)))?;
        }
        Ok(spaces.vector_accesses)
    }
}

impl Program {
    fn run_block(
        &self,
        launch: &Launch,
        block: [u32; 3],
        registers: &mut [Registers],
        spaces: &mut Spaces,
    ) -> Result {
        spaces.begin_block();
        let threads = launch.threads() as usize;
        let mut start = 0;
        loop {
            let mut first_stop = None;
            for first_thread in (0..threads).step_by(WARP) {
                let registers = &mut registers[first_thread / WARP % registers.len()];
                if start == 0 {
                    registers.begin_warp(launch, block, first_thread);
                }
                let present = Mask::MAX >> (first_thread + WARP).saturating_sub(threads);
                let stop = warp::run(self, start, present, registers, spaces)
                    .map_err(|fault| fault.at(format_args!("warp {}", first_thread / WARP)))?;
                let first = *first_stop.get_or_insert(stop);
                if stop != first {
                    return Err(unreached_barrier(self, [first, stop]));
                }
            }
            let Some(Stop::Barrier(position)) = first_stop else { return Ok(()) };
            start = position + 1;
        }
    }
}
