//! Values and gradients against candle's own, on random layouts.

mod common;

use candle_core::{DType, Device, Result, Tensor, Var};
use common::{Extras, pairs};
use fastrand::Rng;
use skudo_candle::skudo::{self, ElementwiseRegion, RegionBuilder};

/// The CPU, and with the `cuda` feature both kinds of CUDA device.
fn devices() -> Result<Vec<Device>> {
    let gpus =
        [Device::new_cuda, Device::new_cuda_with_stream].into_iter().filter(|_| cfg!(feature = "cuda"));
    gpus.map(|open| open(0)).chain([Ok(Device::Cpu)]).collect()
}

/// Random elements, and how to view them in a shape: with axes swapped, and gaps along each.
struct Scattered {
    stored: Tensor,
    swapped: [usize; 2],
    shape: Vec<usize>,
}

impl Scattered {
    fn new(rng: &mut Rng, shape: &[usize], dtype: DType) -> Result<Self> {
        let swapped = [(); 2].map(|()| rng.usize(..shape.len()));
        let mut room = Vec::from_iter(shape.iter().map(|extent| extent + rng.usize(..3).saturating_sub(1)));
        room.swap(swapped[0], swapped[1]);
        let elements = Vec::from_iter((0..room.iter().product()).map(|_: usize| rng.f64() * 8.0 - 4.0));
        Ok(Self {
            stored: Tensor::from_vec(elements, room, &Device::Cpu)?.to_dtype(dtype)?,
            swapped,
            shape: shape.to_vec(),
        })
    }

    fn view(&self, stored: &Tensor) -> Result<Tensor> {
        let narrow =
            |view: Tensor, (axis, &len): (usize, &usize)| view.narrow(axis, view.dim(axis)? - len, len);
        self.shape.iter().enumerate().try_fold(stored.transpose(self.swapped[0], self.swapped[1])?, narrow)
    }
}

fn elements(tensor: &Tensor) -> Result<Vec<f64>> {
    tensor.to_device(&Device::Cpu)?.to_dtype(DType::F64)?.flatten_all()?.to_vec1()
}

fn assert_close(got: &Tensor, want: &Tensor, tolerance: f64, what: &str) -> Result<()> {
    assert_eq!(got.dims(), want.dims(), "{what}");
    for (got, want) in elements(got)?.into_iter().zip(elements(want)?) {
        assert!((got - want).abs() <= tolerance * (1.0 + want.abs()), "{what}: {got} is not {want}");
    }
    Ok(())
}

fn operands(rng: &mut Rng, pair: &common::Pair, dtype: DType) -> Result<[Scattered; 3]> {
    let shape = [rng.usize(1..3), rng.usize(1..5), rng.usize(1..6), 2 * rng.usize(2..50)];
    let extra = pair.extra_shape(&shape);
    Ok([
        Scattered::new(rng, &shape, dtype)?,
        Scattered::new(rng, &extra, dtype)?,
        Scattered::new(rng, &extra, dtype)?,
    ])
}

#[test]
fn values_agree() -> Result<()> {
    let rng = &mut Rng::with_seed(1);
    let tolerances = [(DType::F64, 1e-5), (DType::F32, 1e-5), (DType::F16, 6e-4), (DType::BF16, 4e-3)];
    for device in devices()? {
        for (pair, (dtype, tolerance)) in pairs().iter().flat_map(|pair| tolerances.map(|own| (pair, own))) {
            for _ in 0..4 {
                let operands = operands(rng, pair, dtype)?;
                let [x, a, b] = operands.each_ref().map(|own| own.view(&own.stored.to_device(&device)?));
                let got = (pair.skudo)(&x?, &a?, &b?)?;
                assert!(got.dtype() == dtype && got.is_contiguous() && got.device().same_device(&device));
                // Every function of candle's takes contiguous f32.
                let [x, a, b] =
                    operands.each_ref().map(|own| own.view(&own.stored)?.to_dtype(DType::F32)?.contiguous());
                assert_close(
                    &got,
                    &(pair.candle)(&x?, &a?, &b?)?,
                    tolerance,
                    &format!("{} in {dtype:?}", pair.name),
                )?;
            }
        }
    }
    Ok(())
}

#[test]
fn gradients_agree() -> Result<()> {
    let rng = &mut Rng::with_seed(2);
    for pair in pairs().iter().flat_map(|pair| [pair; 6]) {
        let operands = operands(rng, pair, DType::F32)?;
        let variables =
            operands.iter().map(|own| Var::from_tensor(&own.stored)).collect::<Result<Vec<_>>>()?;
        let [x, a, b] = [0, 1, 2].map(|operand| operands[operand].view(&variables[operand]));
        let (x, a, b) = (x?, a?, b?);
        let [got, want] =
            [pair.skudo, pair.differentiable.unwrap_or(pair.candle)].map(|function| function(&x, &a, &b));
        let (got, want) = (got?, want?);
        let dy = Scattered::new(rng, got.dims(), DType::F32)?;
        let [got, want] = [got, want].map(|y| (y * dy.view(&dy.stored)?)?.sum_all()?.backward());
        let (got, want) = (got?, want?);
        assert!(got.get(&variables[0]).is_some());
        for variable in &variables {
            assert_eq!(got.get(variable).is_some(), want.get(variable).is_some(), "{}", pair.name);
            if let (Some(got), Some(want)) = (got.get(variable), want.get(variable)) {
                assert_close(got, want, 2e-4, pair.name)?;
            }
        }
    }
    Ok(())
}

