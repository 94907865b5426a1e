//! Chooses a routine, and the blocks to feed it, by a rough estimate of each one's time.

use std::fmt;

use skudo_sku::{MatmulAxis, MatmulSpace};

use super::{
    routines::{Routine, Routines},
    scalar::MOST_UNROLLED,
    tiles::TILE_ROWS,
};

/// The most bytes in a block of `b`, which stays in the first cache while rows of `a` pass by.
pub const B_BYTES: usize = 32 << 10;
/// The most bytes of `a` that are packed at once.
pub const A_BYTES: usize = 16 << 10;
/// The longest packed row of `a`. It leaves room for enough rows to transpose in registers.
const A_ROW_BYTES: usize = A_BYTES / 16;
/// With no more rows than this, a copy of `b` would not be read often enough to pay.
const FEW_ROWS: usize = 2 * TILE_ROWS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Tiles,
    Dots,
    Shallow,
    Unrolled,
    OneByOne,
}

/// How one product is cut up.
#[derive(Clone, Copy, Debug)]
pub struct Blocking {
    pub method: Method,
    pub routine: Routine,
    /// The most columns in a block.
    pub columns: usize,
    /// The most terms in a block.
    pub depth: usize,
    /// Whether `a` is copied into dense rows first.
    pub packs_a: bool,
    /// Whether `b` is copied into what the routine reads fastest.
    pub packs_b: bool,
    /// For one product, in about the time of one multiplication of registers.
    pub cost: f32,
}

impl Blocking {
    /// The cheapest of the methods.
    pub fn best(routines: &Routines, space: &MatmulSpace, threads: usize) -> Self {
        let [m, n, k] = extents(space);
        let one_by_one = Self::whole(space, Method::OneByOne, routines.one_by_one, m * n * (2.0 * k + 6.0));
        if space.depth.extent == 0 || space.elements() == 0 {
            return one_by_one;
        }
        let blocked = [Self::tiles(routines, space, threads), Self::dots(routines, space)];
        let others = [Self::shallow(routines, space), Self::unrolled(routines, space)]
            .into_iter()
            .flatten()
            .chain(blocked);
        others.fold(one_by_one, |best, other| if other.cost < best.cost { other } else { best })
    }

    /// A single block, read in place.
    fn whole(space: &MatmulSpace, method: Method, routine: Routine, cost: f32) -> Self {
        let (columns, depth) = (space.columns.extent.max(1), space.depth.extent.max(1));
        Self { method, routine, columns, depth, packs_a: false, packs_b: false, cost }
    }

    fn unrolled(routines: &Routines, space: &MatmulSpace) -> Option<Self> {
        let ([m, n, k], columns, depth) = (extents(space), space.columns.extent, space.depth.extent);
        let unrolled_for = routines.unrolled_for?;
        (columns.max(depth) <= MOST_UNROLLED).then(|| {
            Self::whole(space, Method::Unrolled, unrolled_for(depth, columns), (m + 1.0) * n * (k + 0.5))
        })
    }

    fn shallow(routines: &Routines, space: &MatmulSpace) -> Option<Self> {
        let (MatmulSpace { columns, depth, .. }, [m, _, k]) = (space, extents(space));
        let routine = *routines.shallow?.get(depth.extent - 1)?;
        let is_dense = is_dense(depth, 0) && is_dense(columns, 1) && is_dense(columns, 2);
        let cost = (m + 1.0) * (k + 2.0 * routines.spread as f32);
        (is_dense && columns.extent <= routines.lanes)
            .then(|| Self::whole(space, Method::Shallow, routine, cost))
    }

