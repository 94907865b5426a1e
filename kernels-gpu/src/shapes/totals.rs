//! A thread's running results of a reduction, and how threads combine theirs through shared memory.

use skudo_graph::{
    Reduction,
    program::{
        Buffer, Expr, Location, Statement, Type, Unary, ValueId, builder,
        values::{cast, dtype_of},
    },
};

use super::{
    BLOCK_THREADS, CHUNK_BYTES, Dialect,
    access::{Held, assign},
    params::{Index, index},
};

/// Threads exchange a chunk each at a time.
pub const SHARED_BYTES: usize = BLOCK_THREADS * CHUNK_BYTES;

pub struct Totals {
    held: Held,
    reduction: Reduction,
    dialect: Dialect,
}

impl Totals {
    /// This many, of no terms yet.
    pub fn new(reduction: Reduction, count: usize, dialect: Dialect) -> Self {
        let mut totals = Self { held: Vec::new(), reduction, dialect };
        totals.held = (0..count).map(|_| builder::declare(totals.identity())).collect();
        totals
    }

    pub fn identity(&self) -> ValueId {
        builder::number(self.reduction.dtype, Expr::Constant(self.reduction.identity()))
    }

    pub fn combine(&self, x: ValueId, y: ValueId) -> ValueId {
        let result =
            skudo_ops::combining_op(self.reduction).record(&[x, y], self.dialect == Dialect::Portable)[0];
        cast(Unary::Bitcast, result, dtype_of(x))
    }

    pub fn read(&self) -> Vec<ValueId> {
        self.held.iter().map(|&total| builder::number(self.reduction.dtype, Expr::Read(total))).collect()
    }

    pub fn write(&self, totals: Vec<ValueId>) {
        assign(&self.held, totals);
    }

    pub fn add(&self, terms: Vec<ValueId>) {
        self.write(
            self.read().into_iter().zip(terms).map(|(total, term)| self.combine(total, term)).collect(),
        );
    }

    /// Folds them in halves, into the first.
    pub fn fold(&self) {
        let mut totals = self.read();
        while totals.len() > 1 {
            let high = totals.split_off(totals.len() / 2);
            totals = totals.into_iter().zip(high).map(|(low, high)| self.combine(low, high)).collect();
        }
        self.write(totals);
    }

    /// The first alone.
    pub fn first(mut self) -> Self {
        self.held.truncate(1);
        self
    }

    /// Adds the results of the thread whose number differs in this bit, as in a butterfly. Both end with the same.
    pub fn exchange(&self, bit: Index) {
        let (dtype, thread) = (self.reduction.dtype, Index::define(Expr::Thread));
        let at_once = (CHUNK_BYTES / dtype.size()).min(self.held.len());
        let place = |thread: Index| Location {
            buffer: Buffer::Shared,
            index: (thread * index(at_once)).0,
            size: dtype.size(),
        };
        let mut others = Vec::new();
        for totals in self.read().chunks(at_once) {
            let bits = totals.iter().map(|&total| cast(Unary::Bitcast, total, dtype.bits_type()));
            builder::push(Statement::Store(place(thread), bits.collect()));
            builder::push(Statement::Barrier);
            others.extend(builder::load(Type::Number(dtype.bits_type()), place(thread ^ bit), at_once));
            builder::push(Statement::Barrier);
        }
        self.add(others.into_iter().map(|bits| cast(Unary::Bitcast, bits, dtype)).collect());
    }
}
