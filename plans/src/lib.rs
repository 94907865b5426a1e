//! The safe layer over any backend: the registry, regions, plans, tensors and views. Programs import these from the
//! `skudo` crate, which exports [`api`].
//!
//! A view is checked against its memory when it is made, and a plan's layouts against each other when it is
//! selected. So a run only has to see that its views have the planned layouts.

mod axes;
mod layout_lists;
mod operand;
mod operand_lists;
pub mod plan;
pub mod region;
pub mod registry;
pub mod tensor;

pub use api::*;
pub use operand::Source;

/// What programs use. The rest serves skudo's other crates.
pub mod api {
    pub use crate::{
        axes::IntoAxes,
        layout_lists::{Layouts, TypedLayouts},
        operand::{AnyOperand, DynOperand, DynOutput, InPlace, InPlaceOf, Operand, Output},
        operand_lists::{Inputs, Outputs},
        plan::{
            BatchPlan, BinaryCmpPlan, BinaryPlan, BinaryPlanOp, CastPlan, DynGradientPlan, DynMatmulPlan,
            DynPlan, DynReducePlan, Gradient, GradientPlan, MatmulPlan, Plan, PlanCache, Plannable,
            ReducePlan, RegionPlan, UnaryPlan, WideMatmulPlan,
        },
        region::{IntoValue, RegionBuilder, Value},
        registry::{ElementwiseRegion, Parameter, register_region},
        tensor::{
            AnyDType, DynTensor, DynTensorMut, DynTensorRef, ElementKind, IntoShape, Owned, Tensor,
            TensorMut, TensorRef, View, ViewMut,
        },
    };
}
