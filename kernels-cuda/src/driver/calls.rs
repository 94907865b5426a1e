use std::ptr;

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUresult, CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE};
use skudo_kernels_gpu::{
    Code, Toolchain,
    stream::{Function, LoadedKernels, Module, Status, Stream, Transfer},
};
use skudo_ops::gpu::BLOCK_THREADS;
use skudo_sku::MemorySpace;

use super::{Cuda, check, modules};
use crate::ptx::for_gpu;

// SAFETY: each method is the driver's call of that meaning, on a stream that `self` keeps alive with its context.
unsafe impl Stream for Cuda {
    const TOOLCHAIN: Toolchain = crate::TOOLCHAIN;

    fn space(&self) -> MemorySpace {
        self.space
    }

    fn describe(&self) -> String {
        let name = result::device::get_name(self.stream.context().cu_device());
        format!("{}, sm_{}", name.as_deref().unwrap_or("an NVIDIA GPU"), self.sm)
    }

    fn loaded(&self) -> &LoadedKernels {
        &self.loaded
    }

    #[inline]
    fn enter<T>(&self, calls: impl FnOnce() -> Status<T>) -> Status<T> {
        let (ours, mut current) = (self.stream.context().cu_ctx(), ptr::null_mut());
        // SAFETY: the context is alive, and the pop undoes the push.
        unsafe {
            check(sys::cuCtxGetCurrent(&raw mut current))?;
            if current == ours {
                return calls();
            }
            check(sys::cuCtxPushCurrent_v2(ours))?;
            let outcome = calls();
            // A pop fails only with an earlier error, which the next call reports. Losing `outcome` could leak.
            let _ = sys::cuCtxPopCurrent_v2(&raw mut current);
            outcome
        }
    }

    fn is_capturing(&self) -> Status<bool> {
        let mut status = CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the stream is alive.
        check(unsafe { sys::cuStreamIsCapturing(self.stream.cu_stream(), &raw mut status) })?;
        Ok(status != CU_STREAM_CAPTURE_STATUS_NONE)
    }

    fn exchange_capture_mode(&self, mode: &mut u32) -> Status {
        // SAFETY: the mode is an enum of this size, and holds one of its values.
        check(unsafe { sys::cuThreadExchangeStreamCaptureMode(ptr::from_mut(mode).cast()) })
    }

    fn wait(&self) -> Status {
        // SAFETY: the stream is alive.
        check(unsafe { sys::cuStreamSynchronize(self.stream.cu_stream()) })
    }

    fn has_pool(&self) -> bool {
        self.stream.context().has_async_alloc()
    }

    fn allocate(&self, bytes: usize) -> Status<Option<usize>> {
        let mut address = 0;
        // SAFETY: the stream is alive.
        let status = unsafe {
            if self.has_pool() {
                sys::cuMemAllocAsync(&raw mut address, bytes, self.stream.cu_stream())
            } else {
                sys::cuMemAlloc_v2(&raw mut address, bytes)
            }
        };
        if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            Ok(None)
        } else {
            check(status).map(|()| Some(address as usize))
        }
    }

    unsafe fn free(&self, address: usize) -> Status {
        let (address, stream) = (address as u64, self.stream.cu_stream());
        // SAFETY: the caller's promise.
        check(unsafe {
            if self.has_pool() { sys::cuMemFreeAsync(address, stream) } else { sys::cuMemFree_v2(address) }
        })
    }

    unsafe fn transfer(&self, transfer: Transfer, address: usize, bytes: usize) -> Status {
        let (address, stream) = (address as u64, self.stream.cu_stream());
        // SAFETY: the caller's promise.
        check(unsafe {
            match transfer {
                Transfer::Zero => sys::cuMemsetD8Async(address, 0, bytes, stream),
                Transfer::From(host) => sys::cuMemcpyHtoDAsync_v2(address, host.cast(), bytes, stream),
                Transfer::To(host) => sys::cuMemcpyDtoHAsync_v2(host.cast(), address, bytes, stream),
            }
        })
    }

    fn load(&self, code: &Code) -> Status<Module> {
        let name = code.name();
        let cubin =
            modules::best_target(code.archive.targets(), self.sm).and_then(|target| code.binary(target));
        // A driver that is older than the assembler refuses its cubins.
        let from_cubin = cubin.and_then(|cubin| {
            modules::load(&cubin, &name).inspect_err(|error| tracing::debug!(name, error, "using PTX")).ok()
        });
        from_cubin.map_or_else(|| modules::load(for_gpu(code.source(), self.sm).as_bytes(), &name), Ok)
    }

    unsafe fn unload(&self, module: &Module) -> Status {
        // SAFETY: the caller's promise.
        check(unsafe { sys::cuModuleUnload(ptr::with_exposed_provenance_mut(module.handle)) })
    }

    #[inline]
    unsafe fn launch(&self, function: Function, blocks: u32, argument: &mut [u64]) -> Status {
        let (mut arguments, stream) = ([argument.as_mut_ptr().cast()], self.stream.cu_stream());
        let (function, threads) = (function.0.cast(), BLOCK_THREADS as u32);
        // SAFETY: the caller's promise.
        check(unsafe {
            sys::cuLaunchKernel(
                function,
                blocks,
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
        })
    }
}
