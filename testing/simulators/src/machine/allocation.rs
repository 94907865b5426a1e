//! The host's calls that allocate, free and read device memory.

use super::{Handle, Kind, Machine, Result, Work};

impl Machine {
    pub fn allocate(&mut self, device: usize, len: usize) -> Result<u64> {
        self.forbid_during_capture("a synchronous allocation")?;
        if len == 0 {
            return Err(Kind::InvalidValue.because("an allocation of no bytes"));
        }
        let address = self.memory.reserve(device, len, false)?;
        self.memory.commit(address).inspect_err(|_| self.memory.discard(address))?;
        Ok(address)
    }

    /// Frees at once, without waiting for the queued work that uses the memory.
    pub fn free(&mut self, device: usize, address: u64) -> Result {
        self.forbid_during_capture("a synchronous free")?;
        if address == 0 {
            return Ok(());
        }
        if self.memory.owner(address)? != device {
            return Err(Kind::InvalidContext.because("the buffer is not of the current context"));
        }
        self.memory.set_held(address, false);
        self.memory.discard(address);
        Ok(())
    }

    pub fn allocate_in_order(&mut self, stream: Handle, len: usize) -> Result<u64> {
        self.check_pools()?;
        if len == 0 {
            return Ok(0);
        }
        let state = self.stream(stream)?;
        let (device, of_graph) = (state.device, state.capture.is_some());
        let address = self.memory.reserve(device, len, of_graph)?;
        self.submit(stream, Work::Allocate(address)).inspect_err(|_| self.memory.set_held(address, false))?;
        Ok(address)
    }

    /// As on hardware, the stream may be another device's.
    pub fn free_in_order(&mut self, stream: Handle, address: u64) -> Result {
        self.check_pools()?;
        if address == 0 {
            return Ok(());
        }
        self.memory.owner(address)?;
        if !self.memory.is_of_graph(address) {
            let refusal = self.forbid_if_captured(stream, "a free of memory that is not a graph's");
            refusal.map_err(|fault| fault.with_kind(Kind::InvalidValue))?;
        }
        self.submit(stream, Work::Free(address))?;
        self.memory.set_held(address, false);
        Ok(())
    }

    /// Waits for the stream, as a copy to pageable memory does, and lends the bytes.
    pub fn download(&mut self, stream: Handle, from: u64, len: usize) -> Result<&[u8]> {
        if len == 0 {
            return Ok(&[]);
        }
        let device = self.stream(stream)?.device;
        self.memory.check_held(device, from, len)?;
        self.forbid_if_captured(stream, "a copy to pageable memory, which synchronises,")?;
        self.finish_stream(stream)?;
        Ok(self.memory.bytes(device, from, len)?)
    }

    fn check_pools(&self) -> Result {
        if self.has_pools {
            Ok(())
        } else {
            Err(Kind::NotSupported.because("the device has no memory pools"))
        }
    }
}
