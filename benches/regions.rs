//! Regions beside the plain loops that a user would write, built for this CPU's widest vectors. One thread each.
//!
//! `cargo bench --bench regions`. Each side takes turns on two sets of buffers, and must give the other's bits.

mod timing;

use std::hint::black_box;

use fearless_simd::{Level, dispatch};
use skudo::{
    DType::{BF16, F32, I8},
    Device, InPlaceOf, Layout, Plan, RegionBuilder, Result, TensorMut, TensorRef, bf16,
};
use timing::Timing;

fn random(len: usize) -> Vec<f32> {
    (0..len).map(|_| 0.25 + fastrand::f32()).collect()
}

/// Each side works on the state in place.
fn compare<State: Clone + PartialEq>(
    name: &str,
    state: State,
    region: impl Fn(&mut State) -> Result<()>,
    plain: impl Fn(&mut State),
) -> Result<()> {
    let mut states = [state.clone(), state];
    region(&mut states[0])?;
    plain(&mut states[1]);
    assert!(states[0] == states[1], "{name}: the two sides differ");
    let mut best = [f64::INFINITY; 2];
    for side in [0, 1].repeat(3) {
        let ns = Timing::ROUND.median_ns(|calls| {
            (0..calls as usize).try_for_each(|call| {
                let state = black_box(&mut states[call % 2]);
                if side == 0 {
                    return region(state);
                }
                plain(state);
                Ok(())
            })
        })?;
        best[side] = best[side].min(ns);
    }
    println!("| {name} | {:.0} | {:.0} | {:.2} |", best[0], best[1], best[0] / best[1]);
    Ok(())
}

/// A closure whose body is compiled for the widest vectors.
macro_rules! plain {
    (|$state:pat_param| $body:expr) => {
        |state| {
            dispatch!(Level::new(), _simd => {
                let $state = state;
                $body
            })
        }
    };
}

fn rope(device: &Device, tokens: usize, heads: usize, half: usize) -> Result<()> {
    let region = RegionBuilder::new();
    let [x, y, cos, sin] = region.inputs(F32);
    let region = region.finish(&[x * cos - y * sin, y * cos + x * sin])?;
    let halves =
        Layout::new([tokens, heads, half], [heads * 2 * half, 2 * half, 1].map(|stride| stride as isize));
    let (angles, whole) = (Layout::contiguous([tokens, 1, half]), [tokens, heads, 2 * half]);
    let plan = Plan::select(device, &region, [halves, halves, angles, angles], [halves; 2])?.serial();
    let len = whole.iter().product();
    compare(
        &format!("RoPE on the halves of {whole:?}"),
        [len, tokens * half, tokens * half, len].map(random),
        |[input, cos, sin, out]| {
            let [x, y] = [0, half].map(|offset| TensorRef::strided(input, halves, offset));
            let inputs = (x?, y?, TensorRef::strided(cos, angles, 0)?, TensorRef::strided(sin, angles, 0)?);
            plan.run(inputs, TensorMut::new(out, whole)?.split_at(2, half)?)
        },
        plain!(|[input, cos, sin, out]| {
            let rows = input.chunks_exact(heads * 2 * half).zip(out.chunks_exact_mut(heads * 2 * half));
            for ((input, out), (cos, sin)) in rows.zip(cos.chunks_exact(half).zip(sin.chunks_exact(half))) {
                for (input, out) in input.chunks_exact(2 * half).zip(out.chunks_exact_mut(2 * half)) {
                    let ((x, y), (first, second)) = (input.split_at(half), out.split_at_mut(half));
                    for i in 0..half {
                        (first[i], second[i]) =
                            (x[i] * cos[i] - y[i] * sin[i], y[i] * cos[i] + x[i] * sin[i]);
                    }
                }
            }
        }),
    )
}

fn modulate(device: &Device, rows: usize, len: usize) -> Result<()> {
    let region = RegionBuilder::new();
    let [x, scale, shift, skip] = region.inputs(F32);
    let region = region.finish(&[(x * (1.0 + scale) + shift) * 0.5 + skip])?;
    let (all, row) = (Layout::contiguous([rows, len]), Layout::contiguous([1, len]));
    let plan = Plan::select(device, &region, [all, row, row, all], [all])?.serial();
    compare(
        &format!("`(x*(1+scale)+shift)*0.5+skip`, {rows} by {len}"),
        [rows * len, len, len, rows * len, rows * len].map(random),
        |[x, scale, shift, skip, out]| {
            let [x, scale, shift, skip] = [(x, all), (scale, row), (shift, row), (skip, all)]
                .map(|(data, layout)| TensorRef::strided(data, layout, 0));
            plan.run((x?, scale?, shift?, skip?), TensorMut::strided(out, all, 0)?)
        },
        plain!(|[x, scale, shift, skip, out]| {
            for ((x, skip), out) in
                x.chunks_exact(len).zip(skip.chunks_exact(len)).zip(out.chunks_exact_mut(len))
            {
                let (scale, shift) = (&scale[..len], &shift[..len]);
                for i in 0..len {
                    out[i] = (x[i] * (1.0 + scale[i]) + shift[i]) * 0.5 + skip[i];
                }
            }
        }),
    )
}

