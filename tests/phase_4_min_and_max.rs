//! The min and max family.

mod common;

use common::{assert_gives, phases};
use skudo::{BinaryKind::*, DType::*};

#[test]
fn every_sku_matches_the_reference() {
    phases::assert_matches_the_reference(phases::MIN_AND_MAX);
}

#[test]
fn a_nan_wins_or_loses_from_either_side() {
    for pair in [[f32::NAN, 1.0], [1.0, f32::NAN]] {
        for (op, want) in [(Minimum, f32::NAN), (Maximum, f32::NAN), (Fmin, 1.0), (Fmax, 1.0)] {
            assert_gives(op, F32, pair, want);
        }
    }
}

#[test]
fn minus_zero_is_less_than_zero() {
    for pair in [[0.0, -0.0], [-0.0, 0.0]] {
        for (op, want) in [(Minimum, -0.0), (Fmin, -0.0), (Maximum, 0.0), (Fmax, 0.0)] {
            assert_gives(op, BF16, pair, want);
        }
    }
}
