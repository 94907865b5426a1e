//! What only the simulated drivers can show: failures, leaks, counts, and launches too large to run whole.

mod common;

use std::{env, process::Command};

use common::simulator::*;
use skudo::{
    BatchPlan, BinaryKind::*, BinaryPlan, DType, Device, DeviceId, Error, Gradient, GradientPlan, InPlace,
    Layout, RegionBuilder, RegionPlan, Result, Tensor, TensorRef,
};

#[test]
fn each_failure_is_an_error_that_says_so_and_leaks_nothing() -> Result<()> {
    on_each_simulator(|simulator| {
        let device = &simulator.device;
        let job = |kind| -> Result<_> {
            let mut x = Tensor::from_slice(device, [2], &[6i16, 7])?;
            BinaryPlan::select(device, kind, [x.layout(); 3])?.run(InPlace, InPlace, &mut x)?;
            x.to_vec()
        };
        // A kernel loads once, so each case plans its own op.
        let mut cases = vec![
            (ALLOCATE, 0, OUT_OF_MEMORY, ":0 could not allocate 4 bytes", Add),
            ([c"cuMemsetD8Async", c"hipMemsetAsync"], 0, LAUNCH_FAILED, "could not allocate memory", Sub),
            (UPLOAD, 0, LAUNCH_FAILED, "could not copy from the host", Mul),
            (LOAD, 0, INVALID_IMAGE, "could not load a kernel", Div),
            (
                [c"cuModuleGetFunction", c"hipModuleGetFunction"],
                0,
                INVALID_IMAGE,
                "could not load a kernel",
                Mod,
            ),
            (LAUNCH, 0, LAUNCH_FAILED, "could not launch a kernel", Minimum),
            (
                [c"cuMemcpyDtoHAsync_v2", UPLOAD[1]],
                simulator.is_hip().into(),
                LAUNCH_FAILED,
                "could not copy to the host",
                Maximum,
            ),
            (
                WAIT,
                0,
                LAUNCH_FAILED,
                if simulator.is_hip() { "hipErrorLaunchFailure" } else { "CUDA_ERROR_LAUNCH_FAILED" },
                Pow,
            ),
            ([c"cuCtxGetCurrent", c"hipGetDevice"], 0, LAUNCH_FAILED, ":0 could not", BitwiseOr),
        ];
        if simulator.is_hip() {
            // The second word is from the compiler's log.
            cases.push(([c"hiprtcCompileProgram"; 2], 0, 6, "injected", BitwiseAnd));
            cases.push(([c"hiprtcGetCode"; 2], 0, 11, "hiprtc gave", Remainder));
        }
        for (call, skip, code, words, kind) in cases {
            let growth = simulator.growth(
                [LIVE_ALLOCATIONS, [c"live_modules"; 2], [c"live_programs"; 2], [c"faults"; 2]],
                || {
                    simulator.fail(call, skip, code);
                    let message = job(kind).unwrap_err().to_string();
                    assert!(message.contains(words), "{call:?}: {message}");
                    job(kind).map(drop)
                },
            )?;
            assert_eq!(
                growth,
                [0, 1, 0, 0],
                "allocations, modules, programs and faults on {device} after {call:?} failed"
            );
        }
        assert!(matches!(Tensor::<u8, 1>::zeros(device, [1 << 50]), Err(Error::OutOfMemory { .. })));
        if simulator.is_hip() {
            assert_eq!(
                simulator.control::<extern "C" fn() -> i32>("hipGetLastError")(),
                0,
                "the host would find this"
            );
        }
        Ok(())
    })
}

/// The first sweep also meets the calls that load kernels, and the second those that loading moved past it.
#[test]
fn a_failure_at_each_call_in_turn_is_an_error_or_harmless_and_leaks_nothing() -> Result<()> {
    let region = RegionBuilder::new();
    let region = region.finish(&[region.input(DType::F32) * 3 - 1])?;
    let job = |device: DeviceId| -> Result<Vec<f32>> {
        let device = &Device::open(device)?;
        let (mut x, mut sum) =
            (Tensor::from_slice(device, [100], &[1f32; 100])?, Tensor::zeros(device, [1])?);
        let (row, one) = (x.layout(), sum.layout());
        BinaryPlan::select(device, Add, [row; 3])?.run(InPlace, InPlace, &mut x)?;
        RegionPlan::select(device, &region, [row], [row])?.run(InPlace, &mut x)?;
        BatchPlan::select(device, &region)?.run([(InPlace, &mut x)])?;
        let gradient =
            GradientPlan::select(device, Add, [row, one, row], [Gradient::Skip, Gradient::Write(one)])?;
        let mut workspace = Tensor::zeros(device, [gradient.workspace_size()])?;
        gradient.run(&x, 0, &x, [None, Some(sum.view_mut())], &mut workspace)?;
        sum.to_vec()
    };
    on_each_simulator(|simulator| {
        let counts = [[c"injected"; 2], LIVE_ALLOCATIONS, [c"live_programs"; 2], [c"faults"; 2]];
        let mut refused = 0;
        for _sweep in 0..2 {
            for skip in 0.. {
                let [injected, left @ ..] = simulator.growth(counts, || {
                    simulator.fail([c"*"; 2], skip, LAUNCH_FAILED);
                    let outcome = job(simulator.device.id());
                    assert!(
                        outcome.as_ref().map_or(true, |sum| *sum == [1400.0]),
                        "call {skip}: {outcome:?}"
                    );
                    refused += usize::from(outcome.is_err());
                    simulator.control::<extern "C" fn()>("simulated_reset")();
                    simulator.device.synchronize()
                })?;
                assert_eq!(left, [0; 3], "after a failure of call {skip} on {}", simulator.device);
                if injected == 0 {
                    break;
                }
            }
        }
        assert!(refused > 50, "only {refused} failures were reported");
        Ok(())
    })
}

