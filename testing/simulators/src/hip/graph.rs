//! Stream capture and graphs.

use super::call;
use crate::boundary::{Out, Status, answer, null_pointer, required};
use crate::machine::{CaptureMode, Handle, Kind};

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamBeginCapture(stream: Handle, mode: u32) -> Status {
    call("hipStreamBeginCapture", |runtime| {
        let stream = runtime.any_stream(stream)?;
        runtime.machine.begin_capture(stream, CaptureMode::from_number(mode)?)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipThreadExchangeStreamCaptureMode(mode: Option<&mut u32>) -> Status {
    call("hipThreadExchangeStreamCaptureMode", |_| CaptureMode::exchange(mode.ok_or_else(null_pointer)?))
}

/// Asking about the default stream fails while a blocking stream is captured, but harms no capture.
#[unsafe(no_mangle)]
pub extern "C" fn hipStreamIsCapturing(stream: Handle, status: Out<u32>) -> Status {
    call("hipStreamIsCapturing", |runtime| {
        let stream = runtime.any_stream(stream)?;
        if runtime.machine.is_held_up_by_capture(stream)? {
            return Err(Kind::CaptureImplicit.quietly());
        }
        answer(status, || Ok(runtime.machine.capture_status(stream)? as u32))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamEndCapture(stream: Handle, graph: Out<Handle>) -> Status {
    call("hipStreamEndCapture", |runtime| {
        // A capture that failed gives a null graph.
        let graph = required(graph)?.write(0);
        *graph = runtime.any_stream(stream).and_then(|stream| runtime.machine.end_capture(stream))?;
        Ok(())
    })
}

/// No node is ever at fault, so the last three arguments go unused.
#[unsafe(no_mangle)]
pub extern "C" fn hipGraphInstantiate(
    executable: Out<Handle>,
    graph: Handle,
    _error_node: *mut Handle,
    _log: *mut u8,
    _log_bytes: usize,
) -> Status {
    call("hipGraphInstantiate", |runtime| {
        let graph = runtime.machine.graphs.get(graph)?.clone();
        answer(executable, || Ok(runtime.machine.executables.insert(graph)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGraphLaunch(executable: Handle, stream: Handle) -> Status {
    call("hipGraphLaunch", |runtime| {
        runtime.stream(stream).and_then(|stream| runtime.machine.launch_graph(executable, stream))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGraphExecDestroy(executable: Handle) -> Status {
    call("hipGraphExecDestroy", |runtime| runtime.machine.executables.remove(executable))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGraphDestroy(graph: Handle) -> Status {
    call("hipGraphDestroy", |runtime| runtime.machine.graphs.remove(graph))
}
