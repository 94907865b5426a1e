use std::{mem::MaybeUninit, ptr};

use skudo_graph::backend;
use skudo_kernels_gpu::{
    Code, Toolchain,
    stream::{Function, LoadedKernels, Module, Status, Stream, Transfer},
};
use skudo_sku::MemorySpace;

use super::{Cuda, api::OUT_OF_MEMORY, modules, pool::Pool};
use crate::ptx::{for_gpu, for_newer_gpu};

// SAFETY: each method is the driver's call of that meaning, on a stream that stays alive with its context.
unsafe impl Stream for Cuda {
    const TOOLCHAIN: Toolchain = crate::TOOLCHAIN;

    fn space(&self) -> MemorySpace {
        self.space
    }

    fn describe(&self) -> String {
        format!("{}, sm_{}", self.gpu.name, self.gpu.sm)
    }

    fn loaded(&self) -> &LoadedKernels {
        &self.loaded
    }

    #[inline]
    fn enter<T>(&self, calls: impl FnOnce() -> Status<T>) -> Status<T> {
        let (api, mut current) = (self.api, ptr::null_mut());
        // SAFETY: the context is alive, and the pop undoes the push.
        unsafe {
            api.check((api.cuCtxGetCurrent)(&raw mut current))?;
            if current == self.context() {
                return calls();
            }
            api.check((api.cuCtxPushCurrent_v2)(self.context()))?;
            let outcome = calls();
            // A pop fails only with an earlier error, which the next call reports. Losing `outcome` could leak.
            (api.cuCtxPopCurrent_v2)(&raw mut current);
            outcome
        }
    }

    fn is_capturing(&self) -> Status<bool> {
        let mut capture = 0;
        // SAFETY: the stream is alive.
        self.api.check(unsafe { (self.api.cuStreamIsCapturing)(self.stream(), &raw mut capture) })?;
        Ok(capture != 0)
    }

    fn exchange_capture_mode(&self, mode: &mut u32) -> Status {
        // SAFETY: the mode is an enum of this size.
        self.api.check(unsafe { (self.api.cuThreadExchangeStreamCaptureMode)(mode) })
    }

    fn wait(&self) -> Status {
        // SAFETY: the stream is alive.
        self.api.check(unsafe { (self.api.cuStreamSynchronize)(self.stream()) })
    }

    fn has_pool(&self) -> bool {
        self.gpu.has_pools
    }

    fn allocate(&self, bytes: usize) -> Status<Option<usize>> {
        let (api, mut address) = (self.api, 0);
        if self.has_pool() && self.pool.get().is_none() {
            // Threads that race here get the same pool.
            let _ = self.pool.set(Pool::of(api, self.gpu.handle)?);
        }
        // SAFETY: the stream and the pool are alive.
        let status = unsafe {
            match self.pool.get() {
                Some(pool) => {
                    (api.cuMemAllocFromPoolAsync)(&raw mut address, bytes, pool.handle(), self.stream())
                }
                None => (api.cuMemAlloc_v2)(&raw mut address, bytes),
            }
        };
        if status == OUT_OF_MEMORY { Ok(None) } else { api.check(status).map(|()| Some(address as usize)) }
    }

    unsafe fn free(&self, address: usize) -> Status {
        let (api, address) = (self.api, address as u64);
        // SAFETY: the caller's promise.
        api.check(unsafe {
            if self.has_pool() {
                (api.cuMemFreeAsync)(address, self.stream())
            } else {
                (api.cuMemFree_v2)(address)
            }
        })
    }

    unsafe fn transfer(&self, transfer: Transfer, address: usize, bytes: usize) -> Status {
        let (api, address, stream) = (self.api, address as u64, self.stream());
        // SAFETY: the caller's promise.
        api.check(unsafe {
            match transfer {
                Transfer::Zero => (api.cuMemsetD8Async)(address, 0, bytes, stream),
                Transfer::From(host) => (api.cuMemcpyHtoDAsync_v2)(address, host.cast(), bytes, stream),
                Transfer::To(host) => (api.cuMemcpyDtoHAsync_v2)(host.cast(), address, bytes, stream),
            }
        })
    }

    fn load(&self, code: &Code) -> Status<Module> {
        let (name, sm) = (code.name(), self.gpu.sm);
        let load = |image: &[u8]| modules::load(self.api, image, &name);
        let cubin = modules::best_target(code.archive.targets(), sm).and_then(|target| code.binary(target));
        // A driver that is older than the assembler refuses its cubins.
        let from_cubin = cubin.and_then(|cubin| {
            load(&cubin).inspect_err(|error| tracing::debug!(name, error, "using PTX")).ok()
        });
        let from_ptx = || {
            let source = code.source();
            let newer = for_newer_gpu(&source, sm).and_then(|newer| load(newer.as_bytes()).ok());
            newer.map_or_else(|| load(for_gpu(source, sm).as_bytes()), Ok)
        };
        from_cubin.map_or_else(from_ptx, Ok)
    }

    fn load_image(&self, image: Vec<u8>, entry: &str) -> Status<Module> {
        modules::load(self.api, &image, entry)
    }

    unsafe fn unload(&self, module: &Module) -> Status {
        // SAFETY: the caller's promise.
        self.api.check(unsafe { (self.api.cuModuleUnload)(ptr::with_exposed_provenance_mut(module.handle)) })
    }

    #[inline]
    unsafe fn launch(
        &self,
        function: Function,
        [blocks, threads]: [u32; 2],
        argument: &mut [u64],
        is_split: bool,
    ) -> Status {
        let mut starts = [MaybeUninit::uninit(); backend::Module::MOST_PARAMETERS];
        for (word, start) in starts.iter_mut().enumerate().take(if is_split { argument.len() } else { 1 }) {
            start.write(argument.as_mut_ptr().wrapping_add(word));
        }
        let (launch, starts, none) = (self.api.cuLaunchKernel, starts.as_mut_ptr().cast(), ptr::null_mut());
        // SAFETY: the caller's promise, and each parameter has its start.
        self.api
            .check(unsafe { launch(function.0, blocks, 1, 1, threads, 1, 1, 0, self.stream(), starts, none) })
    }
}
