//! Turning a kernel's addresses into the host's, with checks of bounds and alignment.

use crate::machine::launch::check_shared_bytes;
use crate::machine::{Kind, Result, Spaces, check_alignment, holds};

/// The widest load or store.
pub const VECTOR_BYTES: usize = 16;
/// Shared variables lie far above every buffer, and further apart than a 32-bit index reaches.
const FIRST_SHARED: u64 = 1 << 62;
const SHARED_SPACING: u64 = 1 << 40;

/// A buffer that the launch has used. It cannot move or go until the launch ends.
struct Window {
    start: u64,
    bytes: *mut [u8],
}

pub struct Translator<'a> {
    pub spaces: Spaces<'a>,
    windows: Vec<Window>,
}

impl<'a> Translator<'a> {
    pub fn new(spaces: Spaces<'a>) -> Self {
        Self { spaces, windows: Vec::new() }
    }

    /// The address of the shared variable that this line of the source declares.
    pub fn declare_shared(&mut self, line: u32, bytes: u32) -> Result<u64> {
        check_shared_bytes(bytes).map_err(|fault| fault.with_kind(Kind::LaunchFailed))?;
        let address = FIRST_SHARED + u64::from(line) * SHARED_SPACING;
        self.spaces.declare_shared(address, bytes as usize);
        Ok(address)
    }

    /// Where the host keeps these bytes.
    #[inline]
    pub fn translate(&mut self, address: u64, len: usize) -> Result<*mut u8> {
        check_alignment(address, len)?;
        if address >= FIRST_SHARED {
            let (start, bytes) = self.spaces.shared(address, len)?;
            return Ok(bytes[(address - start) as usize..].as_mut_ptr());
        }
        self.spaces.vector_accesses += u64::from(len == VECTOR_BYTES);
        let window = match self.windows.iter().find(|it| holds(it.start, it.bytes.len(), address, len)) {
            Some(window) => window,
            None => self.open_window(address, len)?,
        };
        Ok(window.bytes.cast::<u8>().wrapping_add((address - window.start) as usize))
    }

    #[cold]
    fn open_window(&mut self, address: u64, len: usize) -> Result<&Window> {
        let (start, bytes) = self.spaces.global(address, len)?;
        self.windows.push(Window { start, bytes });
        Ok(&self.windows[self.windows.len() - 1])
    }
}
