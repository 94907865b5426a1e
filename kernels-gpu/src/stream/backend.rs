use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use skudo_ops::{
    gpu::{Schedule, Shape},
    record::Recipe,
};
use skudo_sku::{
    DeviceId, LoopNest, MemorySpace, Registry, Result, SkuIndex,
    backend::{Backend, Buffer, Kernel},
};

use super::{Function, Stream, buffer::DeviceBuffer, kernel::StreamKernel, queue::Queue};
use crate::Archive;

/// The kernels that are loaded in one context. None is ever unloaded, because a captured graph may launch it
/// long after its plan is gone.
#[derive(Debug, Default)]
pub struct LoadedKernels(Mutex<HashMap<(SkuIndex, Shape), Function>>);

/// Every SKU, on one stream.
#[derive(Debug)]
pub struct StreamBackend<S: Stream> {
    queue: Queue<S>,
    archive: Archive,
    registry: Arc<Registry>,
}

impl<S: Stream> StreamBackend<S> {
    /// This loads nothing and queues nothing.
    pub fn new(stream: S, archive: Archive) -> Self {
        Self { registry: registry(stream.space().device), queue: Queue(Arc::new(stream)), archive }
    }

    fn function(&self, sku: SkuIndex, shape: Shape) -> Result<Function> {
        let mut loaded = self.queue.0.loaded().0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&function) = loaded.get(&(sku, shape)) {
            return Ok(function);
        }
        // Drivers before CUDA 12.3 cannot load during a capture.
        let function = self
            .queue
            .call_outside_capture("load a kernel", |stream| stream.load(self.archive, sku, shape))?;
        loaded.insert((sku, shape), function);
        Ok(function)
    }
}

impl<S: Stream> Drop for StreamBackend<S> {
    fn drop(&mut self) {
        self.queue.free_postponed();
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

// SAFETY: the loop shapes touch only their nest's elements, and a space is one stream.
unsafe impl<S: Stream> Backend for StreamBackend<S> {
    fn space(&self) -> MemorySpace {
        self.queue.0.space()
    }

    fn describe(&self) -> String {
        self.queue.0.describe()
    }

    fn registry(&self) -> &Registry {
        &self.registry
    }

    fn prepare(&self, sku: SkuIndex, nest: &LoopNest) -> Result<Box<dyn Kernel>> {
        let schedule = Schedule::new(&self.registry.skus()[sku], nest);
        let function = self.function(sku, schedule.shape())?;
        Ok(Box::new(StreamKernel {
            queue: self.queue.clone(),
            function,
            schedule,
            archive: self.archive,
            sku,
        }))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        Ok(Box::new(DeviceBuffer::zeroed(&self.queue, bytes)?))
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.call_outside_capture("finish its work", S::wait)
    }
}
