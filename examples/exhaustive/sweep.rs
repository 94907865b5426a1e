//! Sweeps of the elementwise ops.

use bytemuck::Pod;
use skudo::{BinaryKind::*, DType, Device, KernelSku, OpKind, Scalar};
use skudo_reference::{Checker, check_ternary, function, samples_for, ternary_samples, test};

use crate::{
    Sweep,
    screen::{self, Rounding, is_ordinary, value},
    tally::Tally,
    trial::Trial,
};

/// The reference has eight random families, so these make a billion samples.
const SAMPLED_PARTS: usize = 10_000;
const SAMPLES_A_FAMILY: usize = 12_500;

pub struct ForwardSweep {
    trial: Trial,
    inputs: Inputs,
}

enum Inputs {
    EveryShortValue,
    EverySingle,
    BytePairs,
    /// Every 16-bit float with every other. The ordinary ones come first, and those have `values`.
    HalfPairs {
        bits: Vec<u16>,
        values: Vec<f64>,
    },
    /// This many parts.
    Sampled(usize),
}

impl ForwardSweep {
    pub fn of(device: &Device, sku: &KernelSku) -> Option<Self> {
        let op = OpKind::of(sku).filter(|op| op.is_elementwise())?;
        let inputs = match (op, sku.dtype.input) {
            (_, dtype) if op.operands() == 1 && dtype.size() <= 2 => Inputs::EveryShortValue,
            (OpKind::Unary(_) | OpKind::Predicate(_), DType::F32) => Inputs::EverySingle,
            (OpKind::Unary(_) | OpKind::Predicate(_), DType::F64) => Inputs::Sampled(SAMPLED_PARTS),
            _ if op.operands() != 2 => Inputs::Sampled(SAMPLED_PARTS / 100),
            (_, DType::I8 | DType::U8 | DType::Bool) => Inputs::BytePairs,
            (_, dtype @ (DType::F16 | DType::BF16)) => half_pairs(dtype),
            (
                OpKind::Binary(Pow | Atan2 | Hypot | FloorDivide | Mod | Remainder),
                DType::F32 | DType::F64,
            ) => Inputs::Sampled(SAMPLED_PARTS),
            _ => return None,
        };
        Some(Self { trial: Trial::new(device, op, sku).expect("a listed SKU has a plan"), inputs })
    }
}

impl Sweep for ForwardSweep {
    fn sku(&self) -> &KernelSku {
        &self.trial.sku
    }

    fn parts(&self) -> usize {
        match &self.inputs {
            Inputs::EveryShortValue | Inputs::BytePairs => 1,
            Inputs::EverySingle => 1 << 16,
            Inputs::HalfPairs { bits, .. } => bits.len(),
            &Inputs::Sampled(parts) => parts,
        }
    }

    fn check(&self, part: usize) -> Tally {
        let dtype = self.sku().dtype;
        let with_weight = |&weight: &f64| match &self.inputs {
            Inputs::EverySingle => {
                self.unary(&(0..1 << 16).map(|lower| (part as u64) << 16 | lower).collect::<Vec<_>>())
            }
            Inputs::EveryShortValue => {
                let all = 0..1 << dtype.input.bits();
                let a: Vec<_> = all
                    .filter(|&bits| dtype.input.size() == 1 || !is_signalling(bits, dtype.input))
                    .collect();
                self.unscreened(&a, &a)
            }
            Inputs::BytePairs => {
                let (a, b): (Vec<_>, Vec<_>) = (0..1 << 16).map(|pair| (pair >> 8, pair & 255)).unzip();
                self.unscreened(&a, &b)
            }
            Inputs::HalfPairs { bits, values } if dtype.output == DType::Bool => {
                self.screened_row::<u8>(bits[part], bits, values, weight)
            }
            Inputs::HalfPairs { bits, values } => self.screened_row::<u16>(bits[part], bits, values, weight),
            Inputs::Sampled(_) => self.sampled(part as u64),
        };
        self.trial.weights().iter().map(with_weight).fold(Tally::default(), Tally::merge)
    }
}

impl ForwardSweep {
    fn unscreened(&self, a: &[u64], b: &[u64]) -> Tally {
        let (checker, mut tally) = (Checker::new(self.sku(), 0.0), Tally::default());
        for ((&a, &b), got) in
            a.iter().zip(b).zip(self.trial.run_widened(&[a, b][..self.trial.op.operands()]))
        {
            tally.record(checker.check_bits(a, b, got));
        }
        tally
    }

