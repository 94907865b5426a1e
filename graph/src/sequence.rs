//! Kernels that are launched one after another, as one.

use arrayvec::ArrayVec;
use skudo_sku::{Result, limits::MAX_OPERANDS};

use crate::backend::{Address, Kernel, Launch, Slot};

/// Every temporary in a workspace starts at a multiple of this, as the workspace does.
pub const WORKSPACE_ALIGNMENT: usize = 64;

/// Where one operand of a stage lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Nowhere, since it is not touched.
    Unused,
    /// This many bytes from one of the whole launch's operands.
    Operand(usize, isize),
    /// This many bytes into the workspace.
    Workspace(usize),
}

impl Route {
    /// The place this many bytes further on.
    #[must_use]
    pub fn shifted(self, more: isize) -> Self {
        match self {
            Self::Unused => self,
            Self::Operand(operand, bytes) => Self::Operand(operand, bytes + more),
            Self::Workspace(bytes) => Self::Workspace(bytes.wrapping_add_signed(more)),
        }
    }

    /// Sets some bytes aside in a workspace that has this many so far.
    pub fn reserve(workspace_bytes: &mut usize, bytes: usize) -> Self {
        let start = *workspace_bytes;
        *workspace_bytes =
            start.saturating_add(bytes.checked_next_multiple_of(WORKSPACE_ALIGNMENT).unwrap_or(usize::MAX));
        Self::Workspace(start)
    }
}

/// One launch of a [`Sequence`].
pub struct Stage<K = Box<dyn Kernel>> {
    /// What to launch.
    pub kernel: K,
    /// One for each of its operands.
    pub routes: Vec<Route>,
    /// See [`Launch::len`].
    pub len: usize,
}

impl<K> Stage<K> {
    /// Its operands, given the whole launch.
    pub fn operands(&self, whole: &Launch<'_>) -> ArrayVec<Slot, MAX_OPERANDS> {
        let slot = |route: &Route| match (*route, whole.workspace) {
            (Route::Operand(operand, bytes), _) => whole.operands[operand].shifted(bytes),
            (Route::Workspace(bytes), Some(start)) => Slot::Memory(start).shifted(bytes as isize),
            (Route::Unused | Route::Workspace(_), _) => Slot::UNUSED,
        };
        self.routes.iter().map(slot).collect()
    }
}

/// Stages in order.
pub struct Sequence {
    /// There may be none.
    pub stages: Vec<Stage>,
    /// The workspace that the routes reach. Each stage's own follows it.
    pub shared_bytes: usize,
}

impl Kernel for Sequence {
    unsafe fn launch(&self, whole: &Launch<'_>) -> Result<()> {
        let workspace =
            whole.workspace.map(|start| Address { offset: start.offset + self.shared_bytes, ..start });
        self.stages.iter().try_for_each(|stage| {
            let launch = Launch { operands: &stage.operands(whole), workspace, len: stage.len, ..*whole };
            // SAFETY: a stage touches a part of the whole launch's elements, and of the workspace that it asked for.
            unsafe { stage.kernel.launch(&launch) }
        })
    }

    fn workspace_bytes(&self) -> usize {
        let own = self.stages.iter().map(|stage| stage.kernel.workspace_bytes());
        self.shared_bytes.saturating_add(own.max().unwrap_or(0))
    }

    fn loop_shape(&self) -> String {
        let mut shapes: Vec<_> = self.stages.iter().map(|stage| stage.kernel.loop_shape()).collect();
        shapes.dedup();
        let launches = if shapes.len() < self.stages.len() {
            format!("; launches: {}", self.stages.len())
        } else {
            String::new()
        };
        shapes.join("; then ") + &launches
    }

    fn source(&self) -> String {
        let mut sources: Vec<_> =
            self.stages.iter().take(MAX_OPERANDS).map(|stage| stage.kernel.source()).collect();
        sources.dedup();
        sources.join("\n")
    }
}
