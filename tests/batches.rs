//! A batch equals its members run singly.

mod common;

use fastrand::Rng;
use skudo::{
    BatchPlan, BinaryCmpKind, DType, Device, ElementwiseRegion, InPlace, Layout, RegionBuilder, RegionPlan,
    Result, Tensor, bf16,
};

/// Empty, tiny, either side of a block of threads, and large enough to share between threads.
const LENGTHS: [usize; 12] = [5, 0, 1, 2047, 2048, 2049, 64, 0, 100_003, 3, 513, 40_000];

/// A mean, what is added to it, and a second output.
type Member = (Tensor<f32, 1>, Tensor<f32, 1>, Tensor<bf16, 1>);

fn random(device: &Device, len: usize, rng: &mut Rng) -> Result<Tensor<f32, 1>> {
    Tensor::from_slice(device, [len], &(0..len).map(|_| rng.f32()).collect::<Vec<_>>())
}

#[test]
fn a_region_in_a_batch_gives_the_bits_of_its_own_plan() -> Result<()> {
    let region = RegionBuilder::new();
    let (mean, x, decay, scale) =
        (region.input(DType::F32), region.input(DType::F32), region.scalar(), region.single(DType::F32));
    let region = region.finish(&[mean * decay + x, (mean * scale).cast(DType::BF16)])?;
    for device in common::devices() {
        let batch = BatchPlan::select(&device, &region)?;
        let any_length = [Layout::contiguous([0]); 2];
        let single = RegionPlan::select(&device, &region, any_length, any_length)?;
        let scale = Tensor::from_slice(&device, [], &[3f32])?;
        for lengths in [&LENGTHS[..], &LENGTHS[3..7]] {
            let member = |(number, &len): (usize, &usize)| {
                let rng = &mut Rng::with_seed(number as u64);
                // A spare element on either side misaligns each output, and guards it.
                Ok((
                    random(&device, len + 2, rng)?,
                    random(&device, len, rng)?,
                    Tensor::<bf16, 1>::zeros(&device, [len])?,
                ))
            };
            let [mut together, mut alone] =
                [(); 2].map(|()| lengths.iter().enumerate().map(member).collect::<Result<Vec<_>>>().unwrap());
            fn operands<'a>(
                (number, (mean, x, low)): (usize, &'a mut Member),
                scale: &'a Tensor<f32, 0>,
            ) -> (impl skudo::Inputs, impl skudo::Outputs) {
                ((InPlace, &*x, number as f32, scale), (mean.strided_mut(x.layout(), 1).unwrap(), low))
            }
            batch.run(together.iter_mut().enumerate().map(|member| operands(member, &scale)))?;
            for (inputs, outputs) in alone.iter_mut().enumerate().map(|member| operands(member, &scale)) {
                single.run(inputs, outputs)?;
            }
            for (number, (got, want)) in together.iter().zip(&alone).enumerate() {
                assert!(
                    got.0.to_vec()? == want.0.to_vec()? && got.2.to_vec()? == want.2.to_vec()?,
                    "member {number} on {device:?}"
                );
            }
        }
    }
    Ok(())
}

#[test]
fn one_op_runs_over_more_members_than_a_plan_starts_with_room_for() -> Result<()> {
    for device in common::devices() {
        let less = BatchPlan::select(&device, &ElementwiseRegion::of(BinaryCmpKind::Lt, DType::I32)?)?;
        let (numbers, limits) = (
            Tensor::from_slice(&device, [3], &[0, 1, 2])?,
            Tensor::from_slice(&device, [6], &[1, 1, 1, 2, 2, 2])?,
        );
        let mut masks =
            (0..1100).map(|_| Tensor::<u8, 1>::zeros(&device, [3])).collect::<Result<Vec<_>>>()?;
        let limit = |member: usize| limits.strided(numbers.layout(), member % 2 * 3).unwrap();
        less.run(masks.iter_mut().enumerate().map(|(member, mask)| ((&numbers, limit(member)), mask)))?;
        for member in [0, 1, 512, 1023, 1024, 1099] {
            assert_eq!(masks[member].to_vec()?, [1, member as u8 % 2, 0], "member {member} on {device:?}");
        }
    }
    Ok(())
}
