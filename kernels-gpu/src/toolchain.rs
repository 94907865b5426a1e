use std::{io, path::Path, process::Command};

use crate::{
    Origin,
    shapes::{Dialect, Kernel, LoopShape},
};

/// How one backend turns recorded kernels into what its driver loads.
#[derive(Clone, Copy, Debug)]
pub struct Toolchain {
    /// The extension of its source files.
    pub extension: &'static str,
    /// What its kernels may expect.
    pub dialect: Dialect,
    /// Prints a kernel, under a name.
    pub print: fn(&Kernel, &str) -> String,
    /// Compiles for an architecture, from a source file to a binary one.
    pub compile: fn(&str, &Path, &Path) -> io::Result<()>,
}

impl Toolchain {
    /// Records and prints one kernel.
    pub fn source(&self, origin: &Origin, shape: LoopShape) -> String {
        (self.print)(&origin.record(shape, self.dialect), &origin.name(shape))
    }
}

/// Runs a compiler, and turns its failure into an error with its messages.
pub fn run_tool(command: &mut Command) -> io::Result<()> {
    let tool = command.get_program().to_string_lossy().into_owned();
    let run = command.output().map_err(|error| io::Error::other(format!("cannot run {tool}: {error}")))?;
    if !run.status.success() {
        return Err(io::Error::other(format!("{tool} failed: {}", String::from_utf8_lossy(&run.stderr))));
    }
    Ok(())
}
