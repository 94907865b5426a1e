//! A view is accepted only if it stays in its buffer, and a run on accepted views gives what plain indexing does.

use anyhow::{Result, ensure};
use libfuzzer_sys::arbitrary::Unstructured;
use skudo::{BinaryKind, DType, Device, DynLayout, DynPlan, DynTensor, MAX_RANK};

/// The elements in each buffer.
const LEN: usize = 4096;

pub fn layouts(input: &[u8]) -> Result<()> {
    let (input, device) = (&mut Unstructured::new(input), Device::cpu());
    let dtype = *input.choose(&[DType::U8, DType::U16, DType::U32, DType::U64])?;
    let rank = input.int_in_range(0..=MAX_RANK + 1)?;
    let shape = (0..rank).map(|_| Ok(number(input)?.unsigned_abs())).collect::<Result<Vec<_>>>()?;
    let views = [view(input, &shape)?, view(input, &shape)?, view(input, &shape)?];
    let layouts = views.map(|(layout, _)| layout);
    let plan = DynPlan::select(&device, BinaryKind::Sub, dtype, layouts);
    assert_eq!(plan.is_ok(), DynPlan::can_implement(&device, BinaryKind::Sub, dtype, layouts).is_ok());

    let element = |side: usize, index: usize| (index * (2 * side + 3)) as u64;
    let buffer = |side| {
        DynTensor::from_bytes(&device, dtype, &[LEN], &dtype.pack((0..LEN).map(|index| element(side, index))))
    };
    let (plan, a, b, mut out) = (plan?, buffer(0)?, buffer(1)?, buffer(2)?);
    let [a, b] = [a.strided(views[0].0, views[0].1)?, b.strided(views[1].0, views[1].1)?];
    plan.run(a, b, out.strided_mut(views[2].0, views[2].1)?).expect("these are the planned layouts");

    let shape = layouts[2].shape();
    let count = shape.iter().fold(1usize, |count, &extent| count.saturating_mul(extent));
    assert!(count <= LEN, "the output overlaps itself");
    let mut want = vec![None; LEN];
    for index in 0..count {
        let [a, b, out] = views.map(|view| position(view, shape, index));
        assert!(
            want[out].replace(element(0, a).wrapping_sub(element(1, b))).is_none(),
            "the output overlaps itself"
        );
    }
    let want = want.into_iter().enumerate().map(|(index, result)| result.unwrap_or(element(2, index)));
    assert!(*out.to_bytes()? == dtype.pack(want), "{dtype} {views:?}");
    Ok(())
}

/// Mostly small, and sometimes near a limit.
fn number(input: &mut Unstructured) -> Result<isize> {
    Ok(match input.arbitrary::<i8>()? {
        i8::MIN => input.arbitrary()?,
        i8::MAX => (1isize << input.int_in_range(0..=63)?).wrapping_add(input.int_in_range(-1..=1)?),
        126 => input.arbitrary::<i16>()?.into(),
        small => small.into(),
    })
}

/// A layout that may broadcast to `shape`, and an offset.
fn view(input: &mut Unstructured, shape: &[usize]) -> Result<(DynLayout, usize)> {
    let (mut extents, mut strides) = (Vec::new(), Vec::new());
    for &extent in &shape[input.int_in_range(0..=shape.len())?..] {
        extents.push(*input.choose(&[extent, extent, 1, 2])?);
        strides.push(number(input)?);
    }
    ensure!(!input.is_empty());
    Ok((DynLayout::new(&extents, &strides)?, number(input)? as usize))
}

/// Where a view keeps the element that the result's row-major `index` uses.
fn position((layout, offset): (DynLayout, usize), shape: &[usize], mut index: usize) -> usize {
    let mut position = offset as i128;
    for ((extent, stride), &full) in layout.axes().iter().rev().zip(shape.iter().rev()) {
        assert!(extent == full || extent == 1, "{layout:?} does not broadcast to {shape:?}");
        position += (index % full % extent) as i128 * stride as i128;
        index /= full;
    }
    assert!((0..LEN as i128).contains(&position), "{layout:?} at {offset} leaves its buffer");
    position as usize
}
