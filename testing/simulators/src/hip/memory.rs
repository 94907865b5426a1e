//! Allocating, filling and copying device memory. Host memory is always taken to be pageable.

use super::call;
use super::runtime::CURRENT_DEVICE;
use crate::boundary::{Out, Status, answer, bytes, copy_out};
use crate::machine::{Handle, Kind, Work};

// From `hipMemcpyKind`.
pub const HOST_TO_DEVICE: u32 = 1;
pub const DEVICE_TO_HOST: u32 = 2;
const DEVICE_TO_DEVICE: u32 = 3;

#[unsafe(no_mangle)]
pub extern "C" fn hipMalloc(address: Out<u64>, len: usize) -> Status {
    call("hipMalloc", |runtime| {
        let device = runtime.healthy_current()?;
        answer(address, || if len == 0 { Ok(0) } else { runtime.machine.allocate(device, len) })
    })
}

/// Waits for the whole device first, as AMD documents. After a fault the call fails but the memory
/// still goes, so that the counters show only what the caller forgot.
#[unsafe(no_mangle)]
pub extern "C" fn hipFree(address: u64) -> Status {
    call("hipFree", |runtime| {
        let device = CURRENT_DEVICE.get();
        if address != 0 {
            runtime.machine.ledger.add("hidden_waits", 1);
            runtime.machine.drain(device);
        }
        runtime.machine.free(device, address)?;
        runtime.machine.check_health(device)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipMemsetAsync(to: u64, value: i32, len: usize, stream: Handle) -> Status {
    call("hipMemsetAsync", |runtime| runtime.submit(stream, Work::Fill { to, len, value: value as u8 }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipMemcpyAsync(
    to: *mut u8,
    from: *const u8,
    len: usize,
    kind: u32,
    stream: Handle,
) -> Status {
    let (device_to, device_from) = (to.addr() as u64, from.addr() as u64);
    call("hipMemcpyAsync", |runtime| match kind {
        HOST_TO_DEVICE => {
            // SAFETY: the caller passes `len` readable bytes.
            let bytes = unsafe { bytes(from, len) }?.to_vec();
            runtime.submit(stream, Work::Upload { to: device_to, bytes })
        }
        DEVICE_TO_HOST => {
            let stream = runtime.stream(stream)?;
            // SAFETY: the caller gave room for `len` bytes, and cannot point into device memory.
            unsafe { copy_out(to, runtime.machine.download(stream, device_from, len)?) }
        }
        DEVICE_TO_DEVICE => runtime.submit(stream, Work::Copy { to: device_to, from: device_from, len }),
        _ => Err(Kind::NotSupported.because(format!("copies of kind {kind} are not simulated"))),
    })
}
