//! The functions that printed kernels call. A kernel carries only the parts that it needs.

use skudo_sku::DType;

use super::Printer;

/// One file of `library/`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Single,
    Double,
    Floats,
    Relaxed,
    Exact,
    Halves,
    MulHigh,
}

impl Part {
    /// Its lines, less the comments and indentation that a thousand embedded kernels would repeat.
    pub fn code(self) -> impl Iterator<Item = &'static str> {
        self.text().split_inclusive('\n').map(str::trim_start).filter(|line| !line.starts_with("//"))
    }

    fn text(self) -> &'static str {
        match self {
            Self::Single => include_str!("library/single.wgsl"),
            Self::Double => include_str!("library/double.wgsl"),
            Self::Floats => include_str!("library/floats.wgsl"),
            Self::Relaxed => include_str!("library/relaxed.wgsl"),
            Self::Exact => include_str!("library/exact.wgsl"),
            Self::Halves => include_str!("library/halves.wgsl"),
            Self::MulHigh => include_str!("library/mul_high.wgsl"),
        }
    }
}

impl Printer<'_> {
    pub(super) fn call(&mut self, part: Part, function: &str, arguments: &[&str]) -> String {
        self.parts.insert(part);
        format!("{function}({})", arguments.join(", "))
    }

    /// Calls a function that works on the bits of `dtype`. A kernel computes in only one float type.
    pub(super) fn on_bits(&mut self, dtype: DType, function: &str, arguments: &[&str]) -> String {
        self.parts.insert(if dtype == DType::F64 { Part::Double } else { Part::Single });
        self.call(Part::Floats, function, arguments)
    }

    /// Calls an arithmetic primitive, as exact as the kernel needs it.
    pub(super) fn arithmetic(&mut self, dtype: DType, function: &str, arguments: &[&str]) -> String {
        self.parts.insert(if self.relaxed { Part::Relaxed } else { Part::Exact });
        self.on_bits(dtype, function, arguments)
    }
}
