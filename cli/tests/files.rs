//! Tensor files under hard use. `scripts/real_files.py` does the same with the real writers' files.

use std::{
    fs,
    path::Path,
    process::{Command, Output},
};

use safetensors::SafeTensors;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Runs `skudo run ARGUMENTS`, on Unix after the shell's `limits`.
fn run(folder: &TempDir, limits: &str, arguments: &[&str]) -> Output {
    let skudo = env!("CARGO_BIN_EXE_skudo");
    let mut command = Command::new(if cfg!(unix) { "sh" } else { skudo });
    if cfg!(unix) {
        command.args(["-ec", &format!("{limits}\nexec \"$@\""), "sh", skudo]);
    }
    command.arg("run").args(arguments).current_dir(folder).output().unwrap()
}

#[track_caller]
fn prints(folder: &TempDir, arguments: &[&str]) -> String {
    let Output { status, stdout, stderr } = run(folder, "", arguments);
    assert!(status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8_lossy(&stdout).split_whitespace().collect()
}

#[track_caller]
fn assert_refusal(Output { status, stderr, .. }: Output, cause: &str) {
    let message = String::from_utf8_lossy(&stderr);
    assert!(status.code() == Some(1) && message.contains(cause), "{status}, with no `{cause}` in: {message}");
}

fn folder_with(name: &str, bytes: &[u8]) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join(name), bytes).unwrap();
    folder
}

fn npy_with_header(version: u8, header: &str, data: &[u8]) -> Vec<u8> {
    let width = if version == 1 { 2 } else { 4 };
    let len = (8 + width + header.len() + 1).next_multiple_of(64) - 8 - width;
    let padded = format!("{header}{}\n", " ".repeat(len - 1 - header.len()));
    [&b"\x93NUMPY"[..], &[version, 0], &len.to_le_bytes()[..width], padded.as_bytes(), data].concat()
}

fn npy(descr: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    npy_with_header(1, &format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}, }}"), data)
}

fn safetensors(header: &Value, data: &[u8]) -> Vec<u8> {
    let header = header.to_string();
    [&(header.len() as u64).to_le_bytes()[..], header.as_bytes(), data].concat()
}

fn one_tensor(dtype: &str, shape: &[u64], bytes: u64) -> Value {
    json!({ "x": { "dtype": dtype, "shape": shape, "data_offsets": [0, bytes] } })
}

#[test]
fn every_npy_version_is_read_in_fortran_order_and_big_endian_at_each_width() {
    for (version, width) in [(1, 2), (2, 4), (3, 8)] {
        let header = format!("{{'descr': '>u{width}', 'fortran_order': True, 'shape': (2, 1, 3), }}");
        let data = [1u64, 4, 2, 5, 3, 600].map(|x| x.to_be_bytes()[8 - width..].to_vec()).concat();
        let folder = folder_with("x.npy", &npy_with_header(version, &header, &data));
        assert_eq!(prints(&folder, &["add", "x.npy", "0"]), "[[[1,2,3]],[[4,5,600]]]");
    }
}

#[test]
fn a_shape_that_python_2_wrote_is_read() {
    let folder = folder_with("x.npy", &npy("'|u1'", "(2L, 1L)", b"1L"));
    assert_eq!(prints(&folder, &["add", "x.npy", "0"]), "[[49],[76]]");
}

#[test]
fn a_mistyped_name_gets_the_nearest_and_an_index_names_the_shard() {
    let names = (0..30).map(|layer| format!("layers.{layer}.norm.weight"));
    let empty = json!({ "dtype": "U8", "shape": [0], "data_offsets": [0, 0] });
    let folder = folder_with(
        "m.safetensors",
        &safetensors(&names.clone().map(|name| (name, empty.clone())).collect(), &[]),
    );
    let shards: Value =
        names.enumerate().map(|(layer, name)| (name, format!("m-{layer}.safetensors"))).collect();
    fs::write(folder.path().join("m.safetensors.index.json"), json!({ "weight_map": shards }).to_string())
        .unwrap();
    for (operand, answer) in [
        ("m.safetensors:layers.27.norm.wieght", "did you mean `layers.27.norm.weight`?"),
        ("m.safetensors:bias", "only layers.0.norm.weight, "),
        ("m.safetensors.index.json:layer.9.norm.weight", "did you mean `layers.9.norm.weight`?"),
        ("m.safetensors.index.json:layers.9.norm.weight", "give m-9.safetensors:layers.9.norm.weight"),
        ("m.safetensors.index.json", "choose one as FILE:NAME"),
    ] {
        assert_refusal(run(&folder, "", &["abs", operand]), answer);
    }
}

