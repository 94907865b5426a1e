//! Softmax and the norms, and regions that reduce.

mod common;

use common::{
    assert_refused, devices, download, gpus,
    reducing::{assert_rows_match_the_reference, floats, reduce, run, values},
};
use fastrand::Rng;
use skudo::{
    DType::{self, *},
    Device, DeviceKind, DynTensor, ElementwiseRegion, InPlaceOf, Layout, OpCategory, Plan, ReduceKind,
    RegionBuilder, Result, RowKind, Tensor,
};

fn random(device: &Device, dtype: DType, shape: &[usize], seed: u64) -> Result<DynTensor> {
    let mut rng = Rng::with_seed(seed);
    floats(
        device,
        dtype,
        shape,
        &(0..shape.iter().product()).map(|_| 8.0 * rng.f64() - 4.0).collect::<Vec<_>>(),
    )
}

fn row_op(device: &Device, kind: RowKind, inputs: &[&DynTensor]) -> Result<DynTensor> {
    Ok(run(device, &ElementwiseRegion::of(kind, inputs[0].dtype())?, inputs)?.1.remove(0))
}

#[test]
fn every_sku_matches_the_reference() -> Result<()> {
    for device in devices() {
        let is_row_op = |category| matches!(category, OpCategory::Softmax | OpCategory::Normalization);
        let skus: Vec<_> = device.skus().iter().filter(|sku| is_row_op(sku.category)).collect();
        assert!(skus.len() >= 12, "{device:?}");
        skus.into_iter().try_for_each(|sku| assert_rows_match_the_reference(&device, sku))?;
    }
    Ok(())
}

#[test]
fn special_rows_follow_the_documented_rules() -> Result<()> {
    const INF: f64 = f64::INFINITY;
    for device in devices() {
        let scores = floats(&device, F32, &[3, 2], &[5.0, -INF, 3e38, -3e38, -INF, -INF])?;
        let (plain, logs) = (
            row_op(&device, RowKind::Softmax, &[&scores])?,
            row_op(&device, RowKind::LogSoftmax, &[&scores])?,
        );
        assert_eq!(format!("{:?}", values(&plain)?), "[1.0, 0.0, 1.0, 0.0, NaN, NaN]", "{device:?}");
        assert_eq!(format!("{:?}", values(&logs)?), "[0.0, -inf, 0.0, -inf, NaN, NaN]", "{device:?}");
        let [x, weight] = [8000.0, 1.0].map(|value| floats(&device, F16, &[576], &[value; 576]).unwrap());
        assert_eq!(values(&row_op(&device, RowKind::RmsNorm, &[&x, &weight])?)?, [1.0; 576], "{device:?}");
    }
    Ok(())
}

#[test]
fn a_row_has_the_same_bits_in_any_batch_and_on_any_native_device() -> Result<()> {
    let first_row = |device: &Device, batch, len| {
        let (x, weight) = (random(device, F32, &[batch, len], 1)?, random(device, F32, &[len], 2)?);
        Ok::<_, skudo::Error>(download(&row_op(device, RowKind::RmsNorm, &[&x, &weight])?)?[..len].to_vec())
    };
    for device in devices() {
        for len in [12, 100] {
            let baseline = if device.id().kind == DeviceKind::Wgpu { &device } else { &Device::cpu() };
            let want = first_row(baseline, 1, len)?;
            for batch in [1, 255, 256, 4096] {
                assert_eq!(first_row(&device, batch, len)?, want, "{batch} rows of {len} on {device:?}");
            }
        }
    }
    Ok(())
}

type Spec = (DType, Vec<usize>);

/// The regions that a model fuses, and their inputs.
fn fusions() -> Result<Vec<(ElementwiseRegion, Vec<Spec>)>> {
    let (mut all, [matrix, row]) = (Vec::new(), [vec![5, 320], vec![320]]);
    macro_rules! fusion {
        ($($name:ident: $dtype:ident $shape:expr),+ => $outputs:expr) => {{
            let region = RegionBuilder::new();
            $(let $name = region.input($dtype);)+
            all.push((region.finish(&$outputs)?, vec![$(($dtype, $shape.to_vec())),+]));
        }};
    }
    fusion!(scores: BF16 matrix, mask: F32 row => [mask.gt(0).select(scores * 0.125, f32::NEG_INFINITY).softmax(-1)]);
    fusion!(x: BF16 matrix, skip: BF16 matrix, weight: BF16 row => [x + skip, (x + skip).rms_norm(weight, 1e-6)]);
    fusion!(x: F32 matrix => {
        let scale = x.abs().amax(-1) / 127;
        [scale, (x / scale).cast(I8)]
    });
    fusion!(logits: F32 matrix, classes: F32 row, labels: F32 [5, 1] => {
        [logits.logsumexp(-1) - classes.cast(I32).eq(labels.cast(I32)).select(logits, 0).sum(-1)]
    });
    fusion!(weights: BF16 matrix, x: F32 row => [(weights.cast(F32) * x).sum(-1)]);
    fusion!(blocks: F32 [5, 10, 32], scales: F16 [5, 10, 1], x: F32 [10, 32] => {
        [(blocks.cast(I8).cast(F32) * scales.cast(F32) * x).sum([-2, -1])]
    });
    Ok(all)
}

