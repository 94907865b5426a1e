//! The primitives, in C++. Integers are added, multiplied and shifted left as unsigned, so nothing is undefined.

use skudo_graph::program::{Binary, Comparison, Expr, Program, Type, Unary, ValueId};
use skudo_kernels_gpu::shapes::params::address_at;
use skudo_sku::DType;

/// The 16-bit floats and bool are only their bits.
pub fn type_name(of_type: Type) -> &'static str {
    match of_type {
        Type::Mask => "bool",
        Type::Number(DType::F16 | DType::BF16) => "u16",
        Type::Number(DType::Bool) => "u8",
        Type::Number(dtype) => dtype.name(),
    }
}

/// The text of a constant, which needs no name.
pub fn operand(expr: Expr, of_type: Type) -> Option<String> {
    let (Expr::Constant(bits), name) = (expr, type_name(of_type)) else { return None };
    Some(match of_type.dtype() {
        float @ (DType::F32 | DType::F64) => format!("AS({name},u{}({bits:#x}))", float.bits()),
        _ => format!("{name}({bits:#x})"),
    })
}

pub fn expression(expr: Expr, result: ValueId, program: &Program, names: &[String]) -> String {
    let (of_type, name) = (program.type_of(result), |value: ValueId| &names[value.0]);
    let (dtype, to) = (of_type.dtype(), type_name(of_type));
    match expr {
        Expr::Input(_) | Expr::Whole(_) | Expr::Constant(_) => {
            unreachable!("a native kernel loads its inputs from any address, and constants are operands")
        }
        Expr::Param(offset) if dtype.size() == 8 => format!("AS({to},in.words[{}])", offset / 8),
        Expr::Param(offset) => format!("AS({to},u32(in.words[{}]>>{}))", offset / 8, offset % 8 * 8),
        Expr::Fetch(entry, offset) => {
            format!("LOAD({to},GLOBAL(in.words[{}])+{}+{offset})", address_at(0) / 8, name(entry))
        }
        Expr::Thread => "THREAD".to_owned(),
        Expr::Block => "BLOCK".to_owned(),
        Expr::Read(variable) => variable.to_string(),
        Expr::Unary(op, x) => unary(op, name(x), program.type_of(x).dtype(), of_type),
        Expr::Binary(op, x, y) => binary(op, name(x), name(y), dtype),
        Expr::Compare(comparison, x, y) => {
            let operator = match comparison {
                Comparison::Eq => "==",
                Comparison::Ne => "!=",
                Comparison::Lt => "<",
                Comparison::Le => "<=",
            };
            format!("{}{operator}{}", name(x), name(y))
        }
        Expr::Fma(x, y, z) => format!("{}({},{},{})", builtin("fma", dtype), name(x), name(y), name(z)),
        // The 8-bit floats that gfx942 converts are other formats.
        Expr::Minifloat(.., result) => name(result).to_string(),
        Expr::Dot4(signs, a, b, sum) => {
            let types = signs.map(|is_signed| if is_signed { "i8" } else { "u8" }).join(",");
            format!("dot4<{types}>({},{},{})", name(a), name(b), name(sum))
        }
        Expr::RoundPair(half, low, high) => {
            format!("to_{half}({})|u32(to_{half}({}))<<16", name(low), name(high))
        }
        Expr::Select(mask, yes, no) => format!("{}?{}:{}", name(mask), name(yes), name(no)),
    }
}

fn unary(op: Unary, x: &str, from: DType, of_type: Type) -> String {
    match (op, from, of_type.dtype()) {
        (Unary::Not, ..) if of_type == Type::Mask => format!("!{x}"),
        (Unary::Not, ..) => format!("~{x}"),
        (Unary::Neg, ..) => format!("-{x}"),
        (Unary::Abs, ..) if from.is_float() => format!("{}({x})", builtin("fabs", from)),
        (Unary::Abs, ..) => format!("{x}<0?-{0}({x}):{0}({x})", wide_unsigned(from)),
        (Unary::Sqrt, DType::F32, _) => format!("sqrt_f32({x})"),
        (Unary::Sqrt, ..) => format!("{}({x})", builtin("sqrt", from)),
        (Unary::Floor, ..) => format!("{}({x})", builtin("floor", from)),
        (Unary::Bitcast, ..) => format!("AS({},{x})", type_name(of_type)),
        (Unary::Convert, DType::F16 | DType::BF16, _) => format!("from_{from}({x})"),
        (Unary::Convert, _, to @ (DType::F16 | DType::BF16)) => format!("to_{to}({x})"),
        (Unary::Convert, ..) => x.to_owned(),
    }
}

fn binary(op: Binary, x: &str, y: &str, dtype: DType) -> String {
    let (wide, width) = (wide_unsigned(dtype), dtype.bits());
    let wrapping = |operator| {
        if dtype.is_float() { format!("{x}{operator}{y}") } else { format!("{wide}({x}){operator}{y}") }
    };
    match op {
        Binary::Add => wrapping("+"),
        Binary::Sub => wrapping("-"),
        Binary::Mul => wrapping("*"),
        Binary::MulHigh => format!("u64({x})*{y}>>32"),
        Binary::Div | Binary::DivInRange => format!("{x}/{y}"),
        Binary::UnsignedDiv => format!("{y}?u{width}({x})/u{width}({y}):0"),
        Binary::Min => format!("{x}<{y}?{x}:{y}"),
        Binary::Max => format!("{x}<{y}?{y}:{x}"),
        Binary::And => format!("{x}&{y}"),
        Binary::Or => format!("{x}|{y}"),
        Binary::Xor => format!("{x}^{y}"),
        Binary::Shl => format!("{wide}({x})<<({y}&{})", width - 1),
        Binary::Shr => format!("{x}>>({y}&{})", width - 1),
    }
}

/// An unsigned type that C++ will not promote to a signed one.
fn wide_unsigned(dtype: DType) -> &'static str {
    if dtype.size() == 8 { "u64" } else { "u32" }
}

fn builtin(name: &str, dtype: DType) -> String {
    format!("__builtin_{name}{}", if dtype == DType::F32 { "f" } else { "" })
}
