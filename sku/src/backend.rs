//! What a device must provide. Plans validate everything first, so a backend only chooses loops and runs them.

use std::{borrow::Cow, fmt::Debug, sync::Arc};

use crate::{
    DType, LoopNest, MAX_TENSORS, MatmulNest, MemorySpace, Registry, Result, SkuIndex, WideNest, graph::Graph,
};

/// One device: its kernels and its memory.
///
/// # Safety
///
/// Safe code relies on this trait. A kernel may touch only the elements that its [`LoopNest`] reaches,
/// a buffer must hold the bytes asked for, and backends may share a space only if they share memory and a queue.
pub unsafe trait Backend: Debug + Send + Sync {
    /// Which device this is, and which of its queues.
    fn space(&self) -> MemorySpace;

    /// The hardware, in words.
    fn describe(&self) -> String;

    /// The device's SKUs. Reading them loads no kernel.
    fn registry(&self) -> &Registry;

    /// The optional feature that this device would need to have SKUs for a dtype, if it lacks one.
    fn missing_feature(&self, _dtype: DType) -> Option<String> {
        None
    }

    /// The most inputs and outputs that a region may have on this device.
    fn most_tensors(&self) -> usize {
        MAX_TENSORS
    }

    /// Chooses the loop shape that suits `nest`, and loads the SKU's kernel for it.
    ///
    /// A nest with [`LoopNest::flat_strides`] must get a kernel that takes its length from [`Launch::len`].
    fn prepare(&self, sku: SkuIndex, nest: &LoopNest) -> Result<Box<dyn Kernel>>;

    /// As [`prepare`](Self::prepare), for a fused region. It may compile, once for each graph.
    fn prepare_region(&self, graph: &Arc<Graph>, nest: &WideNest) -> Result<Box<dyn Kernel>>;

    /// As [`prepare_region`](Self::prepare_region), for many runs at once. The nest is flat.
    fn prepare_batch(&self, graph: &Arc<Graph>, nest: &WideNest) -> Result<Box<dyn BatchKernel>>;

    /// As [`prepare`](Self::prepare), for a gradient SKU.
    fn prepare_gradient(&self, sku: SkuIndex, pass: &GradientPass) -> Result<Box<dyn Kernel>>;

    /// As [`prepare`](Self::prepare), for a matrix product. Its launches take `a`, `b` and the output, all in memory,
    /// and nothing is in place.
    fn prepare_matmul(&self, sku: SkuIndex, nest: &MatmulNest) -> Result<Box<dyn Kernel>>;

    /// Memory filled with zeros, aligned for any dtype.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>>;

    /// Waits for all queued work, and reports any that failed.
    fn synchronize(&self) -> Result<()>;
}

/// Anything that leads to a backend. It lets plans take `skudo::Device` without naming a backend.
pub trait AsBackend {
    /// The backend.
    fn backend(&self) -> &Arc<dyn Backend>;
}

/// A SKU or a region, loaded for one nest of loops.
pub trait Kernel: Send + Sync {
    /// Runs the loops, or queues them on the device's stream. Never waits for a GPU and, except on wgpu,
    /// takes no lock and allocates nothing.
    ///
    /// # Safety
    ///
    /// Every element that the nest reaches from each address must lie, aligned, in live memory of this
    /// device. Inputs must be initialised. An output may overlap neither itself, another output nor an input,
    /// except an input that has its very address, strides and element size. Only a SKU's input that does not move
    /// may be a scalar.
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()>;

    /// The scratch memory that a launch needs, after its other operands.
    fn workspace_bytes(&self) -> usize {
        0
    }

    /// The loop shape that was chosen, in words.
    fn loop_shape(&self) -> String;

    /// The kernel's text.
    fn source(&self) -> String;
}

/// A region, loaded for many flat runs at once.
pub trait BatchKernel: Send + Sync {
    /// Runs every member, in any order.
    ///
    /// # Safety
    ///
    /// As [`Kernel::launch`] for each member, and no member's output overlaps an operand of another.
    unsafe fn launch(&self, members: &[Launch<'_>]) -> Result<()>;
}

/// One pass over a gradient's operands: `a`, `b`, `dy`, `da` and `db`. A launch adds a workspace that is aligned
/// for any dtype, and has lerp's weight as its number.
#[derive(Clone, Copy, Debug)]
pub struct GradientPass {
    /// The loops, which `dy` leads. None is empty. An operand that the pass leaves alone does not move.
    pub nest: WideNest,
    /// What becomes of `da` and of `db`.
    pub updates: [Update; 2],
    /// Which of the two, if either, does not move along some loop, and so gets a sum.
    pub summed: Option<usize>,
}

impl GradientPass {
    /// The place of `dy`.
    pub const DY: usize = 2;
    /// The place of `da`. `db` follows it.
    pub const DA: usize = 3;
    /// The place of the workspace.
    pub const WORKSPACE: usize = 5;
}

/// What a gradient does to the tensor that receives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// Nothing.
    Skip,
    /// Replaces its contents.
    Write,
    /// Adds to its contents.
    Add,
}

/// The arguments of one run.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// One for each operand of the nest.
    pub operands: &'a [Slot],
    /// The bits of a region's numbers. A SKU has one: lerp's weight, in its scalar dtype.
    pub numbers: &'a [u64],
    /// How many results to produce. Never 0.
    pub len: usize,
    /// Whether the caller forbids other threads.
    pub serial: bool,
}

/// One operand of a run.
#[derive(Clone, Copy, Debug)]
pub enum Slot {
    /// A tensor, by the element that the loops start at.
    Memory(Address),
    /// The bits of a number, in the SKU's scalar dtype.
    Scalar(u64),
}

impl Slot {
    /// Stands for an operand that is not touched.
    pub const UNUSED: Self = Self::Scalar(0);

    /// The place this many bytes further on. A scalar stays as it is.
    #[inline]
    #[must_use]
    pub fn shifted(self, bytes: isize) -> Self {
        match self {
            Self::Memory(Address { base, offset }) => {
                Self::Memory(Address { base, offset: offset.wrapping_add_signed(bytes) })
            }
            Self::Scalar(_) => self,
        }
    }
}

/// A place in a device's memory.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    /// Identifies the buffer. Only its backend knows what this points to.
    pub base: *mut u8,
    /// Bytes from the buffer's start.
    pub offset: usize,
}

/// Memory that a device owns, and frees on drop.
pub trait Buffer: Send + Sync {
    /// The [`Address::base`] of this buffer. It never changes.
    fn base(&self) -> *mut u8;

    /// Replaces the contents. `bytes` has the buffer's length.
    fn write(&mut self, bytes: &[u8]) -> Result<()>;

    /// The contents, once all queued work is done. Host memory is lent, not copied.
    fn read(&self) -> Result<Cow<'_, [u8]>>;
}
