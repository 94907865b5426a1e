//! Running one warp as far as a barrier or its end.
//!
//! Threads that have diverged form groups. The group that is furthest behind runs first, so groups
//! meet again where their paths join.

use super::lanes::{Mask, WARP, truths};
use super::program::{Action, Program};
use super::registers::Registers;
use crate::machine::{Fault, Kind, Result, Spaces};

/// A warp that branches back this often between barriers is taken to hang.
const MAX_LOOP_TURNS: u32 = 1 << 22;

/// Where all of a warp's threads came to rest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Finished,
    /// At the barrier that is this instruction.
    Barrier(usize),
}

pub fn unreached_barrier(program: &Program, stops: [Stop; 2]) -> Fault {
    let line = stops.iter().find_map(|stop| match *stop {
        Stop::Barrier(position) => Some(program.instructions[position].line),
        Stop::Finished => None,
    });
    Kind::LaunchFailed.because(format!("not every thread reached the barrier on line {}", line.unwrap_or(0)))
}

/// The groups that wait for their turn, with the one furthest behind last.
#[derive(Default)]
struct Waiting(Vec<(usize, Mask)>);

impl Waiting {
    fn add(&mut self, position: usize, threads: Mask) {
        if threads != 0 {
            match self.0.binary_search_by(|(other, _)| position.cmp(other)) {
                Ok(index) => self.0[index].1 |= threads,
                Err(index) => self.0.insert(index, (position, threads)),
            }
        }
    }
}

pub fn run(
    program: &Program,
    start: usize,
    threads: Mask,
    registers: &mut Registers,
    spaces: &mut Spaces,
) -> Result<Stop> {
    let mut waiting = Waiting::default();
    waiting.add(start, threads);
    let mut first_stop = None;
    let mut stop_at = |stop| match *first_stop.get_or_insert(stop) {
        first if first == stop => Ok(()),
        first => Err(unreached_barrier(program, [first, stop])),
    };
    let mut loop_turns = 0;
    let mut result = [0; WARP];

    while let Some((mut position, mut group)) = waiting.0.pop() {
        if position == program.instructions.len() {
            stop_at(Stop::Finished)?;
            continue;
        }
        let join = waiting.0.last().map_or(program.instructions.len(), |&(position, _)| position);
        for instruction in &program.instructions[position..join] {
            position += 1;
            let active = instruction.guard.map_or(group, |guard| {
                let truths = truths(registers.read(guard.predicate));
                group & if guard.negated { !truths } else { truths }
            });
            if active == 0 {
                continue;
            }
            let on_line = |fault: Fault| fault.at(format_args!("line {}", instruction.line));
            match &instruction.action {
                Action::Compute { operation, out, inputs: [a, b, c, d] } => {
                    operation(
                        &mut result,
                        [registers.read(*a), registers.read(*b), registers.read(*c), registers.read(*d)],
                    );
                    registers.write(*out, active, &result);
                    continue;
                }
                Action::Load(access) => {
                    spaces.load(access, active, registers).map_err(on_line)?;
                    continue;
                }
                Action::Store(access) => {
                    spaces.store(access, active, registers).map_err(on_line)?;
                    continue;
                }
                Action::Branch { label } => {
                    let target = program.labels[*label];
                    loop_turns += u32::from(target < position);
                    if loop_turns > MAX_LOOP_TURNS {
                        return Err(on_line(Kind::Timeout.because("a loop does not end")));
                    }
                    waiting.add(target, active);
                }
                Action::Barrier => stop_at(Stop::Barrier(position - 1))?,
                Action::Return => stop_at(Stop::Finished)?,
            }
            // The active threads have left the group.
            group &= !active;
            break;
        }
        waiting.add(position, group);
    }
    Ok(first_stop.unwrap_or(Stop::Finished))
}
