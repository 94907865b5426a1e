//! A region gives the bits of its steps run one by one, in any layout, and whatever role each operand has.

mod common;

use common::{
    cpus, devices, download, gpus,
    placement::{self, Placement, View, place, placed_shape},
    same_bits,
};
use fastrand::Rng;
use proptest::{prelude::*, test_runner::Config};
use skudo::{
    AnyOperand, BinaryKind, DType, Device, DeviceKind, DynLayout, DynTensor, OpKind, RegionBuilder,
    RegionPlan, Result, Scalar, Value,
};
use skudo_reference::everyday;

/// A value of the region, and its elements when each step runs alone.
#[derive(Clone)]
struct Twin<'a> {
    value: Value<'a>,
    dtype: DType,
    elements: Vec<u64>,
}

/// A tensor's buffer, and how it lies there.
#[derive(Clone)]
struct Placed {
    dtype: DType,
    view: View,
    buffer: Vec<u64>,
}

/// Where an operand comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    /// The latest value, which the op's other operand may be too.
    Latest,
    /// Any earlier value, which other steps may read too.
    Earlier,
    LatestAndOutput,
    Scalar,
    Constant,
    /// Computed from numbers alone, once for all the steps that read it.
    Computed,
    ComputedAndOutput,
}

const ROLES: [Role; 7] = {
    use Role::*;
    [Latest, Earlier, LatestAndOutput, Scalar, Constant, Computed, ComputedAndOutput]
};

/// An op, and the roles of `a`, `b` and the weight.
type Step = (OpKind, [Role; 3]);

#[derive(Debug)]
struct Case {
    shape: Vec<usize>,
    /// Three inputs and two outputs.
    placements: [Placement; 5],
    /// Random steps.
    steps: usize,
    /// A step to take before those, and its dtype.
    first: Option<(Step, DType)>,
    seed: u64,
}

fn case() -> impl Strategy<Value = Case> {
    (placed_shape(), 1..14usize, any::<u64>()).prop_map(|((shape, placements), steps, seed)| Case {
        shape,
        placements,
        steps,
        first: None,
        seed,
    })
}

fn config(cases: u32) -> Config {
    Config { max_shrink_iters: 0, ..placement::config(cases) }
}

proptest! {
    #![proptest_config(config(600))]

    #[test]
    fn fused_equals_unfused_on_the_cpu(case in case()) {
        check(&cpus(), &case)?;
    }
}

proptest! {
    // Each case compiles a kernel.
    #![proptest_config(config(16))]

    #[test]
    fn fused_equals_unfused_on_gpus(case in case()) {
        gpus().into_iter().try_for_each(|device| check(&[device], &case))?;
    }
}

#[test]
fn long_transposed_and_streamed_regions_are_right() -> Result<()> {
    let plain = Placement::plain(2);
    let transposed = Placement { order: vec![1, 0], ..plain.clone() };
    let placements = [transposed.clone(), plain.clone(), transposed.clone(), plain.clone(), transposed];
    for device in devices() {
        check(
            &[device],
            &Case { shape: vec![70, 131], placements: placements.clone(), steps: 6, first: None, seed: 1 },
        )?;
    }
    check(&cpus(), &Case { shape: vec![70, 131], placements, steps: 80, first: None, seed: 2 })?;
    let placements = [(); 5].map(|()| plain.clone());
    check(&[Device::cpu()], &Case { shape: vec![1531, 1543], placements, steps: 3, first: None, seed: 3 })
}

#[test]
fn every_operand_of_every_op_takes_every_role() -> Result<()> {
    let (cpus, rng) = (cpus(), &mut Rng::with_seed(0));
    for dtype in [DType::BF16, DType::F32, DType::F64, DType::I32, DType::Bool] {
        for op in ops_on(&cpus[0], dtype) {
            let operands = 0..op.operands() + usize::from(op.takes_weight());
            for (operand, role) in operands.flat_map(|operand| ROLES.map(|role| (operand, role))) {
                for len in [3, 1500] {
                    let mut roles = [Role::Latest, Role::Earlier, Role::Scalar];
                    roles[operand] = role;
                    let placements =
                        [(); 5].map(|()| Placement { margin: rng.usize(..9), ..Placement::plain(1) });
                    let first = Some(((op, roles), dtype));
                    check(&cpus, &Case { shape: vec![len], placements, steps: 0, first, seed: rng.u64(..) })?;
                }
            }
        }
    }
    Ok(())
}

