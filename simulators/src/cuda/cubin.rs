//! Reading which GPUs a cubin is for from its ELF header.

use crate::machine::{Kind, Result};

pub const MAGIC: &[u8] = b"\x7fELF";
pub const HEADER_BYTES: usize = 64;
const ABI_VERSION_AT: usize = 8;
const MACHINE_AT: usize = 18;
const FLAGS_AT: usize = 48;
const CUDA_MACHINE: [u8; 2] = 190u16.to_le_bytes();

/// Machine code runs on its own major version, from its minor version up.
pub fn check(header: &[u8], device_sm: u32) -> Result {
    if header[MACHINE_AT..][..2] != CUDA_MACHINE {
        return Err(Kind::InvalidImage.because("the ELF image is not for a GPU"));
    }
    // Version 8 of the ABI, which CUDA 13 writes, moved the SM version up a byte.
    let sm = u32::from(header[FLAGS_AT + usize::from(header[ABI_VERSION_AT] >= 8)]);
    if sm / 10 != device_sm / 10 || sm > device_sm {
        return Err(
            Kind::NoBinaryForDevice.because(format!("a cubin for sm_{sm} cannot run on sm_{device_sm}"))
        );
    }
    Ok(())
}
