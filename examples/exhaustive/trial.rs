use bytemuck::{Pod, cast_slice, cast_slice_mut};
use skudo::{Device, DynLayout, DynPlan, DynTensorMut, DynTensorRef, KernelSku, OpKind, Result};

/// A SKU's flat plan, run on the bits of elements.
pub struct Trial {
    pub op: OpKind,
    pub sku: KernelSku,
    plan: DynPlan,
}

impl Trial {
    pub fn new(device: &Device, op: OpKind, sku: &KernelSku) -> Result<Self> {
        let flat = DynLayout::contiguous(&[0])?;
        let plan = match op.operands() {
            1 => DynPlan::select_unary(device, op, sku.dtype.input, [flat; 2])?,
            _ => DynPlan::select(device, op, sku.dtype.input, [flat; 3])?,
        };
        Ok(Self { op, sku: *sku, plan: plan.serial() })
    }

    /// Lerp has a formula for each side of one half.
    pub fn weights(&self) -> &'static [f64] {
        if self.op.takes_weight() { &[0.3, 0.75] } else { &[0.0] }
    }

    /// `In` and `Out` are unsigned integers as wide as the SKU's dtypes. A unary op ignores `b`.
    pub fn run<In: Pod, Out: Pod>(&self, a: &[In], b: &[In], weight: f64) -> Vec<Out> {
        let mut results = vec![Out::zeroed(); a.len()];
        self.run_into([cast_slice(a), cast_slice(b)], weight, cast_slice_mut(&mut results))
            .expect("a flat plan takes any length");
        results
    }

    /// As [`run`](Self::run), with each element in a `u64`, for an op whose result is as wide as its operands.
    pub fn run_widened(&self, a: &[u64], b: &[u64]) -> Vec<u64> {
        match self.sku.dtype.input.size() {
            1 => self.run_narrowed(a, b, |bits| bits as u8),
            2 => self.run_narrowed(a, b, |bits| bits as u16),
            4 => self.run_narrowed(a, b, |bits| bits as u32),
            _ => self.run(a, b, 0.0),
        }
    }

    fn run_narrowed<Bits: Pod + Into<u64>>(
        &self,
        a: &[u64],
        b: &[u64],
        narrow: impl Fn(u64) -> Bits,
    ) -> Vec<u64> {
        let [a, b] = [a, b].map(|side| side.iter().map(|&bits| narrow(bits)).collect::<Vec<_>>());
        self.run::<_, Bits>(&a, &b, 0.0).into_iter().map(Into::into).collect()
    }

    fn run_into(&self, [a, b]: [&[u8]; 2], weight: f64, out: &mut [u8]) -> Result<()> {
        let layout = DynLayout::contiguous(&[a.len() / self.sku.dtype.input.size()])?;
        let view = |bytes| DynTensorRef::strided(bytes, self.sku.dtype.input, layout, 0);
        let out = DynTensorMut::strided(out, self.sku.dtype.output, layout, 0)?;
        if self.op.operands() == 1 {
            self.plan.run_unary(view(a)?, out)
        } else if self.op.takes_weight() {
            self.plan.run_weighted(view(a)?, view(b)?, weight, out)
        } else {
            self.plan.run(view(a)?, view(b)?, out)
        }
    }
}
