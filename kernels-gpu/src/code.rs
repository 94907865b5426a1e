//! Where a kernel's text and machine code come from.

use crate::{Archive, Origin, Toolchain, shapes::LoopShape};

/// How many compiled regions a device keeps for later plans, besides those that are in use.
pub const KEPT_REGIONS: usize = 256;

/// One kernel, as a driver loads it.
#[derive(Clone, Debug)]
pub struct Code {
    /// What it computes.
    pub origin: Origin,
    /// Its loops.
    pub shape: LoopShape,
    /// The backend's precompiled kernels.
    pub archive: &'static Archive,
    /// The backend's printer.
    pub toolchain: Toolchain,
}

impl Code {
    /// Its entry point.
    pub fn name(&self) -> String {
        self.origin.name(self.shape)
    }

    /// Its text.
    pub fn source(&self) -> String {
        match self.place() {
            Some(place) => self.archive.source(place),
            None => self.toolchain.source(&self.origin, self.shape),
        }
    }

    /// Its machine code, if it is precompiled and this is one of the archive's targets.
    pub fn binary(&self, target: &str) -> Option<Vec<u8>> {
        self.archive.binary(self.place()?, target)
    }

    fn place(&self) -> Option<usize> {
        let Origin::Sku(sku) = self.origin else { return None };
        let shapes = LoopShape::precompiled(&skudo_ops::skus()[sku].1);
        Some(sku * LoopShape::MOST + shapes.iter().position(|&shape| shape == self.shape)?)
    }
}
