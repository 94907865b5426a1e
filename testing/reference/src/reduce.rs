//! Reductions and row ops, on one row.

use fastrand::Rng;
use skudo_ops::{OpKind, ReduceKind, RowKind};
use skudo_sku::{DType, DeviceKind, KernelSku, Scalar};

use crate::{
    samples::{awkward, everyday, float, value},
    steps_apart,
};

/// The `eps` that [`check_row`] expects of a norm.
pub const EPS: f64 = 1e-5;

/// Combines terms in the order that `docs/reductions.md` gives.
pub fn in_order(terms: &[f64], identity: f64, combine: impl Fn(f64, f64) -> f64) -> f64 {
    let block = |block: &[f64]| {
        let lane =
            |lane| block.iter().skip(lane).step_by(32).fold(identity, |total, &term| combine(total, term));
        let mut lanes: Vec<_> = (0..32).map(lane).collect();
        for half in [16, 8, 4, 2, 1] {
            lanes = (0..half).map(|lane| combine(lanes[lane], lanes[lane + half])).collect();
        }
        lanes[0]
    };
    let mut totals: Vec<_> = terms.chunks(256).map(block).collect();
    while totals.len() > 1 {
        totals = totals.chunks(2).map(|two| combine(two[0], *two.get(1).unwrap_or(&identity))).collect();
    }
    *totals.first().unwrap_or(&identity)
}

/// The bits that a reduction gives. It is `None` for `logsumexp`, whose bits rest on `exp` and `log`, and for the extreme
/// of no terms.
pub fn reduced(kind: ReduceKind, dtype: DType, row: &[u64]) -> Option<u64> {
    use ReduceKind::*;
    // One operation on f32s gives the same in f64, once it is rounded.
    let round = |exact: f64| if dtype == DType::F64 { exact } else { f64::from(exact as f32) };
    let terms: Vec<_> = row.iter().map(|&bits| value(bits, dtype)).collect();
    let sum = |terms: &[f64]| in_order(terms, 0.0, |a, b| round(a + b));
    let mean = |terms: &[f64]| round(sum(terms) / round(row.len() as f64));
    let first_extreme = |sign: i8, zeros_tie: bool| {
        let order = |&(_, a): &(usize, u64), &(_, b): &(usize, u64)| match [a, b]
            .map(|bits| Scalar::from_bits(bits, dtype))
        {
            [Scalar::Int(a), Scalar::Int(b)] => (i128::from(sign) * a).cmp(&(i128::from(sign) * b)),
            both => {
                let rank = |x: f64| {
                    if x.is_nan() {
                        f64::NAN
                    } else if zeros_tie {
                        f64::from(sign) * x + 0.0
                    } else {
                        f64::from(sign) * x
                    }
                };
                rank(both[0].to_f64()).total_cmp(&rank(both[1].to_f64()))
            }
        };
        row.iter().copied().enumerate().rev().max_by(order)
    };
    Some(match kind {
        Sum if dtype.is_int() => dtype.truncate(row.iter().fold(0, |sum, &term| term.wrapping_add(sum))),
        Prod if dtype.is_int() => {
            dtype.truncate(row.iter().fold(1, |product, &term| term.wrapping_mul(product)))
        }
        Sum => float(sum(&terms), dtype),
        Prod => float(in_order(&terms, 1.0, |a, b| round(a * b)), dtype),
        Mean => float(mean(&terms), dtype),
        Var => {
            let centre = mean(&terms);
            float(
                mean(&terms.iter().map(|term| round(round(term - centre).powi(2))).collect::<Vec<_>>()),
                dtype,
            )
        }
        Amax => first_extreme(1, false)?.1,
        Amin => first_extreme(-1, false)?.1,
        Argmax | ArgmaxI32 => first_extreme(1, true)?.0 as u64,
        Argmin | ArgminI32 => first_extreme(-1, true)?.0 as u64,
        Any => row.iter().any(|&term| term != 0).into(),
        All => row.iter().all(|&term| term != 0).into(),
        _ => return None,
    })
}