fn dequantise(device: &Device, blocks: usize, len: usize) -> Result<()> {
    let region = RegionBuilder::new();
    let region = region.finish(&[region.input(I8).cast(F32) * region.input(F32)])?;
    let (all, each) = (Layout::contiguous([blocks, len]), Layout::contiguous([blocks, 1]));
    let plan = Plan::select(device, &region, [all, each], [all])?.serial();
    compare(
        &format!("{blocks} i8 blocks of {len} times their scale"),
        (
            (0..blocks * len).map(|_| fastrand::i8(..)).collect::<Vec<_>>(),
            random(blocks),
            random(blocks * len),
        ),
        |(codes, scales, out)| {
            let inputs = (TensorRef::strided(codes, all, 0)?, TensorRef::strided(scales, each, 0)?);
            plan.run(inputs, TensorMut::strided(out, all, 0)?)
        },
        plain!(|(codes, scales, out)| {
            for ((codes, out), scale) in codes.chunks_exact(len).zip(out.chunks_exact_mut(len)).zip(&*scales)
            {
                codes.iter().zip(out).for_each(|(&code, out)| *out = f32::from(code) * scale);
            }
        }),
    )
}

fn momentum(device: &Device, len: usize) -> Result<()> {
    let region = RegionBuilder::new();
    let ([weight, velocity, gradient], rate) = (region.inputs(F32), region.scalar());
    let velocity = velocity * 0.9 + gradient;
    let region = region.finish(&[weight - rate * velocity, velocity])?;
    let flat = Layout::contiguous([len]);
    let plan = Plan::select(device, &region, [flat; 3], [flat; 2])?.serial();
    compare(
        &format!("A momentum step in place, {len}"),
        [len; 3].map(random),
        |[weights, velocities, gradients]| {
            plan.run((InPlaceOf(0), InPlaceOf(1), &*gradients, black_box(1e-3f32)), (weights, velocities))
        },
        plain!(|[weights, velocities, gradients]| {
            let rate = black_box(1e-3);
            for ((weight, velocity), gradient) in weights.iter_mut().zip(velocities).zip(&*gradients) {
                *velocity = *velocity * 0.9 + gradient;
                *weight -= rate * *velocity;
            }
        }),
    )
}

fn squared_distance(device: &Device, len: usize) -> Result<()> {
    let region = RegionBuilder::new();
    let [a, b, c] = region.inputs(BF16);
    let region = region.finish(&[(a - b) * (a - b) / c])?;
    let flat = Layout::contiguous([len]);
    let plan = Plan::select(device, &region, [flat; 3], [flat])?.serial();
    compare(
        &format!("`(a-b)*(a-b)/c` in bf16, {len}"),
        [len; 4].map(|len| random(len).into_iter().map(bf16::from_f32).collect::<Vec<_>>()),
        |[a, b, c, out]| plan.run((&*a, &*b, &*c), out),
        plain!(|[a, b, c, out]| {
            for (((&a, &b), &c), out) in a.iter().zip(&*b).zip(&*c).zip(out) {
                *out = (a - b) * (a - b) / c;
            }
        }),
    )
}

fn main() -> Result<()> {
    let device = &Device::cpu();
    println!("{device:?}\n\n| Region | skudo ns | Loop ns | Ratio |\n|---|--:|--:|--:|");
    for (tokens, heads, half) in [(1, 9, 32), (1, 32, 48), (256, 9, 32), (200, 16, 48)] {
        rope(device, tokens, heads, half)?;
    }
    [1, 200].into_iter().try_for_each(|rows| modulate(device, rows, 896))?;
    [32, 64].into_iter().try_for_each(|len| dequantise(device, 4096, len))?;
    [64, 2_000, 50_000, 6_000_000].into_iter().try_for_each(|len| momentum(device, len))?;
    squared_distance(device, 65_536)
}
