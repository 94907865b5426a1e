//! A worker for one Rust peer, named by the first argument. `../worker.py` describes the protocol.

mod burn_peer;
mod candle_peer;
mod named;
mod ndarray_peer;
mod row;
mod timing;

use std::{env, fs, hint::black_box, io};

use row::Row;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// One row, ready to run on one peer.
struct Kernel {
    /// The bytes of the row-major result.
    result: Vec<u8>,
    /// Runs once, in one of its `ways`.
    call: Box<dyn FnMut(usize)>,
    ways: usize,
}

impl Kernel {
    fn new<T>(result: Vec<u8>, mut run: impl FnMut() -> T + 'static) -> Self {
        Self { result, call: Box::new(move |_| drop(black_box(run()))), ways: 1 }
    }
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

    let mut kernels = Vec::new();
    for request in io::stdin().lines() {
        match (&request?.split_whitespace().collect::<Vec<_>>()[..], &mut kernels[..]) {
            (["prepare", op, specs @ ..], _) => {
                let (prepare, row) =
                    (if specs.len() == 1 || reduces(op) { named } else { binary }, Row::load(op, specs)?);
                kernels.clear();
                kernels.extend(prepare(&row)?.into_iter().chain(prepare(&row)?));
                kernels.iter().try_for_each(|kernel: &Kernel| fs::write("result", &kernel.result))?;
                println!("{}", if kernels.is_empty() { "unsupported" } else { "ready" });
            }
            (["time"], [first, second]) => {
                let ways = 0..first.ways;
                let pair_ns = |way| timing::round_ns(|| ((first.call)(way), (second.call)(way)));
                println!("{}", ways.map(pair_ns).fold(f64::INFINITY, f64::min) / 2.0);
            }
            (other, _) => return Err(format!("unknown request {other:?}").into()),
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
