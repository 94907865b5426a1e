//! The gradient of a random region agrees with finite differences, and has the same bits on CPU, CUDA and HIP.

mod common;

use common::{assert_refused, cpus, download, gpus, gradients::dirty_workspace, same_bits, upload};
use fastrand::Rng;
use skudo::{
    AnyOperand, BinaryKind, DType, Device, DeviceKind, DynLayout, DynTensor, ElementwiseRegion, Gradient,
    Layout, Plan, RegionBuilder, Result, Scalar, Value,
};

const INPUTS: usize = 3;
const SCALAR: f64 = 0.375;

struct Case {
    region: ElementwiseRegion,
    dtype: DType,
    shape: Vec<usize>,
    /// The shape and the values of each input, and then of the two `dy`s.
    tensors: Vec<(Vec<usize>, Vec<f64>)>,
}

/// Each op is kept to where it is finite and its slope is moderate.
fn random_step<'a>(rng: &mut Rng, reduces: bool, [a, b, scalar]: [Value<'a>; 3]) -> Value<'a> {
    let positive = b * b + 0.5;
    match rng.u8(..if reduces { 21 } else { 15 }) {
        0 => a + b,
        1 => a - b * scalar,
        2 => a * b.tanh(),
        3 => a / positive,
        4 => positive.sqrt() - a,
        5 => a.sigmoid().exp() * b,
        6 => positive.log() + a.abs(),
        7 => positive.pow(a.tanh()),
        8 => a.binary(BinaryKind::Atan2, positive),
        9 => a.binary(BinaryKind::Hypot, positive),
        10 => a.lerp(b, scalar),
        11 => a.maximum(b * 0.75),
        12 => a.gt(0.1).select(b, -a),
        15 => a - b.mean(-1) * a.amax(0),
        16 => a.softmax(-1) + b.log_softmax(0),
        17 => a.rms_norm(b, 0.5),
        18 => a.layer_norm(b, positive, scalar),
        19 => a * b.var(.., 0) + a.logsumexp([0, 1]),
        20 => a + (b.tanh() / 8 + 1).prod(-1) + a.amin(..).sum(0),
        13 => a + b.lt(0.2).select(1.0, 0.0),
        _ => a.cast(DType::F64).tanh().cast(a.dtype().unwrap()),
    }
}

impl Case {
    fn random(seed: u64, dtype: DType, shape: &[usize]) -> Result<Self> {
        let (rng, region) = (&mut Rng::with_seed(seed), RegionBuilder::new());
        let (mut values, scalar) = (region.inputs::<INPUTS>(dtype).to_vec(), region.scalar());
        let reduces = seed % 2 == 1;
        for _ in 0..rng.usize(1..7) {
            let operands = [values[values.len() - 1], values[rng.usize(..values.len())], scalar];
            values.push(random_step(rng, reduces, operands));
        }
        let outputs = [values[values.len() - 1], values[rng.usize(..values.len())]];
        // An output that reduces has its value's own shape, so these read the first input, which is not broadcast.
        let region =
            region.finish(&outputs.map(|output| if reduces { output + values[0] } else { output }))?;
        let tensor = |tensor| {
            let is_input = (usize::from(reduces)..INPUTS).contains(&tensor);
            let own = shape.iter().map(|&extent| if is_input && rng.u8(..3) == 0 { 1 } else { extent });
            let own: Vec<_> = own.collect();
            let values = (0..own.iter().product()).map(|_| 4.0 * rng.f64() - 2.0).collect();
            (own, values)
        };
        Ok(Self { region, dtype, shape: shape.to_vec(), tensors: (0..INPUTS + 2).map(tensor).collect() })
    }

    fn upload(&self, device: &Device) -> Result<Vec<DynTensor>> {
        let tensor = |(shape, values): &(Vec<usize>, Vec<f64>)| {
            let bits = values.iter().map(|&value| Scalar::Float(value).to_bits(self.dtype));
            upload(device, self.dtype, shape, &bits.collect::<Result<Vec<_>>>()?)
        };
        self.tensors.iter().map(tensor).collect()
    }

    /// The sum of each output times its `dy`, in f64.
    fn loss(&self) -> Result<f64> {
        let (cpu, zeros) = (&Device::cpu(), || DynTensor::zeros(&Device::cpu(), self.dtype, &self.shape));
        let (tensors, mut outputs) = (self.upload(cpu)?, [zeros()?, zeros()?]);
        let plan = Plan::select(
            cpu,
            &self.region,
            tensors[..INPUTS].iter().map(DynTensor::layout),
            [outputs[0].layout(); 2],
        )?;
        plan.run_with_workspace(
            operands(&tensors[..INPUTS]),
            &mut outputs[..],
            &mut vec![0; plan.workspace_size()],
        )?;
        let outputs = [download(&outputs[0])?, download(&outputs[1])?].concat();
        let dys = self.tensors[INPUTS..].iter().flat_map(|(_, dy)| dy);
        Ok(outputs.into_iter().zip(dys).map(|(output, dy)| f64::from_bits(output) * dy).sum())
    }

