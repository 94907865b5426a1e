use std::sync::{Arc, atomic::Ordering::Relaxed};

use skudo_graph::backend::{Address, Kernel, Launch};
use skudo_sku::Result;

use super::{Function, Status, Stream, loaded::Loaded, tenant::Tenant};
use crate::{
    Code,
    schedule::{Dispatch, Schedule},
    shapes::BLOCK_THREADS,
};

pub const LAUNCH: &str = "launch a kernel";

/// A kernel, on one stream.
pub struct Ready<S: Stream> {
    // This is dropped first, so that the tenant finds it unused.
    loaded: Arc<Loaded>,
    pub tenant: Arc<Tenant<S>>,
    function: Function,
    pub code: Code,
}

impl<S: Stream> Ready<S> {
    pub fn new(tenant: &Arc<Tenant<S>>, code: Code) -> Result<Self> {
        let (loaded, function) =
            tenant.load((code.origin.clone(), code.shape), |stream| stream.load(&code))?;
        Ok(Self { loaded, tenant: tenant.clone(), function, code })
    }

    pub fn loop_shape(&self) -> String {
        format!("{}; blocks of {BLOCK_THREADS} threads", self.code.shape)
    }

    /// # Safety
    ///
    /// As [`Stream::launch`], and inside [`Stream::enter`].
    #[inline]
    pub unsafe fn launch(&self, stream: &S, Dispatch { argument, blocks }: Dispatch<'_>) -> Status {
        if !self.loaded.pinned.load(Relaxed) && stream.is_capturing()? {
            self.loaded.pinned.store(true, Relaxed);
        }
        // SAFETY: the caller's promise.
        unsafe { stream.launch(self.function, [blocks, BLOCK_THREADS as u32], argument, false) }
    }
}

pub struct StreamKernel<S: Stream> {
    pub ready: Ready<S>,
    pub schedule: Schedule,
}

/// An address on a device that has pointers.
#[inline]
pub fn pointer(address: Address) -> usize {
    address.base.addr().wrapping_add(address.offset)
}

impl<S: Stream> Kernel for StreamKernel<S> {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        self.schedule.dispatch(launch, pointer, |dispatch| {
            // SAFETY: the caller's promise covers what the kernel touches, and frees are ordered after it.
            self.ready.tenant.queue.call(LAUNCH, |stream| unsafe { self.ready.launch(stream, dispatch) })
        })
    }

    fn loop_shape(&self) -> String {
        self.ready.loop_shape()
    }

    fn source(&self) -> String {
        self.ready.code.source()
    }
}
