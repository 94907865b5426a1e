//! Bindings, and loads and stores on memory that has nothing smaller than a word.
//!
//! The parameters are bound first. Then each operand is bound as words and, if there are few, again as vectors for
//! whole chunks. All are writable, because a dispatch may not both read a buffer through a read-only binding and
//! write it.

use skudo_ops::{
    gpu::{Kernel, params},
    record::{Buffer, Location, Statement, Value},
};
use skudo_sku::DType;

use super::{Printer, expressions::low_bits};

/// Bytes in a vector.
pub const VECTOR_BYTES: usize = 16;
/// The storage buffers that a precompiled kernel binds, at most.
pub const SKU_BINDINGS: u32 = 6;
/// The constants that may stand in for [`params::SETTINGS`]. Zero leaves one to be read at run time.
pub const SETTINGS: [&str; 4] = ["known_rank", "known_a_traits", "known_b_traits", "known_out_traits"];

/// How many times a kernel binds each of its operands.
pub fn views(operands: usize) -> usize {
    if 2 * operands <= SKU_BINDINGS as usize { 2 } else { 1 }
}

pub(super) fn param(offset: usize, dtype: DType) -> String {
    let word = |offset: usize| format!("params[{}][{}]", offset / VECTOR_BYTES, offset % VECTOR_BYTES / 4);
    match params::SETTINGS.iter().position(|&setting| setting == offset) {
        Some(setting) => format!("select({}, {1}, {1} != 0u)", word(offset), SETTINGS[setting]),
        None => from_words(dtype, |place| word(offset + 4 * place)),
    }
}

impl Printer<'_> {
    pub(super) fn declarations(&self, kernel: &Kernel) -> String {
        let vectors = (8 * kernel.argument_words).div_ceil(VECTOR_BYTES);
        let mut lines =
            vec![format!("@group(0) @binding(0) var<uniform> params: array<vec4<u32>, {vectors}>;\n")];
        for operand in 0..kernel.operands {
            let word = if self.shares_words.contains(&operand) { "atomic<u32>" } else { "u32" };
            for (view, item) in
                [("words", word), ("vectors", "vec4<u32>")].into_iter().take(views(kernel.operands))
            {
                let (binding, name) = (lines.len(), array(Buffer::Operand(operand), view));
                lines.push(format!(
                    "@group(0) @binding({binding}) var<storage, read_write> {name}: array<{item}>;\n"
                ));
            }
        }
        lines.extend(SETTINGS.map(|name| format!("override {name}: u32 = 0u;\n")));
        if kernel.shared_bytes > 0 {
            lines.push(format!("var<workgroup> tile: array<u32, {}>;\n", kernel.shared_bytes / 4));
        }
        lines.concat()
    }

    pub(super) fn find_shared_words(&mut self, block: &[Statement]) {
        for statement in block {
            match statement {
                Statement::Store(Location { buffer: Buffer::Operand(operand), .. }, values)
                    if self.bytes(values) < 4 =>
                {
                    self.shares_words.insert(*operand);
                }
                Statement::If(_, body) | Statement::Loop(_, body) => self.find_shared_words(body),
                _ => {}
            }
        }
    }

    fn is_atomic(&self, location: Location) -> bool {
        matches!(location.buffer, Buffer::Operand(operand) if self.shares_words.contains(&operand))
    }

    fn read_word(&self, location: Location, place: usize) -> String {
        let word = self.word(location, place);
        if self.is_atomic(location) { format!("atomicLoad(&{word})") } else { word }
    }

    pub(super) fn load(&mut self, location: Location, values: &[Value]) {
        let (dtype, bytes) = (self.number_type(values[0]), self.bytes(values));
        let vector = format!("chunk{}", values[0].0);
        if bytes == VECTOR_BYTES && self.has_vectors {
            emit!(self, "let {vector} = {};", self.vector(location));
        }
        for (number, value) in values.iter().enumerate() {
            let first = number * dtype.size() / 4;
            let text = match bytes {
                VECTOR_BYTES if self.has_vectors => {
                    from_words(dtype, |place| format!("{vector}[{}]", first + place))
                }
                4.. => from_words(dtype, |place| self.read_word(location, first + place)),
                _ => low_bits(&format!("{} >> {}", self.read_word(location, 0), self.bit(location)), dtype),
            };
            emit!(self, "let {} = {text};", self.values[value.0]);
        }
    }

    pub(super) fn store(&mut self, location: Location, values: &[Value]) {
        let dtype = self.number_type(values[0]);
        let words: Vec<_> = values.iter().flat_map(|value| to_words(dtype, &self.values[value.0])).collect();
        match self.bytes(values) {
            VECTOR_BYTES if self.has_vectors => {
                emit!(self, "{} = vec4({});", self.vector(location), words.join(", "))
            }
            4.. => {
                for (place, word) in words.iter().enumerate() {
                    let target = self.word(location, place);
                    if self.is_atomic(location) {
                        emit!(self, "atomicStore(&{target}, {word});");
                    } else {
                        emit!(self, "{target} = {word};");
                    }
                }
            }
            // Another thread may be writing the word's other bytes, or nobody may.
            _ => {
                let (target, bit) = (self.word(location, 0), self.bit(location));
                emit!(self, "atomicAnd(&{target}, ~({:#x}u << {bit}));", dtype.truncate(u64::MAX));
                emit!(self, "atomicOr(&{target}, {} << {bit});", words[0]);
            }
        }
    }

    fn bytes(&self, values: &[Value]) -> usize {
        values.len() * self.number_type(values[0]).size()
    }

    /// The word that lies `place` words after the one that a location starts in.
    fn word(&self, location: Location, place: usize) -> String {
        let (array, index) = (array(location.buffer, "words"), self.scaled(location, 4));
        if place == 0 { format!("{array}[{index}]") } else { format!("{array}[{index} + {place}u]") }
    }

    fn vector(&self, location: Location) -> String {
        format!("{}[{}]", array(location.buffer, "vectors"), self.scaled(location, VECTOR_BYTES))
    }

    /// Where in its word a location starts.
    fn bit(&self, Location { index, size, .. }: Location) -> String {
        format!("(({} & {}u) * {}u)", self.values[index.0], 4 / size - 1, 8 * size)
    }

    /// A location's index, in items of this many bytes.
    fn scaled(&self, Location { index, size, .. }: Location, bytes: usize) -> String {
        let index = &self.values[index.0];
        match size.cmp(&bytes) {
            std::cmp::Ordering::Less => format!("({index} >> {}u)", (bytes / size).ilog2()),
            std::cmp::Ordering::Equal => index.clone(),
            std::cmp::Ordering::Greater => format!("{index} * {}u", size / bytes),
        }
    }
}

fn array(buffer: Buffer, view: &str) -> String {
    match buffer {
        Buffer::Operand(operand) => format!("{view}_{operand}"),
        Buffer::At(_) => unreachable!("no portable kernel has addresses"),
        Buffer::Shared => "tile".to_owned(),
    }
}

fn from_words(dtype: DType, word: impl Fn(usize) -> String) -> String {
    if dtype.size() == 8 { format!("u64({}) | (u64({}) << 32u)", word(0), word(1)) } else { word(0) }
}

fn to_words(dtype: DType, value: &str) -> Vec<String> {
    if dtype.size() == 8 {
        vec![format!("u32({value})"), format!("u32({value} >> 32u)")]
    } else {
        vec![value.to_owned()]
    }
}
