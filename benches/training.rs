//! Times the training workloads that `skudo bench` cannot spell, and prints JSON like it.
//!
//! `cargo bench --bench training -- adam f32:768x768*12 f32:768*24 --device cpu`

mod timing;

use std::{env, error::Error, iter};

use skudo::{
    BatchPlan, BinaryKind, DType, Device, DynGradientPlan, DynLayout, DynTensor, ElementwiseRegion, Gradient,
    InPlace, InPlaceOf, RegionBuilder, Result, Tensor,
};
use timing::Timing;

const USAGE: &str = "usage: training adam|batch_add|bias_gradient f32:SHAPE[*COUNT]... [--device DEVICE]";

fn main() -> Result<(), Box<dyn Error>> {
    let mut words: Vec<_> = env::args().skip(1).filter(|word| word != "--bench").collect();
    let device: Device = match words.iter().position(|word| word == "--device") {
        Some(flag) => words.split_off(flag).get(1).ok_or(USAGE)?.parse()?,
        None => Device::cpu(),
    };
    let Some((workload, specs)) = words.split_first() else {
        // A plain `cargo bench` comes here, and should go on to the next target.
        eprintln!("{USAGE}");
        return Ok(());
    };
    let shapes = specs.iter().map(|spec| shapes(spec).ok_or(USAGE)).collect::<Result<Vec<_>, _>>()?.concat();
    let lens: Vec<usize> = shapes.iter().map(|shape| shape.iter().product()).collect();
    let elements: usize = lens.iter().sum();
    let (ns, moved) = match (&**workload, &shapes[..]) {
        ("adam", [_, ..]) => (adam(&device, &lens)?, 7 * elements),
        ("batch_add", [_, ..]) => (batch_add(&device, &lens)?, 3 * elements),
        ("bias_gradient", [shape]) if shape.len() == 2 => {
            (bias_gradient(&device, shape)?, elements + shape[1])
        }
        _ => return Err(USAGE.into()),
    };
    let gb_per_s = (moved * size_of::<f32>()) as f64 / ns;
    let device = device.to_string();
    let report =
        serde_json::json!({"op": workload, "dtype": "f32", "device": device, "ns": ns, "gb_per_s": gb_per_s});
    println!("{report:#}");
    Ok(())
}

fn shapes(spec: &str) -> Option<Vec<Vec<usize>>> {
    let (shape, count) = spec.split_once('*').unwrap_or((spec, "1"));
    let shape =
        shape.strip_prefix("f32:")?.split('x').map(|extent| extent.parse().ok()).collect::<Option<_>>()?;
    Some(vec![shape; count.parse().ok()?])
}

/// The step of `examples/adam.rs`, late in training, when the bias corrections are 1.
fn adam(device: &Device, lens: &[usize]) -> Result<f64> {
    let region = RegionBuilder::new();
    let [weights, mean, variance, gradient] = [(); 4].map(|()| region.input(DType::F32));
    let (step_size, epsilon) = (region.scalar(), region.scalar());
    let (mean, variance) = (mean.lerp(gradient, 0.1), variance.lerp(gradient * gradient, 0.001));
    let step = region.finish(&[weights - step_size * mean / (variance.sqrt() + epsilon), mean, variance])?;

    let (plan, mut models) =
        (BatchPlan::select(device, &step)?, [members(device, lens)?, members(device, lens)?]);
    let mut step_size = 1e-3;
    time(device, |set| {
        // A schedule changes this at every step, so a GPU's table of members is never already up to date.
        step_size = if step_size == 1e-3 { 0.99e-3 } else { 1e-3 };
        plan.run(models[set].iter_mut().map(|[weights, mean, variance, gradient]| {
            (
                (InPlaceOf(0), InPlaceOf(1), InPlaceOf(2), &*gradient, step_size, 1e-8),
                (weights, mean, variance),
            )
        }))
    })
}

fn batch_add(device: &Device, lens: &[usize]) -> Result<f64> {
    let plan = BatchPlan::select(device, &ElementwiseRegion::of(BinaryKind::Add, DType::F32)?)?;
    let mut pairs = [members(device, lens)?, members(device, lens)?];
    time(device, |set| plan.run(pairs[set].iter_mut().map(|[sum, term]| ((InPlace, &*term), sum))))
}

/// `db` of `x + bias`, which is `dy` summed over its rows.
fn bias_gradient(device: &Device, shape: &[usize]) -> Result<f64> {
    let (matrix, row) = (DynLayout::contiguous(shape)?, DynLayout::contiguous(&shape[1..])?);
    let tensor = |shape: &[usize]| {
        DynTensor::from_bytes(
            device,
            DType::F32,
            shape,
            bytemuck::cast_slice(&random(shape.iter().product())),
        )
    };
    let (x, bias, dy, mut db) =
        (tensor(shape)?, tensor(&shape[1..])?, [tensor(shape)?, tensor(shape)?], tensor(&shape[1..])?);
    let wanted = [Gradient::Skip, Gradient::Write(row)];
    let plan = DynGradientPlan::select(device, BinaryKind::Add, DType::F32, [matrix, row, matrix], wanted)?;
    let mut workspace = Tensor::zeros(device, [plan.workspace_size()])?;
    time(device, |set| plan.run((&x, &bias, &dy[set]), None, [None, Some(db.view_mut())], &mut workspace))
}

/// `N` flat tensors of each length.
fn members<const N: usize>(device: &Device, lens: &[usize]) -> Result<Vec<[Tensor<f32, 1>; N]>> {
    let member = |&len: &usize| {
        let values = random(len);
        let tensors =
            (0..N).map(|_| Tensor::from_slice(device, [len], &values)).collect::<Result<Vec<_>>>()?;
        Ok(tensors.try_into().unwrap_or_else(|_| unreachable!("there are {N}")))
    };
    lens.iter().map(member).collect()
}

/// In the range that `skudo bench` uses.
fn random(len: usize) -> Vec<f32> {
    iter::repeat_with(|| 0.25 + 3.75 * fastrand::f32()).take(len).collect()
}

/// `run` takes turns on two sets of tensors.
fn time(device: &Device, mut run: impl FnMut(usize) -> Result<()>) -> Result<f64> {
    Timing::ROUND.median_ns(|calls| {
        (0..calls as usize).try_for_each(|call| run(call % 2))?;
        device.synchronize()
    })
}
