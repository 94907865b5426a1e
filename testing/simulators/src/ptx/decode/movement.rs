//! `mov`, `ld` and `st`.

use super::{Statement, unknown, wrong_operands};
use crate::machine::Result;
use crate::ptx::invalid;
use crate::ptx::lanes::lanewise;
use crate::ptx::program::{Access, Action, Initial, Slot, Space};
use crate::ptx::scope::Symbol;
use crate::ptx::tokens::Operand;
use crate::ptx::types::{Class, Type};

/// The type of each of `count` pieces that pack into `whole`.
fn piece_type(whole: Type, count: usize) -> Result<Type> {
    match (whole.class, whole.bits, count) {
        (Class::Bits, 16, 2) | (Class::Bits, 32 | 64, 2 | 4) => {
            Ok(Type { bits: whole.bits / count as u32, ..whole })
        }
        _ => Err(wrong_operands()),
    }
}

impl<'a> Statement<'_, 'a> {
    pub(super) fn mov(&mut self, ty: Type, to: &Operand<'a>, from: &Operand<'a>) -> Result {
        if ty.bits == 8 || (ty.class, ty.bits) == (Class::Float, 16) {
            return Err(unknown());
        }
        match (to, from) {
            (Operand::Vector(pieces), _) => {
                let (piece, whole) = (piece_type(ty, pieces.len())?, self.scope.source(from, ty, false)?);
                for (index, operand) in (0..).zip(pieces).filter(|(_, it)| !matches!(it, Operand::Name("_")))
                {
                    let out = self.scope.register(operand, piece, false)?;
                    self.compute(lanewise(move |[a, ..]| a >> (index * piece.bits)), out, &[whole]);
                }
            }
            (_, Operand::Vector(pieces)) => {
                let piece = piece_type(ty, pieces.len())?;
                let inputs = pieces
                    .iter()
                    .map(|it| self.scope.source(it, piece, false))
                    .collect::<Result<Vec<_>>>()?;
                let out = self.scope.register(to, ty, false)?;
                let (mask, bits) = (piece.width().mask, piece.bits);
                // Pieces that the instruction lacks land above the register's width.
                let pack = move |[a, b, c, d]: [u64; 4]| {
                    ((d << bits | c & mask) << bits | b & mask) << bits | a & mask
                };
                self.compute(lanewise(pack), out, &inputs);
            }
            _ => {
                let (out, input) = (self.scope.register(to, ty, false)?, self.movable(from, ty, false)?);
                self.copy(out, input);
            }
        }
        Ok(())
    }

    /// A source of `mov` or `cvt`, which alone may name a special register or a variable.
    pub(super) fn movable(&mut self, operand: &Operand<'a>, ty: Type, may_be_wider: bool) -> Result<Slot> {
        if let Operand::Name(name) = operand {
            match self.scope.symbol(name)? {
                Symbol::Special(slot) if ty.fits(Type::U32, may_be_wider) => return Ok(slot),
                Symbol::Shared { address }
                    if !may_be_wider && (ty.fits(Type::U32, false) || ty.fits(Type::U64, false)) =>
                {
                    return Ok(self.scope.constant(address));
                }
                _ => {}
            }
        }
        self.scope.source(operand, ty, may_be_wider)
    }

    pub(super) fn load(
        &mut self,
        modifiers: &[&str],
        ty: Type,
        values: &Operand<'a>,
        address: &Operand<'a>,
    ) -> Result {
        let (space, values) = self.elements(modifiers, ty, values)?;
        let values = values.iter().map(|it| self.scope.register(it, ty, true)).collect::<Result<Vec<_>>>()?;
        if space == "param" {
            return self.load_argument(ty, &values, address);
        }
        let access = self.access(space, ty, values, address)?;
        self.emit(Action::Load(access));
        Ok(())
    }

    pub(super) fn store(
        &mut self,
        modifiers: &[&str],
        ty: Type,
        values: &Operand<'a>,
        address: &Operand<'a>,
    ) -> Result {
        let (space, values) = self.elements(modifiers, ty, values)?;
        let values = values.iter().map(|it| self.scope.source(it, ty, true)).collect::<Result<_>>()?;
        let access = self.access(space, ty, values, address)?;
        self.emit(Action::Store(access));
        Ok(())
    }

    /// The state space that an access names, and an operand for each element that it moves.
    fn elements<'o>(
        &mut self,
        modifiers: &[&'o str],
        ty: Type,
        values: &'o Operand<'a>,
    ) -> Result<(&'o str, &'o [Operand<'a>])> {
        let (space, elements) = match (modifiers, values) {
            _ if ty == Type::PRED || (ty.class, ty.bits) == (Class::Float, 16) => return Err(unknown()),
            ([space], _) => (space, std::slice::from_ref(values)),
            ([space, "v2"], Operand::Vector(elements)) if elements.len() == 2 => (space, elements.as_slice()),
            ([space, "v4"], Operand::Vector(elements)) if elements.len() == 4 && ty.bits < 64 => {
                (space, elements.as_slice())
            }
            _ => return Err(unknown()),
        };
        let mut first_bits = None;
        for element in elements {
            if let Operand::Name(name) = element
                && let Symbol::Register(_, declared) = self.scope.symbol(name)?
                && *first_bits.get_or_insert(declared.bits) != declared.bits
            {
                return Err(invalid("a vector's registers differ in width"));
            }
        }
        Ok((space, elements))
    }

    fn access(
        &mut self,
        space: &str,
        element: Type,
        values: Vec<Slot>,
        address: &Operand<'a>,
    ) -> Result<Box<Access>> {
        let &Operand::Address { base, offset } = address else { return Err(wrong_operands()) };
        let space = match space {
            "global" => Space::Global,
            "shared" => Space::Shared,
            _ => return Err(unknown()),
        };
        let (base, address_type) = match (self.scope.symbol(base)?, space) {
            (Symbol::Register(slot, ty), _) if Type::U64.fits(ty, false) => (slot, Type::U64),
            (Symbol::Register(slot, ty), Space::Shared) if Type::U32.fits(ty, false) => (slot, Type::U32),
            (Symbol::Shared { address }, Space::Shared) => (self.scope.constant(address), Type::U32),
            _ => return Err(invalid(format!("`{base}` is not an address in this space"))),
        };
        Ok(Box::new(Access { space, base, offset, address_mask: address_type.width().mask, element, values }))
    }

    /// Arguments are the same for every thread, so each is read once a launch, and checked now.
    fn load_argument(&mut self, ty: Type, outs: &[Slot], address: &Operand<'a>) -> Result {
        let &Operand::Address { base, offset } = address else { return Err(wrong_operands()) };
        let Symbol::Parameter { index: parameter, alignment } = self.scope.symbol(base)? else {
            return Err(invalid(format!("`{base}` is not a parameter")));
        };
        let (offset, len) = (offset as usize, ty.bytes() * outs.len());
        if offset.saturating_add(len) > self.scope.program.parameter_sizes[parameter] {
            return Err(invalid(format!("a load is out of bounds of `{base}`")));
        }
        if !offset.is_multiple_of(len) || alignment < len {
            return Err(invalid(format!("a load from `{base}` is misaligned")));
        }
        for (index, &out) in outs.iter().enumerate() {
            let input =
                self.scope.slot(Initial::Argument { parameter, offset: offset + index * ty.bytes(), ty });
            self.copy(out, input);
        }
        Ok(())
    }

    fn copy(&mut self, out: Slot, input: Slot) {
        self.compute(lanewise(|[a, ..]| a), out, &[input]);
    }
}
