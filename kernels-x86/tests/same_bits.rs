//! A generated loop gives the bits of its program, for every op that it can take and for long mixtures of them.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use fastrand::Rng;
use skudo_graph::{Graph, Node, Op};
use skudo_kernels_x86::Loop;
use skudo_reference::{evaluate, pairs, steps_apart};
use skudo_sku::DType;

/// Two steps of 16, one of 8 and three of 1, with room to spare after each row.
const LEN: usize = 43;
const PITCH: usize = 64;
const GUARD: u8 = 0xa5;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
struct Aligned([u8; 32]);

/// Says whether the graph has a loop.
fn check(graph: &Graph, rows: usize, rng: &mut Rng) -> bool {
    assert!(is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"), "this test needs AVX2");
    let dense: Vec<_> = graph.inputs.iter().map(|_| rng.u8(..4) > 0).collect();
    let (program, dtypes) = (graph.program(), graph.tensors().collect::<Vec<_>>());
    let Some(compiled) = Loop::new(&program, &dense) else { return false };
    let mut sample = |dtype: DType, count: usize| {
        let all = pairs(dtype, 200, rng.u64(..)).concat();
        (0..count).map(|_| all[rng.usize(..all.len())]).collect::<Vec<_>>()
    };
    let inputs: Vec<_> = graph.inputs.iter().map(|&dtype| sample(dtype, rows * PITCH)).collect();
    let numbers: Vec<_> = graph.numbers.iter().map(|&dtype| sample(dtype, 1)[0]).collect();
    let mut memory: Vec<Vec<Aligned>> = (dtypes.iter().enumerate())
        .map(|(tensor, dtype)| match inputs.get(tensor) {
            Some(bits) => bytemuck::pod_collect_to_vec(&dtype.pack(bits.iter().copied())),
            None => vec![Aligned([GUARD; 32]); rows * PITCH * dtype.size() / 32],
        })
        .collect();
    let tensors: Vec<_> = memory
        .iter_mut()
        .zip(&dtypes)
        .map(|(own, dtype)| [own.as_mut_ptr() as usize, PITCH * dtype.size(), 0])
        .collect();
    // SAFETY: each tensor has that many aligned rows of its own, and the fence follows.
    unsafe {
        compiled.run([rows, LEN], tensors.as_ptr(), &numbers, rng.bool());
        std::arch::x86_64::_mm_sfence();
    }

    let results = memory.iter().zip(&dtypes).skip(inputs.len());
    let results: Vec<_> = results
        .map(|(own, &dtype)| (dtype.unpack(bytemuck::cast_slice(own)).collect::<Vec<_>>(), dtype))
        .collect();
    for at in 0..rows * PITCH {
        let element =
            |(input, &dense): (&Vec<u64>, &bool)| input[if dense { at } else { at / PITCH * PITCH }];
        let operands: Vec<_> =
            inputs.iter().zip(&dense).map(element).chain(numbers.iter().copied()).collect();
        for ((got, dtype), want) in results.iter().zip(evaluate(&program, &operands)) {
            let want = if at % PITCH < LEN { want } else { dtype.truncate(u64::from_le_bytes([GUARD; 8])) };
            let is_same =
                got[at] == want || (dtype.is_float() && steps_apart(got[at], want, *dtype) == Some(0));
            assert!(is_same, "{operands:x?} gave {:x} at {at}, not {want:x}, in {graph:?}", got[at]);
        }
    }
    true
}

#[test]
fn every_sku_that_has_a_loop_gives_its_bits() {
    let rng = &mut Rng::with_seed(0);
    let graphs =
        skudo_ops::skus().iter().filter(|(op, sku)| !op.name().contains("matmul") && !sku.graph.reduces());
    let taken = graphs.filter(|(_, sku)| check(&sku.graph, 12, rng)).count();
    assert!(taken > 600, "only {taken} have a loop");
}

/// Many values live at once, across branches, which makes the allocator spill.
#[test]
fn long_graphs_with_many_tensors_give_their_bits() {
    let is_usable = |op: &&Op| {
        // The others show a NaN's sign or payload, which is not promised.
        let names = "add sub mul div maximum fmin fma lerp sqrt exp log sin floor neg cast";
        op.dtype == DType::F32 && op.output == DType::F32 && names.split(' ').any(|name| name == op.name)
    };
    let (ops, rng) = (skudo_ops::ops().iter().filter(is_usable).collect::<Vec<_>>(), &mut Rng::with_seed(1));
    let taken = (0..300).filter(|_| {
        let (inputs, numbers) = (rng.usize(1..=10), rng.usize(1..20));
        let mut graph = Graph {
            inputs: vec![DType::F32; inputs],
            numbers: vec![DType::F32; numbers],
            ..Graph::default()
        };
        let mut nodes: Vec<_> = (0..inputs).map(Node::Input).chain((0..numbers).map(Node::Number)).collect();
        for _ in 0..rng.usize(1..60) {
            let op = ops[rng.usize(..ops.len())];
            let operands: Vec<_> = (0..op.operands).map(|_| nodes[rng.usize(..nodes.len())]).collect();
            nodes.push(graph.apply(op, operands));
        }
        check(
            &graph.storing(&nodes[nodes.len().saturating_sub(rng.usize(1..=8))..], skudo_ops::BASIC_OPS),
            2,
            rng,
        )
    });
    assert!(taken.count() > 250);
}
