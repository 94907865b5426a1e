//! What the tests share: the devices to run on, and one way to run a SKU through its typed plan.
#![allow(dead_code, reason = "each test file uses a part")]

pub mod gradients;
#[cfg(all(feature = "cudarc", feature = "hip"))]
pub mod host;
pub mod phases;
pub mod placement;
pub mod process;
pub mod reducing;
#[cfg(all(feature = "cudarc", feature = "hip"))]
pub mod simulator;
#[cfg(feature = "wgpu")]
pub mod wgpu;

use std::{
    env,
    fmt::{Debug, Display},
    io::{self, Write},
    sync::Mutex,
};

use bytemuck::{cast_slice, pod_collect_to_vec};
use skudo::{
    AnyOperand, BinaryCmpPlan, BinaryKind, BinaryPlan, Bool, CpuOptions, DType, Device, DynLayout,
    DynOperand, DynOutput, DynPlan, DynTensor, Element, Error, Isa, KernelSku, Layout, OpKind, Operand,
    Result, Scalar, Tensor, UnaryPlan, bf16, f16,
};
use skudo_reference::{Checker, is_subnormal, steps_apart};

/// The CPU, once for each instruction set that it has.
pub fn cpus() -> Vec<Device> {
    let available = Isa::ALL.into_iter().filter(|isa| isa.is_available());
    available.map(|max_isa| Device::cpu_with(CpuOptions { max_isa, ..CpuOptions::default() })).collect()
}

/// Every device that the conformance tests run on.
pub fn devices() -> Vec<Device> {
    cpus().into_iter().chain(gpus()).collect()
}

/// As [`devices`], without any wgpu adapter that lacks a 64-bit dtype.
pub fn devices_with(dtype: DType) -> Vec<Device> {
    devices_with_both(dtype, dtype)
}

pub fn devices_with_both(input: DType, output: DType) -> Vec<Device> {
    let lacks = |device: &Device| {
        matches!(device.sku(OpKind::Cast(output), input), Err(Error::MissingFeature { .. }))
    };
    devices().into_iter().filter(|device| !lacks(device)).collect()
}

/// The first device of each GPU backend that has one, or only of the backend in `SKUDO_TEST_BACKEND`.
pub fn gpus() -> Vec<Device> {
    let built =
        [("cuda", cfg!(feature = "cuda")), ("hip", cfg!(feature = "hip")), ("wgpu", cfg!(feature = "wgpu"))];
    built
        .into_iter()
        .filter(|&(name, built)| built && is_tested(name))
        .filter_map(|(name, _)| present(name, name.parse()))
        .collect()
}

pub fn is_tested(backend: &str) -> bool {
    env::var("SKUDO_TEST_BACKEND").ok().is_none_or(|only| only == backend)
}

/// What a test needs, if it is there. If not, this says so once, or fails: under CI, or for `SKUDO_TEST_BACKEND`.
pub fn present<T>(what: &str, found: Result<T, impl Display>) -> Option<T> {
    static TOLD: Mutex<Vec<String>> = Mutex::new(Vec::new());
    let tell = |reason: &dyn Display| {
        let is_asked_for = env::var("SKUDO_TEST_BACKEND").is_ok_and(|backend| backend == what);
        assert!(env::var_os("CI").is_none() && !is_asked_for, "this run needs {what}: {reason}");
        let mut told = TOLD.lock().unwrap();
        if !told.iter().any(|known| known == what) {
            // Unlike `eprintln!`, this is not captured.
            let _ = writeln!(io::stderr(), "skipping tests that need {what}: {reason}");
            told.push(what.to_owned());
        }
    };
    found.inspect_err(|reason| tell(reason)).ok()
}

pub fn op_of(sku: &KernelSku) -> OpKind {
    OpKind::of(sku).expect("every SKU has an op")
}

/// Whether an op runs through [`AnyPlan`]. Gradients, matmul, ternary ops and reductions have plans of their own.
pub fn is_unary_or_binary(op: OpKind) -> bool {
    op.is_elementwise() && op.operands() <= 2
}

pub fn elementwise_skus(device: &Device) -> impl Iterator<Item = &KernelSku> {
    device.skus().iter().filter(|sku| is_unary_or_binary(op_of(sku)))
}

