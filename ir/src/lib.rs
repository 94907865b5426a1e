//! Recorded integer operations, and a plan that runs a list of them on any device. Programs import these from
//! `skudo::ir`.
//!
//! The types read and write the JSON of burn-ir 0.22, through serde or with [`from_json`] and [`to_json`].
//! [`ProgramPlan`] checks a whole program once, fuses it, and assigns its memory.
//!
//! ```
//! use skudo::ir::{BinaryOpIr, IntOperationIr::*, ProgramPlan, ScalarIr, ScalarOpIr, TensorId, TensorIr};
//! use skudo::{DType, Device, Tensor};
//!
//! // x ^ (x << 4)
//! let x = TensorIr::uninit(TensorId::new(0), [3], DType::U8);
//! let shift = ScalarOpIr::create(x.read_only(), ScalarIr::UInt(4), || TensorId::new(1));
//! let xor = BinaryOpIr::create(x.read_only(), shift.out.last_use(), || TensorId::new(2))?;
//! let program = [BitwiseLeftShiftScalar(shift), BitwiseXor(xor)];
//!
//! let device = Device::best()?;
//! let mut plan = ProgramPlan::select(&device, &program, [x.id])?;
//! assert_eq!((plan.launches(), plan.scratch_bytes()), (1, 0));
//!
//! let data = Tensor::from_slice(&device, [3], &[0x01u8, 0x02, 0x13])?;
//! let mut result = Tensor::<u8, 1>::zeros(&device, [3])?;
//! plan.run(&data, &mut result)?;
//! assert_eq!(result.to_vec()?, [0x11, 0x22, 0x23]);
//! # Ok::<(), skudo::ir::IrError>(())
//! ```

mod dtype;
mod error;
mod growth;
mod json;
mod operation;
mod plan;
mod scalar;
mod tensor;

pub use dtype::{BoolStore, DTypeIr};
pub use error::{Cause, IrError, MAX_OPERATIONS};
pub use json::{from_json, to_json};
pub use operation::{BinaryOpIr, CastOpIr, IntOperationIr, MatmulOpIr, Operation, ScalarOpIr, UnaryOpIr};
pub use plan::ProgramPlan;
pub use scalar::ScalarIr;
pub use tensor::{Shape, TensorId, TensorIr, TensorStatus};
