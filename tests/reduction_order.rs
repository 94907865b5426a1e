//! Over random shapes, axes, layouts, thread counts and fusions, a reduction gives the bits of the documented order.

mod common;

use common::{
    download, gpus,
    gradients::dirty_workspace,
    placement::{Placement, config, place, placed_shape},
    same_bits, upload,
};
use fastrand::Rng;
use proptest::{prelude::*, test_runner::Config};
use skudo::{
    AnyOperand, CpuOptions, DType, Device, DeviceKind, Isa, OpKind, Plan, ReduceKind, RegionBuilder, Result,
    Scalar,
};
use skudo_reference::{everyday, reduced};

/// `[reduced, a - reduced, a * b]`, or the first of those, where the terms are `a` or `a * b`.
#[derive(Debug)]
struct Case {
    shape: Vec<usize>,
    /// Of `a`, `b` and the outputs.
    placements: [Placement; 5],
    seed: u64,
}

fn case() -> impl Strategy<Value = Case> {
    (placed_shape(), any::<u64>()).prop_map(|((shape, placements), seed)| Case { shape, placements, seed })
}

proptest! {
    #![proptest_config(Config { max_shrink_iters: 0, ..config(1500) })]

    #[test]
    fn on_the_cpu(case in case(), max_isa in prop::sample::select(&Isa::ALL), threads in 1..5usize) {
        check(&Device::cpu_with(CpuOptions { max_isa, threads }), &case)?;
    }
}

proptest! {
    // Each case compiles some kernels.
    #![proptest_config(Config { max_shrink_iters: 0, ..config(std::env::var("SKUDO_TEST_CASES").map_or(12, |cases| cases.parse().unwrap())) })]

    #[test]
    fn on_gpus(case in case()) {
        gpus().iter().try_for_each(|device| check(device, &case))?;
    }
}

#[test]
fn threads_share_large_reductions() -> Result<()> {
    for (seed, shape) in
        (0..24).zip([vec![700_001], vec![200_003, 3], vec![3, 200_003], vec![801, 803]].iter().cycle())
    {
        let placements = [(); 5].map(|()| Placement::plain(shape.len()));
        check(&Device::cpu(), &Case { shape: shape.clone(), placements, seed })?;
    }
    Ok(())
}

#[cfg(feature = "wgpu")]
#[test]
fn wgpu_cuts_a_reduction_to_fit_small_limits() -> Result<()> {
    use skudo::wgpu::wgpu::Limits;
    let limits = Limits {
        max_storage_buffer_binding_size: 1 << 16,
        max_compute_workgroups_per_dimension: 3,
        ..Default::default()
    };
    let Some(host) = common::wgpu::host(limits) else { return Ok(()) };
    for (seed, shape) in (0..9).zip([vec![30_011], vec![301, 67], vec![23, 29, 31]].iter().cycle()) {
        let placements = [(); 5].map(|()| Placement::plain(shape.len()));
        check(host.device(), &Case { shape: shape.clone(), placements, seed })?;
    }
    Ok(())
}

