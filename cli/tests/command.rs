//! The command, as a user runs it.

use std::{
    fs,
    process::{Command, Output, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder to run in.
struct Shell(TempDir);

impl Shell {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_skudo"));
        command.args(line.split(' ')).current_dir(&self.0);
        command
    }

    #[track_caller]
    fn prints(&self, line: &str) -> String {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        assert!(status.success(), "{line}: {}", String::from_utf8_lossy(&stderr));
        String::from_utf8(stdout).unwrap().trim_end().to_owned()
    }

    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.prints(line)).unwrap()
    }

    #[track_caller]
    fn refuses(&self, line: &str, words: &[&str]) {
        assert_refusal(self.command(line).output().unwrap(), words);
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }
}

#[track_caller]
fn assert_refusal(Output { status, stderr, .. }: Output, words: &[&str]) {
    let message = String::from_utf8_lossy(&stderr);
    assert!(matches!(status.code(), Some(1 | 2)), "{status}: {message}");
    assert!(words.iter().all(|word| message.contains(word)), "{words:?} are not all in: {message}");
}

fn npy(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn safetensors(header: &Value, data: &[u8]) -> Vec<u8> {
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes()[..], header.as_bytes(), data].concat()
}

#[test]
fn the_coverage_page_is_what_list_prints() {
    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/coverage.txt")).unwrap();
    assert!(page.trim_end() == Shell::new().prints("list"), "run: skudo list > docs/coverage.txt");
}

#[test]
fn run_prints_what_it_can_read_back() {
    let shell = Shell::new();
    assert_eq!(shell.prints("run add [[1,2],[3,4]] [10,20] --dtype f32"), "[[11.0, 22.0],\n [13.0, 24.0]]");
    assert_eq!(
        shell.prints("run mul [[[1],[2]],[[3],[4]]] 1 --dtype u8"),
        "[[[1],\n  [2]],\n [[3],\n  [4]]]"
    );
    assert_eq!(shell.prints("run lt [1,nan,-inf] 2 --dtype bf16"), "[true, false, true]");
    assert_eq!(shell.prints("run add [] 1 --dtype i8"), "[]");
    assert_eq!(shell.prints("run lerp 0 [8] --weight -0.5 --dtype f64"), "[-4.0]");
}

#[test]
fn numbers_may_be_negative_or_need_all_64_bits() {
    let shell = Shell::new();
    assert_eq!(shell.prints("run maximum -inf -1e-05 --dtype f64"), "-1e-5");
    assert_eq!(shell.prints("run --dtype u64 sub 18446744073709551615 [1e3]"), "[18446744073709550615]");
    assert_eq!(shell.prints("run add [0] 9007199254740993.0 --dtype i64"), "[9007199254740993]");
}

#[test]
fn run_takes_casts_unary_ops_and_matmul() {
    let shell = Shell::new();
    assert_eq!(shell.prints("run cast [-1.9,300,nan] --dtype f32 --to i8"), "[-1, 127, 0]");
    assert_eq!(shell.prints("run bitwise_not -3 --dtype i16"), "2");
    assert_eq!(shell.prints("run exp -inf --dtype bf16"), "0.0");
    assert_eq!(shell.prints("run matmul [[1,2],[3,4]] [[100],[20]] --dtype u8"), "[[140],\n [124]]");
}

#[test]
fn an_expression_follows_the_usual_precedence() {
    let shell = Shell::new();
    for (arguments, want) in [
        ("a-b-c [10] 3 2", "[5]"),
        ("a-b*c/2 [10] 3 2", "[7]"),
        ("-(a+1)*-2 [10]", "[22]"),
        ("a+-128 [10]", "[-118]"),
        ("a*1e+1-1 [10]", "[99]"),
        ("maximum(a*b+c,0) [[1],[-2]] [3,4] -1", "[[2, 3],\n [0, 0]]"),
        ("where(gt(a,0),a,b) [5,-5] -1", "[5, -1]"),
        ("b/a 2 -9", "-4"),
    ] {
        assert_eq!(shell.prints(&format!("run {arguments} --dtype i8")), want, "{arguments}");
    }
    let spaced = shell.command("run --dtype i8").args([" abs ( a )\t- 1 ", "[-3]"]).output().unwrap();
    assert_eq!(spaced.stdout, b"[2]\n");
}

