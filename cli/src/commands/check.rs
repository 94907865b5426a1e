use std::io::Write;

use anyhow::{Result, ensure};
use indicatif::ProgressIterator;
use skudo::{Device, DynTensor, KernelSku, OpKind};
use skudo_reference::{Checker, Mismatch, pairs};

use super::{DeviceFlag, Filter};
use crate::{job::Job, operand::Operand};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    device: DeviceFlag,
    #[command(flatten)]
    filter: Filter,
    /// Random pairs of each kind, besides every pair of awkward values
    #[arg(long, default_value_t = 4001, value_parser = clap::value_parser!(u32).range(..=4_000_000))]
    samples: u32,
    /// Chooses the random pairs
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl Args {
    pub fn execute(self, out: &mut impl Write) -> Result<()> {
        let device = self.device.open()?;
        let (skus, mut faults) = (self.filter.skus(&device), Vec::new());
        ensure!(!skus.is_empty(), "{device} has no such SKU; `skudo list` shows those that it has");
        for &(op, sku) in skus.iter().progress() {
            if let Some(mismatch) = self.first_mismatch(&device, op, sku)? {
                faults.push(format!("{sku}: {mismatch}"));
            }
        }
        let total = skus.len();
        ensure!(
            faults.is_empty(),
            "{} of {total} SKUs differ from the reference:\n{}",
            faults.len(),
            faults.join("\n")
        );
        Ok(writeln!(out, "All {total} SKUs on {device:?} agree with the reference.")?)
    }

    fn first_mismatch(&self, device: &Device, op: OpKind, sku: &KernelSku) -> Result<Option<Mismatch>> {
        let dtype = sku.dtype.input;
        let [a, b] = pairs(dtype, self.samples as usize, self.seed);
        let upload = |bits: &[u64]| {
            DynTensor::from_bytes(device, dtype, &[bits.len()], &dtype.pack(bits.iter().copied()))
                .map(Operand::whole)
        };
        // Lerp has a formula for each side of one half.
        let weights = if op.takes_weight() { &[Some(0.3), Some(0.75)][..] } else { &[None] };
        for weight in weights {
            let mut job = Job::new(device, op, dtype, [upload(&a)?, upload(&b)?], weight.map(Into::into))?;
            job.run(1)?;
            let (checker, bytes) = (Checker::new(sku, weight.unwrap_or(0.0)), job.result.to_bytes()?);
            let mut results = a.iter().zip(&b).zip(sku.dtype.output.unpack(&bytes));
            if let Some(mismatch) = results.find_map(|((&a, &b), got)| checker.check_bits(a, b, got).err()) {
                return Ok(Some(mismatch));
            }
        }
        Ok(None)
    }
}