fn check(devices: &[Device], Case { shape, placements, steps, first, seed }: &Case) -> Result<()> {
    let (rng, region, len) = (&mut Rng::with_seed(*seed), RegionBuilder::new(), shape.iter().product());
    let dtypes: Vec<_> =
        DType::ALL.into_iter().filter(|&dtype| devices[0].sku(OpKind::Cast(dtype), dtype).is_ok()).collect();
    let placed = |rng: &mut Rng, dtype, view: View| Placed {
        dtype,
        view,
        buffer: (0..view.2).map(|_| everyday(rng, dtype)).collect(),
    };
    let (common, in_place) = (first.map_or_else(|| pick(rng, &dtypes), |(_, dtype)| dtype), rng.bool());
    let mut inputs = Vec::new();
    for (index, placement) in placements[..3].iter().enumerate() {
        let dtype = if index == 2 && first.is_none() { pick(rng, &dtypes) } else { common };
        inputs.push(placed(rng, dtype, placement.view(shape, index != 0 || !in_place)));
    }
    let gather =
        |input: &Placed| (0..len).map(|index| input.buffer[place(&input.view, shape, index)]).collect();
    let twins = inputs
        .iter()
        .map(|input| Twin { value: region.input(input.dtype), dtype: input.dtype, elements: gather(input) })
        .collect();
    let scalars = NUMBERS.map(|_| region.scalar());
    let mut builder = Builder { device: &devices[0], region: &region, scalars, twins, wanted: None };
    if let Some((step, _)) = first {
        builder.apply(*step, rng)?;
    }
    for _ in 0..*steps {
        builder.random_step(&dtypes, rng)?;
    }

    // In place, the first input is the second output, so that later steps may still need its old elements.
    let Builder { twins, wanted, .. } = builder;
    let in_place = in_place && wanted.as_ref().is_none_or(|twin| twin.dtype == common);
    let of_that_dtype: Vec<_> =
        twins.iter().filter(|twin| !in_place || twin.dtype == common).cloned().collect();
    let results = [twins[twins.len() - 1].clone(), wanted.unwrap_or_else(|| pick(rng, &of_that_dtype))];
    let mut outputs =
        [0, 1].map(|output| placed(rng, results[output].dtype, placements[3 + output].view(shape, false)));
    if in_place {
        outputs[1] = inputs[0].clone();
    }
    let region = region.finish(&[results[0].value, results[1].value])?;

    for device in devices {
        let layout = |tensor: &Placed| tensor.view.0;
        let plan =
            RegionPlan::select(device, &region, inputs.iter().map(layout), outputs.iter().map(layout))?;
        let uploaded = inputs
            .iter()
            .map(|input| upload(device, input.dtype, &input.buffer))
            .collect::<Result<Vec<_>>>()?;
        let views = uploaded
            .iter()
            .zip(&inputs)
            .map(|(tensor, input)| tensor.strided(input.view.0, input.view.1).map(AnyOperand::Tensor));
        let mut operands =
            views.chain(NUMBERS.map(|number| Ok(AnyOperand::Number(number)))).collect::<Result<Vec<_>>>()?;
        if in_place {
            operands[0] = AnyOperand::InPlaceOf(1);
        }
        let mut written = outputs
            .iter()
            .map(|output| upload(device, output.dtype, &output.buffer))
            .collect::<Result<Vec<_>>>()?;
        let views = written
            .iter_mut()
            .zip(&outputs)
            .map(|(tensor, output)| tensor.strided_mut(output.view.0, output.view.1));
        plan.run(operands, views.collect::<Result<Vec<_>>>()?)?;

        for ((tensor, output), result) in written.iter().zip(&outputs).zip(&results) {
            let mut want = output.buffer.clone();
            for (index, &element) in result.elements.iter().enumerate() {
                want[place(&output.view, shape, index)] =
                    if output.dtype == DType::Bool { element.min(1) } else { element };
            }
            let wrong = download(tensor)?.into_iter().zip(want).position(|(got, want)| {
                got != want && (output.dtype == DType::Bool || !same_bits(got, want, output.dtype))
            });
            assert_eq!(
                wrong,
                None,
                "on {device:?}: {region:?}; {}; {}",
                plan.merged_axes(),
                plan.loop_shape()
            );
        }
    }
    Ok(())
}

/// Every number beside integers, and every one beside floats.
const NUMBERS: [Scalar; 2] = [Scalar::Int(1), Scalar::Float(0.25)];

fn ops_on(device: &Device, dtype: DType) -> Vec<OpKind> {
    // A NaN's sign and payload are not promised, and so neither is what is copied from them.
    let shows_nans = |op: &OpKind| {
        *op == BinaryKind::Copysign.into()
            || matches!(op, OpKind::Bitcast(to) if dtype.is_float() && *to != dtype)
    };
    let suits = |op: &OpKind| !shows_nans(op) && device.sku(*op, dtype).is_ok();
    OpKind::all().filter(|op| common::is_unary_or_binary(*op) && suits(op)).collect()
}

/// Adds steps to a region, and works out each one's elements with that op's own plan.
struct Builder<'a> {
    device: &'a Device,
    region: &'a RegionBuilder,
    scalars: [Value<'a>; 2],
    twins: Vec<Twin<'a>>,
    /// An operand that should be an output too.
    wanted: Option<Twin<'a>>,
}

