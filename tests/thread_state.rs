//! Nothing depends on the state of the thread that calls, or of the one that happened to call first.
#![cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]

mod common;

use std::{arch::asm, fs, hint::black_box, thread};

use common::{download, process::in_a_process_after, upload};
use rustix::thread::{CpuSet, sched_getaffinity, sched_getcpu, sched_setaffinity};
use skudo::{
    BatchPlan, BinaryKind, BinaryPlan, CpuOptions, DType, Device, DynGradientPlan, DynLayout, DynPlan,
    DynTensor, ElementwiseRegion, Gradient, Layout, RegionBuilder, RegionPlan, Result, Scalar, UnaryKind,
};

/// Enough for helpers to join in.
const LEN: usize = 4 << 20;

/// Flushes subnormals and rounds toward zero on a new thread, runs `work` there, and checks that the mode is kept.
fn in_another_mode<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let changed = || {
        // SAFETY: the thread does no float arithmetic of its own but what checks the mode.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("ldmxcsr [{}]", in(reg) &0xffc0u32);
            #[cfg(target_arch = "aarch64")]
            asm!("msr fpcr, {}", in(reg) 0b111u64 << 22);
        }
        let result = work();
        assert_eq!(black_box(black_box(1e-40f32) * black_box(2.0)).to_bits(), 0, "the mode has changed");
        result
    };
    thread::scope(|scope| scope.spawn(changed).join().unwrap())
}

fn sum_of_subnormals(device: &Device) -> Result<Vec<u32>> {
    let (x, mut out) = (vec![1e-40f32; LEN], vec![0f32; LEN]);
    BinaryPlan::<f32, 1>::select(device, BinaryKind::Add, [Layout::contiguous([LEN]); 3])?
        .run(&x, &x, &mut out)?;
    let mut bits: Vec<_> = out.into_iter().map(f32::to_bits).collect();
    bits.dedup();
    Ok(bits)
}

#[test]
fn helpers_do_not_keep_the_first_callers_float_mode() -> Result<()> {
    if in_a_process_after("true") {
        let want = [2 * 1e-40f32.to_bits()];
        assert_eq!(in_another_mode(|| sum_of_subnormals(&Device::cpu()))?, want);
        for _ in 0..5 {
            assert_eq!(sum_of_subnormals(&Device::cpu())?, want);
        }
    }
    Ok(())
}

/// The results of each kind of plan, on subnormals and on numbers that must be rounded.
fn results_of_each_plan(device: &Device) -> Result<Vec<Vec<u64>>> {
    let x = upload(device, DType::F32, &[3], &[1e-40, 1.0, 0.7f32].map(|x| x.to_bits().into()))?;
    let (mut out, mut results) = (DynTensor::zeros(device, DType::F32, &[3])?, Vec::new());
    let builder = RegionBuilder::new();
    let region = builder.finish(&[(builder.input(DType::F32) * 0.1 + builder.scalar()) / 3])?;
    let add =
        DynPlan::select(device, BinaryKind::Add, DType::F32, [x.layout(), DynLayout::SCALAR, x.layout()])?;
    for number in [black_box(1e-40f32).into(), Scalar::Float(0.1), Scalar::Int(16_777_219), "0.3".parse()?] {
        add.run(&x, number, &mut out)?;
        results.push(download(&out)?);
        RegionPlan::run_once(device, &region, (&x, number), &mut out)?;
        results.push(download(&out)?);
        BatchPlan::select(device, &region)?.run([((&x, number), &mut out)])?;
        results.push(download(&out)?);
        results.push(vec![number.to_bits(DType::F32)?, number.to_bits(DType::F64)?]);
    }
    let (layouts, gradients) =
        ([x.layout(), DynLayout::SCALAR, x.layout()], [Gradient::Write(x.layout()), Gradient::Skip]);
    let gradient = DynGradientPlan::select(device, UnaryKind::Tanh, DType::F32, layouts, gradients)?;
    gradient.run((&x, 0, &x), None, [Some(out.view_mut()), None], &mut [0u8; 0])?;
    results.push(download(&out)?);
    // Recording a kernel folds constants.
    let pow = ElementwiseRegion::of(BinaryKind::Pow, DType::F32)?;
    let source = RegionPlan::select(device, &pow, [x.layout(); 2], [x.layout()])?.source();
    results.push(source.bytes().map(u64::from).collect());
    Ok(results)
}

#[test]
fn no_plan_depends_on_the_callers_float_mode() -> Result<()> {
    // wgpu may flush, and a simulated GPU computes on whichever thread waits for it.
    for device in common::cpus() {
        assert_eq!(in_another_mode(|| results_of_each_plan(&device))?, results_of_each_plan(&device)?);
    }
    Ok(())
}

#[test]
fn a_pinned_first_caller_does_not_confine_the_helpers() -> Result<()> {
    let cores = thread::available_parallelism().unwrap().get();
    let has_two = common::present("two cores", if cores > 1 { Ok(()) } else { Err("there is one") });
    if has_two.is_none() || !in_a_process_after("true") {
        return Ok(());
    }
    let (all, mut one) = (sched_getaffinity(None).unwrap(), CpuSet::new());
    one.set(sched_getcpu());
    for pinned in [Some(rustix::process::getpid()), None] {
        sched_setaffinity(pinned, &one).unwrap();
    }
    assert_eq!(CpuOptions::default().threads, cores);
    sum_of_subnormals(&Device::cpu())?;
    assert_eq!(sched_getaffinity(None).unwrap(), one);

    // A helper may not have started yet.
    let unconfined = || {
        let tasks = fs::read_dir("/proc/self/task").unwrap().map(|task| task.unwrap().file_name());
        let ids = tasks.map(|id| rustix::process::Pid::from_raw(id.to_str().unwrap().parse().unwrap()));
        ids.filter(|&id| sched_getaffinity(id) == Ok(all)).count()
    };
    let mut tries = (0..3000).inspect(|_| thread::sleep(std::time::Duration::from_millis(10)));
    assert!(tries.any(|_| unconfined() == cores - 1));
    Ok(())
}

#[test]
fn a_small_default_stack_does_not_overflow_the_helpers() -> Result<()> {
    if !in_a_process_after("export RUST_MIN_STACK=65536") {
        return Ok(());
    }
    let transposed_region = || -> Result<Vec<u64>> {
        let (device, builder, shape) = (Device::cpu(), RegionBuilder::new(), [2048, 2048]);
        let x = DynTensor::zeros(&device, DType::U32, &shape)?;
        let (x, mut out) =
            (x.strided(DynLayout::column_major(&shape)?, 0)?, DynTensor::zeros(&device, DType::U32, &shape)?);
        let region = builder.finish(&[(0..100).fold(builder.input(DType::U32), |sum, _| sum + 1)])?;
        RegionPlan::run_once(&device, &region, x, &mut out)?;
        download(&out)
    };
    let caller = thread::Builder::new().stack_size(8 << 20).spawn(transposed_region).unwrap();
    assert!(caller.join().unwrap()?.into_iter().all(|sum| sum == 100));
    Ok(())
}
