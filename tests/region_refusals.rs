//! Bad regions, runs and batches: each error names the step or the operand, and nothing is written.

mod common;

use common::assert_refused;
use skudo::{
    BatchPlan, BinaryKind, DType::*, Device, DynLayout, ElementwiseRegion, GradientKind, InPlace, InPlaceOf,
    Layout, OpKind, RegionBuilder, RegionPlan, Result, Tensor, TensorMut, TensorRef, Value,
};

fn built(steps: impl for<'a> Fn(&'a RegionBuilder, Value<'a>) -> Value<'a>) -> Result<ElementwiseRegion> {
    let region = RegionBuilder::new();
    region.finish(&[steps(&region, region.input(F32) + 1)])
}

#[test]
fn a_wrong_step_is_named() {
    assert_refused(built(|region, x| (x * region.input(F16)).exp()), &["step 1", "mul", "f32 and f16"]);
    assert_refused(built(|_, x| x.exp() & x), &["step 2", "bitwise_and", "does not take f32"]);
    assert_refused(built(|_, x| x.cast(U8) + 256), &["step 2", "256"]);
    assert_refused(built(|_, x| x.select(x, x)), &["step 1", "where", "mask"]);
    assert_refused(built(|_, x| x.gt(0).select(1, 2)), &["no dtype"]);
    assert_refused(built(|_, x| x.lerp(x, x)), &["step 1", "weight"]);
    assert_refused(built(|_, x| x.binary(BinaryKind::Eq, x)), &["step 1", "BinaryCmpKind"]);
    assert_refused(built(|_, x| x.unary(BinaryKind::Add)), &["step 1", "2 operands"]);
    assert_refused(built(|region, _| region.scalar() + 1), &["no dtype"]);
}

#[test]
fn an_op_that_is_not_elementwise_is_an_error() {
    assert_refused(built(|_, x| x.cast(I32).binary(OpKind::Matmul, 1)), &["step 2", "matmul", "elementwise"]);
    assert_refused(built(|_, x| x.binary(GradientKind::Add, x)), &["step 1", "elementwise"]);
}

#[test]
fn a_value_from_another_region_is_refused() {
    let (ours, theirs) = (RegionBuilder::new(), RegionBuilder::new());
    let (x, foreign) = (ours.input(F32), theirs.input(F32));
    assert_refused(ours.finish(&[foreign]), &["another region"]);
    assert_refused(ours.finish(&[x + foreign]), &["step 0", "another region"]);
}

#[test]
fn limits_are_stated() {
    assert!(built(|_, x| (1..256).fold(x, |x, _| x.abs())).is_ok_and(|region| region.steps() == 256));
    assert_refused(built(|_, x| (0..100_000).fold(x, |x, _| x.abs())), &["step 256", "at most 256 steps"]);
    assert_refused(built(|region, x| (0..15).fold(x, |x, _| x + region.input(F32))), &["at most 16"]);
    assert_refused(RegionBuilder::new().finish(&[]), &["needs an output"]);
}

#[test]
fn layouts_must_suit_the_region() -> Result<()> {
    let region = RegionBuilder::new();
    let (a, b) = (region.input(F32), region.input(F32));
    let region = region.finish(&[a + b, a - b])?;
    let [square, wide] = [[3, 3], [3, 4]].map(Layout::contiguous);
    let select = |inputs: &[Layout<2>], outputs: &[Layout<2>]| {
        RegionPlan::select(&Device::cpu(), &region, inputs.to_vec(), outputs.to_vec())
    };
    assert_refused(select(&[square, wide], &[wide; 2]), &["[3, 3]", "[3, 4]", "broadcast"]);
    assert_refused(select(&[square; 2], &[wide; 2]), &["[3, 3]", "does not fit"]);
    assert_refused(select(&[square; 2], &[square, wide]), &["output 1", "[3, 3]"]);
    assert_refused(select(&[square; 2], &[square, Layout::new([3, 3], [1, 1])]), &["overlap"]);
    assert_refused(select(&[square], &[square; 2]), &["2 input layouts"]);
    assert_refused(select(&[square; 2], &[]), &["2 output layouts"]);
    Ok(())
}

