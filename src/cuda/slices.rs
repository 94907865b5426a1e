//! cudarc's streams and slices.

use std::{marker::PhantomData, ptr, sync::Arc};

use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop,
    UnifiedSlice, UnifiedView, UnifiedViewMut, sys::CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE,
};
use skudo_kernels_cuda::{Cuda, HostContext, Owner};
use skudo_kernels_gpu::stream::space_of;

use crate::{
    Device, DeviceId, DeviceKind, Element, Error, Layout, MemorySpace, Result, TensorMut, TensorRef,
};

/// A device whose work, allocations and frees are all ordered on the host's stream. It is cheap to make, and
/// kernels that are already loaded in the stream's context are reused.
pub fn device(stream: Arc<CudaStream>) -> Result<Device> {
    let (context, handle) = (stream.context().clone(), stream.cu_stream().cast());
    let own_context = (!context.is_primary()).then(|| HostContext {
        handle: context.cu_ctx().cast(),
        owner: Arc::downgrade(&(context.clone() as Owner)),
    });
    // SAFETY: cudarc's stream keeps both handles alive.
    unsafe { Cuda::on(context.ordinal() as u16, own_context, handle, Some(stream)) }.map(super::with_kernels)
}

/// cudarc's own slices and views. Its `DevicePtr` is safe to implement, so that trait alone could claim any address.
///
/// ```compile_fail,E0277
/// struct Forged;
/// impl skudo::cuda::CudaMemory for Forged {}
/// ```
pub trait CudaMemory: sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! cuda_memory {
    ($($memory:ty),*) => {$(
        impl<T> sealed::Sealed for $memory {}
        impl<T> CudaMemory for $memory {}
    )*};
}

cuda_memory!(
    CudaSlice<T>,
    CudaView<'_, T>,
    CudaViewMut<'_, T>,
    UnifiedSlice<T>,
    UnifiedView<'_, T>,
    UnifiedViewMut<'_, T>
);

/// A cudarc slice, lent for reading to plans on its own stream.
///
/// Drop it after the last run. That tells cudarc, where it tracks several streams, that the slice was in use.
/// A graph cannot hold that tracking, so make it before a capture and drop it afterwards.
#[derive(Debug)]
pub struct CudaRef<'a, T> {
    space: MemorySpace,
    address: usize,
    len: usize,
    _in_use: SyncOnDrop<'a>,
    element: PhantomData<&'a [T]>,
}

impl<'a, T: Element> CudaRef<'a, T> {
    /// Lends a `CudaSlice` or one of its views. `stream` is the one that it was made on.
    pub fn new(slice: &'a (impl DevicePtr<T> + CudaMemory), stream: &'a CudaStream) -> Result<Self> {
        Ok(Self::lent(space_for(slice, stream)?, slice.len(), slice.device_ptr(stream)))
    }

    fn lent(space: MemorySpace, len: usize, (address, _in_use): (u64, SyncOnDrop<'a>)) -> Self {
        Self { space, address: address as usize, len, _in_use, element: PhantomData }
    }

    /// Views the slice through any layout, with index 0 at element `offset`.
    pub fn view<const N: usize>(&self, layout: Layout<N>, offset: usize) -> Result<TensorRef<'_, T, N>> {
        // SAFETY: the slice is borrowed, and cudarc orders its later uses after this stream's work.
        unsafe {
            TensorRef::from_raw_parts(
                self.space,
                ptr::without_provenance(self.address),
                self.len,
                layout,
                offset,
            )
        }
    }
}

/// A cudarc slice, lent for writing. The rules of a [`CudaRef`] apply.
#[derive(Debug)]
pub struct CudaMut<'a, T>(CudaRef<'a, T>);

impl<'a, T: Element> CudaMut<'a, T> {
    /// Lends a `CudaSlice` or one of its mutable views. `stream` is the one that it was made on.
    pub fn new(slice: &'a mut (impl DevicePtrMut<T> + CudaMemory), stream: &'a CudaStream) -> Result<Self> {
        Ok(Self(CudaRef::lent(space_for(slice, stream)?, slice.len(), slice.device_ptr_mut(stream))))
    }

    /// Views the slice through any layout that does not overlap itself, with index 0 at element `offset`.
    pub fn view_mut<const N: usize>(
        &mut self,
        layout: Layout<N>,
        offset: usize,
    ) -> Result<TensorMut<'_, T, N>> {
        let CudaRef { space, address, len, .. } = self.0;
        // SAFETY: the slice is mutably borrowed, and cudarc orders its later uses after this stream's work.
        unsafe { TensorMut::from_raw_parts(space, ptr::without_provenance_mut(address), len, layout, offset) }
    }
}

fn space_for<T>(slice: &impl DeviceSlice<T>, stream: &CudaStream) -> Result<MemorySpace> {
    let context = stream.context();
    let device = DeviceId { kind: DeviceKind::Cuda, ordinal: context.ordinal() as u16 };
    let space = space_of(device, stream.cu_stream().addr(), context.cu_ctx().addr())?;
    let refuse = |reason| Err(Error::Driver { device: space.device, action: "view a slice", reason });
    if **slice.stream() != *stream {
        let home = slice.stream().context().ordinal();
        return refuse(format!(
            "it belongs to another stream, of cuda:{home}, and nothing would order its uses"
        ));
    }
    if !context.is_managing_stream_synchronization() {
        return Ok(space);
    }
    // This also brings up any error that cudarc has kept, which would make it skip its waits.
    match stream.capture_status() {
        Ok(CU_STREAM_CAPTURE_STATUS_NONE) => Ok(space),
        Ok(_) => refuse("its stream is being captured; lend it before the capture".to_owned()),
        Err(error) => refuse(error.to_string()),
    }
}
