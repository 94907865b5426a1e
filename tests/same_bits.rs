//! A result's bits depend on the op, the dtype and the operands, and on nothing else.

mod common;

use bytemuck::{cast_slice, cast_slice_mut};
use common::{AnyPlan, Given, cpus, devices, elementwise_skus, is_relaxed, op_of, run, same_bits, weights};
use skudo::{
    CpuOptions, DType, Device, DynLayout, DynTensorMut, DynTensorRef, KernelSku, OpCategory, Scalar,
};
use skudo_ops::skus;
use skudo_reference::{evaluate, pairs, samples_for};

#[track_caller]
fn assert_same(sku: &KernelSku, got: &[u64], want: &[u64], context: &str) {
    assert_eq!(got.len(), want.len());
    let differs = got.iter().zip(want).position(|(&got, &want)| !same_bits(got, want, sku.dtype.output));
    assert_eq!(differs, None, "{sku}: the index of a result that changes with {context}");
}

#[test]
fn every_device_gives_the_bits_of_the_recorded_formula() {
    let (all, cpus) = (devices(), cpus());
    for sku in elementwise_skus(&Device::cpu()) {
        // Casts are many and exact, so their phase test already fixes each GPU's bits.
        let devices = if sku.category == OpCategory::Cast { &cpus } else { &all };
        let program = skus().iter().find(|(_, own)| own.on(sku.device) == *sku).unwrap().1.graph.program();
        let [a, b] = samples_for(op_of(sku), sku.dtype.input, 300, 3);
        for &weight in weights(sku) {
            let held = Scalar::from(weight).to_bits(sku.scalar).unwrap();
            let want: Vec<_> =
                a.iter().zip(&b).map(|(&a, &b)| evaluate(&program, &[a, b, held])[0]).collect();
            for device in devices
                .iter()
                .filter(|device| device.sku(op_of(sku), sku.dtype.input).is_ok_and(|own| !is_relaxed(own)))
            {
                let got = run(device, sku, [Given::Bits(&a), Given::Bits(&b)], weight);
                assert_same(sku, &got, &want, &format!("recording, on {device:?}"));
            }
        }
    }
}

#[test]
fn neighbours_and_threads_change_nothing() {
    let serial = Device::cpu_with(CpuOptions { threads: 1, ..CpuOptions::default() });
    let devices = devices();
    for sku in elementwise_skus(&serial).filter(|sku| sku.max_ulp > 0) {
        let [a, b] = samples_for(op_of(sku), sku.dtype.input, 3001, 4);
        let in_order = |device| run(device, sku, [Given::Bits(&a), Given::Bits(&b)], 0.0);
        let mut order: Vec<_> = (0..a.len()).collect();
        fastrand::Rng::with_seed(4).shuffle(&mut order);
        let shuffle = |bits: &[u64]| order.iter().map(|&index| bits[index]).collect::<Vec<_>>();
        let (on_cpu, a, b) = (in_order(&serial), shuffle(&a), shuffle(&b));
        for device in &devices {
            let Ok(sku) = device.sku(op_of(sku), sku.dtype.input) else { continue };
            let want = if is_relaxed(sku) { shuffle(&in_order(device)) } else { shuffle(&on_cpu) };
            assert_same(
                sku,
                &run(device, sku, [Given::Bits(&a), Given::Bits(&b)], 0.0),
                &want,
                "its neighbours",
            );
        }
    }
}

#[test]
fn a_scalar_gives_the_bits_of_a_tensor_full_of_it() {
    for device in devices() {
        for sku in elementwise_skus(&device).filter(|sku| sku.max_ulp > 0 && op_of(sku).operands() == 2) {
            let [a, _] = pairs(sku.dtype.input, 100, 5);
            for number in [2.0, 0.5, -3.0].map(Scalar::Float) {
                let full = vec![number.to_bits(sku.dtype.input).unwrap(); a.len()];
                let want = run(&device, sku, [Given::Bits(&a), Given::Bits(&full)], 0.0);
                assert_same(
                    sku,
                    &run(&device, sku, [Given::Bits(&a), Given::Number(number)], 0.0),
                    &want,
                    "a scalar",
                );
            }
        }
    }
}

/// The widest vector's bytes.
const VECTOR: usize = 64;
const LONGEST: usize = 130;

#[test]
fn every_length_at_every_offset_gives_the_same_bits() {
    for device in cpus() {
        for sku in elementwise_skus(&device) {
            check_lengths_and_offsets(&device, sku);
        }
    }
}

fn check_lengths_and_offsets(device: &Device, sku: &KernelSku) {
    let (dtype, output) = (sku.dtype.input, sku.dtype.output);
    let (offsets, total) = (VECTOR / dtype.size(), VECTOR + LONGEST + 6);
    let [a, b] = pairs(dtype, total, 6).map(|bits| bits[bits.len() - 2 * total..][..total].to_vec());
    let want = run(device, sku, [Given::Bits(&a), Given::Bits(&b)], 0.3);
    let [a, b] = [a, b].map(|bits| bytemuck::pod_collect_to_vec::<_, u64>(&dtype.pack(bits)));
    let plan = AnyPlan::select(device, op_of(sku), dtype, [DynLayout::contiguous(&[7]).unwrap(); 3]).unwrap();
    let (guard, want_bytes) = (output.truncate(0xa5a5_a5a5_a5a5_a5a5), output.pack(want.iter().copied()));

    for (len, offset) in (0..=LONGEST).flat_map(|len| (0..offsets).map(move |offset| (len, offset))) {
        let layout = DynLayout::contiguous(&[len]).unwrap();
        let [a, b] =
            [&a, &b].map(|words| DynTensorRef::strided(cast_slice(words), dtype, layout, offset).unwrap());
        let mut out = vec![0xa5a5_a5a5_a5a5_a5a5_u64; total * output.size() / 8];
        let view = DynTensorMut::strided(cast_slice_mut(&mut out), output, layout, offset).unwrap();
        plan.run(a, b, view).unwrap();

        let written = offset * output.size()..(offset + len) * output.size();
        let mut expected = vec![guard as u8; total * output.size()];
        expected[written.clone()].copy_from_slice(&want_bytes[written]);
        if cast_slice::<_, u8>(&out) != expected {
            let [got, want] = [cast_slice(&out), &expected[..]].map(|bytes| unpacked(output, bytes));
            assert_same(sku, &got, &want, &format!("length {len} at offset {offset} on {device:?}"));
        }
    }
}

fn unpacked(dtype: DType, bytes: &[u8]) -> Vec<u64> {
    dtype.unpack(bytes).collect()
}
