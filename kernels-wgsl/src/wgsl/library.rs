//! The functions that printed kernels call. A kernel names the parts that it needs, and only those are added to it.
//!
//! Most parts are written for a float of either width. For f64, each name that they declare gets `64` on its end.

use std::{
    collections::{BTreeSet, HashSet},
    sync::LazyLock,
};

use skudo_sku::DType;

use super::Printer;

/// A piece of `library/`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Floats(Width),
    Parts(Width),
    Exact(Width),
    Relaxed(Width),
    Widths,
    Bf16,
    F16,
    MulHigh,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    Single,
    Double,
}

const EITHER_WIDTH: [fn(Width) -> Part; 4] = [Part::Floats, Part::Parts, Part::Exact, Part::Relaxed];

/// The comment that a printed kernel starts with.
pub fn needs_line(parts: &BTreeSet<Part>) -> String {
    format!("// Needs {parts:?}\n")
}

/// The parts that a printed kernel needs.
pub fn for_kernel(kernel: &str) -> String {
    let needs = kernel.lines().next().unwrap_or_default();
    let is_needed = |part: &Part| needs.contains(&format!("{part:?}"));
    let all =
        [Width::Single, Width::Double].into_iter().flat_map(|width| EITHER_WIDTH.map(|part| part(width)));
    let all = all.chain([Part::Widths, Part::Bf16, Part::F16, Part::MulHigh]);
    let extensions = if is_needed(&Part::Relaxed(Width::Double)) { "enable wgpu_f64;\n" } else { "" };
    all.filter(is_needed).fold(extensions.to_owned(), |text, part| text + &part.code() + "\n")
}

impl Part {
    pub fn of_half(half: DType) -> Self {
        if half == DType::F16 { Self::F16 } else { Self::Bf16 }
    }

    fn code(self) -> String {
        static DOUBLES: LazyLock<String> =
            LazyLock::new(|| EITHER_WIDTH.map(|part| part(Width::Double).text()).concat());
        if !EITHER_WIDTH.iter().any(|part| part(Width::Double) == self) {
            return self.text();
        }
        with_suffix(&self.text(), &DOUBLES.lines().filter_map(declared_name).collect())
    }

    fn text(self) -> String {
        let (floats, relaxed) = (include_str!("library/floats.wgsl"), include_str!("library/relaxed.wgsl"));
        match self {
            Self::Floats(Width::Single) => [include_str!("library/single.wgsl"), floats].concat(),
            Self::Floats(Width::Double) => [include_str!("library/double.wgsl"), floats].concat(),
            Self::Relaxed(Width::Single) => ["alias Real = f32;\n", relaxed].concat(),
            Self::Relaxed(Width::Double) => ["alias Real = f64;\n", relaxed].concat(),
            Self::Parts(_) => include_str!("library/parts.wgsl").to_owned(),
            Self::Exact(_) => include_str!("library/exact.wgsl").to_owned(),
            Self::Widths => include_str!("library/widths.wgsl").to_owned(),
            Self::Bf16 => include_str!("library/bf16.wgsl").to_owned(),
            Self::F16 => include_str!("library/f16.wgsl").to_owned(),
            Self::MulHigh => include_str!("library/mul_high.wgsl").to_owned(),
        }
    }

    /// The parts that it calls.
    fn needs(self) -> Vec<Self> {
        match self {
            Self::Parts(width) | Self::Relaxed(width) => vec![Self::Floats(width)],
            Self::Exact(width) => vec![Self::Parts(width)],
            Self::Widths => vec![Self::Parts(Width::Single), Self::Parts(Width::Double)],
            Self::F16 => vec![Self::Bf16],
            Self::Floats(_) | Self::Bf16 | Self::MulHigh => Vec::new(),
        }
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

fn declared_name(line: &str) -> Option<&str> {
    let (keyword, rest) = line.split_once(' ')?;
    rest.split(|letter| !is_in_name(letter))
        .next()
        .filter(|_| ["fn", "const", "alias", "struct"].contains(&keyword))
}

fn with_suffix(text: &str, names: &HashSet<&str>) -> String {
    let pieces = text.split_inclusive(|letter| !is_in_name(letter)).flat_map(|piece| {
        let (word, after) = piece.split_at(piece.trim_end_matches(|letter| !is_in_name(letter)).len());
        [word, if names.contains(word) { "64" } else { "" }, after]
    });
    pieces.collect()
}

impl Printer<'_> {
    pub(super) fn call(&mut self, part: Part, function: &str, arguments: &[&str]) -> String {
        self.require(part);
        format!("{function}({})", arguments.join(", "))
    }

    /// Calls a function that works on bits as wide as `dtype`.
    pub(super) fn on_bits(
        &mut self,
        part: fn(Width) -> Part,
        dtype: DType,
        function: &str,
        arguments: &[&str],
    ) -> String {
        match dtype.size() {
            8 => self.call(part(Width::Double), &format!("{function}64"), arguments),
            _ => self.call(part(Width::Single), function, arguments),
        }
    }

    /// Calls an arithmetic primitive, as exact as the value that is being defined needs it.
    pub(super) fn arithmetic(&mut self, dtype: DType, function: &str, arguments: &[&str]) -> String {
        if self.relaxed {
            self.on_bits(Part::Relaxed, dtype, &format!("relaxed_{function}"), arguments)
        } else {
            self.on_bits(Part::Exact, dtype, &format!("exact_{function}"), arguments)
        }
    }

    fn require(&mut self, part: Part) {
        if self.parts.insert(part) {
            part.needs().into_iter().for_each(|needed| self.require(needed));
        }
    }
}