#[test]
fn empty_and_rank_zero_tensors_keep_their_shape_through_both_formats() {
    for (text, shape, data) in [("(2, 0, 3)", &[2, 0, 3][..], &[][..]), ("()", &[], &[7, 0])] {
        let folder = folder_with("x.npy", &npy("'<i2'", text, data));
        for [from, to] in [["x.npy", "y.safetensors"], ["y.safetensors", "z.npy"], ["z.npy", "y.safetensors"]]
        {
            prints(&folder, &["add", from, "0", "-o", to]);
        }
        let written = fs::read(folder.path().join("y.safetensors")).unwrap();
        let tensor = SafeTensors::deserialize(&written).unwrap().tensor("out").unwrap();
        assert_eq!((tensor.shape(), tensor.data()), (shape, data));
    }
}

#[test]
fn a_tensor_is_found_beside_metadata_and_unsupported_tensors_at_any_alignment() {
    for padding in 0..4 {
        let header = json!({
            "__metadata__": { "format": "pt", "note": " ".repeat(padding) },
            "scale": { "dtype": "F8_E8M0", "shape": [1], "data_offsets": [0, 1] },
            "w": { "dtype": "F32", "shape": [1], "data_offsets": [1, 5] },
        });
        let folder = folder_with("m.safetensors", &safetensors(&header, &[9, 0, 0, 0xc0, 0x3f]));
        assert_eq!(prints(&folder, &["mul", "m.safetensors:w", "2"]), "[3.0]");
        assert_refusal(run(&folder, "", &["mul", "m.safetensors:scale", "2"]), "F8_E8M0");
    }
}

#[test]
fn both_8_bit_floats_are_read_from_safetensors() {
    for (dtype, want) in [("F8_E4M3", "[1.0]"), ("F8_E5M2", "[0.5]")] {
        let header = json!({ "w": { "dtype": dtype, "shape": [1], "data_offsets": [0, 1] } });
        let folder = folder_with("m.safetensors", &safetensors(&header, &[0x38]));
        assert_eq!(prints(&folder, &["f32(a)", "m.safetensors"]), want);
    }
}

