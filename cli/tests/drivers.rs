//! The command, on drivers that are absent, old or without a GPU.

use std::{env, process::Command};

/// Runs on CUDA under one setting, and returns the exit status and all that was printed.
fn skudo(arguments: &str, (name, value): (&str, &str)) -> (Option<i32>, String) {
    let output = Command::new(env!("CARGO_BIN_EXE_skudo"))
        .args(arguments.split(' '))
        .env(name, value)
        .output()
        .unwrap();
    (output.status.code(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn an_unusable_driver_is_explained_and_the_cpu_still_works() {
    let Ok(ancient) = env::var("SKUDO_SIMULATED_ANCIENT_DRIVER") else {
        assert!(env::var_os("CI").is_none(), "CI needs scripts/simulated-gpus");
        return eprintln!("skipping a test that needs scripts/simulated-gpus");
    };
    let run = "run add [1,2] 1 --dtype u8";
    assert_eq!(
        skudo(&format!("{run} --device cuda:1"), ("SKUDO_SIMULATED_DRIVER_VERSION", "11020")),
        (Some(0), "[2, 3]\n".into())
    );
    assert!(skudo("devices", ("SKUDO_SIMULATED_DEVICES", "3")).1.contains("cuda:2  Simulated"));
    assert!(
        skudo(&format!("{run} --device cuda:1"), ("SKUDO_SIMULATED_DEVICES", "1")).1.contains("has 1 GPU")
    );

    let mut cases = vec![
        (("SKUDO_SIMULATED_DEVICES", "0"), "CUDA_ERROR_NO_DEVICE"),
        (("SKUDO_SIMULATED_DRIVER_VERSION", "11010"), "too old: it supports CUDA 11.1"),
        (("SKUDO_SIMULATED_SM", "37"), "needs sm_50"),
        (("LD_LIBRARY_PATH", &ancient), "too old: it supports CUDA 9.0"),
    ];
    // A machine with a real driver cannot show its absence.
    if !std::path::Path::new("/proc/driver/nvidia").exists() {
        cases.push((("LD_LIBRARY_PATH", ""), "not installed"));
    }
    for (setting, cause) in cases {
        let (status, message) = skudo(&format!("{run} --device cuda"), setting);
        assert!(status == Some(1) && message.contains(cause), "{setting:?}: {message}");
        let (status, listing) = skudo("devices", setting);
        assert!(status == Some(0) && listing.contains(cause), "{setting:?}: {listing}");
        assert_eq!(skudo(run, setting), (Some(0), "[2, 3]\n".into()));
    }
}
