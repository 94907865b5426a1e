//! Times a call in batches.

use std::time::{Duration, Instant};

/// How long a timing takes.
#[derive(Clone, Copy)]
pub struct Timing {
    pub batch: Duration,
    pub batches: usize,
}

impl Timing {
    /// One round, as `skudo bench` and the peers' workers time it.
    pub const ROUND: Self = Self { batch: Duration::from_millis(10), batches: 7 };

    /// The median batch's nanoseconds a call. `repeat` makes as many calls as it is told, and waits for them.
    pub fn median_ns<E>(self, mut repeat: impl FnMut(u32) -> Result<(), E>) -> Result<f64, E> {
        let mut call_ns = |calls: u32| {
            let start = Instant::now();
            repeat(calls).map(|()| start.elapsed().as_nanos().max(1) as f64 / f64::from(calls))
        };
        // Sizing the batch is also the warm-up. The first call may have threads to wake, so it does not count.
        call_ns(1)?;
        let (batch_ns, mut calls) = (self.batch.as_nanos() as f64, 1);
        let mut ns = call_ns(calls)?;
        while ns * f64::from(calls) < batch_ns / 2.0 {
            calls *= 2;
            ns = call_ns(calls)?;
        }
        let calls = (batch_ns / ns).ceil() as u32;
        let mut times = (0..self.batches).map(|_| call_ns(calls)).collect::<Result<Vec<_>, E>>()?;
        times.sort_by(f64::total_cmp);
        Ok(times[self.batches / 2])
    }
}