#[test]
fn an_expression_mixes_dtypes_through_casts() {
    let shell = Shell::new();
    shell.prints("run cast [1,2] --dtype u8 --to u8 -o u8.npy");
    assert_eq!(shell.prints("run f64(f16(a/7)) [1] --dtype f32"), "[0.142822265625]");
    assert_eq!(shell.prints("run f32(a)*b+c u8.npy [0.5] -inf --dtype f32"), "[-inf, -inf]");
    assert_eq!(shell.prints("run lerp(f32(a),9,b) u8.npy 0.5"), "[5.0, 5.5]");
    assert_eq!(
        shell.prints("run u64(a)+b u8.npy 18446744073709551613"),
        "[18446744073709551614, 18446744073709551615]"
    );
}

#[test]
fn a_bad_expression_is_refused_with_its_position() {
    let shell = Shell::new();
    for (expression, words) in [
        ("a+", &["character 3", "the end"][..]),
        ("(a+1", &["character 5", "`)`"]),
        ("a+1)", &["character 4", "`)`"]),
        ("a×2", &["character 2", "`×`"]),
        ("a*2x", &["character 3", "`2x`"]),
        ("a+c", &["character 3", "operand 3"]),
        ("a+plus(a,a)", &["character 3", "`plus`", "add", "where"]),
        ("abs(a;", &["character 6", "`;`"]),
        ("1+abs(a,a)", &["character 3", "abs takes 1"]),
        ("where(a,a)", &["character 1", "where takes 3"]),
        ("a*f32(a)", &["character 2", "u8 and f32"]),
        ("a+exp(a)", &["character 3", "exp does not take u8"]),
        ("a+256", &["character 2", "256"]),
        ("matmul(a,a)", &["character 1", "elementwise"]),
        ("f32(1)", &["operand a", "not use"]),
        (&format!("{}a", "(".repeat(5000)), &["character 258", "256 deep"]),
        (&format!("0{}a", "-".repeat(5000)), &["256 deep"]),
        (&format!("a{}", "+a".repeat(300)), &["character 514", "256 steps"]),
        (&format!("a{}", "+a".repeat(9000)), &["16384 bytes"]),
    ] {
        shell.refuses(&format!("run {expression} [1] --dtype u8"), words);
    }
}

#[test]
fn grad_prints_or_writes_both_gradients() {
    let shell = Shell::new();
    let product = "grad mul [[1],[2]] [3,4] [[1,1],[1,-1]] --dtype f32";
    assert_eq!(shell.prints(product), "da:\n[[7.0],\n [-1.0]]\ndb:\n[3.0, -1.0]");
    shell.prints(&format!("{product} -o g.safetensors"));
    assert_eq!(shell.prints("run a*b g.safetensors:da g.safetensors:db"), "[[21.0, -7.0],\n [-3.0, 1.0]]");
    assert_eq!(shell.prints("grad lerp [1,2] -3 [4,8] --weight 0.25 --skip da --dtype f16"), "db:\n3.0");
    assert_eq!(shell.prints("grad log [4] [2] --dtype f64"), "da:\n[0.5]");
    shell.refuses(&format!("{product} -o g.npy"), &[".safetensors"]);
    shell.refuses("grad mul [1,2] [3] [1] --dtype f32", &["dy", "[2]", "[1]"]);
    shell.refuses("grad mul [1] [3] 1 --dtype f32", &["dy must be a tensor"]);
    shell.refuses("grad mul [1] [3] --dtype f32", &["(a, b, dy)", "got 2"]);
    shell.refuses("grad lt [1] [3] [1] --dtype f32", &["lt has no gradient"]);
}

