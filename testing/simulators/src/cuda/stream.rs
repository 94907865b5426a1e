//! Making, waiting for and destroying streams.

use super::{Out, Status, answer, call};
use crate::machine::{Handle, StreamKind};

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamCreate(stream: Out<Handle>, flags: u32) -> Status {
    call("cuStreamCreate", |driver| {
        let kind = StreamKind::from_flags(flags)?;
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
        driver.pools.trim();
        driver.machine.synchronize_stream(stream)
    })
}
