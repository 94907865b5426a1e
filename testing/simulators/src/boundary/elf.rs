//! The header of a file of machine code, which is all of it that is read.

use super::bytes;
use crate::machine::{Kind, Result};

pub const HEADER_BYTES: usize = 64;
pub const MACHINE_AT: usize = 18;
pub const FLAGS_AT: usize = 48;

/// The image's header, unless it is text.
///
/// # Safety
/// `image` is null, a C string or an ELF file, and outlives the result.
pub unsafe fn header<'a>(image: *const u8) -> Option<&'a [u8]> {
    // SAFETY: the caller's promise, and this stops at the first byte that differs.
    let is_elf =
        !image.is_null() && (0..).zip(b"\x7fELF").all(|(at, &byte)| unsafe { *image.add(at) } == byte);
    // SAFETY: an ELF file starts with a whole header.
    is_elf.then(|| unsafe { bytes(image, HEADER_BYTES) }.ok())?
}

/// The flags, which say which of a vendor's GPUs the code is for.
pub fn flags(header: &[u8], machine: u16) -> Result<&[u8]> {
    if header[MACHINE_AT..][..2] != machine.to_le_bytes() {
        return Err(Kind::InvalidImage.because("the ELF image is not for this vendor's GPUs"));
    }
    Ok(&header[FLAGS_AT..][..4])
}
