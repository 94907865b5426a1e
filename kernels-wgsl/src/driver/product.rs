//! A matrix product, whose stages are submitted as one.

use skudo_ops::gpu::Routing;
use skudo_sku::{
    Result,
    backend::{Kernel, Launch},
};

use super::{
    kernel::{Draft, WgpuKernel},
    recording::Step,
};

/// A kernel for each part of the depth. There is at least one.
pub struct Product(pub Vec<(Box<WgpuKernel>, Routing)>);

impl Kernel for Product {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let (mut drafts, mut arguments) = (Vec::new(), Vec::new());
        for (kernel, routing) in &self.0 {
            let operands = &routing.operands(launch)[..launch.operands.len()];
            // SAFETY: a stage touches a part of the product's elements.
            unsafe { kernel.draft(&Launch { operands, ..*launch }, &mut drafts, &mut arguments) }?;
        }
        // An input that the output overlaps must be copied before the first stage writes, whichever stage reads it.
        drafts.sort_by_key(|draft| !matches!(draft, Draft::Done(Step::Copy { .. })));
        self.0[0].0.submit(drafts, arguments)
    }

    fn loop_shape(&self) -> String {
        format!("{}; launches: {}", self.0[0].0.loop_shape(), self.0.len())
    }

    fn source(&self) -> String {
        self.0[0].0.source()
    }
}
