//! Tensors in `.npy` and `.safetensors` files. The extension says which.

mod destination;
mod draft;
mod foreign;
mod names;
mod npy;
mod safetensors;
mod stored;

use std::{fs::File, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
pub use destination::Destination;
use memmap2::Mmap;
use skudo::{Device, DynTensor};

use crate::operand::Operand;

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Npy,
    Safetensors,
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "npy" => Some(Self::Npy),
            "safetensors" => Some(Self::Safetensors),
            _ => None,
        }
    }
}

/// Whether an operand has the form of a tensor file's name.
pub fn is_named_by(operand: &str) -> bool {
    locate(operand).is_some()
}

/// Reads `FILE` or `FILE:NAME`.
pub fn read(operand: &str, device: &Device) -> Result<Operand> {
    const INDEX: &str = ".safetensors.index.json";
    if let Some(at) = operand.find(INDEX).filter(|_| locate(operand).is_none()) {
        let (path, name) = operand.split_at(at + INDEX.len());
        return with_contents(path.as_ref(), |bytes| {
            let [name, shard] = safetensors::find_shard(bytes, name.strip_prefix(':'))?;
            bail!("it only lists shards; give {}:{name}", Path::new(path).with_file_name(shard).display())
        });
    }
    let (path, format, name) = locate(operand).with_context(|| match foreign::by_name(operand) {
        Some(reason) => format!("cannot read {operand}: {reason}"),
        None => {
            format!("`{operand}` is not a .npy or .safetensors file, a number, or a literal such as [1,2]")
        }
    })?;
    with_contents(path, |bytes| {
        let stored = match format {
            Format::Npy => npy::read(bytes)?,
            Format::Safetensors => safetensors::read(bytes, name)?,
        };
        Ok(Operand::Tensor(stored.copy_to(device)?, stored.layout))
    })
}

/// Reads every tensor of a safetensors file, in the order of their names.
pub fn read_all(path: &Path, device: &Device) -> Result<Vec<(String, DynTensor)>> {
    with_contents(path, |bytes| {
        ensure!(
            Format::of(path) != Some(Format::Npy),
            ".npy holds no named tensors; give a .safetensors file"
        );
        let tensors = safetensors::read_all(bytes)?.into_iter();
        tensors.map(|(name, stored)| Ok((name, stored.copy_to(device)?))).collect()
    })
}

/// Paths and tensor names may both hold colons, so the extension marks where the path ends.
fn locate(operand: &str) -> Option<(&Path, Format, Option<&str>)> {
    let whole = Format::of(operand.as_ref()).map(|format| (Path::new(operand), format, None));
    let named = operand.match_indices(':').find_map(|(colon, _)| {
        let path = Path::new(&operand[..colon]);
        (Format::of(path)? == Format::Safetensors).then_some((
            path,
            Format::Safetensors,
            Some(&operand[colon + 1..]),
        ))
    });
    whole.filter(|(path, ..)| path.exists()).or(named).or(whole)
}

/// The file is mapped, so that one tensor of a large model costs only its own size.
fn with_contents<T>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T>) -> Result<T> {
    let load = || {
        ensure!(path.metadata()?.is_file(), "it is not a regular file");
        // SAFETY: the map is only read, and only until the tensors are copied out. As with any program that
        // maps its input, another process must not rewrite the file in that time.
        let bytes = unsafe { Mmap::map(&File::open(path)?) }?;
        parse(&bytes).map_err(|error| foreign::by_contents(&bytes).map_or(error, |reason| anyhow!(reason)))
    };
    load().with_context(|| format!("cannot read {}", path.display()))
}
