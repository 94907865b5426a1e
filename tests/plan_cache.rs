//! A cache gives each call the plan for its own region and layouts.

mod common;

use common::{assert_refused, devices};
use skudo::{
    DType, Device, DynTensor, ElementwiseRegion, InPlace, InPlaceOf, Layout, PlanCache, Result, Tensor,
    TensorRef,
};

#[test]
fn a_plan_serves_only_its_own_region_and_layouts() -> Result<()> {
    let plans = PlanCache::new(&Device::cpu());
    let data = [1f32, 2., 3., 4.];
    // Each region is dropped before the next is made, which could then have its address.
    for round in 0..2000 {
        let region = ElementwiseRegion::new([DType::F32], |[x]| [x + round])?;
        for (strides, offset, order) in
            [([2, 1], 0, data), ([1, 2], 0, [1., 3., 2., 4.]), ([-2, -1], 3, [4., 3., 2., 1.])]
        {
            let mut out = Tensor::<f32, 2>::zeros(&plans, [2, 2])?;
            plans.run(&region, TensorRef::strided(&data, Layout::new([2, 2], strides), offset)?, &mut out)?;
            assert_eq!(out.to_vec()?, order.map(|x| x + round as f32));
        }
    }
    Ok(())
}

#[test]
fn it_finds_outputs_gradients_and_workspaces() -> Result<()> {
    let region = ElementwiseRegion::new([DType::F32; 2], |[x, scale]| [(x * scale).sum(0)])?;
    for device in devices() {
        let plans = PlanCache::new(&device);
        let (x, scale) = (
            Tensor::from_slice(&plans, [30_000, 2], &[2f32; 60_000])?,
            Tensor::from_slice(&plans, [2], &[1f32, 3.])?,
        );
        let run = |plan: skudo::Plan, inputs: &[skudo::AnyOperand<'_>]| {
            let (dtype, layout) = plan.output_layouts().next().unwrap();
            let mut out = DynTensor::zeros(&plans, dtype, layout.shape())?;
            plan.run_on(&plans, inputs, &mut out)
                .and_then(|()| Ok(bytemuck::pod_collect_to_vec::<_, f32>(&out.to_bytes()?)))
        };
        let inputs =
            [x.view().into(), scale.view().into(), scale.view().into()].map(skudo::AnyOperand::Tensor);
        assert_eq!(
            run(plans.select(&region, &inputs[..2])?, &inputs[..2])?,
            [60_000., 180_000.],
            "{device:?}"
        );
        assert_eq!(run(plans.gradient(&region, &inputs[..], &[false, true])?, &inputs)?, [60_000., 180_000.]);
        assert_eq!(
            run(plans.gradient(&region, &inputs[..], &[true, false])?, &inputs)?,
            [1., 9.].repeat(30_000)
        );
    }
    Ok(())
}

#[test]
fn wrong_operands_are_refused() -> Result<()> {
    let (plans, region) =
        (PlanCache::new(&Device::cpu()), ElementwiseRegion::new([DType::F32; 2], |[a, b]| [a * b])?);
    let mut out = [2f32, 3.];
    plans.run(&region, (InPlace, &[4f32, 5.]), &mut out)?;
    assert_refused(plans.run(&region, InPlace, &mut out), &["2", "inputs"]);
    assert_refused(
        plans.run(&region, (InPlaceOf(usize::MAX), &[1f32, 1.]), &mut out),
        &["output that it lacks"],
    );
    assert_refused(plans.run(&region, (InPlace, &[1f64, 1.]), &mut out), &["f64"]);
    assert_refused(
        plans.run(&region, (InPlace, InPlace), Vec::from_iter(vec![[0f32; 2]; 300].iter_mut())),
        &["300"],
    );
    assert_refused(plans.gradient(&region, (&out, &out, &out), &[true]), &["wanted"]);
    assert_eq!(out, [8., 15.]);
    Ok(())
}
