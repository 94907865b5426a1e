//! What the command parses.

use anyhow::{Context, Result, ensure};
use clap::Parser;
use skudo::{AnyOperand, DType, Device, DynLayout, DynTensor, RegionPlan, Scalar};
use skudo_reference::steps_apart;

use crate::{expression, literal, number, spec::Workload};

/// The letters a to m stand for the dtypes.
fn dtype(letter: u8) -> Option<DType> {
    DType::ALL.get(usize::from(letter.wrapping_sub(b'a'))).copied()
}

/// Equal bits, except that a NaN's sign and payload are not promised.
fn same(first: u64, second: u64, dtype: DType) -> bool {
    steps_apart(first, second, dtype) == Some(0)
}

/// The arguments of `skudo explain` give a plan that can describe itself.
pub fn specs(input: &[u8]) -> Result<()> {
    #[derive(Parser)]
    struct Explain {
        #[command(flatten)]
        workload: Workload,
    }
    let words = ["explain"].into_iter().chain(str::from_utf8(input)?.split_whitespace());
    let plan =
        Explain::try_parse_from(words.map(|word| number::hide_if_negative(word.into())))?.workload.plan()?;
    let (axes, loop_shape) = (plan.general().merged_axes(), plan.general().loop_shape());
    assert!([plan.title(), axes, loop_shape].iter().all(|line| !line.is_empty()));
    Ok(())
}

/// A dtype's letter, and then a literal. What is printed of it reads back the same.
pub fn literals(input: &[u8]) -> Result<()> {
    let (&letter, text) = input.split_first().context("no input")?;
    let (dtype, device) = (dtype(letter).context("no dtype")?, Device::cpu());
    let (tensor, mut printed) = (literal::parse(str::from_utf8(text)?, &device, dtype)?, Vec::new());
    literal::print(&tensor, &mut printed).unwrap();
    let again = literal::parse(str::from_utf8(&printed).unwrap(), &device, dtype).unwrap();
    let [before, after] = [tensor.to_bytes()?, again.to_bytes()?];
    assert!(before.is_empty() || tensor.layout() == again.layout());
    assert!(dtype.unpack(&before).zip(dtype.unpack(&after)).all(|(x, y)| same(x, y, dtype)));
    Ok(())
}

/// A letter for each operand's dtype, with any other character for a number, and then a space and an expression.
/// On operands whose elements are all alike, it gives one result at any length.
pub fn expressions(input: &[u8]) -> Result<()> {
    let (letters, text) = str::from_utf8(input)?.split_once(' ').context("no expression")?;
    let (dtypes, device) = (letters.bytes().map(dtype).collect::<Vec<_>>(), Device::cpu());
    ensure!(dtypes.iter().any(Option::is_some));
    let region = expression::parse(text, &dtypes)?;
    let output = region.outputs().next().unwrap();
    let run = |len: usize| -> Result<Vec<u64>> {
        let fill = |dtype: DType| {
            DynTensor::from_bytes(&device, dtype, &[len], &vec![0x41; len * dtype.size()]).unwrap()
        };
        let tensors: Vec<_> = dtypes.iter().map(|dtype| dtype.map(fill)).collect();
        let operands = tensors.iter().map(|tensor| match tensor {
            Some(tensor) => AnyOperand::Tensor(tensor.view()),
            None => AnyOperand::Number(Scalar::Int(1)),
        });
        let (flat, mut out) = (DynLayout::contiguous(&[len])?, fill(output));
        let plan = RegionPlan::select(&device, &region, dtypes.iter().flatten().map(|_| flat), [flat])?;
        plan.run(operands.collect::<Vec<_>>(), &mut out)?;
        Ok(output.unpack(&out.to_bytes()?).collect())
    };
    let alone = run(1)?[0];
    assert!(run(131).unwrap().into_iter().all(|result| same(result, alone, output)));
    Ok(())
}
