//! Times each function beside candle's own, allocation included. A word keeps only the rows that have it.

#[expect(dead_code, reason = "only the tests take gradients")]
#[path = "../tests/common/mod.rs"]
mod common;
#[path = "../../benches/timing/mod.rs"]
mod timing;

use std::{env, hint::black_box};

use candle_core::{DType, Device, Result, Tensor};
use timing::Timing;

/// One token of a small model, a short prompt, and a long one in a large model.
const SHAPES: [[usize; 4]; 3] = [[1, 9, 1, 64], [1, 4, 37, 576], [2, 16, 300, 128]];

fn main() -> Result<()> {
    let only = env::args().skip(1).find(|word| word != "--bench").unwrap_or_default();
    let mut ratios = Vec::new();
    println!("| Function | Dtype | Shape | skudo µs | candle µs | Ratio |\n|---|---|---|--:|--:|--:|");
    for pair in common::pairs().iter().filter(|pair| pair.name.contains(&only)) {
        for (dtype, shape) in
            [DType::F32, DType::BF16].into_iter().flat_map(|dtype| SHAPES.map(|shape| (dtype, shape)))
        {
            let random = |shape: &[usize]| Tensor::randn(0f32, 1.0, shape, &Device::Cpu)?.to_dtype(dtype);
            let (inputs, extra) = ([random(&shape)?, random(&shape)?], random(&pair.extra_shape(&shape))?);
            // candle's selu takes only f32.
            if (pair.candle)(&inputs[0], &extra, &extra).is_err() {
                continue;
            }
            let mut best = [f64::INFINITY; 2];
            for side in [0, 1, 0, 1] {
                let function = [pair.skudo, pair.candle][side];
                let call = |x| function(x, &extra, &extra).map(|y| drop(black_box(y)));
                let ns = Timing::ROUND
                    .median_ns(|calls| inputs.iter().cycle().take(calls as usize).try_for_each(call))?;
                best[side] = best[side].min(ns / 1e3);
            }
            let [own, theirs] = best;
            println!(
                "| {} | {dtype:?} | {shape:?} | {own:.2} | {theirs:.2} | {:.2}x |",
                pair.name,
                theirs / own
            );
            ratios.push(theirs / own);
        }
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
    let behind = ratios.iter().filter(|&&ratio| ratio < 1.0).count();
    println!("\nGeometric mean: {mean:.2}x over {} rows, {behind} behind.", ratios.len());
    Ok(())
}