    fn tiles(routines: &Routines, space: &MatmulSpace, threads: usize) -> Self {
        let (&Routines { size, lanes, group, spread, masks, .. }, MatmulSpace { rows, columns, depth, .. }) =
            (routines, space);
        let span = |operand: usize| depth.strides[operand].unsigned_abs().saturating_mul(depth.extent * size);
        let readable = is_dense(columns, 1) && (masks || columns.extent.is_multiple_of(lanes));
        let packs_b = !readable || (rows.extent > FEW_ROWS && span(1) > B_BYTES);
        let packs_a = !is_dense(depth, 0)
            && rows.extent.saturating_mul(depth.extent) > 256
            && (group > 1 || span(0) > A_BYTES);

        // A packed block is narrow and deep. One that is read in place has long rows, which memory delivers faster.
        let panel = 64.min(256 / size);
        let widest = if rows.extent > FEW_ROWS || !is_dense(columns, 1) {
            (B_BYTES / size / depth.extent / panel).max(1) * panel
        } else {
            let a_thread =
                if space.matrices() < threads { columns.extent.div_ceil(threads) } else { columns.extent };
            a_thread.next_multiple_of(panel).min(2048 / size)
        };
        let block_columns = widest.min(columns.extent);
        let deepest = B_BYTES / size / block_columns.next_multiple_of(lanes);
        let block_depth =
            even_part(depth.extent, if packs_a { deepest.min(A_ROW_BYTES / size) } else { deepest });

        let ([m, n, k], registers) = (extents(space), columns.extent.div_ceil(lanes) as f32);
        let terms_at_once = if packs_a || is_dense(depth, 0) { group } else { 1 };
        let steps = (depth.extent / terms_at_once + depth.extent % terms_at_once) as f32;
        let ragged = if masks { 0 } else { columns.extent % lanes };
        let scattered = if is_dense(columns, 2) { ragged as f32 } else { n };
        let deliveries = (k / block_depth as f32).ceil() * (6.0 * registers + 3.0 * scattered);
        // A row alone shares its loads with no other, and two or three take as long as a whole tile.
        let row_count = m + [0.0, 1.0, 2.0, 1.0][rows.extent % TILE_ROWS];
        let mut cost = row_count * registers * spread as f32 * steps + m * deliveries + 30.0;
        if packs_a {
            cost += packing_cost(size, 0, rows, depth) * (n / block_columns as f32).ceil();
        }
        if packs_b {
            cost += packing_cost(size, 1, depth, columns);
        }
        Self {
            method: Method::Tiles,
            routine: routines.tiles,
            columns: block_columns,
            depth: block_depth,
            packs_a,
            packs_b,
            cost,
        }
    }

    fn dots(routines: &Routines, space: &MatmulSpace) -> Self {
        let (&Routines { size, lanes, group, spread, masks, .. }, MatmulSpace { rows, columns, depth, .. }) =
            (routines, space);
        let (packs_a, packs_b) = (!is_dense(depth, 0), !is_dense(depth, 1));
        let block_columns = columns.extent.min(16);
        let deepest = if packs_a { A_ROW_BYTES } else { B_BYTES / block_columns.next_power_of_two() } / size;
        let block_depth = deepest.min(depth.extent);

        let [m, n, k] = extents(space);
        let steps = depth.extent.div_ceil(lanes) as f32 * (spread / group) as f32;
        let ragged = if masks || depth.extent.is_multiple_of(lanes) { 0.0 } else { 40.0 };
        let row_count = m + (rows.extent % TILE_ROWS) as f32;
        let mut cost =
            n * (1.5 * row_count * steps + m * (10.0 * (k / block_depth as f32).ceil() + ragged)) + 10.0;
        if packs_a {
            cost += packing_cost(size, 0, rows, depth) * (n / block_columns as f32).ceil();
        }
        if packs_b {
            cost += packing_cost(size, 1, columns, depth);
        }
        Self {
            method: Method::Dots,
            routine: routines.dots,
            columns: block_columns,
            depth: block_depth,
            packs_a,
            packs_b,
            cost,
        }
    }
}

impl fmt::Display for Blocking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let method = match self.method {
            Method::Tiles => "register tiles",
            Method::Dots => "dot products",
            Method::Shallow => return f.write_str("a tiny operand, held in registers"),
            Method::Unrolled => return f.write_str("a tiny operand, in unrolled scalar code"),
            Method::OneByOne => return f.write_str("one element at a time"),
        };
        let packed = ["neither operand", "one operand", "both operands"];
        let packed = packed[usize::from(self.packs_a) + usize::from(self.packs_b)];
        write!(f, "{method}, in blocks {} deep and {} wide, with {packed} packed", self.depth, self.columns)
    }
}

fn extents(space: &MatmulSpace) -> [f32; 3] {
    [space.rows, space.columns, space.depth].map(|axis| axis.extent as f32)
}

fn is_dense(axis: &MatmulAxis, operand: usize) -> bool {
    axis.extent == 1 || axis.strides[operand] == 1
}

/// The size of the fewest like parts of `extent`, in whole groups of terms and no more than `most`.
fn even_part(extent: usize, most: usize) -> usize {
    if extent <= most { extent } else { extent.div_ceil(extent.div_ceil(most / 4 * 4)).next_multiple_of(4) }
}

/// The cost of copying an operand so that it is dense along `across`.
fn packing_cost(size: usize, operand: usize, down: &MatmulAxis, across: &MatmulAxis) -> f32 {
    let fills_squares = down.extent.min(across.extent) * size >= 16;
    let each = match (is_dense(across, operand), is_dense(down, operand) && fills_squares) {
        (true, _) => size as f32 / 8.0,
        (_, true) => size as f32 / 3.0,
        _ => 3.0,
    };
    100.0 + down.extent as f32 * (4.0 + across.extent as f32 * each)
}
