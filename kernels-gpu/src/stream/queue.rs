//! The rules of a stream: what may happen during a capture, and when memory may be freed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use skudo_sku::{Error, MemorySpace, Result};

use super::{RELAXED_CAPTURE, Status, Stream};

type Release = Box<dyn Fn() -> Status + Send>;

/// Frees that could not be made yet, mostly because their stream was being captured. They wait for
/// that stream's next allocation, copy, wait or drop, through whichever device it comes.
fn postponed() -> MutexGuard<'static, Vec<(MemorySpace, Release)>> {
    static POSTPONED: Mutex<Vec<(MemorySpace, Release)>> = Mutex::new(Vec::new());
    POSTPONED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A stream, as a device, its kernels and its buffers share it.
#[derive(Debug)]
pub struct Queue<S>(pub Arc<S>);

impl<S> Clone for Queue<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: Stream> Queue<S> {
    #[inline]
    pub fn call<T>(&self, action: &'static str, calls: impl FnOnce(&S) -> Status<T>) -> Result<T> {
        self.0.enter(|| calls(&self.0)).map_err(|reason| Error::Driver {
            device: self.0.space().device,
            action,
            reason,
        })
    }

    /// As [`call`](Self::call), for what a graph cannot capture. Refusing first leaves the capture whole.
    pub fn call_outside_capture<T>(
        &self,
        action: &'static str,
        calls: impl FnOnce(&S) -> Status<T>,
    ) -> Result<T> {
        self.call(action, |stream| {
            if stream.is_capturing()? {
                return Err("its stream is being captured; do this before or after".to_owned());
            }
            let mut mode = RELAXED_CAPTURE;
            stream.exchange_capture_mode(&mut mode)?;
            let mut due: Vec<_> = postponed().extract_if(.., |(space, _)| *space == stream.space()).collect();
            due.retain(|(_, release)| release().is_err());
            postponed().append(&mut due);
            let outcome = calls(stream);
            // This cannot fail where the first did not, and losing `outcome` could leak.
            let _ = stream.exchange_capture_mode(&mut mode);
            outcome
        })
    }

    /// Frees memory once the work queued so far is done.
    ///
    /// # Safety
    ///
    /// It came from this stream, and no more work will use it.
    pub unsafe fn free(&self, address: usize) {
        let stream = self.0.clone();
        let release = move || {
            if !stream.has_pool() {
                stream.wait()?;
            }
            // SAFETY: the caller's promise, and the queued work is either done or ordered first.
            unsafe { stream.free(address) }
        };
        postponed().push((self.0.space(), Box::new(release)));
        self.free_postponed();
    }

    /// If the time is wrong, a later call will do it.
    pub fn free_postponed(&self) {
        if postponed().iter().any(|(space, _)| *space == self.0.space()) {
            let _ = self.call_outside_capture("free memory", |_| Ok(()));
        }
    }
}
