//! A kernel, decoded and ready to run.

use super::lanes::Operation;
use super::types::Type;

/// The index of a row in a warp's registers. Constants and special registers have rows too.
pub type Slot = u32;

#[derive(Default)]
pub struct Program {
    pub name: String,
    pub max_threads: Option<u32>,
    pub parameter_sizes: Vec<usize>,
    pub shared: Vec<SharedVariable>,
    /// What each slot holds when a thread starts.
    pub slots: Vec<Initial>,
    pub instructions: Vec<Instruction>,
    /// The instruction that each label stands before.
    pub labels: Vec<usize>,
}

pub struct SharedVariable {
    pub address: u64,
    pub len: usize,
}

#[derive(Clone, Copy)]
pub enum Initial {
    Junk,
    Constant(u64),
    Argument { parameter: usize, offset: usize, ty: Type },
    ThreadIndex { axis: usize },
    BlockIndex { axis: usize },
    BlockSize { axis: usize },
    GridSize { axis: usize },
}

pub struct Instruction {
    pub guard: Option<Guard>,
    pub action: Action,
    pub line: u32,
}

#[derive(Clone, Copy)]
pub struct Guard {
    pub predicate: Slot,
    pub negated: bool,
}

pub enum Action {
    Compute { operation: Operation, out: Slot, inputs: [Slot; 4] },
    Load(Box<Access>),
    Store(Box<Access>),
    Branch { label: usize },
    Barrier,
    Return,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Global,
    Shared,
}

pub struct Access {
    pub space: Space,
    pub base: Slot,
    pub offset: u64,
    /// The bits that the base register has.
    pub address_mask: u64,
    pub element: Type,
    pub values: Vec<Slot>,
}