fn check(device: &Device, Case { shape, placements, seed }: &Case) -> Result<()> {
    use ReduceKind::*;
    let rng = &mut Rng::with_seed(*seed);
    let mut axes: Vec<_> = (0..shape.len()).filter(|_| rng.bool()).collect();
    axes.extend((axes.is_empty() && !shape.is_empty()).then(|| rng.usize(..shape.len())));
    let mut kinds = vec![Sum, Sum, Mean, Var, Prod, Amax, Amin, ArgmaxI32, Argmin];
    let mut dtypes =
        vec![DType::F32, DType::F32, DType::BF16, DType::F16, DType::F64, DType::I8, DType::U32, DType::I64];
    // wgpu's own arithmetic rounds sums and products correctly, but may flush.
    if device.id().kind == DeviceKind::Wgpu {
        (kinds, dtypes) = (vec![Sum, Amax, ArgmaxI32], vec![DType::F32, DType::F16, DType::I8]);
    }
    let dtype = dtypes[rng.usize(..dtypes.len())];
    kinds.retain(|&kind| {
        device.sku(kind, dtype).is_ok() && (!shape.contains(&0) || (kind as u16) < Amax as u16)
    });
    let (kind, is_product) = (kinds[rng.usize(..kinds.len())], rng.bool());
    let outputs = if kind.index().is_some() { 1 } else { rng.usize(1..=3) };

    let region = RegionBuilder::new();
    let [a, b] = region.inputs(dtype);
    let mut operands = vec![if is_product { a * b } else { a }];
    operands.extend((kind == Var).then(|| region.constant(0)));
    let named: Vec<_> =
        axes.iter().map(|&axis| axis as isize - if rng.bool() { shape.len() as isize } else { 0 }).collect();
    let total = region.apply_over(kind, &named[..], &operands);
    let region = region.finish(&[total, a - total.cast(dtype), a * b][..outputs])?;

    let kept: Vec<_> =
        (0..shape.len()).map(|axis| if axes.contains(&axis) { 1 } else { shape[axis] }).collect();
    let views: Vec<_> = (0..2 + outputs)
        .map(|at| placements[at].view(if at == 2 { &kept } else { shape }, at == 1))
        .collect();
    let dtype_of = |at: usize| if at == 2 { OpKind::from(kind).output(dtype) } else { dtype };
    let mut buffers: Vec<Vec<_>> = (0..)
        .zip(&views)
        .map(|(at, view)| (0..view.2).map(|_| everyday(rng, dtype_of(at))).collect())
        .collect();
    let mut tensors: Vec<_> = (0..)
        .zip(&buffers)
        .map(|(at, bits)| upload(device, dtype_of(at), &[bits.len()], bits).unwrap())
        .collect();
    let plan = Plan::select(
        device,
        &region,
        views[..2].iter().map(|view| view.0),
        views[2..].iter().map(|view| view.0),
    )?;
    let (inputs, written) = tensors.split_at_mut(2);
    let inputs: Vec<_> = inputs
        .iter()
        .zip(&views)
        .map(|(tensor, view)| AnyOperand::Tensor(tensor.strided(view.0, view.1).unwrap()))
        .collect();
    let written: Vec<_> = written
        .iter_mut()
        .zip(&views[2..])
        .map(|(tensor, view)| tensor.strided_mut(view.0, view.1).unwrap())
        .collect();
    match device.id().kind != DeviceKind::Wgpu
        && axes.len() == 1
        && shape[axes[0]] < 5000
        && !shape.contains(&0)
        && rng.bool()
    {
        true => plan.run(inputs, written)?,
        false => {
            plan.run_with_workspace(inputs, written, &mut dirty_workspace(device, plan.workspace_size())?)?
        }
    }

    let (len, results) = (shape.iter().product(), kept.iter().product());
    let compact = Placement { margin: 0, ..Placement::plain(shape.len()) }.view(&kept, false);
    let element = |buffers: &[Vec<u64>], tensor: usize, at| buffers[tensor][place(&views[tensor], shape, at)];
    let product = |buffers: &[Vec<u64>], at| {
        arithmetic(dtype, [0, 1].map(|tensor| element(buffers, tensor, at)), u64::wrapping_mul, |a, b| a * b)
    };
    let mut rows = vec![Vec::new(); results];
    for at in 0..len {
        rows[place(&compact, shape, at)].push(if is_product {
            product(&buffers, at)
        } else {
            element(&buffers, 0, at)
        });
    }
    for (result, row) in rows.iter().enumerate() {
        buffers[2][place(&views[2], &kept, result)] = reduced(kind, dtype, row).unwrap();
    }
    for (output, at) in (3..2 + outputs).flat_map(|output| (0..len).map(move |at| (output, at))) {
        buffers[output][place(&views[output], shape, at)] = match output {
            3 => arithmetic(
                dtype,
                [0, 2].map(|tensor| element(&buffers, tensor, at)),
                u64::wrapping_sub,
                |a, b| a - b,
            ),
            _ => product(&buffers, at),
        };
    }
    for output in 2..2 + outputs {
        let pairs = download(&tensors[output])?.into_iter().zip(buffers[output].clone());
        let wrong = pairs.enumerate().find(|&(_, (got, want))| !same_bits(got, want, dtype_of(output)));
        assert_eq!(
            wrong,
            None,
            "output {} of {kind:?} on {dtype}, {device:?}: {}; {}",
            output - 2,
            plan.merged_axes(),
            plan.loop_shape()
        );
    }
    Ok(())
}

fn arithmetic(
    dtype: DType,
    [a, b]: [u64; 2],
    wrapping: fn(u64, u64) -> u64,
    float: fn(f64, f64) -> f64,
) -> u64 {
    if !dtype.is_float() {
        return dtype.truncate(wrapping(a, b));
    }
    let exact =
        Scalar::Float(float(Scalar::from_bits(a, dtype).to_f64(), Scalar::from_bits(b, dtype).to_f64()));
    let computed = Scalar::from_bits(exact.to_bits(dtype.compute()).unwrap(), dtype.compute());
    computed.to_bits(dtype).unwrap()
}