#[test]
fn results_come_back_from_both_formats() {
    let shell = Shell::new();
    for dtype in ["f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "bool"] {
        for file in ["x.npy", "x.safetensors"].into_iter().filter(|&file| (dtype, file) != ("bf16", "x.npy"))
        {
            let op = if dtype == "bool" { "logical_or" } else { "add" };
            shell.prints(&format!("run {op} [[0,1,1]] 0 --dtype {dtype} -o {file}"));
            assert_eq!(shell.prints(&format!("run eq {file} 1 --dtype {dtype}")), "[[false, true, true]]");
        }
    }
    shell.refuses("run add [1] 1 --dtype bf16 -o y.npy", &["bf16", ".safetensors"]);
    assert_eq!(fs::read_dir(&shell.0).unwrap().count(), 2, "a refused write leaves no draft behind");
}

#[test]
fn npy_files_may_be_column_major_big_endian_or_of_rank_zero() {
    let shell = Shell::new();
    shell.write("f.npy", &npy("|u1", "True", "(2, 3)", &[1, 4, 2, 5, 3, 6]));
    shell.write("big.npy", &npy(">i2", "False", "()", &[1, 2]));
    assert_eq!(shell.prints("run add f.npy 0"), "[[1, 2, 3],\n [4, 5, 6]]");
    assert_eq!(shell.prints("run add big.npy 0"), "258");
}

#[test]
fn a_tensor_is_chosen_by_name() {
    let shell = Shell::new();
    let tensor = |start: usize| json!({ "dtype": "U8", "shape": [1], "data_offsets": [start, start + 1] });
    shell.write("m.safetensors", &safetensors(&json!({ "w": tensor(0), "layer:0": tensor(1) }), &[3, 4]));
    assert_eq!(shell.prints("run mul m.safetensors:w m.safetensors:layer:0"), "[12]");
    shell.refuses("run add m.safetensors 1", &["FILE:NAME", "layer:0, w"]);
    shell.refuses("run add m.safetensors:bias 1", &["`bias`", "layer:0, w"]);
}

#[test]
fn a_damaged_file_is_named_with_its_fault() {
    let shell = Shell::new();
    let tensor = json!({ "x": { "dtype": "F32", "shape": [2], "data_offsets": [0, 8] } });
    for (name, bytes, cause) in [
        ("short.npy", npy("<f4", "False", "(3,)", &[0; 8]), "12 bytes"),
        ("vast.npy", npy("<f4", "False", "(1000000000000,)", &[]), "cut short"),
        ("header.npy", npy("<f4", "False", "(3,)", &[])[..20].to_vec(), "header"),
        ("complex.npy", npy("<c8", "False", "(1,)", &[0; 8]), "<c8"),
        ("deep.npy", npy("|u1", "False", "(1,1,1,1,1,1,1,1,1)", &[0]), "rank 9"),
        ("text.npy", b"1,2,3\n4,5,6\n".to_vec(), "numpy.save"),
        ("empty.npy", Vec::new(), "numpy.save"),
        ("short.safetensors", safetensors(&tensor, &[0; 4]), "cut short"),
        ("none.safetensors", safetensors(&json!({}), &[]), "no tensor"),
    ] {
        shell.write(name, &bytes);
        shell.refuses(&format!("run add {name} 1"), &[name, cause]);
    }
    shell.refuses("run add missing.npy 1", &["missing.npy"]);
}

