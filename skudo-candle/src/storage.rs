//! candle's storage, as skudo sees it.

use std::sync::{Arc, LazyLock};

use arrayvec::ArrayVec;
#[cfg(feature = "cuda")]
use candle_core::cuda::{
    CudaStorageSlice, DeviceId,
    cudarc::driver::{CudaStream, DevicePtr, DevicePtrMut, SyncOnDrop},
};
use candle_core::{
    CpuStorage, DType, Device, Error, Layout, Result, Shape, Storage, backend::BackendDevice, bail,
    cpu_backend::CpuDevice,
};
use skudo::{AnyOperand, DynLayout, DynTensorMut, DynTensorRef, MAX_RANK, MemorySpace, Plan, PlanCache};
#[cfg(feature = "cuda")]
use skudo_sku::recent::Recent;

/// A region's inputs and outputs together. A gradient has no more inputs than that, and no more outputs.
pub const MOST_TENSORS: usize = 16;

/// Defines all that lists the dtypes which both libraries have.
macro_rules! dtypes {
    ($($dtype:ident)*) => {
        pub fn skudo_dtype(dtype: DType) -> Result<skudo::DType> {
            match dtype {
                $(DType::$dtype => Ok(skudo::DType::$dtype),)*
                _ => bail!("skudo has no {dtype:?}"),
            }
        }

        pub fn candle_dtype(dtype: skudo::DType) -> Result<DType> {
            match dtype {
                $(skudo::DType::$dtype => Ok(DType::$dtype),)*
                skudo::DType::Bool => Ok(DType::U8),
                _ => bail!("candle has no {dtype}"),
            }
        }

        /// Evaluates `$body` on the elements of a device's storage.
        macro_rules! with_elements {
            ($storage:expr, $kind:ident, |$data:ident| $body:expr) => {
                match $storage {
                    $($kind::$dtype($data) => $body,)*
                    _ => bail!("skudo lacks this tensor's dtype"),
                }
            };
        }
    };
}

dtypes!(U8 U32 I16 I32 I64 BF16 F16 F32 F64 F8E4M3);

/// What tells cudarc, when it is dropped, that a slice has been used on its stream.
#[cfg(feature = "cuda")]
type InUse<'a> = Option<SyncOnDrop<'a>>;
#[cfg(not(feature = "cuda"))]
type InUse<'a> = Option<&'a ()>;

/// One of candle's devices.
pub struct Target {
    pub plans: PlanCache,
    device: Device,
    space: MemorySpace,
    #[cfg(feature = "cuda")]
    stream: Option<Arc<CudaStream>>,
}

impl Target {
    pub fn of(device: &Device) -> Result<Arc<Self>> {
        static CPU: LazyLock<Arc<Target>> =
            LazyLock::new(|| Target::new(&Device::Cpu, &skudo::Device::cpu()));
        match device {
            Device::Cpu => Ok(CPU.clone()),
            #[cfg(feature = "cuda")]
            Device::Cuda(gpu) => {
                // Each keeps its stream alive, so only a few are kept.
                static GPUS: Recent<DeviceId, Arc<Target>, 16> = Recent::new();
                GPUS.get_or_make(&gpu.id(), || {
                    let stream = gpu.cuda_stream();
                    let own = match skudo::cuda::device(stream.clone()) {
                        Err(skudo::Error::PerThreadStream { device }) => {
                            // SAFETY: runs are then ordered just as candle's own kernels are, and a workspace is
                            // freed on the thread that used it.
                            unsafe { skudo::cuda::per_thread_device(device.ordinal) }
                        }
                        other => other,
                    };
                    Ok(Self::new(device, &own.map_err(Error::wrap)?))
                })
            }
            _ => bail!(
                "skudo-candle runs on the CPU, and with its `cuda` feature on CUDA, not on {:?}",
                device.location()
            ),
        }
    }

    fn new(device: &Device, own: &skudo::Device) -> Arc<Self> {
        Arc::new(Self {
            plans: PlanCache::new(own),
            device: device.clone(),
            space: own.space(),
            #[cfg(feature = "cuda")]
            stream: device.as_cuda_device().ok().map(|gpu| gpu.cuda_stream()),
        })
    }

