//! Replacing a file in one step, so that a failed or interrupted write leaves the old one whole.

use std::{
    fs::{self, File, OpenOptions},
    io,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use tempfile::Builder;

/// Has `fill` write a draft beside `path`, and then renames the draft.
pub fn replace(path: &Path, fill: impl FnOnce(&mut File) -> Result<()>) -> Result<()> {
    // Like a plain write, this follows a link, and obeys and keeps an existing file's permissions.
    let path = link_target(path)?;
    let existing = fs::metadata(&path).ok();
    if let Some(existing) = &existing {
        ensure!(existing.is_file(), "it is not a regular file");
        OpenOptions::new().write(true).open(&path)?;
    }
    let fill = |file: &mut File| {
        existing.map_or(Ok(()), |existing| file.set_permissions(existing.permissions()))?;
        fill(file)
    };
    let folder = path.parent().unwrap_or(&path);
    ensure!(folder.is_dir(), "there is no folder {}", folder.display());

    #[cfg(target_os = "linux")]
    if let Some(mut file) = nameless::create_in(folder) {
        fill(&mut file)?;
        let draft = Builder::new().make_in(folder, |name| nameless::link(&file, name))?;
        return Ok(draft.persist(&path).map_err(io::Error::from)?);
    }
    let mut draft = Builder::new().make_in(folder, |name| File::create_new(name))?;
    fill(draft.as_file_mut())?;
    Ok(draft.persist(&path).map(drop).map_err(io::Error::from)?)
}

/// Where a chain of links ends, whether or not a file is there yet.
fn link_target(path: &Path) -> Result<PathBuf> {
    /// Linux's limit.
    const MOST_LINKS: usize = 40;
    let mut path = std::path::absolute(path)?;
    for _ in 0..=MOST_LINKS {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    bail!("its symbolic links go round in a circle")
}

/// A draft that gets a name only once it is whole, so that even a killed command leaves nothing behind.
#[cfg(target_os = "linux")]
mod nameless {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};

    use super::*;

    const OPEN_FILES: &str = "/proc/self/fd";

    /// Not every file system has such files.
    pub fn create_in(folder: &Path) -> Option<File> {
        let file = open(folder, OFlags::TMPFILE | OFlags::WRONLY, Mode::from(0o666)).ok()?;
        Path::new(OPEN_FILES).is_dir().then(|| file.into())
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(linkat(CWD, format!("{OPEN_FILES}/{}", file.as_raw_fd()), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }
}
