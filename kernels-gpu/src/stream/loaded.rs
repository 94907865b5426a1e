//! The kernels that are loaded in one context.

use std::{
    collections::HashMap,
    ffi::c_void,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use once_cell::sync::OnceCell;
use skudo_sku::MemorySpace;

use crate::{Origin, shapes::LoopShape};

/// A module with one kernel.
#[derive(Debug)]
pub struct Module {
    /// The driver's handle of the module.
    pub handle: usize,
    /// Its kernel.
    pub function: Function,
    /// The image that it came from, if the driver may read that again.
    pub image: Vec<u8>,
}

/// A loaded kernel.
#[derive(Clone, Copy, Debug)]
pub struct Function(pub *mut c_void);

// SAFETY: drivers let any thread use a function's handle.
unsafe impl Send for Function {}
// SAFETY: as for `Send`.
unsafe impl Sync for Function {}

/// The kernels that are loaded in one context.
#[derive(Debug, Default)]
pub struct LoadedKernels(Mutex<Cache>);

#[derive(Debug, Default)]
pub(super) struct Cache {
    pub entries: HashMap<(Origin, LoopShape), Entry>,
    pub clock: u64,
}

#[derive(Debug, Default)]
pub(super) struct Entry {
    /// Each plan that uses the kernel holds this too.
    pub loaded: Arc<Loaded>,
    pub last_planned: u64,
    /// The streams that may still have a launch of it queued.
    pub streams: Vec<MemorySpace>,
}

#[derive(Debug, Default)]
pub struct Loaded {
    /// Compiling can take seconds, so it holds up only those who want the same kernel.
    pub module: OnceCell<Module>,
    /// Set for a kernel that must never be unloaded.
    pub pinned: AtomicBool,
}

impl Entry {
    pub fn is_unused(&self) -> bool {
        Arc::strong_count(&self.loaded) == 1 && !self.loaded.pinned.load(Relaxed)
    }
}

impl LoadedKernels {
    pub(super) fn lock(&self) -> MutexGuard<'_, Cache> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
