//! Finding GPUs, and taking on a stream.

use std::sync::Arc;

use cudarc::driver::{CudaContext, CudaStream, result};
use skudo_kernels_gpu::stream::LoadedKernels;
use skudo_sku::{DeviceId, DeviceKind, Error, MemorySpace, Result};

use super::{describe, library, modules};

/// The SM version that the PTX targets.
const OLDEST_SM: u32 = 50;

// The driver's names for a context's one default stream, and for each thread's own.
const LEGACY_STREAM: usize = 1;
const PER_THREAD_STREAM: usize = 2;

/// One stream of one NVIDIA GPU.
#[derive(Debug)]
pub struct Cuda {
    pub(super) stream: Arc<CudaStream>,
    pub(super) space: MemorySpace,
    pub(super) sm: u32,
    pub(super) loaded: Arc<LoadedKernels>,
}

impl Cuda {
    /// How many GPUs there are, or why the driver cannot be used.
    pub fn count() -> Result<u16, String> {
        library::check()?;
        CudaContext::device_count().map(|count| count as u16).map_err(describe)
    }

    /// A GPU's primary context and its default stream, which other CUDA libraries use too.
    pub fn open(ordinal: u16) -> Result<Self> {
        let device = DeviceId { kind: DeviceKind::Cuda, ordinal };
        device.check_among(Self::count())?;
        // cudarc makes the new context current, which a host may not expect.
        let context = result::ctx::get_current().and_then(|before| {
            let context = CudaContext::new(ordinal.into())?;
            // SAFETY: this thread had that context a moment ago, and null means none.
            unsafe { result::ctx::set_current(before.unwrap_or_default()) }.map(|()| context)
        });
        Self::on(
            context.map_err(|error| Error::NoDevice { device, reason: describe(error) })?.default_stream(),
        )
    }

    /// A host's stream.
    pub fn on(stream: Arc<CudaStream>) -> Result<Self> {
        let space = space_of(&stream)?;
        let no_device = |reason| Error::NoDevice { device: space.device, reason };
        library::check().map_err(no_device)?;
        let (major, minor) =
            stream.context().compute_capability().map_err(|error| no_device(describe(error)))?;
        let sm = (10 * major + minor) as u32;
        if sm < OLDEST_SM {
            return Err(no_device(format!("it is sm_{sm}, and skudo needs sm_{OLDEST_SM} or later")));
        }
        Ok(Self { loaded: modules::loaded_in(stream.context()), stream, space, sm })
    }
}

/// The space of all memory that is used on this stream.
pub fn space_of(stream: &CudaStream) -> Result<MemorySpace> {
    let device = DeviceId { kind: DeviceKind::Cuda, ordinal: stream.context().ordinal() as u16 };
    match stream.cu_stream().addr() {
        0 | LEGACY_STREAM => Ok(MemorySpace { device, queue: stream.context().cu_ctx().addr() }),
        PER_THREAD_STREAM => Err(Error::PerThreadStream { device }),
        queue => Ok(MemorySpace { device, queue }),
    }
}
