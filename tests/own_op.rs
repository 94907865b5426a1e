//! A host's own ops and named regions: listed, planned, fused, batched and differentiated, with the same bits everywhere.

mod common;

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread,
};

use common::{assert_refused, devices, devices_with, download, same_bits, upload};
use fastrand::Rng;
use skudo::{
    AnyOperand, BatchPlan, BinaryKind, DType, Device, DeviceKind, DynTensor, ElementwiseRegion, Gradient,
    InPlaceOf, Layout, OpCategory, OpKind, Plan, RegionBuilder, Result, Tensor,
    formula::{
        Differentiable, Float, FloatOp, Int, IntOp, Mask, register_differentiable, register_int_op,
        register_op,
    },
    register_region,
};
use skudo_reference::everyday;

/// `(x * y + shift, sqrt(|x|) / y)`.
struct Pair;

impl FloatOp<3, 2> for Pair {
    const NAME: &str = "pair";
    const SCALARS: usize = 1;

    #[inline(always)]
    fn apply<F: Float>([x, y, shift]: [F; 3]) -> [F; 2] {
        [x * y + shift, x.abs().sqrt() / y]
    }
}

impl Differentiable<3, 2> for Pair {
    #[inline(always)]
    fn gradient<F: Float>([x, y, shift]: [F; 3], [d_sum, d_ratio]: [F; 2]) -> [F; 3] {
        let ratio = x.abs().sqrt() / y;
        [d_sum * y + d_ratio * ratio / (x + x), d_sum * x - d_ratio * ratio / y, shift]
    }
}

static PAIR: LazyLock<OpKind> = LazyLock::new(|| register_differentiable(Pair).unwrap());

/// [`Pair`] from built-in steps, in the type that it computes in.
fn pair_in_steps(dtype: DType) -> Result<ElementwiseRegion> {
    let region = RegionBuilder::new();
    let [x, y] = region.inputs(dtype).map(|input| input.cast(dtype.compute()));
    region.finish(&[x * y + region.scalar(), x.abs().sqrt() / y].map(|result| result.cast(dtype)))
}

/// Both outputs of a region on random `x` and `y`, and a shift of 0.3.
fn outputs(
    device: &Device,
    region: &ElementwiseRegion,
    dtype: DType,
    shapes: [&[usize]; 2],
) -> Result<Vec<u64>> {
    let rng = &mut Rng::with_seed(1);
    let [x, y] = shapes.map(|shape| {
        let bits: Vec<_> = (0..shape.iter().product()).map(|_| everyday(rng, dtype)).collect();
        upload(device, dtype, shape, &bits)
    });
    let (x, y, zeros) = (x?, y?, || DynTensor::zeros(device, dtype, shapes[0]));
    let (mut sum, mut ratio) = (zeros()?, zeros()?);
    Plan::select(device, region, [x.layout(), y.layout()], [x.layout(); 2])?
        .run((&x, &y, 0.3), (&mut sum, &mut ratio))?;
    Ok([download(&sum)?, download(&ratio)?].concat())
}

#[test]
fn an_op_has_the_bits_of_its_steps_on_every_device() -> Result<()> {
    let shapes: [[&[usize]; 2]; 4] = [[&[3]; 2], [&[1031]; 2], [&[37, 45], &[45]], [&[37, 45], &[37, 1]]];
    for dtype in [DType::F16, DType::BF16, DType::F32, DType::F64] {
        for (device, shapes) in devices_with(dtype).iter().flat_map(|device| shapes.map(|own| (device, own)))
        {
            let want = outputs(&Device::cpu(), &pair_in_steps(dtype)?, dtype, shapes)?;
            let got = outputs(device, &ElementwiseRegion::of(*PAIR, dtype)?, dtype, shapes)?;
            let wrong = got.into_iter().zip(want).position(|(got, want)| !same_bits(got, want, dtype));
            assert_eq!(wrong, None, "{dtype} {shapes:?} on {device:?}");
        }
    }
    Ok(())
}

#[test]
fn an_op_is_listed_and_found_by_its_name_and_key() -> Result<()> {
    let pair = *PAIR;
    assert_eq!("pair".parse::<OpKind>()?, pair);
    for device in devices() {
        let sku = device.sku(pair, DType::BF16)?;
        assert_eq!((sku.category, sku.name, OpKind::of(sku)), (OpCategory::Custom, "pair", Some(pair)));
        assert!(device.skus().contains(sku));
        assert_eq!(device.find(sku.key())?, sku);
        let flat = [Layout::contiguous([5]); 2];
        assert_eq!(Plan::select(&device, sku.key(), flat, flat)?.sku(), Some(sku));
        assert_refused(device.sku(pair, DType::I32), &["pair", "i32", "bf16"]);
    }
    Ok(())
}

