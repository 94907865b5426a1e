//! What regions, batches and gradients ask of the simulated drivers: launches, loads, allocations and captures.

mod common;

use std::{sync::Barrier, thread};

use common::{
    host::{Host, Outcome},
    simulator::*,
};
use skudo::{
    BatchPlan, BinaryKind, DType, Device, DeviceKind, ElementwiseRegion, Gradient, GradientPlan, InPlace,
    Layout, ReduceKind, ReducePlan, RegionBuilder, RegionPlan, Result, Tensor,
};

const LIVE_MODULES: Names = [c"live_modules"; 2];

/// Adds a number to an i32 this many times. Each count is a kernel of its own.
fn additions(steps: usize, number: i32) -> Result<ElementwiseRegion> {
    let region = RegionBuilder::new();
    region.finish(&[(0..steps).fold(region.input(DType::I32), |x, _| x + number)])
}

fn flat(device: &Device, region: &ElementwiseRegion) -> Result<RegionPlan> {
    RegionPlan::select(device, region, [Layout::contiguous([0])], [Layout::contiguous([0])])
}

#[test]
fn a_long_region_is_one_launch_and_new_shapes_and_numbers_compile_nothing() -> Result<()> {
    on_each_simulator(|simulator| {
        let device = &simulator.device;
        let mut loads = Vec::new();
        for (number, [rows, columns]) in (1..).zip([[4, 8], [4, 7], [1, 1], [1, 33], [1000, 3], [40, 40]]) {
            let region = RegionBuilder::new();
            let (x, row) = (region.input(DType::I32), region.input(DType::I32));
            let half = (0..16).fold(x, |x, _| x + row + number);
            let region = region.finish(&[half, (0..32).fold(half, |x, _| x + number)])?;
            assert_eq!(region.steps(), 64);

            let (x, row) = (
                Tensor::<i32, 2>::zeros(device, [rows, columns])?,
                Tensor::from_slice(device, [1, columns], &vec![100; columns])?,
            );
            let (mut first, mut second) = (
                Tensor::<i32, 2>::zeros(device, [rows, columns])?,
                Tensor::<i32, 2>::zeros(device, [rows, columns])?,
            );
            let [loaded, launched, allocated] = simulator.growth([LOAD, LAUNCH, ALLOCATE], || {
                let plan = RegionPlan::select(device, &region, [x.layout(), row.layout()], [x.layout(); 2])?;
                plan.run((&x, &row), (&mut first, &mut second))
            })?;
            loads.push(loaded);
            assert_eq!([launched, allocated], [1, 0]);
            assert_eq!(
                [first.to_vec()?, second.to_vec()?],
                [16, 48].map(|times| vec![1600 + times * number; rows * columns])
            );
        }
        assert_eq!(loads, [1, 0, 0, 0, 0, 0]);
        Ok(())
    })
}

#[test]
fn a_growing_row_compiles_nothing_and_is_one_launch() -> Result<()> {
    on_each_simulator(|simulator| {
        let (device, region) = (&simulator.device, RegionBuilder::new());
        let x = region.input(DType::F32);
        let (region, mut loads) = (region.finish(&[(x - x.mean(-1)).softmax(-1)])?, Vec::new());
        for len in [1, 2, 3, 64, 1024, 16_384] {
            let mut x = Tensor::<f32, 2>::zeros(device, [2, len])?;
            let [loaded, launched, allocated] = simulator.growth([LOAD, LAUNCH, ALLOCATE], || {
                RegionPlan::select(device, &region, [x.layout()], [x.layout()])?.run(InPlace, &mut x)
            })?;
            loads.push(loaded);
            assert_eq!(([launched, allocated], x.to_vec()?), ([1, 0], vec![1.0 / len as f32; 2 * len]));
        }
        assert_eq!(loads, [1, 0, 0, 0, 0, 0]);
        Ok(())
    })
}