pub fn upload(device: &Device, dtype: DType, shape: &[usize], bits: &[u64]) -> Result<DynTensor> {
    DynTensor::from_bytes(device, dtype, shape, &dtype.pack(bits.iter().copied()))
}

pub fn download(tensor: &DynTensor) -> Result<Vec<u64>> {
    Ok(tensor.dtype().unpack(&tensor.to_bytes()?).collect())
}

/// The untyped plan of any elementwise op. Here and below, an op on one operand ignores `b`.
pub struct AnyPlan(pub DynPlan, OpKind);

impl AnyPlan {
    pub fn select(device: &Device, op: OpKind, dtype: DType, [a, b, out]: [DynLayout; 3]) -> Result<Self> {
        let plan = match op.operands() {
            1 => DynPlan::select_unary(device, op, dtype, [a, out]),
            _ => DynPlan::select(device, op, dtype, [a, b, out]),
        };
        Ok(Self(plan?, op))
    }

    /// Lerp's weight is 0.3.
    pub fn run(&self, a: impl DynOperand, b: impl DynOperand, out: impl DynOutput) -> Result<()> {
        match self.1.operands() {
            1 => self.0.run_unary(a, out),
            _ if self.1.takes_weight() => self.0.run_weighted(a, b, 0.3, out),
            _ => self.0.run(a, b, out),
        }
    }
}

/// Whether a SKU runs on WGSL's own arithmetic, and so promises a bound where the others promise the CPU's bits.
pub fn is_relaxed(sku: &KernelSku) -> bool {
    sku.max_ulp != Device::cpu().sku(op_of(sku), sku.dtype.input).unwrap().max_ulp
}

/// The weights to try. Lerp has a formula for each side of one half.
pub fn weights(sku: &KernelSku) -> &'static [f64] {
    if op_of(sku).takes_weight() { &[0.3, 0.0, -0.5, 0.75, 1.0] } else { &[0.0] }
}

/// An operand: the bits of each element, or a number.
#[derive(Clone, Copy)]
pub enum Given<'a> {
    Bits(&'a [u64]),
    Number(Scalar),
}

