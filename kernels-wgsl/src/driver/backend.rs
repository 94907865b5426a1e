use std::sync::Arc;

use skudo_kernels_gpu::{Archive, Code, Origin, Staged};
use skudo_ops::{
    gpu::{Dialect, Schedule, Stages},
    table::variants,
};
use skudo_sku::{
    DType, LoopNest, MatmulNest, MemorySpace, Registry, Result, SkuIndex, WideNest,
    backend::{Backend, BatchKernel, Buffer, GradientPass, Kernel},
    graph::Graph,
};
use wgpu::Features;

use super::{Gpu, kernel::WgpuKernel, memory::Owned, product::Product, recording};

/// The SKUs that one device's features allow.
#[derive(Debug)]
pub struct WgpuBackend {
    gpu: Arc<Gpu>,
    archive: &'static Archive,
    registry: Registry,
    /// Each registered SKU's place in the op table, and so in the archive.
    rows: Vec<SkuIndex>,
}

impl WgpuBackend {
    /// This compiles nothing and submits nothing.
    ///
    /// # Safety
    ///
    /// `archive` is what `precompile` wrote for [`TOOLCHAIN`](crate::TOOLCHAIN). Safe code will run its kernels.
    pub unsafe fn new(gpu: Arc<Gpu>, archive: &'static Archive) -> Result<Self> {
        let (features, mut registry, mut rows) = (gpu.device.features(), Registry::default(), Vec::new());
        for (row, variant) in variants().iter().enumerate() {
            if features.contains(needs(variant.dtype) | needs(variant.output())) {
                registry.register(variant.sku(gpu.space().device))?;
                rows.push(row);
            }
        }
        Ok(Self { gpu, archive, registry, rows })
    }

    fn kernel(&self, origin: Origin, schedule: Schedule) -> Box<WgpuKernel> {
        let code =
            Code { origin, shape: schedule.shape(), archive: self.archive, toolchain: crate::TOOLCHAIN };
        Box::new(WgpuKernel::new(&self.gpu, code, schedule))
    }
}

/// An f64 is held as its bits, so it needs 64-bit integers too.
fn needs(dtype: DType) -> Features {
    match dtype {
        DType::F64 => Features::SHADER_F64 | Features::SHADER_INT64,
        DType::I64 | DType::U64 => Features::SHADER_INT64,
        _ => Features::empty(),
    }
}

// SAFETY: the loop shapes touch only their nest's elements, and each `Gpu` has a space of its own.
unsafe impl Backend for WgpuBackend {
    fn space(&self) -> MemorySpace {
        self.gpu.space()
    }

    fn describe(&self) -> String {
        let wgpu::AdapterInfo { name, device_type, backend, driver, driver_info, .. } =
            self.gpu.device.adapter_info();
        let software = if device_type == wgpu::DeviceType::Cpu { ", a software adapter" } else { "" };
        format!("{name}{software}, through {backend:?} on {driver} {driver_info}").trim_end().to_owned()
    }

    fn registry(&self) -> &Registry {
        &self.registry
    }

    fn missing_feature(&self, dtype: DType) -> Option<String> {
        let missing = needs(dtype).difference(self.gpu.device.features());
        let names: Vec<_> = missing.iter_names().map(|(name, _)| name).collect();
        (!names.is_empty()).then(|| names.join(" and "))
    }

    fn most_tensors(&self) -> usize {
        self.gpu.most_operands()
    }

    fn prepare(&self, sku: SkuIndex, nest: &LoopNest) -> Result<Box<dyn Kernel>> {
        Ok(self.kernel(Origin::Sku(self.rows[sku]), Schedule::of_sku(&self.registry.skus()[sku], nest)))
    }

    fn prepare_region(&self, graph: &Arc<Graph>, nest: &WideNest) -> Result<Box<dyn Kernel>> {
        Ok(self.kernel(Origin::Region(graph.clone()), Schedule::of_region(graph, nest)))
    }

    fn prepare_batch(&self, graph: &Arc<Graph>, nest: &WideNest) -> Result<Box<dyn BatchKernel>> {
        Ok(self.kernel(Origin::Region(graph.clone()), Schedule::of_region(graph, nest)))
    }

    fn prepare_gradient(&self, sku: SkuIndex, pass: &GradientPass) -> Result<Box<dyn Kernel>> {
        let stages =
            Stages::new(&variants()[self.rows[sku]], pass, self.gpu.limits().reach(pass.nest.operands()))?;
        Ok(Box::new(Staged::new(stages, |schedule| Ok(self.kernel(Origin::Sku(self.rows[sku]), schedule)))?))
    }

    fn prepare_matmul(&self, sku: SkuIndex, nest: &MatmulNest) -> Result<Box<dyn Kernel>> {
        let (dtype, origin) = (self.registry.skus()[sku].dtype.input, Origin::Sku(self.rows[sku]));
        let stages = Stages::of_matmul(dtype, nest, Dialect::Portable, self.gpu.limits().reach(3))?.launches;
        let load = |(schedule, routing)| (self.kernel(origin.clone(), schedule), routing);
        Ok(Box::new(Product(stages.into_iter().map(load).collect())))
    }

    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>> {
        Ok(Box::new(Owned::zeroed(&self.gpu, bytes)?))
    }

    fn synchronize(&self) -> Result<()> {
        const ACTION: &str = "finish its work";
        recording::refuse_during(&self.gpu, ACTION)?;
        self.gpu.wait(ACTION)
    }
}
