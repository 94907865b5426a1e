//! Turning each statement into instructions, with its operands checked against its type.

mod comparison;
mod conversion;
mod float;
mod float8;
mod integer;
mod movement;

use self::float8::Format;
use super::invalid;
use super::lanes::{Operation, lanewise};
use super::program::{Action, Guard, Instruction, Slot};
use super::scope::Scope;
use super::tokens::{Literal, Operand};
use super::types::{Class, Type};
use crate::machine::{Fault, Result};

/// An instruction that computes one register: its arithmetic, and the types of its operands.
struct Form {
    operation: Operation,
    /// The destination's, and then each source's.
    types: Vec<Type>,
}

fn form(types: &[Type], function: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Option<Form> {
    Some(Form { operation: lanewise(function), types: types.into() })
}

fn unknown() -> Fault {
    invalid("an unknown instruction, or a form of one that is not simulated")
}

fn wrong_operands() -> Fault {
    invalid("the wrong operands for this instruction")
}

pub struct Statement<'s, 'a> {
    pub scope: &'s mut Scope<'a>,
    pub guard: Option<Guard>,
    pub line: u32,
    pub operands: &'s [Operand<'a>],
}

impl Statement<'_, '_> {
    pub fn decode(mut self, opcode: &str) -> Result {
        let words: Vec<&str> = opcode.split('.').collect();
        match (words.as_slice(), self.operands) {
            (["ret"], []) => self.emit(Action::Return),
            (["bar", "sync"], [Operand::Literal(Literal::Integer(0))]) => self.emit(Action::Barrier),
            (["bra"] | ["bra", "uni"], [Operand::Name(name)]) => {
                let label = self.scope.label(name);
                self.emit(Action::Branch { label });
            }
            (["mov", ty], [to, from]) => self.mov(Type::named(ty)?, to, from)?,
            (["ld", modifiers @ .., ty], [values, address]) => {
                self.load(modifiers, Type::named(ty)?, values, address)?
            }
            (["st", modifiers @ .., ty], [address, values]) => {
                self.store(modifiers, Type::named(ty)?, values, address)?
            }
            (["cvt", "rn", pair @ ("f16x2" | "bf16x2"), "f32"], [out, high, low]) => {
                if self.scope.target < 80 {
                    return Err(invalid("a packed conversion needs a target of sm_80 or later"));
                }
                let (word, single) = (Type::named("b32")?, Type::named("f32")?);
                let inputs =
                    [self.scope.source(high, single, false)?, self.scope.source(low, single, false)?];
                let out = self.scope.register(out, word, false)?;
                self.compute(conversion::packed(*pair == "bf16x2"), out, &inputs);
            }
            (["cvt", "rn", "satfinite", pair, "f32"], [out, high, low]) => {
                let (format, single) = (Format::of_pair(pair, self.scope.target)?, Type::named("f32")?);
                let inputs =
                    [self.scope.source(high, single, false)?, self.scope.source(low, single, false)?];
                let out = self.scope.register(out, Type::named("b16")?, false)?;
                self.compute(format.narrowing(), out, &inputs);
            }
            (["cvt", "rn", "f16x2", pair], [out, input]) => {
                let format = Format::of_pair(pair, self.scope.target)?;
                let input = self.scope.source(input, Type::named("b16")?, false)?;
                let out = self.scope.register(out, Type::named("b32")?, false)?;
                self.compute(format.widening(), out, &[input]);
            }
            (["cvt", rounding @ .., to, from], [out, input]) => {
                let (to, from) = (Type::named(to)?, Type::named(from)?);
                let operation = conversion::operation(rounding, to, from).ok_or_else(unknown)?;
                let (out, input) = (self.scope.register(out, to, true)?, self.movable(input, from, true)?);
                self.compute(operation, out, &[input]);
            }
            ([name @ .., ty], _) => self.arithmetic(name, Type::named(ty).map_err(|_| unknown())?)?,
            _ => return Err(unknown()),
        }
        Ok(())
    }

    fn arithmetic(&mut self, name: &[&str], ty: Type) -> Result {
        let found = match (name, ty.class, ty.bits) {
            (_, _, 8) | (_, Class::Float, 16) => None,
            (["setp", relation], _, 16..) => comparison::form_of(relation, ty),
            (["selp"], _, 16..) => {
                form(&[ty, ty, ty, Type::PRED], |[a, b, c, _]| if c & 1 == 1 { a } else { b })
            }
            // Generic and global addresses are the same numbers.
            (["cvta", "to", "global"], Class::Unsigned, 64) => form(&[ty; 2], |[a, ..]| a),
            (_, Class::Float, 32) => float::form_of::<f32>(name, ty),
            (_, Class::Float, _) => float::form_of::<f64>(name, ty),
            _ => integer::form_of(name, ty),
        };
        let Form { operation, types } = found.ok_or_else(unknown)?;
        if types.len() != self.operands.len() {
            return Err(wrong_operands());
        }
        let out = self.scope.register(&self.operands[0], types[0], false)?;
        let sources = self.operands.iter().zip(types).skip(1);
        let inputs =
            sources.map(|(operand, ty)| self.scope.source(operand, ty, false)).collect::<Result<Vec<_>>>()?;
        self.compute(operation, out, &inputs);
        Ok(())
    }

    fn compute(&mut self, operation: Operation, out: Slot, inputs: &[Slot]) {
        // The operation ignores the operands that it lacks, so any slot will do for them.
        let inputs = std::array::from_fn(|index| inputs[index % inputs.len()]);
        self.emit(Action::Compute { operation, out, inputs });
    }

    fn emit(&mut self, action: Action) {
        self.scope.program.instructions.push(Instruction { guard: self.guard, action, line: self.line });
    }
}
