//! [`LoopShape::Matmul`](super::LoopShape::Matmul): a block computes one square tile of a product. Step by step it copies a
//! *slab* of `a` and one of `b` into shared memory, and each thread adds their products to the 16 sums that it holds.
//!
//! The first two axes are the output's, and `a` moves along the second, `b` along the first. An input's two steps
//! are along that axis and along the depth.

use std::array;

use skudo_graph::{
    Graph,
    primitives::{Int, Lanes, Mask},
    program::{
        Binary, Buffer, Expr, Location, Statement, Type, Unary, ValueId, Variable, builder,
        lanes::RecordedMask,
        values::{cast, constant, select, unsigned},
    },
};
use skudo_sku::{DType, OUT};

use super::{
    BLOCK_THREADS, CHUNK_BYTES, Dialect,
    params::{Index, OperandFlag, has, index, location, param},
    walk,
};

/// Results along each side of a tile.
pub const SIDE: usize = 64;
pub const SHARED_BYTES: usize = 2 * SLAB_DEPTH_BYTES * PITCH;

/// Threads along each side of a tile.
const THREADS_A_SIDE: usize = BLOCK_THREADS.isqrt();
/// A thread's sums along each side. They are adjacent, so that one wide load reads their factors.
const SUMS_A_SIDE: usize = SIDE / THREADS_A_SIDE;
/// Numbers from one term's line in a slab to the next. The spare ones spread a column over the banks.
const PITCH: usize = SIDE + SUMS_A_SIDE;
/// Bytes that the terms of one result take in a slab.
const SLAB_DEPTH_BYTES: usize = 64;

type Sums = [[Variable; SUMS_A_SIDE]; SUMS_A_SIDE];

/// The most terms that one launch adds to a sum. A software adapter gives up on a much longer loop.
pub const fn most_depth(dialect: Dialect) -> usize {
    match dialect {
        Dialect::Native => 1 << 30,
        Dialect::Portable => 1 << 16,
    }
}

/// The axis that an input moves along.
pub const fn axis_of(input: usize) -> usize {
    1 - input
}

pub fn record(graph: &Graph, dialect: Dialect) {
    let (number, size) = (Index::define(Expr::Block), graph.inputs[0].size());
    let tile = Tile {
        elements: graph.tensors().map(DType::bits_type).collect(),
        wide: unsigned(size.max(4)),
        signs: [0, 1].map(|input| graph.inputs[input].is_signed_int()),
        group: if size == 1 { 4 } else { 1 },
        corners: walk::locate_all(number, OUT + 1),
        left: [0, 1].map(|axis| param!(extents[axis]) - walk::coordinate(number, axis) * index(SIDE)),
    };
    // A product of no terms has numbers for inputs.
    let depth = has(0, OperandFlag::Number).select(index(0), param!(trips));
    let own =
        split(Index::define(Expr::Thread), OUT, [THREADS_A_SIDE; 2]).map(|place| place * index(SUMS_A_SIDE));
    let sums: Sums = array::from_fn(|_| array::from_fn(|_| builder::declare(constant(0, tile.wide))));

    let done = builder::declare(index(0).0);
    builder::repeat(most_depth(dialect) / (tile.slab_depth() * tile.group), || {
        let first = Index::read(done);
        builder::push(Statement::BreakUnless(first.lt(depth).0));
        tile.fill_slabs(first, depth - first);
        builder::push(Statement::Barrier);
        builder::when(tile.holds(own).0, || tile.add_slabs(own, &sums));
        builder::push(Statement::Barrier);
        builder::assign(done, (first + index(tile.slab_depth() * tile.group)).0);
    });

    for (down, sums) in sums.iter().enumerate() {
        for (across, &sum) in sums.iter().enumerate() {
            let place = [own[0] + index(across), own[1] + index(down)];
            builder::when(tile.holds(place).0, || tile.store(place, sum));
        }
    }
}

/// One block's part of the work.
struct Tile {
    /// Each operand's bits.
    elements: Vec<DType>,
    /// Whether `a` and `b` are signed, which matters only if sums are wider than they are.
    signs: [bool; 2],
    /// Terms in one number of a slab. Bytes go four to a word.
    group: usize,
    /// What sums and slabs hold. A narrower element is its low bits.
    wide: DType,
    /// Where the tile starts in each buffer.
    corners: Vec<Index>,
    /// Results from the corner to the output's edge, along each axis.
    left: [Index; 2],
}

