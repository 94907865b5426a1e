//! Finding adapters, and opening one device on each.

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock, Mutex, PoisonError},
};

use pollster::block_on;
use skudo_sku::{DeviceId, DeviceKind, Error, Result};
use wgpu::{Adapter, Backends, DeviceType, Features, Instance, InstanceDescriptor, InstanceFlags};

use super::Gpu;

/// The most capable first, and software last.
static ADAPTERS: LazyLock<Vec<Adapter>> = LazyLock::new(|| {
    // Making an instance panics on a platform that wgpu has no backend for.
    if Instance::enabled_backend_features().is_empty() {
        return Vec::new();
    }
    let defaults = InstanceDescriptor::new_without_display_handle();
    let settings =
        InstanceDescriptor { backends: Backends::PRIMARY, flags: InstanceFlags::empty(), ..defaults };
    let mut adapters = block_on(Instance::new(settings.with_env()).enumerate_adapters(Backends::all()));
    adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
        DeviceType::DiscreteGpu => 0,
        DeviceType::IntegratedGpu => 1,
        DeviceType::VirtualGpu => 2,
        DeviceType::Other => 3,
        DeviceType::Cpu => 4,
    });
    adapters
});

/// How many adapters there are, software ones included.
pub fn adapter_count() -> u16 {
    ADAPTERS.len().try_into().unwrap_or(u16::MAX)
}

/// Whether an adapter exists, and says that it is a GPU. This opens no device.
pub fn is_hardware(ordinal: u16) -> bool {
    let kind = ADAPTERS.get(usize::from(ordinal)).map(|adapter| adapter.get_info().device_type);
    matches!(kind, Some(DeviceType::DiscreteGpu | DeviceType::IntegratedGpu | DeviceType::VirtualGpu))
}

impl Gpu {
    /// An adapter's device, with all its limits. Every caller gets the same one until it is lost.
    pub fn open(ordinal: u16) -> Result<Arc<Self>> {
        static OPENED: Mutex<BTreeMap<u16, Arc<Gpu>>> = Mutex::new(BTreeMap::new());
        let id = DeviceId { kind: DeviceKind::Wgpu, ordinal };
        skudo_sku::check_ordinal(
            id,
            match adapter_count() {
                0 => Err("wgpu found no adapter; install a Vulkan, Metal or DirectX 12 driver".to_owned()),
                count => Ok(count),
            },
        )?;
        let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(gpu) = opened.get(&ordinal).filter(|gpu| !gpu.is_lost()) {
            return Ok(gpu.clone());
        }
        let adapter = &ADAPTERS[usize::from(ordinal)];
        let request = adapter.request_device(&wgpu::DeviceDescriptor {
            label: Some("skudo"),
            required_features: adapter.features() & (Features::SHADER_INT64 | Features::SHADER_F64),
            required_limits: adapter.limits(),
            ..Default::default()
        });
        let (device, queue) =
            block_on(request).map_err(|error| Error::NoDevice { device: id, reason: error.to_string() })?;
        let gpu = Self::numbered(id, device, queue)?;
        opened.insert(ordinal, gpu.clone());
        Ok(gpu)
    }
}
