//! Runs inside a CUDA host: on its stream, on its slices, and in a graph that it captures and replays.
//!
//! `cargo run --features cudarc --example cuda_graph`

use std::error::Error;

use skudo::{
    BinaryKind, BinaryPlan, InPlace, Layout, Tensor,
    cuda::{
        self, CudaMut, CudaRef,
        cudarc::driver::{
            CudaContext,
            sys::{CUgraphInstantiate_flags, CUstreamCaptureMode},
        },
    },
};

pub(crate) fn main() -> Result<(), Box<dyn Error>> {
    // cudarc panics without a driver, so ask skudo first.
    "cuda".parse::<skudo::Device>()?;

    // What the host already has.
    let stream = CudaContext::new(0)?.new_stream()?;
    let mut activations = stream.clone_htod(&[1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0])?;
    let bias = stream.clone_htod(&[10.0f32, 20.0, 30.0])?;

    let device = cuda::device(stream.clone())?;
    let (matrix, row) = (Layout::contiguous([2, 3]), Layout::contiguous([1, 3]));
    let add = BinaryPlan::<f32, 2>::select(&device, BinaryKind::Add, [matrix, row, matrix])?;
    let scale = BinaryPlan::<f32, 2>::select(&device, BinaryKind::Mul, [matrix, Layout::scalar(), matrix])?;
    // A number would be fixed in the graph. A tensor of one element can change between replays.
    let mut factor = Tensor::<f32, 2>::zeros(&device, [1, 1])?;

    // Slices are lent before the capture, and given back after it.
    let (mut x, bias) = (CudaMut::new(&mut activations, &stream)?, CudaRef::new(&bias, &stream)?);
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    add.run(InPlace, bias.view(row, 0)?, x.view_mut(matrix, 0)?)?;
    scale.run(InPlace, &factor, x.view_mut(matrix, 0)?)?;
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    let graph = stream.end_capture(flags)?.ok_or("nothing was captured")?;

    for value in [2.0, 0.5] {
        factor.copy_from_slice(&[value])?;
        graph.launch()?;
    }
    drop((x, bias));

    let result = stream.clone_dtoh(&activations)?;
    println!("{result:?}");
    assert_eq!(result, [16.0, 32.0, 48.0, 19.0, 35.0, 51.0]);
    Ok(())
}
