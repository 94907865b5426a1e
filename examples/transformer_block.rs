//! The elementwise work of a transformer block, for a sequence that grows, on the CPU and on the first other device.
//!
//! Each region is built once. Plans are made again for each length, which compiles nothing.

use skudo::{DType, Device, ElementwiseRegion, InPlace, RegionBuilder, RegionPlan, Result, Tensor};

const HEADS: usize = 4;
const WIDTH: usize = 96;
const LONGEST: usize = 40;

struct Block {
    /// Scales attention scores, and hides each token's future.
    mask: ElementwiseRegion,
    /// `silu(gate) * up`, on the two halves of one projection.
    gate: ElementwiseRegion,
    /// Adds a projection and its bias to the residual stream.
    residual: ElementwiseRegion,
}

impl Block {
    fn new() -> Result<Self> {
        let region = RegionBuilder::new();
        let (scores, query, key) =
            (region.input(DType::F32), region.input(DType::I32), region.input(DType::I32));
        let mask = region.finish(&[key.le(query).select(scores * region.scalar(), f32::NEG_INFINITY)])?;

        let region = RegionBuilder::new();
        let [gate, up] = region.inputs(DType::F32);
        let gate = region.finish(&[gate * gate.sigmoid() * up])?;

        let region = RegionBuilder::new();
        let [stream, projected, bias] = region.inputs(DType::F32);
        Ok(Self { mask, gate, residual: region.finish(&[stream + (projected + bias)])? })
    }

    /// The masked scores and the new residual stream. Made-up numbers stand in for the matrix products.
    fn run(&self, device: &Device, positions: &Tensor<i32, 2>, tokens: usize) -> Result<[Vec<f32>; 2]> {
        let mut scores = made_up(device, [HEADS, tokens, tokens])?;
        let keys = positions.view().narrow(1, 0..tokens)?;
        let queries = keys.transpose(0, 1)?;
        RegionPlan::run_once(device, &self.mask, (InPlace, queries, keys, 0.125), &mut scores)?;

        let (projected, mut hidden) =
            (made_up(device, [tokens, 2 * WIDTH])?, Tensor::<f32, 2>::zeros(device, [tokens, WIDTH])?);
        let (gate, up) =
            (projected.view().narrow(1, 0..WIDTH)?, projected.view().narrow(1, WIDTH..2 * WIDTH)?);
        RegionPlan::run_once(device, &self.gate, (gate, up), &mut hidden)?;

        let (mut stream, bias) = (made_up(device, [tokens, WIDTH])?, made_up(device, [WIDTH])?);
        RegionPlan::run_once(device, &self.residual, (InPlace, &hidden, &bias), &mut stream)?;
        Ok([scores.to_vec()?, stream.to_vec()?])
    }
}

fn made_up<const N: usize>(device: &Device, shape: [usize; N]) -> Result<Tensor<f32, N>> {
    let values: Vec<_> = (0..shape.iter().product()).map(|index: usize| (index as f32).sin()).collect();
    Tensor::from_slice(device, shape, &values)
}

fn main() -> Result<()> {
    let block = Block::new()?;
    let other = ["cuda", "hip", "wgpu"].into_iter().find_map(|name| name.parse::<Device>().ok());
    for device in [Device::cpu()].into_iter().chain(other) {
        let positions = Tensor::from_slice(&device, [1, LONGEST], &(0..LONGEST as i32).collect::<Vec<_>>())?;
        for tokens in [1, 2, 7, LONGEST] {
            let [scores, stream] = block.run(&device, &positions, tokens)?;
            let hidden = scores.iter().filter(|score| score.is_infinite()).count();
            println!(
                "{device}, {tokens} tokens: {hidden} scores masked, stream ends {:?}",
                &stream[stream.len() - 2..]
            );
        }
    }
    Ok(())
}
