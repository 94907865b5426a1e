//! Reading which GPUs a cubin is for from its ELF header.

use crate::boundary::elf;
use crate::machine::{Kind, Result};

const ABI_VERSION_AT: usize = 8;
const CUDA_MACHINE: u16 = 190;

/// Machine code runs on its own major version, from its minor version up.
pub fn check(header: &[u8], device_sm: u32) -> Result {
    let flags = elf::flags(header, CUDA_MACHINE)?;
    // Version 8 of the ABI, which CUDA 13 writes, moved the SM version up a byte.
    let sm = u32::from(flags[usize::from(header[ABI_VERSION_AT] >= 8)]);
    if sm / 10 != device_sm / 10 || sm > device_sm {
        return Err(
            Kind::NoBinaryForDevice.because(format!("a cubin for sm_{sm} cannot run on sm_{device_sm}"))
        );
    }
    Ok(())
}
