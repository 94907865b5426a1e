//! Runs a formula on values that write down each instruction, and so turns it into a [`Program`].
//!
//! A program describes one thread's work. "If any lane" becomes a plain branch there, and "while any lane"
//! a plain loop.

pub mod builder;
pub mod convert;
mod instructions;
pub mod lanes;
mod listing;
mod replay;
pub mod values;

pub use instructions::{
    Binary, Buffer, Comparison, Expr, Location, Program, Statement, Type, Unary, ValueId, Variable,
};
pub use replay::replay;
