//! Asking about devices, and choosing one.

use super::runtime::CURRENT_DEVICE;
use super::{call, deviceless_call};
use crate::boundary::{Out, Status, answer, required};

/// ROCm 6.3.
const VERSION: i32 = 60_342_134;

// The layout of `hipDeviceProp_tR0600`.
const PROPERTIES_BYTES: usize = 1472;
const NAME_AT: usize = 0;
pub const ARCH_AT: usize = 1160;
const TEXT_BYTES: usize = 256;

#[unsafe(no_mangle)]
pub extern "C" fn hipRuntimeGetVersion(version: Out<i32>) -> Status {
    deviceless_call("hipRuntimeGetVersion", |_| answer(version, || Ok(VERSION)))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetDeviceCount(count: Out<i32>) -> Status {
    deviceless_call("hipGetDeviceCount", |runtime| {
        required(count)?.write(runtime.machine.device_count() as i32);
        runtime.check_has_device()
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn hipGetDevice(device: Out<i32>) -> Status {
    call("hipGetDevice", |_| answer(device, || Ok(CURRENT_DEVICE.get() as i32)))
}

#[unsafe(no_mangle)]
pub extern "C" fn hipSetDevice(device: i32) -> Status {
    call("hipSetDevice", |runtime| runtime.machine.device(device).map(|device| CURRENT_DEVICE.set(device)))
}

/// Every field but the name and the architecture is 0.
#[unsafe(no_mangle)]
pub extern "C" fn hipGetDevicePropertiesR0600(
    properties: Out<[u8; PROPERTIES_BYTES]>,
    device: i32,
) -> Status {
    call("hipGetDevicePropertiesR0600", |runtime| {
        runtime.machine.device(device)?;
        let properties = required(properties)?.write([0; PROPERTIES_BYTES]);
        for (at, text) in [(NAME_AT, "Simulated AMD GPU"), (ARCH_AT, &runtime.target.0)] {
            let len = text.len().min(TEXT_BYTES - 1);
            properties[at..][..len].copy_from_slice(&text.as_bytes()[..len]);
        }
        Ok(())
    })
}
