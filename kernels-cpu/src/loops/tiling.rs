//! Decides, once for a plan, how parallel axes are cut into tiles and how each operand reaches the inner loops.

use skudo_sku::{Axis, MAX_RANK, operand_name};

use super::rows::Form;
use crate::{
    cache::{self, CACHE_LINE},
    copy::Copier,
};

/// Stack memory for one tile's copied operands.
pub const SCRATCH_BYTES: usize = 72 << 10;
/// A copy of this many bytes stays in the first cache while the other operands stream past.
const SMALL_COPY_BYTES: usize = 8 << 10;
/// Tiles that copy nothing only have to be small enough to share out.
const DIRECT_TILE_BYTES: usize = 32 << 10;
/// A region's tile takes longer to start on, so large work has up to this many bytes in each.
const REGION_TILE_BYTES: usize = 128 << 10;

/// What a tiling needs to know of the work that it feeds.
#[derive(Clone, Copy, Debug)]
pub struct Geometry<const N: usize> {
    /// Bytes in an element of each operand.
    pub sizes: [usize; N],
    pub inputs: usize,
    pub operands: usize,
    /// The fewest elements that the work takes at full speed.
    pub block: usize,
    /// An operand that must arrive as adjacent elements, even where it repeats one.
    pub dense: Option<usize>,
    /// An output that stays in scratch memory.
    pub scratch: Option<usize>,
    pub copier: Copier,
}

impl<const N: usize> Geometry<N> {
    #[inline]
    pub fn new(sizes: &[usize], inputs: usize, block: usize, copier: Copier) -> Self {
        let (operands, sizes) =
            (sizes.len(), std::array::from_fn(|operand| *sizes.get(operand).unwrap_or(&0)));
        Self { sizes, inputs, operands, block, dense: None, scratch: None, copier }
    }
}

/// One axis, and the length of a tile along it.
#[derive(Clone, Copy, Debug)]
pub struct Cut<const N: usize> {
    pub extent: usize,
    pub tile: usize,
    /// How many tiles cover the extent.
    pub tiles: usize,
    /// Bytes that each operand moves at a step.
    pub steps: [isize; N],
}

/// How an operand meets the inner loops within a tile.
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
pub struct Tiling<const N: usize> {
    pub geometry: Geometry<N>,
    rank: usize,
    cuts: [Cut<N>; MAX_RANK],
    pub tiles: usize,
    /// How many of the innermost axes are joined into one row. If 1, the next axis counts rows.
    pub(super) joined: usize,
    pub(super) access: [Access; N],
    pub(super) copies: bool,
    /// Elements from one row of a copy to the next.
    pub(super) pitch: usize,
    outgrows_cache: bool,
}

impl<const N: usize> Tiling<N> {
    #[inline]
    pub fn new(geometry: Geometry<N>, parallel: &[Axis]) -> Self {
        let mut axes = [Axis::UNIT; MAX_RANK];
        axes.iter_mut().zip(parallel).for_each(|(own, axis)| *own = narrowed(axis));
        let (axes, planner) = (&mut axes[..parallel.len().max(2)], Planner::new(geometry));
        let has_short_rows = parallel.len() > 1 && planner.has_short_rows(&axes[0], &axes[1]);
        let shape = if has_short_rows { planner.short_rows(axes) } else { planner.long_rows(axes) };
        Self::of_shape(&planner, axes, shape)
    }

    /// The most elements that a tile of a plane may have, as a power of two. Its rows are `joined` into one, or not.
    pub fn room(geometry: Geometry<N>, plane: [Axis; 2], joined: bool) -> usize {
        let (planner, plane) = (Planner::new(geometry), plane.each_ref().map(narrowed));
        let row = &plane[..1 + usize::from(joined)];
        match (0..N).filter(|&operand| planner.direct_access(row, operand).is_none()).count() {
            0 => REGION_TILE_BYTES / planner.widest,
            copies => power_of_two_within(planner.room(2 * SMALL_COPY_BYTES, copies)),
        }
    }

    /// For a caller that makes its own tiles, of at most so many `elements` in rows of at most `len`.
    pub fn of_plane(
        geometry: Geometry<N>,
        plane: [Axis; 2],
        joined: bool,
        len: usize,
        elements: usize,
    ) -> Self {
        let shape = TileShape {
            tile: [1; _],
            joined: 1 + usize::from(joined),
            pitch: len,
            copied_elements: elements,
        };
        Self::of_shape(&Planner::new(geometry), &plane.each_ref().map(narrowed), shape)
    }

