//! Compiles HIP source as a build or a plan would, with their options. It needs no GPU.

use std::{env, error::Error, fs};

use skudo_kernels_hip::{TOOLCHAIN, compile};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [_, "clang", arch, source, binary] => {
            Ok((TOOLCHAIN.compile)(arch, source.as_ref(), binary.as_ref())?)
        }
        [_, "hiprtc", arch, source, binary] => {
            Ok(fs::write(binary, compile(&fs::read_to_string(source)?, arch)?)?)
        }
        _ => Err("usage: compile_hip clang|hiprtc ARCH SOURCE CODE_OBJECT".into()),
    }
}