impl<'a> Builder<'a> {
    fn latest(&self) -> Twin<'a> {
        self.twins[self.twins.len() - 1].clone()
    }

    fn of_dtype(&self, dtype: DType) -> Vec<Twin<'a>> {
        self.twins.iter().filter(|twin| twin.dtype == dtype).cloned().collect()
    }

    fn random_step(&mut self, dtypes: &[DType], rng: &mut Rng) -> Result<()> {
        let a = self.latest();
        if let Some(mask) = self.of_dtype(DType::Bool).pop().filter(|_| rng.u8(..4) == 0) {
            let b = pick(rng, &self.of_dtype(a.dtype));
            let chosen = (0..a.elements.len())
                .map(|at| if mask.elements[at] != 0 { a.elements[at] } else { b.elements[at] });
            self.twins.push(Twin {
                value: mask.value.select(a.value, b.value),
                elements: chosen.collect(),
                ..a
            });
            return Ok(());
        }
        let mut ops = ops_on(self.device, a.dtype);
        ops.retain(|op| !matches!(op, OpKind::Cast(_)));
        let op = if rng.u8(..4) == 0 { OpKind::Cast(pick(rng, dtypes)) } else { pick(rng, &ops) };
        let mut roles = [(); 3].map(|()| if rng.bool() { Role::Earlier } else { pick(rng, &ROLES) });
        // Most steps read the latest value, since one that nothing reads is dropped.
        if rng.u8(..8) != 0 {
            roles[rng.usize(..op.operands())] = Role::Latest;
        }
        self.apply((op, roles), rng)
    }

    fn apply(&mut self, (op, roles): Step, rng: &mut Rng) -> Result<()> {
        let Twin { dtype, elements, .. } = self.latest();
        // CUDA and HIP promise the CPU's bits.
        let device = if self.device.id().kind == DeviceKind::Wgpu { self.device } else { &Device::cpu() };
        let (mut values, mut tensors) = (Vec::new(), [None, None]);
        for (tensor, &role) in tensors.iter_mut().zip(&roles[..op.operands()]) {
            let twin = match role {
                Role::Latest => self.latest(),
                Role::Earlier => pick(rng, &self.of_dtype(dtype)),
                Role::LatestAndOutput => self.wanted.insert(self.latest()).clone(),
                _ => {
                    values.push(self.number(role, op, dtype)?);
                    continue;
                }
            };
            values.push(twin.value);
            *tensor = Some(upload(device, dtype, &twin.elements)?);
        }
        if tensors.iter().all(Option::is_none) {
            values[0] = values[0].cast(dtype);
        }
        if op.takes_weight() {
            values.push(self.number(roles[2], op, dtype)?);
        }

        let mut out = DynTensor::zeros(device, op.output(dtype), &[elements.len()])?;
        let number = NUMBERS[usize::from(dtype.is_float())];
        let [(a, a_layout), (b, b_layout)] = tensors.each_ref().map(|tensor| match tensor {
            Some(tensor) => (AnyOperand::Tensor(tensor.view()), tensor.layout()),
            None => (AnyOperand::Number(number), DynLayout::SCALAR),
        });
        let plan = common::AnyPlan::select(device, op, dtype, [a_layout, b_layout, out.layout()])?;
        match op.takes_weight() {
            true => plan.0.run_weighted(a, b, number, &mut out)?,
            false => plan.run(a, b, &mut out)?,
        }
        let value = self.region.apply(op, &values);
        self.twins.push(Twin { value, dtype: out.dtype(), elements: download(&out)? });
        Ok(())
    }

    /// One of [`NUMBERS`]. A weight is no tensor, so in a tensor's role it is the scalar.
    fn number(&mut self, role: Role, op: OpKind, dtype: DType) -> Result<Value<'a>> {
        let which = usize::from(dtype.is_float());
        let (scalar, number) = (self.scalars[which], NUMBERS[which]);
        let computed = || match dtype {
            DType::Bool => scalar.binary(BinaryKind::LogicalAnd, scalar),
            _ => scalar.maximum(scalar),
        };
        Ok(match role {
            Role::Constant => self.region.constant(number),
            Role::Computed => computed(),
            Role::ComputedAndOutput => {
                let (value, dtype) = (computed(), self.device.sku(op, dtype)?.scalar);
                let elements = vec![number.to_bits(dtype)?; self.latest().elements.len()];
                self.wanted = Some(Twin { value: value.cast(dtype), dtype, elements });
                value
            }
            _ => scalar,
        })
    }
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn upload(device: &Device, dtype: DType, elements: &[u64]) -> Result<DynTensor> {
    common::upload(device, dtype, &[elements.len()], elements)
}
