//! The command, on drivers that are absent, old or without a GPU.

use std::{env, path::Path, process::Command};

const ADD: &str = "run add [1,2] 1 --dtype u8";

/// Runs under one setting, and returns the exit status and all that was printed.
fn skudo(arguments: &str, (name, value): (&str, &str)) -> (Option<i32>, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_skudo"))
        .args(arguments.split(' '))
        .env(name, value)
        .output()
        .unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

/// One of the folders that `scripts/simulated-gpus` prepares.
fn folder(variable: &str) -> Option<String> {
    let found = env::var(variable).ok();
    if found.is_none() {
        assert!(env::var_os("CI").is_none(), "CI needs scripts/simulated-gpus");
        eprintln!("skipping a test that needs scripts/simulated-gpus");
    }
    found
}

/// Such a machine cannot show a driver's absence.
fn has_a_real_driver() -> bool {
    ["/proc/driver/nvidia", "/dev/kfd", "/opt/rocm"].iter().any(|sign| Path::new(sign).exists())
}

#[test]
fn an_unusable_driver_is_explained_and_the_cpu_still_works() {
    let Some(ancient) = folder("SKUDO_SIMULATED_ANCIENT_DRIVER") else { return };
    let mut cases = vec![
        ("cuda", ("SKUDO_SIMULATED_DEVICES", "0"), "CUDA_ERROR_NO_DEVICE"),
        ("cuda", ("SKUDO_SIMULATED_DRIVER_VERSION", "11010"), "too old: it supports CUDA 11.1"),
        ("cuda", ("SKUDO_SIMULATED_SM", "37"), "needs sm_50"),
        ("cuda", ("LD_LIBRARY_PATH", &ancient), "too old: it supports CUDA 9.0"),
        ("hip", ("SKUDO_SIMULATED_DEVICES", "0"), "hipErrorNoDevice"),
        ("hip", ("LD_LIBRARY_PATH", &ancient), "needs ROCm 6"),
    ];
    if !has_a_real_driver() {
        cases.push(("cuda", ("LD_LIBRARY_PATH", ""), "driver is not installed"));
        cases.push(("hip", ("LD_LIBRARY_PATH", ""), "HIP runtime is not installed"));
    }
    for (device, setting, cause) in cases {
        let (status, message) = skudo(&format!("{ADD} --device {device}"), setting);
        assert!(status == Some(1) && message.contains(cause), "{setting:?}: {message}");
        let (status, listing) = skudo("devices", setting);
        assert!(status == Some(0) && listing.contains(cause), "{setting:?}: {listing}");
        assert_eq!(skudo(ADD, setting), (Some(0), "[2, 3]\n".into()));
    }
}

#[test]
fn gpus_are_numbered_and_the_oldest_driver_serves() {
    let Some(_) = folder("SKUDO_SIMULATED") else { return };
    for kind in ["cuda", "hip"] {
        let second = format!("{ADD} --device {kind}:1");
        assert_eq!(skudo(&second, ("SKUDO_SIMULATED_DRIVER_VERSION", "11020")), (Some(0), "[2, 3]\n".into()));
        assert!(skudo(&second, ("SKUDO_SIMULATED_DEVICES", "1")).1.contains("has 1 GPU"));
        let listing = skudo("devices", ("SKUDO_SIMULATED_DEVICES", "3")).1;
        assert!(
            listing.lines().any(|line| line.starts_with(&format!("{kind}:2")) && line.contains("Simulated"))
        );
    }
}

#[test]
fn a_stub_on_the_library_path_does_not_hide_the_driver() {
    let Some(stubs) = folder("SKUDO_SIMULATED_STUBS") else { return };
    let path = format!("{stubs}:{}", env::var("LD_LIBRARY_PATH").unwrap());
    assert_eq!(
        skudo(&format!("{ADD} --device cuda"), ("LD_LIBRARY_PATH", &path)),
        (Some(0), "[2, 3]\n".into())
    );
}

#[test]
fn a_gpu_without_packed_conversions_rounds_alike() {
    let Some(_) = folder("SKUDO_SIMULATED") else { return };
    for half in ["f16", "bf16"] {
        let check = format!("check --op {half} --dtype f32 --device cuda");
        let (status, report) = skudo(&check, ("SKUDO_SIMULATED_SM", "75"));
        assert!(status == Some(0) && report.contains("sm_75"), "{report}");
    }
}

#[test]
fn a_gpu_without_dot_products_multiplies_alike() {
    let Some(_) = folder("SKUDO_SIMULATED") else { return };
    for op in ["wide_matmul_i8", "wide_matmul_u8"] {
        let (status, report) = skudo(&format!("check --op {op} --device cuda"), ("SKUDO_SIMULATED_SM", "52"));
        assert!(status == Some(0) && report.contains("sm_52"), "{report}");
    }
}

#[test]
fn without_hiprtc_or_a_code_object_the_error_names_both() {
    let Some(runtime_alone) = folder("SKUDO_SIMULATED_NO_HIPRTC") else { return };
    if has_a_real_driver() {
        return eprintln!("skipping a test that needs a machine without ROCm");
    }
    let (status, message) = skudo(&format!("{ADD} --device hip"), ("LD_LIBRARY_PATH", &runtime_alone));
    let named =
        ["SKUDO_HIP_ARCHS", "gfx942", "hiprtc is not installed"].iter().all(|words| message.contains(words));
    assert!(status == Some(1) && named, "{message}");
}
