//! Every plan takes the same operands, and typed and untyped tensors offer the same.

mod common;

use std::{collections::HashSet, mem::MaybeUninit};

use common::{assert_refused, devices};
use skudo::{
    BinaryKind, BinaryPlan, DType, Device, DeviceKind, DynLayout, DynPlan, DynTensor, DynTensorMut,
    DynTensorRef, ElementwiseRegion, Layout, MemorySpace, Output, Plan, RegionBuilder, Result, Tensor,
    TensorRef,
};

fn plus(number: f64) -> Result<ElementwiseRegion> {
    let region = RegionBuilder::new();
    region.finish(&[region.input(DType::F32) + number])
}

#[test]
fn a_region_takes_slices_and_uninitialised_outputs() -> Result<()> {
    let (x, mut y, flat) = (vec![1f32; 576], vec![0f32; 576], [Layout::contiguous([576])]);
    let plan = Plan::select(&Device::cpu(), plus(1.0)?, flat, flat)?;
    plan.clone().run(x.as_slice(), y.as_mut_slice())?;
    assert_eq!(y, [2.0; 576]);

    let mut fresh = [MaybeUninit::<f32>::uninit(); 576];
    plan.run(&y, &mut fresh[..])?;
    // SAFETY: the run has written every element.
    assert_eq!(fresh.map(|element| unsafe { element.assume_init() }), [3.0; 576]);
    assert_refused(plan.run(skudo::InPlace, &mut fresh[..]), &["initialised"]);
    assert_refused(plan.run(skudo::InPlace, Output::from(&mut fresh[..])), &["initialised"]);
    Ok(())
}

#[test]
fn layouts_may_differ_in_rank() -> Result<()> {
    let cpu = Device::cpu();
    let (x, bias) = (TensorRef::new(&[1f32, 2., 3., 4.], [2, 2])?, TensorRef::new(&[10f32, 20.], [2])?);
    let (mut typed, mut fused) = (Tensor::zeros(&cpu, [2, 2])?, Tensor::<f32, 2>::zeros(&cpu, [2, 2])?);
    BinaryPlan::select(&cpu, BinaryKind::Add, (x.layout(), bias.layout(), x.layout()))?
        .run(x, bias, &mut typed)?;
    let add = ElementwiseRegion::of(BinaryKind::Add, DType::F32)?;
    Plan::select(&cpu, add, (x.layout(), bias.layout()), [x.layout()])?.run((x, bias), &mut fused)?;
    assert_eq!([typed.to_vec()?, fused.to_vec()?], [[11., 22., 13., 24.]; 2]);
    Ok(())
}

#[test]
fn equal_regions_are_one_key() -> Result<()> {
    assert_eq!(HashSet::from([plus(1.0)?, plus(2.0)?, plus(1.0)?]).len(), 2);
    Ok(())
}

#[test]
fn a_choice_between_numbers_takes_the_dtype_that_it_meets() -> Result<()> {
    let region = RegionBuilder::new();
    let (x, mask) = (region.input(DType::F32), region.input(DType::U8));
    let (masked, mut y) = (region.finish(&[x + mask.select(0.0, f32::NEG_INFINITY)])?, [0f32; 2]);
    Plan::run_once(&Device::cpu(), &masked, (&[1f32, 2.], &[1u8, 0]), &mut y)?;
    assert_eq!(y, [1.0, f32::NEG_INFINITY]);
    assert_refused(region.finish(&[mask.select(0.0, 1.0)]), &["no dtype"]);
    Ok(())
}

#[test]
fn a_tensor_lends_its_memory_as_any_dtype() -> Result<()> {
    for device in devices() {
        let (kind, mut words) = (device.id().kind, Tensor::from_slice(&device, [2], &[0x3f80_0000u32, 0])?);
        assert_eq!(words.as_slice(), (kind == DeviceKind::Cpu).then_some(&[0x3f80_0000, 0][..]));
        assert_eq!(words.as_mut_ptr().is_some(), kind != DeviceKind::Wgpu);
        let (one, mut out) = (Layout::contiguous([1]), Tensor::<f32, 1>::zeros(&device, [1])?);
        Plan::run_once(&device, &plus(1.0)?, words.reinterpret::<f32, _>(one, 0)?, &mut out)?;
        Plan::run_once(&device, &plus(2.0)?, &out, words.reinterpret_as_mut(DType::F32, one.into(), 1)?)?;
        assert_eq!(words.to_vec()?, [1f32, 4.].map(f32::to_bits));
        assert_refused(words.reinterpret::<f64, _>(one, 1), &["1"]);
    }
    Ok(())
}

