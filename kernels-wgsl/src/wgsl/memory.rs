//! Loads and stores on memory that has nothing smaller than a word. An operand's go through the functions that
//! [`module`](super::module) adds.

use skudo_graph::program::{Buffer, Location, ValueId};
use skudo_sku::DType;

use super::{Printer, expressions::low_bits};

/// Bytes in a vector.
pub const VECTOR_BYTES: usize = 16;

pub(super) fn param(offset: usize, dtype: DType) -> String {
    let word = |offset: usize| format!("params[{}][{}]", offset / VECTOR_BYTES, offset % VECTOR_BYTES / 4);
    from_words(dtype, |place| word(offset + 4 * place))
}

impl Printer<'_> {
    pub(super) fn load(&mut self, location: Location, values: &[ValueId]) {
        let (dtype, bytes, memory) = (self.number_type(values[0]), self.bytes(values), suffix(location));
        let vector = format!("chunk{}", values[0].0);
        if bytes == VECTOR_BYTES {
            emit!(self, "let {vector} = load_vector_{memory}({});", self.scaled(location, VECTOR_BYTES));
        }
        for (number, value) in values.iter().enumerate() {
            let first = number * dtype.size() / 4;
            let word = |place| format!("load_word_{memory}({})", self.word(location, first + place));
            let text = match bytes {
                VECTOR_BYTES => from_words(dtype, |place| format!("{vector}[{}]", first + place)),
                4.. => from_words(dtype, word),
                _ => low_bits(&format!("{} >> {}", word(0), self.bit(location)), dtype),
            };
            emit!(self, "let {} = {text};", self.values[value.0]);
        }
    }

    pub(super) fn store(&mut self, location: Location, values: &[ValueId]) {
        let (dtype, memory) = (self.number_type(values[0]), suffix(location));
        let words: Vec<_> = values.iter().flat_map(|value| to_words(dtype, &self.values[value.0])).collect();
        match self.bytes(values) {
            VECTOR_BYTES => {
                emit!(
                    self,
                    "store_vector_{memory}({}, vec4({}));",
                    self.scaled(location, VECTOR_BYTES),
                    words.join(", ")
                )
            }
            4.. => {
                for (place, word) in words.iter().enumerate() {
                    emit!(self, "store_word_{memory}({}, {word});", self.word(location, place));
                }
            }
            _ => {
                let (word, bit, mask) =
                    (self.word(location, 0), self.bit(location), dtype.truncate(u64::MAX));
                emit!(self, "store_bits_{memory}({word}, {mask:#x}u << {bit}, {} << {bit});", words[0]);
            }
        }
    }

    fn bytes(&self, values: &[ValueId]) -> usize {
        values.len() * self.number_type(values[0]).size()
    }

    /// The index of the word that lies `place` words after the one that a location starts in.
    fn word(&self, location: Location, place: usize) -> String {
        let index = self.scaled(location, 4);
        if place == 0 { index } else { format!("{index} + {place}u") }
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

/// What the names of a buffer's functions end in.
fn suffix(location: Location) -> String {
    match location.buffer {
        Buffer::Operand(operand) => operand.to_string(),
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
