//! What skudo's defaults cost a host: its threads beside rayon's, its allocations, and masked scores.
//!
//! `cargo bench --bench guest`

mod timing;

use std::hint::black_box;

use rayon::prelude::*;
use skudo::{Device, Layout, Result, Tensor, UnaryKind, UnaryPlan};
use timing::Timing;

/// Prints the time of `work(true)` over that of `work(false)`.
fn compare(name: &str, mut work: impl FnMut(bool) -> Result<()>) -> Result<()> {
    let mut best = [f64::INFINITY; 2];
    for side in [0, 1].repeat(5) {
        let ns = Timing::ROUND.median_ns(|calls| (0..calls).try_for_each(|_| work(side == 0)))?;
        best[side] = best[side].min(ns);
    }
    println!("| {name} | {:.1} | {:.1} | {:.2} |", best[0] / 1e3, best[1] / 1e3, best[0] / best[1]);
    Ok(())
}

fn main() -> Result<()> {
    let device = Device::cpu();
    let plan = |kind| UnaryPlan::<f32, 1>::select(&device, kind, [Layout::contiguous([0]); 2]);
    println!("{device:?}\n\n| Case | µs | Against µs | Ratio |\n|---|--:|--:|--:|");

    let (shared, serial) = (plan(UnaryKind::Neg)?, plan(UnaryKind::Neg)?.serial());
    for (len, job) in [(50_000, 300_000), (50_000, 2_000_000), (500_000, 1_000_000)] {
        let (input, mut out, mut own) = (vec![1.0; len], vec![0.0; len], vec![1.5f32; job]);
        compare(&format!("An op on {len} and a rayon job on {job}, against a serial plan"), |is_shared| {
            if is_shared { &shared } else { &serial }.run(&input, &mut out)?;
            own.par_chunks_mut(4096).for_each(|part| part.iter_mut().for_each(|x| *x = x.sqrt() + 1.0));
            Ok(())
        })?;
    }

    for megabytes in [5, 14] {
        let (len, input) = (megabytes << 18, vec![1.0; megabytes << 18]);
        compare(&format!("A fresh tensor of {megabytes} MB and one op, against a `Vec`"), |is_tensor| {
            if is_tensor {
                shared.run(&input, black_box(&mut Tensor::zeros(&device, [len])?))
            } else {
                shared.run(&input, black_box(&mut vec![0.0; len]))
            }
        })?;
    }

    for (kind, mask) in
        [(UnaryKind::Exp, f32::NEG_INFINITY), (UnaryKind::Exp, -1e4), (UnaryKind::Sigmoid, -1e9)]
    {
        let ordinary: Vec<_> = (0..65_536).map(|_| -8.0 * fastrand::f32()).collect();
        let masked: Vec<_> = ordinary.iter().map(|&x| if fastrand::bool() { mask } else { x }).collect();
        let (plan, mut out) = (plan(kind)?, ordinary.clone());
        compare(&format!("`{}` with half its inputs {mask:e}, against none", kind.name()), |is_masked| {
            plan.run(if is_masked { &masked } else { &ordinary }, &mut out)
        })?;
    }
    Ok(())
}