/// Each result of a float op in f64, and the size that its bound is relative to.
fn precise(op: OpKind, operands: &[Vec<f64>]) -> Vec<(f64, f64)> {
    let (x, count) = (&operands[0], operands[0].len() as f64);
    let sum = |term: &dyn Fn(f64) -> f64| {
        in_order(&x.iter().map(|&x| term(x)).collect::<Vec<_>>(), 0.0, |a, b| a + b)
    };
    let (max, mean) = (x.iter().copied().fold(f64::NEG_INFINITY, f64::max), sum(&|x| x) / count);
    let (variance, largest) =
        (sum(&|x| (x - mean).powi(2)) / count, x.iter().fold(0.0, |most, x| x.abs().max(most)));
    let (total, root) = (sum(&|x| (x - max).exp()), (sum(&|x| x * x) / count + EPS).sqrt());
    let each = |result: &dyn Fn(usize, f64) -> (f64, f64)| {
        x.iter().enumerate().map(|(at, &x)| result(at, x)).collect()
    };
    let relative = |result: f64| (result, result.abs());
    match op {
        OpKind::Reduce(ReduceKind::Sum) => vec![(mean * count, sum(&f64::abs))],
        OpKind::Reduce(ReduceKind::Mean) => vec![(mean, sum(&f64::abs) / count)],
        OpKind::Reduce(ReduceKind::Var) => vec![relative(variance)],
        OpKind::Reduce(ReduceKind::Logsumexp) => vec![(total.ln() + max, 1.0 + total.ln() + max.abs())],
        OpKind::Row(RowKind::Softmax) => each(&|_, x| relative((x - max).exp() / total)),
        OpKind::Row(RowKind::LogSoftmax) => each(&|_, x| (x - max - total.ln(), 1.0 + max - x + total.ln())),
        OpKind::Row(RowKind::RmsNorm) => each(&|at, x| relative(x / root * operands[1][at])),
        OpKind::Row(_) => each(&|at, x| {
            let (scale, bias) = (operands[1][at] / (variance + EPS).sqrt(), operands[2][at]);
            ((x - mean) * scale + bias, largest * scale.abs() + bias.abs())
        }),
        _ => vec![(x.iter().product(), x.iter().product::<f64>().abs() * count)],
    }
}

/// Checks a SKU's results for one row. `operands` has the row, and then any weight and bias.
pub fn check_row(sku: &KernelSku, operands: &[&[u64]], got: &[u64]) -> Result<(), String> {
    let (op, dtype) = (OpKind::of(sku).ok_or("the SKU has no op")?, sku.dtype.output);
    let wrong = |at: usize, want: Scalar| {
        let (len, got) = (operands[0].len(), Scalar::from_bits(got[at], dtype));
        Err(format!("result {at} of a row of {len} is {got}, not {want}"))
    };
    if let OpKind::Reduce(kind) = op
        && (sku.max_ulp == 0 || sku.device.kind != DeviceKind::Wgpu)
        && let Some(want) = reduced(kind, sku.dtype.input, operands[0])
    {
        let is_right = got[0] == want || (dtype.is_float() && steps_apart(got[0], want, dtype) == Some(0));
        return if is_right { Ok(()) } else { wrong(0, Scalar::from_bits(want, dtype)) };
    }
    let values: Vec<Vec<_>> =
        operands.iter().map(|row| row.iter().map(|&bits| value(bits, dtype)).collect()).collect();
    let ulp = |dtype| value(float(1.0, dtype) + 1, dtype) - 1.0;
    let allowed = |size: f64| {
        size * ulp(dtype.compute()) * if dtype.is_narrow_float() { 256.0 } else { sku.max_ulp.into() }
    };
    for (at, (want, size)) in precise(op, &values).into_iter().enumerate() {
        let [low, high] = [-1.0, 1.0].map(|side| value(float(want + side * allowed(size), dtype), dtype));
        let got = value(got[at], dtype);
        if !((low..=high).contains(&got) || got == want) {
            return wrong(at, want.into());
        }
    }
    Ok(())
}

/// A row to try a SKU on. Those of an exact op have ties and awkward values too.
pub fn row_sample(sku: &KernelSku, len: usize, rng: &mut Rng) -> Vec<u64> {
    let (dtype, edges) = (sku.dtype.input, awkward(sku.dtype.input));
    let (has_edges, truth) = (sku.max_ulp == 0 && rng.bool(), rng.bool());
    let element = |_| match sku.name {
        "any" | "all" => u64::from(truth == (rng.usize(..len) == 0)) * rng.u64(1..256),
        "prod" if dtype.is_float() => float(1.0 + (rng.f64() - 0.5) / 8.0, dtype),
        "prod" => everyday(rng, dtype) | 1,
        _ if has_edges && rng.usize(..len) < 3 => edges[rng.usize(..edges.len())],
        _ => everyday(rng, dtype),
    };
    (0..len).map(element).collect()
}
