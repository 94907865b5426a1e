//! Finding GPUs, and taking on a stream.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::{Arc, Mutex, PoisonError},
};

use cudarc::driver::{
    CudaContext, CudaStream, DriverError, result,
    sys::CUdevice_attribute::{
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
    },
};
use skudo_kernels_gpu::stream::{self, LoadedKernels};
use skudo_sku::{DeviceId, DeviceKind, Error, MemorySpace, Result};

use super::{describe, library, modules};

/// The SM version that the PTX targets.
const OLDEST_SM: u32 = 50;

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
        let context =
            primary_context(ordinal).map_err(|error| Error::NoDevice { device, reason: describe(error) })?;
        Self::on(context.default_stream())
    }

    /// A host's stream.
    pub fn on(stream: Arc<CudaStream>) -> Result<Self> {
        let space = space_of(&stream)?;
        let no_device = |reason| Error::NoDevice { device: space.device, reason };
        library::check().map_err(no_device)?;
        // The context's own methods would swallow an error that it is keeping for the host.
        // SAFETY: the context's device is a real one.
        let attribute = |which| unsafe { result::device::get_attribute(stream.context().cu_device(), which) };
        let part = |which| attribute(which).map_err(|error| no_device(describe(error)));
        let (major, minor) = (
            part(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            part(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        );
        let sm = (10 * major + minor) as u32;
        if sm < OLDEST_SM {
            return Err(no_device(format!("it is sm_{sm}, and skudo needs sm_{OLDEST_SM} or later")));
        }
        Ok(Self { loaded: modules::loaded_in(stream.context()), stream, space, sm })
    }
}

/// cudarc makes a context current whenever one is made or dropped, which a host may not expect. So each is made
/// once, with the thread put back as it was, and never dropped.
fn primary_context(ordinal: u16) -> Result<Arc<CudaContext>, DriverError> {
    static OPENED: Mutex<BTreeMap<u16, Arc<CudaContext>>> = Mutex::new(BTreeMap::new());
    let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Entry::Vacant(place) = opened.entry(ordinal) {
        let before = result::ctx::get_current()?;
        place.insert(CudaContext::new(ordinal.into())?);
        // SAFETY: this thread had that context a moment ago, and null means none.
        unsafe { result::ctx::set_current(before.unwrap_or_default()) }?;
    }
    Ok(opened[&ordinal].clone())
}

/// The space of all memory that is used on this stream.
pub fn space_of(stream: &CudaStream) -> Result<MemorySpace> {
    let device = DeviceId { kind: DeviceKind::Cuda, ordinal: stream.context().ordinal() as u16 };
    stream::space_of(device, stream.cu_stream().addr(), stream.context().cu_ctx().addr())
}
