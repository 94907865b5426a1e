//! wgpu on a host's device, which has the default limits and no optional features, and on its buffers.

mod common;
#[path = "../examples/wgpu_encoder.rs"]
mod example;

use common::{
    Given, phases, run,
    wgpu::{host, lend, read},
};
use skudo::{
    BinaryCmpKind, BinaryKind, BinaryPlan, DType, Device, DeviceKind, Element, InPlace, Layout, OpKind,
    RegionBuilder, RegionPlan, Result, Tensor, f16,
    wgpu::{Context, wgpu::Limits},
};

fn add<T: Element>(host: &Context, layouts: [Layout<1>; 3]) -> Result<BinaryPlan<T, 1>> {
    BinaryPlan::select(host.device(), BinaryKind::Add, layouts)
}

fn counting(len: usize) -> Vec<f32> {
    (0..len).map(|index| (index % 1_000_003) as f32).collect()
}

#[test]
fn the_example_runs() {
    if host(Limits::default()).is_some() {
        example::main().unwrap();
    }
}

#[test]
fn every_narrow_sku_is_listed_and_a_sample_matches_the_reference() {
    let Some(host) = host(Limits::default()) else { return };
    let narrow = Device::cpu()
        .skus()
        .iter()
        .filter(|sku| sku.dtype.input.size().max(sku.dtype.output.size()) < 8)
        .count();
    assert_eq!(host.device().skus().len(), narrow);
    let is_pointwise = |sku: &&skudo::KernelSku| {
        use skudo::OpCategory::*;
        !matches!(sku.category, TernaryElementwise | Matmul | Reduction | Softmax | Normalization)
    };
    for sku in host.device().skus().iter().filter(is_pointwise).step_by(17) {
        phases::assert_sku_matches_the_reference(host.device(), sku);
    }
}

#[test]
fn sums_are_right_past_the_workgroup_and_binding_limits() -> Result<()> {
    let odd = Limits { max_storage_buffer_binding_size: 100_004, ..Limits::default() };
    for (limits, len) in
        [(Limits::default(), 65535 * 256 + 1), (Limits::default(), 33_554_433), (odd, 1_000_001)]
    {
        let Some(host) = host(limits) else { return Ok(()) };
        let numbers = counting(len);
        let x = Tensor::from_slice(host.device(), [len], &numbers)?;
        let mut sum = Tensor::<f32, 1>::zeros(host.device(), [len])?;
        add(&host, [x.layout(); 3])?.run(&x, &x, &mut sum)?;
        assert!(sum.to_vec()?.into_iter().eq(numbers.iter().map(|x| x + x)), "{len} elements");
    }
    Ok(())
}

/// A strided run has a thread for each element, so this needs 65,536 workgroups.
#[test]
fn a_strided_run_is_right_past_the_workgroup_limit() -> Result<()> {
    let Some(host) = host(Limits::default()) else { return Ok(()) };
    let len = 65535 * 256 + 1;
    let (numbers, reversed) = (counting(len), Layout::new([len], [-1]));
    let x = Tensor::from_slice(host.device(), [len], &numbers)?;
    let mut sum = Tensor::<f32, 1>::zeros(host.device(), [len])?;
    let plan = add(&host, [reversed, Layout::scalar(), x.layout()])?;
    assert!(plan.untyped().loop_shape().starts_with("strided"));
    plan.run(x.strided(reversed, len - 1)?, 1.0, &mut sum)?;
    assert!(sum.to_vec()?.into_iter().eq(numbers.iter().rev().map(|x| x + 1.0)));
    Ok(())
}

#[test]
fn views_of_one_buffer_may_overlap_each_other_and_the_output() -> Result<()> {
    let Some(host) = host(Limits::default()) else { return Ok(()) };
    for (len, second) in [(64, 32), (40_000, 33)] {
        let (numbers, layout) = (counting(3 * len), Layout::contiguous([len]));
        let plan = add::<f32>(&host, [layout; 3])?;
        for output in [0, second, 7, 2 * len] {
            let lent = lend(&host, &numbers);
            plan.run(lent.view(layout, 0)?, lent.view(layout, second)?, lent.view_mut(layout, output)?)?;
            let mut want = numbers.clone();
            (0..len).for_each(|index| want[output + index] = numbers[index] + numbers[second + index]);
            assert!(read::<f32>(&lent, 3 * len) == want, "{len} sums at {output}");
        }
    }
    Ok(())
}

