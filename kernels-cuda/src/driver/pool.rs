//! skudo's own memory pool. A GPU's default pool gives all its free memory back at every wait, so that a loop that
//! allocates would map it anew each time.

use std::{
    collections::BTreeMap,
    ffi::c_int,
    ptr,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use skudo_kernels_gpu::{
    library::Handle,
    stream::{RELAXED_CAPTURE, Status},
};

use super::api::{Driver, PoolProperties, RELEASE_THRESHOLD};

/// It keeps freed memory until its last user is dropped. The driver still takes that back for any allocation in this
/// process that would otherwise fail.
#[derive(Debug)]
pub struct Pool {
    api: &'static Driver,
    handle: usize,
}

impl Pool {
    /// The pool that all streams of this GPU share.
    pub fn of(api: &'static Driver, device: c_int) -> Status<Arc<Self>> {
        static POOLS: Mutex<BTreeMap<c_int, Weak<Pool>>> = Mutex::new(BTreeMap::new());
        let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pool) = pools.get(&device).and_then(Weak::upgrade) {
            return Ok(pool);
        }
        let (mut handle, mut threshold) = (ptr::null_mut(), u64::MAX);
        // SAFETY: it reads the properties and writes the handle.
        api.check(unsafe { (api.cuMemPoolCreate)(&raw mut handle, &PoolProperties::on(device)) })?;
        let pool = Arc::new(Self { api, handle: handle.expose_provenance() });
        // SAFETY: this attribute is a u64.
        api.check(unsafe {
            (api.cuMemPoolSetAttribute)(handle, RELEASE_THRESHOLD, (&raw mut threshold).cast())
        })?;
        pools.insert(device, Arc::downgrade(&pool));
        Ok(pool)
    }

    pub fn handle(&self) -> Handle {
        ptr::with_exposed_provenance_mut(self.handle)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let (api, mut mode) = (self.api, RELAXED_CAPTURE);
        // SAFETY: nothing will allocate from the pool again, and the driver keeps it until its queued frees are done.
        // The relaxed mode leaves any capture in progress whole.
        unsafe {
            (api.cuThreadExchangeStreamCaptureMode)(&raw mut mode);
            (api.cuMemPoolDestroy)(self.handle());
            (api.cuThreadExchangeStreamCaptureMode)(&raw mut mode);
        }
    }
}
