//! The kernels that are loaded in each context.
//!
//! A module is never unloaded, because a captured graph may launch it long after its plan is gone. It ends
//! with its context. A GPU's primary context is kept for the whole process, as CUDA's runtime keeps it.

use std::{
    collections::HashMap,
    ffi::CString,
    ptr,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use cudarc::driver::{
    CudaContext, DriverError,
    sys::{self, CUfunction},
};
use skudo_ops::gpu::Shape;
use skudo_sku::{Result, SkuIndex};

#[derive(Clone, Copy, Debug)]
pub struct Function(pub CUfunction);

// SAFETY: the driver lets any thread use a function's handle.
unsafe impl Send for Function {}
// SAFETY: as for `Send`.
unsafe impl Sync for Function {}

#[derive(Debug)]
pub struct Modules {
    handle: usize,
    /// While this lives, the handle has not been reused.
    context: Weak<CudaContext>,
    _primary: Option<Arc<CudaContext>>,
    loaded: Mutex<HashMap<(SkuIndex, Shape), Function>>,
}

impl Modules {
    pub fn of(context: &Arc<CudaContext>) -> Arc<Self> {
        static ALL: Mutex<Vec<Arc<Modules>>> = Mutex::new(Vec::new());
        let (mut all, handle) = (ALL.lock().unwrap_or_else(PoisonError::into_inner), context.cu_ctx().addr());
        all.retain(|modules| modules.context.strong_count() > 0);
        all.iter().find(|modules| modules.handle == handle).cloned().unwrap_or_else(|| {
            let _primary = context.is_primary().then(|| context.clone());
            let modules = Arc::new(Self {
                handle,
                context: Arc::downgrade(context),
                _primary,
                loaded: Mutex::default(),
            });
            all.push(modules.clone());
            modules
        })
    }

    /// The kernel, from `load` if this is its first use.
    pub fn get(&self, key: (SkuIndex, Shape), load: impl FnOnce() -> Result<Function>) -> Result<Function> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&function) = loaded.get(&key) {
            return Ok(function);
        }
        load().inspect(|&function| {
            loaded.insert(key, function);
        })
    }
}

/// Loads a cubin or PTX into the current context.
pub fn load(image: &[u8], name: &str) -> Result<Function, DriverError> {
    // PTX must end in a zero, and a cubin's header is read as aligned words.
    let words: Vec<u64> = bytemuck::pod_collect_to_vec(&[image, &[0]].concat());
    let name = CString::new(name).unwrap_or_default();
    let (mut module, mut function) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: the image is whole, and a module that yields no function has no user.
    unsafe {
        sys::cuModuleLoadData(&raw mut module, words.as_ptr().cast()).result()?;
        sys::cuModuleGetFunction(&raw mut function, module, name.as_ptr()).result().inspect_err(|_| {
            let _ = sys::cuModuleUnload(module);
        })?;
    }
    Ok(Function(function))
}
