//! The plans that have loops of their own.

use skudo::{
    BatchPlan, BinaryKind, DType, DynGradientPlan, DynLayout, DynMatmulPlan, ElementwiseRegion, Gradient,
    RegionBuilder, RegionPlan, Result,
};

use crate::{
    common,
    fenced::{Fenced, SHAPES, UNWRITTEN, WRITABLE, families, repeated},
};

const BYTES: usize = 1 << 20;

/// From a u8 and an i64 to a u16 and an i32, so that the tensors have every element size.
fn mixed_region() -> Result<ElementwiseRegion> {
    let region = RegionBuilder::new();
    let (a, b) = (region.input(DType::U8), region.input(DType::I64));
    region.finish(&[a.cast(DType::U16) + 1, (b + a.cast(DType::I64)).cast(DType::I32)])
}

const MIXED_RESULTS: [[u64; 2]; 2] = [[2; 2], [0x0101_0102; 2]];

#[test]
fn a_region_stays_inside() -> Result<()> {
    let (region, [mut a, mut b, mut x, mut y]) = (mixed_region()?, [(); 4].map(|()| Fenced::new(BYTES, 1)));
    for (device, at_end) in common::cpus().iter().flat_map(|device| [(device, false), (device, true)]) {
        for layouts in SHAPES.map(families) {
            for (first, second) in
                (0..layouts.len()).flat_map(|first| (0..WRITABLE).map(move |second| (first, second)))
            {
                let [of_a, of_b, of_x, of_y] =
                    [first, second, second, first % WRITABLE].map(|family| layouts[family]);
                RegionPlan::select(device, &region, [of_a, of_b], [of_x, of_y])?.run(
                    (a.input(of_a, DType::U8, at_end)?, b.input(of_b, DType::I64, at_end)?),
                    (x.output(of_x, DType::U16, at_end)?, y.output(of_y, DType::I32, at_end)?),
                )?;
                assert_eq!(
                    [x.ends(of_x, DType::U16, at_end), y.ends(of_y, DType::I32, at_end)],
                    MIXED_RESULTS
                );
            }
        }
    }
    Ok(())
}

#[test]
fn a_batch_stays_inside() -> Result<()> {
    let [mut a, mut b, mut x, mut y] = [(); 4].map(|()| Fenced::new(BYTES, 1));
    for (device, at_end) in common::cpus().iter().flat_map(|device| [(device, false), (device, true)]) {
        let plan = BatchPlan::select(device, &mixed_region()?)?;
        for len in (1..300).chain([100_001]) {
            let flat = DynLayout::contiguous(&[len])?;
            plan.run([(
                (a.input(flat, DType::U8, at_end)?, b.input(flat, DType::I64, at_end)?),
                (x.output(flat, DType::U16, at_end)?, y.output(flat, DType::I32, at_end)?),
            )])?;
            assert_eq!([x.ends(flat, DType::U16, at_end), y.ends(flat, DType::I32, at_end)], MIXED_RESULTS);
        }
    }
    Ok(())
}

#[test]
fn a_gradient_stays_inside_its_tensors_and_its_workspace() -> Result<()> {
    let [mut a, mut b, mut dy, mut da, mut db, mut scratch] = [(); 6].map(|()| Fenced::new(BYTES, 0x3c));
    for (device, at_end) in common::cpus().iter().flat_map(|device| [(device, false), (device, true)]) {
        for (dtype, [rows, columns]) in [DType::F16, DType::F32, DType::F64]
            .into_iter()
            .flat_map(|dtype| SHAPES.map(|shape| (dtype, shape)))
        {
            for family in 0..WRITABLE {
                let (full, dense) = (families([rows, columns])[family], families([rows, columns])[0]);
                for summed in
                    [[rows, columns], [1, columns], [rows, 1], [1, 1]].map(|shape| families(shape)[family])
                {
                    let wanted = [dense, summed].map(Gradient::Write);
                    let plan = DynGradientPlan::select(
                        device,
                        BinaryKind::Mul,
                        dtype,
                        [dense, summed, full],
                        wanted,
                    )?;
                    plan.run(
                        (
                            a.input(dense, dtype, at_end)?,
                            b.input(summed, dtype, at_end)?,
                            dy.input(full, dtype, at_end)?,
                        ),
                        None,
                        [Some(da.output(dense, dtype, at_end)?), Some(db.output(summed, dtype, at_end)?)],
                        scratch.bytes(plan.workspace_size(), at_end),
                    )?;
                    let ends = [da.ends(dense, dtype, at_end), db.ends(summed, dtype, at_end)];
                    assert!(!ends.as_flattened().contains(&repeated(UNWRITTEN, dtype)), "{plan:?}");
                }
            }
        }
    }
    Ok(())
}

