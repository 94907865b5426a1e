use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};
use skudo_sku::Scalar;

/// A number in a program. It takes the dtype of the tensor beside it, and an integer dtype must hold it exactly.
///
/// Floats are equal when their bits are, so that equality agrees with the hash: a NaN equals itself, and 0.0 is
/// not -0.0. JSON has no infinity and no NaN, so `serde_json` writes those as `null` and cannot read them back.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[expect(missing_docs, reason = "each is what it holds")]
pub enum ScalarIr {
    Float(f64),
    Int(i64),
    UInt(u64),
    Bool(bool),
}

impl ScalarIr {
    fn identity(self) -> (u8, u64) {
        match self {
            Self::Float(value) => (0, value.to_bits()),
            Self::Int(value) => (1, value.cast_unsigned()),
            Self::UInt(value) => (2, value),
            Self::Bool(value) => (3, value.into()),
        }
    }
}

impl PartialEq for ScalarIr {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for ScalarIr {}

impl Hash for ScalarIr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl From<ScalarIr> for Scalar {
    fn from(scalar: ScalarIr) -> Self {
        match scalar {
            ScalarIr::Float(value) => value.into(),
            ScalarIr::Int(value) => value.into(),
            ScalarIr::UInt(value) => value.into(),
            ScalarIr::Bool(value) => value.into(),
        }
    }
}
