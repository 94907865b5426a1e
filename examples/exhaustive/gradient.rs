//! Sweeps of the gradients. With `dy` they have too many inputs to try them all, so the reference judges samples.

use fastrand::Rng;
use skudo::{
    DType, Device, DynGradientPlan, DynTensor, Gradient, GradientKind, KernelSku, OpKind, Result, Tensor,
};
use skudo_reference::{Checker, gradient_samples};

use crate::{Sweep, tally::Tally};

/// The reference has twelve random families, so a part has 100,000 samples.
const SAMPLES_A_FAMILY: usize = 8334;

pub struct GradientSweep {
    device: Device,
    kind: GradientKind,
    sku: KernelSku,
}

impl GradientSweep {
    pub fn new(device: &Device, kind: GradientKind, sku: &KernelSku) -> Self {
        Self { device: device.clone(), kind, sku: *sku }
    }

    /// A narrow float's term is an f32's, rounded, and an exact term is a single forward op.
    fn is_intricate(&self) -> bool {
        self.sku.max_ulp > 1
    }

    fn takes_every_single(&self) -> bool {
        self.is_intricate() && self.sku.dtype.input == DType::F32 && self.kind.op().operands() == 1
    }

    /// The bits of `da` and `db`.
    fn run(&self, operands: &[Vec<u64>; 3], weight: f64) -> Result<[Vec<u64>; 2]> {
        let (device, dtype, shape) = (&self.device, self.sku.dtype.input, &[operands[0].len()]);
        let upload =
            |bits: &Vec<u64>| DynTensor::from_bytes(device, dtype, shape, &dtype.pack(bits.iter().copied()));
        let (a, b, dy) = (upload(&operands[0])?, upload(&operands[1])?, upload(&operands[2])?);
        let (mut da, mut db) =
            (DynTensor::zeros(device, dtype, shape)?, DynTensor::zeros(device, dtype, shape)?);
        let plan = DynGradientPlan::select(
            device,
            self.kind,
            dtype,
            [a.layout(); 3],
            [Gradient::Write(a.layout()); 2],
        )?;
        let weight = OpKind::from(self.kind).takes_weight().then_some(weight.into());
        let gradients = [Some(da.view_mut()), Some(db.view_mut())];
        plan.serial().run((&a, &b, &dy), weight, gradients, &mut Tensor::zeros(device, [0])?)?;
        Ok([dtype.unpack(&da.to_bytes()?).collect(), dtype.unpack(&db.to_bytes()?).collect()])
    }
}

impl Sweep for GradientSweep {
    fn sku(&self) -> &KernelSku {
        &self.sku
    }

    fn parts(&self) -> usize {
        match self.sku.max_ulp {
            _ if self.takes_every_single() => 1 << 16,
            _ if self.is_intricate() => 10_000,
            0 => 100,
            _ => 1000,
        }
    }

    fn check(&self, part: usize) -> Tally {
        let rng = &mut Rng::with_seed(part as u64);
        let operands = if self.takes_every_single() {
            let a: Vec<_> = (0..1 << 16).map(|lower| (part as u64) << 16 | lower).collect();
            [a.clone(), a, (0..1 << 16).map(|_| rng.u32(..).into()).collect()]
        } else {
            gradient_samples(self.sku.dtype.input, SAMPLES_A_FAMILY, part as u64)
        };
        let weight = rng.f64() * 3.0 - 1.0;
        let [da, db] = self.run(&operands, weight).expect("a listed SKU has a plan");
        let (checker, mut tally) = (Checker::new(&self.sku, weight), Tally::default());
        for at in 0..da.len() {
            let verdict = checker.check_terms(operands.each_ref().map(|bits| bits[at]), &[da[at], db[at]]);
            verdict.transpose().into_iter().for_each(|verdict| tally.record(verdict));
        }
        tally
    }
}
