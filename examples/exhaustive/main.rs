//! Holds the CPU's kernels to the reference on every input, or on a billion where there are too many.
//!
//! `cargo run --release --no-default-features --example exhaustive -- [OP | DTYPE]...`

mod gradient;
mod screen;
mod sweep;
mod tally;
mod trial;

use std::{env, error::Error, process::ExitCode};

use indicatif::{ParallelProgressIterator, ProgressBar, ProgressStyle};
use rayon::prelude::*;
use skudo::{DType, Device, KernelSku, OpKind};

use crate::{gradient::GradientSweep, sweep::ForwardSweep, tally::Tally};

/// The inputs that a SKU is tried on, cut into parts that can be checked in any order.
trait Sweep: Sync {
    fn sku(&self) -> &KernelSku;

    fn parts(&self) -> usize;

    fn check(&self, part: usize) -> Tally;
}

fn sweep_of(device: &Device, sku: &KernelSku) -> Option<Box<dyn Sweep>> {
    match OpKind::of(sku)? {
        OpKind::Gradient(kind) => Some(Box::new(GradientSweep::new(device, kind, sku))),
        _ => Some(Box::new(ForwardSweep::of(device, sku)?)),
    }
}

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let device: Device = "cpu".parse()?;
    let sweeps: Vec<_> = chosen(&device)?.into_iter().filter_map(|sku| sweep_of(&device, sku)).collect();
    if sweeps.is_empty() {
        return Err("no sweep covers those ops on those dtypes".into());
    }
    let style = ProgressStyle::with_template("{msg:24} {wide_bar} {percent:>3}% {eta:>4}")?;
    println!("{device:?}\n\n{}", Tally::HEADER);
    let mut sound = true;
    for (index, sweep) in sweeps.iter().enumerate() {
        let sku = sweep.sku();
        let label = format!("{}/{} {} {}", index + 1, sweeps.len(), sku.name, sku.dtype.input);
        let bar = ProgressBar::new(sweep.parts() as u64).with_style(style.clone()).with_message(label);
        let parts = (0..sweep.parts()).into_par_iter().progress_with(bar.clone());
        let tally = parts.map(|part| sweep.check(part)).reduce(Tally::default, Tally::merge);
        bar.finish_and_clear();
        println!("{}", tally.row(sku));
        sound &= tally.first_mismatch.is_none();
    }
    Ok(if sound { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// The SKUs that the arguments name. Naming no op means every op, and likewise for dtypes.
fn chosen(device: &Device) -> Result<Vec<&KernelSku>, String> {
    let (dtypes, ops): (Vec<_>, Vec<_>) = env::args().skip(1).partition(|word| word.parse::<DType>().is_ok());
    if let Some(unknown) = ops.iter().find(|op| device.skus().iter().all(|sku| sku.name != *op)) {
        return Err(format!("`{unknown}` is neither an op nor a dtype"));
    }
    let allows = |names: &[String], name: &str| names.is_empty() || names.iter().any(|given| given == name);
    let wanted = |sku: &&KernelSku| allows(&ops, sku.name) && allows(&dtypes, sku.dtype.input.name());
    Ok(device.skus().iter().filter(wanted).collect())
}

#[test]
fn every_pair_of_bytes_and_a_sample_of_each_other_sweep_is_within_its_bound() {
    let device = Device::cpu();
    let sweeps: Vec<_> = device.skus().iter().filter_map(|sku| sweep_of(&device, sku)).collect();
    assert!(sweeps.len() > 200);
    for sweep in sweeps {
        let parts = (0..sweep.parts()).step_by(sweep.parts().div_ceil(3)).map(|part| sweep.check(part));
        let tally = parts.fold(Tally::default(), Tally::merge);
        assert!(tally.checked >= 256 && tally.mismatches == 0, "{}", tally.row(sweep.sku()));
    }
}
