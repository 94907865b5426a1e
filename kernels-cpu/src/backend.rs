use std::sync::{Arc, LazyLock};

use once_cell::sync::OnceCell;
use skudo_graph::{
    Graph, Sku,
    backend::{Backend, Buffer, Job, Kernel, RowFit},
};
use skudo_sku::{MatmulSpace, MemorySpace, Result, limits::MAX_OPERANDS, recent::Recent};

use crate::{
    CpuOptions, Isa,
    buffer::HostBuffer,
    catalog::Catalog,
    cores,
    kernels::{ByRows, Calls, Elementwise, Flat, Reducing},
    matmul,
};

/// The host's processor, under some [`CpuOptions`].
#[derive(Debug)]
pub struct CpuBackend {
    isa: Isa,
    threads: usize,
    catalog: &'static Catalog,
}

impl CpuBackend {
    /// Starts no thread: that waits for a run that is large enough.
    pub fn new(options: CpuOptions) -> Self {
        let (isa, catalog) = Catalog::within(options.max_isa);
        Self { isa, threads: options.threads.clamp(1, cores::count()), catalog }
    }

    /// They are worked out once, so that planning again is cheap.
    fn calls(&self, job: &Job<'_>) -> Result<Arc<Calls>> {
        type ForEachIsa = [OnceCell<Arc<Calls>>; Isa::ALL.len()];
        static KNOWN: LazyLock<Vec<ForEachIsa>> =
            LazyLock::new(|| skudo_ops::skus().iter().map(|_| Default::default()).collect());
        static RECENT: Recent<(Arc<Graph>, Isa), Arc<Calls>> = Recent::new();
        let calls = || Calls::new(job.graph, self.catalog).map(Arc::new);
        match job.sku.and_then(|sku| sku.built_in) {
            Some(index) => KNOWN[index][self.isa as usize].get_or_try_init(calls).cloned(),
            None => RECENT.get_or_make(&(job.graph.clone(), self.isa), calls),
        }
    }
}

// SAFETY: the kernels read and write only the elements of their space, and all CPU devices share the host's memory.
unsafe impl Backend for CpuBackend {
    fn space(&self) -> MemorySpace {
        MemorySpace::HOST
    }

    fn describe(&self) -> String {
        let plural = if self.threads == 1 { "" } else { "s" };
        format!("{}, {}, {} thread{plural}", std::env::consts::ARCH, self.isa, self.threads)
    }

    fn row_fit(&self, job: &Job<'_>) -> RowFit {
        ByRows::fit(job, self.catalog, self.threads)
    }

    fn prepare(&self, job: &Job<'_>) -> Result<Box<dyn Kernel>> {
        let Self { catalog, threads, .. } = *self;
        if let Some(kernel) = job.by_rows.then(|| ByRows::new(job, catalog, threads)).flatten() {
            return Ok(Box::new(kernel));
        }
        Ok(match job.graph.terms() {
            Some(terms) => Box::new(Reducing::new(job, terms, catalog, threads)?),
            None if Flat::suits(job) => {
                Box::new(Flat::new(Elementwise::new(job, self.calls(job)?, catalog, threads)))
            }
            None if job.space.operands <= 3 => {
                Box::new(Elementwise::<3>::new(job, self.calls(job)?, catalog, threads))
            }
            None if job.space.operands <= 8 => {
                Box::new(Elementwise::<8>::new(job, self.calls(job)?, catalog, threads))
            }
            None => Box::new(Elementwise::<MAX_OPERANDS>::new(job, self.calls(job)?, catalog, threads)),
        })
    }

    fn prepare_matmul(&self, sku: &'static Sku, space: &MatmulSpace) -> Result<Box<dyn Kernel>> {
        Ok(matmul::choose(self.isa, &sku.graph, space, self.catalog.copier, self.threads))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        Ok(Box::new(HostBuffer::zeroed(bytes)?))
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}
