//! The IR builder, which holds the program being recorded. It is kept by the thread, so that recorded values are plain numbers and a
//! formula needs no context to make a constant.

use std::{cell::RefCell, collections::HashMap, mem};

use skudo_sku::DType;

use super::{Expr, Location, Program, Statement, Type, ValueId, Variable};

#[derive(Default)]
struct Builder {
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
    known: HashMap<(Type, Expr, bool), ValueId>,
}

thread_local! {
    static BUILDER: RefCell<Builder> = RefCell::default();
}

/// Records everything that `body` does.
pub fn capture(body: impl FnOnce() -> Vec<ValueId>) -> Program {
    /// Puts the enclosing program back, even if a formula panics.
    struct Restore(Builder);
    impl Drop for Restore {
        fn drop(&mut self) {
            BUILDER.set(mem::take(&mut self.0));
        }
    }

    // Constants are folded on this thread.
    let (_mode, _outer) = (skudo_sku::DefaultFloatMode::enter(), Restore(BUILDER.take()));
    let results = body();
    let Builder { types, relaxed, variables, block, .. } = BUILDER.take();
    Program { types, relaxed, variables, body: block, results }
}

/// The value of `expr`, computed only if no equal one is in scope.
pub fn define(of_type: Type, expr: Expr) -> ValueId {
    BUILDER.with_borrow_mut(|builder| {
        let expr = if let Expr::Param(offset) = expr {
            *builder.replaced.get(&offset).unwrap_or(&expr)
        } else {
            expr
        };
        let key = (of_type, expr, builder.relaxing);
        if let Some(&value) = builder.known.get(&key) {
            return value;
        }
        let value = ValueId(builder.types.len());
        builder.types.push(of_type);
        builder.definitions.push(Some(expr));
        builder.relaxed.push(builder.relaxing);
        builder.block.push(Statement::Let(value, expr));
        if !matches!(expr, Expr::Read(_)) {
            builder.known.insert(key, value);
        }
        value
    })
}

/// As [`define`], for a number.
pub fn number(dtype: DType, expr: Expr) -> ValueId {
    // Printers know an 8-bit float only as a byte.
    define(Type::Number(if dtype.minifloat().is_some() { DType::U8 } else { dtype }), expr)
}

/// Records `body` with its float arithmetic marked as relaxed, or not.
pub fn relaxed<T>(relaxed: bool, body: impl FnOnce() -> T) -> T {
    let outer = BUILDER.with_borrow_mut(|builder| mem::replace(&mut builder.relaxing, relaxed));
    let result = body();
    BUILDER.with_borrow_mut(|builder| builder.relaxing = outer);
    result
}

/// From here on, `expr` stands in for the parameter at this offset.
pub fn replace_param(offset: usize, expr: Expr) {
    BUILDER.with_borrow_mut(|builder| builder.replaced.insert(offset, expr));
}

/// Whether something stands in for the parameter at this offset.
pub fn is_replaced(offset: usize) -> bool {
    BUILDER.with_borrow(|builder| builder.replaced.contains_key(&offset))
}

/// Defines `count` values from memory. Memory may change, so no load stands in for another.
pub fn load(of_type: Type, location: Location, count: usize) -> Vec<ValueId> {
    BUILDER.with_borrow_mut(|builder| {
        let values: Vec<_> = (builder.types.len()..).take(count).map(ValueId).collect();
        builder.types.extend(values.iter().map(|_| of_type));
        builder.definitions.resize(builder.types.len(), None);
        builder.relaxed.resize(builder.types.len(), false);
        builder.block.push(Statement::Load(location, values.clone()));
        values
    })
}

/// The type of a value.
pub fn type_of(value: ValueId) -> Type {
    BUILDER.with_borrow(|builder| builder.types[value.0])
}

/// How a value was computed, unless it was loaded.
pub fn definition(value: ValueId) -> Option<Expr> {
    BUILDER.with_borrow(|builder| builder.definitions[value.0])
}

/// A new variable.
pub fn declare(initial: ValueId) -> Variable {
    BUILDER.with_borrow_mut(|builder| {
        let variable = Variable(builder.variables);
        builder.variables += 1;
        builder.block.push(Statement::Declare(variable, initial));
        variable
    })
}

/// Adds a statement.
pub fn push(statement: Statement) {
    BUILDER.with_borrow_mut(|builder| builder.block.push(statement));
}

/// Records `body` as a block of its own. The values that it defines end with it.
fn block(body: impl FnOnce()) -> Vec<Statement> {
    let outer = BUILDER.with_borrow_mut(|builder| mem::take(&mut builder.block));
    body();
    BUILDER.with_borrow_mut(|builder| {
        for statement in &builder.block {
            if let &Statement::Let(value, expr) = statement {
                builder.known.remove(&(builder.types[value.0], expr, builder.relaxed[value.0]));
            }
        }
        mem::replace(&mut builder.block, outer)
    })
}

/// Records `body` as a block that runs if `mask` is true.
pub fn when(mask: ValueId, body: impl FnOnce()) {
    push(Statement::If(mask, block(body)));
}

/// Records `body` as a block that runs this many times, unless it breaks out.
pub fn repeat(cap: usize, body: impl FnOnce()) {
    push(Statement::Loop(cap as u32, block(body)));
}

/// Replaces a variable's contents.
pub fn assign(variable: Variable, value: ValueId) {
    push(Statement::Assign(variable, value));
}
