//! Sizes a tile, and gives each of its values a place.

use std::collections::HashMap;

use skudo_graph::{Graph, Reduction};
use skudo_sku::IterationSpace;

use super::program::{Home, Instruction, Mode, ROWS, TERMS, Value, Ways, Work, instructions};
use crate::{cache::CACHE_LINE, combine::Fusion};

/// Stack memory for the temporaries.
pub const SCRATCH_BYTES: usize = 128 << 10;
/// A tile's values should stay in the first cache.
const TILE_BYTES: usize = 28 << 10;
/// With fewer tiles, threads wait for each other's last.
const TILES_TO_SHARE: usize = 128;
/// A strip's values should stay in the first cache too. It is a power of two of blocks, so that its total is a subtree of the row's.
const STRIP: usize = 8 * Reduction::BLOCK;
/// Shorter rows are transposed, since the ragged end of each would take most of its time.
const SHORT_ROW: usize = 48;
/// A longer column leaves room for too few beside it.
const SHORT_COLUMN: usize = 64;
/// A longer row is swept even if none of its values has to be kept.
const LONGEST_KEPT: usize = 1 << 24;
/// A sweep keeps a total for each bit of the count of strips.
const SWEPT_TOTALS: usize = 48;

/// A value for each row has room for a multiple of this many, so that a loop need not pad it.
pub const SPARE_ROWS: usize = 32;

pub struct Layout {
    pub mode: Mode,
    pub instructions: Vec<Instruction>,
    /// The most terms and rows at once.
    pub tile: Ways<usize>,
    /// Elements from one row of a temporary to the next.
    pitch: usize,
    /// What all temporaries take.
    pub scratch_bytes: usize,
    /// Where each temporary starts.
    offsets: HashMap<usize, usize>,
}

impl Layout {
    /// The first way to lay the job out that fits the scratch memory.
    pub fn new(graph: &Graph, space: &IterationSpace, fusions: &'static [Fusion]) -> Option<Self> {
        let (len, rows) = (space.terms(), space.parallel[0].extent);
        let is_short = match space.has_adjacent_terms() {
            true => len < SHORT_ROW && len != Reduction::LANES && rows >= len,
            false => len <= SHORT_COLUMN,
        };
        let whole =
            (len <= LONGEST_KEPT).then_some(if is_short && rows > 1 { Mode::Down } else { Mode::Across });
        let swept =
            [STRIP, Reduction::BLOCK].map(|strip| (space.reduced.len() == 1).then_some((Mode::Swept, strip)));
        [whole.map(|mode| (mode, len))].into_iter().chain(swept).flatten().find_map(|(mode, terms)| {
            let instructions = instructions(graph, space, mode, fusions);
            let mut layout = Self {
                mode,
                instructions,
                tile: [terms, 1],
                pitch: 0,
                scratch_bytes: 0,
                offsets: HashMap::new(),
            };
            let streamed = graph
                .inputs
                .iter()
                .enumerate()
                .filter(|&(operand, _)| space.parallel[0].strides[operand] != 0);
            let streamed = streamed.map(|(operand, dtype)| {
                dtype.size() * if space.reduced[0].strides[operand] == 0 { 1 } else { terms }
            });
            let (one, sixty_five) = (layout.allocate(1), layout.allocate(65));
            let row_bytes = (sixty_five - one) / 64 + streamed.sum::<usize>();
            let mut count = match mode {
                // A lone loop keeps nothing for another.
                Mode::Across
                    if layout
                        .instructions
                        .iter()
                        .filter(|own| own.operands[0].varies == [true; 2])
                        .count()
                        == 1 =>
                {
                    let bytes =
                        (rows.saturating_mul(row_bytes) / TILES_TO_SHARE).clamp(TILE_BYTES, 4 * TILE_BYTES);
                    (bytes / row_bytes.max(1)).max(1)
                }
                Mode::Across => (TILE_BYTES / row_bytes.max(1)).max(1),
                Mode::Down => (TILE_BYTES / row_bytes.max(1)).max(64).next_multiple_of(64),
                Mode::Swept => 1,
            };
            while count > 0 && layout.allocate(count.min(rows)) > SCRATCH_BYTES {
                count /= 2;
            }
            (count > 0).then_some(layout)
        })
    }

    /// Places the temporaries for tiles of this many rows, and gives their bytes. One whose readers are done is reused.
    fn allocate(&mut self, rows: usize) -> usize {
        self.tile[ROWS] = rows;
        self.pitch = self.tile[self.mode.inner([true; 2])].next_multiple_of(16);
        let mut last_readers = HashMap::new();
        for (index, instruction) in self.instructions.iter().enumerate() {
            for value in instruction.operands.iter().chain(&instruction.results) {
                let Home::Temporary(temporary) = value.home else { continue };
                let lasts = instruction.segment == 0 || !value.varies[TERMS];
                let last = last_readers.entry(temporary).or_insert(if lasts { usize::MAX } else { index });
                *last = index.max(*last);
            }
        }
        let (mut used, mut free, mut offsets) = (0, Vec::new(), HashMap::new());
        let kind = |value: &Value| (value.varies, value.dtype.size());
        for (index, Instruction { work, operands, results, .. }) in self.instructions.iter().enumerate() {
            let mut release = |values: &[Value], free: &mut Vec<_>, offsets: &HashMap<_, _>| {
                for value in values {
                    if let Home::Temporary(temporary) = value.home
                        && last_readers.get(&temporary) == Some(&index)
                    {
                        last_readers.remove(&temporary);
                        free.push((kind(value), offsets[&temporary]));
                    }
                }
            };
            // An op may overwrite its own operand.
            if work.reduction().is_none() && !matches!(work, Work::Copy) {
                release(operands, &mut free, &offsets);
            }
            for value in results {
                let Home::Temporary(temporary) = value.home else { continue };
                let reused = free
                    .iter()
                    .rposition(|(known, _)| *known == kind(value) && self.instructions[index].segment != 0);
                let offset = reused.map_or(used, |place| free.remove(place).1);
                used += if reused.is_some() { 0 } else { self.bytes(value).next_multiple_of(CACHE_LINE) };
                offsets.insert(temporary, offset);
            }
            release(operands, &mut free, &offsets);
            release(results, &mut free, &offsets);
        }
        (self.offsets, self.scratch_bytes) = (offsets, used);
        used
    }

    pub fn bytes(&self, value: &Value) -> usize {
        let elements = match value.varies {
            [true, true] => self.pitch * self.tile[1 - self.mode.inner(value.varies)],
            [true, false] => self.tile[TERMS],
            [false, true] if self.mode == Mode::Swept => SWEPT_TOTALS,
            [false, _] => self.tile[ROWS].next_multiple_of(SPARE_ROWS),
        };
        elements * value.dtype.size()
    }

    /// Where a temporary starts in the scratch memory.
    pub fn offset(&self, temporary: usize) -> usize {
        self.offsets[&temporary]
    }

    /// The bytes that a value moves at a step each way.
    pub fn steps(&self, value: &Value, space: &IterationSpace) -> Ways<isize> {
        let size = value.dtype.size() as isize;
        match value.home {
            Home::Tensor(operand) => {
                [space.reduced[0], space.parallel[0]].map(|axis| axis.strides[operand] * size)
            }
            _ => [TERMS, ROWS].map(|way| match value.varies[way] {
                false => 0,
                true if way == self.mode.inner(value.varies) => size,
                true => self.pitch as isize * size,
            }),
        }
    }
}
