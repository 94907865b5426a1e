//! `select` does everything that depends only on the graph and the layouts, and `run` checks and launches. There is one
//! [`Plan`]. The others are thin fronts, which give it a fixed count of operands, and types.

mod batch;
mod binding;
mod cache;
mod gradient;
mod reduce;
mod run;
mod select;
pub mod spec;
mod stages;
#[macro_use]
mod front;
mod typed;
mod untyped;

pub use batch::BatchPlan;
pub use cache::PlanCache;
pub use gradient::Gradient;
pub use reduce::{DynReducePlan, ReducePlan};
pub use run::{Plan, RegionPlan};
pub use select::{Plannable, kernel_for};
pub use typed::{
    BinaryCmpPlan, BinaryPlan, BinaryPlanOp, CastPlan, GradientPlan, MatmulPlan, UnaryPlan, WideMatmulPlan,
};
pub use untyped::{DynGradientPlan, DynMatmulPlan, DynPlan};