#[test]
fn untyped_tensors_offer_what_typed_ones_do() -> Result<()> {
    let cpu = Device::cpu();
    let mut tensor = DynTensor::zeros(&cpu, DType::I32, &[6])?;
    tensor.copy_from_bytes(bytemuck::cast_slice(&[1, 2, 3, 4, 5, 6]))?;
    assert_refused(tensor.copy_from_bytes(&[0; 5]), &["24", "5"]);

    let (top, bottom) = tensor.view_mut().reshape(&[2, 3][..])?.split_at(0, 1)?;
    let add = DynPlan::select(&cpu, BinaryKind::Add, DType::I32, [top.layout(); 3])?;
    add.run(top.view(), top.view(), bottom)?;
    assert_refused(tensor.view().reshape([4]), &["[6]", "[4]"]);
    assert_refused(tensor.view().reshape([2, 3])?.narrow(1, 0..2)?.reshape([4]), &["[2, 2]"]);

    let (mut host, layout) = ([0i32; 3], DynLayout::contiguous(&[1, 3])?);
    // SAFETY: each pointer has this many elements, which nothing else uses meanwhile.
    let (from, to) = unsafe {
        let (space, dtype) = (MemorySpace::HOST, DType::I32);
        (
            DynTensorRef::from_raw_parts(space, tensor.as_ptr().unwrap(), dtype, 6, layout, 3)?,
            DynTensorMut::from_raw_parts(space, host.as_mut_ptr().cast(), dtype, 3, layout, 0)?,
        )
    };
    add.run(from, from, to)?;
    assert_eq!(host, [4, 8, 12]);

    assert_eq!(Tensor::<i32, 1>::try_from(tensor)?.to_vec()?, [1, 2, 3, 2, 4, 6]);
    assert_refused(Tensor::<f32, 1>::try_from(DynTensor::zeros(&cpu, DType::I32, &[6])?), &["i32[6]", "f32"]);
    Ok(())
}

#[test]
fn a_reshape_keeps_the_order_of_the_elements_or_is_refused() -> Result<()> {
    let offsets = |layout: DynLayout| {
        layout.axes().iter().fold(vec![0], |starts: Vec<isize>, (extent, stride)| {
            starts
                .iter()
                .flat_map(|start| (0..extent as isize).map(move |step| start + step * stride))
                .collect()
        })
    };
    let tensor = Tensor::<u8, 1>::zeros(&Device::cpu(), [400])?;
    let choices = [-12, -4, -1, 0, 1, 2, 4, 5, 12, 24];
    for strides in choices.iter().flat_map(|&outer| {
        choices.iter().flat_map(move |&middle| choices.map(|inner| [outer, middle, inner]))
    }) {
        let view = tensor.strided(DynLayout::new(&[2, 3, 4], &strides)?, 200)?;
        let order = offsets(view.layout());
        for shape in [&[24][..], &[6, 4], &[2, 12], &[4, 6], &[1, 2, 1, 3, 2, 2, 1], &[3, 8]] {
            // The only strides that could work are those from the first element to its neighbours.
            let packed = DynLayout::contiguous(shape)?;
            let guessed =
                Vec::from_iter(packed.strides().iter().map(|&step| *order.get(step as usize).unwrap_or(&0)));
            let is_possible = offsets(DynLayout::new(shape, &guessed)?) == order;
            assert_eq!(
                view.reshape(shape).ok().map(|new| offsets(new.layout())),
                is_possible.then(|| order.clone())
            );
        }
    }
    Ok(())
}
