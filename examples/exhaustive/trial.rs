use bytemuck::{Pod, cast_slice, cast_slice_mut};
use skudo::{
    AnyOperand, DType, Device, DynLayout, DynTensorMut, DynTensorRef, ElementwiseRegion, KernelSku, OpKind,
    Parameter, Plan, Result,
};

/// A SKU's flat plan, run on the bits of elements.
pub struct Trial {
    pub op: OpKind,
    pub sku: KernelSku,
    inputs: Vec<DType>,
    plan: Plan,
}

impl Trial {
    pub fn new(device: &Device, op: OpKind, sku: &KernelSku) -> Result<Self> {
        let (flat, region) = (DynLayout::contiguous(&[0])?, ElementwiseRegion::of(op, sku.dtype.input)?);
        let tensor =
            |input: &Parameter| if let &Parameter::Tensor(dtype) = input { Some(dtype) } else { None };
        let inputs: Vec<_> = region.inputs().iter().filter_map(tensor).collect();
        let plan = Plan::select(device, sku, vec![flat; inputs.len()], [flat])?.serial();
        Ok(Self { op, sku: *sku, inputs, plan })
    }

    /// Lerp has a formula for each side of one half.
    pub fn weights(&self) -> &'static [f64] {
        if self.op.takes_weight() { &[0.3, 0.75] } else { &[0.0] }
    }

    /// `In` and `Out` are unsigned integers as wide as the SKU's dtypes.
    pub fn run<In: Pod, Out: Pod>(&self, a: &[In], b: &[In], weight: f64) -> Vec<Out> {
        let mut results = vec![Out::zeroed(); a.len()];
        self.run_into(&[cast_slice(a), cast_slice(b)], weight, cast_slice_mut(&mut results))
            .expect("a flat plan takes any length");
        results
    }

    /// As [`run`](Self::run), with each element in a `u64`.
    pub fn run_widened(&self, operands: &[&[u64]]) -> Vec<u64> {
        let (len, output) = (operands[0].len(), self.sku.dtype.output);
        let narrowed = |(bits, dtype): (&&[u64], &DType)| match dtype.size() {
            8 => cast_slice(bits).to_vec(),
            4 => bits.iter().flat_map(|&bits| (bits as u32).to_le_bytes()).collect(),
            _ => dtype.pack(bits.iter().copied()),
        };
        let (operands, mut results): (Vec<_>, _) =
            (operands.iter().zip(&self.inputs).map(narrowed).collect(), vec![0u64; len]);
        let bytes = &mut cast_slice_mut(&mut results)[..len * output.size()];
        self.run_into(&operands.iter().map(Vec::as_slice).collect::<Vec<_>>(), 0.0, bytes)
            .expect("a flat plan takes any length");
        match output.size() {
            8 => results,
            4 => cast_slice::<_, u32>(bytes).iter().map(|&bits| bits.into()).collect(),
            _ => output.unpack(bytes).collect(),
        }
    }

    fn run_into(&self, operands: &[&[u8]], weight: f64, out: &mut [u8]) -> Result<()> {
        let layout = DynLayout::contiguous(&[out.len() / self.sku.dtype.output.size()])?;
        let view = |(bytes, &dtype)| DynTensorRef::strided(bytes, dtype, layout, 0).map(AnyOperand::Tensor);
        let mut inputs = operands.iter().copied().zip(&self.inputs).map(view).collect::<Result<Vec<_>>>()?;
        inputs.extend(self.op.takes_weight().then_some(AnyOperand::Number(weight.into())));
        self.plan.run(&inputs[..], DynTensorMut::strided(out, self.sku.dtype.output, layout, 0)?)
    }
}
