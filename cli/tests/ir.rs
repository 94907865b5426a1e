//! `skudo ir`, as a user runs it.

use std::{fs, process::Command};

use safetensors::{Dtype, SafeTensors, tensor::TensorView};
use serde_json::{Value, json};
use tempfile::TempDir;

fn tensor(id: u64, dims: &[usize], status: &str, dtype: &str) -> Value {
    json!({"id": {"value": id}, "shape": {"dims": dims}, "status": status, "dtype": dtype})
}

/// `4 = (1 ^ 15) @ 2`, and `5` is that as a float.
fn program() -> Value {
    let bytes = |id, dims, status| tensor(id, dims, status, "U8");
    json!([
        {"BitwiseXorScalar": {"lhs": bytes(1, &[2, 2], "ReadWrite"), "rhs": {"UInt": 15}, "out": bytes(3, &[2, 2], "NotInit")}},
        {"Matmul": {"lhs": bytes(3, &[2, 2], "ReadWrite"), "rhs": bytes(2, &[2, 1], "ReadOnly"), "out": bytes(4, &[2, 1], "NotInit")}},
        {"IntoFloat": {"input": bytes(4, &[2, 1], "ReadOnly"), "out": tensor(5, &[2, 1], "NotInit", "F32")}},
    ])
}

type Named = (String, Dtype, Vec<usize>, Vec<u8>);

fn named(name: &str, dtype: Dtype, shape: &[usize], bytes: &[u8]) -> Named {
    (name.to_owned(), dtype, shape.to_vec(), bytes.to_vec())
}

fn inputs() -> Vec<Named> {
    vec![named("1", Dtype::U8, &[2, 2], &[14, 13, 12, 11]), named("2", Dtype::U8, &[2, 1], &[10, 100])]
}

fn outputs() -> Vec<Named> {
    let floats = [210f32, 174.0].map(f32::to_le_bytes).concat();
    vec![named("4", Dtype::U8, &[2, 1], &[210, 174]), named("5", Dtype::F32, &[2, 1], &floats)]
}

/// What the command wrote, or its message once it is seen to have written nothing.
fn run(program: &str, inputs: &[Named]) -> Result<Vec<Named>, String> {
    let folder = TempDir::new().unwrap();
    let views = inputs
        .iter()
        .map(|(name, dtype, shape, bytes)| (name, TensorView::new(*dtype, shape.clone(), bytes).unwrap()));
    fs::write(folder.path().join("in.safetensors"), safetensors::serialize(views, None).unwrap()).unwrap();
    fs::write(folder.path().join("program.json"), program).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_skudo"));
    command.args(["ir", "program.json", "in.safetensors", "-o", "out.safetensors"]).current_dir(&folder);
    let finished = command.output().unwrap();
    let written = fs::read(folder.path().join("out.safetensors"));
    if !finished.status.success() {
        assert_eq!((finished.status.code(), written.is_ok()), (Some(1), false));
        return Err(String::from_utf8(finished.stderr).unwrap());
    }
    let written = written.unwrap();
    let tensors = SafeTensors::deserialize(&written).unwrap().tensors();
    let mut outputs: Vec<_> =
        tensors.iter().map(|(name, view)| named(name, view.dtype(), view.shape(), view.data())).collect();
    outputs.sort();
    Ok(outputs)
}

#[track_caller]
fn assert_refused(program: &str, inputs: &[Named], words: &str) {
    let message = run(program, inputs).unwrap_err();
    assert!(message.contains(words), "`{words}` is not in: {message}");
}

#[test]
fn every_result_without_a_last_use_is_written_under_its_id() {
    assert_eq!(run(&program().to_string(), &inputs()), Ok(outputs()));
}

#[test]
fn a_program_that_an_editor_saved_reads_the_same() {
    let saved = format!("\u{feff}{:#}\n", program()).replace('\n', "\r\n");
    assert_eq!(run(&saved, &inputs()), Ok(outputs()));
}

#[test]
fn spare_inputs_are_ignored_and_an_empty_program_writes_no_tensor() {
    let spare = [inputs(), vec![named("99", Dtype::I16, &[1], &[0, 0])]].concat();
    assert_eq!(run(&program().to_string(), &spare), Ok(outputs()));
    assert_eq!(run("[]", &spare), Ok(vec![]));
}

#[test]
fn inputs_that_disagree_with_the_program_are_refused() {
    let program = program().to_string();
    let with = |second| [inputs().remove(0), second];
    assert_refused(&program, &inputs()[..1], "operation 1, Matmul: tensor 2 is neither an input");
    assert_refused(&program, &with(named("weights", Dtype::U8, &[2, 1], &[1, 2])), "named `weights`");
    assert_refused(&program, &with(named("01", Dtype::U8, &[2, 1], &[1, 2])), "tensor 1 is given twice");
    assert_refused(
        &program,
        &with(named("2", Dtype::I8, &[2, 1], &[1, 2])),
        "operation 1, Matmul: tensor 2 is declared as u8, but its data has i8",
    );
    assert_refused(
        &program,
        &with(named("2", Dtype::U8, &[2], &[1, 2])),
        "operation 1, Matmul: tensor 2 is declared with shape [2, 1], but its data has shape [2]",
    );
}

#[test]
fn a_bad_program_is_refused_by_position() {
    let text = program().to_string();
    assert_refused(&text[..text.len() - 9], &inputs(), "cannot read program.json: operation 2: EOF");
    assert_refused(&text.replace("Matmul", "Sort"), &inputs(), "operation 1: unknown variant `Sort`");
    assert_refused(&text.replace("15", "256"), &inputs(), "operation 0, BitwiseXorScalar: u8 cannot hold");
}
