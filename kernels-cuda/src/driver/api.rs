//! The few functions of the CUDA driver that skudo calls, as `cuda.h` declares them.

use std::{
    ffi::{c_char, c_int, c_uint, c_void},
    ptr,
    sync::LazyLock,
};

use skudo_kernels_gpu::{
    driver_api,
    library::{self, Handle, text},
    stream::Status,
};

/// The driver installs the versioned name. The plain one may be a toolkit's stub, which only serves for linking.
const NAMES: &[&str] = if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so.1", "libcuda.so"] };

/// CUDA 11.2 brought stream-ordered allocation.
const OLDEST_VERSION: c_int = 11_020;

pub const OUT_OF_MEMORY: c_int = 2;

// From `CUdevice_attribute`.
pub const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
pub const COMPUTE_CAPABILITY_MINOR: c_int = 76;
pub const MEMORY_POOLS_SUPPORTED: c_int = 115;

/// From `CUmemPool_attribute`.
pub const RELEASE_THRESHOLD: c_int = 4;

/// `CUmemPoolProps`.
#[repr(C)]
pub struct PoolProperties {
    allocation_type: c_int,
    handle_types: c_int,
    location_type: c_int,
    device: c_int,
    _defaults: [u64; 9],
}

impl PoolProperties {
    /// Ordinary memory of one GPU, not shared with other processes.
    pub fn on(device: c_int) -> Self {
        Self { allocation_type: 1, handle_types: 0, location_type: 1, device, _defaults: [0; 9] }
    }
}

driver_api!(Driver {
    fn cuInit(c_uint) -> c_int;
    fn cuGetErrorName(c_int, *mut *const c_char) -> c_int;
    fn cuGetErrorString(c_int, *mut *const c_char) -> c_int;
    fn cuDeviceGetCount(*mut c_int) -> c_int;
    fn cuDeviceGet(*mut c_int, c_int) -> c_int;
    fn cuDeviceGetName(*mut c_char, c_int, c_int) -> c_int;
    fn cuDeviceGetAttribute(*mut c_int, c_int, c_int) -> c_int;
    fn cuDevicePrimaryCtxRetain(*mut Handle, c_int) -> c_int;
    fn cuCtxGetCurrent(*mut Handle) -> c_int;
    fn cuCtxPushCurrent_v2(Handle) -> c_int;
    fn cuCtxPopCurrent_v2(*mut Handle) -> c_int;
    fn cuStreamSynchronize(Handle) -> c_int;
    fn cuStreamIsCapturing(Handle, *mut c_int) -> c_int;
    fn cuThreadExchangeStreamCaptureMode(*mut u32) -> c_int;
    fn cuMemAlloc_v2(*mut u64, usize) -> c_int;
    fn cuMemFree_v2(u64) -> c_int;
    fn cuMemPoolCreate(*mut Handle, *const PoolProperties) -> c_int;
    fn cuMemPoolSetAttribute(Handle, c_int, *mut c_void) -> c_int;
    fn cuMemPoolDestroy(Handle) -> c_int;
    fn cuMemAllocFromPoolAsync(*mut u64, usize, Handle, Handle) -> c_int;
    fn cuMemFreeAsync(u64, Handle) -> c_int;
    fn cuMemsetD8Async(u64, u8, usize, Handle) -> c_int;
    fn cuMemcpyHtoDAsync_v2(u64, *const c_void, usize, Handle) -> c_int;
    fn cuMemcpyDtoHAsync_v2(*mut c_void, u64, usize, Handle) -> c_int;
    fn cuModuleLoadData(*mut Handle, *const c_void) -> c_int;
    fn cuModuleGetFunction(*mut Handle, Handle, *const c_char) -> c_int;
    fn cuModuleUnload(Handle) -> c_int;
    fn cuLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut Handle, *mut Handle) -> c_int;
});

impl Driver {
    pub fn get() -> Status<&'static Self> {
        static DRIVER: LazyLock<Status<Driver>> = LazyLock::new(Driver::open);
        DRIVER.as_ref().map_err(String::clone)
    }

    fn open() -> Status<Self> {
        // SAFETY: loading NVIDIA's driver is what every CUDA program does.
        let library = unsafe { library::open("NVIDIA's driver", NAMES) }?;
        let lacks = |function: &str| format!("the NVIDIA driver lacks {function}; update it");
        let mut version = 0;
        // SAFETY: this is the function's signature, and it may be called before `cuInit`.
        let status = unsafe {
            let get = library.get::<unsafe extern "C" fn(*mut c_int) -> c_int>("cuDriverGetVersion");
            get.map_err(|_| lacks("cuDriverGetVersion"))?(&raw mut version)
        };
        if status != 0 {
            return Err(format!(
                "the NVIDIA driver gave error {status} for its version; it may be a toolkit's stub"
            ));
        }
        if version < OLDEST_VERSION {
            let (major, minor) = (version / 1000, version % 1000 / 10);
            return Err(format!(
                "the NVIDIA driver is too old: it supports CUDA {major}.{minor}, and skudo needs 11.2"
            ));
        }
        Self::bind(library).map_err(lacks)
    }

    #[inline]
    pub fn check(&self, status: c_int) -> Status {
        if status == 0 { Ok(()) } else { Err(self.describe(status)) }
    }

    /// The driver's words for an error, and its name.
    #[cold]
    fn describe(&self, status: c_int) -> String {
        let [words, name] = [self.cuGetErrorString, self.cuGetErrorName].map(|get| {
            let mut found = ptr::null();
            // SAFETY: both take any code, and leave a static string or null.
            unsafe {
                get(status, &raw mut found);
                text(found)
            }
        });
        format!("{words} ({name})")
    }
}