    fn sampled(&self, seed: u64) -> Tally {
        let dtype = self.sku().dtype.input;
        let OpKind::Ternary(kind) = self.trial.op else {
            let [a, b] = samples_for(self.trial.op, dtype, SAMPLES_A_FAMILY, seed);
            return if self.trial.op.operands() == 1 && dtype.is_float() {
                self.unary(&a)
            } else {
                self.unscreened(&a, &b)
            };
        };
        let (operands, mut tally) = (ternary_samples(kind, dtype, SAMPLES_A_FAMILY, seed), Tally::default());
        for (at, got) in
            self.trial.run_widened(&operands.each_ref().map(Vec::as_slice)).into_iter().enumerate()
        {
            tally.record(
                check_ternary(kind, dtype, operands.each_ref().map(|bits| bits[at]), got).map(|()| 0),
            );
        }
        tally
    }

    /// On f32s or f64s. An ordinary one is compared with the reference's function directly, which is faster.
    fn unary(&self, a: &[u64]) -> Tally {
        let (dtype, bound) = (self.sku().dtype.input, u64::from(self.sku().max_ulp));
        let function = if let OpKind::Unary(kind) = self.trial.op { function(kind) } else { None };
        let value = |bits: u64| {
            if dtype == DType::F64 { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() }
        };
        let bits = |x: f64| if dtype == DType::F64 { x.to_bits() } else { (x as f32).to_bits().into() };
        let (checker, mut tally) = (Checker::new(self.sku(), 0.0), Tally::default());
        for (&a, got) in a.iter().zip(self.trial.run_widened(&[a])) {
            match function.filter(|_| is_ordinary(value(a))).map(|function| function(value(a))) {
                Some(want) if want.is_nan() && value(got).is_nan() => tally.record(Ok::<_, String>(0)),
                Some(want) if bits(want).abs_diff(got) <= bound && !value(got).is_nan() => {
                    tally.record(Ok::<_, String>(bits(want).abs_diff(got)))
                }
                _ if matches!(self.trial.op, OpKind::Predicate(kind) if test(kind, value(a)) == Some(got)) => {
                    tally.record(Ok::<_, String>(0))
                }
                _ if value(a).is_nan() && is_signalling(a, dtype) => {}
                _ => tally.record(checker.check_bits(a, 0, got)),
            }
        }
        tally
    }

    fn screened_row<Out: Pod + Into<u16>>(&self, a: u16, bs: &[u16], values: &[f64], weight: f64) -> Tally {
        let (dtype, checker) = (self.sku().dtype, Checker::new(self.sku(), weight));
        let results = self.trial.run::<_, Out>(&vec![a; bs.len()], bs, weight);
        let estimates = match value(a, dtype.input) {
            a if is_ordinary(a) => screen::estimates(self.trial.op, dtype.input, a, values, weight),
            _ => Vec::new(),
        };
        let rounding = Rounding::to(dtype.output);
        let screened = estimates.iter().zip(&results).enumerate();
        let doubted = screened.filter(|&(_, (&estimate, &got))| !rounding.gives(estimate, got.into()));
        let mut tally = Tally::default();
        doubted.map(|(index, _)| index).chain(estimates.len()..bs.len()).for_each(|index| {
            let got: u16 = results[index].into();
            tally.record(checker.check_bits(a.into(), bs[index].into(), got.into()));
        });
        Tally { checked: bs.len() as u64, ..tally }
    }
}

/// Signalling NaNs are outside the contract, so no sweep has them.
fn is_signalling(bits: u64, dtype: DType) -> bool {
    let lacks_quiet_bit = || Scalar::Float(f64::NAN).to_bits(dtype).is_ok_and(|quiet| bits & quiet != quiet);
    Scalar::from_bits(bits, dtype).to_f64().is_nan() && lacks_quiet_bit()
}

fn half_pairs(dtype: DType) -> Inputs {
    let mut bits: Vec<u16> = (0..=u16::MAX).filter(|&bits| !is_signalling(bits.into(), dtype)).collect();
    bits.sort_by_key(|&bits| !is_ordinary(value(bits, dtype)));
    let values = bits.iter().map(|&bits| value(bits, dtype)).take_while(|&x| is_ordinary(x)).collect();
    Inputs::HalfPairs { bits, values }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_reports_a_kernel_that_computes_another_op() {
        let device = Device::cpu();
        for dtype in [DType::I8, DType::F16, DType::F32] {
            let mut sweep = ForwardSweep::of(&device, device.sku(Remainder, dtype).unwrap()).unwrap();
            (sweep.trial.op, sweep.trial.sku) = (Mod.into(), *device.sku(Mod, dtype).unwrap());
            assert!(sweep.check(sweep.parts() / 4).mismatches > 1000, "{dtype}");
        }
    }
}
