//! Which operations share a launch.

use skudo::{
    DType::{F32, I32},
    Device,
    ir::{IntOperationIr::*, ProgramPlan},
};

use super::{
    model::assert_matches,
    recorder::{Outcome, Recorder},
};
use crate::common::{cpus, devices};

fn launches(recorder: &Recorder) -> Outcome<usize> {
    Ok(assert_matches(&Device::cpu(), recorder)?.launches())
}

/// Xors this many inputs together.
fn parity(inputs: usize) -> Recorder {
    let mut recorder = Recorder::default();
    let inputs: Vec<_> = (0..inputs).map(|_| recorder.input(I32, &[9])).collect();
    inputs.into_iter().reduce(|sum, input| recorder.binary(BitwiseXor, &sum, &input));
    recorder
}

#[test]
fn a_run_with_broadcasts_a_cast_and_two_outputs_is_one_launch() -> Outcome {
    let mut recorder = Recorder::default();
    let (x, row) = (recorder.input(I32, &[6, 7]), recorder.input(I32, &[7]));
    let inverse = recorder.not(&row);
    let mixed = recorder.binary(BitwiseXor, &x, &inverse);
    let shifted = recorder.scalar(BitwiseRightShiftScalar, &mixed.read_only(), 9);
    let sum = recorder.binary(BitwiseOr, &mixed, &shifted);
    recorder.float(&sum.read_only(), F32);
    for device in devices() {
        let plan = assert_matches(&device, &recorder)?;
        assert_eq!((plan.launches(), plan.outputs().len(), plan.scratch_bytes()), (1, 2, 0), "on {device}");
        assert_eq!(
            ProgramPlan::select_unfused(&device, &recorder.program, recorder.input_ids())?.launches(),
            5
        );
    }
    Ok(())
}

#[test]
fn a_run_is_cut_at_256_operations() -> Outcome {
    for (operations, want) in [(256, 1), (257, 2), (1000, 4)] {
        let mut recorder = Recorder::default();
        let x = recorder.input(I32, &[9]);
        (0..operations).fold(x, |x, number| recorder.scalar(BitwiseXorScalar, &x, number * number));
        assert_eq!(launches(&recorder)?, want);
    }
    Ok(())
}

#[test]
fn a_run_is_cut_at_16_tensors() -> Outcome {
    assert_eq!((launches(&parity(15))?, launches(&parity(16))?), (1, 2));
    devices().iter().try_for_each(|device| assert_matches(device, &parity(40)).map(drop))
}

#[cfg(feature = "wgpu")]
#[test]
fn a_wgpu_device_with_the_default_limits_gets_shorter_runs() -> Outcome {
    if let Some(host) = crate::common::wgpu::host(skudo::wgpu::wgpu::Limits::default()) {
        // It binds 8 tensors, so a launch takes in 7 inputs, or 6 and the sum so far.
        assert_eq!(assert_matches(host.device(), &parity(15))?.launches(), 3);
    }
    Ok(())
}

#[test]
fn many_live_intermediates_fuse_if_all_are_used_up() -> Outcome {
    let mut recorder = Recorder::default();
    let x = recorder.input(I32, &[70]);
    let shifts: Vec<_> = (0..30).map(|count| recorder.scalar(BitwiseLeftShiftScalar, &x, count)).collect();
    shifts.into_iter().reduce(|sum, shift| recorder.binary(BitwiseXor, &sum, &shift));
    for device in cpus() {
        assert_eq!(assert_matches(&device, &recorder)?.launches(), 1);
    }
    Ok(())
}

#[test]
fn equal_results_of_one_run_are_all_written() -> Outcome {
    let mut recorder = Recorder::default();
    let x = recorder.input(I32, &[9]);
    (0..3).for_each(|_| drop(recorder.not(&x)));
    assert_eq!(launches(&recorder)?, 1);
    Ok(())
}

#[test]
fn a_smaller_result_has_its_own_launch_if_it_is_kept_or_costly_to_repeat() -> Outcome {
    for (rows, kept, want) in [(3, false, 1), (3, true, 2), (5000, false, 2)] {
        let mut recorder = Recorder::default();
        let (x, row) = (recorder.input(I32, &[rows, 4]), recorder.input(I32, &[4]));
        let inverse = recorder.not(&row);
        recorder.binary(BitwiseXor, &x, &if kept { inverse.read_only() } else { inverse });
        assert_eq!(launches(&recorder)?, want, "with {rows} rows");
    }
    Ok(())
}
