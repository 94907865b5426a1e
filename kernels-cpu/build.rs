//! Tells the crate whether it is being optimised.
//!
//! Primitives must be inlined into their loop to get its instruction set. Without optimisation that only
//! makes builds slow and stack frames huge.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(optimised)");
    if std::env::var("OPT_LEVEL").is_ok_and(|level| level != "0") {
        println!("cargo::rustc-cfg=optimised");
    }
}
