use std::fmt;

use crate::{DType, DeviceId};

/// A family of ops that share a calling form and a numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum OpCategory {
    /// Two broadcast operands and one result for each pair of elements. Comparisons are among them.
    BinaryElementwise,
    /// One operand, and one result for each element.
    UnaryElementwise,
    /// From one dtype to another. Every cast is op 0 and every bitcast op 1, and its signature says which.
    Cast,
    /// Bit ops on floats that hold integers.
    FloatBitwise,
    /// Integer matrix products.
    Matmul,
    /// The gradients of an elementwise op's operands, given that of its result.
    Gradient,
    /// Ops and regions that a host has registered, numbered in that order.
    Custom,
    /// Ops that combine the elements along some axes.
    Reduction,
    /// Softmax and its logarithm.
    Softmax,
    /// RMSNorm and LayerNorm.
    Normalization,
    /// Three broadcast operands, and one result for each point.
    TernaryElementwise,
}

/// The dtypes that a kernel reads and writes. They tell apart ops that share a number: op 0 is add
/// from f32 to f32, and eq from f32 to bool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Signature {
    /// The dtype of every operand, or of a named region's first.
    pub input: DType,
    /// The dtype of the first result.
    pub output: DType,
}

/// What the registry finds a SKU by. The fields are those of [`KernelSku`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "documented on `KernelSku`")]
pub struct SkuKey {
    pub category: OpCategory,
    pub op: u16,
    pub dtype: Signature,
    pub device: DeviceId,
}

/// One precompiled kernel: an op, on a dtype, on a device. It is plain data, so listing loads nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct KernelSku {
    /// The op's family.
    pub category: OpCategory,
    /// The op's number in its own enum, such as `BinaryKind`.
    pub op: u16,
    /// The dtypes read and written.
    pub dtype: Signature,
    /// Where it runs.
    pub device: DeviceId,
    /// The op's name in snake case, such as `floor_divide`.
    pub name: &'static str,
    /// How many ulps a result may lie from the correctly rounded one. 0 is exact. For an op that reduces, they are
    /// ulps of the quantity that the manual names, and 255 states no bound.
    pub max_ulp: u8,
    /// Whether a subnormal operand or result may become a zero of its sign. Only some wgpu kernels allow that.
    pub may_flush: bool,
    /// The dtype that a scalar operand is held in: f32 for arithmetic on 16-bit floats, else the input's.
    pub scalar: DType,
}

impl KernelSku {
    /// The part that is unique in a registry.
    pub fn key(&self) -> SkuKey {
        SkuKey { category: self.category, op: self.op, dtype: self.dtype, device: self.device }
    }
}

impl fmt::Display for KernelSku {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, dtype: Signature { input, output }, device, .. } = self;
        write!(f, "{name} {input} -> {output} on {device}, ")?;
        match self.max_ulp {
            0 => write!(f, "exact"),
            ulps => write!(f, "within {ulps} ulp"),
        }?;
        f.write_str(if self.may_flush { ", may flush subnormals" } else { "" })
    }
}
