use std::fmt::{self, Display};

use crate::{DType, DeviceId, Scalar, SkuKey, limits::MAX_RANK};

/// The result of any skudo call that can be refused.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call was refused. Each message names the cause and what would work. A refused call writes nothing.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
// A narrow tag makes the compiler move every `Result` in ragged pieces, which stalls the CPU even on success.
#[repr(u64)]
#[expect(missing_docs, reason = "each variant's message is its documentation")]
pub enum Error {
    #[error("`{name}` is not a known {what}; try {choices}")]
    UnknownName { what: &'static str, name: String, choices: String },

    #[error("{variable} is `{value}`, but must be {expected}")]
    Setting { variable: &'static str, value: String, expected: &'static str },

    #[error("cannot use {device}: {reason}")]
    NoDevice { device: DeviceId, reason: String },

    #[error("the per-thread stream of {device} would not order work across threads; use any other stream")]
    PerThreadStream { device: DeviceId },

    #[error("{device} could not {action}: {reason}")]
    Driver { device: DeviceId, action: &'static str, reason: String },

    #[error(
        "{op} was planned on one stream of {device}, but {operand} belongs to another; make both from one device"
    )]
    StreamMismatch { op: &'static str, operand: OperandName, device: DeviceId },

    #[error("{device} could not allocate {bytes} bytes")]
    OutOfMemory { device: DeviceId, bytes: usize },

    #[error("cannot register {name}: {reason}")]
    Register { name: String, reason: &'static str },

    #[error("{device} has no SKU with {key:?}; take keys from its list of SKUs")]
    UnknownSku { key: SkuKey, device: DeviceId },

    #[error("{op} panicked: {message}")]
    Panicked { op: &'static str, message: String },

    #[error("{op} does not take {dtype}; it takes {}", list(.supported))]
    UnsupportedDType { op: &'static str, dtype: DType, supported: Vec<DType> },

    #[error(
        "{device} has no {dtype} kernels, since it lacks {feature}; use a narrower dtype or another device"
    )]
    MissingFeature { dtype: DType, device: DeviceId, feature: String },

    #[error(
        "{op} is a comparison, which BinaryKind only reserves a number for; use BinaryCmpPlan and BinaryCmpKind"
    )]
    ReservedKind { op: &'static str },

    #[error(
        "{op} was planned with {planned} for {operand}, but got {given}; nothing is promoted, so convert it first"
    )]
    DTypeMismatch { op: &'static str, operand: OperandName, planned: DType, given: DType },

    #[error("{op} was planned on {planned}, but {operand} is on {given}; copy it to {planned} first")]
    DeviceMismatch { op: &'static str, operand: OperandName, planned: DeviceId, given: DeviceId },

    #[error(
        "{op} was planned with {planned} for {operand}, but got {given}; select a plan for the new layouts"
    )]
    LayoutMismatch { op: &'static str, operand: OperandName, planned: String, given: String },

    #[error("{op} was planned with {planned} for {operand}, but got a number; plan it with Layout::scalar()")]
    UnplannedScalar { op: &'static str, operand: OperandName, planned: String },

    #[error("{op} cannot read {operand} in place from an uninitialised output; pass an initialised one")]
    UninitialisedInPlace { op: &'static str, operand: OperandName },

    #[error("{op} needs a weight; call run_weighted")]
    MissingWeight { op: &'static str },

    #[error("{op} takes no weight; call run")]
    UnexpectedWeight { op: &'static str },

    #[error("{dtype} cannot hold the scalar {scalar}; it holds {}", int_range(*.dtype))]
    ScalarDoesNotFit { scalar: Scalar, dtype: DType },

    #[error(
        "shapes {a:?} and {b:?} do not broadcast; counting from the last axis, extents must be equal or 1"
    )]
    Broadcast { a: Vec<usize>, b: Vec<usize> },

    #[error("a GPU sums at most {limit} terms at these strides, not {depth}; split the inner dimension")]
    TooDeep { depth: usize, limit: usize },

    #[error("matmul cannot multiply shapes {a:?} and {b:?}: {reason}")]
    MatmulShapes { a: Vec<usize>, b: Vec<usize>, reason: &'static str },

    #[error("{op} gives a result of shape {result:?}, which does not fit an output of shape {output:?}")]
    OutputShape { op: &'static str, result: Vec<usize>, output: Vec<usize> },

    #[error(
        "an output of {layout} may overlap itself; each stride must step past all that the smaller ones span"
    )]
    OverlappingOutput { layout: String },

    #[error(
        "a view of {layout} at offset {offset} reaches elements {first} to {last}, but its buffer holds only {buffer}"
    )]
    OutOfBounds { layout: String, offset: usize, first: i128, last: i128, buffer: usize },

    #[error("{layout} overflows: its {dtype} elements must number and span less than {} bytes", isize::MAX)]
    TooLarge { layout: String, dtype: DType },

    #[error("shape {shape:?} takes {expected} {unit}, but the data has {given}")]
    DataLength { shape: Vec<usize>, unit: &'static str, expected: usize, given: usize },

    #[error("memory viewed as {dtype} must start at a multiple of {}; copy it into a tensor instead", .dtype.size())]
    Misaligned { dtype: DType },

    #[error("a tensor of rank {rank} has too many axes; the most is {MAX_RANK}")]
    Rank { rank: usize },

    #[error("a shape of rank {rank} needs {rank} strides, but got {strides}")]
    StrideCount { rank: usize, strides: usize },

    #[error("there is no axis {axis} in a tensor of rank {rank}; axes count from 0")]
    NoSuchAxis { axis: usize, rank: usize },

    #[error(
        "there is no axis {axis} to reduce in a tensor of rank {rank}; a negative axis counts from the end"
    )]
    ReducedAxis { axis: isize, rank: usize },

    #[error("axis {axis} is given twice; name each axis to reduce once")]
    RepeatedAxis { axis: isize },

    #[error(
        "{op} takes the extreme of no elements, since shape {shape:?} is empty along an axis that it reduces"
    )]
    NoTerms { op: &'static str, shape: Vec<usize> },

    #[error(
        "{op} gives an {dtype} index, which cannot count {terms} elements; use the form that gives an i64"
    )]
    IndexType { op: &'static str, dtype: DType, terms: usize },

    #[error("indices {start}..{end} do not lie within axis {axis}, whose indices are 0..{extent}")]
    IndexRange { axis: usize, start: usize, end: usize, extent: usize },

    #[error(
        "a view of {layout} cannot become shape {shape:?}; it needs as many elements, and no gap between the axes that are joined"
    )]
    Reshape { layout: String, shape: Vec<usize> },

    #[error("{tensor} is not a tensor of {wanted}")]
    TensorType { tensor: String, wanted: String },

    #[error("{op} needs another kind of plan; use {instead}")]
    WrongPlan { op: &'static str, instead: &'static str },

    #[error("{op} takes {expected} {what}, but got {given}")]
    Count { op: &'static str, what: &'static str, expected: usize, given: usize },

    #[error("{op} was planned with {planned} for {operand}, but got {given}")]
    OperandKind { op: &'static str, operand: OperandName, planned: &'static str, given: &'static str },

    #[error("step {step} of the region, {op}: {cause}")]
    Step { step: usize, op: &'static str, cause: Box<Error> },

    #[error("member {member} of the batch: {cause}")]
    Member { member: usize, cause: Box<Error> },

    #[error("its operands are {a} and {b}; nothing is promoted, so cast one first")]
    MixedDTypes { a: DType, b: DType },

    #[error("{reason}")]
    Region { reason: &'static str },

    #[error("a region has at most {limit} {what}; split it in two")]
    RegionLimit { what: &'static str, limit: usize },

    #[error("this takes {needed} buffers, but {device} binds at most {limit}; use fewer tensors at once")]
    TooManyBuffers { device: DeviceId, needed: usize, limit: usize },

    #[error("{op} needs {operand} to have shape {expected:?}, but it has {given:?}")]
    OperandShape { op: &'static str, operand: OperandName, expected: Vec<usize>, given: Vec<usize> },

    #[error(
        "an output may overlap another operand of the same launch; give each its own range of the buffer"
    )]
    OverlappingOutputs,

    #[error(
        "{op} has no gradient; ops from floats to floats do, and a host's own if it is registered with one"
    )]
    NoGradient { op: &'static str },

    #[error("{op} needs a dense workspace of {needed} bytes, but got {given}; size it with workspace_size")]
    Workspace { op: &'static str, needed: usize, given: usize },
}

/// What a message calls an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandName {
    /// A word, such as `dy`.
    Word(&'static str),
    /// A region's input, counted from 0.
    Input(usize),
    /// A region's output, counted from 0.
    Output(usize),
}

impl Display for OperandName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Word(word) => f.write_str(word),
            Self::Input(index) => write!(f, "input {index}"),
            Self::Output(index) => write!(f, "output {index}"),
        }
    }
}

/// Refuses text that is none of `choices`.
pub fn unknown_name(what: &'static str, name: &str, choices: impl IntoIterator<Item: Display>) -> Error {
    Error::UnknownName { what, name: name.to_owned(), choices: list(choices) }
}

/// Refuses a list of the wrong length.
#[inline]
pub fn expect_count(op: &'static str, what: &'static str, expected: usize, given: usize) -> Result<()> {
    if expected == given { Ok(()) } else { Err(Error::Count { op, what, expected, given }) }
}

fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn int_range(dtype: DType) -> String {
    dtype
        .int_range()
        .map_or("any number".to_owned(), |(min, max)| format!("the whole numbers from {min} to {max}"))
}
