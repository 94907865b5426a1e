//! Making, waiting for and destroying streams. Only queueing work needs a stream's device to be current.

use super::call;
use crate::boundary::{Out, Status, answer};
use crate::machine::{Handle, StreamKind};

fn create(name: &'static str, stream: Out<Handle>, flags: u32) -> Status {
    call(name, |runtime| {
        let (device, kind) = (runtime.healthy_current()?, StreamKind::from_flags(flags)?);
        answer(stream, || Ok(runtime.machine.create_stream(device, kind)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamCreate(stream: Out<Handle>) -> Status {
    create("hipStreamCreate", stream, 0)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamCreateWithFlags(stream: Out<Handle>, flags: u32) -> Status {
    create("hipStreamCreateWithFlags", stream, flags)
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamDestroy(stream: Handle) -> Status {
    call("hipStreamDestroy", |runtime| runtime.machine.destroy_stream(stream))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipStreamSynchronize(stream: Handle) -> Status {
    call("hipStreamSynchronize", |runtime| {
        runtime.any_stream(stream).and_then(|stream| runtime.machine.synchronize_stream(stream))
    })
}
