//! What a region promises, case by case.

mod common;

use common::{cpus, devices, download, same_bits};
use skudo::{
    BinaryKind, DType, Device, DynPlan, DynTensor, InPlace, InPlaceOf, Layout, RegionBuilder, RegionPlan,
    Result, Scalar, Tensor, TensorMut, TensorRef, f16,
};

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

#[test]
fn a_weight_may_be_an_output_too() -> Result<()> {
    let region = RegionBuilder::new();
    let [a, b] = region.inputs(DType::F32);
    let weight = 1.0 - region.scalar();
    let region = region.finish(&[a.lerp(b, weight), weight.cast(DType::F32)])?;
    for (device, len) in cpus().iter().flat_map(|cpu| [1, 2, 3, 100, 8 << 20].map(|len| (cpu, len))) {
        let (a, b) = (vec![0f32; len], vec![100f32; len]);
        let (mut mixed, mut weights) = (vec![0f32; len + 1], vec![0f32; len]);
        let outputs = (TensorMut::new(&mut mixed[1..], [len])?, TensorMut::new(&mut weights, [len])?);
        RegionPlan::run_once(
            device,
            &region,
            (TensorRef::new(&a, [len])?, TensorRef::new(&b, [len])?, 0.75),
            outputs,
        )?;
        assert!(
            mixed[1..].iter().all(|&x| x == 25.0) && weights.iter().all(|&x| x == 0.25),
            "{len} on {device}"
        );
    }
    Ok(())
}
