//! What the simulated hiprtc gives in place of a code object: a C string that names a host's object.

use std::path::Path;

use super::target::Target;
use crate::machine::{Kind, Result};

const MAGIC: &str = "simulated code object\n";

pub fn write(Target(target): &Target, object: &Path) -> Vec<u8> {
    format!("{MAGIC}{target}\n{}\0", object.display()).into_bytes()
}

pub fn read(code: &str) -> Result<(Target, &Path)> {
    let fields = code.strip_prefix(MAGIC).and_then(|rest| rest.split_once('\n'));
    let (target, object) =
        fields.ok_or_else(|| Kind::InvalidImage.because("the image is not a code object"))?;
    Ok((Target(target.to_owned()), Path::new(object)))
}
