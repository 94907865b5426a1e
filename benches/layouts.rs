//! Every family of layouts, beside a contiguous run with as many results. It shows the slow corners.
//!
//! `cargo bench --bench layouts`

use std::time::Instant;

use skudo::{BinaryKind, DType, Device, DynLayout, DynPlan, DynTensor, Result};

/// A layout, and the offset of its index 0.
type View = (DynLayout, usize);

fn main() -> Result<()> {
    let device = Device::best()?;
    let dtypes = [DType::U8, DType::F16, DType::F32, DType::F64];
    for side in [61, 509, 3001] {
        println!("\nabout {side} x {side} elements: time over a contiguous add's");
        println!("{:28}{}", "", dtypes.map(|dtype| format!("{dtype:>7}")).concat());
        for (name, views) in families(side)? {
            let mut cells = String::new();
            for dtype in dtypes {
                cells += &format!("{:7.2}", slowdown(&device, dtype, views)?);
            }
            println!("{name:28}{cells}");
        }
    }
    Ok(())
}

fn families(side: usize) -> Result<Vec<(String, [View; 3])>> {
    let dense = |shape: &[usize]| DynLayout::contiguous(shape).map(|layout| (layout, 0));
    let strided =
        |strides: [isize; 2], offset| DynLayout::new(&[side; 2], &strides).map(|layout| (layout, offset));
    let (square, row) = (dense(&[side, side])?, side as isize);
    let transposed = strided([1, row], 0)?;
    let mut families: Vec<_> = [
        ("misaligned", [(square.0, 1), (square.0, 2), (square.0, 3)]),
        ("one element for a", [dense(&[])?, square, square]),
        ("row broadcast", [square, dense(&[side])?, square]),
        ("column broadcast", [square, dense(&[side, 1])?, square]),
        ("outer", [dense(&[side, 1])?, dense(&[side])?, square]),
        ("b transposed", [square, transposed, square]),
        ("both transposed", [transposed, transposed, square]),
        ("b reversed", [square, strided([-row, -1], side * side - 1)?, square]),
        ("every other b", [square, strided([2 * row, 2], 0)?, square]),
        ("every other result", [square, square, strided([2 * row, 2], 0)?]),
    ]
    .map(|(name, views)| (name.to_owned(), views))
    .into();
    for len in [2, 3, 7, 17] {
        let rows = side * side / len;
        let all = dense(&[rows, len])?;
        families.extend([
            (format!("rows of {len}, row broadcast"), [all, dense(&[len])?, all]),
            (format!("rows of {len}, column"), [all, dense(&[rows, 1])?, all]),
            (format!("rows of {len}, transposed"), [all, (DynLayout::column_major(&[rows, len])?, 0), all]),
        ]);
    }
    Ok(families)
}

/// Alternates the two runs, and compares the best time of each.
fn slowdown(device: &Device, dtype: DType, views: [View; 3]) -> Result<f64> {
    let len: usize = views[2].0.shape().iter().product();
    let memory =
        || DynTensor::from_bytes(device, dtype, &[2 * len + 8], &vec![0x3c; (2 * len + 8) * dtype.size()]);
    let (a, b, mut out) = (memory()?, memory()?, memory()?);
    let mut best = [f64::INFINITY; 2];
    for _ in 0..5 {
        for (best, views) in best.iter_mut().zip([views, [(DynLayout::contiguous(&[len])?, 0); 3]]) {
            let plan = DynPlan::select(device, BinaryKind::Add, dtype, views.map(|(layout, _)| layout))?;
            let (a, b) = (a.strided(views[0].0, views[0].1)?, b.strided(views[1].0, views[1].1)?);
            let mut out = out.strided_mut(views[2].0, views[2].1)?;
            device.synchronize()?;
            let start = Instant::now();
            for _ in 0..1 + (4 << 20) / len {
                plan.run(a, b, &mut out)?;
            }
            device.synchronize()?;
            *best = best.min(start.elapsed().as_secs_f64());
        }
    }
    Ok(best[0] / best[1])
}
