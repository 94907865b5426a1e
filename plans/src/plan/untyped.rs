use std::fmt;

use skudo_ops::OpKind;
use skudo_sku::{
    Axes, DType, DynLayout, KernelSku, LoopNest, MemorySpace, Result, Scalar,
    backend::{AsBackend, Backend, Kernel},
};

use super::select::{Role, Selection, find_sku};
use crate::{DynOperand, DynOutput};

/// An op, ready to run on one dtype and one set of layouts, for code that learns these at run time.
///
/// It serves comparisons too, whose output may be bool or u8. Operands may differ in rank, as in NumPy.
/// [`BinaryPlan`](crate::BinaryPlan) says what a run may change.
pub struct DynPlan {
    pub(super) kernel: Box<dyn Kernel>,
    pub(super) sku: KernelSku,
    pub(super) space: MemorySpace,
    pub(super) op: OpKind,
    pub(super) serial: bool,
    pub(super) roles: [Role; 3],
    pub(super) len: usize,
    pub(super) starts: [isize; 3],
    pub(super) layouts: [DynLayout; 3],
}

impl DynPlan {
    /// Plans `op` for the layouts of `a`, `b` and the output.
    pub fn select(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        dtype: DType,
        layouts: [DynLayout; 3],
    ) -> Result<Self> {
        Self::prepare(&**device.backend(), op.into(), dtype, layouts.each_ref().map(DynLayout::axes))
    }

    pub(super) fn prepare(
        backend: &dyn Backend,
        op: OpKind,
        dtype: DType,
        layouts: [Axes<'_>; 3],
    ) -> Result<Self> {
        let Selection { index, sku, nest, roles } = Selection::new(backend, op, dtype, layouts)?;
        let [a, b, out] = layouts;
        let kernel = backend.prepare(index, &nest)?;
        tracing::debug!(%sku, axes = %nest, loop_shape = kernel.loop_shape(), "selected a plan");
        Ok(Self {
            kernel,
            sku: *sku,
            space: backend.space(),
            op,
            serial: false,
            roles,
            len: nest.elements(),
            starts: nest.starts(),
            layouts: [a.into(), b.into(), out.into()],
        })
    }

    /// Says whether [`select`](Self::select) would accept these, and if not why, without loading a kernel.
    pub fn can_implement(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        dtype: DType,
        layouts: [DynLayout; 3],
    ) -> Result<()> {
        Selection::new(&**device.backend(), op.into(), dtype, layouts.each_ref().map(DynLayout::axes))
            .map(drop)
    }

    /// The SKU that [`select`](Self::select) would use, whatever the layouts.
    pub fn find_sku(device: &impl AsBackend, op: impl Into<OpKind>, dtype: DType) -> Result<&KernelSku> {
        find_sku(&**device.backend(), op.into(), dtype).map(|(_, sku)| sku)
    }

    /// Computes `out = a op b`.
    #[inline]
    pub fn run(&self, a: impl DynOperand, b: impl DynOperand, mut out: impl DynOutput) -> Result<()> {
        self.launch(a.source(), b.source(), None, out.target(), true)
    }

    /// Computes lerp, the one op that takes a weight.
    #[inline]
    pub fn run_weighted(
        &self,
        a: impl DynOperand,
        b: impl DynOperand,
        weight: impl Into<Scalar>,
        mut out: impl DynOutput,
    ) -> Result<()> {
        self.launch(a.source(), b.source(), Some(weight.into()), out.target(), true)
    }

    /// Keeps every run on the calling thread, for hosts that have a pool of their own.
    #[must_use]
    pub fn serial(self) -> Self {
        Self { serial: true, ..self }
    }

    /// The kernel that runs.
    pub fn sku(&self) -> &KernelSku {
        &self.sku
    }

    /// The axes that are left after sorting and merging, in words.
    pub fn merged_axes(&self) -> String {
        LoopNest::new(self.layouts.each_ref().map(DynLayout::axes))
            .map(|nest| nest.to_string())
            .unwrap_or_default()
    }

    /// The loop shape that the device chose, in words.
    pub fn loop_shape(&self) -> String {
        self.kernel.loop_shape()
    }

    /// The kernel's text. For the CPU, which runs machine code, it is the recorded formula.
    pub fn source(&self) -> String {
        self.kernel.source()
    }
}

impl fmt::Debug for DynPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DynPlan")
            .field("sku", &self.sku)
            .field("layouts", &self.layouts)
            .finish_non_exhaustive()
    }
}
