use std::{ffi::CString, ptr};

use skudo_kernels_gpu::{
    Code, Origin, Toolchain,
    library::Handle,
    stream::{Function, LoadedKernels, Module, Status, Stream, Transfer},
};
use skudo_sku::MemorySpace;

use super::{
    Hip,
    api::{DEVICE_TO_HOST, HOST_TO_DEVICE, IMPLICIT_CAPTURE, OUT_OF_MEMORY},
    compile,
};

// The tags of a launch's `extra` list.
const BUFFER_POINTER: Handle = ptr::without_provenance_mut(1);
const BUFFER_SIZE: Handle = ptr::without_provenance_mut(2);
const END: Handle = ptr::without_provenance_mut(3);

// SAFETY: each method is the runtime's call of that meaning, on a stream that the host keeps alive.
unsafe impl Stream for Hip {
    const TOOLCHAIN: Toolchain = crate::TOOLCHAIN;

    fn space(&self) -> MemorySpace {
        self.space
    }

    fn describe(&self) -> String {
        format!("{}, {}", self.gpu.name, self.gpu.arch)
    }

    fn loaded(&self) -> &LoadedKernels {
        &self.gpu.loaded
    }

    #[inline]
    fn enter<T>(&self, calls: impl FnOnce() -> Status<T>) -> Status<T> {
        let (api, ours, mut current) = (self.api, self.space.device.ordinal.into(), 0);
        // SAFETY: these only read and set the thread's device.
        unsafe {
            api.check((api.hipGetDevice)(&raw mut current))?;
            if current == ours {
                return calls();
            }
            api.check((api.hipSetDevice)(ours))?;
            let outcome = calls();
            // That device was current a moment ago, and losing `outcome` could leak.
            (api.hipSetDevice)(current);
            outcome
        }
    }

    fn is_capturing(&self) -> Status<bool> {
        let mut capture = 0;
        // SAFETY: the stream is alive.
        let status = unsafe { (self.api.hipStreamIsCapturing)(self.stream(), &raw mut capture) };
        let capturing = self.api.check(status).map(|()| capture != 0);
        if status == IMPLICIT_CAPTURE { Ok(true) } else { capturing }
    }

    fn exchange_capture_mode(&self, mode: &mut u32) -> Status {
        // SAFETY: the mode is an enum of this size.
        self.api.check(unsafe { (self.api.hipThreadExchangeStreamCaptureMode)(mode) })
    }

    fn wait(&self) -> Status {
        // SAFETY: the stream is alive.
        self.api.check(unsafe { (self.api.hipStreamSynchronize)(self.stream()) })
    }

    /// AMD marks its stream-ordered allocator as beta.
    fn has_pool(&self) -> bool {
        false
    }

    fn allocate(&self, bytes: usize) -> Status<Option<usize>> {
        let mut address = ptr::null_mut();
        // SAFETY: it only writes the address.
        let status = unsafe { (self.api.hipMalloc)(&raw mut address, bytes) };
        let allocated = self.api.check(status).map(|()| Some(address.addr()));
        if status == OUT_OF_MEMORY { Ok(None) } else { allocated }
    }

    unsafe fn free(&self, address: usize) -> Status {
        // SAFETY: the caller's promise.
        self.api.check(unsafe { (self.api.hipFree)(ptr::without_provenance_mut(address)) })
    }

    unsafe fn transfer(&self, transfer: Transfer, address: usize, bytes: usize) -> Status {
        let (api, address, stream) = (self.api, ptr::without_provenance_mut(address), self.stream());
        // SAFETY: the caller's promise.
        api.check(unsafe {
            match transfer {
                Transfer::Zero => (api.hipMemsetAsync)(address, 0, bytes, stream),
                Transfer::From(host) => {
                    (api.hipMemcpyAsync)(address, host.cast(), bytes, HOST_TO_DEVICE, stream)
                }
                Transfer::To(host) => {
                    (api.hipMemcpyAsync)(host.cast(), address, bytes, DEVICE_TO_HOST, stream)
                }
            }
        })
    }

    fn load(&self, code: &Code) -> Status<Module> {
        // A code object for the bare architecture suits any setting of its features.
        let (name, arch) = (code.name(), self.gpu.arch.split(':').next().unwrap_or_default());
        let image = code.binary(arch).map_or_else(
            || {
                tracing::debug!(name, arch, "compiling with hiprtc");
                let compiled = compile(&code.source(), &self.gpu.arch);
                compiled.map_err(|error| match code.origin {
                    Origin::Sku(_) => {
                        format!("SKUDO_HIP_ARCHS did not list {arch} when this was built, and {error}")
                    }
                    _ => format!("a region is compiled when it is planned, and {error}"),
                })
            },
            Ok,
        )?;
        self.load_image(image, &name)
    }

    fn load_image(&self, image: Vec<u8>, entry: &str) -> Status<Module> {
        let (api, name) = (self.api, CString::new(entry).unwrap_or_default());
        let (mut module, mut function) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: the code object is whole, and a module that yields no function has no user.
        unsafe {
            api.check((api.hipModuleLoadData)(&raw mut module, image.as_ptr().cast()))?;
            api.check((api.hipModuleGetFunction)(&raw mut function, module, name.as_ptr())).inspect_err(
                |_| {
                    (api.hipModuleUnload)(module);
                },
            )?;
        }
        Ok(Module { handle: module.expose_provenance(), function: Function(function), image })
    }

    unsafe fn unload(&self, module: &Module) -> Status {
        // SAFETY: the caller's promise.
        self.api.check(unsafe { (self.api.hipModuleUnload)(ptr::with_exposed_provenance_mut(module.handle)) })
    }

    #[inline]
    unsafe fn launch(
        &self,
        function: Function,
        [blocks, threads]: [u32; 2],
        argument: &mut [u64],
        _: bool,
    ) -> Status {
        // Parameters of 8 bytes each lie in the buffer just as one that holds them all does.
        let (mut size, launch, none) =
            (size_of_val(argument), self.api.hipModuleLaunchKernel, ptr::null_mut());
        let extra =
            &mut [BUFFER_POINTER, argument.as_mut_ptr().cast(), BUFFER_SIZE, (&raw mut size).cast(), END];
        // SAFETY: the caller's promise.
        self.api.check(unsafe {
            launch(function.0, blocks, 1, 1, threads, 1, 1, 0, self.stream(), none, extra.as_mut_ptr())
        })
    }
}
