use std::{fs::File, path::PathBuf};

use anyhow::{Context, Result, ensure};
use skudo::DynTensor;

use super::{Format, draft, npy, safetensors};

/// A file that results will go to. It is written whole or not at all.
pub struct Destination {
    path: PathBuf,
    format: Format,
}

impl Destination {
    pub fn new(path: PathBuf) -> Result<Self> {
        let format = Format::of(&path);
        Ok(Self {
            format: format.with_context(|| format!("{} must end in .npy or .safetensors", path.display()))?,
            path,
        })
    }

    /// Writes one tensor, which a safetensors file names `out`.
    pub fn write(&self, tensor: &DynTensor) -> Result<()> {
        match self.format {
            Format::Npy => self.replace(|file| npy::write(tensor, file)),
            Format::Safetensors => self.write_named(&[("out".to_owned(), tensor)]),
        }
    }

    /// Writes any number of tensors to one safetensors file.
    pub fn write_named(&self, tensors: &[(String, &DynTensor)]) -> Result<()> {
        self.replace(|file| {
            ensure!(
                self.format == Format::Safetensors,
                ".npy holds no named tensors; write a .safetensors file"
            );
            safetensors::write(tensors, file)
        })
    }

    fn replace(&self, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
        draft::replace(&self.path, fill).with_context(|| format!("cannot write {}", self.path.display()))
    }
}
