//! Integers are compared truly with any number, whether or not their dtype holds it.

mod common;

use common::{devices_with, download, upload};
use skudo::{
    BinaryCmpKind, BinaryKind, DType, Device, DynLayout, DynPlan, DynTensor, Error, RegionBuilder,
    RegionPlan, Result, Scalar,
};

const DTYPES: [DType; 5] = [DType::Bool, DType::U8, DType::I32, DType::I64, DType::U64];

/// The elements, and the numbers to compare them with.
fn samples(dtype: DType) -> ([i128; 6], Vec<Scalar>) {
    let (min, max) = dtype.int_range().unwrap();
    let whole = [min - 1, min, 1, max, max + 1].map(Scalar::Int);
    let floats = [-0.5, 0.5, 6.5, 7.0, 255.5, 2f64.powi(63), 2f64.powi(64), -1e300, f64::INFINITY, f64::NAN];
    ([min, 0, 1, 6.min(max), 7.min(max), max], [&whole[..], &floats.map(Scalar::Float)].concat())
}

/// Whether `x kind number`, or with `swapped` whether `number kind x`. Doubling makes each finite sample whole.
fn truth(kind: BinaryCmpKind, x: i128, number: Scalar, swapped: bool) -> u64 {
    let doubled = match number {
        Scalar::Float(value) if value.is_nan() => return (kind == BinaryCmpKind::Ne).into(),
        Scalar::Float(value) => (2.0 * value) as i128,
        Scalar::Int(value) => 2 * value,
    };
    let (a, b) = if swapped { (doubled, 2 * x) } else { (2 * x, doubled) };
    u64::from([a == b, a != b, a > b, a >= b, a < b, a <= b][kind as usize])
}

/// Checks `compare` on every sample, with the number on each side.
fn check(
    compare: impl Fn(&Device, BinaryCmpKind, &DynTensor, Scalar, bool, &mut DynTensor) -> Result<()>,
    dtypes: &[DType],
) -> Result<()> {
    for &dtype in dtypes {
        let (elements, numbers) = samples(dtype);
        for device in devices_with(dtype) {
            let x = upload(&device, dtype, &[2, 3], &elements.map(|element| element as u64))?;
            let mut out = DynTensor::zeros(&device, DType::Bool, &[2, 3])?;
            for (kind, swapped) in BinaryCmpKind::ALL.iter().flat_map(|&kind| [(kind, false), (kind, true)]) {
                for &number in &numbers {
                    compare(&device, kind, &x, number, swapped, &mut out)?;
                    let want = elements.map(|element| truth(kind, element, number, swapped));
                    assert_eq!(
                        download(&out)?,
                        want,
                        "{dtype} {kind:?} {number}, swapped: {swapped}, on {device}"
                    );
                }
            }
        }
    }
    Ok(())
}

#[test]
fn by_a_plan() -> Result<()> {
    let compare = |device: &Device, kind, x: &DynTensor, number, swapped, out: &mut DynTensor| {
        let select = |[a, b]: [DynLayout; 2]| DynPlan::select(device, kind, x.dtype(), [a, b, x.layout()]);
        match swapped {
            false => select([x.layout(), DynLayout::SCALAR])?.run(x, number, out),
            true => select([DynLayout::SCALAR, x.layout()])?.run(number, x, out),
        }
    };
    check(compare, &DTYPES)
}

#[test]
fn by_a_region_with_a_scalar_or_a_constant() -> Result<()> {
    for is_constant in [false, true] {
        let compare = |device: &Device, kind, x: &DynTensor, number, swapped, out: &mut DynTensor| {
            let region = RegionBuilder::new();
            let (input, scalar) = (region.input(x.dtype()), region.scalar());
            let other = if is_constant { region.constant(number) } else { scalar };
            let compared = region.apply(kind, &if swapped { [other, input] } else { [input, other] });
            RegionPlan::run_once(device, &region.finish(&[compared])?, (x, number), out)
        };
        // Each case compiles a kernel.
        check(compare, &[DType::Bool, DType::I64])?;
    }
    Ok(())
}

#[test]
fn arithmetic_still_refuses_such_a_number() -> Result<()> {
    let (device, region) = (Device::cpu(), RegionBuilder::new());
    let (x, mut out) = (upload(&device, DType::U8, &[1], &[1])?, DynTensor::zeros(&device, DType::U8, &[1])?);
    let add =
        DynPlan::select(&device, BinaryKind::Add, DType::U8, [x.layout(), DynLayout::SCALAR, x.layout()])?;
    let (input, scalar) = (region.input(DType::U8), region.scalar());
    let both = region.finish(&[input.lt(scalar).select(input + scalar, 0)])?;
    for refused in [add.run(&x, 256, &mut out), RegionPlan::run_once(&device, &both, (&x, 256), &mut out)] {
        assert!(matches!(refused, Err(Error::ScalarDoesNotFit { .. })), "{refused:?}");
    }
    Ok(())
}
