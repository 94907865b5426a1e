//! Finding devices. This is the one place that names the backends.

use std::{str::FromStr, sync::LazyLock};

use skudo_kernels_cpu::{CpuBackend, CpuOptions};
use skudo_sku::{DeviceId, DeviceKind, Error, Result};

use crate::Device;

/// The settings are read once, so that all default CPU devices agree.
static DEFAULT_CPU: LazyLock<Result<Device>> = LazyLock::new(|| CpuOptions::from_env().map(Device::cpu_with));

impl Device {
    /// The first NVIDIA or AMD GPU if one can be used, then a GPU through wgpu, and otherwise the CPU. Never a
    /// software adapter.
    pub fn best() -> Result<Self> {
        let first = |kind| Self::open(DeviceId { kind, ordinal: 0 });
        first(DeviceKind::Cuda)
            .or_else(|_| first(DeviceKind::Hip))
            .or_else(|_| Self::best_without_a_vendor_driver())
    }

    fn best_without_a_vendor_driver() -> Result<Self> {
        #[cfg(feature = "wgpu")]
        for ordinal in (0..).take_while(|&ordinal| crate::wgpu::is_hardware(ordinal)) {
            if let Ok(device) = Self::open(DeviceId { kind: DeviceKind::Wgpu, ordinal }) {
                return Ok(device);
            }
        }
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
        Self::from_backend(CpuBackend::new(options))
    }

    /// The device with this id, or why it cannot be used. No other is ever opened in its place.
    pub fn open(device: DeviceId) -> Result<Self> {
        let absent = |reason: &str| Err(Error::NoDevice { device, reason: reason.to_owned() });
        let opened = match device.kind {
            DeviceKind::Cpu if device.ordinal == 0 => DEFAULT_CPU.clone(),
            DeviceKind::Cpu => absent("there is one CPU device, named cpu"),
            #[cfg(feature = "cuda")]
            DeviceKind::Cuda => crate::cuda::open(device.ordinal),
            #[cfg(feature = "hip")]
            DeviceKind::Hip => crate::hip::open(device.ordinal),
            #[cfg(feature = "wgpu")]
            DeviceKind::Wgpu => {
                crate::wgpu::Context::open(device.ordinal).map(|context| context.device().clone())
            }
            kind => absent(&format!("this build of skudo has no {kind} backend")),
        };
        opened.inspect_err(|error| tracing::debug!(%error, "found no device"))
    }

    /// Every usable device of one kind, or why there is none.
    pub fn all_of(kind: DeviceKind) -> Result<Vec<Self>> {
        let count = match kind {
            #[cfg(feature = "cuda")]
            DeviceKind::Cuda => crate::cuda::count().max(1),
            #[cfg(feature = "hip")]
            DeviceKind::Hip => crate::hip::count().max(1),
            #[cfg(feature = "wgpu")]
            DeviceKind::Wgpu => crate::wgpu::adapter_count().max(1),
            _ => 1,
        };
        let (mut devices, mut first_error) = (Vec::new(), None);
        for ordinal in 0..count {
            match Self::open(DeviceId { kind, ordinal }) {
                Ok(device) => devices.push(device),
                Err(error) => first_error = first_error.or(Some(error)),
            }
        }
        first_error.filter(|_| devices.is_empty()).map_or(Ok(devices), Err)
    }
}

/// Opens `cpu`, `cuda`, `hip` or `wgpu`, with an optional `:ordinal`.
impl FromStr for Device {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::open(name.parse()?)
    }
}
