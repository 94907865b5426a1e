use std::{
    fs::{self, OpenOptions},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use skudo::DynTensor;

use super::{Format, npy, safetensors};

/// A file that a result will go to.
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

    /// Writes the file whole or not at all.
    pub fn write(&self, tensor: &DynTensor) -> Result<()> {
        self.replace(tensor).with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn replace(&self, tensor: &DynTensor) -> Result<()> {
        // Like a plain write, this follows a link and keeps an existing file's permissions.
        let path = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        let create = |draft: &Path| OpenOptions::new().write(true).create_new(true).open(draft);
        let mut draft = tempfile::Builder::new().make_in(path.parent().unwrap_or(Path::new(".")), create)?;
        if let Ok(existing) = fs::metadata(&path) {
            draft.as_file().set_permissions(existing.permissions())?;
        }
        let (dtype, layout, bytes) = (tensor.dtype(), tensor.layout(), tensor.to_bytes()?);

        match self.format {
            Format::Npy => npy::write(dtype, layout.shape(), &bytes, &mut draft)?,
            Format::Safetensors => safetensors::write(dtype, layout.shape(), &bytes, &mut draft)?,
        }
        draft.persist(path).map_err(|failure| failure.error)?;
        Ok(())
    }
}
