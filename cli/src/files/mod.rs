//! Tensors in `.npy` and `.safetensors` files. The extension says which.

mod destination;
mod npy;
mod safetensors;

use std::{borrow::Cow, fs::File, path::Path};

use anyhow::{Context, Result, ensure};
pub use destination::Destination;
use memmap2::Mmap;
use skudo::{DType, Device, DynLayout, DynTensor};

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

/// A tensor as a file holds it.
struct Stored<'a> {
    dtype: DType,
    layout: DynLayout,
    bytes: &'a [u8],
    big_endian: bool,
}

/// Whether an operand has the form of a tensor file's name.
pub fn is_named_by(operand: &str) -> bool {
    locate(operand).is_some()
}

/// Reads `FILE` or `FILE:NAME`.
pub fn read(operand: &str, device: &Device) -> Result<Operand> {
    let (path, format, name) = locate(operand).with_context(|| {
        format!("`{operand}` is not a .npy or .safetensors file, a number, or a literal such as [1,2]")
    })?;
    load(path, format, name, device).with_context(|| format!("cannot read {}", path.display()))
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

fn load(path: &Path, format: Format, name: Option<&str>, device: &Device) -> Result<Operand> {
    ensure!(path.metadata()?.is_file(), "it is not a regular file");
    // SAFETY: the map is only read, and only until the tensor is copied out. As with any program that
    // maps its input, another process must not rewrite the file in that time.
    let file = unsafe { Mmap::map(&File::open(path)?) }?;
    let Stored { dtype, layout, bytes, big_endian } = match format {
        Format::Npy => npy::read(&file)?,
        Format::Safetensors => safetensors::read(&file, name)?,
    };
    let mut bytes = Cow::Borrowed(bytes);
    if big_endian {
        bytes.to_mut().chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    Ok(Operand::Tensor(DynTensor::from_bytes(device, dtype, layout.shape(), &bytes)?, layout))
}
