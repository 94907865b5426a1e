//! CUDA inside a host, and cases that have broken other libraries. These run on any driver.

mod common;
#[path = "../examples/cuda_graph.rs"]
mod example;

use std::{error::Error, ptr, sync::Arc, thread};

use skudo::{
    BinaryKind::*,
    BinaryPlan, Device, InPlace, Layout, Tensor, TensorMut, bf16,
    cuda::{
        self, CudaRef,
        cudarc::driver::{
            CudaContext, CudaGraph, CudaStream, DevicePtr, result,
            sys::{CUgraphInstantiate_flags, CUstreamCaptureMode},
        },
    },
};

type Outcome = Result<(), Box<dyn Error>>;

/// Runs a test on a stream of its own.
fn on_a_stream(test: impl FnOnce(&Device, &Arc<CudaStream>) -> Outcome) -> Outcome {
    // Making a stream waits for the whole context, which would spoil another test's capture.
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let Some(_) = common::present("cuda", "cuda".parse::<Device>()) else { return Ok(()) };
    let stream = CudaContext::new(0)?.new_stream()?;
    test(&cuda::device(stream.clone())?, &stream)
}

fn capture(stream: &Arc<CudaStream>, work: impl FnOnce() -> Outcome) -> Result<CudaGraph, Box<dyn Error>> {
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
    work()?;
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    Ok(stream.end_capture(flags)?.ok_or("nothing was captured")?)
}

fn flat_add<T: skudo::Element>(device: &Device) -> skudo::Result<BinaryPlan<T, 1>> {
    BinaryPlan::select(device, Add, [Layout::contiguous([0]); 3])
}

#[test]
fn the_example_runs() -> Outcome {
    on_a_stream(|_, _| example::main())
}

#[test]
fn more_rows_than_a_grid_is_tall() -> Outcome {
    on_a_stream(|device, _| {
        let values: Vec<_> = (0..262_144 * 64).map(|i| (i / 64) as f32).collect();
        let mut x = Tensor::from_slice(device, [262_144, 64], &values)?;
        let row = Tensor::from_slice(device, [1, 64], &std::array::from_fn::<_, 64, _>(|i| i as f32))?;
        BinaryPlan::select(device, Add, [x.layout(), row.layout(), x.layout()])?
            .run(InPlace, &row, &mut x)?;
        assert!(x.to_vec()?.iter().enumerate().all(|(i, &sum)| sum == (i / 64 + i % 64) as f32));
        Ok(())
    })
}

#[test]
fn a_view_that_starts_one_element_into_its_buffer() -> Outcome {
    fn check<T: skudo::Element + From<u8>>(device: &Device) -> Outcome {
        let x = Tensor::from_slice(device, [101], &(0..=100).map(T::from).collect::<Vec<_>>())?;
        let (mut y, layout) = (Tensor::zeros(device, [100])?, Layout::contiguous([100]));
        flat_add(device)?.run(x.strided(layout, 1)?, x.strided(layout, 0)?, &mut y)?;
        assert_eq!(y.to_vec()?, (0..100).map(|i| T::from(2 * i + 1)).collect::<Vec<_>>());
        Ok(())
    }
    on_a_stream(|device, _| check::<f32>(device).and(check::<bf16>(device)))
}

#[test]
fn a_row_broadcast_over_a_square_of_rank_four() -> Outcome {
    on_a_stream(|device, _| {
        for side in [64, 67] {
            let row = Tensor::from_slice(device, [1, 1, 1, side], &(0..side as i32).collect::<Vec<_>>())?;
            let mut x = Tensor::from_slice(device, [1, 1, side, side], &vec![1000; side * side])?;
            BinaryPlan::select(device, Sub, [row.layout(), x.layout(), x.layout()])?
                .run(&row, InPlace, &mut x)?;
            assert_eq!(x.to_vec()?, (0..side * side).map(|i| (i % side) as i32 - 1000).collect::<Vec<_>>());
        }
        Ok(())
    })
}

#[test]
fn a_tensor_may_be_dropped_while_its_work_is_queued() -> Outcome {
    on_a_stream(|device, _| {
        let (ones, mut sums) =
            (Tensor::from_slice(device, [5000], &[1; 5000])?, Tensor::zeros(device, [5000])?);
        flat_add::<i32>(device)?.run(&ones, &ones, &mut sums)?;
        drop(ones);
        let _may_reuse_the_memory = Tensor::<i32, 1>::zeros(device, [5000])?;
        assert_eq!(sums.to_vec()?, [2; 5000]);
        Ok(())
    })
}

#[test]
fn a_graph_outlives_its_plan_and_a_tensor_outlives_its_graph() -> Outcome {
    on_a_stream(|device, stream| {
        let (plan, mut x) = (flat_add::<i32>(device)?, Tensor::from_slice(device, [3], &[1, 2, 3])?);
        let graph = capture(stream, || Ok(plan.run(InPlace, InPlace, &mut x)?))?;
        drop(plan);
        assert_eq!(x.to_vec()?, [1, 2, 3]);
        graph.launch()?;
        graph.launch()?;
        drop(graph);
        assert_eq!(x.to_vec()?, [4, 8, 12]);
        drop(x);
        Ok(device.synchronize()?)
    })
}

