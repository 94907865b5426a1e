//! Starting the driver, and asking about devices.

use super::{Out, Status, answer, call, check_flags, early_call, null_pointer};
use crate::machine::launch::{MAX_BLOCK, MAX_GRID, MAX_SHARED_BYTES, MAX_THREADS};
use crate::machine::{DEVICE_BYTES, Kind};

// From `CUdevice_attribute`.
const MAX_THREADS_PER_BLOCK: usize = 1;
const MAX_BLOCK_DIM_X: usize = 2;
const MAX_BLOCK_DIM_Z: usize = 4;
const MAX_GRID_DIM_X: usize = 5;
const MAX_GRID_DIM_Z: usize = 7;
const MAX_SHARED_MEMORY_PER_BLOCK: usize = 8;
const WARP_SIZE: usize = 10;
const MULTIPROCESSOR_COUNT: usize = 16;
const L2_CACHE_SIZE: usize = 38;
const MAX_THREADS_PER_MULTIPROCESSOR: usize = 39;
const UNIFIED_ADDRESSING: usize = 41;
const COMPUTE_CAPABILITY_MAJOR: usize = 75;
const COMPUTE_CAPABILITY_MINOR: usize = 76;
const MEMORY_POOLS_SUPPORTED: usize = 115;

#[unsafe(no_mangle)]
pub extern "C" fn cuInit(flags: u32) -> Status {
    early_call("cuInit", |driver| {
        check_flags(flags, 0)?;
        driver.initialized = !driver.contexts.is_empty();
        if driver.initialized { Ok(()) } else { Err(Kind::NoDevice.quietly()) }
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDriverGetVersion(version: Out<u32>) -> Status {
    early_call("cuDriverGetVersion", |driver| answer(version, || Ok(driver.version)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetCount(count: Out<i32>) -> Status {
    call("cuDeviceGetCount", |driver| answer(count, || Ok(driver.contexts.len() as i32)))
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Status {
    call("cuDeviceGet", |driver| answer(device, || driver.machine.device(ordinal).map(|_| ordinal)))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuDeviceGetName(name: *mut u8, capacity: i32, device: i32) -> Status {
    call("cuDeviceGetName", |driver| {
        driver.machine.device(device)?;
        if name.is_null() || capacity <= 0 {
            return Err(null_pointer());
        }
        let mut text = format!("Simulated GPU (sm_{})", driver.sm).into_bytes();
        text.truncate(capacity as usize - 1);
        text.push(0);
        // SAFETY: the caller gave room for `capacity` bytes, and `text` is no longer.
        unsafe { name.copy_from_nonoverlapping(text.as_ptr(), text.len()) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: i32) -> Status {
    call("cuDeviceTotalMem_v2", |driver| {
        answer(bytes, || driver.machine.device(device).map(|_| DEVICE_BYTES))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDeviceGetAttribute(value: Out<u32>, attribute: u32, device: i32) -> Status {
    call("cuDeviceGetAttribute", |driver| {
        driver.machine.device(device)?;
        let known = match attribute as usize {
            MAX_THREADS_PER_BLOCK => MAX_THREADS,
            axis @ MAX_BLOCK_DIM_X..=MAX_BLOCK_DIM_Z => MAX_BLOCK[axis - MAX_BLOCK_DIM_X],
            axis @ MAX_GRID_DIM_X..=MAX_GRID_DIM_Z => MAX_GRID[axis - MAX_GRID_DIM_X],
            MAX_SHARED_MEMORY_PER_BLOCK => MAX_SHARED_BYTES,
            WARP_SIZE => 32,
            MULTIPROCESSOR_COUNT => 4,
            L2_CACHE_SIZE => 4 << 20,
            MAX_THREADS_PER_MULTIPROCESSOR => 2048,
            UNIFIED_ADDRESSING => 1,
            COMPUTE_CAPABILITY_MAJOR => driver.sm / 10,
            COMPUTE_CAPABILITY_MINOR => driver.sm % 10,
            MEMORY_POOLS_SUPPORTED => driver.machine.has_pools.into(),
            _ => return Err(Kind::InvalidValue.because(format!("attribute {attribute} is not simulated"))),
        };
        answer(value, || Ok(known))
    })
}
