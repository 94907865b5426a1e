//! A compiled kernel, loaded into this process.

use std::ffi::c_char;
use std::path::Path;

use libloading::Library;

use super::thread::Thread;
use crate::boundary::text;
use crate::machine::{Kind, Result};

/// As `Entry` in entry.cpp.
#[derive(Clone, Copy)]
#[repr(C)]
struct Entry {
    run: Run,
    name: *const c_char,
    threads: u32,
    argument_bytes: u32,
    barriers: u32,
}

/// Runs one thread, given the bytes of the kernel's argument.
pub type Run = unsafe extern "C" fn(*const Thread, *const u8);

pub struct Program {
    pub(super) run: Run,
    pub(super) name: String,
    /// The only size of block that it was compiled for.
    pub(super) threads: u32,
    pub(super) argument_bytes: usize,
    pub(super) has_barrier: bool,
    _library: Library,
}

impl Program {
    /// # Safety
    /// If the file exists, [`compile`](super::compile) made it.
    pub unsafe fn load(object: &Path) -> Result<Self> {
        let invalid = |error| Kind::InvalidImage.because(format!("{}: {error:?}", object.display()));
        // SAFETY: the caller's promise, so the file has no initialisers.
        let library = unsafe { Library::new(object) }.map_err(invalid)?;
        // SAFETY: entry.cpp defines the symbol with this layout.
        let entry = unsafe { **library.get::<*const Entry>("simulated_entry").map_err(invalid)? };
        Ok(Self {
            run: entry.run,
            // SAFETY: it is a literal in the library.
            name: unsafe { text(entry.name) }?.to_owned(),
            threads: entry.threads,
            argument_bytes: entry.argument_bytes as usize,
            has_barrier: entry.barriers > 0,
            _library: library,
        })
    }
}
