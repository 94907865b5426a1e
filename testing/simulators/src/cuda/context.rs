//! Primary contexts, and which one is current.

use super::{Out, Status, answer, call};
use crate::machine::{Handle, Kind};

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRetain(context: Out<Handle>, device: i32) -> Status {
    call("cuDevicePrimaryCtxRetain", |driver| {
        let device = driver.machine.device(device)?;
        answer(context, || {
            driver.contexts[device].retained += 1;
            Ok(driver.contexts[device].handle)
        })
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuDevicePrimaryCtxRelease_v2(device: i32) -> Status {
    call("cuDevicePrimaryCtxRelease_v2", |driver| {
        let device = driver.machine.device(device)?;
        let context = &mut driver.contexts[device];
        let unheld = || Kind::InvalidContext.because("the context is not retained");
        context.retained = context.retained.checked_sub(1).ok_or_else(unheld)?;
        if context.retained == 0 {
            driver.machine.shut_down(device);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetCurrent(context: Out<Handle>) -> Status {
    call("cuCtxGetCurrent", |driver| {
        let device = driver.stack().last().copied();
        answer(context, || Ok(device.map_or(0, |device| driver.contexts[device].handle)))
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxGetDevice(device: Out<i32>) -> Status {
    call("cuCtxGetDevice", |driver| answer(device, || Ok(driver.current()? as i32)))
}

/// Replaces the top of the stack. A null context only pops it.
#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSetCurrent(context: Handle) -> Status {
    call("cuCtxSetCurrent", |driver| {
        let device = (context != 0).then(|| driver.device_of_context(context)).transpose()?;
        driver.stack().pop();
        driver.stack().extend(device);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxPushCurrent_v2(context: Handle) -> Status {
    call("cuCtxPushCurrent_v2", |driver| {
        let device = driver.device_of_context(context)?;
        driver.stack().push(device);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxPopCurrent_v2(context: Out<Handle>) -> Status {
    call("cuCtxPopCurrent_v2", |driver| {
        let device = driver.stack().pop().ok_or_else(|| Kind::InvalidContext.because("no context to pop"))?;
        if let Some(context) = context {
            context.write(driver.contexts[device].handle);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn cuCtxSynchronize() -> Status {
    call("cuCtxSynchronize", |driver| {
        let device = driver.current()?;
        driver.machine.synchronize_device(device)
    })
}
