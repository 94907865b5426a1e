//! Finding GPUs, and taking on a stream.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    ffi::c_void,
    sync::{Arc, Mutex, PoisonError},
};

use skudo_kernels_gpu::{
    library::{Handle, text_in},
    stream::{LoadedKernels, Status},
};
use skudo_sku::{DeviceId, DeviceKind, Error, MemorySpace, Result};

use super::api::{Properties, Runtime};

/// One stream of one AMD GPU.
#[derive(Debug)]
pub struct Hip {
    pub(super) api: &'static Runtime,
    pub(super) space: MemorySpace,
    pub(super) gpu: Arc<Gpu>,
}

#[derive(Debug)]
pub(super) struct Gpu {
    pub name: String,
    /// With its features, such as `gfx90a:sramecc+:xnack-`.
    pub arch: String,
    pub loaded: LoadedKernels,
}

impl Hip {
    /// How many GPUs there are, or why the runtime cannot be used.
    pub fn count() -> Status<u16> {
        let (api, mut count) = (Runtime::get()?, 0);
        // SAFETY: it only writes the number.
        api.check(unsafe { (api.hipGetDeviceCount)(&raw mut count) }).map(|()| count as u16)
    }

    /// A GPU's default stream.
    pub fn open(ordinal: u16) -> Result<Self> {
        // SAFETY: null is every GPU's default stream.
        unsafe { Self::on(ordinal, std::ptr::null_mut()) }
    }

    /// A host's stream.
    ///
    /// # Safety
    ///
    /// `stream` is a `hipStream_t` of that GPU, and outlives everything that is made from this.
    pub unsafe fn on(ordinal: u16, stream: *mut c_void) -> Result<Self> {
        let device = DeviceId { kind: DeviceKind::Hip, ordinal };
        skudo_sku::check_ordinal(device, Self::count())?;
        let space = skudo_kernels_gpu::stream::space_of(device, stream.expose_provenance(), 0)?;
        let found = Runtime::get().and_then(|api| Ok(Self { api, space, gpu: gpu(api, ordinal)? }));
        found.map_err(|reason| Error::NoDevice { device, reason })
    }

    pub(super) fn stream(&self) -> Handle {
        std::ptr::with_exposed_provenance_mut(self.space.queue)
    }
}

/// It is kept, so that a device for each stream is cheap and kernels load once.
fn gpu(api: &Runtime, ordinal: u16) -> Status<Arc<Gpu>> {
    static KNOWN: Mutex<BTreeMap<u16, Arc<Gpu>>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Entry::Vacant(place) = known.entry(ordinal) {
        let mut properties = Properties::ZEROED;
        // SAFETY: it only fills the struct.
        api.check(unsafe { (api.hipGetDevicePropertiesR0600)(&raw mut properties, ordinal.into()) })?;
        place.insert(Arc::new(Gpu {
            name: text_in(&properties.name),
            arch: text_in(&properties.arch),
            loaded: LoadedKernels::default(),
        }));
    }
    Ok(known[&ordinal].clone())
}
