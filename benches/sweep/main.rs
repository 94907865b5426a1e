//! Finds the CPU's slow corners: every SKU but matmul by layout, size and values, over a bare loop that moves the
//! same bytes. Costly ops lead that list whatever their layout, so a second one ranks each case over its own SKU
//! on contiguous, everyday operands.
//!
//! `cargo bench --bench sweep`, or `cargo bench --bench sweep -- --help` for the filters.

#[path = "../bare/mod.rs"]
mod bare;
mod case;
mod gradient;
mod layouts;
mod options;
mod slices;
#[path = "../timing/mod.rs"]
mod timing;
mod values;

use std::{
    collections::{HashMap, HashSet},
    error::Error,
    fs,
    process::ExitCode,
    time::{Duration, Instant},
};

use bare::Traffic;
use case::{Case, Operands};
use options::Options;
use skudo::{Device, Result};
use timing::Timing;

const GLANCE: Timing = Timing { batch: Duration::from_micros(400), batches: 3 };
/// For the cases that look worst, since among thousands of glances some were merely interrupted.
const SECOND_LOOK: Timing = Timing { batch: Timing::ROUND.batch.checked_div(5).unwrap(), ..Timing::ROUND };

fn main() -> ExitCode {
    sweep().inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn sweep() -> Result<(), Box<dyn Error>> {
    let (options, device) = (Options::parse()?, Device::cpu());
    let slices = slices::chosen(&device, &options);
    let most_elements = slices.iter().flat_map(|slice| &slice.cases).map(|case| case.len).max();
    let operands = Operands::new(most_elements.ok_or("no case matches these options")?);
    println!("{}", device.description());
    let mut times =
        Times { device, operands, skudo: HashMap::new(), bare: HashMap::new(), confirmed: HashSet::new() };

    let mut csv = String::from("slice,op,dtype,layout,size,values,ns,bare_ns,plain_ns\n");
    for slices::Slice { name, mut cases } in slices {
        let start = Instant::now();
        // In this order the operands are refilled least often.
        cases.sort_by_key(|case| (case.dtype as u8, case.values, usize::MAX - case.len));
        times.glance_at(&cases)?;
        println!("\n## {name}: {} cases in {:.0?}", cases.len(), start.elapsed());
        print_worst("a bare loop", &cases, options.top, &mut times, |line| line.ns / line.bare_ns)?;
        let unusual: Vec<_> = cases.iter().copied().filter(|case| *case != case.plain()).collect();
        print_worst("the plain case", &unusual, options.top, &mut times, |line| line.ns / line.plain_ns)?;
        if let Some(path) = &options.csv {
            for Line { case, ns, bare_ns, plain_ns } in times.lines(&cases)? {
                let (op, Case { dtype, layout, len, values, .. }) = (case.op_name(), case);
                csv += &format!(
                    "{name},{op},{dtype},{layout},{len},{values},{ns:.1},{bare_ns:.1},{plain_ns:.1}\n"
                );
            }
            fs::write(path, &csv)?;
        }
    }
    Ok(())
}

struct Line {
    case: Case,
    ns: f64,
    bare_ns: f64,
    plain_ns: f64,
}

/// The best time yet of each case and of each bare loop, which many cases share.
struct Times {
    device: Device,
    operands: Operands,
    skudo: HashMap<Case, f64>,
    bare: HashMap<Traffic, f64>,
    /// The cases that have had their second look.
    confirmed: HashSet<Case>,
}

impl Times {
    fn glance_at(&mut self, cases: &[Case]) -> Result<()> {
        for case in cases.iter().map(|case| case.plain()).chain(cases.iter().copied()) {
            if !self.skudo.contains_key(&case) {
                self.time(case, GLANCE)?;
            }
            let traffic = case.traffic()?;
            self.bare.entry(traffic).or_insert_with_key(|traffic| bare::limit_ns(traffic, 1, GLANCE));
        }
        Ok(())
    }

    fn time(&mut self, case: Case, timing: Timing) -> Result<()> {
        let ns = self.operands.time(&self.device, case, timing)?;
        self.skudo.entry(case).and_modify(|best| *best = best.min(ns)).or_insert(ns);
        Ok(())
    }

    fn lines(&self, cases: &[Case]) -> Result<Vec<Line>> {
        let line = |&case: &Case| {
            let (ns, plain_ns) = (self.skudo[&case], self.skudo[&case.plain()]);
            Ok(Line { case, ns, plain_ns, bare_ns: self.bare[&case.traffic()?] })
        };
        cases.iter().map(line).collect()
    }
}

/// Shows only the worst dtype and size of each op, layout and values, so that one fault does not fill the table.
fn print_worst(
    over: &str,
    cases: &[Case],
    top: usize,
    times: &mut Times,
    ratio: fn(&Line) -> f64,
) -> Result<()> {
    let worst = |times: &Times| -> Result<Vec<Line>> {
        let (mut lines, mut seen) = (times.lines(cases)?, HashSet::new());
        lines.sort_by(|left, right| ratio(right).total_cmp(&ratio(left)));
        if lines.len() > top {
            lines.retain(|Line { case, .. }| seen.insert((case.op, case.layout, case.values)));
        }
        lines.truncate(top);
        Ok(lines)
    };
    // As cases are cleared, others take their places.
    for _ in 0..3 {
        for Line { case, .. } in worst(times)? {
            if times.confirmed.insert(case) {
                times.time(case, SECOND_LOOK)?;
            }
        }
    }
    if !cases.is_empty() {
        println!("\nworst over {over}:\n  /bare  /plain          µs     bare µs");
    }
    for Line { case, ns, bare_ns, plain_ns } in worst(times)? {
        let (op, Case { dtype, layout, len, values, .. }) = (case.op_name(), case);
        print!("{:7.2} {:7.2} {:11.3} {:11.3}", ns / bare_ns, ns / plain_ns, ns / 1e3, bare_ns / 1e3);
        println!("  {op:20} {:5} {layout:16} {len:9} {values}", dtype.name());
    }
    Ok(())
}
