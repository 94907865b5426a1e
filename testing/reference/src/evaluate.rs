//! Runs a program on one element. This fixes what each instruction means to a printer, and lets tests
//! show that a recording gives the CPU's bits.

use std::ops::ControlFlow;

use skudo_graph::program::{Binary, Comparison, Expr, Program, Statement, Type, Unary, ValueId};
use skudo_sku::{DType, Scalar};

/// The bits of a formula's results, given those of its inputs.
pub fn evaluate(program: &Program, inputs: &[u64]) -> Vec<u64> {
    let (values, variables) = (vec![0; program.types.len()], vec![0; program.variables]);
    let mut machine = Machine { program, inputs, values, variables };
    let _ = machine.run(&program.body);
    program.results.iter().map(|result| machine.values[result.0]).collect()
}

struct Machine<'a> {
    program: &'a Program,
    inputs: &'a [u64],
    values: Vec<u64>,
    variables: Vec<u64>,
}

impl Machine<'_> {
    fn run(&mut self, block: &[Statement]) -> ControlFlow<()> {
        for statement in block {
            match statement {
                Statement::Let(value, expr) => {
                    let bits = self.compute(*expr, self.dtype(*value));
                    self.values[value.0] = match self.program.type_of(*value) {
                        Type::Mask => bits & 1,
                        Type::Number(dtype) => dtype.truncate(bits),
                    };
                }
                Statement::Declare(variable, value) | Statement::Assign(variable, value) => {
                    self.variables[variable.0] = self.values[value.0];
                }
                Statement::If(mask, block) if self.values[mask.0] != 0 => self.run(block)?,
                Statement::Loop(cap, block) => drop((0..*cap).try_for_each(|_| self.run(block))),
                Statement::BreakUnless(mask) if self.values[mask.0] == 0 => return ControlFlow::Break(()),
                Statement::If(..) | Statement::BreakUnless(_) => {}
                Statement::Load(..) | Statement::Store(..) | Statement::Barrier => {
                    unreachable!("only kernels use memory")
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn compute(&self, expr: Expr, dtype: DType) -> u64 {
        let bits = |value: ValueId| self.values[value.0];
        let number = |value: ValueId| Scalar::from_bits(bits(value), self.dtype(value));
        match expr {
            Expr::Input(index) => self.inputs[index],
            Expr::Param(_)
            | Expr::Fetch(..)
            | Expr::Whole(_)
            | Expr::Dot4(..)
            | Expr::Thread
            | Expr::Block => {
                unreachable!("only kernels are launched")
            }
            Expr::Minifloat(.., result) => bits(result),
            Expr::Constant(constant) => constant,
            Expr::Read(variable) => self.variables[variable.0],
            Expr::Unary(op, x) => unary(op, bits(x), number(x), dtype),
            Expr::Binary(op, x, y) => match (number(x), number(y)) {
                (Scalar::Int(x), Scalar::Int(y)) => int_binary(op, x, y, dtype) as u64,
                (x, y) => round(float_binary(op, x.to_f64(), y.to_f64()), dtype),
            },
            Expr::Compare(comparison, x, y) => u64::from(match (number(x), number(y)) {
                (Scalar::Int(x), Scalar::Int(y)) => compare(comparison, x, y),
                (x, y) => compare(comparison, x.to_f64(), y.to_f64()),
            }),
            Expr::Fma(x, y, z) => match [x, y, z].map(|value| number(value).to_f64()) {
                [x, y, z] if dtype == DType::F64 => x.mul_add(y, z).to_bits(),
                [x, y, z] => (x as f32).mul_add(y as f32, z as f32).to_bits().into(),
            },
            Expr::RoundPair(half, low, high) => {
                round(number(low).to_f64(), half) | round(number(high).to_f64(), half) << 16
            }
            Expr::Select(mask, yes, no) => bits(if bits(mask) != 0 { yes } else { no }),
        }
    }

    fn dtype(&self, value: ValueId) -> DType {
        self.program.type_of(value).dtype()
    }
}

fn unary(op: Unary, bits: u64, number: Scalar, dtype: DType) -> u64 {
    let sign = 1 << (dtype.bits() - 1);
    match (op, number) {
        (Unary::Abs, Scalar::Int(x)) => x.unsigned_abs() as u64,
        (Unary::Abs, _) => bits & !sign,
        (Unary::Neg, _) => bits ^ sign,
        (Unary::Not, _) => !bits,
        (Unary::Bitcast, _) => bits,
        (Unary::Sqrt, x) => round(x.to_f64().sqrt(), dtype),
        (Unary::Floor, x) => round(x.to_f64().floor(), dtype),
        (Unary::Convert, x) if dtype.is_float() => x.to_bits(dtype).expect("a float dtype takes any number"),
        (Unary::Convert, Scalar::Int(x)) => x as u64,
        (Unary::Convert, Scalar::Float(x)) => x as i128 as u64,
    }
}

fn int_binary(op: Binary, x: i128, y: i128, dtype: DType) -> i128 {
    let unsigned = |value: i128| dtype.truncate(value as u64);
    let count = y.rem_euclid(dtype.bits().into());
    match op {
        Binary::Add => x + y,
        Binary::Sub => x - y,
        Binary::Mul => x.wrapping_mul(y),
        Binary::UnsignedDiv => unsigned(x).checked_div(unsigned(y)).unwrap_or(0).into(),
        Binary::Min => x.min(y),
        Binary::Max => x.max(y),
        Binary::And => x & y,
        Binary::Or => x | y,
        Binary::Xor => x ^ y,
        Binary::Shl => x << count,
        Binary::Shr => x >> count,
        Binary::Div | Binary::DivInRange | Binary::MulHigh => unreachable!("`Int` has no {op:?}"),
    }
}

/// f64 has over twice the precision of f32, so rounding its result again equals rounding once.
fn float_binary(op: Binary, x: f64, y: f64) -> f64 {
    match op {
        Binary::Add => x + y,
        Binary::Sub => x - y,
        Binary::Mul => x * y,
        Binary::Div | Binary::DivInRange => x / y,
        _ => unreachable!("`Float` has no {op:?}"),
    }
}

fn compare<T: PartialOrd>(comparison: Comparison, x: T, y: T) -> bool {
    match comparison {
        Comparison::Eq => x == y,
        Comparison::Ne => x != y,
        Comparison::Lt => x < y,
        Comparison::Le => x <= y,
    }
}

fn round(value: f64, dtype: DType) -> u64 {
    Scalar::Float(value).to_bits(dtype).expect("a float dtype takes any number")
}
