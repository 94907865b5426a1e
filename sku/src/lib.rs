//! The words that every other skudo crate shares: dtypes, layouts, SKUs and their registry, errors,
//! and the traits that a backend implements. Programs import these from the `skudo` crate.

#[cfg(target_endian = "big")]
compile_error!("skudo needs a little-endian machine");

pub mod backend;
mod device_id;
mod dtype;
mod element;
mod error;
pub mod fallible;
mod float_mode;
mod footprint;
pub mod graph;
mod layout;
mod matmul;
mod nest;
mod registry;
mod scalar;
mod sku;

pub use device_id::{DeviceId, DeviceKind, MemorySpace};
pub use dtype::DType;
pub use element::{Bool, Element};
pub use error::{Error, OperandName, Result};
pub use float_mode::DefaultFloatMode;
pub use layout::{Axes, DynLayout, Layout, MAX_RANK};
pub use matmul::{MatmulNest, matmul_shape};
pub use nest::{Axis, LoopNest, MAX_TENSORS, OUT, WideAxis, WideNest, broadcast_shapes};
pub use registry::{Registry, SkuIndex};
pub use scalar::Scalar;
pub use sku::{KernelSku, OpCategory, Signature, SkuKey};
