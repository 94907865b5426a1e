use std::{
    hash::{Hash, Hasher},
    sync::Arc,
};

use skudo_sku::{DType, DeviceId, DeviceKind, KernelSku, OpCategory, Signature};

use crate::{Graph, OpSpec};

/// A SKU before it has a device: a graph with a name, a number and stated bounds.
#[derive(Debug)]
pub struct Sku {
    /// Its op's family.
    pub category: OpCategory,
    /// Its op's number there.
    pub number: u16,
    /// Its name, dtypes and bounds.
    pub spec: OpSpec,
    /// What it computes. A matrix product has only its operands' dtypes here.
    pub graph: Arc<Graph>,
    /// Its place among the built-in SKUs, whose GPU kernels are precompiled.
    pub built_in: Option<usize>,
}

impl PartialEq for Sku {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Sku {}

impl Hash for Sku {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.number.hash(state);
    }
}

impl Sku {
    /// How a device lists it.
    pub fn on(&self, device: DeviceId) -> KernelSku {
        let OpSpec { name, dtype, output, scalar, max_ulp, .. } = self.spec;
        let relaxed_ulp = self.spec.relaxed_ulp.filter(|_| device.kind == DeviceKind::Wgpu);
        KernelSku {
            category: self.category,
            op: self.number,
            dtype: Signature { input: dtype, output },
            device,
            name,
            max_ulp: relaxed_ulp.unwrap_or(max_ulp),
            // An f16's subnormals are normal f32s.
            may_flush: relaxed_ulp.is_some() && dtype != DType::F16,
            scalar,
        }
    }
}
