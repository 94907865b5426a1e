use std::sync::Arc;

use skudo_ops::{GradientKind, table::variants};
use skudo_sku::{
    LoopNest, MatmulNest, MemorySpace, Registry, Result, SkuIndex, WideNest,
    backend::{Backend, BatchKernel, Buffer, GradientPass, Kernel},
    graph::Graph,
};

use crate::{
    CpuOptions, Isa,
    buffer::HostBuffer,
    catalog::Catalog,
    cores,
    fused::{self, Batch, Region},
    loops, matmul,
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
}

// SAFETY: `loops` reads and writes only the elements of its nest, and all CPU devices share the host's memory.
unsafe impl Backend for CpuBackend {
    fn space(&self) -> MemorySpace {
        MemorySpace::HOST
    }

    fn describe(&self) -> String {
        let plural = if self.threads == 1 { "" } else { "s" };
        format!("{}, {}, {} thread{plural}", std::env::consts::ARCH, self.isa, self.threads)
    }

    fn registry(&self) -> &Registry {
        &self.catalog.registry
    }

    fn prepare(&self, sku: SkuIndex, nest: &LoopNest) -> Result<Box<dyn Kernel>> {
        Ok(loops::choose(&self.catalog.loops[sku], nest, self.catalog.copier, self.threads))
    }

    fn prepare_region(&self, graph: &Arc<Graph>, nest: &WideNest) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(Region::new(graph, nest, self.catalog, self.threads)))
    }

    fn prepare_batch(&self, graph: &Arc<Graph>, nest: &WideNest) -> Result<Box<dyn BatchKernel>> {
        Ok(Box::new(Batch(Region::new(graph, nest, self.catalog, self.threads))))
    }

    fn prepare_gradient(&self, sku: SkuIndex, pass: &GradientPass) -> Result<Box<dyn Kernel>> {
        let variant = &variants()[sku];
        fused::gradient(GradientKind::of(variant.op)?, variant.dtype, pass, self.catalog, self.threads)
    }

    fn prepare_matmul(&self, sku: SkuIndex, nest: &MatmulNest) -> Result<Box<dyn Kernel>> {
        Ok(matmul::choose(self.isa, variants()[sku].dtype, nest, self.catalog.copier, self.threads))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        Ok(Box::new(HostBuffer::zeroed(bytes)?))
    }

    fn synchronize(&self) -> Result<()> {
        Ok(())
    }
}