#[test]
fn halves_of_one_tensor_are_an_input_and_an_output() -> Result<()> {
    let Some(host) = host(Limits::default()) else { return Ok(()) };
    let mut tensor = Tensor::<u8, 1>::from_slice(host.device(), [6], &[1, 2, 3, 10, 20, 30])?;
    let (first, second) = tensor.view_mut().split_at(0, 3)?;
    add(&host, [first.layout(); 3])?.run(first.view(), InPlace, second)?;
    assert_eq!(tensor.to_vec()?, [1, 2, 3, 11, 22, 33]);
    Ok(())
}

#[test]
fn bytes_beside_an_output_are_unchanged() -> Result<()> {
    let Some(host) = host(Limits::default()) else { return Ok(()) };
    let (input, dense) = (lend::<i8>(&host, &[1, 2, 3, 4, 5]), Layout::contiguous([5]));

    let middle = lend(&host, &[0x7f_i8; 12]);
    add::<i8>(&host, [dense, Layout::scalar(), dense])?.run(
        input.view(dense, 0)?,
        1,
        middle.view_mut(dense, 3)?,
    )?;
    assert_eq!(read::<i8>(&middle, 12), [0x7f, 0x7f, 0x7f, 2, 3, 4, 5, 6, 0x7f, 0x7f, 0x7f, 0x7f]);

    let (gapped, strided) = (lend(&host, &[0x7f_u8; 12]), Layout::new([5], [2]));
    add::<u8>(&host, [dense, Layout::scalar(), strided])?.run(
        input.view(dense, 0)?,
        1,
        gapped.view_mut(strided, 1)?,
    )?;
    assert_eq!(read::<u8>(&gapped, 12), [0x7f, 2, 0x7f, 3, 0x7f, 4, 0x7f, 5, 0x7f, 6, 0x7f, 0x7f]);
    Ok(())
}

#[test]
fn any_range_of_bytes_can_be_read() -> Result<()> {
    let Some(host) = host(Limits::default()) else { return Ok(()) };
    let bytes: Vec<u8> = (0..12).collect();
    let lent = lend(&host, &bytes);
    for range in [1..6, 0..12, 5..5, 4..4, 11..12, 12..12] {
        assert_eq!(lent.read(range.clone())?, bytes[range]);
    }
    Ok(())
}

#[test]
fn cases_that_wgsl_itself_gets_wrong_are_exact() {
    let Some(host) = host(Limits::default()) else { return };
    let gives = |op: OpKind, operands: [f32; 2]| {
        let [a, b] = operands.map(|x| [x.to_bits().into()]);
        run(
            host.device(),
            host.device().sku(op, DType::F32).unwrap(),
            [Given::Bits(&a), Given::Bits(&b)],
            0.0,
        )[0]
    };
    assert_eq!([BinaryCmpKind::Eq, BinaryCmpKind::Ne].map(|op| gives(op.into(), [f32::NAN; 2])), [0, 1]);
    for (op, operands, want) in [
        (BinaryKind::Remainder, [-5.5, 2.0], -1.5),
        (BinaryKind::Pow, [-2.0, 3.0], -8.0),
        (BinaryKind::Atan2, [1.0, 0.0], std::f32::consts::FRAC_PI_2),
    ] {
        assert_eq!(f32::from_bits(gives(op.into(), operands) as u32), want, "{op:?}");
    }
}

