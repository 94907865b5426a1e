//! Decides, once for a plan, how a nest is cut into tiles and how each operand reaches the inner loop.

use skudo_sku::{Axis, LoopNest, MAX_RANK, OUT};

use super::InnerLoop;
use crate::cache::CACHE_LINE;

/// Stack memory for one tile's copied operands.
pub const SCRATCH_BYTES: usize = 72 << 10;
/// A copy of this many bytes stays in the first cache while the other operands stream past.
const SMALL_COPY_BYTES: usize = 8 << 10;
/// Tiles that copy nothing only have to be small enough to share out.
const DIRECT_TILE_BYTES: usize = 32 << 10;

/// One axis, and the length of a tile along it.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub extent: usize,
    pub tile: usize,
    /// How many tiles cover the extent.
    pub tiles: usize,
    /// Bytes that `a`, `b` and the output move at each step.
    pub steps: [isize; 3],
}

/// How an operand, or the output, meets the inner loop within a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// In place, as rows of adjacent elements.
    Dense,
    /// In place, as one element for each row.
    Repeated,
    /// Through scratch memory, starting this many bytes in.
    Copied(usize),
}

#[derive(Debug)]
pub struct Tiling {
    rank: usize,
    cuts: [Cut; MAX_RANK],
    /// How many of the innermost axes are joined into one row. If 1, the next axis counts rows.
    pub joined: usize,
    pub access: [Access; 3],
    /// Elements from one row of a copy to the next.
    pub pitch: usize,
}

impl Tiling {
    pub fn new(inner: &InnerLoop, nest: &LoopNest) -> Self {
        let mut axes = [Axis::UNIT; MAX_RANK];
        axes[..nest.axes().len()].copy_from_slice(nest.axes());
        let axes = &mut axes[..nest.axes().len().max(2)];
        let shape =
            if has_short_rows(inner, nest) { short_rows(inner, axes) } else { long_rows(inner, axes) };

        let mut cuts = [Cut { extent: 1, tile: 1, tiles: 1, steps: [0; 3] }; MAX_RANK];
        for ((cut, axis), tile) in cuts.iter_mut().zip(&*axes).zip(shape.tile) {
            let steps = [0, 1, OUT].map(|operand| axis.strides[operand] * inner.sizes[operand] as isize);
            let tiles = if tile == axis.extent { 1 } else { axis.extent.div_ceil(tile) };
            *cut = Cut { extent: axis.extent, tile, tiles, steps };
        }
        let mut used = 0;
        let access = [0, 1, OUT].map(|operand| {
            direct_access(&axes[..shape.joined], operand).unwrap_or_else(|| {
                let start = used;
                used += (shape.copied_elements * inner.sizes[operand]).next_multiple_of(CACHE_LINE);
                Access::Copied(start)
            })
        });
        assert!(used <= SCRATCH_BYTES, "tiles are sized to fit the scratch memory");
        Self { rank: axes.len(), cuts, joined: shape.joined, access, pitch: shape.pitch }
    }

    /// Innermost first. There are at least two.
    #[inline]
    pub fn cuts(&self) -> &[Cut] {
        &self.cuts[..self.rank]
    }

    /// What a reader would call these loops.
    pub fn describe(&self, inner: &InnerLoop) -> String {
        let [across, down] = [self.cuts[0], self.cuts[1]];
        let mut parts = vec![if self.joined > 1 { "short rows" } else { "rows" }.to_owned()];
        for (operand, name) in ["a", "b", "out"].into_iter().enumerate() {
            let unit = inner.sizes[operand] as isize;
            let how = match (self.access[operand], across.steps[operand], down.steps[operand]) {
                _ if self.cuts().iter().all(|cut| cut.steps[operand] == 0) => "scalar",
                (_, 0, _) => "column broadcast",
                (_, step, 0) if step == unit => "row broadcast",
                (Access::Dense | Access::Repeated, ..) => continue,
                (_, _, step) if step == unit => "transposed",
                (_, step, _) if step == -unit => "reversed",
                _ => "strided",
            };
            parts.push(format!("{how} {name}"));
        }
        let tile: Vec<_> = self.cuts().iter().rev().map(|cut| cut.tile).collect();
        format!("{}; tiles of {tile:?}", parts.join(", "))
    }
}

