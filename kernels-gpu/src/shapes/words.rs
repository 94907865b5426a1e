//! A chunk's bits as whole words, which is how they are loaded, held and stored.

use skudo_graph::program::{
    Binary, Expr, Unary, ValueId, builder,
    values::{cast, dtype_of, unsigned},
};
use skudo_sku::DType;

/// How `lanes` elements of `size` bytes sit in words.
#[derive(Clone, Copy)]
pub struct Words {
    pub size: usize,
    pub lanes: usize,
}

impl Words {
    /// The unsigned type of one element.
    pub fn element(self) -> DType {
        unsigned(self.size)
    }

    /// 32 bits, unless an element is wider or the whole chunk narrower.
    pub fn word(self) -> DType {
        unsigned(self.size.max((self.size * self.lanes).min(4)))
    }

    pub fn lanes_a_word(self) -> usize {
        self.word().size() / self.size
    }

    pub fn count(self) -> usize {
        self.lanes / self.lanes_a_word()
    }

    /// The bits of one element.
    pub fn lane(self, words: &[ValueId], lane: usize) -> ValueId {
        let shifted = self.shift(Binary::Shr, words[lane / self.lanes_a_word()], lane % self.lanes_a_word());
        cast(Unary::Convert, shifted, self.element())
    }

    /// The words that hold these elements' bits.
    pub fn pack(self, elements: &[ValueId]) -> Vec<ValueId> {
        let word = |elements: &[ValueId]| {
            if let &[low, high] = elements
                && let (Some((dtype, low)), Some((other, high))) =
                    (before_rounding(low), before_rounding(high))
                && dtype == other
            {
                return Some(self.define(Expr::RoundPair(dtype, low, high)));
            }
            let placed = elements.iter().enumerate().map(|(place, &element)| {
                self.shift(Binary::Shl, cast(Unary::Convert, element, self.word()), place)
            });
            placed.reduce(|word, next| self.define(Expr::Binary(Binary::Or, word, next)))
        };
        elements.chunks(self.lanes_a_word()).filter_map(word).collect()
    }

    /// The same elements in `other`'s words, extended by zeros or cut short.
    pub fn resize(self, words: Vec<ValueId>, other: Self) -> Vec<ValueId> {
        if self.size == other.size {
            return words;
        }
        let element = |lane| cast(Unary::Convert, self.lane(&words, lane), other.element());
        other.pack(&(0..self.lanes).map(element).collect::<Vec<_>>())
    }

    fn shift(self, direction: Binary, word: ValueId, elements: usize) -> ValueId {
        if elements == 0 {
            return word;
        }
        self.define(Expr::Binary(
            direction,
            word,
            self.define(Expr::Constant((8 * self.size * elements) as u64)),
        ))
    }

    fn define(self, expr: Expr) -> ValueId {
        builder::number(self.word(), expr)
    }
}

/// If these bits are an f32 that has just been rounded to 16 bits, their float type and that f32.
fn before_rounding(bits: ValueId) -> Option<(DType, ValueId)> {
    let Expr::Unary(Unary::Bitcast, half) = builder::definition(bits)? else { return None };
    let Expr::Unary(Unary::Convert, single) = builder::definition(half)? else { return None };
    matches!(dtype_of(half), DType::F16 | DType::BF16).then_some((dtype_of(half), single))
}