#[test]
fn an_op_is_fused_batched_and_run_in_place() -> Result<()> {
    let region = RegionBuilder::new();
    let [x, y] = region.inputs(DType::F32);
    let [sum, ratio] = region.apply_many(*PAIR, &[x * 4, y, region.scalar()]);
    let fused = region.finish(&[sum - x, ratio])?;
    for (device, region, want) in devices().into_iter().flat_map(|device| {
        let alone = ElementwiseRegion::of(*PAIR, DType::F32).unwrap();
        [(device.clone(), fused.clone(), [29.0, 2.0]), (device, alone, [9.0, 1.0])]
    }) {
        let member =
            |len| Ok([4f32, 2.].map(|value| Tensor::from_slice(&device, [len], &vec![value; len]).unwrap()));
        let mut members = [3, 700, 64].into_iter().map(member).collect::<Result<Vec<_>>>()?;
        BatchPlan::select(&device, &region)?
            .run(members.iter_mut().map(|[x, y]| ((InPlaceOf(0), InPlaceOf(1), 1.0), (x, y))))?;
        for (tensor, want) in members.iter().flat_map(|member| member.iter().zip(want)) {
            assert!(tensor.to_vec()?.iter().all(|&got| got == want), "{device:?}: {:?}", tensor.to_vec()?);
        }
    }
    Ok(())
}

#[test]
fn an_op_has_its_gradient_and_a_broadcast_input_gets_the_sum() -> Result<()> {
    for device in devices() {
        let tensor = |data: &[f32]| Tensor::from_slice(&device, [data.len()], data);
        let (x, y, d_sum, d_ratio) =
            (tensor(&[4., 16.])?, tensor(&[2.])?, tensor(&[1., 3.])?, tensor(&[8., 16.])?);
        let (mut dx, mut dy, region) =
            (tensor(&[0.; 2])?, tensor(&[100.])?, ElementwiseRegion::of(*PAIR, DType::F32)?);
        let wanted = [Gradient::Write(dx.layout()), Gradient::Add(dy.layout())];
        let plan = Plan::gradient(&device, &region, [x.layout(), y.layout()], [x.layout(); 2], wanted)?;
        let mut workspace = Tensor::zeros(&device, [plan.workspace_size()])?;
        plan.run_with_workspace((&x, &y, 0.3, &d_sum, &d_ratio), (&mut dx, &mut dy), &mut workspace)?;
        assert_eq!((dx.to_vec()?, dy.to_vec()?), (vec![3.0, 7.0], vec![132.0]), "{device:?}");
    }
    Ok(())
}

#[test]
fn an_op_on_integers_has_every_width() -> Result<()> {
    struct Average;
    impl IntOp<2, 1> for Average {
        const NAME: &str = "average";

        #[inline(always)]
        fn apply<V: Int>([a, b]: [V; 2]) -> [V; 1] {
            // Constants alone wrap and divide by zero as other values do.
            let zero = (V::splat(1) - V::splat(2)).unsigned_div(V::splat(0));
            [(a & b) + ((a ^ b) >> 1) + zero]
        }
    }
    let average = register_int_op(Average)?;
    for dtype in DType::ALL.into_iter().filter(|dtype| dtype.is_int()) {
        for device in devices_with(dtype) {
            let (a, mut out) =
                (upload(&device, dtype, &[3], &[127, 0, 5])?, DynTensor::zeros(&device, dtype, &[3])?);
            let layouts = (a.layout(), Layout::<1>::scalar());
            Plan::select(&device, device.sku(average, dtype)?, layouts, [a.layout()])?
                .run((&a, 125), &mut out)?;
            assert_eq!(download(&out)?, [126, 62, 65], "{dtype} on {device:?}");
        }
    }
    Ok(())
}

#[test]
fn an_op_may_have_as_many_tensors_as_a_region() -> Result<()> {
    struct Wide<const I: usize>;
    impl<const I: usize> FloatOp<I, 2> for Wide<I> {
        const NAME: &str = "wide";

        #[inline(always)]
        fn apply<F: Float>(inputs: [F; I]) -> [F; 2] {
            [inputs[0] - inputs[I - 1], inputs[1].lt(inputs[7]).select(inputs[8], inputs[9])]
        }
    }
    assert_refused(register_op(Wide::<15>), &["wide", "16 tensors"]);
    let region = ElementwiseRegion::of(register_op(Wide::<14>)?, DType::F32)?;
    for device in devices().into_iter().filter(|device| device.id().kind != DeviceKind::Wgpu) {
        let full = |value: usize| Tensor::from_slice(&device, [70], &[value as f32; 70]);
        let (inputs, mut outputs) = ((0..14).map(full).collect::<Result<Vec<_>>>()?, [full(0)?, full(0)?]);
        let layout = inputs[0].layout();
        Plan::select(&device, &region, [layout; 14], [layout; 2])?.run(&inputs[..], &mut outputs[..])?;
        assert_eq!((outputs[0].to_vec()?, outputs[1].to_vec()?), (vec![-13.0; 70], vec![8.0; 70]));
        let without =
            Plan::gradient(&device, &region, [layout; 14], [layout; 2], [Gradient::Write(layout); 14]);
        assert_refused(without, &["wide has no gradient"]);
    }
    Ok(())
}

