//! Compiling a kernel with g++, once for all processes.

use std::fs::{self, File};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Against -O0, -Og takes a quarter longer to compile and runs two to three times as fast. -O1 adds as
/// much compile time again, for little more.
const FLAGS: &str = "-Og -std=c++17 -ffp-contract=off -fno-math-errno -fno-exceptions \
    -fno-asynchronous-unwind-tables -fmax-errors=5 -pipe -fPIC -shared -nostdlib -s \
    -include host.h -include kernel.hip entry.cpp -o partial.so -lgcc -lm";

/// The path of a shared object for [`Program`](super::Program), or the compiler's log.
pub fn compile(source: &str) -> Result<PathBuf, String> {
    let name = format!("-DSIMULATED_KERNEL={}", kernel_name(source).unwrap_or("missing_kernel"));
    let flags: Vec<_> = FLAGS.split(' ').chain(processor_flags().iter().copied()).chain([&*name]).collect();
    let files = [
        ("host.h", include_str!("host.h")),
        ("kernel.hip", source),
        ("entry.cpp", include_str!("entry.cpp")),
    ];
    let [high, low] =
        [0, 1].map(|salt| BuildHasherDefault::<DefaultHasher>::new().hash_one((salt, files, &flags)));
    let folder = cache().join(format!("{high:016x}{low:016x}"));
    build(&folder, &files, &flags).map_err(|error| error.to_string())
}

fn cache() -> PathBuf {
    let default = || concat!(env!("CARGO_MANIFEST_DIR"), "/target/kernels").into();
    std::env::var_os("SKUDO_SIMULATED_CACHE").map_or_else(default, PathBuf::from)
}

/// The name in `KERNEL(threads) void name(`.
fn kernel_name(source: &str) -> Option<&str> {
    let (_, declaration) = source.rsplit_once("KERNEL(")?;
    Some(declaration.split_once("void ")?.1.split_once('(')?.0.trim())
}

/// Without these, fused products and 16-bit floats are slow library calls with the same results.
fn processor_flags() -> &'static [&'static str] {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c") {
        return &["-mfma", "-mf16c"];
    }
    &[]
}

fn build(folder: &Path, files: &[(&str, &str)], flags: &[&str]) -> io::Result<PathBuf> {
    let object = folder.join("kernel.so");
    fs::create_dir_all(folder)?;
    // Whoever else wants this kernel waits, and then finds it made.
    let turn = File::create(folder.join("lock"))?;
    turn.lock()?;
    if object.exists() {
        return Ok(object);
    }
    files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
    let output = Command::new("g++").args(flags).current_dir(folder).output();
    let output = output.map_err(|error| io::Error::other(format!("cannot run g++: {error}")))?;
    if !output.status.success() {
        return Err(io::Error::other(format!(
            "{}g++ ended with {}",
            String::from_utf8_lossy(&output.stderr),
            output.status
        )));
    }
    // Renamed into place, so that an interrupted compile leaves no half of a file.
    fs::rename(folder.join("partial.so"), &object)?;
    files.iter().try_for_each(|(name, _)| fs::remove_file(folder.join(name)))?;
    Ok(object)
}
