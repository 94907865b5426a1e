//! Dispatch: a job goes to the host's kernel for its key if that takes its layouts, and otherwise to the backend.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::LazyLock,
};

use dashmap::{DashMap, Entry};
use rustc_hash::FxBuildHasher;
use skudo_graph::{
    Step,
    backend::{Backend, Job, Kernel, Launch, Module},
};
use skudo_sku::{Error, IterationSpace, OpCategory, Result, SkuKey};

use super::table::by_key;

/// A host's own kernel. Its operands are the SKU's input tensors and then its outputs.
pub enum HostKernel {
    /// A function, which does the work on the CPU or queues it on a GPU.
    #[expect(clippy::type_complexity, reason = "an alias would hide the one thing that a host needs to read")]
    Function(Box<dyn Fn(&IterationSpace, &Launch<'_>) -> Result<()> + Send + Sync>),
    /// A module, which a CUDA or HIP device loads and launches on its stream.
    Module(Module),
}

struct Registered {
    takes: Box<dyn Fn(&IterationSpace) -> bool + Send + Sync>,
    kernel: HostKernel,
}

static KERNELS: LazyLock<DashMap<SkuKey, &'static Registered, FxBuildHasher>> =
    LazyLock::new(DashMap::default);

/// Makes later plans of one SKU run the host's kernel, if `takes` accepts their space. Plans that exist do not change, and
/// nor do regions that fuse the op with others.
///
/// A space that [is flat](IterationSpace::is_flat) may be launched with any length. An input whose strides are all 0 may
/// be a number.
///
/// # Safety
///
/// The kernel touches only the elements of its space, writes every output element, and allows for an input that is
/// exactly an output. On a GPU its work is ordered on the plan's stream.
pub unsafe fn register_kernel(
    key: SkuKey,
    takes: impl Fn(&IterationSpace) -> bool + Send + Sync + 'static,
    kernel: HostKernel,
) -> Result<()> {
    let name = by_key(key)?.0.name();
    let refuse =
        |reason| Err(Error::Register { name: format!("a kernel for {name} on {}", key.device), reason });
    match KERNELS.entry(key) {
        _ if key.category == OpCategory::Matmul => refuse("a matrix product has no iteration space"),
        Entry::Occupied(_) => refuse("its key has one already"),
        Entry::Vacant(place) => {
            place.insert(Box::leak(Box::new(Registered { takes: Box::new(takes), kernel })));
            Ok(())
        }
    }
}

/// The host's kernel for a job, if it has one that takes those layouts.
fn own_kernel(backend: &dyn Backend, job: &Job<'_>) -> Result<Option<&'static HostKernel>> {
    let Some(sku) = job.sku else { return Ok(None) };
    let Some(own) = KERNELS.get(&sku.on(backend.space().device).key()).map(|entry| *entry) else {
        return Ok(None);
    };
    guard(sku.spec.name, || Ok((own.takes)(job.space).then_some(&own.kernel)))
}

pub(crate) fn has_own_kernel(backend: &dyn Backend, job: &Job<'_>) -> Result<bool> {
    Ok(own_kernel(backend, job)?.is_some())
}

/// The kernel for a job.
pub(crate) fn prepare(backend: &dyn Backend, job: &Job<'_>) -> Result<Box<dyn Kernel>> {
    let is_own = |step: &Step| step.op().is_some_and(|op| op.compiled.get().is_some());
    let kernel = match own_kernel(backend, job)? {
        Some(HostKernel::Function(function)) => Box::new(Function(function, job.space.clone())),
        Some(HostKernel::Module(module)) => backend.load_module(module, job.space)?,
        None if job.graph.steps.iter().any(is_own) => backend.prepare(job)?,
        None => return backend.prepare(job),
    };
    Ok(Box::new(Guarded(job.sku.map_or("the region", |sku| sku.spec.name), kernel)))
}

/// Turns a panic in the host's code into an error.
pub(super) fn guard<T>(op: &'static str, code: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|panic| {
        let message =
            panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
        Err(Error::Panicked { op, message: message.unwrap_or_default().to_owned() })
    })
}

struct Function<F>(F, IterationSpace);

impl<F: Fn(&IterationSpace, &Launch<'_>) -> Result<()> + Send + Sync> Kernel for Function<F> {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        self.0(&self.1, launch)
    }
}

/// A kernel that runs some of the host's code.
struct Guarded(&'static str, Box<dyn Kernel>);

impl Kernel for Guarded {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        guard(self.0, || unsafe { self.1.launch(launch) })
    }

    unsafe fn launch_batch(&self, members: &[Launch<'_>]) -> Result<()> {
        // SAFETY: the caller's promise.
        guard(self.0, || unsafe { self.1.launch_batch(members) })
    }

    fn workspace_bytes(&self) -> usize {
        self.1.workspace_bytes()
    }

    fn loop_shape(&self) -> String {
        self.1.loop_shape()
    }

    fn source(&self) -> String {
        self.1.source()
    }
}
