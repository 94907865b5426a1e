use std::sync::Arc;

use skudo_graph::backend::{Kernel, Launch, Module};
use skudo_sku::{IterationSpace, Result};

use super::{Function, Stream, kernel::LAUNCH, tenant::Tenant};
use crate::{Origin, shapes::LoopShape};

/// A host's module, on one stream. It stays loaded, as a SKU does.
pub struct ModuleKernel<S: Stream> {
    module: &'static Module,
    space: IterationSpace,
    function: Function,
    tenant: Arc<Tenant<S>>,
}

impl<S: Stream> ModuleKernel<S> {
    pub fn new(tenant: &Arc<Tenant<S>>, module: &'static Module, space: &IterationSpace) -> Result<Self> {
        let key = (Origin::Module(std::ptr::from_ref(module).addr()), LoopShape::Flat);
        let (_, function) =
            tenant.load(key, |stream| stream.load_image(module.image.clone(), &module.entry))?;
        Ok(Self { module, space: space.clone(), function, tenant: tenant.clone() })
    }
}

impl<S: Stream> Kernel for ModuleKernel<S> {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let (mut words, mut count) = ([0; Module::MOST_PARAMETERS], 0);
        let grid = (self.module.configure)(&self.space, launch, &mut |word| {
            words.get_mut(count).into_iter().for_each(|place| *place = word);
            count += 1;
        });
        self.tenant.queue.call(LAUNCH, |stream| {
            let argument = words.get_mut(..count).ok_or("its module has too many parameters")?;
            // SAFETY: the caller's promise, and the host's when it registered the module.
            unsafe { stream.launch(self.function, grid, argument, true) }
        })
    }
}