#[test]
fn a_refused_run_writes_nothing() -> Result<()> {
    let (device, region) = (Device::cpu(), RegionBuilder::new());
    let region = region.finish(&[region.input(U8) + region.scalar()])?;
    let (x, mut y) =
        (Tensor::from_slice(&device, [2], &[1u8, 2])?, Tensor::from_slice(&device, [2], &[7u8, 7])?);
    let plan = RegionPlan::select(&device, &region, [x.layout()], [DynLayout::from(y.layout())])?;
    assert_refused(plan.run(&x, &mut y), &["2 inputs", "got 1"]);
    assert_refused(plan.run((&x, 256), &mut y), &["256"]);
    assert_refused(plan.run((&x, &x), &mut y), &["input 1", "a number"]);
    assert_refused(plan.run((1, 1), &mut y), &["input 0", "a tensor"]);
    assert_refused(plan.run((InPlaceOf(1), 1), &mut y), &["input 0", "an output that it lacks"]);
    assert_refused(plan.run((TensorRef::from(&[1i8, 2][..]), 1), &mut y), &["input 0", "i8"]);
    assert_refused(plan.run((TensorRef::from(&[1u8][..]), 1), &mut y), &["input 0", "as long as the output"]);
    for gpu in common::gpus() {
        assert_refused(
            plan.run((Tensor::<u8, 1>::zeros(&gpu, [2])?, 1), &mut y),
            &["input 0", "copy it to cpu"],
        );
    }
    assert_eq!(y.to_vec()?, [7, 7]);
    Ok(())
}

#[test]
fn one_bad_member_refuses_a_whole_batch() -> Result<()> {
    let add = BatchPlan::select(&Device::cpu(), &ElementwiseRegion::of(BinaryKind::Add, I32)?)?;
    let (terms, mut sums) = ([1; 6], [[7; 6]; 3]);
    for (bad, cause) in [(Layout::contiguous([3, 2]), "[2, 3]"), (Layout::column_major([2, 3]), "row-major")]
    {
        let members = sums.iter_mut().enumerate().map(|(member, sum)| {
            let layout = if member == 2 { bad } else { Layout::contiguous([2, 3]) };
            ((InPlace, TensorRef::strided(&terms, layout, 0).unwrap()), TensorMut::new(sum, [2, 3]).unwrap())
        });
        assert_refused(add.run(members), &["member 2", " b", cause]);
    }
    assert_eq!(sums, [[7; 6]; 3]);
    Ok(())
}

#[cfg(feature = "wgpu")]
#[test]
fn wgpu_refuses_too_many_buffers_and_outputs_that_overlap() -> Result<()> {
    let Some(host) = common::wgpu::host(Default::default()) else { return Ok(()) };
    let flat = Layout::contiguous([4]);
    let nine = built(|region, x| (0..7).fold(x, |x, _| x + region.input(F32)))?;
    assert_refused(RegionPlan::select(host.device(), &nine, [flat; 8], [flat]), &["9 buffers", "at most 8"]);

    let region = RegionBuilder::new();
    let x = region.input(I32);
    let plan = RegionPlan::select(host.device(), &region.finish(&[x + 1, -x])?, [flat], [flat; 2])?;
    let buffer = common::wgpu::lend(&host, &[1i32; 8]);
    let view = |offset| buffer.view_mut::<i32, 1>(flat, offset);
    assert_refused(plan.run(InPlace, (view(0)?, view(3)?)), &["overlap"]);
    plan.run(InPlace, (view(0)?, view(4)?))?;
    assert_eq!(common::wgpu::read::<i32>(&buffer, 8), [2, 2, 2, 2, -1, -1, -1, -1]);
    Ok(())
}
