//! The `skudo` command: look at the registry, check a machine, and try a kernel.

mod commands;
mod files;
mod job;
mod literal;
mod operand;
mod spec;

use std::{
    io::{self, BufWriter, Write},
    process::ExitCode,
};

use anyhow::Result;
use clap::Parser;

use crate::commands::{bench, check, devices, explain, ir, list, run};

/// Fast elementwise tensor kernels.
#[derive(Parser)]
#[command(name = "skudo", version)]
enum Command {
    /// List devices, and say why a backend has none
    Devices(devices::Args),
    /// Show which ops take which dtypes, and how precisely
    List(list::Args),
    /// Run an op once, on files, literals or numbers
    Run(run::Args),
    /// Run a recorded program of integer operations
    Ir(ir::Args),
    /// Time an op on random operands
    Bench(bench::Args),
    /// Show the kernel and the loops that a plan chooses
    Explain(explain::Args),
    /// Compare every kernel with the reference, on this hardware
    Check(check::Args),
}

impl Command {
    fn execute(self, out: &mut impl Write) -> Result<()> {
        match self {
            Self::Devices(args) => args.execute(out),
            Self::List(args) => args.execute(out),
            Self::Run(args) => args.execute(out),
            Self::Ir(args) => args.execute(),
            Self::Bench(args) => args.execute(out),
            Self::Explain(args) => args.execute(out),
            Self::Check(args) => args.execute(out),
        }
    }
}

fn main() -> ExitCode {
    let mut out = BufWriter::new(io::stdout().lock());
    let outcome = Command::parse().execute(&mut out);
    let flushed = out.flush();
    match outcome.and(flushed.map_err(Into::into)) {
        Err(error) if !reader_has_left(&error) => {
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn reader_has_left(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}
