//! Loading and launching kernels.

use std::ffi::c_char;
use std::sync::Arc;

use super::{Out, Status, answer, call, cubin, required, text};
use crate::boundary::{copy_arguments, elf};
use crate::machine::launch::check_shared_bytes;
use crate::machine::{Handle, Kernel, Kind, Launch, Module, Work};
use crate::ptx;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleLoadData(module: Out<Handle>, image: *const u8) -> Status {
    call("cuModuleLoadData", |driver| {
        let device = driver.healthy_current()?;
        let module = required(module)?;
        // SAFETY: the image is a C string or an ELF file.
        let (counter, kernel) = if let Some(header) = unsafe { elf::header(image) } {
            cubin::check(header, driver.sm)?;
            ("cubin_loads", None)
        } else {
            // SAFETY: any other image is a C string.
            let program = ptx::parse(unsafe { text(image.cast()) }?, driver.sm)?;
            ("ptx_loads", Some(Arc::new(program) as Arc<dyn Kernel>))
        };
        driver.machine.ledger.add(counter, 1);
        module.write(driver.machine.modules.insert(Module { device, kernel }));
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleGetFunction(
    function: Out<Handle>,
    module: Handle,
    name: *const c_char,
) -> Status {
    call("cuModuleGetFunction", |driver| {
        // SAFETY: the caller passes a C string.
        let name = unsafe { text(name) }?;
        let owner = driver.machine.modules.get(module)?.device;
        driver.check_current(owner)?;
        driver.machine.check_health(owner)?;
        answer(function, || driver.machine.find_function(module, name))
    })
}

/// Launches that are already queued still run.
#[unsafe(no_mangle)]
pub extern "C" fn cuModuleUnload(module: Handle) -> Status {
    call("cuModuleUnload", |driver| {
        let owner = driver.machine.modules.get(module)?.device;
        driver.destroy(owner, |machine| machine.modules.remove(module))
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuLaunchKernel(
    function: Handle,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_bytes: u32,
    stream: Handle,
    parameters: *const *const u8,
    extra: *const *const u8,
) -> Status {
    call("cuLaunchKernel", |driver| {
        if !extra.is_null() {
            return Err(Kind::NotSupported.because("arguments in `extra` are not simulated"));
        }
        check_shared_bytes(shared_bytes)?;
        let (module, kernel) = driver.machine.kernel(function)?;
        // SAFETY: the caller passes a pointer to each of the kernel's arguments.
        let arguments = unsafe { copy_arguments(parameters, &kernel.parameter_sizes()) }?;
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        driver.submit(stream, Work::Launch(Launch { module, kernel, grid, block, arguments, edge_blocks: 0 }))
    })
}
