use std::fmt;

/// A family of devices, served by one backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[repr(u16)]
pub enum DeviceKind {
    /// The host's processor.
    Cpu,
    /// NVIDIA GPUs.
    Cuda,
    /// AMD GPUs.
    Hip,
    /// GPUs behind Vulkan, Metal or DirectX 12.
    Wgpu,
    /// Devices whose backend is a host's own.
    Custom,
}

impl DeviceKind {
    /// Every kind that skudo has a backend for.
    pub const ALL: [Self; 4] = [Self::Cpu, Self::Cuda, Self::Hip, Self::Wgpu];

    /// The lower-case name, such as `cuda`.
    pub const fn name(self) -> &'static str {
        ["cpu", "cuda", "hip", "wgpu", "custom"][self as usize]
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Names one device, and so one memory: `cpu`, or `cuda:1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DeviceId {
    /// The backend that serves it.
    pub kind: DeviceKind,
    /// Its place among that backend's devices.
    pub ordinal: u16,
}

impl DeviceId {
    /// The host. Every CPU device has this id, so they share tensors and slices.
    pub const CPU: Self = Self { kind: DeviceKind::Cpu, ordinal: 0 };
}

/// Memory, and the queue of work that orders every use of it. A plan takes only tensors of its own space,
/// since nothing would order their uses on two queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemorySpace {
    /// Where the memory is.
    pub device: DeviceId,
    /// Identifies the stream. Only its backend knows how.
    pub queue: usize,
}

impl MemorySpace {
    /// The host's memory, where work is done before a call returns.
    pub const HOST: Self = Self { device: DeviceId::CPU, queue: 0 };
}

impl fmt::Display for DeviceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::CPU => f.pad("cpu"),
            Self { kind, ordinal } => f.pad(&format!("{kind}:{ordinal}")),
        }
    }
}
