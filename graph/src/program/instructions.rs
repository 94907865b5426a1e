use skudo_sku::DType;

/// Recorded work: statements in order. A formula ends in values, and a whole kernel in stores.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    /// The type of each [`ValueId`], by its number.
    pub types: Vec<Type>,
    /// Whether each value's float arithmetic may be as loose as
    /// [`OpSpec::relaxed_ulp`](crate::OpSpec::relaxed_ulp) allows.
    pub relaxed: Vec<bool>,
    /// How many [`Variable`]s there are.
    pub variables: usize,
    /// What to do.
    pub body: Vec<Statement>,
    /// What a formula gives.
    pub results: Vec<ValueId>,
}

impl Program {
    /// The type of a value of this program.
    pub fn type_of(&self, value: ValueId) -> Type {
        self.types[value.0]
    }
}

/// Something computed once, and usable until the end of the block that defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ValueId(pub usize);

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

impl Type {
    /// The dtype, with bool for a mask.
    pub fn dtype(self) -> DType {
        match self {
            Self::Mask => DType::Bool,
            Self::Number(dtype) => dtype,
        }
    }
}

/// One instruction of a program.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Statement {
    /// Defines a value.
    Let(ValueId, Expr),
    /// Creates a variable, with its first contents and their type.
    Declare(Variable, ValueId),
    /// Replaces a variable's contents.
    Assign(Variable, ValueId),
    /// Runs a block if the mask is true.
    If(ValueId, Vec<Statement>),
    /// Runs a block at most this many times.
    Loop(u32, Vec<Statement>),
    /// Leaves the loop whose block this stands in, if the mask is false.
    BreakUnless(ValueId),
    /// Defines values of one type from adjacent memory, in one access that is aligned to its whole size.
    Load(Location, Vec<ValueId>),
    /// Writes values likewise.
    Store(Location, Vec<ValueId>),
    /// Waits for every thread of the block, and for their stores to shared memory.
    Barrier,
}

/// An element in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// Which memory.
    pub buffer: Buffer,
    /// An i32 that counts elements from the buffer's start.
    pub index: ValueId,
    /// Bytes in an element.
    pub size: usize,
}

/// Memory that a kernel can reach. Each starts on a multiple of 16 bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Buffer {
    /// An input or an output, by its place among the operands.
    Operand(usize),
    /// The memory at this u64. Only CUDA's and HIP's kernels have addresses.
    At(ValueId),
    /// What the threads of one block share.
    Shared,
}

/// How a value is computed. The meanings are those of [`primitives`](crate::primitives).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    /// A formula's operand, counted from 0.
    Input(usize),
    /// The kernel's parameter that lies this many bytes into its argument.
    Param(usize),
    /// What lies in operand 0, a table that does not change, at this i32 plus this many bytes.
    Fetch(ValueId, usize),
    /// Whether a WGSL kernel is compiled for an operand that is dense, and whose
    /// every chunk is aligned and lies wholly inside or outside.
    Whole(usize),
    /// This thread's number in its block.
    Thread,
    /// This block's number in the launch.
    Block,
    /// These bits.
    Constant(u64),
    /// A variable's present contents.
    Read(Variable),
    /// An operation on one value.
    Unary(Unary, ValueId),
    /// An operation on two values of the result's type.
    Binary(Binary, ValueId, ValueId),
    /// A comparison of two numbers of one type.
    Compare(Comparison, ValueId, ValueId),
    /// The first times the second plus the third, rounded once.
    Fma(ValueId, ValueId, ValueId),
    /// Two f32s rounded to this 16-bit float, as the low and the high half of a u32.
    RoundPair(DType, ValueId, ValueId),
    /// The second value, which is the first converted from this 8-bit float, or from f32 to it. A GPU may convert the first
    /// with an instruction of its own instead.
    Minifloat(DType, ValueId, ValueId),
    /// The third u32 plus the four products of the bytes of the first two, which are signed or not as marked.
    Dot4([bool; 2], ValueId, ValueId, ValueId),
    /// The second if the first is true, else the third.
    Select(ValueId, ValueId, ValueId),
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
    /// To a float, the nearest value: between f32 and another float, or from an integer of 32 or 64 bits to f32
    /// or f64. The other way it truncates, and the result must fit. Between integers, the low bits, extended by the source's sign.
    Convert,
}

/// Operations on two values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is the primitive of that name")]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// The top half of the product of two u32s.
    MulHigh,
    Div,
    DivInRange,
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
