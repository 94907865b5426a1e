//! Threads that spin between calls, so that a fork and join costs two cache misses.

use std::{
    hint::spin_loop,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

const DISMISSED: usize = usize::MAX;

/// On cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Counter(AtomicUsize);

pub struct Pool<Work> {
    work: Work,
    started: Counter,
    finished: Vec<Counter>,
}

/// Keeps `threads - 1` threads spinning while `lead` runs. `work` is given its thread's number.
pub fn spinning<Work: Fn(usize) + Sync, T>(
    threads: usize,
    work: Work,
    lead: impl FnOnce(&Pool<Work>) -> T,
) -> T {
    let finished = (1..threads).map(|_| Counter::default()).collect();
    let pool = &Pool { work, started: Counter::default(), finished };
    thread::scope(|scope| {
        for index in 1..threads {
            scope.spawn(move || pool.follow(index));
        }
        let result = lead(pool);
        pool.started.0.store(DISMISSED, Ordering::Release);
        result
    })
}

impl<Work: Fn(usize)> Pool<Work> {
    pub fn fork_and_join(&self) {
        let call = self.started.0.load(Ordering::Relaxed) + 1;
        self.started.0.store(call, Ordering::Release);
        (self.work)(0);
        for finished in &self.finished {
            while finished.0.load(Ordering::Acquire) != call {
                spin_loop();
            }
        }
    }

    fn follow(&self, index: usize) {
        let mut done = 0;
        loop {
            match self.started.0.load(Ordering::Acquire) {
                DISMISSED => return,
                call if call == done => spin_loop(),
                call => {
                    (self.work)(index);
                    self.finished[index - 1].0.store(call, Ordering::Release);
                    done = call;
                }
            }
        }
    }
}
