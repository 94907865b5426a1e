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
        let plan = DynPlan::select(device, op, sku.dtype.input, [DynLayout::contiguous(&[0])?; 3])?;
        Ok(Self { op, sku: *sku, plan: plan.serial() })
    }

    /// Lerp has a formula for each side of one half.
    pub fn weights(&self) -> &'static [f64] {
        if self.op.takes_weight() { &[0.3, 0.75] } else { &[0.0] }
    }

    /// `In` and `Out` are unsigned integers as wide as the SKU's dtypes.
    pub fn run<In: Pod, Out: Pod>(&self, a: &[In], b: &[In], weight: f64) -> Vec<Out> {
        let mut results = vec![Out::zeroed(); a.len()];
        self.run_into([cast_slice(a), cast_slice(b)], weight, cast_slice_mut(&mut results))
            .expect("a flat plan takes any length");
        results
    }

    fn run_into(&self, [a, b]: [&[u8]; 2], weight: f64, out: &mut [u8]) -> Result<()> {
        let layout = DynLayout::contiguous(&[a.len() / self.sku.dtype.input.size()])?;
        let view = |bytes| DynTensorRef::strided(bytes, self.sku.dtype.input, layout, 0);
        let out = DynTensorMut::strided(out, self.sku.dtype.output, layout, 0)?;
        if self.op.takes_weight() {
            self.plan.run_weighted(view(a)?, view(b)?, weight, out)
        } else {
            self.plan.run(view(a)?, view(b)?, out)
        }
    }
}
