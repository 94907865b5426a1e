use skudo_sku::DType;

/// A recorded formula: statements in order, and the value that they produce.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    /// The type of each [`Value`], by its number.
    pub types: Vec<Type>,
    /// How many [`Variable`]s there are.
    pub variables: usize,
    /// What to do.
    pub body: Vec<Statement>,
    /// The element to store.
    pub result: Value,
}

impl Program {
    /// The type of a value of this program.
    pub fn type_of(&self, value: Value) -> Type {
        self.types[value.0]
    }
}

/// Something computed once, and usable until the end of the block that defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub usize);

/// A place that carries a value out of a branch or round a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(pub usize);

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A truth value.
    Mask,
    /// One element.
    Number(DType),
}

/// One step of a program.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Statement {
    /// Defines a value.
    Let(Value, Expr),
    /// Creates a variable, with its first contents and their type.
    Declare(Variable, Value),
    /// Replaces a variable's contents.
    Assign(Variable, Value),
    /// Runs a block if the mask is true.
    If(Value, Vec<Statement>),
    /// Runs a block at most this many times.
    Loop(u32, Vec<Statement>),
    /// Leaves the loop whose block this stands in, if the mask is false.
    BreakUnless(Value),
}

/// How a value is computed. The meanings are those of [`primitives`](crate::primitives).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// `a`, `b` or the weight, numbered 0, 1 and 2.
    Input(usize),
    /// These bits.
    Constant(u64),
    /// A variable's present contents.
    Read(Variable),
    /// An operation on one value.
    Unary(Unary, Value),
    /// An operation on two values of the result's type.
    Binary(Binary, Value, Value),
    /// A comparison of two numbers of one type.
    Compare(Comparison, Value, Value),
    /// The first times the second plus the third, rounded once.
    Fma(Value, Value, Value),
    /// The second if the first is true, else the third.
    Select(Value, Value, Value),
}

/// Operations on one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Flips a float's sign.
    Neg,
    /// The magnitude.
    Abs,
    /// Flips every bit, or a truth value.
    Not,
    /// The square root.
    Sqrt,
    /// Rounds down to a whole number.
    Floor,
    /// The same bits as the result's type.
    Bitcast,
    /// The nearest value of the result's float type.
    Convert,
}

/// Operations on two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is the primitive of that name")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div,
    UnsignedDiv,
    Min,
    Max,
    And,
    Or,
    Xor,
    /// Takes its count modulo the width.
    Shl,
    /// Takes its count modulo the width.
    Shr,
}

/// Comparisons. Only `Ne` is true of a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is the primitive of that name")]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
}
