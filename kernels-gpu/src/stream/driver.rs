use std::fmt::Debug;

use skudo_sku::{DeviceId, Error, MemorySpace};

use super::{Function, LoadedKernels, Module};
use crate::{Code, Toolchain};

/// The handle that stands for the calling thread's own default stream.
pub const PER_THREAD: usize = 2;

/// The outcome of a driver call. An error is in the driver's words.
pub type Status<T = ()> = Result<T, String>;

/// The capture mode in which a thread's calls leave other streams' captures alone.
pub const RELAXED_CAPTURE: u32 = 2;

/// The space of a stream, given its handle. `default` stands for the default stream, which has two handles.
pub fn space_of(device: DeviceId, stream: usize, default: usize) -> Result<MemorySpace, Error> {
    const LEGACY: usize = 1;
    match stream {
        0 | LEGACY => Ok(MemorySpace { device, queue: default }),
        PER_THREAD => Err(Error::PerThreadStream { device }),
        queue => Ok(MemorySpace { device, queue }),
    }
}

/// One stream of one GPU, as thin wrappers over the driver's calls. All but the first four are called only
/// inside [`enter`](Self::enter).
///
/// # Safety
///
/// Each method does what it says, in order on the stream, and two streams share a space only if they are one.
pub unsafe trait Stream: Debug + Send + Sync + 'static {
    /// Prints the kernels that are not precompiled.
    const TOOLCHAIN: Toolchain;

    /// The GPU and the stream.
    fn space(&self) -> MemorySpace;

    /// The GPU, in words.
    fn describe(&self) -> String;

    /// The kernels that this stream can already launch.
    fn loaded(&self) -> &LoadedKernels;

    /// Makes calls with this stream's GPU current, and leaves the thread as it was.
    fn enter<T>(&self, calls: impl FnOnce() -> Status<T>) -> Status<T>;

    /// Whether work is going into a graph.
    fn is_capturing(&self) -> Status<bool>;

    /// Sets this thread's capture mode to `mode`, and leaves the old one there.
    fn exchange_capture_mode(&self, mode: &mut u32) -> Status;

    /// Waits for the queued work.
    fn wait(&self) -> Status;

    /// Whether allocations and frees can be ordered on the stream.
    fn has_pool(&self) -> bool;

    /// The address of new memory, or `None` if there is no room. It is from the pool if there is one.
    fn allocate(&self, bytes: usize) -> Status<Option<usize>>;

    /// Frees memory: in order if there is a pool, and otherwise at once.
    ///
    /// # Safety
    ///
    /// It came from [`allocate`](Self::allocate), and is not used once it is freed.
    unsafe fn free(&self, address: usize) -> Status;

    /// Queues a change to device memory, or a copy of it.
    ///
    /// # Safety
    ///
    /// `bytes` are live at `address`, and on the host's side, until the stream has done it.
    unsafe fn transfer(&self, transfer: Transfer, address: usize, bytes: usize) -> Status;

    /// Loads a kernel, from the most finished form that suits this GPU.
    fn load(&self, code: &Code) -> Status<Module>;

    /// Loads a kernel from a host's image.
    fn load_image(&self, image: Vec<u8>, entry: &str) -> Status<Module>;

    /// Unloads a kernel.
    ///
    /// # Safety
    ///
    /// It is from [`load`](Self::load) in this context, no launch of it is pending, and none will follow.
    unsafe fn unload(&self, module: &Module) -> Status;

    /// Queues so many blocks of so many threads. The argument is copied. It is one parameter, unless each word is one.
    ///
    /// # Safety
    ///
    /// The function is from [`load`](Self::load), and all that it will touch is live until it has run.
    unsafe fn launch(
        &self,
        function: Function,
        grid: [u32; 2],
        argument: &mut [u64],
        is_split: bool,
    ) -> Status;
}

/// What to do with a range of device memory.
#[derive(Clone, Copy, Debug)]
pub enum Transfer {
    /// Fill it with zeros.
    Zero,
    /// Fill it from the host.
    From(*const u8),
    /// Copy it to the host.
    To(*mut u8),
}
