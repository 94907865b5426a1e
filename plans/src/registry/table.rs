//! The process's one table of SKUs. Entries are added, and never changed or removed, so plans keep plain references.

use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use dashmap::DashMap;
use rustc_hash::FxBuildHasher;
use skudo_graph::{Graph, OpSpec, Sku, backend::Backend};
use skudo_ops::{BinaryOp, GradientKind, OpKind, gradient_source};
use skudo_sku::{DType, DeviceId, Error, OpCategory, Result, Signature, SkuKey};

use super::{Definition, ElementwiseRegion};

#[derive(Default)]
struct Registry {
    by_op: DashMap<(OpKind, DType), &'static ElementwiseRegion, FxBuildHasher>,
    by_key: DashMap<(OpCategory, u16, Signature), &'static ElementwiseRegion, FxBuildHasher>,
    /// In the order of registration.
    listed: RwLock<Vec<&'static Sku>>,
}

static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
    let registry = Registry::default();
    for (op, sku) in skudo_ops::skus() {
        registry.insert(*op, sku, Definition::of_sku(Some(sku), sku.graph.clone()));
        // `BinaryOp::Mod` runs the remainder's kernels, and has a gradient of its own.
        if *op == BinaryOp::Mod.lower(sku.spec.dtype)
            && let Some(graph) = gradient_source(GradientKind::ModByConstant, sku.spec.dtype)
        {
            let region = Box::leak(Box::new(Definition::of_sku(Some(sku), Arc::new(graph)).into()));
            registry.by_op.insert((BinaryOp::Mod.into(), sku.spec.dtype), region);
        }
    }
    Registry { listed: RwLock::new(skudo_ops::skus().iter().map(|(_, sku)| sku).collect()), ..registry }
});

impl Registry {
    fn insert(&self, op: OpKind, sku: &'static Sku, definition: Definition) {
        let (region, key) = (Box::leak(Box::new(definition.into())), sku.on(DeviceId::CPU).key());
        self.by_op.insert((op, sku.spec.dtype), region);
        self.by_key.insert((key.category, key.op, key.dtype), region);
    }
}

/// Adds a host's op, if its name is free. `define` gives a SKU for each of its dtypes.
pub(super) fn register(name: &str, define: impl FnOnce() -> Vec<(OpSpec, Definition)>) -> Result<OpKind> {
    // One registration at a time, and no listing sees half of one.
    let mut listed = REGISTRY.listed.write().unwrap_or_else(PoisonError::into_inner);
    let (name, number) =
        skudo_ops::claim_name(name).map_err(|reason| Error::Register { name: name.to_owned(), reason })?;
    let skus = define();
    let (spec, tensors) = (skus[0].0, skus[0].1.graph.inputs.len());
    let op =
        skudo_ops::add_custom((name, number), tensors, (spec.output != spec.dtype).then_some(spec.output));
    for (spec, definition) in skus {
        let (spec, graph) = (OpSpec { name, ..spec }, definition.graph.clone());
        let sku =
            &*Box::leak(Box::new(Sku { category: OpCategory::Custom, number, spec, graph, built_in: None }));
        REGISTRY.insert(op, sku, Definition { sku: Some(sku), ..definition });
        listed.push(sku);
    }
    Ok(op)
}

/// The SKU with a key, on whichever device.
pub fn by_key(key: SkuKey) -> Result<&'static ElementwiseRegion> {
    let found = REGISTRY.by_key.get(&(key.category, key.op, key.dtype)).map(|entry| *entry);
    found.ok_or(Error::UnknownSku { key, device: key.device })
}

/// The SKUs after the first so many, in the order of registration.
pub fn listed_from(first: usize) -> Vec<&'static Sku> {
    REGISTRY.listed.read().unwrap_or_else(PoisonError::into_inner)[first..].to_vec()
}

/// Whether a device has a SKU.
pub fn is_listed(backend: &dyn Backend, sku: &Sku) -> bool {
    backend.has(sku) && check_features(backend, &sku.graph).is_ok()
}

/// The SKU for an op on a dtype, or an error that lists the dtypes that would do.
pub fn find(op: OpKind, dtype: DType) -> Result<&'static ElementwiseRegion> {
    find_where(op, dtype, |_| true)
}

/// As [`find`], among the SKUs that a device has.
pub fn find_on(
    backend: &dyn Backend,
    op: OpKind,
    dtype: DType,
) -> Result<(&'static ElementwiseRegion, &'static Sku)> {
    let sku = |region: &ElementwiseRegion| region.0.sku.expect("every entry is a SKU");
    match find_where(op, dtype, |region| is_listed(backend, sku(region))) {
        Ok(region) => Ok((region, sku(region))),
        Err(error) => {
            find(op, dtype).map_or(Ok(()), |region| check_features(backend, &region.0.graph)).and(Err(error))
        }
    }
}

fn find_where(
    op: OpKind,
    dtype: DType,
    suits: impl Fn(&ElementwiseRegion) -> bool,
) -> Result<&'static ElementwiseRegion> {
    if op.is_reserved() {
        return Err(Error::ReservedKind { op: op.name() });
    }
    let get = |op, dtype| REGISTRY.by_op.get(&(op, dtype)).map(|entry| *entry);
    // A host's op has its name a moment before it has its SKUs.
    let _whole = matches!(op, OpKind::Custom(_)).then(|| REGISTRY.listed.read());
    let find = |dtype| get(op, dtype).or_else(|| get(op.on(dtype), dtype)).filter(|region| suits(region));
    find(dtype).ok_or_else(|| {
        let supported = DType::ALL.into_iter().filter(|&other| find(other).is_some()).collect();
        Error::UnsupportedDType { op: op.name(), dtype, supported }
    })
}

/// Refuses a graph with a dtype that the device lacks a feature for.
pub fn check_features(backend: &dyn Backend, graph: &Graph) -> Result<()> {
    let mut dtypes =
        graph.inputs.iter().chain(&graph.numbers).copied().chain(graph.steps.iter().map(|step| step.dtype()));
    match dtypes.find_map(|dtype| Some((dtype, backend.missing_feature(dtype)?))) {
        Some((dtype, feature)) => {
            Err(Error::MissingFeature { dtype, device: backend.space().device, feature })
        }
        None => Ok(()),
    }
}

impl ElementwiseRegion {
    /// The region of one op, which runs that op's SKU. Any scalar, such as lerp's weight, follows its tensors. A
    /// reduction is over every axis, and a row op along the last.
    pub fn of(op: impl Into<OpKind>, dtype: DType) -> Result<Self> {
        match op.into() {
            op if op.is_fusable() => find(op, dtype).cloned(),
            _ => Err(Error::Region { reason: "a region carries only ops that are elementwise or reduce" }),
        }
    }
}