#[test]
fn what_cannot_be_read_is_named_in_little_time_and_memory() {
    let nested = format!("{}1{}", "(".repeat(40), ",)".repeat(40));
    for (name, bytes, cause) in [
        ("x.npy", npy("'|O'", "(1,)", b"\x80\x04"), "pickled"),
        ("x.npy", npy("'<c16'", "(1,)", &[0; 16]), "complex"),
        ("x.npy", npy("'<M8[ns]'", "(1,)", &[0; 8]), "dates"),
        ("x.npy", npy("'<U1'", "(1,)", &[0; 4]), "text"),
        ("x.npy", npy("'<f1'", "(1,)", &[0]), "8-bit floats"),
        ("x.npy", npy("'<V1'", "(1,)", &[0]), "8-bit floats"),
        ("x.npy", npy("'<f4'", "(1,,)", &[0; 4]), "numpy.save writes\n"),
        ("x.npy", npy("'<V2'", "(1,)", &[0; 2]), "bf16"),
        ("x.npy", npy("[('a', '<f4'), ('b', '<f4')]", "(1,)", &[0; 8]), "structured"),
        ("x.npy", npy("'<f4'", "(1000000, 1000000)", &[]), "4000000000000 bytes"),
        ("x.npy", npy("'<f4'", "(4294967296, 4294967296, 2)", &[]), "overflows"),
        ("x.npy", npy("'<f4'", "(-1,)", &[]), "negative"),
        ("x.npy", npy("'<f4'", &nested, &[]), "nested"),
        ("x.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{".to_vec(), "4294967295 bytes"),
        ("x.npy", b"PK\x03\x04".to_vec(), "numpy.savez"),
        ("x.npz", b"PK\x03\x04".to_vec(), "numpy.savez"),
        ("x.pt", b"PK\x03\x04".to_vec(), "pickle"),
        ("x.safetensors", b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9".to_vec(), "pickle"),
        ("x.safetensors", b"version https://git-lfs.github.com/spec/v1\n".to_vec(), "git lfs pull"),
        ("x.safetensors", safetensors(&one_tensor("C64", &[1], 8), &[0; 8]), "complex"),
        ("x.safetensors", safetensors(&one_tensor("U8", &[1 << 42], 1 << 42), &[]), "cut short"),
        ("x.safetensors", safetensors(&one_tensor("F32", &[3], 8), &[0; 8]), "damaged"),
        ("x.safetensors", [&[0xff; 8][..], b"{}"].concat(), "too large"),
    ] {
        let limits = if cfg!(target_os = "linux") { "ulimit -t 10; ulimit -v 500000" } else { "" };
        assert_refusal(run(&folder_with(name, &bytes), limits, &["add", name, "1"]), cause);
    }
}

#[test]
fn a_file_that_ends_anywhere_too_soon_is_refused_as_cut_short() {
    let files = [
        ("x.npy", npy("'<i2'", "(2,)", &[0; 4])),
        ("x.safetensors", safetensors(&one_tensor("I16", &[2], 4), &[0; 4])),
    ];
    for (name, bytes) in files {
        for len in (8..bytes.len()).rev().step_by(3) {
            assert_refusal(run(&folder_with(name, &bytes[..len]), "", &["add", name, "1"]), "cut short");
        }
    }
}

#[test]
fn an_operand_may_be_the_output() {
    let folder = folder_with("x.npy", &npy("'|u1'", "(2,)", &[2, 3]));
    prints(&folder, &["mul", "x.npy", "x.npy", "-o", "x.npy"]);
    assert_eq!(prints(&folder, &["add", "x.npy", "0"]), "[4,9]");
}

#[cfg(unix)]
#[test]
fn paths_may_hold_spaces_colons_and_brackets() {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("run 12:30")).unwrap();
    for path in ["run 12:30/a b.npy", "[1] é.NPY", "a.safetensors:b.npy", "run 12:30/c:d.safetensors"] {
        prints(&folder, &["add", "[1]", "1", "--dtype", "u8", "-o", path]);
        assert_eq!(prints(&folder, &["add", path, "1"]), "[3]");
    }
    assert_eq!(prints(&folder, &["add", "run 12:30/c:d.safetensors:out", "1"]), "[3]");
}

#[cfg(target_os = "linux")]
#[test]
fn a_write_that_fails_or_is_killed_leaves_the_old_output_and_no_draft() {
    for output in ["out.npy", "out.safetensors"] {
        let folder = folder_with("x.npy", &npy("'|u1'", "(100000,)", &[1; 100_000]));
        fs::write(folder.path().join(output), "precious").unwrap();
        let arguments = ["add", "x.npy", "1", "-o", output];
        assert_refusal(run(&folder, "ulimit -f 8; trap '' XFSZ", &arguments), "cannot write");
        let killed = run(&folder, "ulimit -f 8; ulimit -c 0", &arguments);
        assert_eq!(killed.status.code(), None, "the limit should end it by a signal");
        assert_eq!(fs::read(folder.path().join(output)).unwrap(), b"precious");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
    }
}

#[cfg(unix)]
#[test]
fn a_write_follows_a_link_keeps_permissions_and_replaces_only_a_regular_file() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = folder_with("real.npy", b"old");
    let at = |name: &str| Path::join(folder.path(), name);
    let write_to = |output| run(&folder, "", &["add", "[1]", "1", "--dtype", "u8", "-o", output]);
    fs::set_permissions(at("real.npy"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.npy", at("link.npy")).unwrap();
    assert!(write_to("link.npy").status.success());
    assert_eq!(prints(&folder, &["add", "real.npy", "0"]), "[2]");
    assert_eq!(fs::metadata(at("real.npy")).unwrap().permissions().mode() & 0o777, 0o640);

    symlink("absent.npy", at("dangling.npy")).unwrap();
    assert!(write_to("dangling.npy").status.success() && at("dangling.npy").is_symlink());
    assert_eq!(prints(&folder, &["add", "absent.npy", "0"]), "[2]");
    symlink("circle.npy", at("circle.npy")).unwrap();
    assert_refusal(write_to("circle.npy"), "in a circle");

    assert!(Command::new("mkfifo").arg(at("pipe.npy")).status().unwrap().success());
    assert_refusal(write_to("pipe.npy"), "not a regular file");
    assert_refusal(run(&folder, "", &["add", "pipe.npy", "1"]), "not a regular file");
    assert_refusal(write_to("missing/y.npy"), "no folder");
}
