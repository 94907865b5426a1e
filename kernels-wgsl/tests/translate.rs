//! Every shader is valid, needs only the features of its dtype, and translates for Vulkan, Metal and DirectX 12.

use std::{error::Error, thread};

use naga::{
    back::{hlsl, msl, spv},
    valid::{Capabilities, ValidationFlags, Validator},
};
use skudo_kernels_wgsl::{TOOLCHAIN, complete};
use skudo_ops::{
    gpu::{Bindings, Item, Kernel, Shape},
    table::variants,
};
use skudo_sku::DType;

#[test]
fn every_shader_validates_and_translates() {
    let workers = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for worker in 0..workers {
            scope.spawn(move || (worker..variants().len()).step_by(workers).for_each(check_each_shape));
        }
    });
}

fn check_each_shape(row: usize) {
    let variant = &variants()[row];
    for &shape in Shape::of(variant.op) {
        let kernel = Kernel::of_sku(row, shape, TOOLCHAIN.dialect);
        assert!(kernel.shared_bytes <= skudo_kernels_wgsl::SHARED_BYTES as usize);
        // The rows take turns at the ways in which a kernel can be completed.
        let mut bindings = Bindings::general(kernel.operands);
        bindings.items.fill([Item::Vector, Item::Word, Item::AtomicWord][row % 3]);
        let module = complete(&(TOOLCHAIN.print)(&kernel, "entry"), &bindings);
        if let Err(error) = translate(&module, [variant.dtype, variant.output()]) {
            panic!("{} {}, {shape}: {error}", variant.op, variant.dtype);
        }
    }
}

fn translate(source: &str, dtypes: [DType; 2]) -> Result<(), Box<dyn Error>> {
    let needs = |dtype| match dtype {
        DType::F64 => Capabilities::FLOAT64 | Capabilities::SHADER_INT64,
        DType::I64 | DType::U64 => Capabilities::SHADER_INT64,
        _ => Capabilities::empty(),
    };
    let capabilities = needs(dtypes[0]) | needs(dtypes[1]);
    let module = naga::front::wgsl::parse_str(source).map_err(|error| error.emit_to_string(source))?;
    let validated = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    let info = validated.map_err(|error| error.emit_to_string(source))?;

    spv::write_vec(&module, &info, &spv::Options::default(), None)?;
    // wgpu offers f64 only on Vulkan.
    if !dtypes.contains(&DType::F64) {
        let options = hlsl::Options { shader_model: hlsl::ShaderModel::V6_0, ..Default::default() };
        hlsl::Writer::new(&mut String::new(), &options, &Default::default()).write(&module, &info, None)?;
        let options = msl::Options { lang_version: (2, 3), ..Default::default() };
        msl::write_string(&module, &info, &options, &Default::default())?;
    }
    Ok(())
}
