use std::fmt;

use skudo_ops::{OpKind, comparison};
use skudo_sku::{
    Axes, DType, DynLayout, Error, KernelSku, LoopNest, MemorySpace, OUT, Result, Scalar, SkuIndex,
    backend::{AsBackend, Backend, Kernel},
};

use super::{
    launch::NO_OPERAND,
    port::{Port, Role},
    select::{Loops, find_sku},
};
use crate::{DynOperand, DynOutput};

/// An elementwise op, ready to run on one dtype and one set of layouts, for code that learns these at run time.
///
/// It serves casts and comparisons too, and takes a u8 tensor for a bool one. Operands may differ in rank, as in
/// NumPy. [`BinaryPlan`](crate::BinaryPlan) says what a run may change.
///
/// ```
/// use skudo::{DType, Device, DynPlan, DynTensor, OpKind};
///
/// let (device, op): (_, OpKind) = (Device::cpu(), "bitwise_left_shift".parse()?);
/// let x = DynTensor::from_bytes(&device, DType::U8, &[3], &[1, 2, 3])?;
/// let mut y = DynTensor::zeros(&device, DType::U8, &[3])?;
/// DynPlan::select(&device, op, x.dtype(), [x.layout(); 3])?.run(&x, &x, &mut y)?;
/// assert_eq!(*y.to_bytes()?, [2, 8, 24]);
/// # Ok::<(), skudo::Error>(())
/// ```
pub struct DynPlan {
    pub(super) kernel: Box<dyn Kernel>,
    /// For a comparison of integers that may be given a number, the kernel of its [`comparison::fixed_kind`].
    pub(super) fixed_answer: Option<Box<dyn Kernel>>,
    pub(super) sku: KernelSku,
    pub(super) space: MemorySpace,
    pub(super) op: OpKind,
    pub(super) serial: bool,
    pub(super) len: usize,
    pub(super) ports: [Port; 3],
}

impl DynPlan {
    /// Plans `op` for the layouts of `a`, `b` and the output.
    pub fn select(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        dtype: DType,
        layouts: [DynLayout; 3],
    ) -> Result<Self> {
        Self::prepare(
            &**device.backend(),
            with_operands(op.into(), 2)?,
            dtype,
            layouts.each_ref().map(DynLayout::axes),
        )
    }

    /// Plans a cast or another op on one operand, for the layouts of that operand and the output.
    pub fn select_unary(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        dtype: DType,
        [a, out]: [DynLayout; 2],
    ) -> Result<Self> {
        let layouts = [a.axes(), DynLayout::SCALAR.axes(), out.axes()];
        Self::prepare(&**device.backend(), with_operands(op.into(), 1)?, dtype, layouts)
    }

    pub(super) fn prepare(
        backend: &dyn Backend,
        op: OpKind,
        dtype: DType,
        layouts: [Axes<'_>; 3],
    ) -> Result<Self> {
        let (index, sku, loops) = choose(backend, op, dtype, layouts)?;
        let kernel = backend.prepare(index, &loops.nest)?;
        tracing::debug!(%sku, axes = %loops.nest, loop_shape = kernel.loop_shape(), "selected a plan");
        let ports = [
            loops.port(0, dtype, layouts[0]),
            loops.port(1, dtype, layouts[1]),
            loops.port(OUT, sku.dtype.output, layouts[OUT]),
        ];
        let fixed_answer = match op {
            OpKind::Compare(kind)
                if !dtype.is_float() && ports.iter().any(|port| port.role == Role::Single) =>
            {
                let (index, _) = find_sku(backend, comparison::fixed_kind(kind).into(), dtype)?;
                Some(backend.prepare(index, &loops.nest)?)
            }
            _ => None,
        };
        let (space, len) = (backend.space(), loops.nest.elements());
        Ok(Self { kernel, fixed_answer, sku: *sku, space, op, serial: false, len, ports })
    }

    /// Says whether [`select`](Self::select) would accept these, and if not why, without loading a kernel.
    /// For an op on one operand, give [`DynLayout::SCALAR`] for `b`.
    pub fn can_implement(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        dtype: DType,
        layouts: [DynLayout; 3],
    ) -> Result<()> {
        let op = op.into();
        let layouts = layouts.each_ref().map(DynLayout::axes);
        choose(&**device.backend(), with_operands(op, op.operands())?, dtype, layouts).map(drop)
    }

    /// The SKU that [`select`](Self::select) would use, whatever the layouts.
    pub fn find_sku(device: &impl AsBackend, op: impl Into<OpKind>, dtype: DType) -> Result<&KernelSku> {
        find_sku(&**device.backend(), op.into(), dtype).map(|(_, sku)| sku)
    }

    /// Computes `out = a op b`.
    #[inline]
    pub fn run(&self, a: impl DynOperand, b: impl DynOperand, out: impl DynOutput) -> Result<()> {
        if self.op.operands() != 2 {
            return with_operands(self.op, 2).map(drop);
        }
        self.launch(a.source(), b.source(), None, out.target(), true)
    }

    /// Computes `out = op(a)`.
    #[inline]
    pub fn run_unary(&self, a: impl DynOperand, out: impl DynOutput) -> Result<()> {
        if self.op.operands() != 1 {
            return with_operands(self.op, 1).map(drop);
        }
        self.launch(a.source(), NO_OPERAND, None, out.target(), true)
    }

    /// Computes lerp, the one op that takes a weight.
    #[inline]
    pub fn run_weighted(
        &self,
        a: impl DynOperand,
        b: impl DynOperand,
        weight: impl Into<Scalar>,
        out: impl DynOutput,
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
        LoopNest::<3>::new(&self.ports.each_ref().map(|port| port.layout.axes()), OUT)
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

#[inline(always)]
fn choose<'a>(
    backend: &'a dyn Backend,
    op: OpKind,
    dtype: DType,
    layouts: [Axes<'_>; 3],
) -> Result<(SkuIndex, &'a KernelSku, Loops<3>)> {
    let (index, sku) = find_sku(backend, op, dtype)?;
    Ok((index, sku, Loops::new(sku.name, &layouts, &[dtype, dtype, sku.dtype.output], OUT)?))
}

/// The op, if it is elementwise and takes that many operands.
fn with_operands(op: OpKind, given: usize) -> Result<OpKind> {
    match op {
        OpKind::Matmul => Err(Error::WrongPlan { op: op.name(), instead: "MatmulPlan" }),
        OpKind::Gradient(_) => Err(Error::WrongPlan { op: op.name(), instead: "GradientPlan" }),
        _ if op.operands() == given => Ok(op),
        _ => Err(Error::Count { op: op.name(), what: "operands", expected: op.operands(), given }),
    }
}

impl fmt::Debug for DynPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DynPlan")
            .field("sku", &self.sku)
            .field("layouts", &self.ports.map(|port| port.layout))
            .finish_non_exhaustive()
    }
}
