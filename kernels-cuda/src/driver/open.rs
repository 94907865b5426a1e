//! Finding GPUs, and taking on a stream.

use std::{
    any::Any,
    collections::{BTreeMap, btree_map::Entry},
    ffi::c_int,
    ptr,
    sync::{Arc, Mutex, OnceLock, PoisonError, Weak},
};

use skudo_kernels_gpu::{
    library::{Handle, text_in},
    stream::{self, LoadedKernels, Status},
};
use skudo_sku::{DeviceId, DeviceKind, Error, MemorySpace, Result};

use super::{
    api::{COMPUTE_CAPABILITY_MAJOR, COMPUTE_CAPABILITY_MINOR, Driver, MEMORY_POOLS_SUPPORTED},
    pool::Pool,
};

/// The SM version that the PTX can be lowered to.
const OLDEST_SM: u32 = 50;

/// Keeps something of the host's alive.
pub type Owner = Arc<dyn Any + Send + Sync>;

/// One stream of one NVIDIA GPU.
#[derive(Debug)]
pub struct Cuda {
    pub(super) api: &'static Driver,
    pub(super) space: MemorySpace,
    pub(super) gpu: Arc<Gpu>,
    pub(super) loaded: Arc<LoadedKernels>,
    /// It is made by the first allocation.
    pub(super) pool: OnceLock<Arc<Pool>>,
    context: usize,
    stream: usize,
    _owner: Option<Owner>,
}

/// A context that is not its GPU's primary one.
#[derive(Debug)]
pub struct HostContext {
    /// Its `CUcontext`.
    pub handle: Handle,
    /// While this lives, so does the context. Its kernels end with it.
    pub owner: Weak<dyn Any + Send + Sync>,
}

#[derive(Debug)]
pub(super) struct Gpu {
    pub handle: c_int,
    pub name: String,
    pub sm: u32,
    pub has_pools: bool,
    /// It is retained for the whole process, as CUDA's runtime retains it.
    primary_context: OnceLock<usize>,
    in_primary_context: Arc<LoadedKernels>,
}

impl Cuda {
    /// How many GPUs there are, or why the driver cannot be used.
    pub fn count() -> Status<u16> {
        let (api, mut count) = (Driver::get()?, 0);
        // SAFETY: the first may be called any number of times, and the second only writes the number.
        unsafe {
            api.check((api.cuInit)(0))?;
            api.check((api.cuDeviceGetCount)(&raw mut count)).map(|()| count as u16)
        }
    }

    /// A GPU's default stream, in its primary context, which other CUDA libraries use too.
    pub fn open(ordinal: u16) -> Result<Self> {
        // SAFETY: null is every context's default stream.
        unsafe { Self::on(ordinal, None, ptr::null_mut(), None) }
    }

    /// The default stream of whichever thread calls, in the primary context.
    ///
    /// # Safety
    ///
    /// The caller orders work on the same memory from different threads.
    pub unsafe fn per_thread(ordinal: u16) -> Result<Self> {
        let mut cuda = Self::open(ordinal)?;
        (cuda.stream, cuda.space.queue) = (stream::PER_THREAD, stream::PER_THREAD);
        Ok(cuda)
    }

    /// A host's stream, in this context or else in the GPU's primary one.
    ///
    /// # Safety
    ///
    /// `stream` is a `CUstream` of that context and GPU. Both live as long as `owner`, or without one as long as
    /// everything that is made from this.
    pub unsafe fn on(
        ordinal: u16,
        context: Option<HostContext>,
        stream: Handle,
        owner: Option<Owner>,
    ) -> Result<Self> {
        let device = DeviceId { kind: DeviceKind::Cuda, ordinal };
        skudo_sku::check_ordinal(device, Self::count())?;
        let no_device = |reason| Error::NoDevice { device, reason };
        let api = Driver::get().map_err(no_device)?;
        let gpu = Gpu::numbered(api, ordinal).map_err(no_device)?;
        let (context, loaded) = match context {
            Some(context) => (context.handle.expose_provenance(), loaded_in(context)),
            None => (gpu.primary_context(api).map_err(no_device)?, gpu.in_primary_context.clone()),
        };
        let stream = stream.expose_provenance();
        let space = stream::space_of(device, stream, context)?;
        Ok(Self { api, space, gpu, loaded, pool: OnceLock::new(), context, stream, _owner: owner })
    }

    pub(super) fn context(&self) -> Handle {
        ptr::with_exposed_provenance_mut(self.context)
    }

    pub(super) fn stream(&self) -> Handle {
        ptr::with_exposed_provenance_mut(self.stream)
    }
}

impl Gpu {
    /// It is kept, so that a device for each stream is cheap and kernels load once.
    fn numbered(api: &Driver, ordinal: u16) -> Status<Arc<Self>> {
        static KNOWN: Mutex<BTreeMap<u16, Arc<Gpu>>> = Mutex::new(BTreeMap::new());
        match KNOWN.lock().unwrap_or_else(PoisonError::into_inner).entry(ordinal) {
            Entry::Occupied(known) => Ok(known.get().clone()),
            Entry::Vacant(place) => Ok(place.insert(Arc::new(Self::query(api, ordinal)?)).clone()),
        }
    }

    fn query(api: &Driver, ordinal: u16) -> Status<Self> {
        let (mut handle, mut name) = (0, [0u8; 256]);
        // SAFETY: each only writes its result, and the name has that much room.
        unsafe {
            api.check((api.cuDeviceGet)(&raw mut handle, ordinal.into()))?;
            api.check((api.cuDeviceGetName)(name.as_mut_ptr().cast(), name.len() as c_int, handle))?;
        }
        let attribute = |which| {
            let mut value = 0;
            // SAFETY: it only writes the value.
            api.check(unsafe { (api.cuDeviceGetAttribute)(&raw mut value, which, handle) })
                .map(|()| value as u32)
        };
        let sm = 10 * attribute(COMPUTE_CAPABILITY_MAJOR)? + attribute(COMPUTE_CAPABILITY_MINOR)?;
        if sm < OLDEST_SM {
            return Err(format!("it is sm_{sm}, and skudo needs sm_{OLDEST_SM} or later"));
        }
        let (name, has_pools) = (text_in(&name), attribute(MEMORY_POOLS_SUPPORTED)? != 0);
        Ok(Self {
            handle,
            name,
            sm,
            has_pools,
            primary_context: OnceLock::new(),
            in_primary_context: Arc::default(),
        })
    }

    /// Threads that race here retain the same context.
    fn primary_context(&self, api: &Driver) -> Status<usize> {
        if let Some(&context) = self.primary_context.get() {
            return Ok(context);
        }
        let mut context = ptr::null_mut();
        // SAFETY: it only writes the handle.
        api.check(unsafe { (api.cuDevicePrimaryCtxRetain)(&raw mut context, self.handle) })?;
        Ok(*self.primary_context.get_or_init(|| context.expose_provenance()))
    }
}

/// While a context's owner lives, its handle has not been reused.
fn loaded_in(HostContext { handle, owner }: HostContext) -> Arc<LoadedKernels> {
    type Known = (Weak<dyn Any + Send + Sync>, Arc<LoadedKernels>);
    static ALL: Mutex<BTreeMap<usize, Known>> = Mutex::new(BTreeMap::new());
    let mut all = ALL.lock().unwrap_or_else(PoisonError::into_inner);
    all.retain(|_, (owner, _)| owner.strong_count() > 0);
    all.entry(handle.addr()).or_insert_with(|| (owner, Arc::default())).1.clone()
}
