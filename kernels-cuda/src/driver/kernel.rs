use std::ptr;

use cudarc::driver::sys;
use skudo_ops::gpu::{BLOCK_THREADS, Params, Schedule};
use skudo_sku::{
    Result, SkuIndex,
    backend::{Address, Kernel, Launch},
};

use super::{modules::Function, queue::Queue};
use crate::{Archive, ptx::ADDRESS_BYTES};

pub struct CudaKernel {
    pub queue: Queue,
    pub function: Function,
    pub schedule: Schedule,
    pub archive: Archive,
    pub sku: SkuIndex,
}

/// A kernel's one argument.
#[repr(C)]
struct Argument {
    buffers: [usize; 3],
    params: Params,
}

const _: () = assert!(std::mem::offset_of!(Argument, params) == ADDRESS_BYTES, "CUDA needs 64-bit addresses");

impl Kernel for CudaKernel {
    unsafe fn launch(&self, launch: &Launch) -> Result<()> {
        let bytes = |address: Address| address.base.addr().wrapping_add(address.offset);
        self.schedule.dispatch(launch, bytes, |dispatch| {
            let mut argument = Argument { buffers: dispatch.buffers, params: dispatch.params };
            let mut arguments = [(&raw mut argument).cast()];
            let (threads, stream) = (BLOCK_THREADS as u32, self.queue.stream.cu_stream());
            // SAFETY: the caller's promise covers what the kernel touches. The driver copies the argument.
            self.queue.call("launch a kernel", || unsafe {
                sys::cuLaunchKernel(
                    self.function.0,
                    dispatch.blocks,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    0,
                    stream,
                    arguments.as_mut_ptr(),
                    ptr::null_mut(),
                )
                .result()
            })
        })
    }

    fn loop_shape(&self) -> String {
        format!("{}; blocks of {BLOCK_THREADS} threads", self.schedule.shape())
    }

    fn source(&self) -> String {
        self.archive.ptx(self.sku, self.schedule.shape())
    }
}
