//! Looks the driver over before cudarc touches it, since cudarc panics on a missing library or symbol.

use std::{ffi::c_int, sync::LazyLock};

use libloading::Library;

/// In the order that cudarc tries them.
const NAMES: &[&str] = if cfg!(windows) { &["nvcuda.dll"] } else { &["libcuda.so", "libcuda.so.1"] };

/// CUDA 11.2 brought stream-ordered allocation.
const OLDEST_VERSION: c_int = 11_020;

/// All that this crate calls, itself or through cudarc's contexts.
const SYMBOLS: &str = "cuInit cuGetErrorString cuDeviceGet cuDeviceGetCount cuDeviceGetName cuDeviceGetAttribute \
    cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuCtxGetCurrent cuCtxSetCurrent cuCtxPushCurrent_v2 \
    cuCtxPopCurrent_v2 cuStreamSynchronize cuStreamIsCapturing cuMemAlloc_v2 cuMemFree_v2 cuMemAllocAsync \
    cuMemFreeAsync cuMemsetD8Async cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuModuleLoadData cuModuleGetFunction \
    cuModuleUnload cuLaunchKernel cuThreadExchangeStreamCaptureMode";

/// Why the driver cannot be used, if it cannot.
pub fn check() -> Result<(), String> {
    static DRIVER: LazyLock<Result<Library, String>> = LazyLock::new(open);
    DRIVER.as_ref().map(drop).map_err(String::clone)
}

fn open() -> Result<Library, String> {
    // SAFETY: loading NVIDIA's driver is what every CUDA program does.
    let library = NAMES.iter().find_map(|&name| unsafe { Library::new(name) }.ok());
    let library = library
        .ok_or_else(|| format!("NVIDIA's driver is not installed: found no {}", NAMES.join(" or ")))?;
    let missing = |name: &str| format!("the NVIDIA driver lacks {name}; update it");

    let mut version = 0;
    // SAFETY: this is the function's signature, and it may be called before `cuInit`.
    let status = unsafe {
        let get = library.get::<unsafe extern "C" fn(*mut c_int) -> c_int>("cuDriverGetVersion");
        get.map_err(|_| missing("cuDriverGetVersion"))?(&raw mut version)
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
    // SAFETY: the symbols are only looked up.
    match SYMBOLS.split(' ').find(|&name| unsafe { library.get::<*const ()>(name) }.is_err()) {
        Some(name) => Err(missing(name)),
        None => Ok(library),
    }
}