#[test]
fn what_a_model_fuses_is_one_launch_with_the_same_bits_everywhere() -> Result<()> {
    for (region, inputs) in fusions()? {
        let results = |device: &Device| {
            let inputs = (0..).zip(&inputs).map(|(seed, (dtype, shape))| random(device, *dtype, shape, seed));
            let inputs = inputs.collect::<Result<Vec<_>>>()?;
            let (plan, outputs) = run(device, &region, &inputs.iter().collect::<Vec<_>>())?;
            let shape = plan.loop_shape();
            assert!(
                plan.workspace_size() == 0 && !shape.contains("then") && shape.starts_with("whole rows"),
                "{device:?}: {shape}"
            );
            Ok::<_, skudo::Error>(outputs.iter().map(values).collect::<Result<Vec<_>>>()?.concat())
        };
        let want = results(&Device::cpu())?;
        for device in devices() {
            let slack = if device.id().kind == DeviceKind::Wgpu { 0.01 } else { 0.0 };
            let wrong = results(&device)?
                .iter()
                .zip(&want)
                .position(|(got, want)| (got - want).abs() > slack * want.abs().max(100.0));
            assert_eq!(wrong, None, "{device:?}: {region:?}");
        }
    }
    Ok(())
}

#[test]
fn reductions_over_different_axes_take_passes() -> Result<()> {
    let region = RegionBuilder::new();
    let x = region.input(I32);
    let region = region.finish(&[x - x.amin(0), x.sum(1), x.amax(1).sum(..) + x.sum(0)])?;
    for device in devices() {
        let x = DynTensor::from(Tensor::from_slice(&device, [2, 3], &[1, 5, 3, 4, 2, 6])?);
        let outputs = run(&device, &region, &[&x])?.1.iter().map(download).collect::<Result<Vec<_>>>()?;
        assert_eq!(outputs, [vec![0, 3, 0, 3, 0, 3], vec![9, 12], vec![16, 18, 20]], "{device:?}");
    }
    Ok(())
}

#[test]
fn only_the_largest_outputs_run_in_place_and_rows_need_no_workspace() -> Result<()> {
    let region = RegionBuilder::new();
    let [x, shift] = region.inputs(I32);
    let region = region.finish(&[x + shift, x - (x + shift).amax(-1), x.sum(-1) + shift])?;
    for device in [Device::cpu()].into_iter().chain(gpus()) {
        for [rows, len] in [[70, 5], [3, 100], [2, 9001], [1, 65_536]] {
            let ramp: Vec<_> = (0..rows * len).map(|at| (at % len) as i32).collect();
            let tensor = |shape: [usize; 2]| Tensor::from_slice(&device, shape, &ramp[..shape[0] * shape[1]]);
            let (mut x, mut y, mut sums) = (tensor([rows, len])?, tensor([rows, len])?, tensor([rows, 1])?);
            let shift = Tensor::from_slice(&device, [rows, 1], &vec![7; rows])?;
            let plan = Plan::select(
                &device,
                &region,
                [x.layout(), shift.layout()],
                [x.layout(), x.layout(), sums.layout()],
            )?;
            assert_refused(
                plan.run((InPlaceOf(0), InPlaceOf(2)), (&mut x, &mut y, &mut sums)),
                &["input 1", "InPlace"],
            );
            plan.run((InPlaceOf(0), &shift), (&mut x, &mut y, &mut sums))?;
            let shifted = |by: i32| ramp.iter().map(|x| x + by).collect::<Vec<_>>();
            assert!(
                (x.to_vec()?, y.to_vec()?) == (shifted(7), shifted(-6 - len as i32)),
                "{rows} by {len} on {device:?}"
            );
            assert_eq!(sums.to_vec()?, vec![(len * (len - 1) / 2 + 7) as i32; rows]);
        }
    }
    Ok(())
}

