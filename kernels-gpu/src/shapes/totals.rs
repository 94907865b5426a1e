//! A thread's running results of a reduction, and how threads combine theirs through shared memory.
//!
//! A maximum or minimum of floats is held as an integer *key* that is greatest for the winner, NaNs and the zeros' signs
//! included. A term then takes three instructions instead of about ten.

use skudo_graph::{
    Combine, Reduction,
    program::{
        Binary, Buffer, Expr, Location, Statement, Type, Unary, ValueId, builder,
        lanes::RecordedMask,
        values::{cast, dtype_of, select},
    },
};
use skudo_sku::DType;

use super::{
    BLOCK_THREADS, CHUNK_BYTES, Dialect,
    access::{Held, assign},
    params::{Index, index},
};

/// Threads exchange a chunk each at a time.
pub const SHARED_BYTES: usize = BLOCK_THREADS * CHUNK_BYTES;

pub struct Totals {
    held: Held,
    pub reduction: Reduction,
    /// What is done with the held values.
    combined: Reduction,
    dialect: Dialect,
}

impl Totals {
    /// This many, of no terms yet.
    pub fn new(reduction: Reduction, count: usize, dialect: Dialect) -> Self {
        let has_keys = reduction.dtype.is_float() && matches!(reduction.combine, Combine::Max | Combine::Min);
        let keys = if reduction.dtype.size() == 4 { DType::I32 } else { DType::I64 };
        let combined = if has_keys { Reduction { combine: Combine::Max, dtype: keys } } else { reduction };
        let identity = builder::number(combined.dtype, Expr::Constant(combined.identity()));
        Self { held: (0..count).map(|_| builder::declare(identity)).collect(), reduction, combined, dialect }
    }

    pub fn combine(&self, x: ValueId, y: ValueId) -> ValueId {
        let result =
            skudo_ops::combining_op(self.combined).record(&[x, y], self.dialect == Dialect::Portable)[0];
        cast(Unary::Bitcast, result, dtype_of(x))
    }

    /// They are keys, or else results.
    pub fn read(&self) -> Vec<ValueId> {
        self.held.iter().map(|&total| builder::number(self.combined.dtype, Expr::Read(total))).collect()
    }

    /// The reduction's result, from what [`read`](Self::read) gave.
    pub fn result(&self, total: ValueId) -> ValueId {
        if self.combined == self.reduction {
            return total;
        }
        let ordered = self.apply(Binary::Add, total, self.constant(self.nans()));
        cast(Unary::Bitcast, self.negated_for_minimum(self.reflected(ordered)), self.reduction.dtype)
    }

    /// Floats are put in order, and then moved down until -inf is the least key. So negative NaNs wrap round to the top.
    fn key(&self, term: ValueId) -> ValueId {
        if self.combined == self.reduction {
            return term;
        }
        let bits = self.negated_for_minimum(cast(Unary::Bitcast, term, self.combined.dtype));
        self.apply(Binary::Sub, self.reflected(bits), self.constant(self.nans()))
    }

    /// Flips the magnitude of what is negative, which turns a sign and magnitude into two's complement, and back.
    fn reflected(&self, bits: ValueId) -> ValueId {
        let signs = self.apply(Binary::Shr, bits, self.constant(u64::from(self.combined.dtype.bits()) - 1));
        self.apply(
            Binary::Xor,
            bits,
            self.apply(Binary::And, signs, self.constant(self.combined.identity() - 1)),
        )
    }

    fn negated_for_minimum(&self, bits: ValueId) -> ValueId {
        match self.reduction.combine {
            Combine::Min => self.apply(Binary::Xor, bits, self.constant(self.combined.identity())),
            _ => bits,
        }
    }

    /// How many NaNs have each sign.
    fn nans(&self) -> u64 {
        let digits =
            if self.reduction.dtype == DType::F32 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS };
        (1 << (digits - 1)) - 1
    }

    fn constant(&self, bits: u64) -> ValueId {
        builder::number(self.combined.dtype, Expr::Constant(bits))
    }

    fn apply(&self, op: Binary, x: ValueId, y: ValueId) -> ValueId {
        builder::number(self.combined.dtype, Expr::Binary(op, x, y))
    }

    pub fn write(&self, totals: Vec<ValueId>) {
        assign(&self.held, totals);
    }

    /// Adds a term to each, where it counts.
    pub fn add(&self, terms: impl Iterator<Item = (RecordedMask, ValueId)>) {
        let add = |(total, (counts, term)): (_, (RecordedMask, _))| {
            select(counts.0, self.combine(total, self.key(term)), total)
        };
        self.write(self.read().into_iter().zip(terms).map(add).collect());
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
        let (dtype, thread) = (self.combined.dtype, Index::define(Expr::Thread));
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
        let add = |(total, bits)| self.combine(total, cast(Unary::Bitcast, bits, dtype));
        self.write(self.read().into_iter().zip(others).map(add).collect());
    }
}
