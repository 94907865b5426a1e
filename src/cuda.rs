//! Working inside a host that uses CUDA: on its stream, and on its memory.
//!
//! [`device`] makes a [`Device`] from the host's stream. [`CudaRef`] and [`CudaMut`] lend cudarc's slices as
//! views, and [`TensorRef::from_raw_parts`] takes any device pointer.

use std::{marker::PhantomData, ptr, sync::Arc};

/// The version of cudarc that these functions take.
pub use skudo_kernels_cuda::cudarc;
use skudo_kernels_cuda::{Cuda, space_of};
use skudo_kernels_gpu::{Archive, stream::StreamBackend};

use self::cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, SyncOnDrop};
use crate::{Device, Element, Error, Layout, MemorySpace, Result, TensorMut, TensorRef};

const KERNELS: Archive = Archive(include_bytes!(concat!(env!("OUT_DIR"), "/cuda-kernels")));

/// A device whose work, allocations and frees are all ordered on the host's stream. It is cheap to make, and
/// kernels that are already loaded in the stream's context are reused.
pub fn device(stream: Arc<CudaStream>) -> Result<Device> {
    Ok(Device::new(StreamBackend::new(Cuda::on(stream)?, KERNELS)))
}

pub(crate) fn open(ordinal: u16) -> Result<Device> {
    Ok(Device::new(StreamBackend::new(Cuda::open(ordinal)?, KERNELS)))
}

pub(crate) fn count() -> u16 {
    Cuda::count().unwrap_or(0)
}

/// A cudarc slice, lent for reading on one stream.
///
/// Drop it after the last run. That tells cudarc, where it tracks several streams, that the slice was in use.
#[derive(Debug)]
pub struct CudaRef<'a, T> {
    space: MemorySpace,
    address: usize,
    len: usize,
    _in_use: SyncOnDrop<'a>,
    element: PhantomData<&'a [T]>,
}

impl<'a, T: Element> CudaRef<'a, T> {
    /// Lends a `CudaSlice` or one of its views to plans on `stream`.
    pub fn new(slice: &'a impl DevicePtr<T>, stream: &'a CudaStream) -> Result<Self> {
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

/// A cudarc slice, lent for writing on one stream. Drop it after the last run, as a [`CudaRef`].
#[derive(Debug)]
pub struct CudaMut<'a, T>(CudaRef<'a, T>);

impl<'a, T: Element> CudaMut<'a, T> {
    /// Lends a `CudaSlice` or one of its mutable views to plans on `stream`.
    pub fn new(slice: &'a mut impl DevicePtrMut<T>, stream: &'a CudaStream) -> Result<Self> {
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
    let (space, home) = (space_of(stream)?, slice.stream().context());
    if home != stream.context() {
        let reason = format!("it belongs to another context, on cuda:{}; copy it over first", home.ordinal());
        return Err(Error::Driver { device: space.device, action: "view a slice", reason });
    }
    Ok(space)
}
