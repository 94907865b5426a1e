//! All the arithmetic of the model. A region has dtypes but no shapes, so each serves any count of tokens.

use skudo::{DType, ElementwiseRegion as Region, Result};

use crate::checkpoint::Config;

const F32: DType = DType::F32;

/// Each comment gives the inputs, and then the outputs.
pub struct Ops {
    /// A row of weights; the same in f32.
    pub widen: Region,
    /// `x`; a copy.
    pub copy: Region,
    /// The residual stream, what to add to it, and a norm's weights; the new stream and its RMSNorm.
    pub add_and_norm: Region,
    /// Weights `[outputs, inputs]` and `x` `[tokens, 1, inputs]`; their product.
    pub project: Region,
    /// Positions, and the index of each pair in a head; the cosine and sine of their angles.
    pub angles: Region,
    /// The two halves of a head, cosines and sines; the halves, rotated.
    pub rope: Region,
    /// Two rows; their dot product.
    pub dot: Region,
    /// Scores, and the positions of the queries and the keys; probabilities, with each token's future hidden.
    pub causal_softmax: Region,
    /// The gate and up projections; SwiGLU.
    pub gate: Region,
    /// Logits; the index of the greatest.
    pub argmax: Region,
}

impl Ops {
    pub fn new(config: &Config, weights: DType) -> Result<Self> {
        let head_size = config.head_size() as f64;
        Ok(Self {
            widen: Region::new([weights], |[row]| [row.cast(F32)])?,
            copy: Region::new([F32], |[x]| [x])?,
            add_and_norm: Region::new([F32, F32, weights], |[stream, update, weight]| {
                let sum = stream + update;
                [sum, sum.rms_norm(weight.cast(F32), config.rms_norm_eps)]
            })?,
            project: Region::new([weights, F32], |[matrix, x]| [(matrix.cast(F32) * x).sum(-1)])?,
            angles: Region::new([DType::I32; 2], |[position, pair]| {
                let exponent = pair.cast(F32) * 2 / head_size;
                let frequency = 1.0 / exponent.builder().constant(config.rope_theta()).pow(exponent);
                let angle = position.cast(F32) * frequency;
                [angle.cos(), angle.sin()]
            })?,
            rope: Region::new([F32; 4], |[x, y, cos, sin]| [x * cos - y * sin, y * cos + x * sin])?,
            dot: Region::new([F32; 2], |[a, b]| [(a * b).sum(-1)])?,
            causal_softmax: Region::new([F32, DType::I32, DType::I32], |[score, query, key]| {
                [key.le(query).select(score * (1.0 / head_size.sqrt()), f32::NEG_INFINITY).softmax(-1)]
            })?,
            gate: Region::new([F32; 2], |[gate, up]| [gate.silu() * up])?,
            argmax: Region::new([F32], |[logits]| [logits.argmax(-1).cast(DType::U32)])?,
        })
    }
}
