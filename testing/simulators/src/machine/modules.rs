//! Loaded code, and the functions in it.

use std::sync::Arc;

use super::{Handle, Kernel, Kind, Machine, Result};

pub struct Module {
    pub device: usize,
    /// Machine code has none: it loads, but cannot run.
    pub kernel: Option<Arc<dyn Kernel>>,
}

impl Machine {
    /// Machine code answers to every name, since only its header is read.
    pub fn find_function(&mut self, module: Handle, name: &str) -> Result<Handle> {
        if self.modules.get(module)?.kernel.as_ref().is_some_and(|kernel| kernel.name() != name) {
            return Err(Kind::NotFound.because(format!("the module has no kernel named {name}")));
        }
        Ok(self.functions.insert(module))
    }

    /// A function's module, and its code.
    pub fn kernel(&mut self, function: Handle) -> Result<(Handle, Arc<dyn Kernel>)> {
        let module = *self.functions.get(function)?;
        let kernel = self.modules.get(module)?.kernel.clone();
        Ok((module, kernel.ok_or_else(|| Kind::NotSupported.because("machine code cannot be simulated"))?))
    }
}