    #[inline]
    fn of_shape(planner: &Planner<N>, axes: &[Axis<N>], shape: TileShape) -> Self {
        let geometry = planner.geometry;
        let mut cuts = [Cut { extent: 1, tile: 1, tiles: 1, steps: [0; N] }; MAX_RANK];
        for ((cut, axis), tile) in cuts.iter_mut().zip(axes).zip(shape.tile) {
            let steps = std::array::from_fn(|operand| {
                axis.strides[operand].wrapping_mul(geometry.sizes[operand] as isize)
            });
            let tiles = if tile == axis.extent { 1 } else { axis.extent.div_ceil(tile) };
            *cut = Cut { extent: axis.extent, tile, tiles, steps };
        }
        let mut used = 0;
        let access = std::array::from_fn(|operand| {
            planner.direct_access(&axes[..shape.joined], operand).unwrap_or_else(|| {
                let start = used;
                used += (shape.copied_elements * geometry.sizes[operand]).next_multiple_of(CACHE_LINE);
                Access::Copied(start)
            })
        });
        assert!(used <= SCRATCH_BYTES, "tiles are sized to fit the scratch memory");
        let bytes = |operand: usize| {
            let moving = axes.iter().filter(|axis| axis.strides[operand] != 0);
            moving.fold(geometry.sizes[operand], |bytes, axis| bytes.saturating_mul(axis.extent))
        };
        Self {
            geometry,
            rank: axes.len(),
            tiles: cuts[..axes.len()].iter().fold(1, |tiles, cut| cut.tiles.saturating_mul(tiles)),
            cuts,
            joined: shape.joined,
            access,
            copies: used > 0,
            pitch: shape.pitch,
            outgrows_cache: cache::outgrown_by((0..N).map(bytes).fold(0, usize::saturating_add)),
        }
    }

    /// Innermost first. There are at least two.
    #[inline]
    pub fn cuts(&self) -> &[Cut<N>] {
        &self.cuts[..self.rank]
    }

    /// The form in which a tensor's rows reach the inner loops.
    #[inline]
    pub fn form(&self, operand: usize) -> Form {
        if self.access[operand] == Access::Repeated { Form::Repeated } else { Form::Dense }
    }

    /// Whether an output's results should bypass the cache, unless they are in place.
    #[inline]
    pub fn streams(&self, output: usize) -> bool {
        self.outgrows_cache && self.is_dense(output)
    }

    /// Whether an operand is used in place, as rows of adjacent elements.
    #[inline]
    pub fn is_dense(&self, operand: usize) -> bool {
        self.access[operand] == Access::Dense
    }

    /// Whether a tile is a single row, with no gap between the rows of its axes.
    #[inline]
    pub fn joins_rows(&self) -> bool {
        self.joined > 1
    }

    /// What a reader would call these loops.
    pub fn describe(&self) -> String {
        let [across, down] = [self.cuts[0], self.cuts[1]];
        let mut parts = vec![if self.joined > 1 { "short rows" } else { "rows" }.to_owned()];
        for operand in 0..self.geometry.operands {
            let unit = self.geometry.sizes[operand] as isize;
            let how = match (self.access[operand], across.steps[operand], down.steps[operand]) {
                _ if self.cuts().iter().all(|cut| cut.steps[operand] == 0) => "scalar",
                (_, 0, _) => "column broadcast",
                (_, step, 0) if step == unit && down.extent > 1 => "row broadcast",
                (Access::Dense | Access::Repeated, ..) => continue,
                (_, _, step) if step == unit => "transposed",
                (_, step, _) if step == -unit => "reversed",
                _ => "strided",
            };
            parts.push(format!("{how} {}", operand_name(operand, self.geometry.inputs)));
        }
        let tile: Vec<_> = self.cuts().iter().rev().map(|cut| cut.tile).collect();
        format!("{}; tiles of {tile:?}", parts.join(", "))
    }
}

struct Planner<const N: usize> {
    geometry: Geometry<N>,
    /// The size of the widest element.
    widest: usize,
}

struct TileShape {
    tile: [usize; MAX_RANK],
    joined: usize,
    pitch: usize,
    /// The room that one operand's copy needs.
    copied_elements: usize,
}

