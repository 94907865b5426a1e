//! skudo's kernels for candle: the functions of `candle_nn::ops` and `candle_nn::rotary_emb`, and any fused region.
//!
//! All work on candle's own storage, in any layout, and have gradients for its autograd.
//!
//! ```
//! use candle_core::{Device, Tensor, Var};
//! use skudo_candle::skudo::{DType, ElementwiseRegion};
//!
//! let x = Var::new(&[[0f32, 0.], [1., 1.]], &Device::Cpu)?;
//! assert_eq!(skudo_candle::softmax_last_dim(&x)?.to_vec2::<f32>()?, [[0.5; 2]; 2]);
//!
//! let squared_error = ElementwiseRegion::new([DType::F32; 2], |[x, y]| [((x - y) * (x - y)).sum(..)])?;
//! let loss = &skudo_candle::run(&squared_error, &[&x, &Tensor::new(&[1f32, 3.], &Device::Cpu)?], &[])?[0];
//! assert_eq!(loss.backward()?.get(&x).unwrap().to_vec2::<f32>()?, [[-2., -6.], [0., -4.]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod autograd;
mod call;
mod ops;
mod storage;

pub use call::run;
pub use ops::*;
/// The version of skudo that this takes regions of.
pub use skudo;
