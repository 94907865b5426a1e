//! A region gives the bits of its steps run one by one, in any layout.

mod common;

use common::{
    cpus, devices, download, gpus,
    placement::{Placement, View, place, placement, shape},
    same_bits,
};
use fastrand::Rng;
use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use skudo::{
    AnyOperand, BinaryKind, DType, Device, DeviceKind, DynLayout, DynPlan, DynTensor, InPlace, InPlaceOf,
    Layout, OpKind, RegionBuilder, RegionPlan, Result, Scalar, Tensor, Value, f16,
};
use skudo_reference::everyday;

/// A value of the region, and its elements when each step runs alone.
#[derive(Clone)]
struct Twin<'a> {
    value: Value<'a>,
    dtype: DType,
    elements: Vec<u64>,
}

/// A tensor's buffer, and how it lies there.
#[derive(Clone)]
struct Placed {
    dtype: DType,
    view: View,
    buffer: Vec<u64>,
}

#[derive(Debug)]
struct Case {
    shape: Vec<usize>,
    /// Three inputs and two outputs.
    placements: [Placement; 5],
    steps: usize,
    seed: u64,
}

fn case() -> impl Strategy<Value = Case> {
    let placed =
        shape().prop_flat_map(|shape| (Just(shape.clone()), prop::array::uniform5(placement(shape.len()))));
    (placed, 1..14usize, any::<u64>()).prop_map(|((shape, placements), steps, seed)| Case {
        shape,
        placements,
        steps,
        seed,
    })
}

fn config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    }
}

proptest! {
    #![proptest_config(config(600))]

    #[test]
    fn fused_equals_unfused_on_the_cpu(case in case()) {
        check(&cpus(), &case)?;
    }
}

proptest! {
    // Each case compiles a kernel.
    #![proptest_config(config(16))]

    #[test]
    fn fused_equals_unfused_on_gpus(case in case()) {
        gpus().into_iter().try_for_each(|device| check(&[device], &case))?;
    }
}

#[test]
fn long_transposed_and_streamed_regions_are_right() -> Result<()> {
    let plain = Placement::plain(2);
    let turned = Placement { order: vec![1, 0], ..plain.clone() };
    let placements = [turned.clone(), plain.clone(), turned.clone(), plain.clone(), turned];
    for device in devices() {
        check(&[device], &Case { shape: vec![70, 131], placements: placements.clone(), steps: 6, seed: 1 })?;
    }
    check(&cpus(), &Case { shape: vec![70, 131], placements, steps: 250, seed: 2 })?;
    let placements = [(); 5].map(|()| plain.clone());
    check(&[Device::cpu()], &Case { shape: vec![1531, 1543], placements, steps: 3, seed: 3 })
}

fn check(devices: &[Device], Case { shape, placements, steps, seed }: &Case) -> Result<()> {
    let (rng, region, len) = (&mut Rng::with_seed(*seed), RegionBuilder::new(), shape.iter().product());
    let dtypes: Vec<_> =
        DType::ALL.into_iter().filter(|&dtype| devices[0].sku(OpKind::Cast(dtype), dtype).is_ok()).collect();
    let placed = |rng: &mut Rng, dtype, view: View| Placed {
        dtype,
        view,
        buffer: (0..view.2).map(|_| everyday(rng, dtype)).collect(),
    };
    let (common, in_place) = (pick(rng, &dtypes), rng.bool());
    let mut inputs = Vec::new();
    for (index, placement) in placements[..3].iter().enumerate() {
        let dtype = if index == 2 { pick(rng, &dtypes) } else { common };
        inputs.push(placed(rng, dtype, placement.view(shape, index != 0 || !in_place)));
    }
    let gather =
        |input: &Placed| (0..len).map(|index| input.buffer[place(&input.view, shape, index)]).collect();
    let mut twins: Vec<_> = inputs
        .iter()
        .map(|input| Twin { value: region.input(input.dtype), dtype: input.dtype, elements: gather(input) })
        .collect();
    let scalar = region.scalar();
    for _ in 0..*steps {
        twins.push(random_step(&devices[0], &region, scalar, &twins, &dtypes, rng)?);
    }

    // In place, the first input is the second output, so that later steps may still need its old elements.
    let of_that_dtype: Vec<_> =
        twins.iter().filter(|twin| !in_place || twin.dtype == common).cloned().collect();
    let results = [twins[twins.len() - 1].clone(), pick(rng, &of_that_dtype)];
    let mut outputs =
        [0, 1].map(|output| placed(rng, results[output].dtype, placements[3 + output].view(shape, false)));
    if in_place {
        outputs[1] = inputs[0].clone();
    }
    let region = region.finish(&[results[0].value, results[1].value])?;

    for device in devices {
        let layout = |tensor: &Placed| tensor.view.0;
        let plan =
            RegionPlan::select(device, &region, inputs.iter().map(layout), outputs.iter().map(layout))?;
        let uploaded = inputs
            .iter()
            .map(|input| upload(device, input.dtype, &input.buffer))
            .collect::<Result<Vec<_>>>()?;
        let views = uploaded
            .iter()
            .zip(&inputs)
            .map(|(tensor, input)| tensor.strided(input.view.0, input.view.1).map(AnyOperand::Tensor));
        let mut operands = views.chain([Ok(AnyOperand::Number(NUMBER))]).collect::<Result<Vec<_>>>()?;
        if in_place {
            operands[0] = AnyOperand::InPlaceOf(1);
        }
        let mut written = outputs
            .iter()
            .map(|output| upload(device, output.dtype, &output.buffer))
            .collect::<Result<Vec<_>>>()?;
        let views = written
            .iter_mut()
            .zip(&outputs)
            .map(|(tensor, output)| tensor.strided_mut(output.view.0, output.view.1));
        plan.run(operands, views.collect::<Result<Vec<_>>>()?)?;

        for ((tensor, output), result) in written.iter().zip(&outputs).zip(&results) {
            let mut want = output.buffer.clone();
            for (index, &element) in result.elements.iter().enumerate() {
                want[place(&output.view, shape, index)] =
                    if output.dtype == DType::Bool { element.min(1) } else { element };
            }
            let wrong = download(tensor)?.into_iter().zip(want).position(|(got, want)| {
                got != want && (output.dtype == DType::Bool || !same_bits(got, want, output.dtype))
            });
            assert_eq!(
                wrong,
                None,
                "on {device:?}: {region:?}; {}; {}",
                plan.merged_axes(),
                plan.loop_shape()
            );
        }
    }
    Ok(())
}

