//! What CUDA adds to the machine: primary contexts, and each thread's stack of them.

use std::collections::HashMap;

use super::pool::Pools;
use crate::machine::{Handle, Kind, Machine, Result, Work, fresh_handle, setting, this_thread};

pub struct Context {
    pub handle: Handle,
    pub retained: usize,
}

pub struct Driver {
    pub machine: Machine,
    pub initialized: bool,
    pub version: u32,
    pub sm: u32,
    /// The primary context of each device.
    pub contexts: Vec<Context>,
    pub pools: Pools,
    /// For each thread, the devices whose contexts it has pushed.
    stacks: HashMap<Handle, Vec<usize>>,
}

impl Driver {
    pub fn from_environment() -> Self {
        let machine = Machine::from_environment();
        let context = |_| Context { handle: fresh_handle(), retained: 0 };
        Self {
            contexts: (0..machine.device_count()).map(context).collect(),
            machine,
            initialized: false,
            version: setting("SKUDO_SIMULATED_DRIVER_VERSION", 12080),
            sm: setting("SKUDO_SIMULATED_SM", 90),
            pools: Pools::default(),
            stacks: HashMap::new(),
        }
    }

    pub fn device_of_context(&self, context: Handle) -> Result<usize> {
        let device = self.contexts.iter().position(|it| it.handle == context);
        device.ok_or_else(|| Kind::InvalidContext.because(format!("{context:#x} is not a context")))
    }

    pub fn stack(&mut self) -> &mut Vec<usize> {
        self.stacks.entry(this_thread()).or_default()
    }

    /// The device of the calling thread's context, even if it has faulted.
    pub fn current(&mut self) -> Result<usize> {
        let device =
            *self.stack().last().ok_or_else(|| Kind::InvalidContext.because("no context is current"))?;
        if self.contexts[device].retained == 0 {
            return Err(Kind::ContextDestroyed.because("the current context has been released"));
        }
        Ok(device)
    }

    pub fn healthy_current(&mut self) -> Result<usize> {
        let device = self.current()?;
        self.machine.check_health(device).map(|()| device)
    }

    pub fn check_current(&mut self, owner: usize) -> Result {
        match self.current()? {
            device if device == owner => Ok(()),
            device => {
                Err(Kind::InvalidContext
                    .because(format!("device {device}'s context is current, not {owner}'s")))
            }
        }
    }

    /// The machine's stream for a `CUstream`, whatever context it is of.
    pub fn any_stream(&mut self, stream: Handle) -> Result<Handle> {
        let current = self.current();
        self.machine.named_stream(stream, current)
    }

    /// The machine's stream for a `CUstream` that must be of the current context, and that healthy.
    pub fn stream(&mut self, stream: Handle) -> Result<Handle> {
        let stream = self.any_stream(stream)?;
        let device = self.machine.stream(stream)?.device;
        self.check_current(device)?;
        self.machine.check_health(device).map(|()| stream)
    }

    pub fn submit(&mut self, stream: Handle, work: Work) -> Result {
        let stream = self.stream(stream)?;
        self.machine.submit(stream, work)
    }

    pub fn allocate_from(&mut self, pool: Handle, len: usize, stream: Handle) -> Result<u64> {
        let stream = self.stream(stream)?;
        let address = self.machine.allocate_in_order(stream, len)?;
        self.machine.ledger.add("mappings", self.pools.take(pool, address, len).into());
        Ok(address)
    }

    /// Destroys something of the current context. After a fault the call fails, as on hardware, but the
    /// object still goes, so that the counters show only what the caller forgot.
    pub fn destroy(&mut self, owner: usize, destroy: impl FnOnce(&mut Machine) -> Result) -> Result {
        self.check_current(owner)?;
        destroy(&mut self.machine)?;
        self.machine.check_health(owner)
    }
}
