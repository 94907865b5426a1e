//! Loading and launching kernels.

use std::ffi::c_char;
use std::sync::Arc;

use super::{Out, Status, answer, bytes, call, cubin, null_pointer, required, text};
use crate::machine::launch::MAX_SHARED_BYTES;
use crate::machine::{Handle, Kernel, Kind, Launch, Module, Result, Work};
use crate::ptx;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleLoadData(module: Out<Handle>, image: *const u8) -> Status {
    call("cuModuleLoadData", |driver| {
        let device = driver.healthy_current()?;
        let module = required(module)?;
        // SAFETY: the image is a C string or an ELF file, and this stops at the first byte that differs.
        let is_elf =
            !image.is_null() && (0..).zip(cubin::MAGIC).all(|(at, &byte)| unsafe { *image.add(at) } == byte);
        let (counter, kernel) = if is_elf {
            // SAFETY: an ELF file starts with a whole header.
            cubin::check(unsafe { bytes(image, cubin::HEADER_BYTES) }?, driver.sm)?;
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

/// A cubin answers to every name, since only its header is read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cuModuleGetFunction(
    function: Out<Handle>,
    module: Handle,
    name: *const c_char,
) -> Status {
    call("cuModuleGetFunction", |driver| {
        // SAFETY: the caller passes a C string.
        let name = unsafe { text(name) }?;
        let Module { device, kernel } = driver.machine.modules.get(module)?;
        if kernel.as_ref().is_some_and(|kernel| kernel.name() != name) {
            return Err(Kind::NotFound.because(format!("the module has no kernel named {name}")));
        }
        let owner = *device;
        driver.check_current(owner)?;
        driver.machine.check_health(owner)?;
        answer(function, || Ok(driver.functions.insert(module)))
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
        if shared_bytes > MAX_SHARED_BYTES {
            return Err(
                Kind::InvalidValue.because(format!("{shared_bytes} bytes of shared memory are too many"))
            );
        }
        let module = *driver.functions.get(function)?;
        let kernel = driver.machine.modules.get(module)?.kernel.clone();
        let kernel = kernel.ok_or_else(|| Kind::NotSupported.because("a cubin cannot be simulated"))?;
        // SAFETY: the caller passes a pointer to each of the kernel's arguments.
        let arguments = unsafe { copy_arguments(parameters, &kernel.parameter_sizes()) }?;
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        driver.submit(stream, Work::Launch(Launch { module, kernel, grid, block, arguments, edge_blocks: 0 }))
    })
}

/// # Safety
/// `pointers` is null, or holds for each size a pointer that is null or points to that many bytes.
unsafe fn copy_arguments(pointers: *const *const u8, sizes: &[usize]) -> Result<Vec<Vec<u8>>> {
    if pointers.is_null() && !sizes.is_empty() {
        return Err(null_pointer());
    }
    // SAFETY: the caller's promise.
    let copy = |(index, &size)| unsafe { bytes(*pointers.add(index), size) }.map(<[u8]>::to_vec);
    sizes.iter().enumerate().map(copy).collect()
}