/// Runs a SKU through its typed plan, and returns the bits of each result.
pub fn run(device: &Device, sku: &KernelSku, operands: [Given<'_>; 2], weight: f64) -> Vec<u64> {
    let typed = match sku.dtype.input {
        DType::F16 => run_typed::<f16>,
        DType::BF16 => run_typed::<bf16>,
        DType::F32 => run_typed::<f32>,
        DType::F64 => run_typed::<f64>,
        DType::I8 => run_typed::<i8>,
        DType::I16 => run_typed::<i16>,
        DType::I32 => run_typed::<i32>,
        DType::I64 => run_typed::<i64>,
        DType::U8 => run_typed::<u8>,
        DType::U16 => run_typed::<u16>,
        DType::U32 => run_typed::<u32>,
        DType::U64 => run_typed::<u64>,
        DType::Bool => run_typed::<Bool>,
        DType::F8E4M3 => run_typed::<skudo::F8E4M3>,
        DType::F8E5M2 => run_typed::<skudo::F8E5M2>,
        other => panic!("no element type for {other}"),
    };
    let bytes = typed(device, op_of(sku), operands, weight).unwrap_or_else(|error| panic!("{sku}: {error}"));
    sku.dtype.output.unpack(&bytes).collect()
}

fn run_typed<T: Element>(
    device: &Device,
    op: OpKind,
    operands: [Given<'_>; 2],
    weight: f64,
) -> Result<Vec<u8>> {
    let upload = |given: Given<'_>| match given {
        Given::Bits(bits) => {
            let elements: Vec<T> = pod_collect_to_vec(&T::DTYPE.pack(bits.iter().copied()));
            Tensor::from_slice(device, [bits.len()], &elements)
        }
        Given::Number(_) => Tensor::zeros(device, [0]),
    };
    let tensors = [upload(operands[0])?, upload(operands[1])?];
    let [(a, a_layout), (b, b_layout)] = [0, 1].map(|side| match operands[side] {
        Given::Bits(_) => (Operand::from(&tensors[side]), tensors[side].layout()),
        Given::Number(number) => (number.into(), Layout::scalar()),
    });
    let shape = tensors[0].layout().shape().max(tensors[1].layout().shape());
    let layouts = [a_layout, b_layout, Layout::contiguous(shape)];
    match op {
        OpKind::Binary(kind) => {
            let (plan, mut out) =
                (BinaryPlan::<T, 1>::select(device, kind, layouts)?, Tensor::zeros(device, shape)?);
            if kind == BinaryKind::Lerp {
                plan.run_weighted(a, b, weight, &mut out)?
            } else {
                plan.run(a, b, &mut out)?
            }
            Ok(cast_slice(&out.to_vec()?).to_vec())
        }
        OpKind::Compare(kind) => {
            let mut out = Tensor::zeros(device, shape)?;
            BinaryCmpPlan::<T, 1>::select(device, kind, layouts)?.run(a, b, &mut out)?;
            out.to_vec()
        }
        OpKind::Unary(kind) => {
            let mut out = Tensor::zeros(device, shape)?;
            UnaryPlan::<T, 1>::select(device, kind, [a_layout, layouts[2]])?.run(a, &mut out)?;
            Ok(cast_slice(&out.to_vec()?).to_vec())
        }
        // A typed plan for each pair of types would take long to compile.
        _ => {
            let mut out = DynTensor::zeros(device, op.output(T::DTYPE), &shape)?;
            let [a, b] = [0, 1].map(|side| match operands[side] {
                Given::Bits(_) => AnyOperand::Tensor(tensors[side].view().into()),
                Given::Number(number) => AnyOperand::Number(number),
            });
            AnyPlan::select(device, op, T::DTYPE, layouts.map(Into::into))?.run(a, b, &mut out)?;
            Ok(out.to_bytes()?.into_owned())
        }
    }
}

/// Asserts that one pair gives exactly `want` on every device, or on wgpu what its SKU allows. A NaN matches any NaN.
#[track_caller]
pub fn assert_gives(
    op: impl Into<OpKind>,
    dtype: DType,
    [a, b]: [impl Into<Scalar>; 2],
    want: impl Into<Scalar>,
) {
    let (op, a, b, want) = (op.into(), a.into(), b.into(), want.into());
    let [a_bits, b_bits] = [a, b].map(|number| [number.to_bits(dtype).unwrap()]);
    for device in devices_with_both(dtype, op.output(dtype)) {
        let sku = device.sku(op, dtype).unwrap();
        let got = run(&device, sku, [Given::Bits(&a_bits), Given::Bits(&b_bits)], 0.0)[0];
        if sku.may_flush && [a, b, want].iter().any(|&number| is_subnormal(number, dtype)) {
            let verdict = Checker::new(sku, 0.0).check_bits(a_bits[0], b_bits[0], got);
            verdict.unwrap_or_else(|mismatch| panic!("{sku}: {mismatch}"));
        } else {
            assert_result(sku, got, want, &format!("({a}, {b}) on {device:?}"));
        }
    }
}

#[track_caller]
pub fn assert_result(sku: &KernelSku, got: u64, want: Scalar, context: &str) {
    let dtype = sku.dtype.output;
    // A GPU may divide or take a root a few steps off, but it rounds a sum or a product correctly.
    let allowed = if is_relaxed(sku) && sku.max_ulp > 1 { sku.max_ulp.into() } else { 0 };
    let same = steps_apart(got, want.to_bits(dtype).unwrap(), dtype).is_some_and(|steps| steps <= allowed);
    assert!(same, "{sku}: {context} gave {}, not {want}", Scalar::from_bits(got, dtype));
}

/// Equal bits, except that a NaN's sign and payload are not promised.
pub fn same_bits(got: u64, want: u64, dtype: DType) -> bool {
    got == want || steps_apart(got, want, dtype) == Some(0)
}

#[track_caller]
pub fn assert_refused(outcome: Result<impl Debug>, words: &[&str]) {
    let message = outcome.expect_err("this should be refused").to_string();
    for word in words {
        assert!(message.contains(word), "`{word}` is missing from: {message}");
    }
}
