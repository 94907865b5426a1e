//! What only a CUDA host has: cudarc's contexts and slices.

mod common;
#[path = "../examples/cuda_graph.rs"]
mod example;

use std::{ptr, sync::Arc, thread};

use common::host::{Host, Outcome, flat_add};
use skudo::{
    Device, DeviceKind, InPlace, Layout, Tensor, TensorMut,
    cuda::{
        self, CudaRef,
        cudarc::driver::{CudaStream, DevicePtr, result},
    },
};

fn on_a_stream(test: impl FnOnce(&Device, &Arc<CudaStream>) -> Outcome) -> Outcome {
    let _turn = Host::turn();
    let Some(Host::Cuda(stream)) = Host::new(DeviceKind::Cuda) else { return Ok(()) };
    test(&cuda::device(stream.clone())?, &stream)
}

#[test]
fn the_example_runs() -> Outcome {
    on_a_stream(|_, _| example::main())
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
fn a_raw_stream_makes_the_same_device() -> Outcome {
    on_a_stream(|device, stream| {
        // SAFETY: the stream is in GPU 0's primary context, and outlives this closure.
        let raw = unsafe { cuda::device_from_raw(0, stream.cu_stream().cast()) }?;
        let mut x = Tensor::from_slice(device, [1], &[4u8])?;
        flat_add(&raw)?.run(InPlace, InPlace, &mut x)?;
        assert_eq!(x.to_vec()?, [8]);
        Ok(())
    })
}

#[test]
fn the_current_context_is_left_alone() -> Outcome {
    on_a_stream(|_, _| {
        let work = || {
            for _ in 0..2 {
                let device: Device = "cuda".parse().unwrap();
                let mut x = Tensor::from_slice(&device, [1], &[4u8]).unwrap();
                flat_add(&device).unwrap().run(InPlace, InPlace, &mut x).unwrap();
                assert_eq!(x.to_vec().unwrap(), [8]);
            }
            assert_eq!(result::ctx::get_current().unwrap(), None);
        };
        thread::scope(|scope| drop(scope.spawn(work)));
        Ok(())
    })
}

#[test]
fn what_nothing_would_order_is_refused() -> Outcome {
    on_a_stream(|_, stream| {
        assert!(
            cuda::device(stream.context().per_thread_stream())
                .unwrap_err()
                .to_string()
                .contains("per-thread")
        );
        let (ours, elsewhere) =
            (stream.clone_htod(&[0u8])?, stream.context().default_stream().clone_htod(&[0u8])?);
        assert!(CudaRef::new(&elsewhere, stream).unwrap_err().to_string().contains("another stream"));
        let lend = || CudaRef::new(&ours, stream).map(drop).unwrap_err().to_string();
        let host = Host::Cuda(stream.clone());
        host.capture(|| lend().contains("being captured").then_some(()).ok_or_else(|| lend().into()))
            .map(drop)
    })
}
