//! Making, waiting for and destroying streams.

use super::{Out, Status, answer, call, check_flags};
use crate::machine::{Handle, StreamKind};

const NON_BLOCKING: u32 = 1;

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Status {
    call("cuStreamCreate", |driver| {
        check_flags(flags, NON_BLOCKING.into())?;
        let kind = if flags == NON_BLOCKING { StreamKind::NonBlocking } else { StreamKind::Blocking };
        let device = driver.healthy_current()?;
        answer(stream, || Ok(driver.machine.create_stream(device, kind)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamDestroy_v2(stream: Handle) -> Status {
    call("cuStreamDestroy_v2", |driver| {
        let owner = driver.machine.stream(stream)?.device;
        driver.destroy(owner, |machine| machine.destroy_stream(stream))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamSynchronize(stream: Handle) -> Status {
    call("cuStreamSynchronize", |driver| {
        let stream = driver.stream(stream)?;
        driver.machine.synchronize_stream(stream)
    })
}
