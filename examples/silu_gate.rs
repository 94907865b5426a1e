//! The gate of a Llama-style feed-forward block: bf16 in and out, computed in f32, in one pass over memory.

use skudo::{DType, Device, RegionBuilder, RegionPlan, Result, Tensor, bf16};

fn main() -> Result<()> {
    let region = RegionBuilder::new();
    let gate = region.input(DType::BF16).cast(DType::F32);
    let up = region.input(DType::BF16).cast(DType::F32);
    let silu_gate = region.finish(&[(gate * gate.sigmoid() * up).cast(DType::BF16)])?;

    // One projection holds the gate and the up halves side by side, and each is a view of it.
    let (device, tokens, hidden) = (Device::best()?, 4, 1024);
    let values: Vec<_> =
        (0..tokens * 2 * hidden).map(|index| bf16::from_f32(index as f32 / 1024.0 - 2.0)).collect();
    let projected = Tensor::from_slice(&device, [tokens, 2 * hidden], &values)?;
    let gate = projected.view().narrow(1, 0..hidden)?;
    let up = projected.view().narrow(1, hidden..2 * hidden)?;
    let mut out = Tensor::<bf16, 2>::zeros(&device, [tokens, hidden])?;

    let plan = RegionPlan::select(&device, &silu_gate, [gate.layout(), up.layout()], [out.layout()])?;
    plan.run((gate, up), &mut out)?;
    println!("{:?} on {device}", &out.to_vec()?[..4]);
    Ok(())
}