#[test]
fn reductions_and_row_ops_stay_inside_their_tensors_and_their_workspace() -> Result<()> {
    let [mut x, mut weight, mut rows, mut totals, mut scratch] = [(); 5].map(|()| Fenced::new(BYTES, 0x3c));
    let shapes = (1..100).map(|len| [2, len]).chain(SHAPES).chain([[2, 9001]]);
    for (dtype, axis) in
        [DType::BF16, DType::F32, DType::F64].into_iter().flat_map(|dtype| [(dtype, 0), (dtype, 1)])
    {
        let region = RegionBuilder::new();
        let [a, b] = region.inputs(dtype);
        let outputs = [
            [a.softmax(axis), a.argmax(axis).cast(dtype)],
            [a.log_softmax(axis) * b, a.var(axis, 0)],
            [if axis == 1 { a.layer_norm(b, b, 1e-5) } else { a * b }, (a * b).sum(axis)],
        ];
        for (outputs, device) in
            outputs.iter().flat_map(|outputs| common::cpus().into_iter().map(move |cpu| (outputs, cpu)))
        {
            let region = region.finish(outputs)?;
            for (case, shape) in shapes.clone().enumerate() {
                for (family, at_end) in [(0, false), (0, true), (case % WRITABLE, case % 4 < 2)] {
                    let reduced = if axis == 0 { [1, shape[1]] } else { [shape[0], 1] };
                    let [full, row, each] =
                        [shape, [1, shape[1]], reduced].map(|shape| families(shape)[family]);
                    let plan = RegionPlan::select(&device, &region, [full, row], [full, each])?;
                    plan.run_with_workspace(
                        (x.input(full, dtype, at_end)?, weight.input(row, dtype, at_end)?),
                        (rows.output(full, dtype, at_end)?, totals.output(each, dtype, at_end)?),
                        scratch.bytes(plan.workspace_size(), at_end),
                    )?;
                    let ends = [rows.ends(full, dtype, at_end), totals.ends(each, dtype, at_end)];
                    assert!(!ends.as_flattened().contains(&repeated(UNWRITTEN, dtype)), "{plan:?}");
                }
            }
        }
    }
    Ok(())
}

#[test]
fn a_matmul_stays_inside() -> Result<()> {
    let [mut a, mut b, mut out] = [(); 3].map(|()| Fenced::new(BYTES, 1));
    let sizes = [[1, 1, 1], [1, 67, 35], [35, 67, 1], [3, 5, 2], [16, 16, 16], [13, 301, 33], [67, 3, 131]];
    for (device, at_end) in common::cpus().iter().flat_map(|device| [(device, false), (device, true)]) {
        let wrapping = [DType::I8, DType::I16, DType::I32, DType::I64].map(|dtype| (dtype, dtype));
        for (dtype, sum) in wrapping.into_iter().chain([(DType::I8, DType::I32)]) {
            for ([m, k, n], family) in
                sizes.into_iter().flat_map(|size| (0..WRITABLE).map(move |family| (size, family)))
            {
                let [of_a, of_b, of_out] = [[m, k], [k, n], [m, n]].map(|shape| families(shape)[family]);
                let plan = match sum == dtype {
                    true => DynMatmulPlan::select(device, dtype, [of_a, of_b, of_out])?,
                    false => DynMatmulPlan::select_wide(device, [dtype; 2], [of_a, of_b, of_out])?,
                };
                plan.run(
                    a.input(of_a, dtype, at_end)?,
                    b.input(of_b, dtype, at_end)?,
                    out.output(of_out, sum, at_end)?,
                )?;
                let want = sum.truncate(repeated(1, dtype).wrapping_pow(2).wrapping_mul(k as u64));
                assert_eq!(out.ends(of_out, sum, at_end), [want; 2], "{dtype} {m}x{k}x{n}");
            }
        }
    }
    Ok(())
}
