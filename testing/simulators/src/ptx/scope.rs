//! The names that a kernel declares, and the slots that its operands get.

use std::collections::HashMap;

use super::invalid;
use super::program::{Initial, Program, SharedVariable, Slot};
use super::tokens::{Literal, Operand};
use super::types::{Class, Type};
use crate::machine::Result;
use crate::machine::launch::MAX_SHARED_BYTES;

/// Shared variables lie this far apart, so that an access cannot stray from one into the next.
const SHARED_SPACING: u64 = 1 << 17;

#[derive(Clone, Copy)]
pub enum Symbol {
    Register(Slot, Type),
    Special(Slot),
    Parameter { index: usize, alignment: usize },
    Shared { address: u64 },
}

#[derive(Default)]
pub struct Scope<'a> {
    pub program: Program,
    /// The SM version that the module is written for.
    pub target: u32,
    symbols: HashMap<&'a str, Symbol>,
    /// Declarations such as `%r<9>`, whose registers get slots on first use.
    families: HashMap<&'a str, (Type, u32)>,
    constants: HashMap<u64, Slot>,
    labels: HashMap<&'a str, usize>,
    label_positions: HashMap<&'a str, usize>,
}

fn declare<'a, T>(names: &mut HashMap<&'a str, T>, name: &'a str, value: T) -> Result {
    names.insert(name, value).map_or(Ok(()), |_| Err(invalid(format!("`{name}` is declared twice"))))
}

fn special_register(name: &str) -> Option<Initial> {
    let (vector, axis) = name.split_once('.')?;
    let axis = ["x", "y", "z"].iter().position(|&it| it == axis)?;
    match vector {
        "%tid" => Some(Initial::ThreadIndex { axis }),
        "%ctaid" => Some(Initial::BlockIndex { axis }),
        "%ntid" => Some(Initial::BlockSize { axis }),
        "%nctaid" => Some(Initial::GridSize { axis }),
        _ => None,
    }
}

impl<'a> Scope<'a> {
    pub fn declare_registers(&mut self, name: &'a str, ty: Type, count: Option<u32>) -> Result {
        if let Some(count) = count {
            return declare(&mut self.families, name, (ty, count));
        }
        let slot = self.slot(Initial::Junk);
        declare(&mut self.symbols, name, Symbol::Register(slot, ty))
    }

    pub fn declare_parameter(&mut self, name: &'a str, alignment: usize, len: usize) -> Result {
        let index = self.program.parameter_sizes.len();
        self.program.parameter_sizes.push(len);
        if self.program.parameter_sizes.iter().sum::<usize>() > 4096 {
            return Err(invalid("parameters take more than 4096 bytes"));
        }
        declare(&mut self.symbols, name, Symbol::Parameter { index, alignment })
    }

    pub fn declare_shared(&mut self, name: &'a str, alignment: usize, len: usize) -> Result {
        // Aligned as declared, and no better.
        let address = (self.program.shared.len() as u64 + 1) * SHARED_SPACING + alignment as u64;
        self.program.shared.push(SharedVariable { address, len });
        if self.program.shared.iter().map(|it| it.len).sum::<usize>() > MAX_SHARED_BYTES as usize {
            return Err(invalid(format!("shared variables take more than {MAX_SHARED_BYTES} bytes")));
        }
        declare(&mut self.symbols, name, Symbol::Shared { address })
    }

    pub fn place_label(&mut self, name: &'a str) -> Result {
        declare(&mut self.label_positions, name, self.program.instructions.len())
    }

    pub fn label(&mut self, name: &'a str) -> usize {
        let next = self.labels.len();
        *self.labels.entry(name).or_insert(next)
    }

    pub fn finish(mut self) -> Result<Program> {
        self.program.labels = vec![0; self.labels.len()];
        for (name, label) in self.labels {
            let position =
                self.label_positions.get(name).ok_or_else(|| invalid(format!("no label is `{name}`")))?;
            self.program.labels[label] = *position;
        }
        Ok(self.program)
    }

    pub fn slot(&mut self, initial: Initial) -> Slot {
        self.program.slots.push(initial);
        self.program.slots.len() as Slot - 1
    }

    pub fn constant(&mut self, value: u64) -> Slot {
        self.constants.get(&value).copied().unwrap_or_else(|| {
            let slot = self.slot(Initial::Constant(value));
            self.constants.insert(value, slot);
            slot
        })
    }

    pub fn symbol(&mut self, name: &'a str) -> Result<Symbol> {
        if let Some(&symbol) = self.symbols.get(name) {
            return Ok(symbol);
        }
        let symbol = match special_register(name) {
            Some(initial) => Symbol::Special(self.slot(initial)),
            None => {
                let ty =
                    self.family_type(name).ok_or_else(|| invalid(format!("`{name}` is not declared")))?;
                Symbol::Register(self.slot(Initial::Junk), ty)
            }
        };
        self.symbols.insert(name, symbol);
        Ok(symbol)
    }

    fn family_type(&self, name: &str) -> Option<Type> {
        let (family, number) = name.split_at(name.trim_end_matches(|it: char| it.is_ascii_digit()).len());
        let &(ty, count) = self.families.get(family)?;
        let padded = number.len() > 1 && number.starts_with('0');
        (number.parse::<u32>().ok()? < count && !padded).then_some(ty)
    }

    pub fn register(&mut self, operand: &Operand<'a>, ty: Type, may_be_wider: bool) -> Result<Slot> {
        let &Operand::Name(name) = operand else { return Err(invalid("expected a register")) };
        match self.symbol(name)? {
            Symbol::Register(slot, declared) if ty.fits(declared, may_be_wider) => Ok(slot),
            _ => Err(invalid(format!(
                "`{name}` is not a register for a {}-bit {:?} operand",
                ty.bits, ty.class
            ))),
        }
    }

    /// A register or a literal.
    pub fn source(&mut self, operand: &Operand<'a>, ty: Type, may_be_wider: bool) -> Result<Slot> {
        let &Operand::Literal(literal) = operand else { return self.register(operand, ty, may_be_wider) };
        let value = match (literal, ty.class, ty.bits) {
            (Literal::Integer(value), Class::Predicate, _) => u64::from(value != 0),
            (Literal::Integer(value), Class::Bits | Class::Unsigned | Class::Signed, _) => value,
            (Literal::Single(bits), Class::Bits | Class::Float, 32) => bits.into(),
            (Literal::Double(bits), Class::Bits | Class::Float, 64) => bits,
            _ => return Err(invalid(format!("{literal:?} is not a {}-bit {:?} operand", ty.bits, ty.class))),
        };
        Ok(self.constant(value))
    }
}
