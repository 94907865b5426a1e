use std::{
    fmt, slice,
    sync::{Arc, Mutex, PoisonError},
};

use skudo_graph::backend::{AsBackend, Backend};
use skudo_ops::OpKind;
use skudo_plans::registry;
use skudo_sku::{DType, DeviceId, Error, KernelSku, MemorySpace, Result, SkuKey};

/// Somewhere to keep tensors and run plans. Clones are cheap, and share the device.
///
/// ```
/// use skudo::{BinaryKind, DType, Device};
///
/// let device: Device = "cpu".parse()?;
/// assert_eq!(device.sku(BinaryKind::Pow, DType::F32)?.max_ulp, 1);
/// assert!(device.skus().iter().any(|sku| sku.name == "logical_and"));
/// # Ok::<(), skudo::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<dyn Backend>, Arc<Mutex<Listing>>);

/// A device's SKUs so far. Slices of it have been lent, so it only grows, and keeps every buffer that it has outgrown.
#[derive(Default)]
struct Listing {
    /// How many of the registry's SKUs have been looked at.
    seen: usize,
    skus: Vec<KernelSku>,
    outgrown: Vec<Vec<KernelSku>>,
}

impl Device {
    /// A device on a host's own backend.
    pub fn from_backend(backend: impl Backend + 'static) -> Self {
        Self(Arc::new(backend), Arc::default())
    }

    /// Which device this is.
    pub fn id(&self) -> DeviceId {
        self.space().device
    }

    /// The memory and the stream that this device works on, for [`TensorRef::from_raw_parts`](crate::TensorRef::from_raw_parts).
    pub fn space(&self) -> MemorySpace {
        self.0.space()
    }

    /// Waits for all work queued on this device, and reports any that failed. A copy to the host waits too.
    pub fn synchronize(&self) -> Result<()> {
        self.0.synchronize()
    }

    /// The hardware and how it is used, in words.
    pub fn description(&self) -> String {
        self.0.describe()
    }

    /// Every kernel that this device has, with its precision. This loads none of them.
    pub fn skus(&self) -> &[KernelSku] {
        let Listing { seen, skus, outgrown } = &mut *self.1.lock().unwrap_or_else(PoisonError::into_inner);
        let new = registry::listed_from(*seen);
        *seen += new.len();
        if skus.capacity() - skus.len() < new.len() {
            let mut larger = Vec::with_capacity(2 * skus.len() + new.len());
            larger.extend_from_slice(skus);
            outgrown.push(std::mem::replace(skus, larger));
        }
        new.into_iter()
            .filter(|sku| registry::is_listed(&*self.0, sku))
            .for_each(|sku| skus.push(sku.on(self.id())));
        // SAFETY: these items are never changed or moved, and their buffer lasts as long as `self`.
        unsafe { slice::from_raw_parts(skus.as_ptr(), skus.len()) }
    }

    /// The kernel for an op on a dtype, or an error that lists the dtypes that the op takes here.
    pub fn sku(&self, op: impl Into<OpKind>, dtype: DType) -> Result<&KernelSku> {
        self.find(registry::find_on(&*self.0, op.into(), dtype)?.1.on(self.id()).key())
    }

    /// The kernel with this key.
    pub fn find(&self, key: SkuKey) -> Result<&KernelSku> {
        self.skus().iter().find(|sku| sku.key() == key).ok_or(Error::UnknownSku { key, device: self.id() })
    }
}

impl AsBackend for Device {
    fn backend(&self) -> &Arc<dyn Backend> {
        &self.0
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id().fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.id(), self.description())
    }
}