const NUMBER: Scalar = Scalar::Int(1);

/// Adds a step that reads the last one, and works out its elements with that op's own plan.
fn random_step<'a>(
    device: &Device,
    region: &'a RegionBuilder,
    scalar: Value<'a>,
    twins: &[Twin<'a>],
    dtypes: &[DType],
    rng: &mut Rng,
) -> Result<Twin<'a>> {
    let a = &twins[twins.len() - 1];
    let of_dtype = |dtype| twins.iter().filter(|twin| twin.dtype == dtype).cloned().collect::<Vec<_>>();
    let b = pick(rng, &of_dtype(a.dtype));
    if let Some(mask) = of_dtype(DType::Bool).pop().filter(|_| rng.u8(..4) == 0) {
        let chosen = (0..a.elements.len())
            .map(|at| if mask.elements[at] != 0 { a.elements[at] } else { b.elements[at] });
        return Ok(Twin {
            value: mask.value.select(a.value, b.value),
            dtype: a.dtype,
            elements: chosen.collect(),
        });
    }
    // A NaN's sign is not promised, and so neither is a sign that is copied from one.
    let suits = |op: &OpKind| {
        op.is_elementwise() && *op != BinaryKind::Copysign.into() && device.sku(*op, a.dtype).is_ok()
    };
    let ops: Vec<_> = OpKind::all().filter(|op| suits(op) && !matches!(op, OpKind::Cast(_))).collect();
    let op = if rng.u8(..4) == 0 { OpKind::Cast(pick(rng, dtypes)) } else { pick(rng, &ops) };
    let (is_number, dtype) = (rng.u8(..4) == 0, op.output(a.dtype));

    // CUDA and HIP promise the CPU's bits.
    let device = if device.id().kind == DeviceKind::Wgpu { device } else { &Device::cpu() };
    let (x, y) = (upload(device, a.dtype, &a.elements)?, upload(device, a.dtype, &b.elements)?);
    let mut out = DynTensor::zeros(device, dtype, &[a.elements.len()])?;
    let value = if op.operands() == 1 {
        DynPlan::select_unary(device, op, a.dtype, [x.layout(); 2])?.run_unary(&x, &mut out)?;
        a.value.unary(op)
    } else {
        let (other, layout, value) = match is_number {
            true => (
                AnyOperand::Number(NUMBER),
                DynLayout::SCALAR,
                if rng.bool() { scalar } else { region.constant(NUMBER) },
            ),
            false => (AnyOperand::Tensor(y.view()), y.layout(), b.value),
        };
        let plan = DynPlan::select(device, op, a.dtype, [x.layout(), layout, x.layout()])?;
        if op.takes_weight() {
            plan.run_weighted(&x, other, 0.3, &mut out)?;
            a.value.lerp(value, 0.3)
        } else {
            plan.run(&x, other, &mut out)?;
            a.value.binary(op, value)
        }
    };
    Ok(Twin { value, dtype, elements: download(&out)? })
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn upload(device: &Device, dtype: DType, elements: &[u64]) -> Result<DynTensor> {
    common::upload(device, dtype, &[elements.len()], elements)
}

