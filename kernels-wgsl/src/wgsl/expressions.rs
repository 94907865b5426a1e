//! Each primitive, as an expression on bits.

use skudo_graph::program::{Binary, Comparison, Expr, Unary, ValueId};
use skudo_sku::DType;

use super::{Printer, library::Part, memory};

impl Printer<'_> {
    /// `dtype` is the result's, or `None` for a truth value.
    pub(super) fn expression(&mut self, expr: Expr, dtype: Option<DType>) -> String {
        let name = |value: ValueId| self.values[value.0].clone();
        match (expr, dtype) {
            (Expr::Thread, _) => "thread.x".to_owned(),
            (Expr::Block, _) => "block.x".to_owned(),
            (Expr::Whole(operand), _) => format!("whole_{operand}"),
            (Expr::RoundPair(half, low, high), _) => {
                self.call(Part::of_half(half), &format!("{half}_pair"), &[&name(low), &name(high)])
            }
            (Expr::Minifloat(.., result), _) => name(result).to_string(),
            (Expr::Dot4([a_is_signed, b_is_signed], a, b, sum), _) => {
                let bytes = |word, is_signed| match is_signed {
                    true => format!("unpack4xI8({})", name(word)),
                    false => format!("vec4<i32>(unpack4xU8({}))", name(word)),
                };
                format!(
                    "{} + bitcast<u32>(dot({}, {}))",
                    name(sum),
                    bytes(a, a_is_signed),
                    bytes(b, b_is_signed)
                )
            }
            (Expr::Read(variable), _) => format!("r{}", variable.0),
            (Expr::Select(mask, yes, no), _) => {
                format!("select({}, {}, {})", name(no), name(yes), name(mask))
            }
            (Expr::Compare(comparison, x, y), _) => {
                self.compare(comparison, self.number_type(x), &name(x), &name(y))
            }
            (Expr::Unary(Unary::Not, x), None) => format!("!{}", name(x)),
            (Expr::Binary(Binary::And, x, y), None) => format!("{} & {}", name(x), name(y)),
            (Expr::Binary(Binary::Or, x, y), None) => format!("{} | {}", name(x), name(y)),
            (Expr::Binary(Binary::Xor, x, y), None) => format!("{} != {}", name(x), name(y)),
            (Expr::Param(offset), Some(dtype)) => memory::param(offset, dtype),
            (Expr::Constant(bits), Some(dtype)) => literal(bits, dtype),
            (Expr::Unary(op, x), Some(dtype)) => self.unary(op, self.number_type(x), dtype, &name(x)),
            (Expr::Binary(op, x, y), Some(dtype)) => self.binary(op, dtype, &name(x), &name(y)),
            (Expr::Fma(x, y, z), Some(dtype)) => {
                self.arithmetic(dtype, "fma", &[&name(x), &name(y), &name(z)])
            }
            _ => unreachable!("no kernel computes {expr:?} as {dtype:?}"),
        }
    }

    fn compare(&mut self, comparison: Comparison, dtype: DType, x: &str, y: &str) -> String {
        let (operator, function) = match comparison {
            Comparison::Eq => ("==", "float_eq"),
            Comparison::Ne => ("!=", "!float_eq"),
            Comparison::Lt => ("<", "float_lt"),
            Comparison::Le => ("<=", "float_le"),
        };
        if dtype.is_float() {
            self.on_bits(Part::Floats, dtype, function, &[x, y])
        } else {
            format!("{} {operator} {}", integer(x, dtype), integer(y, dtype))
        }
    }

    fn unary(&mut self, op: Unary, from: DType, to: DType, x: &str) -> String {
        let sign = 1 << (to.bits() - 1);
        match op {
            Unary::Neg => format!("{x} ^ {}", literal(sign, to)),
            Unary::Abs if to.is_float() => format!("{x} & {}", literal(sign - 1, to)),
            Unary::Abs if to.is_signed_int() => {
                let negated = low_bits(&format!("{} - {x}", literal(0, to)), to);
                format!("select({x}, {negated}, {x} >= {})", literal(sign, to))
            }
            Unary::Abs | Unary::Bitcast => x.to_owned(),
            Unary::Not => low_bits(&format!("~{x}"), to),
            Unary::Sqrt => self.arithmetic(to, "sqrt", &[x]),
            Unary::Floor => self.on_bits(Part::Floats, to, "float_floor", &[x]),
            Unary::Convert if from.is_float() || to.is_float() => self.convert_float(from, to, x),
            Unary::Convert if !from.is_signed_int() && from.size() <= to.size() && to.size() < 8 => {
                x.to_owned()
            }
            // Straight from i32 to u64, naga's SPIR-V drops the sign.
            Unary::Convert if from.is_signed_int() && to.size() == 8 => {
                format!("bitcast<u64>(i64({}))", integer(x, from))
            }
            Unary::Convert => low_bits(&format!("{}({})", holder(to), integer(x, from)), to),
        }
    }

    /// WGSL's own conversions may round either way.
    fn convert_float(&mut self, from: DType, to: DType, x: &str) -> String {
        use DType::*;
        let direct = format!("{to}_from_{from}");
        let through = match (from, to) {
            (half @ (F16 | BF16), _) | (_, half @ (F16 | BF16)) => {
                return self.call(Part::of_half(half), &direct, &[x]);
            }
            (F32, F64) | (F64 | I64 | U64, F32) => return self.call(Part::Widths, &direct, &[x]),
            (F32, I64 | U64) => F64,
            (F64, I32 | U32) | (I32 | U32, F64) => I64,
            (F32 | F64, _) => return self.on_bits(Part::Parts, to, "to_whole", &[x]),
            (I32 | I64, _) => return self.on_bits(Part::Parts, to, "from_signed", &[x]),
            _ => return self.on_bits(Part::Parts, to, "from_unsigned", &[x]),
        };
        let halfway = self.unary(Unary::Convert, from, through, x);
        self.unary(Unary::Convert, through, to, &halfway)
    }

    fn binary(&mut self, op: Binary, dtype: DType, x: &str, y: &str) -> String {
        let wrapping = |operator: &str| low_bits(&format!("{x} {operator} {y}"), dtype);
        let count = || format!("(u32({y}) & {}u)", dtype.bits() - 1);
        let choose = |operator: &str| {
            format!("select({y}, {x}, ({} {operator} {}))", integer(x, dtype), integer(y, dtype))
        };
        match op {
            Binary::Add if dtype.is_float() => self.arithmetic(dtype, "add", &[x, y]),
            Binary::Sub if dtype.is_float() => self.arithmetic(dtype, "sub", &[x, y]),
            Binary::Mul if dtype.is_float() => self.arithmetic(dtype, "mul", &[x, y]),
            Binary::DivInRange if self.relaxed => self.arithmetic(dtype, "div_in_range", &[x, y]),
            Binary::Div | Binary::DivInRange => self.arithmetic(dtype, "div", &[x, y]),
            Binary::Add => wrapping("+"),
            Binary::Sub => wrapping("-"),
            Binary::Mul => wrapping("*"),
            Binary::MulHigh => self.call(Part::MulHigh, "mul_high", &[x, y]),
            // naga refuses a divisor that is a constant zero.
            Binary::UnsignedDiv => format!("select({x} / max({y}, 1), {y}, {y} == 0)"),
            Binary::Min => choose("<"),
            Binary::Max => choose(">"),
            Binary::And => format!("{x} & {y}"),
            Binary::Or => format!("{x} | {y}"),
            Binary::Xor => format!("{x} ^ {y}"),
            Binary::Shl => low_bits(&format!("{x} << {}", count()), dtype),
            Binary::Shr if dtype.is_signed_int() => {
                low_bits(&format!("bitcast<{}>({} >> {})", holder(dtype), integer(x, dtype), count()), dtype)
            }
            Binary::Shr => format!("{x} >> {}", count()),
        }
    }
}

/// The WGSL type that holds a dtype's bits.
fn holder(dtype: DType) -> &'static str {
    if dtype.size() == 8 { "u64" } else { "u32" }
}

fn literal(bits: u64, dtype: DType) -> String {
    let suffix = if dtype.size() == 8 { "lu" } else { "u" };
    if bits < 256 { format!("{bits}{suffix}") } else { format!("{bits:#x}{suffix}") }
}

/// Drops what overflowed a narrow type.
pub fn low_bits(expression: &str, dtype: DType) -> String {
    if dtype.size() < 4 {
        format!("({expression}) & {}", literal(dtype.truncate(u64::MAX), dtype))
    } else {
        expression.to_owned()
    }
}

/// An integer's value, in a WGSL type of its own signedness.
fn integer(bits: &str, dtype: DType) -> String {
    match dtype {
        DType::I64 => format!("bitcast<i64>({bits})"),
        DType::I32 => format!("bitcast<i32>({bits})"),
        DType::I8 | DType::I16 => format!("(bitcast<i32>({bits} << {0}u) >> {0}u)", 32 - dtype.bits()),
        _ => bits.to_owned(),
    }
}
