//! Times a round in the same way as `../worker.py`.

use std::{hint::black_box, time::Instant};

const BATCHES: usize = 7;
const BATCH_NS: f64 = 10e6;

/// The median time of a call, over batches of about 10 ms.
pub fn round_ns<T>(mut call: impl FnMut() -> T) -> f64 {
    let mut batch_ns = |calls: u32| {
        let start = Instant::now();
        for _ in 0..calls {
            black_box(call());
        }
        start.elapsed().as_nanos() as f64 / f64::from(calls)
    };

    // Sizing the batch is also the warm-up. The first call may have threads to wake, so it does not count.
    batch_ns(1);
    let mut calls = 1;
    let mut call_ns = batch_ns(calls);
    while call_ns * f64::from(calls) < BATCH_NS / 2.0 {
        calls *= 2;
        call_ns = batch_ns(calls);
    }
    let calls = (BATCH_NS / call_ns).ceil() as u32;

    let mut times = [(); BATCHES].map(|()| batch_ns(calls));
    times.sort_by(f64::total_cmp);
    times[BATCHES / 2]
}
