//! Loading and launching kernels.

use std::ffi::c_char;
use std::sync::Arc;

use super::runtime::check_current;
use super::target::Target;
use super::{call, code};
use crate::boundary::{Out, Status, answer, bytes, copy_arguments, elf, null_pointer, required, text};
use crate::machine::launch::check_shared_bytes;
use crate::machine::{Handle, Kernel, Kind, Launch, Module, Result, Work};
use crate::native::Program;

/// `HIP_LAUNCH_PARAM_BUFFER_POINTER`, `_BUFFER_SIZE` and `_END`, which AMD takes in this order only.
const EXTRA_TAGS: [usize; 3] = [1, 2, 3];

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipModuleLoadData(module: Out<Handle>, image: *const u8) -> Status {
    call("hipModuleLoadData", |runtime| {
        let (module, device) = (required(module)?, runtime.healthy_current()?);
        // SAFETY: the image is an ELF file, or a C string from hiprtc.
        let (counter, kernel) = if let Some(header) = unsafe { elf::header(image) } {
            Target::of_code_object(header)?.check_runs_on(&runtime.target)?;
            ("code_object_loads", None)
        } else {
            // SAFETY: as above.
            let (target, object) = code::read(unsafe { text(image.cast()) }?)?;
            target.check_runs_on(&runtime.target)?;
            // SAFETY: hiprtc names only what it compiled.
            ("hiprtc_loads", Some(Arc::new(unsafe { Program::load(object) }?) as Arc<dyn Kernel>))
        };
        module.write(runtime.machine.modules.insert(Module { device, kernel }));
        runtime.machine.ledger.add(counter, 1);
        Ok(())
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipModuleGetFunction(
    function: Out<Handle>,
    module: Handle,
    name: *const c_char,
) -> Status {
    call("hipModuleGetFunction", |runtime| {
        check_current(runtime.machine.modules.get(module)?.device)?;
        // SAFETY: the caller passes a C string.
        answer(function, || runtime.machine.find_function(module, unsafe { text(name) }?))
    })
}

/// Launches that are already queued still run.
#[unsafe(no_mangle)]
pub extern "C" fn hipModuleUnload(module: Handle) -> Status {
    call("hipModuleUnload", |runtime| {
        check_current(runtime.machine.modules.get(module)?.device)?;
        runtime.machine.modules.remove(module)
    })
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipModuleLaunchKernel(
    function: Handle,
    blocks_x: u32,
    blocks_y: u32,
    blocks_z: u32,
    threads_x: u32,
    threads_y: u32,
    threads_z: u32,
    shared_bytes: u32,
    stream: Handle,
    parameters: *const *const u8,
    extra: *const *const u8,
) -> Status {
    call("hipModuleLaunchKernel", |runtime| {
        let (grid, block) = ([blocks_x, blocks_y, blocks_z], [threads_x, threads_y, threads_z]);
        if grid.into_iter().zip(block).any(|(blocks, threads)| blocks.checked_mul(threads).is_none()) {
            return Err(
                Kind::InvalidValue.because(format!("{grid:?} blocks of {block:?} reach 2^32 threads"))
            );
        }
        check_shared_bytes(shared_bytes)?;
        let (module, kernel) = runtime.machine.kernel(function)?;
        let sizes = kernel.parameter_sizes();
        let arguments = match (parameters.is_null(), extra.is_null()) {
            // SAFETY: the caller passes a pointer to each of the kernel's arguments.
            (_, true) => unsafe { copy_arguments(parameters, &sizes) }?,
            // SAFETY: the caller passes a list of tags and values. A kernel here has one argument.
            (true, false) => vec![unsafe { packed_argument(extra, sizes[0]) }?],
            (false, false) => {
                return Err(Kind::InvalidValue.because("both `kernelParams` and `extra` are given"));
            }
        };
        runtime
            .submit(stream, Work::Launch(Launch { module, kernel, grid, block, arguments, edge_blocks: 0 }))
    })
}

/// # Safety
/// `extra` is a list of tags, each with the value that it calls for, up to the tag that ends it.
unsafe fn packed_argument(extra: *const *const u8, size: usize) -> Result<Vec<u8>> {
    // SAFETY: the caller's promise, and this stops at the first tag that differs.
    if !(0..).zip(EXTRA_TAGS).all(|(at, tag)| unsafe { *extra.add(2 * at) }.addr() == tag) {
        return Err(Kind::InvalidValue.because("`extra` must hold a buffer, its size and the end"));
    }
    // SAFETY: the second tag's value points to a size.
    let given = *unsafe { (*extra.add(3)).cast::<usize>().as_ref() }.ok_or_else(null_pointer)?;
    if given != size {
        return Err(
            Kind::InvalidValue.because(format!("{given} bytes of arguments, but the kernel takes {size}"))
        );
    }
    // SAFETY: the first tag's value points to that many bytes.
    unsafe { bytes(*extra.add(1), size) }.map(<[u8]>::to_vec)
}