/// The CPU runs some of these pairs in one loop, and random regions seldom meet them all.
#[test]
fn every_pair_of_cheap_f32_ops_rounds_twice() -> Result<()> {
    use BinaryKind::*;
    let ops = [Add, Sub, Mul, Div, Minimum, Maximum];
    let [a, b] = skudo_reference::pairs(DType::F32, 50, 0);
    let c: Vec<_> = a.iter().rev().copied().collect();
    let (cpus, pairs) = (cpus(), ops.map(|first| ops.map(|second| [0, 1].map(|side| (first, second, side)))));
    for (device, &(first, second, side)) in
        cpus.iter().flat_map(|cpu| pairs.iter().flatten().flatten().map(move |pair| (cpu, pair)))
    {
        let region = RegionBuilder::new();
        let [x, y, z] = region.inputs(DType::F32);
        let mut operands = [z; 2];
        operands[side] = x.binary(first, y);
        let region = region.finish(&[region.apply(second, &operands)])?;
        let inputs = [&a, &b, &c].map(|bits| upload(device, DType::F32, bits).unwrap());
        let mut out = DynTensor::zeros(device, DType::F32, &[a.len()])?;
        RegionPlan::run_once(device, &region, inputs, &mut out)?;

        let apply = |op: BinaryKind, operands: [u64; 2]| {
            let [x, y] = operands.map(|bits| Scalar::from_bits(bits, DType::F32));
            skudo_reference::expected(op.into(), DType::F32, x, y, 0.0).unwrap()
        };
        for (at, got) in download(&out)?.into_iter().enumerate() {
            let mut operands = [c[at]; 2];
            operands[side] = apply(first, [a[at], b[at]]);
            assert!(
                same_bits(got, apply(second, operands), DType::F32),
                "{first:?}, {second:?}, side {side}, at {at}"
            );
        }
    }
    Ok(())
}

#[test]
fn a_cast_in_the_middle_really_rounds() -> Result<()> {
    let region = RegionBuilder::new();
    let region = region.finish(&[(1.0 / region.input(DType::F32)).cast(DType::F16).cast(DType::F32)])?;
    for device in devices() {
        let mut x = Tensor::from_slice(&device, [1], &[7f32])?;
        RegionPlan::run_once(&device, &region, InPlace, &mut x)?;
        assert_eq!(f64::from(x.to_vec()?[0]), 0.142_822_265_625);
    }
    Ok(())
}

/// Seeing one value on both sides, NVIDIA's Vulkan compiler would fold these to 1 and 0.
#[test]
fn a_value_that_meets_itself_is_not_folded_away() -> Result<()> {
    let values: Vec<_> = (0..500).map(|n| n as f32).chain([f32::INFINITY, f32::NAN]).collect();
    for (device, op) in
        devices().iter().flat_map(|device| [BinaryKind::Div, BinaryKind::Sub].map(|op| (device, op)))
    {
        let region = RegionBuilder::new();
        let same = region.input(DType::F32);
        let region = region.finish(&[same.binary(op, same)])?;
        let x = DynTensor::from(Tensor::from_slice(device, [values.len()], &values)?);
        let [mut fused, mut alone] =
            [(); 2].map(|()| DynTensor::zeros(device, DType::F32, &[values.len()]).unwrap());
        RegionPlan::run_once(device, &region, &x, &mut fused)?;
        DynPlan::select(device, op, DType::F32, [x.layout(); 3])?.run(&x, &x, &mut alone)?;
        let mut results = download(&fused)?.into_iter().zip(download(&alone)?);
        assert!(results.all(|(fused, alone)| same_bits(fused, alone, DType::F32)), "{op:?} on {device:?}");
    }
    Ok(())
}

#[test]
fn outputs_may_swap_their_inputs() -> Result<()> {
    let region = RegionBuilder::new();
    let [a, b] = region.inputs(DType::I16);
    let region = region.finish(&[b, a])?;
    for device in devices() {
        let (first, second): (Vec<i16>, Vec<i16>) = (0..5000).map(|n| (n, -n)).unzip();
        let (mut a, mut b) =
            (Tensor::from_slice(&device, [5000], &first)?, Tensor::from_slice(&device, [5000], &second)?);
        let any_length = [Layout::contiguous([0]); 2];
        RegionPlan::select(&device, &region, any_length, any_length)?
            .run((InPlaceOf(0), InPlaceOf(1)), (&mut a, &mut b))?;
        assert_eq!((a.to_vec()?, b.to_vec()?), (second, first));
    }
    Ok(())
}

#[test]
fn numbers_beside_halves_stay_f32_even_through_arithmetic_of_their_own() -> Result<()> {
    let region = RegionBuilder::new();
    let (x, divisor, offset) = (region.input(DType::F16), region.scalar(), region.single(DType::F16));
    let region = region.finish(&[x / (divisor * 2) + offset, x.eq(divisor / 2_621_440).cast(DType::F16)])?;
    for device in devices() {
        let x = Tensor::from_slice(&device, [2], &[3388.0, 0.1].map(f16::from_f32))?;
        let (zero, mut y, mut found) = (
            Tensor::<f16, 0>::zeros(&device, [])?,
            Tensor::<f16, 1>::zeros(&device, [2])?,
            Tensor::<f16, 1>::zeros(&device, [2])?,
        );
        RegionPlan::run_once(&device, &region, (&x, 262_144, &zero), (&mut y, &mut found))?;
        assert_eq!((y.to_vec()?[0], found.to_vec()?), (f16::from_f32(0.006462), vec![f16::ZERO, f16::ONE]));
    }
    Ok(())
}
