use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use skudo_ops::{
    gpu::{Dialect, Schedule, Shape, Stages},
    table::variants,
};
use skudo_sku::{
    DeviceId, LoopNest, MatmulNest, MemorySpace, Registry, Result, SkuIndex, WideNest,
    backend::{Backend, BatchKernel, Buffer, GradientPass, Kernel},
    graph::Graph,
};

use super::{
    Stream,
    batch::StreamBatch,
    buffer::DeviceBuffer,
    kernel::{Ready, StreamKernel},
    loaded::Tenant,
    queue::Queue,
};
use crate::{Archive, Code, Origin, Staged};

/// Every SKU, on one stream.
#[derive(Debug)]
pub struct StreamBackend<S: Stream> {
    queue: Queue<S>,
    tenant: Arc<Tenant<S>>,
    archive: &'static Archive,
    registry: Arc<Registry>,
}

impl<S: Stream> StreamBackend<S> {
    /// This loads nothing and queues nothing.
    ///
    /// # Safety
    ///
    /// `archive` is what [`precompile`](crate::precompile()) wrote for `S::TOOLCHAIN`. Safe code will run its kernels.
    pub unsafe fn new(stream: S, archive: &'static Archive) -> Self {
        let (registry, queue) = (registry(stream.space().device), Queue(Arc::new(stream)));
        Self { tenant: Arc::new(Tenant::new(queue.clone())), queue, archive, registry }
    }

    fn ready(&self, origin: Origin, shape: Shape) -> Result<Ready<S>> {
        Ready::new(&self.tenant, Code { origin, shape, archive: self.archive, toolchain: S::TOOLCHAIN })
    }

    fn kernel(&self, origin: Origin, schedule: Schedule) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(StreamKernel { ready: self.ready(origin, schedule.shape())?, schedule }))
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
        for variant in variants() {
            registry.register(variant.sku(device)).expect("the op table has one row for each key");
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
        self.kernel(Origin::Sku(sku), Schedule::of_sku(&self.registry.skus()[sku], nest))
    }

    fn prepare_region(&self, graph: &Arc<Graph>, nest: &WideNest) -> Result<Box<dyn Kernel>> {
        let origin = Origin::Region(graph.clone());
        Schedule::region_shapes(nest)
            .iter()
            .try_for_each(|&shape| self.ready(origin.clone(), shape).map(drop))?;
        self.kernel(origin, Schedule::of_region(graph, nest))
    }

    fn prepare_batch(&self, graph: &Arc<Graph>, nest: &WideNest) -> Result<Box<dyn BatchKernel>> {
        let ready = self.ready(Origin::Region(graph.clone()), Shape::Batch)?;
        let upload = self.ready(Origin::Region(Arc::default()), Shape::Upload)?;
        Ok(Box::new(StreamBatch::new(ready, upload, Schedule::of_member(graph, nest))?))
    }

    fn prepare_gradient(&self, sku: SkuIndex, pass: &GradientPass) -> Result<Box<dyn Kernel>> {
        let stages = Stages::new(&variants()[sku], pass, usize::MAX)?;
        Ok(Box::new(Staged::new(stages, |schedule| self.kernel(Origin::Sku(sku), schedule))?))
    }

    fn prepare_matmul(&self, sku: SkuIndex, nest: &MatmulNest) -> Result<Box<dyn Kernel>> {
        let stages =
            Stages::of_matmul(self.registry.skus()[sku].dtype.input, nest, Dialect::Native, usize::MAX)?;
        Ok(Box::new(Staged::new(stages, |schedule| self.kernel(Origin::Sku(sku), schedule))?))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        Ok(Box::new(DeviceBuffer::zeroed(&self.queue, bytes)?))
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.call_outside_capture("finish its work", S::wait)
    }
}