#[test]
fn a_loop_that_allocates_and_waits_maps_memory_once() -> Result<()> {
    on_each_simulator(|simulator| {
        let turn = || {
            Tensor::<u8, 1>::zeros(&simulator.device, [1 << 20]).map(drop).and(simulator.device.synchronize())
        };
        turn()?;
        assert_eq!(simulator.growth([[c"mappings"; 2]], || (0..5).try_for_each(|_| turn()))?, [0]);
        Ok(())
    })
}

#[test]
fn the_pool_goes_with_the_last_device_and_tensor() -> Result<()> {
    on_each_simulator(|simulator| {
        let growth = simulator.growth([[c"cuMemPoolCreate"; 2], [c"cuMemPoolDestroy"; 2]], || {
            let tensor = || Tensor::<u8, 1>::zeros(&Device::open(simulator.device.id())?, [9]);
            let _both = (tensor()?, tensor()?);
            Ok(())
        })?;
        assert_eq!(growth, [i64::from(!simulator.is_hip()); 2]);
        Ok(())
    })
}

#[test]
fn a_free_that_fails_is_tried_again() -> Result<()> {
    on_each_simulator(|simulator| {
        let growth = simulator.growth([LIVE_ALLOCATIONS, FREE], || {
            simulator.fail(FREE, 0, LAUNCH_FAILED);
            drop(Tensor::<u8, 1>::zeros(&simulator.device, [1])?);
            simulator.device.synchronize()
        })?;
        assert_eq!(growth, [0, 2]);
        Ok(())
    })
}

#[test]
fn a_kernel_loads_once_and_a_run_is_one_launch_and_nothing_else() -> Result<()> {
    on_each_simulator(|simulator| {
        let (device, reopen) = (&simulator.device, || Device::open(simulator.device.id()));
        let plan = |rows| {
            BinaryPlan::<f32, 2>::select(
                &reopen()?,
                Hypot,
                [[rows, 8], [1, 8], [rows, 8]].map(Layout::contiguous),
            )
        };
        assert_eq!(
            simulator.growth([LOAD], || reopen().map(|device| assert!(!device.skus().is_empty())))?,
            [0]
        );
        assert_eq!(simulator.growth([LOAD], || (2..9).try_for_each(|rows| plan(rows).map(drop)))?, [1]);

        for (rows, launches) in [(5, 1), (0, 0)] {
            let (plan, row, mut x) =
                (plan(rows)?, Tensor::zeros(device, [1, 8])?, Tensor::zeros(device, [rows, 8])?);
            let growth = simulator
                .growth([LAUNCH, LOAD, ALLOCATE, WAIT, UPLOAD], || plan.run(InPlace, &row, &mut x))?;
            assert_eq!(growth, [launches, 0, 0, 0, 0]);
        }
        Ok(())
    })
}

#[test]
fn views_that_are_equally_misaligned_still_move_16_bytes_at_a_time() -> Result<()> {
    on_each_simulator(|simulator| {
        let (device, layout) = (&simulator.device, Layout::contiguous([4000]));
        let (x, mut y) = (Tensor::<f32, 1>::zeros(device, [4001])?, Tensor::zeros(device, [4001])?);
        let plan = BinaryPlan::select(device, Add, [layout; 3])?;
        for (offset, whole_chunks) in [(0, 1000), (1, 999)] {
            let growth = simulator.growth([[c"vector_accesses"; 2]], || {
                plan.run(
                    x.strided(layout, offset)?,
                    x.strided(layout, offset)?,
                    y.strided_mut(layout, offset)?,
                )?;
                device.synchronize()
            })?;
            assert_eq!(growth, [3 * whole_chunks]);
        }
        Ok(())
    })
}

/// Only the first and last block of each launch run. Those hold the elements at each end, and around 2^31 and 2^32.
#[test]
fn indexing_is_right_past_two_to_the_32() -> Result<()> {
    on_each_simulator(check_huge_launches)
}

