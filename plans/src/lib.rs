//! Plans, tensors and views: the safe layer over any backend. Programs import these from the `skudo` crate.
//!
//! A view is checked against its memory when it is made, and a plan's layouts against each other when it is
//! selected. So a run only has to see that its views have the planned layouts.

mod operand;
mod plan;
mod tensor;

pub use operand::{DynOperand, DynOutput, InPlace, Operand, Output};
pub use plan::{BinaryCmpPlan, BinaryPlan, DynPlan};
pub use tensor::{DynTensor, DynTensorMut, DynTensorRef, Tensor, TensorMut, TensorRef};
