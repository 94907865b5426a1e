//! How a backend receives the table. It implements [`Builds`] for each element type, and so names no op.

use half::{bf16, f16};
use skudo_sku::{Bool, DType, DeviceId, DeviceKind, Element, KernelSku};

use super::OpKind;
use crate::primitives::{Float, Int, Lanes};

/// A formula as a type, so that a backend can compile a loop around it.
pub trait Formula<V, Output = V> {
    /// How many of its operands it reads.
    const OPERANDS: usize;

    /// Computes one result in each lane. The third operand is lerp's weight, or a gradient's `dy`.
    fn apply(a: V, b: V, third: V) -> Output;
}

/// Makes kernels over elements stored as `E`.
///
/// Loading widens a 16-bit float to f32 and turns a bool into 0 or 1. Storing rounds a 16-bit float once.
pub trait Builds<E: Element> {
    /// What a loaded element becomes.
    type Lanes: Lanes;

    /// Makes a kernel that stores an `E` for each pair.
    fn values<F: Formula<Self::Lanes>>(&mut self, variant: Variant);

    /// As [`values`](Self::values), where the third operand may differ from element to element.
    fn ternary<F: Formula<Self::Lanes>>(&mut self, variant: Variant) {
        self.values::<F>(variant);
    }

    /// Makes a kernel that stores a byte for each pair, 0 or 1.
    fn truths<F: Formula<Self::Lanes, <Self::Lanes as Lanes>::Mask>>(&mut self, variant: Variant);
}

/// Makes kernels over every element type.
pub trait Target:
    Builds<f16, Lanes: Float>
    + Builds<bf16, Lanes: Float>
    + Builds<f32, Lanes: Float>
    + Builds<f64, Lanes: Float>
    + Builds<i8, Lanes: Int>
    + Builds<i16, Lanes: Int>
    + Builds<i32, Lanes: Int>
    + Builds<i64, Lanes: Int>
    + Builds<u8, Lanes: Int>
    + Builds<u16, Lanes: Int>
    + Builds<u32, Lanes: Int>
    + Builds<u64, Lanes: Int>
    + Builds<Bool, Lanes: Int>
{
    /// Makes a kernel that converts from one dtype to another. A conversion is a primitive, so it has no formula.
    fn cast(&mut self, variant: Variant);
}

/// One op on one dtype: a SKU before it has a device.
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    /// The op.
    pub op: OpKind,
    /// The operands' dtype. A kernel may store it as another type of the same size.
    pub dtype: DType,
    /// See [`KernelSku::scalar`].
    pub scalar: DType,
    /// The formula's error bound, where every primitive is exact.
    pub max_ulp: u8,
    /// Its bound on WGSL's own arithmetic, which may flush subnormals, split an fma, and divide or take a root a few
    /// steps off. Without one, WGSL kernels work out each primitive exactly, in integers, and keep `max_ulp`.
    pub relaxed_ulp: Option<u8>,
    /// Roughly how many times longer than an addition it takes. This decides when threads pay.
    pub cost: u8,
}

impl Variant {
    /// The defaults of a row. Its class fills in the dtypes.
    pub(crate) fn exact(op: OpKind) -> Self {
        Self { op, dtype: DType::F32, scalar: DType::F32, max_ulp: 0, relaxed_ulp: None, cost: 1 }
    }

    /// The result's dtype.
    pub fn output(&self) -> DType {
        self.op.output(self.dtype)
    }

    /// This variant's registry entry on a device.
    pub fn sku(&self, device: DeviceId) -> KernelSku {
        let key = self.op.key(self.dtype, device);
        let relaxed_ulp = self.relaxed_ulp.filter(|_| device.kind == DeviceKind::Wgpu);
        KernelSku {
            category: key.category,
            op: key.op,
            dtype: key.dtype,
            device,
            name: self.op.name(),
            max_ulp: relaxed_ulp.unwrap_or(self.max_ulp),
            may_flush: relaxed_ulp.is_some() && self.dtype != DType::F16,
            scalar: self.scalar,
        }
    }
}
