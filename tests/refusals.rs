//! Each mistake gives one error, which names the cause and what would work, and writes nothing.

mod common;

use std::mem::MaybeUninit;

use common::assert_refused;
use skudo::{
    BinaryCmpKind, BinaryCmpPlan, BinaryKind::*, BinaryPlan, Bool, CastPlan, DType, Device, DynLayout,
    DynPlan, DynTensor, DynTensorRef, GradientKind, InPlace, Layout, OpKind, Result, Tensor, TensorMut,
    TensorRef, UnaryKind, UnaryPlan,
};

fn add<const N: usize>(layouts: [Layout<N>; 3]) -> Result<BinaryPlan<i32, N>> {
    let verdict = BinaryPlan::<i32, N>::can_implement(&Device::cpu(), Add, layouts);
    let plan = BinaryPlan::select(&Device::cpu(), Add, layouts);
    assert_eq!(verdict.is_ok(), plan.is_ok());
    plan
}

#[test]
fn shapes_that_do_not_broadcast() {
    let [four, five, one] = [4, 5, 1].map(|len| Layout::contiguous([len]));
    assert_refused(add([four, five, five]), &["[4]", "[5]", "equal or 1"]);
    assert_refused(add([four, one, five]), &["add", "[4]", "output of shape [5]"]);
    assert_refused(add([four, four, one]), &["output of shape [1]"]);
    assert_refused(add([Layout::contiguous([0]), one, one]), &["[0]", "output of shape [1]"]);
}

#[test]
fn a_dtype_that_the_op_lacks() {
    let (device, layouts) = (Device::cpu(), [Layout::contiguous([4]); 3]);
    assert_refused(
        BinaryPlan::<i32, 1>::select(&device, Atan2, layouts),
        &["atan2", "i32", "f16, bf16, f32, f64"],
    );
    // Add and eq on bool have the same key.
    assert_refused(BinaryPlan::<Bool, 1>::select(&device, Add, layouts), &["add does not take bool", "u64"]);
}

#[test]
fn an_op_on_one_operand_that_is_misused() -> Result<()> {
    let (device, [four, five]) = (Device::cpu(), [4, 5].map(|len| Layout::contiguous([len])));
    assert_refused(UnaryPlan::<i32, 1>::select(&device, UnaryKind::Exp, [four; 2]), &["exp", "i32", "f32"]);
    assert_refused(CastPlan::<f32, u8, 1>::select(&device, [four, five]), &["cast", "[4]", "[5]"]);
    let mut out = [7u8; 4];
    assert_refused(
        CastPlan::<f32, u8, 1>::select(&device, [four; 2])?.run(InPlace, &mut out),
        &["f32 for a", "u8"],
    );
    assert_eq!(out, [7; 4]);
    Ok(())
}

#[test]
fn an_op_given_to_the_wrong_untyped_plan() -> Result<()> {
    let (device, layouts) = (Device::cpu(), [DynLayout::SCALAR; 3]);
    let binary = |op: OpKind| DynPlan::select(&device, op, DType::F32, layouts);
    let unary = |op: OpKind| DynPlan::select_unary(&device, op, DType::F32, [DynLayout::SCALAR; 2]);
    assert_refused(binary(UnaryKind::Neg.into()), &["neg takes 1", "got 2"]);
    assert_refused(unary(Add.into()), &["add takes 2", "got 1"]);
    assert_refused(binary(OpKind::Matmul), &["MatmulPlan"]);
    assert_refused(binary(GradientKind::Add.into()), &["GradientPlan"]);
    let mut out = DynTensor::zeros(&device, DType::F32, &[])?;
    assert_refused(unary(UnaryKind::Neg.into())?.run(1, 2, &mut out), &["neg takes 1"]);
    assert_refused(binary(Add.into())?.run_unary(1, &mut out), &["add takes 2"]);
    assert_eq!(*out.to_bytes()?, [0; 4]);
    Ok(())
}

#[test]
fn a_reserved_kind() {
    for kind in [Eq, Ne, Gt, Ge, Lt, Le] {
        let plan = BinaryPlan::<f32, 1>::select(&Device::cpu(), kind, [Layout::contiguous([4]); 3]);
        assert_refused(plan, &[kind.name(), "BinaryCmpPlan"]);
    }
}

