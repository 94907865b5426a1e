//! The program being recorded. It is kept by the thread, so that recorded values are plain numbers and a
//! formula needs no context to make a constant.

use std::{cell::RefCell, collections::HashMap, mem};

use skudo_sku::DType;

use super::{Expr, Location, Program, Statement, Type, Value, Variable};

#[derive(Default)]
struct Tape {
    types: Vec<Type>,
    /// A loaded value has none.
    definitions: Vec<Option<Expr>>,
    relaxed: Vec<bool>,
    /// Whether new values are relaxed.
    relaxing: bool,
    /// What stands in for some of the parameters, by their offset.
    replaced: HashMap<usize, Expr>,
    variables: usize,
    block: Vec<Statement>,
    /// What is already computed and still in scope.
    known: HashMap<(Type, Expr, bool), Value>,
}

thread_local! {
    static TAPE: RefCell<Tape> = RefCell::default();
}

/// Records everything that `body` does.
pub fn capture(body: impl FnOnce() -> Option<Value>) -> Program {
    // Constants are folded on this thread.
    let _mode = skudo_sku::DefaultFloatMode::enter();
    let outer = TAPE.take();
    let result = body();
    let Tape { types, relaxed, variables, block, .. } = TAPE.replace(outer);
    Program { types, relaxed, variables, body: block, result }
}

/// The value of `expr`, computed only if no equal one is in scope.
pub fn define(of_type: Type, expr: Expr) -> Value {
    TAPE.with_borrow_mut(|tape| {
        let expr =
            if let Expr::Param(offset) = expr { *tape.replaced.get(&offset).unwrap_or(&expr) } else { expr };
        let key = (of_type, expr, tape.relaxing);
        if let Some(&value) = tape.known.get(&key) {
            return value;
        }
        let value = Value(tape.types.len());
        tape.types.push(of_type);
        tape.definitions.push(Some(expr));
        tape.relaxed.push(tape.relaxing);
        tape.block.push(Statement::Let(value, expr));
        if !matches!(expr, Expr::Read(_)) {
            tape.known.insert(key, value);
        }
        value
    })
}

/// As [`define`], for a number.
pub fn number(dtype: DType, expr: Expr) -> Value {
    define(Type::Number(dtype), expr)
}

/// Records `body` with its float arithmetic marked as relaxed, or not.
pub fn relaxed<T>(relaxed: bool, body: impl FnOnce() -> T) -> T {
    let outer = TAPE.with_borrow_mut(|tape| mem::replace(&mut tape.relaxing, relaxed));
    let result = body();
    TAPE.with_borrow_mut(|tape| tape.relaxing = outer);
    result
}

/// From here on, `expr` stands in for the parameter at this offset.
pub fn replace_param(offset: usize, expr: Expr) {
    TAPE.with_borrow_mut(|tape| tape.replaced.insert(offset, expr));
}

pub fn is_replaced(offset: usize) -> bool {
    TAPE.with_borrow(|tape| tape.replaced.contains_key(&offset))
}

/// Defines `count` values from memory. Memory may change, so no load stands in for another.
pub fn load(of_type: Type, location: Location, count: usize) -> Vec<Value> {
    TAPE.with_borrow_mut(|tape| {
        let values: Vec<_> = (tape.types.len()..).take(count).map(Value).collect();
        tape.types.extend(values.iter().map(|_| of_type));
        tape.definitions.resize(tape.types.len(), None);
        tape.relaxed.resize(tape.types.len(), false);
        tape.block.push(Statement::Load(location, values.clone()));
        values
    })
}

pub fn type_of(value: Value) -> Type {
    TAPE.with_borrow(|tape| tape.types[value.0])
}

pub fn definition(value: Value) -> Option<Expr> {
    TAPE.with_borrow(|tape| tape.definitions[value.0])
}

pub fn declare(initial: Value) -> Variable {
    TAPE.with_borrow_mut(|tape| {
        let variable = Variable(tape.variables);
        tape.variables += 1;
        tape.block.push(Statement::Declare(variable, initial));
        variable
    })
}

pub fn push(statement: Statement) {
    TAPE.with_borrow_mut(|tape| tape.block.push(statement));
}

/// Records `body` as a block of its own. The values that it defines end with it.
pub fn block(body: impl FnOnce()) -> Vec<Statement> {
    let outer = TAPE.with_borrow_mut(|tape| mem::take(&mut tape.block));
    body();
    TAPE.with_borrow_mut(|tape| {
        for statement in &tape.block {
            if let &Statement::Let(value, expr) = statement {
                tape.known.remove(&(tape.types[value.0], expr, tape.relaxed[value.0]));
            }
        }
        mem::replace(&mut tape.block, outer)
    })
}

/// Records `body` as a block that runs if `mask` is true.
pub fn when(mask: Value, body: impl FnOnce()) {
    push(Statement::If(mask, block(body)));
}
