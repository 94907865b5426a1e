//! Every fuzz target in one program, which `SKUDO_FUZZ_TARGET` chooses among.
//!
//! A refusal is fine. A target panics only on a wrong answer.
#![no_main]

/// The command is a program and not a library, so its modules are compiled again here.
#[allow(dead_code, reason = "the targets use a part")]
#[path = "../../../cli/src"]
mod cli {
    pub mod commands;
    pub mod expression;
    pub mod files;
    pub mod job;
    pub mod literal;
    pub mod number;
    pub mod operand;
    pub mod plan;
    pub mod spec;
    pub mod what;
}
mod targets {
    pub mod layouts;
    pub mod programs;
    pub mod text;
}

use std::{env, sync::LazyLock};

use cli::*;
use targets::{layouts, programs, text};

type Target = fn(&[u8]) -> anyhow::Result<()>;

static TARGET: LazyLock<Target> = LazyLock::new(|| match env::var("SKUDO_FUZZ_TARGET").as_deref() {
    Ok("layouts") => layouts::layouts,
    Ok("specs") => text::specs,
    Ok("literals") => text::literals,
    Ok("expressions") => text::expressions,
    Ok("programs") => programs::programs,
    Ok("program_json") => programs::program_json,
    other => panic!("SKUDO_FUZZ_TARGET names no target: {other:?}"),
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // Wording a refusal must not panic either.
    let _ = TARGET(input).map_err(|refusal| format!("{refusal:#}"));
});