fn check_huge_launches(simulator: &Simulator) -> Result<()> {
    let device = &simulator.device;
    let cases = [
        ("contiguous", [4_097, 1 << 20], None),
        ("rows", [4_097, 1 << 20], Some([0, 1])),
        ("short rows", [(1 << 31) + 5, 2], Some([0, 1])),
        ("transposed", [65_600, 65_536], Some([1, 65_600])),
        ("strided", [4_097, 1 << 20], Some([0, 2])),
    ];
    for (shape, [rows, columns], strides) in cases {
        let (len, dense) = (rows * columns, Layout::contiguous([rows, columns]));
        let other = strides.map_or(dense, |strides| Layout::new([rows, columns], strides));
        let probes = [0, (1 << 31) - 1, 1 << 31, (1 << 32) - 1, 1 << 32, len - 1];
        let in_b = |at: usize| {
            at / columns * other.strides()[0] as usize + at % columns * other.strides()[1] as usize
        };
        let [mut a, mut b, mut out] = [(); 3].map(|()| Tensor::<u8, 1>::zeros(device, [len]).unwrap());
        for (mark, at) in (1..).zip(probes) {
            put(device, &mut a, at, mark)?;
            put(device, &mut b, in_b(at), 16 * mark)?;
        }

        let plan = BinaryPlan::select(device, Add, [dense, other, dense])?;
        assert!(plan.untyped().loop_shape().starts_with(shape), "{}", plan.untyped().loop_shape());
        simulator.control::<extern "C" fn(u32)>("simulated_only_edge_blocks")(1);
        plan.run(a.strided(dense, 0)?, b.strided(other, 0)?, out.strided_mut(dense, 0)?)?;
        for at in probes {
            assert_eq!(
                get(device, &out, at)?,
                get(device, &a, at)? + get(device, &b, in_b(at))?,
                "{shape}, at {at}"
            );
            assert!(get(device, &out, at)? > 16);
        }
    }
    Ok(())
}

fn put(device: &Device, tensor: &mut Tensor<u8, 1>, at: usize, value: u8) -> Result<()> {
    BinaryPlan::select(device, Add, [Layout::<0>::scalar(); 3])?.run(
        value,
        0,
        tensor.strided_mut(Layout::scalar(), at)?,
    )
}

fn get(device: &Device, tensor: &Tensor<u8, 1>, at: usize) -> Result<u8> {
    let (element, mut out): (TensorRef<'_, u8, 0>, _) =
        (tensor.strided(Layout::scalar(), at)?, Tensor::zeros(device, [])?);
    BinaryPlan::select(device, Add, [Layout::scalar(); 3])?.run(element, 0, &mut out)?;
    Ok(out.to_vec()?[0])
}

#[test]
fn a_free_waits_for_queued_work_with_or_without_memory_pools() -> Result<()> {
    let no_pools = env::var_os("SKUDO_SIMULATED_NO_POOLS").is_some();
    on_each_simulator(|simulator| {
        let device = &simulator.device;
        let growth = simulator.growth([LIVE_ALLOCATIONS, [c"cuMemFree_v2", FREE[1]]], || {
            let (ones, mut sums) = (Tensor::from_slice(device, [9], &[1u8; 9])?, Tensor::zeros(device, [9])?);
            BinaryPlan::select(device, Add, [ones.layout(); 3])?.run(&ones, &ones, &mut sums)?;
            drop(ones);
            assert_eq!(sums.to_vec()?, [2; 9]);
            Ok(())
        })?;
        assert_eq!(growth, [0, 2 * i64::from(no_pools || simulator.is_hip())]);
        if !no_pools && !simulator.is_hip() {
            let mut again = Command::new(env::current_exe().unwrap());
            let report =
                again.arg("a_free_waits").env("SKUDO_SIMULATED_NO_POOLS", "1").output().unwrap().stdout;
            let report = String::from_utf8_lossy(&report);
            assert!(report.contains("ok. 1 passed"), "{report}");
        }
        Ok(())
    })
}

/// `scripts/check-binaries` builds with machine code for these GPUs, and runs this on them and on others.
#[test]
fn the_driver_gets_machine_code_only_if_it_matches() -> Result<()> {
    on_each_simulator(|simulator| {
        let built_for =
            if simulator.is_hip() { option_env!("SKUDO_HIP_ARCHS") } else { option_env!("SKUDO_CUDA_ARCHS") };
        let matches = i64::from(built_for.is_some_and(|arch| simulator.device.description().contains(arch)));
        let plan =
            || BinaryPlan::<f64, 1>::select(&simulator.device, Fmax, [Layout::contiguous([1]); 3]).map(drop);
        let loads = [[c"cubin_loads", c"code_object_loads"], [c"ptx_loads", c"hiprtcCompileProgram"]];
        assert_eq!(simulator.growth(loads, plan)?, [matches, 1 - matches]);
        Ok(())
    })
}
