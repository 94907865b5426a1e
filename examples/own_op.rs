//! An op of your own: one generic function becomes a SKU on every device, with the same bits and a gradient.

use skudo::{
    DType, Device, Gradient, Plan, RegionBuilder, Result, Tensor,
    formula::{Differentiable, Float, FloatOp, register_differentiable, tanh},
};

/// `cap * tanh(x / cap)`, which keeps attention scores within a bound.
struct SoftCap;

impl FloatOp<2, 1> for SoftCap {
    const NAME: &str = "soft_cap";
    const SCALARS: usize = 1;
    const COST: u8 = 6;

    #[inline(always)]
    fn apply<F: Float>([x, cap]: [F; 2]) -> [F; 1] {
        [cap * tanh(x / cap)]
    }
}

impl Differentiable<2, 1> for SoftCap {
    #[inline(always)]
    fn gradient<F: Float>([x, cap]: [F; 2], [dy]: [F; 1]) -> [F; 2] {
        let squashed = tanh(x / cap);
        [dy * (F::splat(1.0) - squashed * squashed), cap]
    }
}

fn main() -> Result<()> {
    let (device, soft_cap) = (Device::best()?, register_differentiable(SoftCap)?);
    let x = Tensor::from_slice(&device, [3], &[-200.0f32, 1.0, 50.0])?;
    let mut y = Tensor::<f32, 1>::zeros(&device, [3])?;
    let layout = x.layout();

    let sku = device.sku(soft_cap, DType::F32)?;
    Plan::select(&device, sku, [layout], [layout])?.run((&x, 50.0), &mut y)?;
    println!("{sku}: {:?}", y.to_vec()?);

    let region = RegionBuilder::new();
    let capped = region.apply(soft_cap, &[region.input(DType::F32) * 0.125, region.constant(50.0)]);
    let scaled_and_capped = region.finish(&[capped])?;
    Plan::select(&device, &scaled_and_capped, [layout], [layout])?.run(&x, &mut y)?;
    println!("fused: {:?}", y.to_vec()?);

    let dy = Tensor::from_slice(&device, [3], &[1.0f32; 3])?;
    Plan::gradient(&device, &scaled_and_capped, [layout], [layout], [Gradient::Write(layout)])?
        .run((&x, &dy), &mut y)?;
    println!("its gradient: {:?}", y.to_vec()?);
    Ok(())
}