#[test]
fn a_batch_is_one_launch_after_any_that_change_its_table_and_never_waits() -> Result<()> {
    on_each_simulator(|simulator| {
        let (device, region) = (&simulator.device, RegionBuilder::new());
        let plan = BatchPlan::select(device, &region.finish(&[region.input(DType::I32) + region.scalar()])?)?;
        let mut tensors = (0..5000)
            .map(|member| Tensor::<i32, 1>::zeros(device, [member % 256 + 1]))
            .collect::<Result<Vec<_>>>()?;
        let mut run = |members, last_term| {
            simulator.growth([LAUNCH, ALLOCATE, WAIT, [c"hidden_waits"; 2]], || {
                let term = |member| if member + 1 == members { last_term } else { 5 };
                plan.run(tensors.iter_mut().zip(0..members).map(|(x, member)| ((InPlace, term(member)), x)))
            })
        };
        // 120 of these members fill a part of the table.
        assert_eq!([run(256, 5)?, run(256, 5)?, run(256, 6)?], [[4, 0, 0, 0], [1, 0, 0, 0], [2, 0, 0, 0]]);
        assert_eq!(run(5000, 7)?, [43, 1, 0, 0]);
        let sums = [0, 255, 4999].map(|member| tensors[member].to_vec().unwrap());
        assert_eq!(sums, [vec![20], vec![21; 256], vec![7; 136]]);
        Ok(())
    })
}

#[test]
fn a_graph_replays_a_region_a_batch_and_a_gradient() -> Outcome {
    let _turn = Host::turn();
    for host in [DeviceKind::Cuda, DeviceKind::Hip].into_iter().filter_map(Host::new) {
        let (device, region) = (host.device(), additions(1, 5)?);
        let (single, batch) = (flat(&device, &region)?, BatchPlan::select(&device, &region)?);
        let (mut x, mut other) =
            (Tensor::<i32, 1>::zeros(&device, [3])?, Tensor::<i32, 1>::zeros(&device, [2])?);
        let (dy, mut db) = (Tensor::from_slice(&device, [500], &[1f32; 500])?, Tensor::zeros(&device, [1])?);
        let layouts = [dy.layout(), db.layout(), dy.layout()];
        let gradient = GradientPlan::select(
            &device,
            BinaryKind::Add,
            layouts,
            [Gradient::Skip, Gradient::Add(db.layout())],
        )?;
        let mut workspace = Tensor::zeros(&device, [gradient.workspace_size()])?;

        let mut total = Tensor::<i32, 1>::zeros(&device, [1])?;
        let sum = ReducePlan::select(&device, ReduceKind::Sum, .., x.layout(), total.layout())?;

        batch.run([(InPlace, &mut x)])?;
        let replay = host.capture(|| {
            assert!(
                batch
                    .run([(InPlace, &mut other)])
                    .is_err_and(|error| error.to_string().contains("run it once"))
            );
            single.run(InPlace, &mut x)?;
            sum.run(&x, &mut total, &mut workspace)?;
            gradient.run(&dy, 0, &dy, [None, Some(db.view_mut())], &mut workspace)?;
            Ok(batch.run([(InPlace, &mut x)])?)
        })?;
        // This must not change the table that the graph reads.
        batch.run([(InPlace, &mut other)])?;
        replay();
        replay();
        assert_eq!((x.to_vec()?, other.to_vec()?, db.to_vec()?), (vec![25; 3], vec![5; 2], vec![1000.0]));
        assert_eq!(total.to_vec()?, [60]);
    }
    Ok(())
}

#[test]
fn compiled_regions_are_bounded_and_a_live_plan_keeps_its_own() -> Result<()> {
    on_each_simulator(|simulator| {
        // HIP shares this code, and its simulator would take minutes to compile so many.
        if simulator.is_hip() {
            return Ok(());
        }
        let device = &simulator.device;
        let (kept, mut x) = (flat(device, &additions(2, 1)?)?, Tensor::<i32, 1>::zeros(device, [3])?);
        let [loaded, live] = simulator.growth([LOAD, LIVE_MODULES], || {
            (512..1024).try_for_each(|pattern: u32| {
                let region = RegionBuilder::new();
                let y = (0..10).fold(region.input(DType::I32), |x, bit| {
                    if pattern >> bit & 1 == 0 { x | 0 } else { x ^ 0 }
                });
                flat(device, &region.finish(&[y])?)?.run(InPlace, &mut x)
            })
        })?;
        assert!(loaded == 512 && live <= 256, "{live} of {loaded} are still loaded");
        kept.run(InPlace, &mut x)?;
        assert_eq!(x.to_vec()?, [2; 3]);
        Ok(())
    })
}

#[test]
fn threads_that_plan_one_region_together_load_it_once() -> Result<()> {
    on_each_simulator(|simulator| {
        let builder = RegionBuilder::new();
        let region = builder.finish(&[(0..100).fold(builder.input(DType::I32), |x, _| x * 3)])?;
        let start = Barrier::new(8);
        let plan = || {
            start.wait();
            flat(&simulator.device, &region).unwrap()
        };
        let loads = simulator.growth([LOAD], || {
            thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(plan))));
            Ok(())
        })?;
        assert_eq!(loads, [1]);
        Ok(())
    })
}