#[test]
fn mixed_dtypes() -> Result<()> {
    let device = Device::cpu();
    let (single, double) =
        (DynTensor::zeros(&device, DType::F32, &[1])?, DynTensor::zeros(&device, DType::F64, &[1])?);
    let mut out = DynTensor::from_bytes(&device, DType::F32, &[1], &[7; 4])?;
    let plan = DynPlan::select(&device, Add, DType::F32, [single.layout(); 3])?;
    assert_refused(plan.run(&single, &double, &mut out), &["f32 for b", "f64", "convert"]);
    assert_eq!(*out.to_bytes()?, [7; 4]);
    assert_refused(
        plan.run(&single, &single, &mut DynTensor::zeros(&device, DType::U8, &[1])?),
        &["output", "u8"],
    );

    let less = BinaryCmpPlan::<f32, 1>::select(&device, BinaryCmpKind::Lt, [Layout::contiguous([4]); 3])?;
    assert_refused(less.run(InPlace, &[0.0; 4], &mut [0; 4]), &["f32 for a", "u8"]);
    Ok(())
}

#[test]
fn a_view_past_its_buffer() {
    let mut data = [0i32; 6];
    assert_refused(TensorRef::strided(&data, Layout::contiguous([2, 3]), 1), &["1 to 6", "only 6"]);
    assert_refused(TensorRef::strided(&data, Layout::new([6], [-1]), 4), &["-1 to 4"]);
    assert_refused(TensorRef::strided(&data, Layout::contiguous([]), usize::MAX), &["only 6"]);
    assert_refused(TensorMut::strided(&mut data, Layout::new([3], [3]), 0), &["0 to 6"]);
    assert_refused(TensorRef::new(&data, [2, 2]), &["[2, 2]", "4 elements", "has 6"]);
    assert_refused(Tensor::from_slice(&Device::cpu(), [7], &data), &["7 elements", "has 6"]);

    let view = TensorRef::from(&data[..]);
    assert_refused(view.narrow(0, 2..7), &["2..7", "0..6"]);
    assert_refused(view.transpose(0, 1), &["axis 1", "rank 1"]);
    assert_refused(TensorMut::from(&mut data[..]).split_at(1, 0), &["axis 1"]);
}

#[test]
fn a_size_or_stride_that_overflows() {
    let huge = [Layout::contiguous([usize::MAX, 2]), Layout::new([1 << 32, 1 << 32], [0, 0])];
    let far = [isize::MAX, isize::MIN, 1 << 61].map(|stride| Layout::new([2, 3], [stride, 1]));
    for layout in huge.into_iter().chain(far) {
        assert_refused(TensorRef::strided(&[0; 6], layout, 0), &["overflows", "i32"]);
        assert_refused(add([layout; 3]), &["overflows"]);
    }
    assert_refused(Tensor::<f64, 2>::zeros(&Device::cpu(), [1 << 31, 1 << 31]), &["overflows"]);
    assert_refused(Tensor::<u8, 1>::zeros(&Device::cpu(), [1 << 62]), &["could not allocate"]);
}

#[test]
fn an_output_that_overlaps_itself() {
    for strides in [[0, 1], [1, 1], [2, 1], [-2, 1]] {
        let (layout, dense) = (Layout::new([2, 3], strides), Layout::contiguous([2, 3]));
        assert_refused(TensorMut::strided(&mut [0; 9], layout, 2), &["overlap", "stride"]);
        assert_refused(add([dense, dense, layout]), &["overlap"]);
    }
}

/// Borrowing rules out a second view of the output, which leaves only `InPlace`.
#[test]
fn a_buffer_added_in_place_to_its_own_transpose() -> Result<()> {
    let (layout, mut data) = (Layout::contiguous([2, 2]), [1, 2, 3, 4]);
    let plan = add([layout, layout.transpose(0, 1)?, layout])?;
    assert_refused(plan.run(InPlace, InPlace, TensorMut::new(&mut data, [2, 2])?), &["strides [1, 2] for b"]);
    assert_eq!(data, [1, 2, 3, 4]);
    Ok(())
}

