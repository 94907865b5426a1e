//! Picks vector instructions for a program's primitives.
//!
//! A narrow value's bits are extended to its lane: by its sign if it is a signed integer, and else by zeros. A mask has all
//! of a lane's bits set, or none.

use skudo_graph::program::{Binary, Comparison, Expr, Program, Statement, Type, Unary, ValueId};
use skudo_sku::DType::{self, BF16, F16, F32, I32, U32};

use crate::{
    encode::*,
    vectors::{Access, Instruction, STEPS, Shift, Value, Vectors},
};

const SIGN: u32 = 1 << 31;

/// It is `None` if some primitive has no instructions.
pub fn lower(program: &Program, dense: &[bool]) -> Option<Vectors> {
    if program.types.iter().any(|of_type| of_type.dtype().size() > 4) {
        return None;
    }
    let mut lowering = Lowering {
        program,
        dense,
        vectors: Vectors::default(),
        definitions: vec![Expr::Thread; program.types.len()],
        values: vec![[0; 2]; program.types.len()],
        variables: vec![[0; 2]; program.variables],
    };
    for step in 0..STEPS.len() {
        let first = lowering.vectors.all.len();
        lowering.vectors.step = step;
        lowering.block(&program.body, None)?;
        lowering.store();
        lowering.vectors.forget_from(first);
    }
    Some(lowering.vectors)
}

struct Lowering<'a> {
    program: &'a Program,
    dense: &'a [bool],
    vectors: Vectors,
    definitions: Vec<Expr>,
    /// Each has a vector for each register of a step.
    values: Vec<[Value; 2]>,
    variables: Vec<[Value; 2]>,
}

