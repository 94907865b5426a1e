//! The formulas. `docs/numerics.md` says what each must return.
//!
//! Everything here is `#[inline(always)]`: code that is not inlined into its loop is compiled without
//! that loop's instruction set, and runs several times slower.

/// [`Lanes::branch`](skudo_graph::primitives::Lanes::branch), with its closure inlined.
macro_rules! branch {
    ($value:expr, $mask:expr, $other:expr) => {
        $value.branch(
            $mask,
            #[inline(always)]
            || $other,
        )
    };
}

/// [`Lanes::slow_path`](skudo_graph::primitives::Lanes::slow_path), with its closure inlined.
macro_rules! slow_path {
    ($value:expr, $mask:expr, $fix:expr) => {
        $value.slow_path(
            $mask,
            #[inline(always)]
            || $fix,
        )
    };
}

/// [`Lanes::repeat`](skudo_graph::primitives::Lanes::repeat), with its closures inlined.
macro_rules! repeat {
    ([$($state:ident),+], $cap:expr, $unfinished:expr, $step:expr) => {
        skudo_graph::primitives::Lanes::repeat(
            [$($state),+],
            $cap,
            #[allow(unused_variables, reason = "a condition need not read the whole state")]
            #[inline(always)]
            |[$($state),+]| $unfinished,
            #[inline(always)]
            |[$($state),+]| $step,
        )
    };
}

mod activations;
mod angles;
mod arithmetic;
mod bitwise;
mod coefficients;
mod compare;
mod derivatives;
mod error_function;
mod exponential;
mod extremes;
mod float_division;
mod float_parts;
mod hyperbolic;
mod hypot;
mod int_division;
mod int_pow;
mod logarithm;
mod pow;
mod representation;
mod scaled;
mod trigonometry;
mod whole_numbers;

pub use self::{
    activations::*, angles::*, arithmetic::*, bitwise::*, compare::*, derivatives::*, error_function::*,
    exponential::*, extremes::*, float_division::*, float_parts::is_nan, hyperbolic::*, hypot::*,
    int_division::*, int_pow::*, logarithm::*, pow::*, representation::*, trigonometry::*, whole_numbers::*,
};
