//! Where a kernel's text and machine code come from.

use std::sync::Arc;

use skudo_ops::{
    gpu::{Kernel, Shape},
    table::variants,
};
use skudo_sku::{SkuIndex, graph::Graph};

use crate::{Archive, Toolchain};

/// How many compiled regions a device keeps for later plans, besides those that are in use.
pub const KEPT_REGIONS: usize = 256;

/// What a kernel computes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// A row of the op table. It is in the archive.
    Sku(SkuIndex),
    /// A region. It is printed when it is first needed.
    Region(Arc<Graph>),
}

impl Origin {
    /// What its kernel of one shape is called, in its module and in a profiler.
    pub fn name(&self, shape: Shape) -> String {
        let what = match *self {
            Self::Sku(sku) => {
                let variant = &variants()[sku];
                format!("{}_{}", variant.op, variant.dtype)
            }
            Self::Region(_) => "region".to_owned(),
        };
        format!("skudo_{what}_{shape}").replace(' ', "_")
    }

    /// Records and prints its kernel of one shape.
    pub fn print(&self, shape: Shape, toolchain: &Toolchain) -> String {
        let kernel = match self {
            Self::Sku(sku) => Kernel::of_sku(*sku, shape, toolchain.dialect),
            Self::Region(graph) => Kernel::of_region(graph, shape, toolchain.dialect),
        };
        (toolchain.print)(&kernel, &self.name(shape))
    }
}

/// One kernel, as a driver loads it.
#[derive(Clone, Debug)]
pub struct Code {
    /// What it computes.
    pub origin: Origin,
    /// Its loops.
    pub shape: Shape,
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
            None => self.origin.print(self.shape, &self.toolchain),
        }
    }

    /// Its machine code, if it is precompiled and this is one of the archive's targets.
    pub fn binary(&self, target: &str) -> Option<Vec<u8>> {
        self.archive.binary(self.place()?, target)
    }

    fn place(&self) -> Option<usize> {
        let Origin::Sku(sku) = self.origin else { return None };
        Some(
            sku * Shape::MOST
                + Shape::of(variants()[sku].op).iter().position(|&shape| shape == self.shape)?,
        )
    }
}