#[test]
fn recorded_runs_wait_for_a_submit_and_each_keeps_its_scalar() -> Result<()> {
    let Some(host) = host(Limits::default()) else { return Ok(()) };
    let (lent, pair) = (lend(&host, &[1, 2, 3, 4]), Layout::contiguous([2]));
    let plan = add::<i32>(&host, [pair, Layout::scalar(), pair])?;
    let recording = host.record(|| {
        plan.run(InPlace, 10, lent.view_mut(pair, 0)?)?;
        plan.run(InPlace, 200, lent.view_mut(pair, 2)?)
    })?;
    let (device, queue) = host.handles();
    let mut encoder = device.create_command_encoder(&Default::default());
    recording.encode(&mut encoder);
    assert_eq!(read::<i32>(&lent, 4), [1, 2, 3, 4]);
    queue.submit([encoder.finish()]);
    assert_eq!(read::<i32>(&lent, 4), [11, 12, 203, 204]);
    drop(plan);
    recording.submit()?;
    assert_eq!(read::<i32>(&lent, 4), [21, 22, 403, 404]);
    Ok(())
}

#[test]
fn threads_share_a_plan() -> Result<()> {
    let Some(host) = host(Limits::default()) else { return Ok(()) };
    let layout = Layout::contiguous([100]);
    let plan = add::<i32>(&host, [layout, Layout::scalar(), layout])?;
    let count_by = |step: i32| -> Result<()> {
        let mut x = Tensor::<i32, 1>::zeros(host.device(), [100])?;
        for turn in 1..20 {
            plan.run(InPlace, step, &mut x)?;
            assert_eq!(x.to_vec()?, [turn * step; 100]);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        [1, 2, 3]
            .map(|step| scope.spawn(move || count_by(step)))
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
fn the_best_device_is_never_a_software_adapter() -> Result<()> {
    let Some(adapters) = common::present("wgpu", Device::all_of(DeviceKind::Wgpu)) else { return Ok(()) };
    let is_software = |device: &Device| device.description().contains("software adapter");
    for adapter in adapters.iter().filter(|adapter| adapter.description().contains("llvmpipe")) {
        assert!(is_software(adapter), "{adapter:?}");
    }
    assert!(!is_software(&Device::best()?));
    Ok(())
}

/// A driver's time to compile grows faster than the shader, so that must not hold a formula for each step.
#[test]
fn a_long_region_holds_each_costly_formula_once_and_gives_the_same_bits() -> Result<()> {
    let Some(host) = host(Limits::default()) else { return Ok(()) };
    let run = |device: &Device, rounds: usize| -> Result<_> {
        let region = RegionBuilder::new();
        let ([a, b], scale) = (region.inputs(DType::F16), region.scalar());
        let (mut x, mut wide) = (a, b.cast(DType::F32));
        for round in 0..rounds {
            x = (x.binary(BinaryKind::Ldexp, scale) % if round % 2 == 0 { b } else { region.constant(7.3) })
                .maximum(-a);
            wide = wide.binary(BinaryKind::Ldexp, 1) % x.cast(DType::F32).abs().maximum(0.37);
        }
        let region = region.finish(&[x, wide])?;
        let values = |scale: f32| (1..=61).map(|n| f16::from_f32(n as f32 * scale)).collect::<Vec<_>>();
        let (a, b) = (
            Tensor::from_slice(device, [61], &values(1.7))?,
            Tensor::from_slice(device, [61], &values(-0.9))?,
        );
        let (mut x, mut wide) =
            (Tensor::<f16, 1>::zeros(device, [61])?, Tensor::<f32, 1>::zeros(device, [61])?);
        let plan = RegionPlan::select(device, &region, [a.layout(); 2], [a.layout(); 2])?;
        plan.run((&a, &b, 2), (&mut x, &mut wide))?;
        Ok((plan.source().matches("exact_div(").count(), x.to_vec()?, wide.to_vec()?))
    };
    let [few, many] = [run(host.device(), 4)?, run(host.device(), 25)?];
    assert_eq!(few.0, many.0, "the copies of the division");
    for (rounds, (_, x, wide)) in [(4, few), (25, many)] {
        let (_, want_x, want_wide) = run(&Device::cpu(), rounds)?;
        assert_eq!((x, wide), (want_x, want_wide), "after {rounds} rounds");
    }
    Ok(())
}
