use std::{
    io::Write,
    time::{Duration, Instant},
};

use anyhow::Result;
use serde_json::json;

use crate::{job::Job, spec::Workload};

const WARM_UP: Duration = Duration::from_millis(30);
const BATCH: Duration = Duration::from_millis(10);
const BATCHES: usize = 7;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    workload: Workload,
    /// Print an object whose `ns` is the median time of a run
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn execute(self, out: &mut impl Write) -> Result<()> {
        let mut jobs = [self.workload.job()?, self.workload.job()?];
        let (times, [job, _]) = (time_batches(&mut jobs)?, jobs);
        let (ns, least, most) = (times[BATCHES / 2], times[0], times[BATCHES - 1]);
        let (title, gb_per_s) = (job.plan.title(), job.bytes() as f64 / ns);
        if self.json {
            let (what, dtype, device) = self.workload.subject()?;
            let report = json!({
                "op": what.to_string(),
                "dtype": dtype.name(),
                "device": device.to_string(),
                "ns": ns,
                "min_ns": least,
                "max_ns": most,
                "gb_per_s": gb_per_s,
            });
            return Ok(writeln!(out, "{report:#}")?);
        }
        let [ns, least, most] = [ns, least, most].map(|ns| Duration::from_secs_f64(ns / 1e9));
        Ok(writeln!(
            out,
            "{title}\n{ns:.2?} a run ({least:.2?} to {most:.2?} over {BATCHES} batches), {gb_per_s:.1} GB/s"
        )?)
    }
}

/// Nanoseconds a run in each batch, least first. The jobs take turns, as no model runs one op on the same tensors twice.
fn time_batches([first, second]: &mut [Job; 2]) -> Result<Vec<f64>> {
    let mut seconds_each = |runs: u32| -> Result<f64> {
        let (mut launchers, pairs) = ([first.launcher()?, second.launcher()?], runs.div_ceil(2));
        let start = Instant::now();
        (0..pairs).try_for_each(|_| launchers.iter_mut().try_for_each(|launch| launch()))?;
        drop(launchers);
        first.wait().and_then(|()| second.wait())?;
        Ok(start.elapsed().as_secs_f64() / 2.0 / f64::from(pairs))
    };
    // The first run also pays for the output's pages.
    seconds_each(1)?;
    let (start, mut runs) = (Instant::now(), 1);
    while start.elapsed() < WARM_UP {
        runs = ((BATCH.as_secs_f64() / seconds_each(runs)?) as u32).clamp(1, runs.saturating_mul(10));
    }
    let mut times = (0..BATCHES).map(|_| Ok(seconds_each(runs)? * 1e9)).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times)
}
