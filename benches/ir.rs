//! What a program's plan costs on the CPU: for each operation, and as programs grow.
//!
//! `cargo bench --bench ir`

use std::{hint::black_box, time::Instant};

use skudo::{
    DType, Device, Tensor,
    ir::{IntOperationIr::*, *},
};

/// So few that a run is nearly all overhead.
const ELEMENTS: usize = 16;

fn main() -> Result<(), IrError> {
    let device = Device::cpu();
    let input = TensorIr::uninit(TensorId::new(0), [ELEMENTS], DType::U32).read_only();
    let x = Tensor::from_slice(&device, [ELEMENTS], &[0x9e37_79b9u32; ELEMENTS])?;
    let mut y = Tensor::<u32, 1>::zeros(&device, [ELEMENTS])?;
    println!("xorshift on {ELEMENTS} u32; the times of an operation include its kernel");
    println!("         operations  launches  scratch bytes  plan ms  run ms  plan ns/op  run ns/op");
    for fused in [false, true] {
        for operations in [10_000, 100_000] {
            let program = xorshift(&input, operations)?;
            let select = || match fused {
                true => ProgramPlan::select(&device, &program, [input.id]),
                false => ProgramPlan::select_unfused(&device, &program, [input.id]),
            };
            let mut plan = select()?;
            let (planning, running) = (median_ms(select)?, median_ms(|| plan.run(&x, &mut y))?);
            let each = |ms: f64| ms * 1e6 / operations as f64;
            println!(
                "{:7}  {operations:10}  {:8}  {:13}  {planning:7.2}  {running:6.3}  {:10.0}  {:9.1}",
                if fused { "fused" } else { "unfused" },
                plan.launches(),
                plan.scratch_bytes(),
                each(planning),
                each(running),
            );
        }
    }
    Ok(())
}

/// Rounds of `x ^= x << count` and `x ^= x >> count`.
fn xorshift(input: &TensorIr, operations: u64) -> Result<Vec<IntOperationIr>, IrError> {
    let (mut program, mut x) = (Vec::new(), input.clone());
    for round in 0..operations / 2 {
        let count = ScalarIr::UInt(round % 17 + 1);
        let shift = ScalarOpIr::create(x.read_only(), count, || TensorId::new(2 * round + 1));
        let xor = BinaryOpIr::create(x.last_use(), shift.out.last_use(), || TensorId::new(2 * round + 2))?;
        x = xor.out.clone();
        let direction = if round % 2 == 0 { BitwiseLeftShiftScalar } else { BitwiseRightShiftScalar };
        program.extend([direction(shift), BitwiseXor(xor)]);
    }
    Ok(program)
}

fn median_ms<T>(mut call: impl FnMut() -> Result<T, IrError>) -> Result<f64, IrError> {
    let mut times = Vec::new();
    for _ in 0..21 {
        let start = Instant::now();
        black_box(call()?);
        times.push(start.elapsed().as_secs_f64() * 1e3);
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}
