//! What a run of a program asks of the simulated drivers: launches, loads, allocations, copies and waits.

mod common;
#[expect(dead_code, reason = "the other IR tests use the rest")]
#[path = "ir/recorder.rs"]
mod recorder;

use common::{
    host::{Host, Outcome},
    simulator::*,
};
use recorder::Recorder;
use skudo::{
    DType::I32,
    DeviceKind, InPlace, Result, Tensor,
    ir::{Cause, IntOperationIr::*, ProgramPlan},
};

const DOWNLOAD: Names = [c"cuMemcpyDtoHAsync_v2", UPLOAD[1]];

/// Rounds of `x = (x ^ 1) @ weights` on matrices of 2 by 2, in three operations and two launches each.
fn products(rounds: usize) -> Recorder {
    let mut recorder = Recorder::default();
    let [x, weights] = [(); 2].map(|()| recorder.input(I32, &[2, 2]));
    (0..rounds).fold(x, |x, _| {
        let inverse = recorder.not(&x);
        let mixed = recorder.scalar(BitwiseXorScalar, &inverse, !1);
        recorder.matmul(&mixed, &weights)
    });
    recorder
}

#[test]
fn a_fused_run_is_one_launch_and_new_shapes_and_numbers_compile_nothing() -> Result<()> {
    on_each_simulator(|simulator| {
        let device = &simulator.device;
        for (len, number, loads) in [(100, 4, 1), (7, 9, 0)] {
            let mut recorder = Recorder::default();
            let x = recorder.input(I32, &[len]);
            let shifted = (0..20).fold(x, |x, _| recorder.scalar(BitwiseLeftShiftScalar, &x, 1));
            recorder.scalar(BitwiseOrScalar, &shifted, number.into());
            let x = Tensor::from_slice(device, [len], &vec![3; len])?;
            let mut y = Tensor::<i32, 1>::zeros(device, [len])?;
            let growth = simulator.growth([LOAD, LAUNCH, ALLOCATE], || {
                let mut plan = ProgramPlan::select(device, &recorder.program, recorder.input_ids()).unwrap();
                plan.run(&x, &mut y).unwrap();
                Ok(())
            })?;
            assert_eq!((growth, y.to_vec()?), ([loads, 1, 0], vec![3 << 20 | number; len]), "on {device}");
        }
        Ok(())
    })
}

#[test]
fn a_run_only_launches_and_a_failed_launch_names_its_operation() -> Result<()> {
    on_each_simulator(|simulator| {
        let (device, recorder) = (&simulator.device, products(5));
        let mut plan = ProgramPlan::select(device, &recorder.program, recorder.input_ids()).unwrap();
        let swap = Tensor::from_slice(device, [2, 2], &[0, 1, 1, 0])?;
        let mut x = Tensor::from_slice(device, [2, 2], &[2, 4, 6, 8])?;
        let growth = simulator.growth([LAUNCH, LOAD, ALLOCATE, FREE, UPLOAD, DOWNLOAD, WAIT], || {
            plan.run((InPlace, &swap), &mut x).unwrap();
            Ok(())
        })?;
        assert_eq!((growth, x.to_vec()?), ([10, 0, 0, 0, 0, 0, 0], vec![5, 3, 9, 7]), "on {device}");

        simulator.fail(LAUNCH, 3, LAUNCH_FAILED);
        let error = plan.run((InPlace, &swap), &mut x).unwrap_err();
        assert_eq!(error.position(), Some(5));
        assert!(matches!(error.cause(), Cause::Plan(skudo::Error::Driver { .. })), "{error}");
        Ok(())
    })
}

#[test]
fn a_run_can_be_captured_in_a_graph() -> Outcome {
    let _turn = Host::turn();
    for host in [DeviceKind::Cuda, DeviceKind::Hip].into_iter().filter_map(Host::new) {
        let (device, recorder) = (&host.device(), products(1));
        let mut plan = ProgramPlan::select(device, &recorder.program, recorder.input_ids())?;
        let double = Tensor::from_slice(device, [2, 2], &[2, 0, 0, 2])?;
        let mut x = Tensor::from_slice(device, [2, 2], &[0, 1, 2, 3])?;
        let replay = host.capture(|| Ok(plan.run((InPlace, &double), &mut x)?))?;
        replay();
        replay();
        assert_eq!(x.to_vec()?, [6, 2, 14, 10]);
    }
    Ok(())
}
