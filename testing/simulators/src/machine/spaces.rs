//! The memory that a block's threads can reach.

use super::storage::fill_with_junk;
use super::{Kind, Memory, Result};

pub struct Spaces<'a> {
    global: &'a mut Memory,
    device: usize,
    /// Each shared variable's address and bytes.
    shared: Vec<(u64, Vec<u8>)>,
    pub vector_accesses: u64,
}

impl<'a> Spaces<'a> {
    pub fn new(global: &'a mut Memory, device: usize) -> Self {
        Self { global, device, shared: Vec::new(), vector_accesses: 0 }
    }

    /// Adds a shared variable, unless it is already there.
    pub fn declare_shared(&mut self, address: u64, len: usize) {
        if self.shared.iter().all(|(start, _)| *start != address) {
            let mut bytes = vec![0; len];
            fill_with_junk(&mut bytes);
            self.shared.push((address, bytes));
        }
    }

    pub fn begin_block(&mut self) {
        self.shared.iter_mut().for_each(|(_, bytes)| fill_with_junk(bytes));
    }

    /// The address and contents of the buffer that holds these bytes.
    pub fn global(&mut self, address: u64, len: usize) -> Result<(u64, &mut [u8])> {
        let (storage, range) = self.global.buffer(self.device, address, len)?;
        Ok((address - range.start as u64, storage.bytes()))
    }

    /// The address and contents of the shared variable that holds these bytes.
    pub fn shared(&mut self, address: u64, len: usize) -> Result<(u64, &mut [u8])> {
        let found = self.shared.iter_mut().find(|(start, bytes)| holds(*start, bytes.len(), address, len));
        let stray =
            || Kind::IllegalAddress.because(format!("{len} shared bytes at {address:#x} are out of bounds"));
        found.map(|(start, bytes)| (*start, &mut bytes[..])).ok_or_else(stray)
    }
}

/// `len` is a power of two.
#[inline(always)]
pub fn check_alignment(address: u64, len: usize) -> Result {
    if address & (len as u64 - 1) != 0 {
        return Err(Kind::MisalignedAddress.because(format!("{len} bytes at {address:#x} are misaligned")));
    }
    Ok(())
}

/// Whether the `size` bytes from `start` include the `len` bytes from `address`.
#[inline(always)]
pub fn holds(start: u64, size: usize, address: u64, len: usize) -> bool {
    address.wrapping_sub(start).saturating_add(len as u64) <= size as u64
}
