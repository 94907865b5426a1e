//! Prints a program for people to read.

use std::fmt::{self, Display, Formatter};

use skudo_sku::Scalar;

use super::{Expr, Program, Statement, Type, ValueId, Variable};

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.list(f, &self.body, 0)?;
        self.results.iter().try_for_each(|result| writeln!(f, "return {result}"))
    }
}

impl Program {
    fn list(&self, f: &mut Formatter<'_>, block: &[Statement], indent: usize) -> fmt::Result {
        for statement in block {
            let line = match statement {
                Statement::Let(value, expr) => {
                    let of_type = self.type_of(*value);
                    format!("{value}: {of_type} = {}", describe(*expr, of_type))
                }
                Statement::Declare(variable, value) => format!("var {variable} = {value}"),
                Statement::Assign(variable, value) => format!("{variable} = {value}"),
                Statement::If(mask, _) => format!("if {mask}:"),
                Statement::Loop(cap, _) => format!("at most {cap} times:"),
                Statement::BreakUnless(mask) => format!("break unless {mask}"),
                Statement::Load(..) | Statement::Store(..) | Statement::Barrier => format!("{statement:?}"),
            };
            writeln!(f, "{:indent$}{line}", "")?;
            if let Statement::If(_, inner) | Statement::Loop(_, inner) = statement {
                self.list(f, inner, indent + 4)?;
            }
        }
        Ok(())
    }
}

fn describe(expr: Expr, of_type: Type) -> String {
    match (expr, of_type) {
        (Expr::Input(index), _) => format!("input {index}"),
        (Expr::Constant(bits), Type::Number(dtype)) => Scalar::from_bits(bits, dtype).to_string(),
        (Expr::Constant(bits), Type::Mask) => (bits != 0).to_string(),
        (Expr::Param(_) | Expr::Fetch(..) | Expr::Whole(_) | Expr::Thread | Expr::Block, _) => {
            format!("{expr:?}")
        }
        (Expr::Read(variable), _) => variable.to_string(),
        (Expr::Unary(op, x), _) => format!("{op:?}({x})"),
        (Expr::Binary(op, x, y), _) => format!("{op:?}({x}, {y})"),
        (Expr::Compare(op, x, y), _) => format!("{op:?}({x}, {y})"),
        (Expr::Fma(x, y, z), _) => format!("Fma({x}, {y}, {z})"),
        (Expr::Dot4(signs, a, b, sum), _) => format!("Dot4({signs:?}, {a}, {b}, {sum})"),
        (Expr::Minifloat(dtype, source, result), _) => format!("Minifloat({dtype}, {source}, {result})"),
        (Expr::RoundPair(half, low, high), _) => format!("RoundPair({half}, {low}, {high})"),
        (Expr::Select(mask, yes, no), _) => format!("Select({mask}, {yes}, {no})"),
    }
}

impl Display for ValueId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for Variable {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "x{}", self.0)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mask => f.write_str("mask"),
            Self::Number(dtype) => dtype.fmt(f),
        }
    }
}
