//! `select` does everything that depends only on the op and the layouts. `run` checks and launches.

mod batch;
mod binding;
mod gradient;
mod launch;
mod matmul;
pub(crate) mod port;
mod region;
pub(crate) mod select;
mod typed;
mod typed_gradient;
mod unary;
mod untyped;

pub use batch::BatchPlan;
pub use gradient::{DynGradientPlan, Gradient};
pub use matmul::{DynMatmulPlan, MatmulPlan};
pub use region::RegionPlan;
pub use typed::{BinaryCmpPlan, BinaryPlan, BinaryPlanOp};
pub use typed_gradient::GradientPlan;
pub use unary::{CastPlan, UnaryPlan};
pub use untyped::DynPlan;
