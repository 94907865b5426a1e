//! Events, without timing.

use super::{Out, Status, answer, call, check_flags};
use crate::machine::Handle;

/// Blocking waits, no timing, and use between processes: none changes the order of work.
const EVENT_FLAGS: u64 = 0b111;

#[unsafe(no_mangle)]
pub extern "C" fn cuEventCreate(event: Out<Handle>, flags: u32) -> Status {
    call("cuEventCreate", |driver| {
        check_flags(flags, EVENT_FLAGS)?;
        let device = driver.healthy_current()?;
        answer(event, || Ok(driver.machine.create_event(device)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventDestroy_v2(event: Handle) -> Status {
    call("cuEventDestroy_v2", |driver| {
        let owner = driver.machine.events.get(event)?.device;
        driver.destroy(owner, |machine| machine.events.remove(event))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventRecord(event: Handle, stream: Handle) -> Status {
    call("cuEventRecord", |driver| {
        let stream = driver.stream(stream)?;
        driver.machine.record_event(event, stream)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> Status {
    call("cuStreamWaitEvent", |driver| {
        check_flags(flags, 0)?;
        let stream = driver.stream(stream)?;
        driver.machine.wait_for_event(stream, event)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventSynchronize(event: Handle) -> Status {
    call("cuEventSynchronize", |driver| driver.machine.synchronize_event(event))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuEventQuery(event: Handle) -> Status {
    call("cuEventQuery", |driver| driver.machine.query_event(event))
}
