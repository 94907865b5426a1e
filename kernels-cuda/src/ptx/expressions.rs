//! The primitives, in PTX.

use std::fmt::Write;

use skudo_graph::program::{Binary, Comparison, Expr, Type, Unary, ValueId};
use skudo_sku::{DType, Scalar};

use super::{
    Printer, emit,
    newer_gpus::CONVERTS,
    registers::{arithmetic, bits},
};

const U32: Type = Type::Number(DType::U32);
const F32: Type = Type::Number(DType::F32);

impl Printer<'_> {
    /// Computes an expression, and returns the register or literal that stands for it.
    pub(super) fn expression(&mut self, expr: Expr, of_type: Type) -> String {
        let name = |value: ValueId| self.values[value.0].clone();
        let (dtype, moved) = (of_type.dtype(), bits(of_type));
        match expr {
            Expr::Input(_) | Expr::Whole(_) => {
                unreachable!("a native kernel loads its inputs, from any address")
            }
            Expr::Constant(constant) => literal(constant, dtype),
            Expr::Param(offset) => self.op(of_type, "ld.param", moved, &[&format!("[params+{offset}]")]),
            Expr::Fetch(entry, offset) => {
                let (entry, table) = (name(entry), self.buffers[0].clone());
                let address = self.op(Type::Number(DType::U64), "mad.wide", "s32", &[&entry, "1", &table]);
                self.op(of_type, "ld.global", moved, &[&format!("[{address}+{offset}]")])
            }
            Expr::Thread => self.op(of_type, "mov", "u32", &["%tid.x"]),
            Expr::Block => self.op(of_type, "mov", "u32", &["%ctaid.x"]),
            Expr::Read(variable) => self.op(of_type, "mov", moved, &[&self.variables[variable.0].clone()]),
            Expr::Unary(op, x) => self.unary(op, &name(x), self.program.type_of(x).dtype(), of_type),
            Expr::Binary(op, x, y) => self.binary(op, &name(x), &name(y), of_type),
            Expr::Compare(comparison, x, y) => {
                let compared = self.program.type_of(x).dtype();
                let instruction = match comparison {
                    Comparison::Eq => "setp.eq",
                    Comparison::Ne if compared.is_float() => "setp.neu",
                    Comparison::Ne => "setp.ne",
                    Comparison::Lt => "setp.lt",
                    Comparison::Le => "setp.le",
                };
                self.op(of_type, instruction, arithmetic(compared), &[&name(x), &name(y)])
            }
            Expr::Fma(x, y, z) => self.op(of_type, "fma.rn", moved, &[&name(x), &name(y), &name(z)]),
            Expr::Dot4(signs, a, b, sum) => {
                let types = signs.map(|is_signed| if is_signed { "s32" } else { "u32" }).join(".");
                self.op(of_type, "dp4a", &types, &[&name(a), &name(b), &name(sum)])
            }
            Expr::Minifloat(minifloat, source, result) => {
                let (source, result) = (name(source), name(result));
                let (copy, format) =
                    (self.registers.fresh(of_type), minifloat.name().trim_start_matches("f8"));
                emit!(self, "mov.{moved} {copy},{result};{CONVERTS}{format} {source}");
                copy
            }
            Expr::RoundPair(half, low, high) => self.round_pair(half, &name(low), &name(high)),
            Expr::Select(mask, yes, no) => {
                self.op(of_type, "selp", moved, &[&name(yes), &name(no), &name(mask)])
            }
        }
    }

    fn unary(&mut self, op: Unary, x: &str, from: DType, of_type: Type) -> String {
        let (to, suffix) = (of_type.dtype(), arithmetic(of_type.dtype()));
        match (op, from, to) {
            (Unary::Not, ..) => self.wrapping(of_type, "not", bits(of_type), &[x]),
            (Unary::Abs, ..) if suffix.starts_with('u') => x.to_owned(),
            (Unary::Abs, ..) => self.wrapping(of_type, "abs", suffix, &[x]),
            (Unary::Neg, ..) => self.op(of_type, "neg", suffix, &[x]),
            (Unary::Sqrt, ..) => self.op(of_type, "sqrt.rn", suffix, &[x]),
            (Unary::Floor, ..) => self.op(of_type, &format!("cvt.rmi.{suffix}"), suffix, &[x]),
            (Unary::Convert, DType::F16, _) => self.widen_f16(x),
            (Unary::Convert, DType::BF16, _) => self.op(F32, "shl", "b32", &[x, "16"]),
            (Unary::Convert, _, DType::F16 | DType::BF16) => self.round_pair(to, x, &literal(0, DType::F32)),
            (Unary::Convert, DType::F32, DType::F64) => self.op(of_type, "cvt.f64", "f32", &[x]),
            (Unary::Convert, ..) if from.is_float() || to.is_float() => {
                let rounding = if to.is_float() { "rn" } else { "rzi" };
                self.op(of_type, &format!("cvt.{rounding}.{suffix}"), arithmetic(from), &[x])
            }
            (Unary::Convert, ..) if (from.size() == 8) != (to.size() == 8) => {
                self.wrapping(of_type, &format!("cvt.{suffix}"), arithmetic(from), &[x])
            }
            // A literal's spelling depends on its type, so it goes through a register.
            (Unary::Bitcast | Unary::Convert, ..) if !x.starts_with('%') => {
                self.wrapping(of_type, "mov", bits(Type::Number(from)), &[x])
            }
            (Unary::Bitcast | Unary::Convert, ..)
                if from.size() > to.size() || from.is_signed_int() != to.is_signed_int() =>
            {
                self.wrap(x.to_owned(), of_type)
            }
            (Unary::Bitcast | Unary::Convert, ..) => x.to_owned(),
        }
    }

    fn binary(&mut self, op: Binary, x: &str, y: &str, of_type: Type) -> String {
        let dtype = of_type.dtype();
        let (suffix, float) = (arithmetic(dtype), dtype.is_float());
        match op {
            Binary::Add => self.wrapping(of_type, if float { "add.rn" } else { "add" }, suffix, &[x, y]),
            Binary::Sub => self.wrapping(of_type, if float { "sub.rn" } else { "sub" }, suffix, &[x, y]),
            Binary::Mul => self.wrapping(of_type, if float { "mul.rn" } else { "mul.lo" }, suffix, &[x, y]),
            Binary::MulHigh => self.op(of_type, "mul.hi", suffix, &[x, y]),
            Binary::DivInRange if dtype == DType::F32 => self.div_in_range(x, y),
            Binary::Div | Binary::DivInRange => self.op(of_type, "div.rn", suffix, &[x, y]),
            Binary::UnsignedDiv => self.unsigned_div(x, y, dtype),
            Binary::Min => self.op(of_type, "min", suffix, &[x, y]),
            Binary::Max => self.op(of_type, "max", suffix, &[x, y]),
            Binary::And => self.op(of_type, "and", bits(of_type), &[x, y]),
            Binary::Or => self.op(of_type, "or", bits(of_type), &[x, y]),
            Binary::Xor => self.op(of_type, "xor", bits(of_type), &[x, y]),
            Binary::Shl => {
                let count = self.shift_count(y, dtype);
                self.wrapping(of_type, "shl", bits(of_type), &[x, &count])
            }
            Binary::Shr => {
                let count = self.shift_count(y, dtype);
                self.op(of_type, "shr", suffix, &[x, &count])
            }
        }
    }

    /// PTX wants a u32, and clamps it where the primitive takes it modulo the width.
    fn shift_count(&mut self, count: &str, dtype: DType) -> String {
        if let Ok(constant) = count.parse::<i128>() {
            return constant.rem_euclid(dtype.bits().into()).to_string();
        }
        let count =
            if dtype.size() == 8 { self.op(U32, "cvt.u32", "u64", &[count]) } else { count.to_owned() };
        self.op(U32, "and", "b32", &[&count, &(dtype.bits() - 1).to_string()])
    }

    /// PTX leaves division by zero undefined.
    fn unsigned_div(&mut self, x: &str, y: &str, dtype: DType) -> String {
        let (of_type, suffix) = (Type::Number(dtype), if dtype.size() == 8 { "u64" } else { "u32" });
        let mut unsigned = |value: &str| match dtype {
            DType::I8 | DType::I16 => self.op(U32, "cvt.u32", &format!("u{}", dtype.bits()), &[value]),
            _ => value.to_owned(),
        };
        let (x, y) = (unsigned(x), unsigned(y));
        let quotient = self.op(of_type, "div", suffix, &[&x, &y]);
        let by_zero = self.op(Type::Mask, "setp.eq", suffix, &[&y, "0"]);
        self.wrapping(of_type, "selp", bits(of_type), &["0", &quotient, &by_zero])
    }

    /// The conversion drops a NaN's sign, which copysign needs.
    fn widen_f16(&mut self, x: &str) -> String {
        let half = self.registers.half();
        emit!(self, "cvt.u16.u32 {half},{x}");
        let (widened, raised) =
            (self.op(F32, "cvt.f32", "f16", &[&half]), self.op(U32, "shl", "b32", &[x, "16"]));
        let sign = self.op(U32, "and", "b32", &[&raised, "0x80000000"]);
        self.op(F32, "or", "b32", &[&widened, &sign])
    }

    /// [`for_gpu`](super::for_gpu) rewrites this instruction for GPUs that lack it.
    fn round_pair(&mut self, half: DType, low: &str, high: &str) -> String {
        self.op(U32, &format!("cvt.rn.{half}x2"), "f32", &[high, low])
    }

    /// One Newton-Raphson step on the reciprocal, and Markstein's correction of the quotient. `div.rn` is the same,
    /// but its branch for extreme operands keeps a thread's lanes from overlapping.
    fn div_in_range(&mut self, x: &str, y: &str) -> String {
        let (estimate, negated) =
            (self.op(F32, "rcp.approx.ftz", "f32", &[y]), self.op(F32, "neg", "f32", &[y]));
        let mut fma = |operands: [&str; 3]| self.op(F32, "fma.rn", "f32", &operands);
        let error = fma([&negated, &estimate, &literal(1f32.to_bits().into(), DType::F32)]);
        let reciprocal = fma([&estimate, &error, &estimate]);
        let quotient = fma([x, &reciprocal, &literal(0, DType::F32)]);
        let residual = fma([&negated, &quotient, x]);
        fma([&reciprocal, &residual, &quotient])
    }

    /// One instruction, into a fresh register.
    fn op(&mut self, of_type: Type, instruction: &str, suffix: &str, operands: &[&str]) -> String {
        let result = self.registers.fresh(of_type);
        emit!(self, "{instruction}.{suffix} {result},{}", operands.join(","));
        result
    }

    /// An instruction whose result may not fit an 8- or 16-bit type.
    fn wrapping(&mut self, of_type: Type, instruction: &str, suffix: &str, operands: &[&str]) -> String {
        let result = self.op(of_type, instruction, suffix, operands);
        self.wrap(result, of_type)
    }

    fn wrap(&mut self, register: String, of_type: Type) -> String {
        match of_type {
            Type::Number(dtype) if dtype.size() < 4 => {
                let sign = if dtype.is_signed_int() { 's' } else { 'u' };
                self.op(of_type, &format!("cvt.{sign}32"), &format!("{sign}{}", dtype.bits()), &[&register])
            }
            _ => register,
        }
    }
}

fn literal(bits: u64, dtype: DType) -> String {
    match dtype {
        DType::F32 => format!("0f{bits:08X}"),
        DType::F64 => format!("0d{bits:016X}"),
        // In decimal, the least i64 is the negation of a number that is too large.
        DType::I64 | DType::U64 if bits >> 63 == 1 => format!("{bits:#x}"),
        _ => Scalar::from_bits(bits, dtype).to_string(),
    }
}
