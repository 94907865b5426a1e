//! The parts of SKUs x layouts x sizes x values that are timed. The whole product would take hours.

use skudo::{DType, Device, OpKind};

use crate::{case::Case, layouts::Family, options::Options, values::Values};

/// One SKU for each width of element and each kind of kernel.
const TYPICAL: [(&str, DType); 8] = [
    ("add", DType::U8),
    ("add", DType::BF16),
    ("add", DType::F32),
    ("add", DType::F64),
    ("lt", DType::F32),
    ("hypot", DType::F32),
    ("exp", DType::F32),
    ("f16", DType::F32),
];
const IN_CACHE: usize = 65537;
const PAST_THE_CACHE: usize = 16_777_259;

pub struct Slice {
    pub name: &'static str,
    pub cases: Vec<Case>,
}

pub fn chosen(device: &Device, options: &Options) -> Vec<Slice> {
    let listed = device.skus().iter().filter_map(|sku| Some((OpKind::of(sku)?, sku.dtype.input)));
    let listed: Vec<_> = listed
        .filter(|(op, _)| (op.is_elementwise() && op.operands() <= 2) || matches!(op, OpKind::Gradient(_)))
        .collect();
    let (every, gradients): (Vec<_>, Vec<_>) = listed.iter().partition(|(op, _)| op.is_elementwise());
    let is_typical = |(op, dtype): &(OpKind, DType)| TYPICAL.contains(&(&op.to_string(), *dtype));
    let typical: Vec<_> = every.iter().copied().filter(is_typical).collect();
    let (flat, main, all) = ([Family::Contiguous], Family::with_rows_of([3]), Family::with_rows_of(2..=17));
    // A power of two and an odd size between each pair, to show cliffs where threads and streaming start.
    let ladder: Vec<_> = (0..=24).flat_map(|power| [1 << power, (3 << power >> 1) | 1]).take(49).collect();
    let everyday = [Values::Everyday];

    let slice = |name, skus: &[(OpKind, DType)], layouts: &[Family], sizes: &[usize], values: &[Values]| {
        let skus = options.skus(skus, &listed);
        let (layouts, values) = (options.layouts(layouts, &all), options.values(values));
        let mut cases = Vec::new();
        for (op, dtype) in skus {
            for &len in options.sizes(sizes) {
                for &layout in &layouts {
                    cases.extend(values.iter().map(|&values| Case { op, dtype, layout, len, values }));
                }
            }
        }
        cases.retain(|case| case.makes_sense());
        Slice { name, cases }
    };
    let mut slices = vec![
        slice("skus", &every, &flat, &[4099, 1 << 20], &everyday),
        slice("tiny", &every, &flat, &[1, 61], &everyday),
        slice("values", &every, &flat, &[IN_CACHE], &Values::ALL),
        slice("layouts", &every, &main, &[IN_CACHE], &everyday),
        slice("gradients", &gradients, &main, &[IN_CACHE], &everyday),
        slice("shapes", &typical, &all, &[1021, 1_048_583], &everyday),
        slice("sizes", &typical, &flat, &ladder, &everyday),
        slice("memory", &typical, &main, &[PAST_THE_CACHE], &everyday),
    ];
    slices.retain(|slice| options.wants_slice(slice.name) && !slice.cases.is_empty());
    slices
}
