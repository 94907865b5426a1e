//! The simulated machine, in no vendor's terms: devices, memory, streams, graphs and counters.

mod allocation;
mod capture;
mod events;
mod fault;
mod handles;
pub mod launch;
mod ledger;
mod memory;
mod modules;
mod spaces;
mod storage;
mod streams;
mod work;

#[cfg(test)]
mod tests;

use std::collections::HashMap;

pub use capture::CaptureMode;
pub use fault::{Fault, Kind, Result};
pub use handles::{Handle, Table, fresh_handle, this_thread};
pub use launch::{Kernel, Launch};
pub use memory::{DEVICE_BYTES, Memory};
pub use modules::Module;
pub use spaces::{Spaces, check_alignment, holds};
pub use streams::StreamKind;
pub use work::Work;

#[derive(Clone, Default)]
struct Device {
    /// The first fault in queued work, which every later call repeats.
    fault: Option<Kind>,
    /// Made on first use: the legacy stream under no thread, and each thread's own.
    default_streams: HashMap<Option<Handle>, Handle>,
}

pub struct Machine {
    pub ledger: ledger::Ledger,
    pub modules: Table<Module>,
    pub events: Table<events::Event>,
    pub graphs: Table<capture::Graph>,
    pub executables: Table<capture::Graph>,
    pub has_pools: bool,
    /// Given to each launch as it is queued or captured.
    pub edge_blocks: u32,
    devices: Vec<Device>,
    /// The module of each function.
    functions: Table<Handle>,
    memory: Memory,
    streams: Table<streams::Stream>,
    /// Modules that were still loaded when their context ended.
    leaked_modules: usize,
}

/// Reads a number from the environment. A typo stops the process, lest a test pass on the default.
pub fn setting(name: &str, default: u32) -> u32 {
    let Some(text) = std::env::var_os(name).filter(|text| !text.is_empty()) else { return default };
    text.to_str().and_then(|text| text.parse().ok()).unwrap_or_else(|| {
        eprintln!("{name} must be a whole number, not {text:?}");
        std::process::exit(2)
    })
}

impl Machine {
    pub fn new(devices: usize, has_pools: bool) -> Self {
        Self {
            ledger: ledger::Ledger::default(),
            modules: Table::new("module"),
            events: Table::new("event"),
            graphs: Table::new("graph"),
            executables: Table::new("executable graph"),
            has_pools,
            edge_blocks: 0,
            devices: vec![Device::default(); devices],
            functions: Table::new("function"),
            memory: Memory::default(),
            streams: Table::new("stream"),
            leaked_modules: 0,
        }
    }

    pub fn from_environment() -> Self {
        Self::new(setting("SKUDO_SIMULATED_DEVICES", 2) as usize, setting("SKUDO_SIMULATED_NO_POOLS", 0) == 0)
    }

    pub fn device_count(&self) -> usize {
        self.devices.len()
    }

    pub fn device(&self, ordinal: i32) -> Result<usize> {
        let device = usize::try_from(ordinal).ok().filter(|&device| device < self.devices.len());
        device.ok_or(Kind::InvalidDevice.quietly())
    }

    pub fn check_health(&self, device: usize) -> Result {
        self.devices[device].fault.map_or(Ok(()), |kind| Err(kind.quietly()))
    }

    /// Finishes a device's work and destroys what it owns, as the end of its context does.
    pub fn shut_down(&mut self, device: usize) {
        self.drain(device);
        self.memory.abandon(device);
        self.leaked_modules += self.modules.remove_where(|it| it.device == device);
        self.streams.remove_where(|it| it.device == device);
        self.devices[device].default_streams.clear();
        self.events.remove_where(|it| it.device == device);
    }

    pub fn count(&self, name: &str) -> u64 {
        match name {
            "live_allocations" => self.memory.live_allocations() as u64,
            "live_modules" => (self.modules.iter().count() + self.leaked_modules) as u64,
            _ => self.ledger.count(name),
        }
    }

    pub fn reset(&mut self) {
        self.ledger.clear_injections();
        self.edge_blocks = 0;
        for device in 0..self.devices.len() {
            if self.devices[device].fault.is_some() {
                // Drops the work queued behind the fault, which could only fault again.
                self.drain(device);
                self.devices[device].fault = None;
            }
        }
    }
}
