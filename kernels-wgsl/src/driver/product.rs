//! A matrix product, whose stages are submitted as one.

use skudo_graph::{
    backend::{Kernel, Launch},
    sequence::Stage,
};
use skudo_sku::Result;

use super::{
    kernel::{Pending, WgpuKernel},
    recording::Command,
};

/// A kernel for each part of the depth. There is at least one.
pub struct Product(pub Vec<Stage<WgpuKernel>>);

impl Kernel for Product {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let (mut pending, mut arguments) = (Vec::new(), Vec::new());
        for stage in &self.0 {
            let operands = &stage.operands(launch);
            // SAFETY: a stage touches a part of the product's elements.
            unsafe {
                stage.kernel.add_commands(&Launch { operands, ..*launch }, &mut pending, &mut arguments)
            }?;
        }
        // An input that the output overlaps must be copied before the first stage writes, whichever stage reads it.
        pending.sort_by_key(|command| !matches!(command, Pending::Done(Command::Copy { .. })));
        self.0[0].kernel.submit(pending, arguments)
    }

    fn loop_shape(&self) -> String {
        format!("{}; launches: {}", self.0[0].kernel.loop_shape(), self.0.len())
    }

    fn source(&self) -> String {
        self.0[0].kernel.source()
    }
}
