//! Bindings, and loads and stores on memory that has nothing smaller than a word.
//!
//! Each operand is bound twice: as words, and as vectors for whole chunks. All six bindings are writable, because
//! a dispatch may not both read a buffer through a read-only binding and write it.

use skudo_ops::{
    gpu::Params,
    record::{Buffer, Location, Statement, Value},
};
use skudo_sku::{DType, OUT};

use super::{Printer, expressions::low_bits};

/// Bytes in a vector.
pub const VECTOR_BYTES: usize = 16;
/// The binding of the parameters. Before it, each operand has one of words and then one of vectors.
pub const PARAMS_BINDING: u32 = 6;
/// The constants that may stand in for [`Params::SETTINGS`]. Zero leaves one to be read at run time.
pub const SETTINGS: [&str; 4] = ["known_rank", "known_a_traits", "known_b_traits", "known_out_traits"];

const OPERANDS: [&str; 3] = ["a", "b", "out"];

pub(super) fn declarations(shares_words: bool, shared_bytes: usize) -> String {
    let mut lines = Vec::new();
    for (operand, name) in OPERANDS.into_iter().enumerate() {
        let word = if operand == OUT && shares_words { "atomic<u32>" } else { "u32" };
        for (slot, (view, item)) in [("words", word), ("vectors", "vec4<u32>")].into_iter().enumerate() {
            let binding = 2 * operand + slot;
            lines.push(format!(
                "@group(0) @binding({binding}) var<storage, read_write> {name}_{view}: array<{item}>;\n"
            ));
        }
    }
    let vectors = size_of::<Params>().div_ceil(VECTOR_BYTES);
    lines.push(format!(
        "@group(0) @binding({PARAMS_BINDING}) var<uniform> params: array<vec4<u32>, {vectors}>;\n"
    ));
    lines.extend(SETTINGS.map(|name| format!("override {name}: u32 = 0u;\n")));
    if shared_bytes > 0 {
        lines.push(format!("var<workgroup> tile: array<u32, {}>;\n", shared_bytes / 4));
    }
    lines.concat()
}

pub(super) fn param(offset: usize, dtype: DType) -> String {
    let word = |offset: usize| format!("params[{}][{}]", offset / VECTOR_BYTES, offset % VECTOR_BYTES / 4);
    match Params::SETTINGS.iter().position(|&setting| setting == offset) {
        Some(setting) => format!("select({}, {1}, {1} != 0u)", word(offset), SETTINGS[setting]),
        None => from_words(dtype, |place| word(offset + 4 * place)),
    }
}

impl Printer<'_> {
    pub(super) fn stores_part_of_a_word(&self, block: &[Statement]) -> bool {
        block.iter().any(|statement| match statement {
            Statement::Store(_, values) => self.bytes(values) < 4,
            Statement::If(_, body) | Statement::Loop(_, body) => self.stores_part_of_a_word(body),
            _ => false,
        })
    }

    pub(super) fn load(&mut self, location: Location, values: &[Value]) {
        let (dtype, bytes) = (self.number_type(values[0]), self.bytes(values));
        let vector = format!("chunk{}", values[0].0);
        if bytes == VECTOR_BYTES {
            emit!(self, "let {vector} = {};", self.vector(location));
        }
        for (number, value) in values.iter().enumerate() {
            let first = number * dtype.size() / 4;
            let text = match bytes {
                VECTOR_BYTES => from_words(dtype, |place| format!("{vector}[{}]", first + place)),
                4.. => from_words(dtype, |place| self.word(location, first + place)),
                _ => low_bits(&format!("{} >> {}", self.word(location, 0), self.bit(location)), dtype),
            };
            emit!(self, "let {} = {text};", self.values[value.0]);
        }
    }

    pub(super) fn store(&mut self, location: Location, values: &[Value]) {
        let dtype = self.number_type(values[0]);
        let words: Vec<_> = values.iter().flat_map(|value| to_words(dtype, &self.values[value.0])).collect();
        match self.bytes(values) {
            VECTOR_BYTES => emit!(self, "{} = vec4({});", self.vector(location), words.join(", ")),
            4.. => {
                for (place, word) in words.iter().enumerate() {
                    let target = self.word(location, place);
                    if self.shares_words && location.buffer == Buffer::Operand(OUT) {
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
        Buffer::Operand(operand) => format!("{}_{view}", OPERANDS[operand]),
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
