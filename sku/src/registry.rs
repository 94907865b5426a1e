use std::collections::{BTreeMap, btree_map::Entry};

use crate::{Error, KernelSku, Result, SkuKey};

/// A SKU's place in its registry, counted from 0 in the order of registration. A backend keeps its
/// kernels in the same order.
pub type SkuIndex = usize;

/// The SKUs of one device. It is filled once and then only read, so lookups take no lock.
#[derive(Debug, Default)]
pub struct Registry {
    skus: Vec<KernelSku>,
    places: BTreeMap<u64, SkuIndex>,
}

impl Registry {
    /// Adds a SKU, unless its key is taken.
    pub fn register(&mut self, sku: KernelSku) -> Result<SkuIndex> {
        match self.places.entry(sku.key().packed()) {
            Entry::Occupied(taken) => {
                Err(Error::DuplicateSku { new: sku, existing: self.skus[*taken.get()] })
            }
            Entry::Vacant(free) => {
                self.skus.push(sku);
                Ok(*free.insert(self.skus.len() - 1))
            }
        }
    }

    /// Looks a key up.
    pub fn find(&self, key: SkuKey) -> Option<(SkuIndex, &KernelSku)> {
        self.places.get(&key.packed()).map(|&index| (index, &self.skus[index]))
    }

    /// Every SKU, in the order of registration.
    pub fn skus(&self) -> &[KernelSku] {
        &self.skus
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{DType, DeviceId, OpCategory, Signature};

    fn op_zero(name: &'static str, output: DType) -> KernelSku {
        KernelSku {
            category: OpCategory::BinaryElementwise,
            op: 0,
            dtype: Signature { input: DType::F32, output },
            device: DeviceId::CPU,
            name,
            max_ulp: 0,
            may_flush: false,
            scalar: DType::F32,
        }
    }

    #[test]
    fn ops_may_share_a_number_but_not_a_key() {
        let (add, eq) = (op_zero("add", DType::F32), op_zero("eq", DType::Bool));
        let mut registry = Registry::default();
        registry.register(add).unwrap();
        registry.register(eq).unwrap();
        assert!(matches!(registry.register(op_zero("plus", DType::F32)), Err(Error::DuplicateSku { .. })));
        assert_eq!(registry.find(eq.key()), Some((1, &eq)));
        assert_eq!(registry.skus(), [add, eq]);
    }
}
