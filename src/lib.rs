//! Fast elementwise tensor kernels, in a registry that you can query.
//!
//! Ask a [`Device`] what it can do, plan an op once, and run it on your own memory as often as you like.
//!
//! ```
//! use skudo::{BinaryKind, BinaryPlan, Device, Tensor};
//!
//! let device = Device::best()?;
//! let x = Tensor::from_slice(&device, [2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0])?;
//! let bias = Tensor::from_slice(&device, [1, 3], &[10.0, 20.0, 30.0])?;
//! let mut y = Tensor::<f32, 2>::zeros(&device, [2, 3])?;
//!
//! let add = BinaryPlan::<f32, 2>::select(&device, BinaryKind::Add, [x.layout(), bias.layout(), y.layout()])?;
//! add.run(x.view(), bias.view(), y.view_mut())?;
//! assert_eq!(y.to_vec()?, [11.0, 22.0, 33.0, 14.0, 25.0, 36.0]);
//! # Ok::<(), skudo::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | List kernels and their precision | [`Device::skus`], [`KernelSku`] |
//! | Run an op, or a comparison | [`BinaryPlan`], [`BinaryCmpPlan`] |
//! | Cast, or run an op on one operand | [`CastPlan`], [`UnaryPlan`] |
//! | Reduce, or run softmax or a norm | [`ReducePlan`], [`RowKind`] |
//! | Fuse many ops into one pass | [`RegionBuilder`], [`RegionPlan`] |
//! | Run regions on layouts that change from call to call | [`PlanCache`] |
//! | Run over many small tensors at once | [`BatchPlan`] |
//! | Get an op's or a region's gradients | [`GradientPlan`], [`Plan::gradient`] |
//! | Add an op of your own | the [`formula`] module, [`register_region`] |
//! | Add a kernel or a backend of your own | the [`backend`] module |
//! | Run one whose dtype and rank are known only at run time | [`DynPlan`] |
//! | Run a recorded list of integer operations | the [`ir`] module |
//! | Work on your own slices, in any layout | [`TensorRef`], [`TensorMut`], [`Layout`] |
//! | Work on `ndarray` arrays | the `ndarray` module, behind the feature of that name |
//! | Pass a number, overwrite an operand, or fill uninitialised memory | [`Operand`], [`InPlace`], [`Output`] |
//! | Work on a host's GPU stream | the `cuda` and `hip` modules |
//! | Limit threads or the instruction set | [`CpuOptions`], [`BinaryPlan::serial`] |

pub mod backend;
#[cfg(feature = "cuda")]
pub mod cuda;
mod device;
mod discovery;
pub mod formula;
#[cfg(feature = "hip")]
pub mod hip;
#[cfg(doctest)]
mod misuse;
#[cfg(feature = "ndarray")]
pub mod ndarray;
#[cfg(feature = "wgpu")]
pub mod wgpu;

pub use device::Device;
pub use half::{bf16, f16};
#[doc(inline)]
pub use skudo_ir as ir;
pub use skudo_kernels_cpu::{CpuOptions, Isa, lend_threads};
pub use skudo_ops::{
    BinaryCmpKind, BinaryKind, BinaryOp, CustomOp, FloatBitKind, GradientKind, OpKind, PredicateKind,
    ReduceKind, RowKind, TernaryKind, UnaryKind, WideMatmulKind,
};
pub use skudo_plans::api::*;
pub use skudo_sku::{
    AnyLayout, Axes, Bool, DType, DeviceId, DeviceKind, DynLayout, Element, Error, F8E4M3, F8E5M2, KernelSku,
    Layout, MAX_RANK, MemorySpace, Minifloat, OpCategory, OperandName, OutputElement, Result, Scalar,
    Signature, SkuKey, broadcast_shapes, matmul_shape,
};

/// Runs the code in the README and the manual.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/guide.md")]
#[doc = include_str!("../docs/fusion.md")]
#[doc = include_str!("../docs/reductions.md")]
#[doc = include_str!("../docs/extending.md")]
#[doc = include_str!("../docs/ir.md")]
struct Manual;
