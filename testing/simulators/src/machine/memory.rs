//! Device memory, checked to the byte.
//!
//! The host runs ahead of the devices, so an allocation has two lives: it is *held* from the call that
//! allocates it to the call that frees it, and has *storage* between the moments when those take effect.

use std::collections::BTreeMap;
use std::ops::Range;

use super::storage::Storage;
use super::{Kind, Result};

pub const DEVICE_BYTES: usize = 64 << 30;
const FIRST_ADDRESS: u64 = 0x1000_0000_0000;
/// Unused addresses between buffers, so that a stray access misses the neighbours.
const GAP_BYTES: u64 = 16 << 20;
const ALIGNMENT: u64 = 256;

struct Allocation {
    device: usize,
    len: usize,
    held: bool,
    /// A graph's allocation comes back at the same address with each launch.
    of_graph: bool,
    storage: Option<Storage>,
}

#[derive(Default)]
pub struct Memory {
    allocations: BTreeMap<u64, Allocation>,
    /// Only grows, so that a freed address never becomes valid again.
    addresses_used: u64,
    /// Allocations that were still held when their context ended.
    leaked: usize,
}

impl Memory {
    /// Hands out an address, which has no storage until `commit`.
    pub fn reserve(&mut self, device: usize, len: usize, of_graph: bool) -> Result<u64> {
        let used: usize = self.held().filter(|it| it.device == device).map(|it| it.len).sum();
        if len > DEVICE_BYTES.saturating_sub(used) {
            return Err(Kind::OutOfMemory.quietly());
        }
        let address = FIRST_ADDRESS + self.addresses_used;
        self.addresses_used += (len as u64).next_multiple_of(ALIGNMENT) + GAP_BYTES;
        self.allocations.insert(address, Allocation { device, len, held: true, of_graph, storage: None });
        Ok(address)
    }

    pub fn commit(&mut self, address: u64) -> Result {
        if let Some(allocation) = self.allocations.get_mut(&address) {
            allocation.storage = Some(Storage::new(allocation.len)?);
        }
        Ok(())
    }

    pub fn set_held(&mut self, address: u64, held: bool) {
        if let Some(allocation) = self.allocations.get_mut(&address) {
            allocation.held = held;
        }
    }

    /// Takes away the storage of an allocation that is no longer held.
    pub fn discard(&mut self, address: u64) {
        match self.allocations.get_mut(&address) {
            Some(allocation) if allocation.of_graph => allocation.storage = None,
            _ => drop(self.allocations.remove(&address)),
        }
    }

    /// The device of the held allocation that starts at `address`.
    pub fn owner(&self, address: u64) -> Result<usize> {
        let owner = self.allocations.get(&address).filter(|it| it.held).map(|it| it.device);
        owner.ok_or_else(|| Kind::InvalidValue.because(format!("no live allocation starts at {address:#x}")))
    }

    pub fn is_of_graph(&self, address: u64) -> bool {
        self.allocations.get(&address).is_some_and(|it| it.of_graph)
    }

    /// Ends a device's allocations. Those still held go on counting as live, so that leaks show.
    pub fn abandon(&mut self, device: usize) {
        let ended = self.allocations.extract_if(.., |_, it| it.device == device);
        self.leaked += ended.filter(|(_, it)| it.held).count();
    }

    pub fn live_allocations(&self) -> usize {
        self.held().count() + self.leaked
    }

    /// Checks a range that the host passes to a copy or a fill.
    pub fn check_held(&mut self, device: usize, address: u64, len: usize) -> Result {
        match self.locate(device, address, len) {
            Ok((allocation, _)) if allocation.held => Ok(()),
            Ok(_) => Err(Kind::InvalidValue.because(format!("{address:#x} has been freed"))),
            Err(cause) => Err(Kind::InvalidValue.because(cause)),
        }
    }

    /// The whole buffer in which `device` may touch these bytes now, and where in it they are.
    pub fn buffer(
        &mut self,
        device: usize,
        address: u64,
        len: usize,
    ) -> Result<(&mut Storage, Range<usize>)> {
        let (allocation, range) =
            self.locate(device, address, len).map_err(|it| Kind::IllegalAddress.because(it))?;
        let absent =
            || Kind::IllegalAddress.because(format!("{address:#x} is used out of its stream's order"));
        Ok((allocation.storage.as_mut().ok_or_else(absent)?, range))
    }

    pub fn bytes(&mut self, device: usize, address: u64, len: usize) -> Result<&mut [u8]> {
        self.buffer(device, address, len).map(|(storage, range)| &mut storage.bytes()[range])
    }

    fn held(&self) -> impl Iterator<Item = &Allocation> {
        self.allocations.values().filter(|it| it.held)
    }

    fn locate(
        &mut self,
        device: usize,
        address: u64,
        len: usize,
    ) -> Result<(&mut Allocation, Range<usize>), String> {
        let below = self.allocations.range_mut(..=address).next_back();
        let near = below.filter(|(base, it)| address - **base < it.len as u64 + GAP_BYTES / 2);
        let Some((&base, allocation)) = near else {
            return Err(format!("{address:#x} is in no buffer: it is out of bounds, or has been freed"));
        };
        let (start, size) = ((address - base) as usize, allocation.len);
        if start.saturating_add(len) > size {
            return Err(format!(
                "{len} bytes at offset {start} are out of bounds of a buffer of {size} bytes"
            ));
        }
        if allocation.device != device {
            return Err(format!("device {device} used a buffer of device {}", allocation.device));
        }
        Ok((allocation, start..start + len))
    }
}