#[test]
fn what_a_graph_cannot_hold_is_refused_or_put_off_and_the_capture_survives() -> Outcome {
    on_a_stream(|device, stream| {
        let (plan, mut x) = (flat_add::<i32>(device)?, Tensor::from_slice(device, [1], &[5])?);
        let (spare, slice) = (Tensor::<i32, 1>::zeros(device, [9])?, stream.clone_htod(&[0u8])?);
        let elsewhere = Tensor::<i32, 1>::zeros(&cuda::device(stream.context().new_stream()?)?, [9])?;
        let graph = capture(stream, || {
            let unloaded =
                BinaryPlan::<u64, 1>::select(device, BitwiseXor, [Layout::contiguous([1]); 3]).map(drop);
            for refused in [
                unloaded,
                CudaRef::new(&slice, stream).map(drop),
                x.to_vec().map(drop),
                device.synchronize(),
                Tensor::<u8, 1>::zeros(device, [1]).map(drop),
            ] {
                assert!(refused.unwrap_err().to_string().contains("being captured"));
            }
            drop((spare, elsewhere));
            Ok(plan.run(InPlace, InPlace, &mut x)?)
        })?;
        graph.launch()?;
        assert_eq!(x.to_vec()?, [10]);
        Ok(())
    })
}

#[test]
fn a_raw_pointer_becomes_a_view() -> Outcome {
    on_a_stream(|device, stream| {
        let slice = stream.clone_htod(&[1u16, 2, 3])?;
        let (address, in_use) = slice.device_ptr(stream);
        // SAFETY: the slice has three elements, is on this stream, and is not otherwise used meanwhile.
        let view = |address: u64| unsafe {
            TensorMut::<u16, 1>::from_raw_parts(
                device.space(),
                ptr::without_provenance_mut(address as usize),
                3,
                Layout::contiguous([2]),
                1,
            )
        };
        flat_add(device)?.run(InPlace, InPlace, view(address)?)?;
        assert!(view(address + 1).unwrap_err().to_string().contains("multiple of 2"));
        drop(in_use);
        assert_eq!(stream.clone_dtoh(&slice)?, [1, 4, 6]);
        Ok(())
    })
}

#[test]
fn any_thread_may_call_and_its_current_context_is_left_alone() -> Outcome {
    on_a_stream(|device, _| {
        let plan = flat_add::<i64>(device)?;
        let work = |value: i64| {
            "cuda".parse::<Device>().unwrap();
            let mut x = Tensor::from_slice(device, [700], &[value; 700]).unwrap();
            plan.run(InPlace, InPlace, &mut x).unwrap();
            assert_eq!(x.to_vec().unwrap(), [2 * value; 700]);
            drop(x);
            assert_eq!(result::ctx::get_current().unwrap(), None);
        };
        thread::scope(|scope| (0..8).for_each(|value| drop(scope.spawn(move || work(value)))));
        Ok(())
    })
}

#[test]
fn tensors_from_another_device_or_stream_are_refused() -> Outcome {
    on_a_stream(|device, stream| {
        let (plan, mut out) = (flat_add::<u8>(device)?, Tensor::zeros(device, [1])?);
        let message = |outcome: skudo::Result<()>| outcome.unwrap_err().to_string();
        assert!(message(plan.run(&[1], InPlace, &mut out)).contains("planned on cuda:0, but a is on cpu"));
        assert!(message(flat_add(&Device::cpu())?.run(&out, &[1], &mut [0])).contains("a is on cuda:0"));
        let on_default_stream = Tensor::zeros(&"cuda".parse::<Device>()?, [1])?;
        assert!(message(plan.run(InPlace, &on_default_stream, &mut out)).contains("b belongs to another"));
        assert!(message(cuda::device(stream.context().per_thread_stream()).map(drop)).contains("per-thread"));

        // Devices made from one stream share their tensors.
        flat_add(&cuda::device(stream.clone())?)?.run(InPlace, InPlace, &mut out)?;
        assert_eq!(out.to_vec()?, [0]);
        Ok(())
    })
}

#[test]
fn each_gpu_has_its_own_tensors() -> Outcome {
    on_a_stream(|first, stream| {
        let Some(second) = common::present("a second GPU", "cuda:1".parse::<Device>()) else { return Ok(()) };
        let (mut x, mut y) =
            (Tensor::from_slice(first, [1], &[1.0])?, Tensor::from_slice(&second, [1], &[5.0])?);
        flat_add::<f32>(&second)?.run(InPlace, InPlace, &mut y)?;
        flat_add::<f32>(first)?.run(InPlace, InPlace, &mut x)?;
        assert!(
            flat_add(first)?.run(&y, InPlace, &mut x).unwrap_err().to_string().contains("a is on cuda:1")
        );
        assert_eq!([x.to_vec()?, y.to_vec()?], [[2.0], [10.0]]);

        let elsewhere = CudaContext::new(1)?.default_stream().clone_htod(&[0u8])?;
        assert!(CudaRef::new(&elsewhere, stream).unwrap_err().to_string().contains("cuda:1"));
        Ok(())
    })
}
