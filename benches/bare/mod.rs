//! The limit of a kernel: a loop that moves the same bytes and computes nothing. It has nothing of skudo in it,
//! but obeys `SKUDO_THREADS` and `SKUDO_ISA`, so that both sides are capped alike.

mod pages;
mod pool;
mod share;
mod vectors;

use std::{
    convert::Infallible,
    env,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    thread,
};

pub use pages::Pages;
use share::{LINE, Share, Stream};

use crate::timing::Timing;

/// The bytes of each buffer that a call touches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Traffic {
    pub read: Vec<usize>,
    pub written: Vec<usize>,
    /// Read and then written, in place.
    pub updated: Vec<usize>,
}

/// Nanoseconds a call: the best of plain and non-temporal stores, on one thread and on all. Calls take turns on
/// this many `sets` of buffers.
pub fn limit_ns(traffic: &Traffic, sets: usize, timing: Timing) -> f64 {
    let allocate = |sizes: &Vec<usize>| {
        Vec::from_iter(sizes.iter().map(|&bytes| Pages::new(bytes.next_multiple_of(LINE))))
    };
    let mut memory =
        Vec::from_iter((0..sets).map(|_| [&traffic.read, &traffic.written, &traffic.updated].map(allocate)));
    let streams = Vec::from_iter(memory.iter_mut().map(|set| {
        let [read, written, updated] =
            set.each_mut().map(|buffers| Vec::from_iter(buffers.iter_mut().map(|pages| Stream::of(pages))));
        ([&read[..], &updated].concat(), [&written[..], &updated].concat())
    }));

    let mut counts = vec![1, threads()];
    counts.dedup();
    let mut best = f64::INFINITY;
    for threads in counts {
        let share = |(loads, stores): &(Vec<_>, Vec<_>)| {
            Vec::from_iter((0..threads).map(|index| Share::new(loads, stores, index, threads)))
        };
        let (shares, set) = (Vec::from_iter(streams.iter().map(share)), AtomicUsize::new(0));
        for mover in vectors::widest_movers() {
            // SAFETY: `memory` outlives the shares, no two of them overlap, and the CPU has the mover's vectors.
            let work = |index: usize| unsafe { mover(&shares[set.load(Relaxed)][index]) };
            let Ok(ns) = pool::spinning(threads, work, |pool| {
                timing.median_ns(|calls| {
                    for next in (0..sets).cycle().take(calls as usize) {
                        set.store(next, Relaxed);
                        pool.fork_and_join();
                    }
                    Ok::<_, Infallible>(())
                })
            });
            best = best.min(ns);
        }
    }
    best
}

fn threads() -> usize {
    let asked = env::var("SKUDO_THREADS").ok().and_then(|text| text.parse().ok());
    let cores = thread::available_parallelism().map_or(1, usize::from);
    asked.map_or(cores, |asked: usize| asked.clamp(1, cores))
}
