//! Each GPU loop shape gives the bits of a contiguous run, aligned or not, and leaves the bytes around its output alone.

mod common;

use common::{AnyPlan, Given, elementwise_skus, gpus, is_relaxed, op_of, run, same_bits};
use skudo::{DType, Device, DynLayout, DynTensor, KernelSku, Result};
use skudo_reference::pairs;

/// The loop shape, the result's shape, and the strides of `a`, `b` and the output.
type Case = (&'static str, &'static [usize], [&'static [isize]; 3]);

const CASES: [Case; 10] = [
    ("contiguous", &[4500], [&[1], &[1], &[1]]),
    ("contiguous", &[4500], [&[0], &[1], &[1]]),
    ("rows", &[5, 3, 272], [&[816, 272, 1], &[0, 0, 1], &[816, 272, 1]]),
    (
        "rows",
        &[2, 3, 2, 3, 2, 48],
        [&[0, 1, 0, 3, 0, 0], &[48, 96, 288, 576, 1728, 1], &[1728, 576, 288, 96, 48, 1]],
    ),
    ("short rows", &[1500, 3], [&[3, 1], &[0, 1], &[3, 1]]),
    ("short rows", &[7, 90, 7], [&[1, 7, 0], &[630, 7, 1], &[630, 7, 1]]),
    ("transposed", &[48, 80], [&[80, 1], &[1, 48], &[80, 1]]),
    ("transposed", &[2, 67, 33], [&[2211, 1, 67], &[0, 1, 67], &[2211, 33, 1]]),
    ("strided", &[41, 43], [&[-43, -1], &[86, 2], &[43, 1]]),
    ("strided", &[1500], [&[1], &[0], &[3]]),
];

/// Elements in each buffer. Views start far enough in to walk backwards.
const BUFFER: usize = 6800;
const START: usize = 2048;
const GUARD: u64 = 0x25;

fn is_sampled(sku: &KernelSku) -> bool {
    ["sub", "lt"].contains(&sku.name)
        && [DType::I8, DType::F16, DType::BF16, DType::F32, DType::F64].contains(&sku.dtype.input)
}

#[test]
fn each_shape_is_right_for_each_element_size() -> Result<()> {
    check_all(gpus(), is_sampled)
}

/// The binding limit is not a multiple of 256, nor even of a chunk.
#[test]
#[cfg(feature = "wgpu")]
fn each_shape_is_right_when_limits_cut_it_into_pieces() -> Result<()> {
    use skudo::wgpu::wgpu::Limits;

    let short_bindings = Limits { max_storage_buffer_binding_size: 2500, ..Limits::default() };
    let few_workgroups = Limits { max_compute_workgroups_per_dimension: 1, ..Limits::default() };
    let hosts = [short_bindings, few_workgroups].into_iter().filter_map(common::wgpu::host);
    check_all(hosts.map(|host| host.device().clone()).collect(), |sku| is_sampled(sku) && sku.name == "sub")
}

/// A test for each dtype, so that they can run side by side.
macro_rules! each_shape_is_right_for_every_sku {
    ($($test:ident)*) => {$(
        #[test]
        #[ignore = "loads every kernel; run it with --ignored"]
        fn $test() -> Result<()> {
            let dtype = stringify!($test).trim_start_matches("every_sku_of_").parse()?;
            check_all(gpus(), |sku| sku.dtype.input == dtype)
        }
    )*};
}

each_shape_is_right_for_every_sku! {
    every_sku_of_f16 every_sku_of_bf16 every_sku_of_f32 every_sku_of_f64 every_sku_of_bool
    every_sku_of_f8e4m3 every_sku_of_f8e5m2
    every_sku_of_i8 every_sku_of_i16 every_sku_of_i32 every_sku_of_i64
    every_sku_of_u8 every_sku_of_u16 every_sku_of_u32 every_sku_of_u64
}

fn check_all(devices: Vec<Device>, wanted: impl Fn(&KernelSku) -> bool) -> Result<()> {
    for device in devices {
        for sku in elementwise_skus(&device).filter(|sku| wanted(sku)) {
            let inputs =
                pairs(sku.dtype.input, BUFFER / 4, 7).map(|bits| bits[bits.len() - BUFFER..].to_vec());
            // A relaxed SKU need not match the CPU, but its layouts must match each other.
            let yardstick = if is_relaxed(sku) { device.clone() } else { Device::cpu() };
            for (case, offsets) in
                CASES.iter().flat_map(|case| [[0; 3], [1; 3], [0, 3, 2]].map(|offsets| (case, offsets)))
            {
                let (shape, got) = results(&device, sku, &inputs, case, offsets)?;
                let want = expected(&yardstick, sku, &inputs, case, offsets);
                // Without `b`, a simpler loop may do.
                let is_named = op_of(sku).operands() == 1 || shape.starts_with(&format!("{};", case.0));
                assert!(is_named, "{sku}: {case:?} got {shape}");
                let wrong =
                    got.iter().zip(want).position(|(&got, want)| !same_bits(got, want, sku.dtype.output));
                assert_eq!(wrong, None, "{sku}: a wrong element in {case:?} at offsets {offsets:?}");
            }
        }
    }
    Ok(())
}

/// The output's whole buffer, from one contiguous run on gathered operands.
fn expected(
    device: &Device,
    sku: &KernelSku,
    inputs: &[Vec<u64>; 2],
    (_, shape, strides): &Case,
    offsets: [usize; 3],
) -> Vec<u64> {
    let places = |operand: usize| {
        shape.iter().zip(strides[operand]).fold(
            vec![START + offsets[operand]],
            |places, (&extent, stride)| {
                let along = |place: usize| {
                    (0..extent as isize).map(move |step| place.wrapping_add_signed(step * stride))
                };
                places.into_iter().flat_map(along).collect()
            },
        )
    };
    let [a, b] =
        [0, 1].map(|side| places(side).into_iter().map(|place| inputs[side][place]).collect::<Vec<_>>());
    let mut buffer = vec![GUARD; BUFFER];
    for (place, result) in
        places(2).into_iter().zip(run(device, sku, [Given::Bits(&a), Given::Bits(&b)], 0.3))
    {
        buffer[place] = result;
    }
    buffer
}

/// The loop shape, and the output's whole buffer.
fn results(
    device: &Device,
    sku: &KernelSku,
    inputs: &[Vec<u64>; 2],
    case: &Case,
    offsets: [usize; 3],
) -> Result<(String, Vec<u64>)> {
    let upload = |dtype: DType, bits: &[u64]| {
        DynTensor::from_bytes(device, dtype, &[BUFFER], &dtype.pack(bits.iter().copied()))
    };
    let (a, b) = (upload(sku.dtype.input, &inputs[0])?, upload(sku.dtype.input, &inputs[1])?);
    let mut out = upload(sku.dtype.output, &[GUARD; BUFFER])?;
    let layouts = case.2.map(|strides| DynLayout::new(case.1, strides).unwrap());
    let plan = AnyPlan::select(device, op_of(sku), sku.dtype.input, layouts)?;
    let (a, b) = (a.strided(layouts[0], START + offsets[0])?, b.strided(layouts[1], START + offsets[1])?);
    let view = out.strided_mut(layouts[2], START + offsets[2])?;
    plan.run(a, b, view)?;
    Ok((plan.0.loop_shape(), sku.dtype.output.unpack(&out.to_bytes()?).collect()))
}
