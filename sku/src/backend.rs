//! What a device must provide. Plans validate everything first, so a backend only chooses loops and runs them.

use std::{borrow::Cow, fmt::Debug, sync::Arc};

use crate::{DType, LoopNest, MemorySpace, Registry, Result, SkuIndex};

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

    /// Chooses the loop shape that suits `nest`, and loads the SKU's kernel for it.
    ///
    /// A nest with [`LoopNest::flat_strides`] must get a kernel that takes its length from [`Launch::len`].
    fn prepare(&self, sku: SkuIndex, nest: &LoopNest) -> Result<Box<dyn Kernel>>;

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

/// A SKU, loaded for one nest of loops.
pub trait Kernel: Send + Sync {
    /// Runs the loops, or queues them on the device's stream. Never waits for a GPU and, except on wgpu,
    /// takes no lock and allocates nothing.
    ///
    /// # Safety
    ///
    /// Every element that the nest reaches from each address must lie, aligned, in live memory of this
    /// device. Inputs must be initialised. The output may overlap neither itself nor an input, except an
    /// input that has its very address and strides. Only an operand that does not move may be a scalar.
    unsafe fn launch(&self, launch: &Launch) -> Result<()>;

    /// The loop shape that was chosen, in words.
    fn loop_shape(&self) -> String;

    /// The kernel's text.
    fn source(&self) -> String;
}

/// The arguments of one run.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// The two operands.
    pub inputs: [Input; 2],
    /// Where the first result goes.
    pub output: Address,
    /// The bits of lerp's weight, in the SKU's scalar dtype.
    pub weight: u64,
    /// How many results to produce. Never 0.
    pub len: usize,
    /// Whether the caller forbids other threads.
    pub serial: bool,
}

/// One operand of a run.
#[derive(Clone, Copy, Debug)]
pub enum Input {
    /// A tensor, by the element that the loops start at.
    Memory(Address),
    /// The bits of a number, in the SKU's scalar dtype.
    Scalar(u64),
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