#[test]
fn a_named_region_is_a_sku_and_a_step() -> Result<()> {
    let region = RegionBuilder::new();
    let (x, limit) = (region.input(DType::F32), region.scalar());
    let clipped = region.finish(&[x.minimum(limit).cast(DType::I32)])?;
    let clip = register_region("clip_to_i32", &clipped, 0)?;

    let region = RegionBuilder::new();
    let doubled = region.apply(clip, &[region.input(DType::F32), region.scalar()]) * 2;
    let doubled = region.finish(&[doubled])?;
    for device in devices() {
        let (x, mut y) =
            (Tensor::from_slice(&device, [2], &[1.5f32, 9.0])?, Tensor::<i32, 1>::zeros(&device, [2])?);
        let (sku, layout) = (device.sku(clip, DType::F32)?, [x.layout()]);
        assert_eq!((sku.name, sku.dtype.output), ("clip_to_i32", DType::I32));
        Plan::select(&device, sku, layout, layout)?.run((&x, 4), &mut y)?;
        assert_eq!(y.to_vec()?, [1, 4]);
        let operands = [AnyOperand::Tensor(x.view().into()), AnyOperand::Number(7.into())];
        Plan::select(&device, &doubled, layout, layout)?.run(operands, &mut y)?;
        assert_eq!(y.to_vec()?, [2, 14]);
    }
    Ok(())
}

#[test]
fn a_taken_name_is_refused() -> Result<()> {
    let (pair, region) = (*PAIR, ElementwiseRegion::of(BinaryKind::Add, DType::F32)?);
    assert_refused(register_op(Pair), &["pair", "another op's"]);
    for name in ["pair", "add", "f32", "where", "mul_grad", ""] {
        assert_refused(register_region(name, &region, 0), &[name, "another op's"]);
    }
    assert_eq!(("pair".parse()?, "add".parse()?), (pair, OpKind::from(BinaryKind::Add)));
    Ok(())
}

#[test]
fn a_panic_in_a_formula_is_an_error() -> Result<()> {
    static PANICS: AtomicBool = AtomicBool::new(true);
    struct Fragile;
    impl FloatOp<1, 1> for Fragile {
        const NAME: &str = "fragile";

        #[inline(always)]
        fn apply<F: Float>([x]: [F; 1]) -> [F; 1] {
            assert!(!PANICS.load(Relaxed), "broken on purpose");
            [x + x]
        }
    }
    assert_refused(register_op(Fragile), &["fragile", "broken on purpose"]);
    assert!("fragile".parse::<OpKind>().is_err());

    PANICS.store(false, Relaxed);
    let region = ElementwiseRegion::of(register_op(Fragile)?, DType::F32)?;
    // The longer run is shared among threads.
    for len in [5, 1 << 21] {
        let (x, mut y) = (vec![1f32; len], vec![0f32; len]);
        let plan =
            Plan::select(&Device::cpu(), &region, [Layout::contiguous([len])], [Layout::contiguous([len])])?;
        PANICS.store(true, Relaxed);
        assert_refused(plan.run(&x, &mut y), &["fragile", "broken on purpose"]);
        PANICS.store(false, Relaxed);
        plan.run(&x, &mut y)?;
        assert!(y.iter().all(|&y| y == 2.0));
    }
    Ok(())
}

#[test]
fn threads_register_while_others_plan() {
    let (device, flat) = (&Device::cpu(), [Layout::contiguous([1])]);
    let race = |_| {
        move || {
            let won = (0..50).filter(|&factor| {
                let (region, name) = (RegionBuilder::new(), format!("times_{factor}"));
                let region = region.finish(&[region.input(DType::I32) * factor]).unwrap();
                let is_mine = register_region(&name, &region, 0).is_ok();
                let (sku, mut out) =
                    (device.sku(name.parse::<OpKind>().unwrap(), DType::I32).unwrap(), [0i32]);
                Plan::select(device, sku, flat, flat).unwrap().run(&[3i32][..], &mut out).unwrap();
                assert_eq!(out, [3 * factor]);
                is_mine
            });
            won.count()
        }
    };
    let won = thread::scope(|scope| {
        let threads: Vec<_> = (0..6).map(|thread| scope.spawn(race(thread))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum::<usize>()
    });
    assert_eq!((won, device.skus().iter().filter(|sku| sku.name.starts_with("times_")).count()), (50, 50));
}
