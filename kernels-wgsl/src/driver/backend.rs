use std::sync::Arc;

use skudo_graph::{
    Sku,
    backend::{Backend, Buffer, Job, Kernel, RowFit},
    sequence::Sequence,
};
use skudo_kernels_gpu::{
    Archive, Code, Origin,
    schedule::{Schedule, Stages},
    shapes::Dialect,
};
use skudo_sku::{DType, MatmulSpace, MemorySpace, Result};
use wgpu::Features;

use super::{Gpu, kernel::WgpuKernel, memory::Owned, product::Product, recording};

/// The SKUs that one device's features allow.
#[derive(Debug)]
pub struct WgpuBackend {
    gpu: Arc<Gpu>,
    archive: &'static Archive,
}

impl WgpuBackend {
    /// This compiles nothing and submits nothing.
    ///
    /// # Safety
    ///
    /// `archive` is what `precompile` wrote for [`TOOLCHAIN`](crate::TOOLCHAIN). Safe code will run its kernels.
    pub unsafe fn new(gpu: Arc<Gpu>, archive: &'static Archive) -> Self {
        Self { gpu, archive }
    }

    fn kernel(&self, origin: Origin, schedule: Schedule) -> WgpuKernel {
        let code =
            Code { origin, shape: schedule.shape(), archive: self.archive, toolchain: crate::TOOLCHAIN };
        WgpuKernel::new(&self.gpu, code, schedule)
    }
}

/// An f64 is held as its bits, so it needs 64-bit integers too.
fn needs(dtype: DType) -> Features {
    let wide =
        if dtype.is_float() { Features::SHADER_F64 | Features::SHADER_INT64 } else { Features::SHADER_INT64 };
    if dtype.bits() == 64 { wide } else { Features::empty() }
}

// SAFETY: the loop shapes touch only their space's elements, and each `Gpu` has a space of its own.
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

    fn missing_feature(&self, dtype: DType) -> Option<String> {
        let missing = needs(dtype).difference(self.gpu.device.features());
        let names: Vec<_> = missing.iter_names().map(|(name, _)| name).collect();
        (!names.is_empty()).then(|| names.join(" and "))
    }

    fn most_tensors(&self) -> usize {
        self.gpu.most_operands()
    }

    fn row_fit(&self, job: &Job<'_>) -> RowFit {
        Schedule::row_fit(job, Dialect::Portable, self.gpu.limits().reach(job.space.operands))
    }

    fn prepare(&self, job: &Job<'_>) -> Result<Box<dyn Kernel>> {
        let reach = self.gpu.limits().reach(job.space.operands);
        let by_rows = job.by_rows.then(|| Schedule::by_rows(job, Dialect::Portable, reach)).flatten();
        let Some((reduction, _)) = job.graph.terms().filter(|_| by_rows.is_none()) else {
            let schedule = by_rows.unwrap_or_else(|| Schedule::of(job));
            return Ok(Box::new(self.kernel(Origin::of(job.sku, job.graph), schedule)));
        };
        let stages = Stages::of_reduction(job, reduction, reach)?;
        let shared_bytes = stages.workspace_bytes;
        let stages =
            stages.load(|origin, schedule| Ok(Box::new(self.kernel(origin, schedule)) as Box<dyn Kernel>))?;
        Ok(Box::new(Sequence { stages, shared_bytes }))
    }

    fn prepare_matmul(&self, sku: &'static Sku, space: &MatmulSpace) -> Result<Box<dyn Kernel>> {
        let stages = Stages::of_matmul(sku, space, Dialect::Portable, self.gpu.limits().reach(3))?;
        Ok(Box::new(Product(stages.load(|origin, schedule| Ok(self.kernel(origin, schedule)))?)))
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
