use std::io::Write;

use anyhow::{Result, ensure};
use fastrand::Rng;
use indicatif::ProgressIterator;
use skudo::{DType, Device, DynTensor, KernelSku, OpKind, TernaryKind};
use skudo_reference::{
    Checker, check_row, check_ternary, gradient_samples, matmul, row_sample, samples_for, ternary_samples,
};

use super::{DeviceFlag, Filter};
use crate::{
    job::Job,
    operand::Operand,
    what::{Settings, What},
};

/// The m, k and n of products: a small one, and one of several tiles with ragged edges.
const PRODUCTS: [[usize; 3]; 2] = [[3, 5, 2], [67, 45, 70]];

/// Counts of rows and their lengths: short ones, ones of several blocks, and one that is too long to keep in cache.
const ROWS: [[usize; 2]; 3] = [[70, 5], [5, 777], [1, 20_011]];

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    device: DeviceFlag,
    #[command(flatten)]
    filter: Filter,
    /// Random operands of each kind, besides the awkward values
    #[arg(long, default_value_t = 4001, value_parser = clap::value_parser!(u32).range(..=4_000_000))]
    samples: u32,
    /// Chooses the random operands
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl Args {
    pub fn execute(self, out: &mut impl Write) -> Result<()> {
        let device = &self.device.open()?;
        let (skus, mut faults) = (self.filter.skus(device), Vec::new());
        ensure!(!skus.is_empty(), "{device} has no such SKU; `skudo list` shows those that it has");
        for &(op, sku) in skus.iter().progress() {
            let trial = Trial { device, op, sku, samples: self.samples as usize, seed: self.seed };
            faults.extend(trial.first_fault()?.map(|fault| format!("{sku}: {fault}")));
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
}

struct Trial<'a> {
    device: &'a Device,
    op: OpKind,
    sku: &'a KernelSku,
    samples: usize,
    seed: u64,
}

impl Trial<'_> {
    fn first_fault(&self) -> Result<Option<String>> {
        // Lerp has a formula for each side of one half.
        let weights = if self.op.takes_weight() { &[0.3, 0.75][..] } else { &[0.0] };
        let faults: Result<Vec<_>> = match self.op {
            OpKind::Ternary(kind) => return self.ternary(kind),
            OpKind::Matmul | OpKind::WideMatmul(_) => {
                PRODUCTS.into_iter().map(|extents| self.product(extents)).collect()
            }
            OpKind::Reduce(_) | OpKind::Row(_) => ROWS.into_iter().map(|shape| self.rows(shape)).collect(),
            OpKind::Gradient(_) => weights.iter().map(|&weight| self.gradient(weight)).collect(),
            _ => weights.iter().map(|&weight| self.elementwise(weight)).collect(),
        };
        Ok(faults?.into_iter().flatten().next())
    }

    fn elementwise(&self, weight: f64) -> Result<Option<String>> {
        let [a, b] = samples_for(self.op, self.sku.dtype.input, self.samples, self.seed);
        let (shape, checker) = (&[a.len()][..], Checker::new(self.sku, weight));
        let got = self.run(&[(shape, &a[..]), (shape, &b)][..self.op.operands()], weight)?.concat();
        let mismatch =
            a.iter().zip(&b).zip(got).find_map(|((&a, &b), got)| checker.check_bits(a, b, got).err());
        Ok(mismatch.map(|mismatch| mismatch.to_string()))
    }

    fn ternary(&self, kind: TernaryKind) -> Result<Option<String>> {
        let dtype = self.sku.dtype.input;
        let operands = ternary_samples(kind, dtype, self.samples, self.seed);
        let shape = [operands[0].len()];
        let got = self.run(&operands.each_ref().map(|bits| (&shape[..], &bits[..])), 0.0)?.concat();
        Ok((0..got.len()).find_map(|at| {
            check_ternary(kind, dtype, operands.each_ref().map(|bits| bits[at]), got[at]).err()
        }))
    }

    fn gradient(&self, weight: f64) -> Result<Option<String>> {
        let [a, b, dy] = gradient_samples(self.sku.dtype.input, self.samples, self.seed);
        let (shape, checker) = (&[a.len()][..], Checker::new(self.sku, weight));
        let operands = [&a, &b].into_iter().take(self.op.operands()).chain([&dy]);
        let sides = self.run(&operands.map(|bits| (shape, &bits[..])).collect::<Vec<_>>(), weight)?;
        let mismatch = (0..a.len()).find_map(|at| {
            let terms: Vec<_> = sides.iter().map(|side| side[at]).collect();
            checker.check_terms([a[at], b[at], dy[at]], &terms).err()
        });
        Ok(mismatch.map(|mismatch| mismatch.to_string()))
    }

    fn rows(&self, [count, len]: [usize; 2]) -> Result<Option<String>> {
        let rng = &mut Rng::with_seed(self.seed);
        let x: Vec<_> = (0..count).flat_map(|_| row_sample(self.sku, len, rng)).collect();
        let others: Vec<_> = (1..self.op.operands()).map(|_| row_sample(self.sku, len, rng)).collect();
        let (shape, others) = ([count, len], || others.iter().map(Vec::as_slice));
        let operands = [(&shape[..], &x[..])].into_iter().chain(others().map(|bits| (&shape[1..], bits)));
        let got = self.run(&operands.collect::<Vec<_>>(), 0.0)?.concat();
        let verdict = |(row, got)| {
            check_row(self.sku, &[row].into_iter().chain(others()).collect::<Vec<_>>(), got).err()
        };
        Ok(x.chunks(len).zip(got.chunks(got.len() / count)).find_map(verdict))
    }

    fn product(&self, [m, k, n]: [usize; 3]) -> Result<Option<String>> {
        let (dtype, mut rng) = (self.sku.dtype.input, Rng::with_seed(self.seed));
        let [a, b]: [Vec<_>; 2] =
            [m * k, k * n].map(|len| (0..len).map(|_| dtype.truncate(rng.u64(..))).collect());
        let got = self.run(&[(&[m, k], &a), (&[k, n], &b)], 0.0)?.concat();
        let wrong = got
            .into_iter()
            .zip(matmul([dtype, self.dtype_of(1), self.sku.dtype.output], &a, &b, [m, k, n]))
            .position(|(got, want)| got != want);
        Ok(wrong.map(|at| format!("element [{}, {}] of {m}x{k} times {k}x{n} is wrong", at / n, at % n)))
    }

    fn dtype_of(&self, operand: usize) -> DType {
        match (self.op, operand) {
            (OpKind::WideMatmul(kind), 1) => kind.b(),
            (OpKind::Ternary(TernaryKind::Where), 0) => DType::Bool,
            _ => self.sku.dtype.input,
        }
    }

    /// The bits of each result, given the shape and the bits of each operand.
    fn run(&self, operands: &[(&[usize], &[u64])], weight: f64) -> Result<Vec<Vec<u64>>> {
        let (dtype, weight) = (self.sku.dtype.input, self.op.takes_weight().then_some(weight.into()));
        let operands = operands.iter().enumerate().map(|(operand, (shape, bits))| {
            let dtype = self.dtype_of(operand);
            Ok(Operand::whole(DynTensor::from_bytes(
                self.device,
                dtype,
                shape,
                &dtype.pack(bits.iter().copied()),
            )?))
        });
        let mut settings = Settings::default();
        settings.axes = matches!(self.op, OpKind::Reduce(_)).then(|| vec![-1]);
        let what = settings.apply(What::Op(self.op, None), false)?;
        let mut job = Job::new(self.device, &what, dtype, operands.collect::<Result<_>>()?, weight)?;
        job.run()?;
        job.results
            .iter()
            .map(|(_, result)| Ok(result.dtype().unpack(&result.to_bytes()?).collect()))
            .collect()
    }
}
