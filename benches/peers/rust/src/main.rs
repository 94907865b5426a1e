//! A worker for one Rust peer, named by the first argument. `../worker.py` describes the protocol.

mod burn_peer;
mod candle_peer;
mod named;
mod ndarray_peer;
mod row;
mod timing;

use std::{env, fs, io};

use row::Row;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// One row, ready to run on one peer.
struct Kernel {
    /// The bytes of the row-major result.
    result: Vec<u8>,
    /// Times one round. The whole round is boxed, and not the call, so that the call can be inlined.
    round_ns: Box<dyn FnMut() -> f64>,
}

type Prepare = fn(&Row) -> Result<Option<Kernel>>;

fn main() -> Result<()> {
    let peer = env::args().nth(1).unwrap_or_default();
    let [binary, named]: [Prepare; 2] = match peer.as_str() {
        "burn-flex" => [burn_peer::prepare, named::burn],
        "candle-core" => [candle_peer::prepare, named::candle],
        "ndarray" => [ndarray_peer::prepare, |_| Ok(None)],
        _ => return Err("usage: peer-worker burn-flex|candle-core|ndarray".into()),
    };
    println!("{}", locked_version(&peer).ok_or("the peer is not in Cargo.lock")?);

    let mut round_ns = None;
    for request in io::stdin().lines() {
        match request?.split_whitespace().collect::<Vec<_>>()[..] {
            ["prepare", op, ref specs @ ..] => {
                match (if specs.len() == 1 || reduces(op) { named } else { binary })(&Row::load(op, specs)?)?
                {
                    Some(kernel) => {
                        fs::write("result", kernel.result)?;
                        round_ns = Some(kernel.round_ns);
                        println!("ready");
                    }
                    None => {
                        round_ns = None;
                        println!("unsupported");
                    }
                }
            }
            ["time"] => println!("{}", round_ns.as_mut().ok_or("no row is prepared")?()),
            ref other => return Err(format!("unknown request {other:?}").into()),
        }
    }
    Ok(())
}

fn reduces(what: &str) -> bool {
    ["sum", "amax", "argmax", "var", "softmax", "_norm"].iter().any(|name| what.contains(name))
}

fn locked_version(package: &str) -> Option<&'static str> {
    let heading = format!("name = \"{package}\"");
    include_str!("../Cargo.lock").lines().skip_while(|line| *line != heading).nth(1)?.split('"').nth(1)
}
