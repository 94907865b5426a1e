//! The stated limits.

/// The most axes that a tensor may have.
pub const MAX_RANK: usize = 8;
/// The most tensors that a region reads and writes, together.
pub const MAX_TENSORS: usize = 16;
/// The most tensors in one launch. A gradient reads all of its region's, and adds to one more.
pub const MAX_OPERANDS: usize = MAX_TENSORS + 2;
/// The most steps in a region.
pub const MAX_STEPS: usize = 256;
/// The most numbers that a region's steps read.
pub const MAX_NUMBERS: usize = 256;
