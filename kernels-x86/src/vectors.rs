//! Vector instructions in SSA form. Each is computed once, in the outermost loop that it can be.

use rustc_hash::FxHashMap;

use crate::encode::Opcode;

/// An instruction, and its result, by its place in [`Vectors::all`].
pub type Value = usize;

/// Some adjacent elements of a tensor's row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub tensor: usize,
    /// Bytes in one.
    pub size: usize,
    /// 8 or 1.
    pub count: usize,
    /// How far the first is from the loop's column.
    pub column: usize,
}

/// The value of [`SHIFT_BY_IMMEDIATE`](crate::encode::SHIFT_BY_IMMEDIATE)'s register field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shift {
    Right = 2,
    RightSigned = 4,
    Left = 6,
}

/// Narrow elements are loaded and stored side by side, at the start of a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    /// These bits in every lane.
    Constant(u32),
    /// A number, and its size.
    Number(usize, usize),
    /// A row's one element, given its tensor and size.
    Repeated(usize, usize),
    Load(Access),
    Store(Access, Value),
    Unary(Opcode, Value),
    Binary(Opcode, Value, Value),
    Shift(Shift, u8, Value),
    /// From f32s to f16s.
    ToHalves(Value),
    Fma([Value; 3]),
    /// A mask, what it picks where it is true, and what elsewhere.
    Select([Value; 3]),
    /// A copy, which `Merge` may change.
    Variable(Value),
    /// Skips to its `End` unless some lane is true.
    If(Value),
    /// A mask, and what replaces a variable where it is true.
    Merge([Value; 3]),
    End,
}

impl Instruction {
    pub fn operands(self) -> impl Iterator<Item = Value> {
        let (values, count) = match self {
            Self::Constant(_) | Self::Number(..) | Self::Repeated(..) | Self::Load(_) | Self::End => {
                ([0; 3], 0)
            }
            Self::Store(_, a)
            | Self::Unary(_, a)
            | Self::Shift(.., a)
            | Self::ToHalves(a)
            | Self::Variable(a)
            | Self::If(a) => ([a; 3], 1),
            Self::Binary(_, a, b) => ([a, b, b], 2),
            Self::Fma(values) | Self::Select(values) | Self::Merge(values) => (values, 3),
        };
        values.into_iter().take(count)
    }

    pub fn has_effect(self) -> bool {
        matches!(self, Self::Store(..) | Self::If(_) | Self::Merge(_) | Self::End)
    }
}

/// How often a value changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Constant,
    Run,
    Row,
    /// At each step of the loop that has this place in [`STEPS`].
    Step(usize),
}

/// The registers that each loop along a row fills at a step, and the elements in each. Two make independent chains of
/// instructions, which hides their latency.
pub const STEPS: [(usize, usize); 3] = [(2, 8), (1, 8), (1, 1)];

#[derive(Default)]
pub struct Vectors {
    pub all: Vec<(Instruction, Scope)>,
    /// The loop that is being built.
    pub step: usize,
    known: FxHashMap<Instruction, Value>,
}

impl Vectors {
    /// Adds an instruction, unless an equal one has the same result.
    pub fn add(&mut self, instruction: Instruction) -> Value {
        let is_unique = instruction.has_effect() || matches!(instruction, Instruction::Variable(_));
        if let Some(&known) = self.known.get(&instruction) {
            return known;
        }
        let scope = match instruction {
            Instruction::Constant(_) => Scope::Constant,
            Instruction::Repeated(..) => Scope::Row,
            _ if is_unique || matches!(instruction, Instruction::Load(_)) => Scope::Step(self.step),
            _ => instruction.operands().map(|operand| self.all[operand].1).fold(Scope::Run, Scope::max),
        };
        self.all.push((instruction, scope));
        if !is_unique {
            self.known.insert(instruction, self.all.len() - 1);
        }
        self.all.len() - 1
    }

    /// Ends a branch or a loop that started at this value. What was computed inside is gone.
    pub fn forget_from(&mut self, first: Value) {
        for (instruction, _) in self.all[first..].iter().filter(|(_, scope)| *scope > Scope::Row) {
            self.known.remove(instruction);
        }
    }

    pub fn constant(&mut self, bits: u32) -> Value {
        self.add(Instruction::Constant(bits))
    }

    pub fn unary(&mut self, opcode: Opcode, a: Value) -> Value {
        self.add(Instruction::Unary(opcode, a))
    }

    pub fn binary(&mut self, opcode: Opcode, a: Value, b: Value) -> Value {
        self.add(Instruction::Binary(opcode, a, b))
    }

    pub fn with_constant(&mut self, opcode: Opcode, a: Value, bits: u32) -> Value {
        let constant = self.constant(bits);
        self.binary(opcode, a, constant)
    }

    pub fn shift(&mut self, shift: Shift, count: u32, a: Value) -> Value {
        self.add(Instruction::Shift(shift, count as u8, a))
    }

    /// For each value, the instructions that read it and that lead to an effect.
    pub fn readers(&self) -> Vec<Vec<Value>> {
        let mut readers = vec![Vec::new(); self.all.len()];
        for (value, (instruction, _)) in self.all.iter().enumerate().rev() {
            if instruction.has_effect() || !readers[value].is_empty() {
                instruction.operands().for_each(|operand| readers[operand].push(value));
            }
        }
        readers
    }
}