    /// A view of a tensor's storage, and what must outlast the run that reads it.
    #[inline(always)]
    pub fn view<'a>(
        &'a self,
        storage: &'a Storage,
        layout: &Layout,
    ) -> Result<(DynTensorRef<'a>, InUse<'a>)> {
        let (start, len, in_use) = match (storage, &self.device) {
            (Storage::Cpu(own), Device::Cpu) => {
                with_elements!(own, CpuStorage, |data| (data.as_ptr().cast(), data.len(), None))
            }
            #[cfg(feature = "cuda")]
            (Storage::Cuda(own), Device::Cuda(gpu)) if gpu.same_device(&own.device) => {
                with_elements!(&own.slice, CudaStorageSlice, |data| {
                    let (address, in_use) = data.device_ptr(data.stream());
                    (address as *const u8, data.len(), Some(in_use))
                })
            }
            _ => {
                let [lhs, rhs] = [&self.device, &storage.device()].map(Device::location);
                return Err(Error::DeviceMismatchBinaryOp { lhs, rhs, op: "skudo" });
            }
        };
        let (dtype, offset) = (skudo_dtype(storage.dtype())?, layout.start_offset());
        let strides = ArrayVec::<_, MAX_RANK>::from_iter(
            layout.stride().iter().take(MAX_RANK).map(|&own| own as isize),
        );
        let layout = match layout.dims().len() {
            rank if rank > MAX_RANK => Err(skudo::Error::Rank { rank }),
            _ => DynLayout::new(layout.dims(), &strides),
        };
        // SAFETY: the storage is borrowed and on this device, whose stream orders later writes after the run.
        let view = layout.and_then(|layout| unsafe {
            DynTensorRef::from_raw_parts(self.space, start, dtype, len, layout, offset)
        });
        Ok((view.map_err(Error::wrap)?, in_use))
    }

    /// Runs a plan whose outputs are row-major, into new storage.
    pub fn run(&self, plan: &Plan, inputs: &[AnyOperand<'_>]) -> Result<Vec<(Storage, Shape)>> {
        // SAFETY: these plans only write their outputs, and write all of them.
        unsafe { self.make(plan.output_layouts(), |outputs| plan.run_on(&self.plans, inputs, outputs)) }
    }

    /// Allocates row-major tensors, and has `write` fill them.
    ///
    /// # Safety
    ///
    /// `write` reads no element, and if it succeeds has written them all.
    pub unsafe fn make<'a>(
        &self,
        forms: impl ExactSizeIterator<Item = (skudo::DType, &'a DynLayout)> + Clone,
        write: impl FnOnce(&mut [DynTensorMut<'_>]) -> skudo::Result<()>,
    ) -> Result<Vec<(Storage, Shape)>> {
        let mut made = Vec::with_capacity(forms.len());
        for (dtype, layout) in forms.clone() {
            let (dtype, shape) = (candle_dtype(dtype)?, Shape::from(layout.shape()));
            // SAFETY: the caller's promise.
            let storage = unsafe {
                match &self.device {
                    Device::Cuda(gpu) => Storage::Cuda(gpu.alloc_uninit(&shape, dtype)?),
                    _ => Storage::Cpu(CpuDevice.alloc_uninit(&shape, dtype)?),
                }
            };
            made.push((storage, shape));
        }
        let mut views = ArrayVec::<_, MOST_TENSORS>::new();
        #[cfg(feature = "cuda")]
        let mut in_use = Vec::new();
        for ((storage, shape), (dtype, &layout)) in made.iter_mut().zip(forms) {
            let start = match storage {
                Storage::Cpu(own) => with_elements!(own, CpuStorage, |data| data.as_mut_ptr().cast()),
                #[cfg(feature = "cuda")]
                Storage::Cuda(own) => with_elements!(&mut own.slice, CudaStorageSlice, |data| {
                    let (address, own) =
                        data.device_ptr_mut(self.stream.as_ref().expect("a GPU has a stream"));
                    in_use.push(own);
                    address as *mut u8
                }),
                _ => unreachable!("no other kind was allocated"),
            };
            // SAFETY: the storage is new, on this device, and has this many elements.
            let view = unsafe {
                DynTensorMut::from_raw_parts(self.space, start, dtype, shape.elem_count(), layout, 0)
            };
            views.push(view.map_err(Error::wrap)?);
        }
        write(&mut views).map_err(Error::wrap)?;
        drop(views);
        #[cfg(feature = "cuda")]
        drop(in_use);
        Ok(made)
    }
}