#[test]
fn a_scalar_that_does_not_fit() -> Result<()> {
    let (vector, mut out) = (Layout::contiguous([2]), [7u8; 2]);
    let plan = BinaryPlan::<u8, 1>::select(&Device::cpu(), Add, [vector, Layout::scalar(), vector])?;
    assert_refused(plan.run(&[1, 2], 256, &mut out), &["u8", "256", "0 to 255"]);
    assert_refused(plan.run(&[1, 2], -1, &mut out), &["-1"]);
    assert_refused(plan.run(&[1, 2], 0.5, &mut out), &["0.5", "whole"]);
    assert_refused(plan.run(&[], f32::NAN, &mut []), &["NaN"]);
    assert_eq!(out, [7; 2]);
    Ok(())
}

#[test]
fn layouts_that_differ_from_the_plan() -> Result<()> {
    let (data, mut out) = ([1; 6], [7; 6]);
    let (wide, tall) = (TensorRef::new(&data, [2, 3])?, TensorRef::new(&data, [3, 2])?);
    let plan = add([wide.layout(); 3])?;
    assert_refused(
        plan.run(wide, tall, TensorMut::new(&mut out, [2, 3])?),
        &["[2, 3]", "for b", "[3, 2]", "select"],
    );
    assert_refused(
        plan.run(tall.transpose(0, 1)?, wide, TensorMut::new(&mut out, [2, 3])?),
        &["strides [1, 2]"],
    );
    assert_refused(plan.run(wide, wide, TensorMut::new(&mut out, [3, 2])?), &["the output"]);
    assert_refused(plan.run(wide, 1, TensorMut::new(&mut out, [2, 3])?), &["a number", "Layout::scalar()"]);

    let vector = Layout::contiguous([6]);
    assert_refused(add([vector; 3])?.run(&data, &data[..5], &mut out), &["as long as the output (6)", "[5]"]);
    let every_other = TensorRef::strided(&data, Layout::new([3], [2]), 0)?;
    assert_refused(add([vector; 3])?.run(every_other, &data[..3], &mut out[..3]), &["dense", "strides [2]"]);
    assert_refused(add([vector, Layout::scalar(), vector])?.run(&data, &data, &mut out), &["single element"]);
    assert_eq!(out, [7; 6]);
    Ok(())
}

#[test]
fn reading_an_uninitialised_output() -> Result<()> {
    let out = &mut [MaybeUninit::uninit(); 2][..];
    assert_refused(add([Layout::contiguous([2]); 3])?.run(InPlace, &[1, 2], out), &["uninitialised"]);
    Ok(())
}

#[test]
fn a_missing_or_needless_weight() -> Result<()> {
    let plan = |kind| BinaryPlan::<f32, 1>::select(&Device::cpu(), kind, [Layout::contiguous([1]); 3]);
    assert_refused(plan(Lerp)?.run(&[1.0], &[2.0], &mut [0.0]), &["lerp", "run_weighted"]);
    assert_refused(plan(Add)?.run_weighted(&[1.0], &[2.0], 0.5, &mut [0.0]), &["add takes no weight"]);
    Ok(())
}

#[test]
fn untyped_descriptions_that_make_no_sense() {
    assert_refused(DynLayout::contiguous(&[1; 9]), &["rank 9", "8"]);
    assert_refused(DynLayout::new(&[1, 2], &[1]), &["needs 2 strides"]);
    let bytes: &[u8] = bytemuck::cast_slice(&[0u32; 2]);
    assert_refused(DynTensorRef::strided(&bytes[1..], DType::U32, DynLayout::SCALAR, 0), &["multiple of 4"]);
}

#[test]
fn a_device_that_is_not_there() {
    assert_refused("gpu".parse::<Device>(), &["`gpu`", "cpu"]);
    assert_refused("cpu:1".parse::<Device>(), &["cpu:1", "one CPU"]);
    assert_refused("cuda:999".parse::<Device>(), &["cuda:999"]);
}