#[test]
fn rope_takes_longer_tables_and_one_for_each_batch() -> Result<()> {
    let rng = &mut Rng::with_seed(3);
    for pair in pairs().iter().filter(|pair| pair.extras != Extras::Weights) {
        let mut random = |shape: &[usize]| {
            let own = Scattered::new(rng, shape, DType::F32)?;
            own.view(&own.stored)?.contiguous()
        };
        let x = random(&[2, 3, 3, 8])?;
        for shape in [&[7, 4][..], &[2, 3, 4]] {
            let (cos, sin) = (random(shape)?, random(shape)?);
            assert_close(&(pair.skudo)(&x, &cos, &sin)?, &(pair.candle)(&x, &cos, &sin)?, 1e-6, pair.name)?;
        }
        for shape in [&[2, 4][..], &[3, 1], &[1, 3, 4], &[4]] {
            let angles = random(shape)?;
            assert!((pair.skudo)(&x, &angles, &angles).unwrap_err().to_string().contains("angles of shape"));
        }
    }
    Ok(())
}

#[test]
fn a_region_of_many_inputs_and_outputs_has_gradients() -> Result<()> {
    let region = RegionBuilder::new();
    let ([a, b, c], scale, [d, e, f]) =
        (region.inputs(skudo::DType::F64), region.scalar(), region.inputs(skudo::DType::F64));
    let sum = a * b + c * scale + d * e * f;
    let region = region.finish(&[sum.tanh(), sum.gt(0), sum.sum(-1)]).unwrap();

    let rng = &mut Rng::with_seed(4);
    let shapes: [&[usize]; 6] = [&[3, 5], &[5], &[3, 1], &[3, 5], &[1], &[1, 5]];
    let variables = shapes.map(|shape| {
        let own = Scattered::new(rng, shape, DType::F64).unwrap();
        Var::from_tensor(&own.view(&own.stored).unwrap()).unwrap()
    });
    let tensors @ [a, b, c, d, e, f] = variables.each_ref().map(Var::as_tensor);
    let got = skudo_candle::run(&region, &tensors, &[0.5.into()])?;
    let sum = (a.broadcast_mul(b)?.broadcast_add(&(c * 0.5)?)? + d.broadcast_mul(e)?.broadcast_mul(f)?)?;
    let want = [sum.tanh()?, sum.gt(0.0)?, sum.sum_keepdim(1)?];
    got.iter().zip(&want).try_for_each(|(got, want)| assert_close(got, want, 1e-12, "a value"))?;

    let [got, want] = [&got[..], &want].map(|y| (y[0].sum_all()? + y[2].sqr()?.sum_all()?)?.backward());
    let (got, want) = (got?, want?);
    variables
        .iter()
        .try_for_each(|own| assert_close(got.get(own).unwrap(), want.get(own).unwrap(), 1e-12, "a gradient"))
}

#[test]
fn mistakes_are_errors_that_name_the_cause() -> Result<()> {
    let zeros = |shape: &[usize], dtype| Tensor::zeros(shape, dtype, &Device::Cpu);
    let (x, region) = (
        zeros(&[2, 3], DType::F32)?,
        ElementwiseRegion::new([skudo::DType::F32; 2], |[a, b]| [a + b]).unwrap(),
    );
    let first = |tensors: &[&Tensor]| skudo_candle::run(&region, tensors, &[]).map(|mut all| all.remove(0));
    for (outcome, cause) in [
        (skudo_candle::rms_norm(&x, &zeros(&[4], DType::F32)?, 0.0), "[4]"),
        (skudo_candle::rms_norm(&x, &zeros(&[3], DType::F16)?, 0.0), "f16"),
        (skudo_candle::mish(&zeros(&[3], DType::U8)?), "not u8"),
        (skudo_candle::swiglu(&x), "no halves"),
        (skudo_candle::silu(&zeros(&[1; 9], DType::F32)?), "8"),
        (first(&[&x]), "but got [1, 0]"),
        (first(&[&x, &x.t()?]), "broadcast"),
    ] {
        let message = outcome.unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
    assert_eq!(skudo_candle::softmax_last_dim(&zeros(&[0, 3], DType::F32)?)?.dims(), [0, 3]);
    Ok(())
}
