use std::sync::Arc;

use skudo_graph::{
    Sku,
    backend::{Backend, Buffer, Job, Kernel, Module, RowFit},
    sequence::Sequence,
};
use skudo_sku::{IterationSpace, MatmulSpace, MemorySpace, Result};

use super::{
    Stream,
    batch::StreamBatch,
    buffer::DeviceBuffer,
    kernel::{Ready, StreamKernel},
    module::ModuleKernel,
    queue::Queue,
    tenant::Tenant,
};
use crate::{
    Archive, Code, Origin,
    schedule::{Reach, Schedule, Stages},
    shapes::{Dialect, LoopShape},
};

/// Every SKU, on one stream.
#[derive(Debug)]
pub struct StreamBackend<S: Stream> {
    queue: Queue<S>,
    tenant: Arc<Tenant<S>>,
    archive: &'static Archive,
}

impl<S: Stream> StreamBackend<S> {
    /// This loads nothing and queues nothing.
    ///
    /// # Safety
    ///
    /// `archive` is what [`precompile`](crate::precompile()) wrote for `S::TOOLCHAIN`. Safe code will run its kernels.
    pub unsafe fn new(stream: S, archive: &'static Archive) -> Self {
        let queue = Queue(Arc::new(stream));
        Self { tenant: Arc::new(Tenant::new(queue.clone())), queue, archive }
    }

    fn ready(&self, origin: Origin, shape: LoopShape) -> Result<Ready<S>> {
        Ready::new(&self.tenant, Code { origin, shape, archive: self.archive, toolchain: S::TOOLCHAIN })
    }

    fn kernel(&self, origin: Origin, schedule: Schedule) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(StreamKernel { ready: self.ready(origin, schedule.shape())?, schedule }))
    }

    fn sequence(&self, stages: Stages) -> Result<Box<dyn Kernel>> {
        let shared_bytes = stages.workspace_bytes;
        Ok(Box::new(Sequence {
            stages: stages.load(|origin, schedule| self.kernel(origin, schedule))?,
            shared_bytes,
        }))
    }
}

impl<S: Stream> Drop for StreamBackend<S> {
    fn drop(&mut self) {
        self.queue.free_postponed();
    }
}

// SAFETY: the loop shapes touch only their space's elements, and a space is one stream.
unsafe impl<S: Stream> Backend for StreamBackend<S> {
    fn space(&self) -> MemorySpace {
        self.queue.0.space()
    }

    fn describe(&self) -> String {
        self.queue.0.describe()
    }

    fn row_fit(&self, job: &Job<'_>) -> RowFit {
        Schedule::row_fit(job, Dialect::Native, Reach::NATIVE)
    }

    fn prepare(&self, job: &Job<'_>) -> Result<Box<dyn Kernel>> {
        let origin = Origin::of(job.sku, job.graph);
        if let Some(schedule) =
            job.by_rows.then(|| Schedule::by_rows(job, Dialect::Native, Reach::NATIVE)).flatten()
        {
            return self.kernel(origin, schedule);
        } else if let Some((reduction, _)) = job.graph.terms() {
            return self.sequence(Stages::of_reduction(job, reduction, Reach::NATIVE)?);
        } else if job.batched {
            let upload = self.ready(Origin::Region(Arc::default()), LoopShape::Upload)?;
            let ready = self.ready(Origin::Region(job.graph.clone()), LoopShape::Batch)?;
            return Ok(Box::new(StreamBatch::new(ready, upload, Schedule::of_member(job))?));
        } else if let Origin::Region(_) = origin {
            // So that new extents compile nothing.
            Schedule::region_shapes(job.space)
                .iter()
                .try_for_each(|&shape| self.ready(origin.clone(), shape).map(drop))?;
        }
        self.kernel(origin, Schedule::of(job))
    }

    fn prepare_matmul(&self, sku: &'static Sku, space: &MatmulSpace) -> Result<Box<dyn Kernel>> {
        self.sequence(Stages::of_matmul(sku, space, Dialect::Native, Reach::NATIVE)?)
    }

    fn load_module(&self, module: &'static Module, space: &IterationSpace) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(ModuleKernel::new(&self.tenant, module, space)?))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        Ok(Box::new(DeviceBuffer::zeroed(&self.queue, bytes)?))
    }

    fn synchronize(&self) -> Result<()> {
        self.queue.call_outside_capture("finish its work", S::wait)
    }
}
