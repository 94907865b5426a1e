//! What HIP adds to the machine: an architecture, each thread's device, and hiprtc's programs.

use std::cell::Cell;

use super::hiprtc::Program;
use super::target::Target;
use crate::machine::{Handle, Kind, Machine, Result, Table, Work};

thread_local! {
    pub static CURRENT_DEVICE: Cell<usize> = const { Cell::new(0) };
}

pub struct Runtime {
    pub machine: Machine,
    pub target: Target,
    pub programs: Table<Program>,
}

impl Runtime {
    pub fn from_environment() -> Self {
        let arch = std::env::var("SKUDO_SIMULATED_GFX").ok().filter(|arch| !arch.is_empty());
        let target = Target(arch.unwrap_or_else(|| "gfx942:sramecc+:xnack-".to_owned()));
        Self { machine: Machine::from_environment(), target, programs: Table::new("program") }
    }

    pub fn check_has_device(&self) -> Result {
        if self.machine.device_count() == 0 { Err(Kind::NoDevice.quietly()) } else { Ok(()) }
    }

    pub fn healthy_current(&self) -> Result<usize> {
        let device = CURRENT_DEVICE.get();
        self.machine.check_health(device).map(|()| device)
    }

    /// The machine's stream for a `hipStream_t`, whatever device it is of.
    pub fn any_stream(&mut self, stream: Handle) -> Result<Handle> {
        self.machine.named_stream(stream, Ok(CURRENT_DEVICE.get()))
    }

    /// The machine's stream for a `hipStream_t` that must be of the current device, and that healthy.
    pub fn stream(&mut self, stream: Handle) -> Result<Handle> {
        let stream = self.any_stream(stream)?;
        check_current(self.machine.stream(stream)?.device)?;
        self.healthy_current().map(|_| stream)
    }

    pub fn submit(&mut self, stream: Handle, work: Work) -> Result {
        self.stream(stream).and_then(|stream| self.machine.submit(stream, work))
    }
}

pub fn check_current(owner: usize) -> Result {
    match CURRENT_DEVICE.get() {
        device if device == owner => Ok(()),
        device => Err(Kind::InvalidDevice.because(format!("device {device} is current, not {owner}"))),
    }
}
