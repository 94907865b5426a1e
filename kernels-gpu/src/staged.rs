use skudo_ops::gpu::{Routing, Schedule, Stages};
use skudo_sku::{
    Result,
    backend::{Kernel, Launch},
};

/// A gradient pass or a matrix product: kernels that are launched one after another.
pub struct Staged {
    stages: Vec<(Box<dyn Kernel>, Routing)>,
    workspace_bytes: usize,
}

impl Staged {
    /// `load` makes the kernel of one stage.
    pub fn new(stages: Stages, load: impl Fn(Schedule) -> Result<Box<dyn Kernel>>) -> Result<Self> {
        let kernels = stages.launches.into_iter().map(|(schedule, routing)| Ok((load(schedule)?, routing)));
        Ok(Self { stages: kernels.collect::<Result<_>>()?, workspace_bytes: stages.workspace_bytes })
    }
}

impl Kernel for Staged {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        self.stages.iter().try_for_each(|(kernel, routing)| {
            // SAFETY: a stage touches a part of the pass's elements, and of the workspace that it asked for.
            unsafe { kernel.launch(&Launch { operands: &routing.operands(launch), ..*launch }) }
        })
    }

    fn workspace_bytes(&self) -> usize {
        self.workspace_bytes
    }

    fn loop_shape(&self) -> String {
        format!("{}; launches: {}", self.stages[0].0.loop_shape(), self.stages.len())
    }

    fn source(&self) -> String {
        self.stages[0].0.source()
    }
}
