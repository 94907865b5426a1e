//! Each fault of a wgpu device is an error that names its cause, and never a panic.

mod common;

use std::fmt::Debug;

use common::{
    present,
    process::in_a_process_after,
    wgpu::{buffer, handles, host, lend},
};
use skudo::{
    BinaryKind, BinaryPlan, DType, Device, Error, InPlace, Layout, Result, Tensor,
    wgpu::{
        Context,
        wgpu::{BufferUsages, Limits},
    },
};

const FOUR: [usize; 1] = [4];

#[track_caller]
fn assert_refused<T: Debug>(outcome: Result<T>, cause: &str) {
    let message = outcome.unwrap_err().to_string();
    assert!(message.contains(cause), "want `{cause}` in: {message}");
}

fn add(host: &Context) -> Result<BinaryPlan<f32, 1>> {
    BinaryPlan::select(host.device(), BinaryKind::Add, [Layout::contiguous(FOUR); 3])
}

#[test]
fn no_adapter() {
    // skudo is built without wgpu's OpenGL backend.
    if in_a_process_after("export WGPU_BACKEND=gl") {
        assert_refused("wgpu".parse::<Device>(), "found no adapter");
        assert!(Device::best().is_ok());
    }
}

#[test]
fn no_such_ordinal() {
    if present("wgpu", Context::open(0)).is_some() {
        assert_refused("wgpu:99".parse::<Device>(), "numbered");
    }
}

#[test]
fn a_missing_feature() {
    let Some(host) = host(Limits::default()) else { return };
    assert_refused(host.device().sku(BinaryKind::Add, DType::F64), "SHADER_F64");
    assert_refused(host.device().sku(BinaryKind::Add, DType::U64), "SHADER_INT64");
}

#[test]
fn limits_that_no_kernel_fits() {
    let Some((device, queue)) = handles(Limits::downlevel_defaults()) else { return };
    assert_refused(Context::new(&device, &queue), "max_storage_buffers_per_shader_stage is 4");
}

#[test]
fn a_buffer_without_a_usage() -> Result<()> {
    let Some(host) = host(Limits::default()) else { return Ok(()) };
    assert_refused(host.lend(&buffer(&host, &[0f32; 8], BufferUsages::VERTEX)), "BufferUsages::STORAGE");

    let (lent, four) =
        (host.lend(&buffer(&host, &[0f32; 8], BufferUsages::STORAGE))?, Layout::contiguous(FOUR));
    assert_refused(lent.read(0..4), "BufferUsages::COPY_SRC");
    assert_refused(add(&host)?.run(lent.view(four, 1)?, InPlace, lent.view_mut(four, 0)?), "overlaps");
    add(&host)?.run(lent.view(four, 4)?, lent.view(four, 0)?, lent.view_mut(four, 0)?)
}

#[test]
fn a_buffer_tensor_or_queue_of_another_device() -> Result<()> {
    let (Some(host), Some(other)) = (host(Limits::default()), host(Limits::default())) else { return Ok(()) };
    assert_refused(host.lend(&buffer(&other, &[0f32; 4], BufferUsages::STORAGE)), "doesn't match");
    assert_refused(Context::new(host.handles().0, other.handles().1), "another device");
    assert_refused(
        add(&host)?.run(InPlace, InPlace, &mut Tensor::zeros(other.device(), FOUR)?),
        "belongs to another",
    );
    Ok(())
}

#[test]
fn a_destroyed_buffer() -> Result<()> {
    let Some(host) = host(Limits::default()) else { return Ok(()) };
    let (buffer, plan) = (buffer(&host, &[0f32; 4], BufferUsages::STORAGE), add(&host)?);
    let lent = host.lend(&buffer)?;
    let run = || plan.run(InPlace, InPlace, lent.view_mut(Layout::contiguous(FOUR), 0)?);
    let recording = host.record(run)?;
    buffer.destroy();
    assert_refused(run(), "destroyed");
    assert_refused(recording.submit(), "destroyed");
    Ok(())
}

#[test]
fn a_size_past_a_limit_or_a_buffer() {
    let Some(host) = host(Limits::default()) else { return };
    assert_refused(Tensor::<u8, 1>::zeros(host.device(), [(256 << 20) + 1]), "max_buffer_size of 268435456");
    let lent = lend(&host, &[0f32; 4]);
    assert_refused(lent.view::<f32, 1>(Layout::contiguous(FOUR), 1), "holds only 4");
    assert_refused(lent.read(0..usize::MAX), "0..16");
}

/// A software adapter's memory is the process's, so a limit on that makes it run out.
#[test]
#[cfg(target_os = "linux")]
fn out_of_memory() {
    let Some(device) = present("wgpu", "wgpu".parse::<Device>()) else { return };
    if !device.description().contains("software adapter") {
        return eprintln!("skipping a test that needs a software adapter");
    }
    if in_a_process_after("ulimit -v 16000000") {
        let tensors: Result<Vec<_>> = (0..32).map(|_| Tensor::<u8, 1>::zeros(&device, [1 << 30])).collect();
        // Newer versions of lavapipe accept them all.
        let Some(error) = present("a driver that runs out of memory", tensors.err().ok_or("32 GiB fitted"))
        else {
            return;
        };
        assert!(matches!(error, Error::OutOfMemory { bytes: 0x4000_0000, .. }), "{error}");
        assert_eq!(Tensor::<u8, 1>::from_slice(&device, [1], &[7]).unwrap().to_vec().unwrap(), [7]);
    }
}

#[test]
fn a_lost_device() -> Result<()> {
    let Some(host) = host(Limits::default()) else { return Ok(()) };
    let (plan, mut x) = (add(&host)?, Tensor::<f32, 1>::zeros(host.device(), FOUR)?);
    let recording = host.record(|| plan.run(InPlace, InPlace, &mut x))?;
    host.handles().0.destroy();
    assert_refused(plan.run(InPlace, InPlace, &mut x), "lost");
    assert_refused(recording.submit(), "lost");
    assert_refused(x.to_vec(), "lost");
    assert_refused(x.copy_from_slice(&[0.0; 4]), "lost");
    assert_refused(Tensor::<f32, 1>::zeros(host.device(), FOUR), "lost");
    assert_refused(host.device().synchronize(), "lost");
    assert_refused(Context::new(host.handles().0, host.handles().1), "lost");
    Ok(())
}

#[test]
fn a_copy_or_a_second_recording_during_a_recording() -> Result<()> {
    let Some(host) = host(Limits::default()) else { return Ok(()) };
    let mut x = Tensor::<f32, 1>::zeros(host.device(), FOUR)?;
    assert_refused(host.record(|| x.to_vec().map(drop)), "being recorded");
    assert_refused(host.record(|| x.copy_from_slice(&[1.0; 4])), "being recorded");
    assert_refused(host.record(|| host.record(|| Ok(())).map(drop)), "already");
    assert_eq!(x.to_vec()?, [0.0; 4]);
    Ok(())
}
