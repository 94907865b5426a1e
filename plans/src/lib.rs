//! Plans, tensors and views: the safe layer over any backend. Programs import these from the `skudo` crate.
//!
//! A view is checked against its memory when it is made, and a plan's layouts against each other when it is
//! selected. So a run only has to see that its views have the planned layouts.

pub mod ir;
mod operand;
mod operand_lists;
mod plan;
mod tensor;

pub use operand::{AnyOperand, DynOperand, DynOutput, InPlace, InPlaceOf, Operand, Output};
pub use operand_lists::{Inputs, Outputs};
pub use plan::*;
pub use skudo_sku::matmul_shape;
pub use tensor::{DynTensor, DynTensorMut, DynTensorRef, Tensor, TensorMut, TensorRef};
