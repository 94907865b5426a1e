//! Which code suits which GPU, by the rules and numbers in LLVM's guide to its AMDGPU backend.

use crate::boundary::elf;
use crate::machine::{Kind, Result};

const AMDGPU_MACHINE: u16 = 224;

/// The values of `EF_AMDGPU_MACH`.
const PROCESSORS: &[(u8, &str)] = &[
    (0x2c, "gfx900"),
    (0x2f, "gfx906"),
    (0x30, "gfx908"),
    (0x36, "gfx1030"),
    (0x3f, "gfx90a"),
    (0x41, "gfx1100"),
    (0x43, "gfx1150"),
    (0x46, "gfx1101"),
    (0x47, "gfx1102"),
    (0x48, "gfx1200"),
    (0x4a, "gfx1151"),
    (0x4c, "gfx942"),
    (0x4e, "gfx1201"),
    (0x4f, "gfx950"),
];

/// A processor and the settings of its features, such as `gfx90a:xnack-`.
pub struct Target(pub String);

impl Target {
    pub fn of_code_object(header: &[u8]) -> Result<Self> {
        let flags = elf::flags(header, AMDGPU_MACHINE)?;
        let known = PROCESSORS.iter().find(|(number, _)| *number == flags[0]);
        let mut text =
            known.map_or_else(|| format!("processor {:#x}", flags[0]), |(_, name)| (*name).to_owned());
        // Two bits each: unsupported, any, off or on.
        text += ["", "", ":sramecc-", ":sramecc+"][usize::from(flags[1] >> 2 & 3)];
        text += ["", "", ":xnack-", ":xnack+"][usize::from(flags[1] & 3)];
        Ok(Self(text))
    }

    /// Code that leaves a feature out suits either setting.
    pub fn check_runs_on(&self, Self(device): &Self) -> Result {
        if self.0.split(':').all(|part| device.split(':').any(|offered| offered == part)) {
            return Ok(());
        }
        Err(Kind::NoBinaryForDevice.because(format!("code for {} cannot run on {device}", self.0)))
    }
}