    fn gradients(&self, device: &Device) -> Result<Vec<Vec<u64>>> {
        let tensors = self.upload(device)?;
        let layouts: Vec<DynLayout> = tensors.iter().map(DynTensor::layout).collect();
        let (inputs, dys) = layouts.split_at(INPUTS);
        let wanted = inputs.iter().copied().map(Gradient::Write);
        let plan = Plan::gradient(device, &self.region, inputs.to_vec(), dys.to_vec(), wanted)?;
        let mut gradients = self.upload(device)?;
        let mut workspace = dirty_workspace(device, plan.workspace_size())?;
        plan.run_with_workspace(operands(&tensors), &mut gradients[..INPUTS], &mut workspace)?;
        gradients[..INPUTS].iter().map(download).collect()
    }
}

fn operands(tensors: &[DynTensor]) -> Vec<AnyOperand<'_>> {
    let mut all: Vec<_> = tensors.iter().map(|tensor| AnyOperand::Tensor(tensor.view())).collect();
    all.insert(INPUTS, AnyOperand::Number(SCALAR.into()));
    all
}

#[test]
fn it_agrees_with_finite_differences() -> Result<()> {
    const STEP: f64 = 1e-6;
    for seed in 0..600 {
        let mut case = Case::random(seed, DType::F64, &[2, 3])?;
        for (input, gradient) in case.gradients(&Device::cpu())?.into_iter().enumerate() {
            for (at, got) in gradient.into_iter().map(f64::from_bits).enumerate() {
                let middle = case.tensors[input].1[at];
                let [above, below, _] = [STEP, -STEP, 0.0].map(|step| {
                    case.tensors[input].1[at] = middle + step;
                    case.loss()
                });
                let want = (above? - below?) / (2.0 * STEP);
                let is_close = (got - want).abs() < 1e-6 * want.abs().max(1.0);
                assert!(is_close, "seed {seed}, element {at} of input {input}: {got}, not {want}");
            }
        }
    }
    Ok(())
}

#[test]
fn it_has_the_same_bits_on_cpus_cuda_and_hip() -> Result<()> {
    let shapes: [&[usize]; 4] = [&[300, 37], &[3, 1100], &[5, 70, 9], &[2051, 3]];
    let native: Vec<_> = gpus().into_iter().filter(|gpu| gpu.id().kind != DeviceKind::Wgpu).collect();
    for seed in 0..120 {
        let dtype = [DType::F32, DType::BF16, DType::F64][seed % 3];
        let case = Case::random(seed as u64, dtype, shapes[seed / 2 % 4])?;
        let want = case.gradients(&Device::cpu())?.concat();
        // A GPU compiles a kernel for each pass.
        for device in cpus().iter().chain(native.iter().filter(|_| seed < 8)) {
            let got = case.gradients(device)?.concat();
            let wrong = got.iter().zip(&want).position(|(&got, &want)| !same_bits(got, want, dtype));
            assert_eq!(wrong, None, "seed {seed} on {device:?}");
        }
    }
    Ok(())
}

#[test]
fn a_bad_description_is_refused() -> Result<()> {
    let (cpu, region) = (Device::cpu(), RegionBuilder::new());
    let (x, mask) = (region.input(DType::F32), region.input(DType::Bool));
    let (masked, [flat, longer]) = (region.finish(&[mask.select(x, 0)])?, [[3], [4]].map(Layout::contiguous));
    let select =
        |dy, wanted: &[Gradient<Layout<1>>]| Plan::gradient(&cpu, &masked, [flat; 2], [dy], wanted.to_vec());
    select(flat, &[Gradient::Write(flat), Gradient::Skip])?;
    assert_refused(select(flat, &[Gradient::Write(flat); 2]), &["only a float input"]);
    assert_refused(select(flat, &[Gradient::Write(flat)]), &["2 gradients", "1"]);
    assert_refused(select(flat, &[Gradient::Write(longer), Gradient::Skip]), &["[3]", "[4]"]);
    assert_refused(select(longer, &[Gradient::Write(flat), Gradient::Skip]), &["[3]", "[4]"]);
    let compared = region.finish(&[x.gt(0)])?;
    let no_dy =
        Plan::gradient(&cpu, &compared, [flat; 2], [flat; 0], [Gradient::Write(flat), Gradient::Skip]);
    assert_refused(no_dy, &["has no gradient"]);
    Ok(())
}
