//! Stream capture and graphs.

use super::{Out, Status, answer, call, check_flags, null_pointer, required};
use crate::machine::{CaptureMode, Handle};

/// Freeing on launch, and node priorities. A relaunch here always replaces the graph's allocations.
const INSTANTIATE_FLAGS: u64 = 0b1001;

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamBeginCapture_v2(stream: Handle, mode: u32) -> Status {
    call("cuStreamBeginCapture_v2", |driver| {
        let mode = CaptureMode::from_number(mode)?;
        let stream = driver.stream(stream)?;
        driver.machine.begin_capture(stream, mode)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuThreadExchangeStreamCaptureMode(mode: Option<&mut u32>) -> Status {
    call("cuThreadExchangeStreamCaptureMode", |_| CaptureMode::exchange(mode.ok_or_else(null_pointer)?))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamIsCapturing(stream: Handle, status: Out<u32>) -> Status {
    call("cuStreamIsCapturing", |driver| {
        let stream = driver.stream(stream)?;
        answer(status, || Ok(driver.machine.capture_status(stream)? as u32))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Status {
    call("cuStreamEndCapture", |driver| {
        // A capture that failed gives a null graph.
        let graph = required(graph)?.write(0);
        let stream = driver.stream(stream)?;
        *graph = driver.machine.end_capture(stream)?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, flags: u64) -> Status {
    call("cuGraphInstantiateWithFlags", |driver| {
        check_flags(flags, INSTANTIATE_FLAGS)?;
        driver.healthy_current()?;
        let graph = driver.machine.graphs.get(graph)?.clone();
        answer(executable, || Ok(driver.machine.executables.insert(graph)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphUpload(executable: Handle, stream: Handle) -> Status {
    call("cuGraphUpload", |driver| {
        driver.stream(stream)?;
        driver.machine.executables.get(executable).map(drop)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphLaunch(executable: Handle, stream: Handle) -> Status {
    call("cuGraphLaunch", |driver| {
        let stream = driver.stream(stream)?;
        driver.machine.launch_graph(executable, stream)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphExecDestroy(executable: Handle) -> Status {
    call("cuGraphExecDestroy", |driver| driver.machine.executables.remove(executable))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuGraphDestroy(graph: Handle) -> Status {
    call("cuGraphDestroy", |driver| driver.machine.graphs.remove(graph))
}