#[test]
fn a_refusal_leaves_the_output_as_it_was() {
    let shell = Shell::new();
    shell.prints("run add [1] 1 --dtype f32 -o f32.npy");
    shell.prints("run add [1] 1 --dtype f64 -o f64.npy");
    shell.write("out.npy", b"precious");
    for (arguments, words) in [
        ("add f32.npy f64.npy", &["f32", "f64"][..]),
        ("add f32.npy 1 --dtype i8", &["i8", "f32"]),
        ("add [1,2] [1,2,3] --dtype u8", &["[2]", "[3]"]),
        ("add [1] 256 --dtype u8", &["256"]),
        ("add [1] 1", &["--dtype"]),
        ("add [[1],[2,3]] 1 --dtype u8", &["one shape"]),
        ("add [1,2 1 --dtype u8", &["bracket"]),
        ("add [[[[[[[[[1]]]]]]]]] 1 --dtype u8", &["8 deep"]),
        ("add x.csv 1", &["x.csv", ".npy"]),
        ("plus f32.npy 1", &["plus", "add"]),
        ("bitwise_or f32.npy 1", &["f32", "i32"]),
        ("add f32.npy", &["(a, b)", "got 1"]),
        ("exp f32.npy 1", &["(a)", "got 2"]),
        ("cast f32.npy", &["--to"]),
        ("exp f32.npy --to f16", &["only cast"]),
        ("exp f32.npy --skip da", &["only a gradient"]),
        ("matmul [[1,2]] [[1,2]] --dtype u8", &["[1, 2]", "inner"]),
        ("matmul [[1]] 2 --dtype u8", &["2 axes"]),
        ("a+b [1,2] [1,2,3] --dtype u8", &["[2]", "[3]"]),
        ("a+b [1] 256 --dtype u8", &["256"]),
        ("lerp f32.npy 1", &["--weight"]),
        ("add f32.npy 1 --device cuda:999", &["cuda:999"]),
    ] {
        shell.refuses(&format!("run {arguments} -o out.npy"), words);
    }
    assert_eq!(shell.read("out.npy"), b"precious");
}

#[test]
fn list_filters_and_describes_skus() {
    let shell = Shell::new();
    let eq = json!({
        "category": "BinaryElementwise", "op": "eq", "opcode": 0, "dtype": "f32", "output": "bool",
        "device": "cpu", "max_ulp": 0, "may_flush": false,
    });
    assert_eq!(shell.json("list --op eq --dtype f32 --json"), json!([eq]));
    assert_eq!(shell.json("list --json").as_array().unwrap().len(), skudo::Device::cpu().skus().len());
    let grid = shell.prints("list --op hypot");
    assert_eq!(grid.lines().nth(1).unwrap().split_whitespace().collect::<String>(), "hypot1111...........");
    assert_eq!(shell.json("list --op cast --json").as_array().unwrap().len(), 15 * 15);
    let grids = shell.prints("list");
    for start in ["UnaryElementwise ", "Cast ", "  to bf16 ", "  matmul ", "  pow_grad "] {
        assert!(grids.lines().any(|line| line.starts_with(start)), "no line starts with `{start}`");
    }
    shell.refuses("list --op plus", &["plus", "add"]);
}

#[test]
fn devices_obeys_the_settings_and_explains_absences() {
    let shell = Shell::new();
    let devices = shell.json("devices --json");
    assert_eq!(devices[0]["device"], "cpu");
    assert!(
        devices.as_array().unwrap().iter().all(|row| row["available"] == true || row["reason"].is_string())
    );

    let with = |name, value| shell.command("devices").env(name, value).output().unwrap();
    assert!(String::from_utf8_lossy(&with("SKUDO_ISA", "baseline").stdout).contains("baseline"));
    let cores = std::thread::available_parallelism().unwrap();
    for (asked, used) in [("1", ", 1 thread".to_owned()), ("100000", format!(", {cores} thread"))] {
        assert!(String::from_utf8_lossy(&with("SKUDO_THREADS", asked).stdout).contains(&used));
    }
    assert_refusal(with("SKUDO_ISA", "avx3"), &["SKUDO_ISA", "avx3", "avx2"]);
    assert_refusal(with("SKUDO_THREADS", "0"), &["SKUDO_THREADS"]);
}

#[test]
fn explain_names_each_loop_shape() {
    let shell = Shell::new();
    for (operands, shape) in [
        ("f32:8x1024 f32:8x1024", "contiguous;"),
        ("f32:1024 -2", "contiguous, scalar b"),
        ("f32:1024x768 f32:768", "rows, row broadcast b"),
        ("f32:1024x768 f32:1024x1", "rows, column broadcast b"),
        ("f32:262144x3 f32:3", "short rows, row broadcast b"),
        ("f32:2048x2048:T f32:2048x2048", "rows, transposed a"),
    ] {
        let text = shell.prints(&format!("explain add {operands}"));
        assert!(text.contains(&format!("loop  {shape}")), "{text}");
    }
    assert!(shell.prints("explain hypot f16:4 1 --source").contains("Sqrt("));
    shell.refuses("explain add f32:4:T 1", &[":T"]);
    shell.refuses("bench add f32:4x 4y", &["DTYPE:SHAPE"]);
}

