//! Loads and stores, each checked for bounds and alignment.

use super::lanes::{Mask, Row, WARP, members};
use super::program::{Access, Space};
use super::registers::Registers;
use crate::machine::{Result, Spaces, check_alignment, holds};

impl Spaces<'_> {
    pub fn load(&mut self, access: &Access, threads: Mask, registers: &mut Registers) -> Result {
        match access.element.bytes() {
            1 => self.load_elements::<1>(access, threads, registers),
            2 => self.load_elements::<2>(access, threads, registers),
            4 => self.load_elements::<4>(access, threads, registers),
            _ => self.load_elements::<8>(access, threads, registers),
        }
    }

    pub fn store(&mut self, access: &Access, threads: Mask, registers: &Registers) -> Result {
        match access.element.bytes() {
            1 => self.store_elements::<1>(access, threads, registers),
            2 => self.store_elements::<2>(access, threads, registers),
            4 => self.store_elements::<4>(access, threads, registers),
            _ => self.store_elements::<8>(access, threads, registers),
        }
    }

    fn load_elements<const BYTES: usize>(
        &mut self,
        access: &Access,
        threads: Mask,
        registers: &mut Registers,
    ) -> Result {
        let mut rows = [[0; WARP]; 4];
        let width = access.element.width();
        self.visit(access, threads, registers.read(access.base), |lane, bytes| {
            for (row, element) in rows.iter_mut().zip(bytes.as_chunks::<BYTES>().0) {
                let mut value = [0; 8];
                value[..BYTES].copy_from_slice(element);
                row[lane] = width.extend(u64::from_le_bytes(value));
            }
        })?;
        access.values.iter().zip(&rows).for_each(|(&slot, row)| registers.write(slot, threads, row));
        Ok(())
    }

    fn store_elements<const BYTES: usize>(
        &mut self,
        access: &Access,
        threads: Mask,
        registers: &Registers,
    ) -> Result {
        let rows: [_; 4] =
            std::array::from_fn(|index| registers.read(access.values[index % access.values.len()]));
        self.visit(access, threads, registers.read(access.base), |lane, bytes| {
            for (row, element) in rows.iter().zip(bytes.as_chunks_mut::<BYTES>().0) {
                element.copy_from_slice(&row[lane].to_le_bytes()[..BYTES]);
            }
        })
    }

    /// Hands each thread's bytes to `visitor`.
    fn visit(
        &mut self,
        access: &Access,
        threads: Mask,
        bases: &Row,
        mut visitor: impl FnMut(usize, &mut [u8]),
    ) -> Result {
        let len = access.element.bytes() * access.values.len();
        if len == 16 && access.space == Space::Global {
            self.vector_accesses += u64::from(threads.count_ones());
        }
        // Neighbouring threads nearly always share a buffer, so it is looked up only on a miss.
        let (mut start, mut buffer): (u64, &mut [u8]) = (0, &mut []);
        for lane in members(threads) {
            let address = bases[lane].wrapping_add(access.offset) & access.address_mask;
            check_alignment(address, len)?;
            if !holds(start, buffer.len(), address, len) {
                (start, buffer) = match access.space {
                    Space::Global => self.global(address, len)?,
                    _ => self.shared(address, len)?,
                };
            }
            visitor(lane, &mut buffer[(address - start) as usize..][..len]);
        }
        Ok(())
    }
}
