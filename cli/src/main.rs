//! The `skudo` command: look at the registry, check a machine, and try a kernel.

mod commands;
mod expression;
mod files;
mod job;
mod literal;
mod number;
mod operand;
mod plan;
mod spec;
mod what;

use std::{
    env,
    io::{self, BufWriter, Write},
    process::ExitCode,
};

use anyhow::Result;
use clap::Parser;

use crate::commands::{bench, check, devices, explain, grad, ir, list, run};

/// Fast elementwise tensor kernels.
#[derive(Parser)]
#[command(name = "skudo", version)]
enum Command {
    /// List devices, and say why a backend has none
    Devices(devices::Args),
    /// Show which ops take which dtypes, and how precisely
    List(list::Args),
    /// Run an op or an expression once, on files, literals or numbers
    Run(run::Args),
    /// Work out the gradients of an op's operands
    Grad(grad::Args),
    /// Run a recorded program of integer operations
    Ir(ir::Args),
    /// Time an op or an expression on random operands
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
            Self::Grad(args) => args.execute(out),
            Self::Ir(args) => args.execute(),
            Self::Bench(args) => args.execute(out),
            Self::Explain(args) => args.execute(out),
            Self::Check(args) => args.execute(out),
        }
    }
}

fn main() -> ExitCode {
    // With no desktop, Mesa's layer that picks a GPU for the display only prints errors.
    if cfg!(target_os = "linux") && env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread has started.
        unsafe { env::set_var("NODEVICE_SELECT", "1") };
    }
    let mut out = BufWriter::new(io::stdout().lock());
    let outcome = Command::parse_from(env::args_os().map(number::hide_if_negative)).execute(&mut out);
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
