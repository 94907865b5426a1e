//! Allocating, filling and copying device memory. Host memory is always taken to be pageable.

use super::pool::DEFAULT_POOL;
use super::{Out, Status, answer, bytes, call};
use crate::boundary::copy_out;
use crate::machine::{Handle, Work};

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAlloc_v2(address: Out<u64>, len: usize) -> Status {
    call("cuMemAlloc_v2", |driver| {
        let device = driver.healthy_current()?;
        answer(address, || driver.machine.allocate(device, len))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemFree_v2(address: u64) -> Status {
    call("cuMemFree_v2", |driver| {
        let device = driver.current()?;
        driver.destroy(device, |machine| machine.free(device, address))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemAllocAsync(address: Out<u64>, len: usize, stream: Handle) -> Status {
    call("cuMemAllocAsync", |driver| answer(address, || driver.allocate_from(DEFAULT_POOL, len, stream)))
}

/// Only a default stream needs a current context here. `cuda.h` says so, and cudarc relies on it.
#[unsafe(no_mangle)]
pub extern "C" fn cuMemFreeAsync(address: u64, stream: Handle) -> Status {
    call("cuMemFreeAsync", |driver| {
        let stream = driver.any_stream(stream)?;
        let device = driver.machine.stream(stream)?.device;
        driver.machine.free_in_order(stream, address)?;
        driver.pools.give_back(address);
        driver.machine.check_health(device)
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemsetD8Async(to: u64, value: u8, len: usize, stream: Handle) -> Status {
    call("cuMemsetD8Async", |driver| driver.submit(stream, Work::Fill { to, len, value }))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuMemcpyDtoDAsync_v2(to: u64, from: u64, len: usize, stream: Handle) -> Status {
    call("cuMemcpyDtoDAsync_v2", |driver| driver.submit(stream, Work::Copy { to, from, len }))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyHtoDAsync_v2(
    to: u64,
    from: *const u8,
    len: usize,
    stream: Handle,
) -> Status {
    call("cuMemcpyHtoDAsync_v2", |driver| {
        // SAFETY: the caller passes `len` readable bytes.
        let bytes = unsafe { bytes(from, len) }?.to_vec();
        driver.submit(stream, Work::Upload { to, bytes })
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, len: usize, stream: Handle) -> Status {
    call("cuMemcpyDtoHAsync_v2", |driver| {
        let stream = driver.stream(stream)?;
        let bytes = driver.machine.download(stream, from, len)?;
        // SAFETY: the caller gave room for `len` bytes, and cannot point into device memory.
        unsafe { copy_out(to, bytes) }
    })
}
