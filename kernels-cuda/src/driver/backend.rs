use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use cudarc::driver::{CudaContext, CudaStream, result};
use skudo_ops::{
    gpu::{Schedule, Shape},
    record::Recipe,
};
use skudo_sku::{
    DeviceId, DeviceKind, Error, LoopNest, MemorySpace, Registry, Result, SkuIndex,
    backend::{Backend, Buffer, Kernel},
};

use super::{
    buffer::DeviceBuffer,
    kernel::CudaKernel,
    library,
    modules::{self, Function, Modules},
    queue::{Queue, describe},
};
use crate::{Archive, ptx};

/// The SM version that the PTX targets.
const OLDEST_SM: u32 = 50;

/// One stream of one NVIDIA GPU.
#[derive(Debug)]
pub struct CudaBackend {
    queue: Queue,
    sm: u32,
    archive: Archive,
    modules: Arc<Modules>,
    registry: Arc<Registry>,
}

impl CudaBackend {
    /// How many GPUs there are, or why the driver cannot be used.
    pub fn count() -> Result<u16, String> {
        library::check()?;
        CudaContext::device_count().map(|count| count as u16).map_err(describe)
    }

    /// A GPU's primary context and its default stream, which other CUDA libraries use too.
    pub fn open(ordinal: u16, archive: Archive) -> Result<Self> {
        let no_device =
            |reason| Error::NoDevice { device: DeviceId { kind: DeviceKind::Cuda, ordinal }, reason };
        let count = Self::count().map_err(no_device)?;
        if ordinal >= count {
            let plural = if count == 1 { "" } else { "s" };
            return Err(no_device(format!("the driver has {count} GPU{plural}, numbered from 0")));
        }
        // cudarc makes the new context current, which a host may not expect.
        let context = result::ctx::get_current().and_then(|before| {
            let context = CudaContext::new(ordinal.into())?;
            // SAFETY: this thread had that context a moment ago, and null means none.
            unsafe { result::ctx::set_current(before.unwrap_or_default()) }.map(|()| context)
        });
        Self::on_stream(context.map_err(|error| no_device(describe(error)))?.default_stream(), archive)
    }

    /// A host's stream. This loads nothing and queues nothing.
    pub fn on_stream(stream: Arc<CudaStream>, archive: Archive) -> Result<Self> {
        let queue = Queue::new(stream)?;
        let (device, context) = (queue.space.device, queue.stream.context());
        let no_device = |reason| Error::NoDevice { device, reason };
        library::check().map_err(no_device)?;
        let (major, minor) = context.compute_capability().map_err(|error| no_device(describe(error)))?;
        let sm = (10 * major + minor) as u32;
        if sm < OLDEST_SM {
            return Err(no_device(format!("it is sm_{sm}, and skudo needs sm_{OLDEST_SM} or later")));
        }
        Ok(Self { sm, archive, modules: Modules::of(context), registry: registry(device), queue })
    }

    fn load(&self, sku: SkuIndex, shape: Shape) -> Result<Function> {
        let name = ptx::entry_name(&Recipe::all()[sku].variant, shape);
        self.queue.call("load a kernel", || {
            let cubin = self.archive.cubin(sku, shape, self.sm).and_then(|cubin| {
                // A driver that is older than the assembler refuses its cubins.
                modules::load(&cubin, &name)
                    .inspect_err(|error| tracing::debug!(name, ?error, "using PTX"))
                    .ok()
            });
            cubin.map_or_else(|| modules::load(self.archive.ptx(sku, shape).as_bytes(), &name), Ok)
        })
    }
}

/// Every row of the op table, in the archive's order. It is kept, so that a device for each stream is cheap.
fn registry(device: DeviceId) -> Arc<Registry> {
    static ALL: LazyLock<Mutex<HashMap<DeviceId, Arc<Registry>>>> = LazyLock::new(Mutex::default);
    let fill = || {
        let mut registry = Registry::default();
        for recipe in Recipe::all() {
            registry.register(recipe.variant.sku(device)).expect("the op table has one row for each key");
        }
        Arc::new(registry)
    };
    ALL.lock().unwrap_or_else(PoisonError::into_inner).entry(device).or_insert_with(fill).clone()
}

// SAFETY: the loop shapes touch only their nest's elements, and a space is one stream of one context.
unsafe impl Backend for CudaBackend {
    fn space(&self) -> MemorySpace {
        self.queue.space
    }

    fn describe(&self) -> String {
        let name = self.queue.stream.context().name().unwrap_or_else(|_| "an NVIDIA GPU".to_owned());
        format!("{name}, sm_{}", self.sm)
    }

    fn registry(&self) -> &Registry {
        &self.registry
    }

    fn prepare(&self, sku: SkuIndex, nest: &LoopNest) -> Result<Box<dyn Kernel>> {
        let schedule = Schedule::new(&self.registry.skus()[sku], nest);
        let function = self.modules.get((sku, schedule.shape()), || self.load(sku, schedule.shape()))?;
        Ok(Box::new(CudaKernel { queue: self.queue.clone(), function, schedule, archive: self.archive, sku }))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        Ok(Box::new(DeviceBuffer::zeroed(&self.queue, bytes)?))
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.synchronize()
    }
}
