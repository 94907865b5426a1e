//! Inlines a recorded formula. So a formula's own code runs only once, however many kernels it goes into.

use super::{Expr, Program, Statement, ValueId, Variable, builder};

/// Records a formula's instructions again on these inputs, and gives its results.
pub fn replay(program: &Program, inputs: &[ValueId]) -> Vec<ValueId> {
    let (values, variables) = (vec![ValueId(0); program.types.len()], vec![Variable(0); program.variables]);
    let mut copy = Replay { program, inputs, values, variables };
    copy.block(&program.body);
    program.results.iter().map(|result| copy.values[result.0]).collect()
}

struct Replay<'a> {
    program: &'a Program,
    inputs: &'a [ValueId],
    /// What each of the formula's values and variables has become.
    values: Vec<ValueId>,
    variables: Vec<Variable>,
}

impl Replay<'_> {
    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            match *statement {
                Statement::Let(value, Expr::Input(index)) => self.values[value.0] = self.inputs[index],
                Statement::Let(value, expr) => {
                    self.values[value.0] =
                        builder::define(self.program.type_of(value), self.expression(expr));
                }
                Statement::Declare(variable, value) => {
                    self.variables[variable.0] = builder::declare(self.values[value.0]);
                }
                Statement::Assign(variable, value) => {
                    builder::assign(self.variables[variable.0], self.values[value.0])
                }
                Statement::If(mask, ref body) => builder::when(self.values[mask.0], || self.block(body)),
                Statement::Loop(cap, ref body) => builder::repeat(cap as usize, || self.block(body)),
                Statement::BreakUnless(mask) => builder::push(Statement::BreakUnless(self.values[mask.0])),
                Statement::Load(..) | Statement::Store(..) | Statement::Barrier => {
                    unreachable!("no primitive touches memory")
                }
            }
        }
    }

    fn expression(&self, expr: Expr) -> Expr {
        let new = |value: ValueId| self.values[value.0];
        match expr {
            Expr::Read(variable) => Expr::Read(self.variables[variable.0]),
            Expr::Unary(op, x) => Expr::Unary(op, new(x)),
            Expr::Binary(op, x, y) => Expr::Binary(op, new(x), new(y)),
            Expr::Compare(op, x, y) => Expr::Compare(op, new(x), new(y)),
            Expr::Fma(x, y, z) => Expr::Fma(new(x), new(y), new(z)),
            Expr::Select(mask, yes, no) => Expr::Select(new(mask), new(yes), new(no)),
            Expr::Minifloat(dtype, source, result) => Expr::Minifloat(dtype, new(source), new(result)),
            Expr::Constant(_) => expr,
            _ => unreachable!("no primitive gives {expr:?}"),
        }
    }
}