impl Lowering<'_> {
    /// `mask` is that of the branch whose block this is.
    fn block(&mut self, block: &[Statement], mask: Option<ValueId>) -> Option<()> {
        let parts = 0..STEPS[self.vectors.step].0;
        for statement in block {
            match *statement {
                Statement::Let(value, expr) => {
                    self.definitions[value.0] = expr;
                    for part in parts.clone() {
                        self.values[value.0][part] =
                            self.expression(expr, self.program.type_of(value), part)?;
                    }
                }
                Statement::Declare(variable, value) => parts.clone().for_each(|part| {
                    self.variables[variable.0][part] =
                        self.vectors.add(Instruction::Variable(self.values[value.0][part]));
                }),
                Statement::Assign(variable, value) => {
                    let all = [self.values[mask?.0], self.values[value.0], self.variables[variable.0]];
                    parts
                        .clone()
                        .for_each(|part| _ = self.vectors.add(Instruction::Merge(all.map(|own| own[part]))));
                }
                Statement::If(mask, ref inner) => {
                    let any = self.values[mask.0][parts.clone()]
                        .iter()
                        .copied()
                        .reduce(|a, b| self.vectors.binary(ORPS, a, b))?;
                    let first = self.vectors.add(Instruction::If(any));
                    self.block(inner, Some(mask))?;
                    self.vectors.add(Instruction::End);
                    self.vectors.forget_from(first);
                }
                _ => return None,
            }
        }
        Some(())
    }

    /// Every result is ready before the first is stored, since it may overwrite an input.
    fn store(&mut self) {
        let mut stores = Vec::new();
        for (tensor, &result) in (self.dense.len()..).zip(&self.program.results) {
            let dtype = self.dtype(result);
            for part in 0..STEPS[self.vectors.step].0 {
                let packed = self.pack(self.values[result.0][part], dtype);
                stores.push(Instruction::Store(self.access(tensor, dtype, part), packed));
            }
        }
        stores.into_iter().for_each(|store| _ = self.vectors.add(store));
    }

    fn expression(&mut self, expr: Expr, of_type: Type, part: usize) -> Option<Value> {
        let (dtype, own) = (of_type.dtype(), |value: ValueId| self.values[value.0][part]);
        Some(match expr {
            Expr::Input(input) => self.input(input, dtype, part),
            Expr::Constant(bits) if of_type == Type::Mask => {
                self.vectors.constant((bits as u32).wrapping_neg())
            }
            Expr::Constant(bits) if dtype.is_signed_int() => {
                let spare = 32 - dtype.bits();
                self.vectors.constant(((bits as i32) << spare >> spare) as u32)
            }
            Expr::Constant(bits) => self.vectors.constant(bits as u32),
            Expr::Minifloat(.., result) => own(result),
            Expr::Read(variable) => self.variables[variable.0][part],
            Expr::Unary(Unary::Not, a) if of_type == Type::Mask => {
                self.vectors.with_constant(XORPS, own(a), !0)
            }
            Expr::Unary(op, a) => match self.definitions[a.0] {
                // Widening a narrow float and rounding it back is a copy, which keeps a NaN's bits.
                Expr::Unary(Unary::Convert, narrow)
                    if op == Unary::Convert && dtype.is_narrow_float() && self.dtype(narrow) == dtype =>
                {
                    own(narrow)
                }
                _ => self.unary(op, own(a), self.dtype(a), dtype)?,
            },
            Expr::Binary(op, a, b) => self.binary(op, own(a), own(b), dtype)?,
            Expr::Compare(comparison, a, b) => match self.definitions[a.0] {
                // A comparison's byte is often tested at once.
                Expr::Select(mask, yes, no)
                    if comparison == Comparison::Ne
                        && no == b
                        && self.definitions[yes.0] == Expr::Constant(1)
                        && self.definitions[no.0] == Expr::Constant(0) =>
                {
                    own(mask)
                }
                _ => self.compare(comparison, own(a), own(b), self.dtype(a))?,
            },
            Expr::Fma(a, b, c) => self.vectors.add(Instruction::Fma([a, b, c].map(own))),
            Expr::Select(mask, yes, no) => match self.definitions[mask.0] {
                Expr::Compare(Comparison::Lt, a, b)
                    if dtype == F32 && [[a, b], [b, a]].contains(&[yes, no]) =>
                {
                    self.vectors.binary(if a == yes { MINPS } else { MAXPS }, own(yes), own(no))
                }
                _ => self.vectors.add(Instruction::Select([mask, yes, no].map(own))),
            },
            _ => return None,
        })
    }

    fn input(&mut self, input: usize, dtype: DType, part: usize) -> Value {
        let packed = self.vectors.add(match self.dense.get(input) {
            Some(true) => Instruction::Load(self.access(input, dtype, part)),
            Some(false) => Instruction::Repeated(input, dtype.size()),
            None => Instruction::Number(input - self.dense.len(), dtype.size()),
        });
        match (dtype.size(), dtype.is_signed_int()) {
            (1, is_signed) => self.vectors.unary(if is_signed { PMOVSXBD } else { PMOVZXBD }, packed),
            (2, is_signed) => self.vectors.unary(if is_signed { PMOVSXWD } else { PMOVZXWD }, packed),
            _ => packed,
        }
    }

    /// Puts narrow values side by side.
    fn pack(&mut self, value: Value, dtype: DType) -> Value {
        match (dtype.size(), self.vectors.all[value].0) {
            (4, _) => value,
            (2, Instruction::Unary(PMOVZXWD | PMOVSXWD, packed)) => packed,
            (size, _) => {
                let value = if dtype.is_signed_int() { self.wrap(value, dtype.bits(), false) } else { value };
                let in_halves = self.vectors.binary(PACKUSDW, value, value);
                let words = self.vectors.unary(PERMQ.with(0b1000), in_halves);
                if size == 2 { words } else { self.vectors.binary(PACKUSWB, words, words) }
            }
        }
    }

    fn unary(&mut self, op: Unary, a: Value, from: DType, to: DType) -> Option<Value> {
        let vectors = &mut self.vectors;
        Some(match (op, from, to) {
            (Unary::Neg, F32, _) => vectors.with_constant(XORPS, a, SIGN),
            (Unary::Abs, F32, _) => vectors.with_constant(ANDPS, a, !SIGN),
            (Unary::Sqrt, F32, _) => vectors.unary(SQRTPS, a),
            (Unary::Floor, F32, _) => vectors.unary(ROUNDPS.with(9), a),
            (Unary::Abs, ..) if to.is_signed_int() => {
                let size = vectors.unary(PABSD, a);
                self.wrap_to(size, to)
            }
            (Unary::Abs, ..) if to.is_int() => a,
            (Unary::Not, ..) => {
                vectors.with_constant(XORPS, a, if to.is_signed_int() { !0 } else { !0 >> (32 - to.bits()) })
            }
            (Unary::Bitcast, ..) if from.is_signed_int() == to.is_signed_int() => a,
            (Unary::Bitcast, ..) => self.wrap_to(a, to),
            (Unary::Convert, I32, F32) => vectors.unary(CVTDQ2PS, a),
            (Unary::Convert, F32, I32) => vectors.unary(CVTTPS2DQ, a),
            (Unary::Convert, F16, F32) => {
                let packed = self.pack(a, F16);
                self.vectors.unary(CVTPH2PS, packed)
            }
            (Unary::Convert, F32, F16) => {
                let packed = vectors.add(Instruction::ToHalves(a));
                vectors.unary(PMOVZXWD, packed)
            }
            (Unary::Convert, BF16, F32) => match vectors.all[a].0 {
                Instruction::Shift(Shift::Right, 16, rounded) => {
                    vectors.with_constant(ANDPS, rounded, !0 << 16)
                }
                _ => vectors.shift(Shift::Left, 16, a),
            },
            (Unary::Convert, F32, BF16) => self.round_to_bf16(a),
            (Unary::Convert, ..) if !from.is_float() && !to.is_float() => self.wrap_to(a, to),
            _ => return None,
        })
    }

    /// Adding just under a half, and the last bit that is kept, rounds to nearest even. A NaN gets every bit set.
    fn round_to_bf16(&mut self, a: Value) -> Value {
        let vectors = &mut self.vectors;
        let (kept, is_nan) = (vectors.shift(Shift::Right, 16, a), vectors.binary(CMPPS.with(3), a, a));
        let (last_bit, nearly_half) =
            (vectors.with_constant(ANDPS, kept, 1), vectors.with_constant(PADDD, a, 0x7fff));
        let sum = vectors.binary(PADDD, nearly_half, last_bit);
        let rounded = vectors.binary(ORPS, sum, is_nan);
        vectors.shift(Shift::Right, 16, rounded)
    }

    fn binary(&mut self, op: Binary, a: Value, b: Value, dtype: DType) -> Option<Value> {
        let is_signed = dtype.is_signed_int();
        let (opcode, may_carry) = match (op, dtype) {
            (Binary::Add, F32) => (ADDPS, false),
            (Binary::Sub, F32) => (SUBPS, false),
            (Binary::Mul, F32) => (MULPS, false),
            (Binary::Div | Binary::DivInRange, F32) => (DIVPS, false),
            _ if dtype.is_float() => return None,
            (Binary::Add, _) => (PADDD, true),
            (Binary::Sub, _) => (PSUBD, true),
            (Binary::Mul, _) => (PMULLD, true),
            (Binary::Min, _) => (if is_signed { PMINSD } else { PMINUD }, false),
            (Binary::Max, _) => (if is_signed { PMAXSD } else { PMAXUD }, false),
            (Binary::And, _) => (ANDPS, false),
            (Binary::Or, _) => (ORPS, false),
            (Binary::Xor, _) => (XORPS, false),
            (Binary::Shl, _) => {
                let shifted = self.shift((Shift::Left, PSLLVD), a, b, dtype);
                return Some(self.wrap_to(shifted, dtype));
            }
            (Binary::Shr, _) => {
                let shift = if is_signed { (Shift::RightSigned, PSRAVD) } else { (Shift::Right, PSRLVD) };
                return Some(self.shift(shift, a, b, dtype));
            }
            _ => return None,
        };
        let result = self.vectors.binary(opcode, a, b);
        Some(if may_carry { self.wrap_to(result, dtype) } else { result })
    }

    fn shift(
        &mut self,
        (by_constant, by_lane): (Shift, Opcode),
        a: Value,
        counts: Value,
        dtype: DType,
    ) -> Value {
        if let Instruction::Constant(count) = self.vectors.all[counts].0 {
            return self.vectors.shift(by_constant, count % dtype.bits(), a);
        }
        let counts = self.vectors.with_constant(ANDPS, counts, dtype.bits() - 1);
        self.vectors.binary(by_lane, a, counts)
    }

    fn compare(&mut self, comparison: Comparison, a: Value, b: Value, dtype: DType) -> Option<Value> {
        let vectors = &mut self.vectors;
        let (float_predicate, is_negated) = match comparison {
            Comparison::Eq => (0, false),
            Comparison::Lt => (1, false),
            Comparison::Le => (2, true),
            Comparison::Ne => (4, true),
        };
        if dtype.is_float() {
            return (dtype == F32).then(|| vectors.binary(CMPPS.with(float_predicate), a, b));
        }
        let [first, second] =
            [a, b].map(|own| if dtype == U32 { vectors.with_constant(XORPS, own, SIGN) } else { own });
        let mask = match comparison {
            Comparison::Eq | Comparison::Ne => vectors.binary(PCMPEQD, a, b),
            Comparison::Lt => vectors.binary(PCMPGTD, second, first),
            Comparison::Le => vectors.binary(PCMPGTD, first, second),
        };
        Some(if is_negated { vectors.with_constant(XORPS, mask, !0) } else { mask })
    }

    fn wrap_to(&mut self, value: Value, dtype: DType) -> Value {
        self.wrap(value, dtype.bits(), dtype.is_signed_int())
    }

    /// Extends a value's low bits to its lane.
    fn wrap(&mut self, value: Value, bits: u32, is_signed: bool) -> Value {
        match (32 - bits, is_signed) {
            (0, _) => value,
            (spare, false) => self.vectors.with_constant(ANDPS, value, !0 >> spare),
            (spare, true) => {
                let raised = self.vectors.shift(Shift::Left, spare, value);
                self.vectors.shift(Shift::RightSigned, spare, raised)
            }
        }
    }

    fn access(&self, tensor: usize, dtype: DType, part: usize) -> Access {
        let (_, count) = STEPS[self.vectors.step];
        Access { tensor, size: dtype.size(), count, column: part * count }
    }

    fn dtype(&self, value: ValueId) -> DType {
        self.program.type_of(value).dtype()
    }
}