impl<const N: usize> Planner<N> {
    #[inline]
    fn new(geometry: Geometry<N>) -> Self {
        Self { geometry, widest: geometry.sizes.into_iter().fold(1, usize::max) }
    }

    /// Rows under a block must be joined. Rows of a few blocks gain from it too, if that copies nothing more
    /// than a repeated row, which is copied only once.
    fn has_short_rows(&self, across: &Axis<N>, down: &Axis<N>) -> bool {
        let block = self.geometry.block;
        let joins_freely = |operand| {
            across.continues_into(down, operand)
                || down.strides[operand] == 0
                || self.direct_access(&[*across], operand).is_none()
        };
        let few_blocks = across.extent < 8 * block && across.extent * self.widest <= SMALL_COPY_BYTES / 16;
        across.extent < block || (few_blocks && down.extent >= 64 && (0..N).all(joins_freely))
    }

    /// A tile is one row, made of whole inner axes and a part of the next.
    fn short_rows(&self, axes: &[Axis<N>]) -> TileShape {
        let room = self.room(SMALL_COPY_BYTES, self.geometry.operands);
        let mut shape = TileShape { tile: [1; MAX_RANK], joined: 0, pitch: 0, copied_elements: 1 };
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
    fn long_rows(&self, axes: &mut [Axis<N>]) -> TileShape {
        let Self { widest: size, geometry: Geometry { block, .. }, .. } = *self;
        let is_copied = |operand: &usize| self.direct_access(&axes[..1], *operand).is_none();
        let copies = (0..N).filter(is_copied).count();
        let dense_axis =
            |operand: usize| axes.iter().skip(1).position(|axis| axis.strides[operand].abs() == 1);
        let transposed = (0..self.geometry.inputs).filter(is_copied).find_map(dense_axis);
        if let Some(after_first) = transposed {
            axes[1..=after_first + 1].rotate_right(1);
        }

        // Memory wants long runs both ways: a tile's rows are the adjacent elements of a transposed operand.
        let transposed_rows = if size <= 2 { 128 } else { 64 };
        let bytes = axes.iter().fold(size, |bytes, axis| bytes.saturating_mul(axis.extent));
        let direct_bytes =
            (bytes / 32).clamp(DIRECT_TILE_BYTES, if N > 3 { REGION_TILE_BYTES } else { DIRECT_TILE_BYTES });
        let (room, least_rows, padding) = match (copies, transposed) {
            (0, _) => (direct_bytes / size, 1, 0),
            (_, None) => (self.room(SMALL_COPY_BYTES, copies), 1, 0),
            _ => {
                // A spare cache line between a copy's rows spreads them over the cache's sets.
                let (room, padding) = (self.room(SCRATCH_BYTES, copies), CACHE_LINE / size);
                let rows = axes[1].extent.min(transposed_rows / copies.min(2));
                (room, rows.min(power_of_two_within(room / (block + padding))), padding)
            }
        };
        let len = even_part(axes[0].extent, room / least_rows - padding, block);
        let pitch = len + padding;
        let count =
            if axes[1].extent * pitch <= room { axes[1].extent } else { power_of_two_within(room / pitch) };
        let mut tile = [1; MAX_RANK];
        (tile[0], tile[1]) = (len, count);
        TileShape { tile, joined: 1, pitch, copied_elements: pitch * count }
    }

    /// The elements that each of some copies may have, if it wants this many bytes.
    fn room(&self, bytes: usize, copies: usize) -> usize {
        bytes.min(SCRATCH_BYTES / copies / CACHE_LINE * CACHE_LINE) / self.widest
    }

    /// How the inner loops can use an operand in place, when these axes make up a row.
    fn direct_access(&self, row: &[Axis<N>], operand: usize) -> Option<Access> {
        let unbroken = row.windows(2).all(|pair| pair[0].continues_into(&pair[1], operand));
        match row[0].strides[operand] {
            _ if self.geometry.scratch == Some(operand) => None,
            0 if unbroken && self.geometry.dense != Some(operand) => Some(Access::Repeated),
            1 if unbroken => Some(Access::Dense),
            _ => None,
        }
    }
}

#[inline]
fn narrowed<const N: usize>(axis: &Axis) -> Axis<N> {
    Axis { extent: axis.extent, strides: std::array::from_fn(|operand| axis.strides[operand]) }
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