#[test]
fn a_softmax_down_columns_has_the_bits_of_one_along_rows() -> Result<()> {
    let down = ElementwiseRegion::of(RowKind::Softmax, F32)?.over(0)?;
    for device in devices() {
        for len in [7, 300] {
            let column = values(&random(&device, F32, &[len], 3)?)?;
            let columns =
                floats(&device, F32, &[len, 20], &column.iter().flat_map(|&x| [x; 20]).collect::<Vec<_>>())?;
            let want =
                download(&row_op(&device, RowKind::Softmax, &[&floats(&device, F32, &[len], &column)?])?)?;
            let got = run(&device, &down, &[&columns])?.1.remove(0);
            assert!(
                download(&got)?.chunks(20).zip(want).all(|(got, want)| got == [want; 20]),
                "{len} on {device:?}"
            );
            assert!(
                values(&reduce(&device, ReduceKind::Sum, 0, &got)?)?
                    .iter()
                    .all(|sum| (sum - 1.0).abs() < 1e-5)
            );
        }
    }
    Ok(())
}

#[cfg(feature = "wgpu")]
#[test]
fn a_layer_norm_has_its_gradient_under_the_default_limits_of_wgpu() -> Result<()> {
    let Some(host) = common::wgpu::host(Default::default()) else { return Ok(()) };
    let gradients = |device: &Device| {
        let shapes: [&[usize]; 4] = [&[9, 50], &[50], &[50], &[9, 50]];
        let tensors = || {
            (0..)
                .zip(shapes)
                .map(|(seed, shape)| random(device, F32, shape, seed))
                .collect::<Result<Vec<_>>>()
        };
        let (all, mut gradients) = (tensors()?, tensors()?);
        let [x, weight, bias, dy] = [0, 1, 2, 3].map(|at| all[at].layout());
        let wanted = [x, weight, bias].map(skudo::Gradient::Add);
        let plan = Plan::gradient(
            device,
            &ElementwiseRegion::of(RowKind::LayerNorm, F32)?,
            [x, weight, bias],
            [dy],
            wanted,
        )?;
        let mut workspace = Tensor::zeros(device, [plan.workspace_size()])?;
        plan.run_with_workspace(
            (&all[0], &all[1], &all[2], 1e-5, &all[3]),
            &mut gradients[..3],
            &mut workspace,
        )?;
        Ok::<_, skudo::Error>(gradients.iter().map(values).collect::<Result<Vec<_>>>()?.concat())
    };
    let (got, want) = (gradients(host.device())?, gradients(&Device::cpu())?);
    assert!(got.iter().zip(want).all(|(got, want)| (got - want).abs() < 1e-4));
    Ok(())
}

#[test]
fn a_bad_description_is_refused() -> Result<()> {
    let (cpu, [x, column], [row, short]) =
        (Device::cpu(), [[2, 3], [2, 1]].map(Layout::contiguous), [[3], [1]].map(Layout::contiguous));
    let (norm, softmax) =
        (ElementwiseRegion::of(RowKind::LayerNorm, F32)?, ElementwiseRegion::of(RowKind::Softmax, F32)?);
    Plan::select(&cpu, &norm, (x, row, row), [x])?;
    assert_refused(Plan::select(&cpu, &norm, (x, short, row), [x]), &["layer_norm", "weight", "[3]", "[1]"]);
    assert_refused(
        Plan::select(&cpu, &norm, (x, row, Layout::contiguous([4])), [x]),
        &["bias", "[3]", "[4]"],
    );
    assert_refused(Plan::select(&cpu, &softmax, [x], [column]), &["softmax", "[2, 3]", "[2, 1]"]);
    assert_refused(Plan::select(&cpu, softmax.over(2)?, [x], [x]), &["no axis 2"]);
    assert_refused(ElementwiseRegion::of(RowKind::Softmax, I32), &["softmax", "i32", "f32"]);

    let region = RegionBuilder::new();
    let [a, b] = region.inputs(F32);
    let outer = region.finish(&[(a * b).sum(..)])?;
    let huge = [[1 << 40, 1], [1, 1 << 40]].map(|shape| Layout::new(shape, [0, 0]));
    assert_refused(Plan::select(&cpu, &outer, huge, [short]), &["overflows"]);
    assert_refused(region.finish(&[a.sum([0, 0])]), &["step 2", "sum", "twice"]);
    Ok(())
}
