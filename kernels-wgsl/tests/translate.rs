//! Every shader is valid, needs only the features of its dtype, and translates for Vulkan, Metal and DirectX 12.

use std::{error::Error, thread};

use naga::{
    back::{hlsl, msl, spv},
    valid::{Capabilities, ValidationFlags, Validator},
};
use skudo_kernels_gpu::{
    every_kernel,
    schedule::{Bindings, Item},
};
use skudo_kernels_wgsl::{TOOLCHAIN, complete};

#[test]
fn every_shader_validates_and_translates() {
    let workers = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| {
        for worker in 0..workers {
            scope.spawn(move || {
                for (number, (name, origin, shape)) in
                    every_kernel().enumerate().skip(worker).step_by(workers)
                {
                    let kernel = origin.record(shape, TOOLCHAIN.dialect);
                    assert!(kernel.shared_bytes <= skudo_kernels_wgsl::SHARED_BYTES as usize);
                    // The kernels take turns at the ways in which one can be completed.
                    let mut bindings = Bindings::general(kernel.operands);
                    bindings.items.fill([Item::Vector, Item::Word, Item::AtomicWord][number % 3]);
                    let module = complete(&(TOOLCHAIN.print)(&kernel, "entry"), &bindings);
                    translate(&module, &name).unwrap_or_else(|error| panic!("{name}: {error}"));
                }
            });
        }
    });
}

/// A kernel's name has its dtypes, except for an index that is an i64.
fn translate(source: &str, name: &str) -> Result<(), Box<dyn Error>> {
    let mut capabilities = Capabilities::empty();
    let parts: Vec<_> = name.split('_').collect();
    let has_long_index = matches!(parts[..], [_, "argmax" | "argmin", _, "sums" | "whole", ..]);
    capabilities.set(Capabilities::SHADER_INT64, name.contains("64_") || has_long_index);
    capabilities.set(Capabilities::FLOAT64, name.contains("f64_"));
    let module = naga::front::wgsl::parse_str(source).map_err(|error| error.emit_to_string(source))?;
    let validated = Validator::new(ValidationFlags::all(), capabilities).validate(&module);
    let info = validated.map_err(|error| error.emit_to_string(source))?;

    spv::write_vec(&module, &info, &spv::Options::default(), None)?;
    // wgpu offers f64 only on Vulkan.
    if !capabilities.contains(Capabilities::FLOAT64) {
        let options = hlsl::Options { shader_model: hlsl::ShaderModel::V6_0, ..Default::default() };
        hlsl::Writer::new(&mut String::new(), &options, &Default::default()).write(&module, &info, None)?;
        let options = msl::Options { lang_version: (2, 3), ..Default::default() };
        msl::write_string(&module, &info, &options, &Default::default())?;
    }
    Ok(())
}
