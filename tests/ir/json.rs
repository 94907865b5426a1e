//! The stored form, and equality. `scripts/check-burn-ir` tries the same form on the real burn-ir.

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    mem::discriminant,
};

use serde_json::{Value, json};
use skudo::{DType, ir::*};

use super::recorder::{Outcome, Recorder};

fn comparison(rhs: ScalarIr) -> ScalarOpIr {
    let x = TensorIr::uninit(TensorId::new(u64::MAX), [2, 3], DType::BF16).last_use();
    ScalarOpIr::create_comparison(x, rhs, DTypeIr::Bool(BoolStore::U32), || TensorId::new(8))
}

#[test]
fn every_variant_comes_back_equal() -> Outcome {
    let program = Recorder::every_variant(DType::I16).program;
    assert_eq!(program.iter().map(discriminant).collect::<HashSet<_>>().len(), 13);
    assert_eq!(from_json(to_json(&program))?, program);
    Ok(())
}

#[test]
fn the_stored_form_is_burns() {
    let stored = json!({"BitwiseOrScalar": {
        "lhs": {"id": {"value": u64::MAX}, "shape": {"dims": [2, 3]}, "status": "ReadWrite", "dtype": "BF16"},
        "rhs": {"Int": -4},
        "out": {"id": {"value": 8}, "shape": {"dims": [2, 3]}, "status": "NotInit", "dtype": {"Bool": "U32"}},
    }});
    assert_eq!(json!(IntOperationIr::BitwiseOrScalar(comparison(ScalarIr::Int(-4)))), stored);
    let names = json!(["F16", "BF16", "F32", "F64", "I8", "I16", "I32", "I64", "U8", "U16", "U32", "U64", {"Bool": "Native"}, "F8E4M3", "F8E5M2"]);
    assert_eq!(json!(DType::ALL.map(DTypeIr::from)), names);
    assert_eq!(DType::ALL.map(|dtype| DTypeIr::from(dtype).stored()), DType::ALL);
}

#[test]
fn every_scalar_comes_back_with_its_bits() {
    let mut rng = fastrand::Rng::with_seed(5);
    let floats = (0..1000).map(|_| f64::from_bits(rng.u64(..))).filter(|float| float.is_finite());
    let others = [ScalarIr::Int(i64::MIN), ScalarIr::UInt(u64::MAX), ScalarIr::Bool(true)];
    for ir in floats.chain([-0.0]).map(ScalarIr::Float).chain(others).map(comparison) {
        assert_eq!(serde_json::from_str::<ScalarOpIr>(&serde_json::to_string(&ir).unwrap()).unwrap(), ir);
    }
}

#[test]
fn json_as_editors_save_it_reads_the_same() -> Outcome {
    let program = Recorder::every_variant(DType::U32).program;
    // A `Value` sorts its keys.
    let sorted: Value = json!(program);
    assert_ne!(sorted.to_string(), to_json(&program));
    let indented = format!("{sorted:#}\n");
    for text in [format!("\u{feff}{indented}"), indented.replace('\n', "\r\n"), indented.replace("  ", "\t")]
    {
        assert_eq!(from_json(text)?, program);
    }
    Ok(())
}

#[test]
fn hashes_are_equal_exactly_where_operations_are() {
    use ScalarIr::*;
    let scalars =
        [Float(0.0), Float(-0.0), Float(f64::NAN), Int(0), UInt(0), Bool(false), Int(-1), UInt(u64::MAX)];
    let state = RandomState::new();
    for (first, a) in scalars.map(comparison).iter().enumerate() {
        for (second, b) in scalars.map(comparison).iter().enumerate() {
            assert_eq!([a == b, state.hash_one(a) == state.hash_one(b)], [first == second; 2], "{a:?} {b:?}");
        }
    }
}

#[test]
fn broken_json_is_refused_with_the_operation_and_the_line() {
    let mut recorder = Recorder::every_variant(DType::I8);
    recorder.program.drain(..11);
    let text = serde_json::to_string_pretty(&recorder.program).unwrap();
    let cases = [
        (text.replace("Matmul", "Sort"), Some(1), "unknown variant `Sort`"),
        (text.replace("\"F32\"", r#"{"QFloat": {}}"#), Some(2), "unknown variant `QFloat`"),
        (text.replace("\"rhs\"", "\"other\""), Some(1), "missing field `rhs`"),
        (text.replacen('2', "-2", 1), Some(0), "invalid value: integer `-2`"),
        (text[..text.len() - 20].to_owned(), Some(2), "EOF"),
        ("[".repeat(100_000), Some(0), "expected value"),
        (format!("{text}]"), None, "trailing characters"),
        ("{}".to_owned(), None, "expected an array of IntOperationIr"),
        (String::new(), None, "EOF"),
    ];
    for (text, position, words) in cases {
        let error = from_json(text).unwrap_err();
        let message = error.to_string();
        assert!(
            error.position() == position && message.contains(words) && message.contains("line"),
            "{message}"
        );
    }
}
