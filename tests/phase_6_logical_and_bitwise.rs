//! Logical ops, bitwise ops and shifts.

mod common;

use common::{Given, assert_gives, devices, phases, run};
use skudo::{BinaryKind::*, DType::*};

#[test]
fn every_sku_matches_the_reference() {
    phases::assert_matches_the_reference(phases::LOGICAL_AND_BITWISE);
}

#[test]
fn any_byte_but_zero_is_true() {
    let operands = [Given::Bits(&[1, 2, 128, 0]), Given::Bits(&[2, 255, 0, 0])];
    for device in devices() {
        for (op, want) in [(LogicalAnd, [1, 1, 0, 0]), (LogicalOr, [1, 1, 1, 0]), (LogicalXor, [0, 0, 1, 0])]
        {
            assert_eq!(run(&device, device.sku(op, Bool).unwrap(), operands, 0.0), want);
        }
    }
}

#[test]
fn a_count_out_of_range_shifts_everything_out() {
    for count in [32, 33, -1, i32::MIN] {
        assert_gives(BitwiseLeftShift, I32, [-5, count], 0);
        assert_gives(BitwiseRightShift, I32, [-5, count], -1);
        assert_gives(BitwiseRightShift, I32, [5, count], 0);
    }
    assert_gives(BitwiseRightShift, I8, [-128, 3], -16);
    assert_gives(BitwiseRightShift, U8, [128, 3], 16);
}
