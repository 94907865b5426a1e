//! What a device must provide. Plans validate everything first, so a backend only chooses loops and runs them.

use std::{borrow::Cow, fmt::Debug, sync::Arc};

use skudo_sku::{DType, Error, IterationSpace, MatmulSpace, MemorySpace, Result, limits::MAX_OPERANDS};

use crate::{Graph, Sku};

/// One device: its kernels and its memory.
///
/// # Safety
///
/// Safe code relies on this trait. A kernel may touch only the elements that its [`IterationSpace`] reaches,
/// a buffer must hold the bytes asked for, and backends may share a space only if they share memory and a queue.
pub unsafe trait Backend: Debug + Send + Sync {
    /// Which device this is, and which of its queues.
    fn space(&self) -> MemorySpace;

    /// The hardware, in words.
    fn describe(&self) -> String;

    /// Whether the device lists a SKU, given that it has its dtypes. Plans ask only for those that it lists.
    fn has(&self, _sku: &Sku) -> bool {
        true
    }

    /// The optional feature that this device would need to have SKUs for a dtype, if it lacks one.
    fn missing_feature(&self, _dtype: DType) -> Option<String> {
        None
    }

    /// The most tensors that one launch may have on this device.
    fn most_tensors(&self) -> usize {
        MAX_OPERANDS
    }

    /// Whether it can run a job that reduces [by rows](Job::by_rows). If not, the job is cut into passes.
    fn row_fit(&self, _job: &Job<'_>) -> RowFit {
        RowFit::Never
    }

    /// Chooses the loops that suit a job, and finds or compiles their kernel.
    ///
    /// A space that [is flat](IterationSpace::is_flat) must get a kernel that takes its length from [`Launch::len`].
    fn prepare(&self, job: &Job<'_>) -> Result<Box<dyn Kernel>>;

    /// As [`prepare`](Self::prepare), for a matrix product. Its launches take `a`, `b` and the output, all in memory,
    /// and nothing is in place.
    fn prepare_matmul(&self, _sku: &'static Sku, _space: &MatmulSpace) -> Result<Box<dyn Kernel>> {
        let reason = "its backend has no matrix products".to_owned();
        Err(Error::Driver { device: self.space().device, action: "load a kernel", reason })
    }

    /// Loads a host's module, for a space that it takes.
    fn load_module(&self, _module: &'static Module, _space: &IterationSpace) -> Result<Box<dyn Kernel>> {
        let reason = "only CUDA and HIP load modules; register a function".to_owned();
        Err(Error::Driver { device: self.space().device, action: "load a kernel", reason })
    }

    /// Memory filled with zeros, aligned for any dtype.
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Buffer>>;

    /// Waits for all queued work, and reports any that failed.
    fn synchronize(&self) -> Result<()>;
}

/// A graph over an iteration space, whose operands are the graph's inputs and then its outputs.
#[derive(Clone, Copy, Debug)]
pub struct Job<'a> {
    /// What is computed. Unless the job goes by rows, any reduction is as [`Graph::terms`] says.
    pub graph: &'a Arc<Graph>,
    /// Where.
    pub space: &'a IterationSpace,
    /// The SKU, if the graph is one.
    pub sku: Option<&'static Sku>,
    /// Whether it will be launched only through [`Kernel::launch_batch`]. The space is then flat.
    pub batched: bool,
    /// Whether it is one launch with no workspace, which works through whole rows of terms. The graph may then have many
    /// reductions and use their results, and an output either has the terms' shape or does not move along reduced axes.
    pub by_rows: bool,
}

/// How well a job suits a backend's loop [by rows](Job::by_rows).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowFit {
    /// It cannot run so.
    Never,
    /// Passes would be faster, so this serves only runs that have no workspace.
    Slower,
    /// It is the best way.
    Best,
}

/// A host's kernel for a CUDA or HIP device.
#[derive(Debug)]
pub struct Module {
    /// PTX text, a cubin, or an AMD code object.
    pub image: Vec<u8>,
    /// The kernel's name there.
    pub entry: String,
    /// How to launch it.
    pub configure: Configure,
}

/// Passes each of a [`Module`]'s parameters to its last argument, and gives the counts of blocks and of threads in a
/// block. There are at most [`Module::MOST_PARAMETERS`], of 8 bytes each.
pub type Configure = fn(&IterationSpace, &Launch<'_>, &mut dyn FnMut(u64)) -> [u32; 2];

impl Module {
    /// The most parameters that its kernel may have.
    pub const MOST_PARAMETERS: usize = 64;
}

/// Anything that leads to a backend. It lets plans take `skudo::Device` without naming a backend.
pub trait AsBackend {
    /// The backend.
    fn backend(&self) -> &Arc<dyn Backend>;
}

/// A [`Job`], ready to launch.
pub trait Kernel: Send + Sync {
    /// Runs the loops, or queues them on the device's stream. Never waits for a GPU and, except on wgpu,
    /// takes no lock and allocates nothing.
    ///
    /// # Safety
    ///
    /// Every element that the space reaches from each address must lie, aligned, in live memory of this
    /// device. Inputs must be initialised. An output may overlap neither itself, another output nor an input,
    /// except an input that has its very address, strides and element size. An input may be a scalar only if it
    /// does not move and the graph has a [`scalar`](Graph::scalar) dtype, or if it is not read.
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()>;

    /// Runs many launches, in any order.
    ///
    /// # Safety
    ///
    /// As [`launch`](Self::launch) for each member, and no member's output overlaps an operand of another.
    unsafe fn launch_batch(&self, members: &[Launch<'_>]) -> Result<()> {
        // SAFETY: the caller's promise.
        members.iter().try_for_each(|member| unsafe { self.launch(member) })
    }

    /// The size of [`Launch::workspace`].
    fn workspace_bytes(&self) -> usize {
        0
    }

    /// The loop shape that was chosen, in words.
    fn loop_shape(&self) -> String {
        "the host's own".to_owned()
    }

    /// The kernel's text.
    fn source(&self) -> String {
        String::new()
    }
}

/// The arguments of one run.
#[derive(Clone, Copy, Debug)]
pub struct Launch<'a> {
    /// One for each operand of the space.
    pub operands: &'a [Slot],
    /// The bits of the graph's numbers.
    pub numbers: &'a [u64],
    /// Scratch memory that starts on 64 bytes, if the kernel needs any.
    pub workspace: Option<Address>,
    /// How many points the space has. Never 0.
    pub len: usize,
    /// Whether the caller forbids other threads.
    pub serial: bool,
}

/// One operand of a run.
#[derive(Clone, Copy, Debug)]
pub enum Slot {
    /// A tensor, by the element that the loops start at.
    Memory(Address),
    /// The bits of a number, in the graph's [`scalar`](Graph::scalar) dtype.
    Scalar(u64),
}

impl Slot {
    /// Stands for an operand that is not touched.
    pub const UNUSED: Self = Self::Scalar(0);

    /// A tensor's first element, on a device that has pointers.
    #[inline]
    pub fn pointer<T>(self) -> Option<*mut T> {
        let Self::Memory(Address { base, offset }) = self else { return None };
        Some(base.wrapping_add(offset).cast())
    }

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