impl Tile {
    /// Past an edge, a thread reads the last element instead. A term there becomes 0, and a result is never stored.
    fn fill_slabs(&self, first_term: Index, terms_left: Index) {
        let mut loaded = Vec::new();
        for input in 0..OUT {
            for first in (0..SIDE * self.slab_depth()).step_by(BLOCK_THREADS) {
                let [line, term] =
                    split(Index::define(Expr::Thread) + index(first), input, [SIDE, self.slab_depth()]);
                let element = |part: usize| {
                    let term = term * index(self.group) + index(part);
                    let place = [
                        line.min(self.left[axis_of(input)] - index(1)),
                        first_term + term.min(terms_left - index(1)),
                    ];
                    let choice =
                        select(term.lt(terms_left).0, self.load(input, place), constant(0, self.wide));
                    if part == 0 {
                        choice
                    } else {
                        self.apply(Binary::Shl, choice, constant(8 * part as u32, self.wide))
                    }
                };
                let word = (1..self.group)
                    .fold(element(0), |word, part| self.apply(Binary::Or, word, element(part)));
                loaded.push((self.in_slab(input, line, term), word));
            }
        }
        // Every load has started before the first store waits for one.
        for (location, value) in loaded {
            builder::push(Statement::Store(location, vec![value]));
        }
    }

    fn add_slabs(&self, own: [Index; 2], sums: &Sums) {
        let mut totals = sums.map(|row| row.map(|sum| self.read(sum)));
        for term in 0..self.slab_depth() {
            let [a, b] = [0, 1].map(|input| {
                let at_once = CHUNK_BYTES / self.wide.size();
                let load = |first: usize| {
                    let line = own[axis_of(input)] + index(first);
                    builder::load(Type::Number(self.wide), self.in_slab(input, line, index(term)), at_once)
                };
                (0..SUMS_A_SIDE).step_by(at_once).flat_map(load).collect::<Vec<_>>()
            });
            for (totals, a) in totals.iter_mut().zip(a) {
                for (total, &b) in totals.iter_mut().zip(&b) {
                    *total = match self.group {
                        1 => self.apply(Binary::Add, *total, self.apply(Binary::Mul, a, b)),
                        _ => builder::number(self.wide, Expr::Dot4(self.signs, a, b, *total)),
                    };
                }
            }
        }
        for (&sum, &total) in sums.as_flattened().iter().zip(totals.as_flattened()) {
            builder::assign(sum, total);
        }
    }

    fn store(&self, place: [Index; 2], sum: Variable) {
        builder::when(has(OUT, OperandFlag::Accumulates).0, || {
            builder::push(Statement::Assign(
                sum,
                self.apply(Binary::Add, self.read(sum), self.load(OUT, place)),
            ));
        });
        let result = cast(Unary::Convert, self.read(sum), self.elements[OUT]);
        builder::push(Statement::Store(self.in_memory(OUT, place), vec![result]));
    }

    /// Whether a place in the tile is within the output.
    fn holds(&self, place: [Index; 2]) -> RecordedMask {
        place[0].lt(self.left[0]) & place[1].lt(self.left[1])
    }

    fn load(&self, operand: usize, place: [Index; 2]) -> ValueId {
        let element =
            builder::load(Type::Number(self.elements[operand]), self.in_memory(operand, place), 1)[0];
        cast(Unary::Convert, element, self.wide)
    }

    fn in_memory(&self, operand: usize, place: [Index; 2]) -> Location {
        let [first, second] = [0, 1].map(|side| place[side] * param!(operand => steps[side]));
        location(operand, self.corners[operand] + first + second, self.elements[operand].size())
    }

    fn in_slab(&self, input: usize, line: Index, term: Index) -> Location {
        let place = index(input * self.slab_depth() * PITCH) + term * index(PITCH) + line;
        Location { buffer: Buffer::Shared, index: place.0, size: self.wide.size() }
    }

    /// Numbers in a slab, along the depth.
    fn slab_depth(&self) -> usize {
        SLAB_DEPTH_BYTES / self.wide.size()
    }

    fn read(&self, sum: Variable) -> ValueId {
        builder::number(self.wide, Expr::Read(sum))
    }

    fn apply(&self, op: Binary, x: ValueId, y: ValueId) -> ValueId {
        builder::number(self.wide, Expr::Binary(op, x, y))
    }
}

/// A numbered place in a rectangle whose sides are powers of two. Numbers run along the operand's shorter step, so
/// that neighbouring threads touch neighbouring memory.
fn split(number: Index, operand: usize, [first, second]: [usize; 2]) -> [Index; 2] {
    let transposed = has(operand, OperandFlag::Transposed);
    [
        transposed.select(number >> second.ilog2(), number & index(first - 1)),
        transposed.select(number & index(second - 1), number >> first.ilog2()),
    ]
}
