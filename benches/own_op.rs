//! An Adam step as a host's own op, beside a plain loop that is built for this CPU's widest vectors. One thread each.
//!
//! `cargo bench --bench own_op`

mod timing;

use std::hint::black_box;

use skudo::{
    DType, Device, InPlaceOf, Layout, Plan, Result,
    formula::{Float, FloatOp, register_op},
};
use timing::Timing;

macro_rules! adam {
    ($splat:expr, $weight:expr, $mean:expr, $variance:expr, $gradient:expr, $step_size:expr, $epsilon:expr) => {{
        let mean = $mean + $splat(0.1) * ($gradient - $mean);
        let variance = $variance + $splat(0.001) * ($gradient * $gradient - $variance);
        [$weight - $step_size * mean / (variance.sqrt() + $epsilon), mean, variance]
    }};
}

struct Adam;

impl FloatOp<6, 3> for Adam {
    const NAME: &str = "adam";
    const SCALARS: usize = 2;
    const COST: u8 = 4;

    #[inline(always)]
    fn apply<F: Float>([weight, mean, variance, gradient, step_size, epsilon]: [F; 6]) -> [F; 3] {
        adam!(F::splat, weight, mean, variance, gradient, step_size, epsilon)
    }
}

type State = [Vec<f32>; 4];

#[inline(always)]
fn plain_loop([weights, means, variances, gradients]: &mut State, step_size: f32, epsilon: f32) {
    for (((weight, mean), variance), &gradient) in
        weights.iter_mut().zip(means).zip(variances).zip(&*gradients)
    {
        [*weight, *mean, *variance] =
            adam!(|x: f32| x, *weight, *mean, *variance, gradient, step_size, epsilon);
    }
}

fn main() -> Result<()> {
    let (device, flat) = (Device::cpu(), Layout::contiguous([0]));
    let sku = device.sku(register_op(Adam)?, DType::F32)?;
    let plan = Plan::select(&device, sku, [flat; 4], [flat; 3])?.serial();
    println!("{device:?}");
    for len in [2_000, 50_001, 6_000_000] {
        let mut state: State = [(); 4].map(|()| (0..len).map(|_| 0.25 + fastrand::f32()).collect());
        let mut best = [f64::INFINITY; 2];
        for side in [0, 1].repeat(5) {
            let ns = Timing::ROUND.median_ns(|calls| {
                (0..calls).try_for_each(|_| {
                    let (step_size, epsilon) = black_box((1e-3f32, 1e-8f32));
                    if side == 1 {
                        fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => plain_loop(&mut state, step_size, epsilon));
                        return Ok(());
                    }
                    let [weights, means, variances, gradients] = &mut state;
                    let inputs = (InPlaceOf(0), InPlaceOf(1), InPlaceOf(2), &*gradients, step_size, epsilon);
                    plan.run(inputs, (weights, means, variances))
                })
            })?;
            best[side] = best[side].min(ns);
        }
        println!("{len:>8} elements: {:>10.0} ns, {:.2} times the loop's", best[0], best[0] / best[1]);
    }
    Ok(())
}
