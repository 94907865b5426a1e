//! Running a launch, block by block. Each thread runs alone until a barrier stops it, so a missing
//! barrier gives a wrong answer every time, whatever the size of a wavefront.

use std::sync::{Mutex, PoisonError};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use super::Program;
use super::thread::{Context, Thread};
use crate::machine::{Kernel, Kind, Launch, Memory, Result, Spaces};

/// Room for every one of a large kernel's values. Only the pages that are touched cost anything.
const STACK_BYTES: usize = 512 << 10;

struct Stack(DefaultStack);

// SAFETY: a stack that no fiber is on is only a mapping of memory.
unsafe impl Send for Stack {}

/// Kept between launches, since mapping them takes longer than a small launch. The lock also guards the
/// kernels' one global, the current thread.
static STACKS: Mutex<Vec<Stack>> = Mutex::new(Vec::new());

impl Kernel for Program {
    fn name(&self) -> &str {
        &self.name
    }

    fn parameter_sizes(&self) -> Vec<usize> {
        vec![self.argument_bytes]
    }

    fn max_threads(&self) -> u32 {
        self.threads
    }

    fn run(&self, launch: &Launch, device: usize, memory: &mut Memory) -> Result<u64> {
        // The runtime does not check the lower bound, but the compiler relies on it.
        if launch.threads() != self.threads {
            return Err(
                Kind::LaunchFailed.because(format!("{} needs blocks of {} threads", self.name, self.threads))
            );
        }
        let mut stacks = STACKS.lock().unwrap_or_else(PoisonError::into_inner);
        while self.has_barrier && stacks.len() < self.threads as usize {
            let stack =
                DefaultStack::new(STACK_BYTES).map_err(|it| Kind::OutOfMemory.because(it.to_string()))?;
            stacks.push(Stack(stack));
        }
        let context = Context::new(Spaces::new(memory, device));
        let argument = &launch.arguments[0][..self.argument_bytes];
        for block in launch.blocks() {
            context.translator.borrow_mut().spaces.begin_block();
            let run_thread = |index: u32, yielder: Option<&Yielder<(), u32>>| {
                let thread = Thread::new(index % launch.block[0], block[0], &context, yielder);
                // SAFETY: the argument has the kernel's size, the lock is held, and the kernel reaches
                // other memory only through `thread`.
                unsafe { (self.run)(&raw const thread, argument.as_ptr()) }
            };
            if self.has_barrier {
                run_on_fibers(&mut stacks[..self.threads as usize], &context, &run_thread);
            } else {
                (0..self.threads).for_each(|index| run_thread(index, None));
            }
            context
                .outcome()
                .map_err(|fault| fault.at(format_args!("kernel {}, block {block:?}", self.name)))?;
        }
        Ok(context.translator.into_inner().spaces.vector_accesses)
    }
}

/// Runs a thread on each stack to its end, even after a fault, since C++ frames cannot be unwound.
fn run_on_fibers(
    stacks: &mut [Stack],
    context: &Context,
    run_thread: &impl Fn(u32, Option<&Yielder<(), u32>>),
) {
    let mut fibers: Vec<_> = (stacks.iter_mut().zip(0..))
        .map(|(Stack(stack), index)| {
            // SAFETY: every fiber ends before this function does, so its borrows last.
            unsafe {
                Coroutine::with_stack_unchecked(stack, move |yielder, ()| run_thread(index, Some(yielder)))
            }
        })
        .collect();
    while fibers.iter().any(|fiber| !fiber.done()) {
        let stops: Vec<_> =
            fibers.iter_mut().map(|it| if it.done() { None } else { it.resume(()).as_yield() }).collect();
        if let Some(line) = stops.iter().flatten().next()
            && stops.iter().any(|stop| *stop != Some(*line))
        {
            context.fail(
                Kind::LaunchFailed.because(format!("not every thread reached the barrier on line {line}")),
            );
        }
    }
}
