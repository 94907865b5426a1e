//! The words that every other skudo crate shares: dtypes, layouts, the iteration space, SKUs and errors. Programs
//! import these from the `skudo` crate.

#[cfg(target_endian = "big")]
compile_error!("skudo needs a little-endian machine");

mod axes;
mod device_id;
mod dtype;
mod error;
pub mod fallible;
mod float_mode;
mod layout;
pub mod limits;
mod matmul;
mod parse;
pub mod recent;
mod scalar;
mod sku;
mod space;

pub use axes::Axes;
pub use device_id::{DeviceId, DeviceKind, MemorySpace};
pub use dtype::{DType, Element, Minifloat, OutputElement, encode};
pub use error::{Error, OperandName, Result, expect_count, unknown_name};
pub use float_mode::DefaultFloatMode;
pub use float8::{F8E4M3, F8E5M2};
#[doc(hidden)]
pub use half;
pub use layout::{AnyLayout, DynLayout, Layout, edit, restride, transposed};
pub use limits::MAX_RANK;
pub use matmul::{MatmulAxis, MatmulSpace, OUT, matmul_shape};
pub use parse::check_ordinal;
pub use scalar::{Bool, Scalar};
pub use sku::{KernelSku, OpCategory, Signature, SkuKey};
pub use space::{Axis, IterationSpace, broadcast_shapes, operand_name};
