//! A stream, as devices, kernels and buffers share it.

use std::{
    ptr,
    sync::{Arc, Mutex, PoisonError},
};

use cudarc::driver::{
    CudaStream, DriverError,
    sys::{self, CUdeviceptr, CUresult, CUstreamCaptureStatus},
};
use skudo_sku::{DeviceId, DeviceKind, Error, MemorySpace, Result};

/// The driver's names for a context's one default stream, and for each thread's own.
const LEGACY_STREAM: usize = 1;
const PER_THREAD_STREAM: usize = 2;

/// The space of all memory that is used on this stream.
pub fn space_of(stream: &CudaStream) -> Result<MemorySpace> {
    let device = DeviceId { kind: DeviceKind::Cuda, ordinal: stream.context().ordinal() as u16 };
    match stream.cu_stream().addr() {
        0 | LEGACY_STREAM => Ok(MemorySpace { device, queue: stream.context().cu_ctx().addr() }),
        PER_THREAD_STREAM => {
            let reason =
                "the per-thread stream would not order work across threads; use any other".to_owned();
            Err(Error::NoDevice { device, reason })
        }
        queue => Ok(MemorySpace { device, queue }),
    }
}

/// The driver's words for an error, and its name.
pub fn describe(error: DriverError) -> String {
    format!(
        "{} ({:?})",
        error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy()),
        error.0
    )
}

/// Dropped memory that could not be freed yet, mostly because its stream was being captured. The next call on
/// that stream frees it, through whichever device makes the call.
static UNFREED: Mutex<Vec<(Queue, CUdeviceptr)>> = Mutex::new(Vec::new());

#[derive(Clone, Debug)]
pub struct Queue {
    pub stream: Arc<CudaStream>,
    pub space: MemorySpace,
}

impl Queue {
    pub fn new(stream: Arc<CudaStream>) -> Result<Self> {
        Ok(Self { space: space_of(&stream)?, stream })
    }

    /// Makes driver calls with this stream's context current, and leaves the thread as it was.
    #[inline]
    pub fn call<T>(&self, action: &'static str, calls: impl FnOnce() -> Result<T, DriverError>) -> Result<T> {
        self.in_context(calls).map_err(|error| self.error(action, describe(error)))
    }

    #[inline]
    fn in_context<T>(&self, calls: impl FnOnce() -> Result<T, DriverError>) -> Result<T, DriverError> {
        let (ours, mut current) = (self.stream.context().cu_ctx(), ptr::null_mut());
        // SAFETY: the stream keeps its context alive, and the pop undoes the push.
        unsafe {
            sys::cuCtxGetCurrent(&raw mut current).result()?;
            if current == ours {
                return calls();
            }
            sys::cuCtxPushCurrent_v2(ours).result()?;
            let outcome = calls();
            let restored = sys::cuCtxPopCurrent_v2(&raw mut current).result();
            outcome.and_then(|value| restored.map(|()| value))
        }
    }

    /// As [`call`](Self::call), for what a graph cannot capture. Refusing first leaves the capture whole.
    pub fn call_outside_capture<T>(
        &self,
        action: &'static str,
        calls: impl FnOnce() -> Result<T, DriverError>,
    ) -> Result<T> {
        let outcome = self.call(action, || {
            if self.is_capturing()? {
                Ok(None)
            } else {
                self.free_unfreed();
                calls().map(Some)
            }
        })?;
        outcome.ok_or_else(|| {
            self.error(action, "its stream is being captured; do this before or after".to_owned())
        })
    }

    pub fn synchronize(&self) -> Result<()> {
        self.call_outside_capture("finish its work", || self.wait())
    }

    /// Needs the context.
    pub fn wait(&self) -> Result<(), DriverError> {
        // SAFETY: the stream is alive.
        unsafe { sys::cuStreamSynchronize(self.stream.cu_stream()) }.result()
    }

    /// Needs the context. `None` means that there is no room.
    pub fn allocate(&self, bytes: usize) -> Result<Option<CUdeviceptr>, DriverError> {
        let mut address = 0;
        // SAFETY: the stream is alive.
        let status = unsafe {
            if self.stream.context().has_async_alloc() {
                sys::cuMemAllocAsync(&raw mut address, bytes, self.stream.cu_stream())
            } else {
                sys::cuMemAlloc_v2(&raw mut address, bytes)
            }
        };
        if status == CUresult::CUDA_ERROR_OUT_OF_MEMORY {
            Ok(None)
        } else {
            status.result().map(|()| Some(address))
        }
    }

    /// Frees memory from [`allocate`](Self::allocate) once the work queued so far is done.
    ///
    /// # Safety
    ///
    /// Nothing uses it afterwards.
    pub unsafe fn free(&self, address: CUdeviceptr) {
        UNFREED.lock().unwrap_or_else(PoisonError::into_inner).push((self.clone(), address));
        // If the time is wrong, a later call will do it.
        let _ = self.call_outside_capture("free memory", || Ok(()));
    }

    fn free_unfreed(&self) {
        let unfreed = || UNFREED.lock().unwrap_or_else(PoisonError::into_inner);
        let ours: Vec<_> = unfreed().extract_if(.., |(queue, _)| queue.space == self.space).collect();
        for (queue, address) in ours {
            // SAFETY: `free`'s promise. A plain free is not ordered on the stream, so it waits first.
            let freed = unsafe {
                if queue.stream.context().has_async_alloc() {
                    sys::cuMemFreeAsync(address, self.stream.cu_stream()).result()
                } else {
                    self.wait().and_then(|()| sys::cuMemFree_v2(address).result())
                }
            };
            if freed.is_err() {
                unfreed().push((queue, address));
            }
        }
    }

    fn is_capturing(&self) -> Result<bool, DriverError> {
        let mut status = CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the stream is alive.
        unsafe { sys::cuStreamIsCapturing(self.stream.cu_stream(), &raw mut status) }.result()?;
        Ok(status != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE)
    }

    #[cold]
    pub fn error(&self, action: &'static str, reason: String) -> Error {
        Error::Driver { device: self.space.device, action, reason }
    }
}
