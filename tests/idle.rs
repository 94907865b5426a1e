//! An idle process uses no CPU. It watches every thread of the process, so it is the only test in this file.
#![cfg(target_os = "linux")]

mod common;

use std::{fs, thread, time::Duration};

use skudo::{BinaryKind, BinaryPlan, CpuOptions, Device, DeviceKind, InPlace, Result, Tensor};

/// For each thread but this one, its state and how often it has been switched out.
fn other_threads() -> Vec<String> {
    let this = fs::canonicalize("/proc/thread-self").unwrap();
    let tasks = fs::read_dir(this.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    let statuses =
        tasks.filter(|task| *task != this).filter_map(|task| fs::read_to_string(task.join("status")).ok());
    let matters = |line: &&str| line.starts_with("State:") || line.contains("ctxt_switches:");
    statuses.map(|status| status.lines().filter(matters).collect()).collect()
}

fn all_sleep_through_half_a_second() -> bool {
    let before = other_threads();
    thread::sleep(Duration::from_millis(500));
    before.iter().all(|thread| thread.contains("sleeping")) && before == other_threads()
}

#[test]
fn threads_sleep_while_devices_plans_and_tensors_live_on() -> Result<()> {
    let (threads_at_first, mut alive) = (other_threads().len(), Vec::new());
    for device in [Device::cpu_with(CpuOptions::default())].into_iter().chain(common::gpus()) {
        let is_cpu = device.id().kind == DeviceKind::Cpu;
        let mut x = Tensor::<f32, 1>::zeros(&device, [if is_cpu { 1 << 22 } else { 64 }])?;
        let add = BinaryPlan::<f32, 1>::select(&device, BinaryKind::Add, [x.layout(); 3])?;
        add.run(InPlace, InPlace, &mut x)?;
        device.synchronize()?;
        if is_cpu && CpuOptions::default().threads > 1 {
            assert!(other_threads().len() > threads_at_first, "the run should have started a helper");
        }
        alive.push((device, add, x));
    }
    assert!((0..60).any(|_| all_sleep_through_half_a_second()), "still awake: {:?}", other_threads());
    Ok(())
}