#[test]
fn explain_and_bench_take_every_kind_of_plan() {
    let shell = Shell::new();
    for (arguments, sku) in [
        ("cast f32:8x9:T --to bf16", "cast f32 -> bf16"),
        ("sqrt f64:9", "sqrt f64"),
        ("matmul i32:2x5x7 i32:3x7:T", "matmul i32"),
        ("maximum(a*b+c,0) f16:8x9 -1e-05 f16:9", "region of 3 steps"),
        ("add_grad f32:8x9 f32:9 f32:8x9 --skip da", "add_grad f32"),
    ] {
        for command in ["explain", "bench"] {
            let text = shell.prints(&format!("{command} {arguments} --device cpu"));
            assert!(text.lines().next().unwrap().contains(sku), "{text}");
        }
    }
    assert_eq!(shell.json("bench a*a f32:4 --json")["op"], "a*a");
    let source = |number| shell.prints(&format!("explain a*{number}+b f32:4 {number} --source"));
    assert_eq!(source("1.25"), source("77"), "no number is part of a kernel");
}

#[test]
fn bench_reports_a_time_and_check_passes() {
    let shell = Shell::new();
    let report = shell.json("bench bitwise_left_shift u8:4x64 u8:64 --json");
    let [least, median, most] = ["min_ns", "ns", "max_ns"].map(|key| report[key].as_f64().unwrap());
    assert!(0.0 < least && least <= median && median <= most, "{report}");
    assert!(shell.prints("check --samples 100").contains("agree with the reference"));
}

#[test]
fn a_closed_pipe_ends_the_command_quietly() {
    let mut child = Shell::new()
        .command("list --json")
        .current_dir(".")
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn typed_digits_are_rounded_once_wherever_they_stand() {
    let shell = Shell::new();
    for (line, want) in [
        // The f64 nearest to each of these lies halfway between two values of the dtype.
        ("run abs [7.038531e-26] --dtype f32", "[7.038531e-26]"),
        ("run add [0] 7.038531e-26 --dtype f32", "[7.038531e-26]"),
        ("run a+b-7.038531e-26*2 [0] 7.038531e-26 --dtype f32", "[-7.038531e-26]"),
        ("run lerp [0] [1] --weight 7.038531e-26 --dtype f32", "[7.038531e-26]"),
        ("run abs [1.00048828125000000001,1.00146484374999999999] --dtype f16", "[1.0009766, 1.0009766]"),
        ("run add [0] 7.038531e-26 --dtype f64", "[7.038531e-26]"),
        ("run a+0.1 [0] --dtype f64", "[0.1]"),
        ("run neg [1e-999999999,-0.0,0e999999999] --dtype f32", "[-0.0, 0.0, -0.0]"),
        ("run add [0] 1e15 --dtype i64", "[1000000000000000]"),
        ("run a+1.8446744073709551615e19 [0] --dtype u64", "[18446744073709551615]"),
        ("run lt [0,1] 1e-400 --dtype u8", "[true, false]"),
        ("run ge(a,1.00000000000000000001) [1,2] --dtype i32", "[false, true]"),
    ] {
        assert_eq!(shell.prints(line), want, "{line}");
    }
    for number in ["1.00000000000000000001", "9007199254740992.5", "1e19", "1e-400", "1e60"] {
        shell.refuses(&format!("run add [0] {number} --dtype i64"), &["i64 cannot hold"]);
    }
}

#[test]
fn a_machine_with_no_desktop_gets_no_warning() {
    let shell = Shell::new();
    let output = shell.command("devices").env_remove("XDG_RUNTIME_DIR").output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
}
