//! An Adam step over all of a model's tensors: one region, in one launch.

use skudo::{BatchPlan, DType, Device, ElementwiseRegion, InPlaceOf, RegionBuilder, Result, Tensor};

const BETA_1: f64 = 0.9;
const BETA_2: f64 = 0.999;

/// One tensor of the model, flattened, with the optimiser's state for it.
struct Parameter {
    weights: Tensor<f32, 1>,
    gradient: Tensor<f32, 1>,
    mean: Tensor<f32, 1>,
    variance: Tensor<f32, 1>,
}

fn adam() -> Result<ElementwiseRegion> {
    let region = RegionBuilder::new();
    let [weights, mean, variance, gradient] = region.inputs(DType::F32);
    let (step_size, epsilon) = (region.scalar(), region.scalar());

    let mean = mean.lerp(gradient, 1.0 - BETA_1);
    let variance = variance.lerp(gradient * gradient, 1.0 - BETA_2);
    region.finish(&[weights - step_size * mean / (variance.sqrt() + epsilon), mean, variance])
}

fn main() -> Result<()> {
    let device = Device::best()?;
    let parameter = |len: usize| {
        let (zeros, gradient) =
            (|| Tensor::zeros(&device, [len]), Tensor::from_slice(&device, [len], &vec![0.5; len])?);
        Ok(Parameter { weights: zeros()?, gradient, mean: zeros()?, variance: zeros()? })
    };
    let mut model = [768 * 64, 64, 64 * 10, 10].into_iter().map(parameter).collect::<Result<Vec<_>>>()?;

    let plan = BatchPlan::select(&device, &adam()?)?;
    for step in 1..=10 {
        // Both bias corrections fold into the two scalars.
        let correction = (1.0 - BETA_2.powi(step)).sqrt();
        let (step_size, epsilon) = (1e-3 * correction / (1.0 - BETA_1.powi(step)), 1e-8 * correction);
        plan.run(model.iter_mut().map(|Parameter { weights, gradient, mean, variance }| {
            (
                (InPlaceOf(0), InPlaceOf(1), InPlaceOf(2), &*gradient, step_size, epsilon),
                (weights, mean, variance),
            )
        }))?;
    }
    println!("the last bias, on {device}: {:?}", model[3].weights.to_vec()?);
    Ok(())
}
