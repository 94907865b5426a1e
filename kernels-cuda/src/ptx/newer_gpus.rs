//! Kernels are printed for sm_80, which converts 8-bit floats in software. This has newer GPUs use their own instructions.
//! The assembler then drops the software, whose result nothing reads.

use super::older_gpus::{TARGET, TEMPORARIES};

/// Follows the copy of a conversion's result. The format and the operand come next.
pub const CONVERTS: &str = " // converts ";

/// The module for a GPU of this SM version, if that gains anything. sm_89 needs a newer driver for it than the GPU does.
pub fn for_newer_gpu(module: &str, sm: u32) -> Option<String> {
    let (version, target) = if sm < 90 { ("8.1", 89) } else { ("7.8", 90) };
    let raise = |line: &str| match line {
        _ if line.starts_with(".version") => format!(".version {version}\n"),
        TARGET => format!(".target sm_{target}\n"),
        "{" => format!("{{\n{TEMPORARIES}"),
        _ => conversion(line).unwrap_or_else(|| format!("{line}\n")),
    };
    (sm >= 89 && module.contains(CONVERTS)).then(|| module.lines().map(raise).collect())
}

/// Each instruction converts two, of which this uses the low one.
fn conversion(line: &str) -> Option<String> {
    let (copy, note) = line.split_once(CONVERTS)?;
    let (format, source) = note.strip_suffix(';')?.split_once(' ')?;
    Some(match copy.split_once(',')?.0.split_once(' ')? {
        ("mov.f32", single) => format!(
            "cvt.u16.u32 %half0,{source};\ncvt.rn.f16x2.{format}x2 %sum0,%half0;\n\
             cvt.u16.u32 %half0,%sum0;\ncvt.f32.f16 {single},%half0;\n"
        ),
        (_, byte) => format!(
            "cvt.rn.satfinite.{format}x2.f32 %half0,0f00000000,{source};\ncvt.u32.u16 {byte},%half0;\n"
        ),
    })
}
