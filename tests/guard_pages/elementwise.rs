use skudo::{
    BinaryCmpKind, BinaryKind, DType, Device, DynLayout, DynOperand, DynPlan, DynTensorMut, DynTensorRef,
    InPlace, OpKind, Result,
};
use skudo_reference::Checker;

use crate::{
    common,
    fenced::{Fenced, SHAPES, WRITABLE, families, repeated},
};

const WEIGHT: f64 = 0.25;
/// They differ because valgrind gives the wrong sign to the zero of a negated fma, and so to `mod(x, x)`.
const BYTES: [u8; 2] = [3, 2];

struct Arena([Fenced; 3]);

impl Arena {
    /// Each operand repeats one byte, so every result of a run is the same.
    fn new(bytes: usize) -> Self {
        Self([BYTES[0], BYTES[1], 0].map(|byte| Fenced::new(bytes, byte)))
    }

    fn run(&mut self, device: &Device, op: OpKind, dtype: DType, layouts: [DynLayout; 3]) -> Result<()> {
        let plan = match op.operands() {
            1 => DynPlan::select_unary(device, op, dtype, [layouts[0], layouts[2]])?,
            _ => DynPlan::select(device, op, dtype, layouts)?,
        };
        let (output, checker) = (plan.sku().dtype.output, Checker::new(plan.sku(), WEIGHT));
        let ([a_bits, b_bits], [a, b, out]) = (BYTES.map(|byte| repeated(byte, dtype)), &mut self.0);
        for at_end in [false, true] {
            let (a, b) = (a.input(layouts[0], dtype, at_end)?, b.input(layouts[1], dtype, at_end)?);
            launch(&plan, op, a, b, out.output(layouts[2], output, at_end)?)?;
            for got in out.ends(layouts[2], output, at_end) {
                let verdict = checker.check_bits(a_bits, b_bits, got);
                verdict.unwrap_or_else(|mismatch| panic!("{plan:?} on {device:?}: {mismatch}"));
            }
            if layouts[0] == layouts[2] && output == dtype {
                launch(&plan, op, InPlace, b, out.output(layouts[2], output, at_end)?)?;
            }
        }
        Ok(())
    }
}

fn launch(plan: &DynPlan, op: OpKind, a: impl DynOperand, b: DynTensorRef, out: DynTensorMut) -> Result<()> {
    match op.operands() {
        1 => plan.run_unary(a, out),
        _ if op.takes_weight() => plan.run_weighted(a, b, WEIGHT, out),
        _ => plan.run(a, b, out),
    }
}

/// Outside the inner loops, only the sizes of the elements matter.
fn each_element_size() -> impl Iterator<Item = (OpKind, DType)> {
    let ops: [OpKind; 3] = [BinaryKind::Add.into(), BinaryCmpKind::Eq.into(), OpKind::Cast(DType::F64)];
    ops.into_iter().flat_map(|op| [DType::U8, DType::F16, DType::F32, DType::I64].map(|dtype| (op, dtype)))
}

#[test]
fn every_inner_loop_stays_inside_at_every_short_length() -> Result<()> {
    let mut arena = Arena::new(4096);
    for device in common::cpus() {
        let ops = OpKind::all().filter(|&op| common::is_unary_or_binary(op));
        for (op, dtype) in ops.flat_map(|op| DType::ALL.map(|dtype| (op, dtype))) {
            let lengths = (1..=260 / dtype.size()).filter(|_| device.sku(op, dtype).is_ok());
            for [dense, .., single] in lengths.map(|len| families([1, len])) {
                for [a, b] in [[dense, dense], [dense, single], [single, dense]] {
                    arena.run(&device, op, dtype, [a, b, dense])?;
                }
            }
        }
    }
    Ok(())
}

#[test]
fn every_family_of_layouts_stays_inside() -> Result<()> {
    let mut arena = Arena::new(1 << 20);
    for device in common::cpus() {
        for ((op, dtype), layouts) in
            each_element_size().flat_map(|sku| SHAPES.map(|shape| (sku, families(shape))))
        {
            for (operand, &out) in
                layouts.iter().flat_map(|&operand| layouts[..WRITABLE].iter().map(move |out| (operand, out)))
            {
                arena.run(&device, op, dtype, [operand, layouts[0], out])?;
                arena.run(&device, op, dtype, [out, operand, out])?;
            }
        }
    }
    Ok(())
}

#[test]
fn large_runs_on_several_threads_stay_inside() -> Result<()> {
    // Over 100 MB a run, so that stores bypass all but the largest caches.
    let (mut arena, layouts) = (Arena::new(54 << 20), families([4099, 1601]));
    for device in common::cpus() {
        for (op, dtype) in each_element_size().filter(|&(_, dtype)| dtype.size() == 8) {
            for [b, out] in [[0, 0], [1, 1], [2, 0], [3, 0], [6, 0], [7, 1]] {
                arena.run(&device, op, dtype, [0, b, out].map(|family| layouts[family]))?;
            }
        }
    }
    Ok(())
}