struct Shape {
    tile: [usize; MAX_RANK],
    joined: usize,
    pitch: usize,
    /// The room that one operand's copy needs.
    copied_elements: usize,
}

/// Rows under a block must be joined. Rows of a few blocks gain from it too, if that copies nothing more
/// than a repeated row, which is copied only once.
fn has_short_rows(inner: &InnerLoop, nest: &LoopNest) -> bool {
    let [across, down, ..] = nest.axes() else { return false };
    let joins_freely = |operand| {
        across.continues_into(down, operand)
            || down.strides[operand] == 0
            || direct_access(&[*across], operand).is_none()
    };
    let few_blocks =
        across.extent < 8 * inner.block && across.extent * inner.sizes[0] <= SMALL_COPY_BYTES / 16;
    across.extent < inner.block || (few_blocks && down.extent >= 64 && (0..3).all(joins_freely))
}

/// A tile is one row, made of whole inner axes and a part of the next.
fn short_rows(inner: &InnerLoop, axes: &[Axis]) -> Shape {
    let room = SMALL_COPY_BYTES / inner.sizes[0];
    let mut shape = Shape { tile: [1; MAX_RANK], joined: 0, pitch: 0, copied_elements: 1 };
    for axis in axes {
        let fits = room / shape.copied_elements;
        // A multiple of 16 rows tends to keep every tile as aligned as the first.
        let tile = axis.extent.min(if fits >= 16 { fits / 16 * 16 } else { fits });
        shape.tile[shape.joined] = tile;
        shape.joined += 1;
        shape.copied_elements *= tile;
        if tile < axis.extent {
            break;
        }
    }
    shape
}

/// A tile is a rectangle. Its rows are counted along the axis in which a transposed operand is dense.
fn long_rows(inner: &InnerLoop, axes: &mut [Axis]) -> Shape {
    let size = inner.sizes[0];
    let is_copied = |operand: &usize| direct_access(&axes[..1], *operand).is_none();
    let copies = (0..3).filter(is_copied).count();
    let dense_axis = |operand: usize| axes.iter().skip(1).position(|axis| axis.strides[operand].abs() == 1);
    let transposed = (0..OUT).filter(is_copied).find_map(dense_axis);
    if let Some(after_first) = transposed {
        axes[1..=after_first + 1].rotate_right(1);
    }

    // Memory wants long runs both ways: a tile's rows are the adjacent elements of a transposed operand.
    let transposed_rows = if size <= 2 { 128 } else { 64 };
    // A spare cache line between a copy's rows spreads them over the cache's sets.
    let (room, least_rows, padding) = match (copies, transposed) {
        (0, _) => (DIRECT_TILE_BYTES / size, 1, 0),
        (_, None) => (SMALL_COPY_BYTES / size, 1, 0),
        _ => (
            SCRATCH_BYTES / copies / size,
            axes[1].extent.min(transposed_rows / copies.min(2)),
            CACHE_LINE / size,
        ),
    };
    let len = even_part(axes[0].extent, room / least_rows - padding, inner.block);
    let pitch = len + padding;
    let count =
        if axes[1].extent * pitch <= room { axes[1].extent } else { power_of_two_within(room / pitch) };
    let mut tile = [1; MAX_RANK];
    (tile[0], tile[1]) = (len, count);
    Shape { tile, joined: 1, pitch, copied_elements: pitch * count }
}

/// The length, at most `limit`, that cuts `extent` into parts of nearly equal size and whole blocks.
fn even_part(extent: usize, limit: usize, block: usize) -> usize {
    if extent <= limit {
        return extent;
    }
    let limit = power_of_two_within(limit);
    extent.div_ceil(extent.div_ceil(limit)).next_multiple_of(block).min(limit)
}

/// Tiles of such sizes start on cache lines, and suit the CPU's prefetching.
fn power_of_two_within(limit: usize) -> usize {
    1 << limit.ilog2()
}

/// How the inner loop can use an operand in place, when these axes make up a row.
fn direct_access(row: &[Axis], operand: usize) -> Option<Access> {
    let unbroken = row.windows(2).all(|pair| pair[0].continues_into(&pair[1], operand));
    match row[0].strides[operand] {
        0 if unbroken => Some(Access::Repeated),
        1 if unbroken => Some(Access::Dense),
        _ => None,
    }
}
