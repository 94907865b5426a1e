//! Many threads share plans and devices, with no deadlock and no wrong value.

mod common;

use std::{
    sync::{
        Arc, Barrier, Mutex,
        mpsc::{RecvTimeoutError, channel},
    },
    thread,
    time::Duration,
};

use rayon::prelude::*;
use skudo::{
    BinaryKind, BinaryPlan, DType, Device, DeviceKind, InPlace, InPlaceOf, Layout, RegionBuilder, RegionPlan,
    Result, Tensor,
};

const THREADS: usize = 64;
const COLUMNS: usize = 129;

/// Runs a test on the CPU and each GPU, and fails instead of hanging.
fn on_each_device(test: fn(&Device)) {
    for device in [Device::cpu()].into_iter().chain(common::gpus()) {
        let (name, (running, finished)) = (device.to_string(), channel::<()>());
        let worker = thread::spawn(move || {
            test(&device);
            drop(running);
        });
        let waited = finished.recv_timeout(Duration::from_secs(600));
        assert_eq!(waited, Err(RecvTimeoutError::Disconnected), "a deadlock on {name}");
        assert!(worker.join().is_ok(), "a failure on {name}");
    }
}

/// On the CPU, every fourth job is large enough to wake the helper threads.
fn rows_of(job: usize, device: &Device) -> usize {
    if device.id().kind == DeviceKind::Cpu && job.is_multiple_of(4) { 2000 + job } else { 1 + job % 7 }
}

fn flat_add(device: &Device) -> Result<BinaryPlan<u32, 1>> {
    let vector = Layout::contiguous([0]);
    BinaryPlan::select(device, BinaryKind::Add, [vector, Layout::scalar(), vector])
}

/// Runs a shared plan, and then a region and a plan of its own, on values that no other job has.
fn check(job: usize, device: &Device, add: &BinaryPlan<u32, 1>) -> Result<()> {
    let (shape, mark) = ([rows_of(job, device), COLUMNS], job as u32 * 1_000_003);
    let counting: Vec<_> = (0..(shape[0] * COLUMNS) as u32).collect();
    let mut x = Tensor::from_slice(device, [counting.len()], &counting)?;
    add.run(InPlace, 2 * mark, &mut x)?;
    let builder = RegionBuilder::new();
    let region = builder.finish(&[builder.input(DType::U32) + mark - 2 * mark])?;
    RegionPlan::select(device, &region, [x.layout()], [x.layout()])?.run(InPlaceOf(0), &mut x)?;

    let (kind, formula): (_, fn(u32, u32) -> u32) = match job % 3 {
        0 => (BinaryKind::Sub, u32::wrapping_sub),
        1 => (BinaryKind::Mul, u32::wrapping_mul),
        _ => (BinaryKind::Maximum, u32::max),
    };
    let layouts = [Layout::contiguous(shape), Layout::column_major(shape), Layout::contiguous(shape)];
    let mut y = Tensor::zeros(device, shape)?;
    let plan = BinaryPlan::<u32, 2>::select(device, kind, layouts)?;
    plan.run(x.strided(layouts[0], 0)?, x.strided(layouts[1], 0)?, &mut y)?;
    drop((plan, x));

    let transposed = |index: u32| index % COLUMNS as u32 * shape[0] as u32 + index / COLUMNS as u32;
    let want = counting.iter().map(|&index| formula(mark + index, mark + transposed(index)));
    assert!(y.to_vec()?.into_iter().eq(want), "job {job}");
    Ok(())
}

#[test]
fn sixty_four_threads_share_a_plan_that_is_replaced_meanwhile() {
    on_each_device(|device| {
        let (shared, start) = (Mutex::new(Arc::new(flat_add(device).unwrap())), Barrier::new(THREADS));
        let work = |first: usize| -> Result<()> {
            start.wait();
            for job in first * 8..(first + 1) * 8 {
                let add = shared.lock().unwrap().clone();
                check(job, device, &add)?;
                if job.is_multiple_of(5) {
                    // The plan outlives the handle that it was selected through.
                    let fresh = flat_add(&Device::open(device.id())?)?;
                    *shared.lock().unwrap() = Arc::new(fresh);
                }
            }
            Ok(())
        };
        thread::scope(|scope| (0..THREADS).for_each(|first| drop(scope.spawn(move || work(first).unwrap()))));
    });
}

#[test]
fn every_thread_of_a_rayon_pool_may_call() {
    on_each_device(|device| {
        let add = flat_add(device).unwrap();
        let nested =
            |first: usize| (0..8).into_par_iter().try_for_each(|job| check(first * 8 + job, device, &add));
        let jobs = || (0..8).into_par_iter().try_for_each(nested).unwrap();
        jobs();
        for threads in [1, 16] {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(jobs);
        }
    });
}
