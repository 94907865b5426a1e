//! The functions that printed kernels call. A kernel carries only the parts that it needs.
//!
//! Most parts are written for a float of either width. For f64, each name that they declare gets `64` on its end.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
};

use skudo_sku::DType;

use super::Printer;

/// One file of `library/`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    Floats(Width),
    Parts(Width),
    Exact(Width),
    Relaxed(Width),
    Widths,
    Halves,
    MulHigh,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Width {
    Single,
    Double,
}

const EITHER_WIDTH: [fn(Width) -> Part; 4] = [Part::Floats, Part::Parts, Part::Exact, Part::Relaxed];

impl Part {
    /// Its lines, less the comments and indentation that a thousand embedded kernels would repeat.
    pub fn code(self) -> &'static str {
        static CODE: LazyLock<HashMap<Part, String>> = LazyLock::new(|| {
            let of_width = |width| EITHER_WIDTH.map(|part| (part(width), part(width).stripped()));
            let mut doubles = of_width(Width::Double);
            let texts: String = doubles.iter().map(|(_, text)| text.as_str()).collect();
            let declared: HashSet<_> = texts.lines().filter_map(declared_name).collect();
            for (_, text) in &mut doubles {
                *text = with_suffix(text, &declared);
            }
            let others = [Part::Widths, Part::Halves, Part::MulHigh].map(|part| (part, part.stripped()));
            of_width(Width::Single).into_iter().chain(doubles).chain(others).collect()
        });
        &CODE[&self]
    }

    fn stripped(self) -> String {
        let (first, text) = match self {
            Self::Floats(Width::Single) => {
                (include_str!("library/single.wgsl"), include_str!("library/floats.wgsl"))
            }
            Self::Floats(Width::Double) => {
                (include_str!("library/double.wgsl"), include_str!("library/floats.wgsl"))
            }
            Self::Relaxed(Width::Single) => ("alias Real = f32;\n", include_str!("library/relaxed.wgsl")),
            Self::Relaxed(Width::Double) => ("alias Real = f64;\n", include_str!("library/relaxed.wgsl")),
            Self::Parts(_) => ("", include_str!("library/parts.wgsl")),
            Self::Exact(_) => ("", include_str!("library/exact.wgsl")),
            Self::Widths => ("", include_str!("library/widths.wgsl")),
            Self::Halves => ("", include_str!("library/halves.wgsl")),
            Self::MulHigh => ("", include_str!("library/mul_high.wgsl")),
        };
        let lines = first.split_inclusive('\n').chain(text.split_inclusive('\n'));
        lines.map(str::trim_start).filter(|line| !line.starts_with("//")).collect()
    }

    /// The parts that it calls.
    fn needs(self) -> Vec<Self> {
        match self {
            Self::Parts(width) | Self::Relaxed(width) => vec![Self::Floats(width)],
            Self::Exact(width) => vec![Self::Parts(width)],
            Self::Widths => vec![Self::Parts(Width::Single), Self::Parts(Width::Double)],
            Self::Floats(_) | Self::Halves | Self::MulHigh => Vec::new(),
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
