//! Finding devices. This is the one place that names the backends.

use std::{
    fmt,
    str::FromStr,
    sync::{Arc, LazyLock},
};

use skudo_kernels_cpu::{CpuBackend, CpuOptions};
use skudo_ops::OpKind;
use skudo_plans::DynPlan;
use skudo_sku::{
    DType, DeviceId, DeviceKind, Error, KernelSku, Result,
    backend::{AsBackend, Backend},
};

/// Somewhere to keep tensors and run plans. Clones are cheap, and share the device.
///
/// ```
/// use skudo::{BinaryKind, DType, Device};
///
/// let device: Device = "cpu".parse()?;
/// assert_eq!(device.sku(BinaryKind::Pow, DType::F32)?.max_ulp, 1);
/// assert_eq!(device.skus().iter().filter(|sku| sku.dtype.input == DType::Bool).count(), 9);
/// # Ok::<(), skudo::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<dyn Backend>);

/// The settings are read once, so that all default CPU devices agree.
static DEFAULT_CPU: LazyLock<Result<Device>> = LazyLock::new(|| CpuOptions::from_env().map(Device::cpu_with));

impl Device {
    /// The fastest device that this build can use here.
    pub fn best() -> Result<Self> {
        Self::open(DeviceId::CPU)
    }

    /// The CPU, under `SKUDO_THREADS` and `SKUDO_ISA`. If either makes no sense, this logs a warning and
    /// ignores both, where [`open`](Self::open) would return the error.
    pub fn cpu() -> Self {
        DEFAULT_CPU.clone().unwrap_or_else(|error| {
            tracing::warn!(%error, "using the CPU's defaults");
            Self::cpu_with(CpuOptions::default())
        })
    }

    /// The CPU, under these limits. `threads: 1` makes a serial device.
    pub fn cpu_with(options: CpuOptions) -> Self {
        Self(Arc::new(CpuBackend::new(options)))
    }

    /// The device with this id, or why it cannot be used. No other is ever opened in its place.
    pub fn open(device: DeviceId) -> Result<Self> {
        let reason = match device.kind {
            _ if device == DeviceId::CPU => return DEFAULT_CPU.clone(),
            DeviceKind::Cpu => "there is one CPU device, named cpu".to_owned(),
            kind => format!("this version of skudo has no {kind} backend, only cpu"),
        };
        tracing::debug!(%device, reason, "found no device");
        Err(Error::NoDevice { device, reason })
    }

    /// Every device of one kind, or why there is none.
    pub fn all_of(kind: DeviceKind) -> Result<Vec<Self>> {
        Self::open(DeviceId { kind, ordinal: 0 }).map(|device| vec![device])
    }

    /// Which device this is.
    pub fn id(&self) -> DeviceId {
        self.0.id()
    }

    /// The hardware and how it is used, in words.
    pub fn description(&self) -> String {
        self.0.describe()
    }

    /// Every kernel that this device has, with its precision. This loads none of them.
    pub fn skus(&self) -> &[KernelSku] {
        self.0.registry().skus()
    }

    /// The kernel for an op on a dtype, or an error that lists the dtypes that the op takes here.
    pub fn sku(&self, op: impl Into<OpKind>, dtype: DType) -> Result<&KernelSku> {
        DynPlan::find_sku(self, op, dtype)
    }
}

impl AsBackend for Device {
    fn backend(&self) -> &Arc<dyn Backend> {
        &self.0
    }
}

/// Opens `cpu`, `cuda`, `hip` or `wgpu`, with an optional `:ordinal`.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::open(name.parse()?)
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id().fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id(), self.description())
    }
}
