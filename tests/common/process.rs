//! Tests of what a process does only once, or under its own limits and variables.

use std::{
    env,
    process::{Command, Stdio},
    thread,
};

/// Whether this is the process that `setup`, a shell command, has prepared. If not, this runs the calling test in one.
pub fn in_a_process_after(setup: &str) -> bool {
    const MARK: &str = "SKUDO_TEST_PREPARED";
    if env::var_os(MARK).is_some() {
        return true;
    }
    let test = thread::current().name().expect("a test's thread has its name").to_owned();
    let run = Command::new("sh")
        .args(["-c", &format!("{setup} && exec \"$0\" --exact {test}")])
        .arg(env::current_exe().unwrap())
        .env(MARK, "1")
        .stderr(Stdio::inherit())
        .output();
    let Some(run) = super::present("sh", run) else { return false };
    let printed = String::from_utf8_lossy(&run.stdout);
    assert!(run.status.success() && printed.contains("1 passed"), "{}: {printed}", run.status);
    false
}
