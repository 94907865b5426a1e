//! Times a bare loop over buffers of the given bytes, and prints JSON like `skudo bench`.
//!
//! `cargo bench --bench limit -- read:4096 read:4096 write:4096`, or `update:4096` for a buffer used in place.

mod bare;
mod timing;

use std::{env, error::Error};

const USAGE: &str = "usage: limit (read:BYTES | write:BYTES | update:BYTES)...";

fn main() -> Result<(), Box<dyn Error>> {
    let mut traffic = bare::Traffic::default();
    for buffer in env::args().skip(1).filter(|word| word != "--bench") {
        match buffer.split_once(':') {
            Some(("read", bytes)) => traffic.read.push(bytes.parse()?),
            Some(("write", bytes)) => traffic.written.push(bytes.parse()?),
            Some(("update", bytes)) => traffic.updated.push(bytes.parse()?),
            _ => return Err(USAGE.into()),
        }
    }
    if traffic == bare::Traffic::default() {
        // A plain `cargo bench` comes here, and should go on to the next target.
        eprintln!("{USAGE}");
    } else {
        println!(r#"{{"ns": {}}}"#, bare::limit_ns(&traffic, 2, timing::Timing::ROUND));
    }
    Ok(())
}
