//! The limit of a kernel: a loop that moves the same bytes and computes nothing. It has nothing of skudo in it,
//! but obeys `SKUDO_THREADS` and `SKUDO_ISA`, so that both sides are capped alike.

mod pages;
mod pool;
mod share;
mod vectors;

use std::{convert::Infallible, env, thread};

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

/// Nanoseconds a call: the best of plain and non-temporal stores, on one thread and on all.
pub fn limit_ns(traffic: &Traffic, timing: Timing) -> f64 {
    let mut memory = [&traffic.read, &traffic.written, &traffic.updated]
        .map(|sizes| sizes.iter().map(|&bytes| Pages::new(bytes.next_multiple_of(LINE))).collect::<Vec<_>>());
    let [read, written, updated] = memory
        .each_mut()
        .map(|buffers| buffers.iter_mut().map(|pages| Stream::of(pages)).collect::<Vec<_>>());
    let (loads, stores) = ([&read[..], &updated].concat(), [&written[..], &updated].concat());

    let mut crews = vec![1, threads()];
    crews.dedup();
    let mut best = f64::INFINITY;
    for threads in crews {
        let shares: Vec<_> = (0..threads).map(|index| Share::new(&loads, &stores, index, threads)).collect();
        for mover in vectors::widest_movers() {
            // SAFETY: `memory` outlives the shares, no two of them overlap, and the CPU has the mover's vectors.
            let work = |index: usize| unsafe { mover(&shares[index]) };
            let Ok(ns) = pool::spinning(threads, work, |pool| {
                timing.median_ns(|calls| {
                    (0..calls).for_each(|_| pool.fork_and_join());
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
