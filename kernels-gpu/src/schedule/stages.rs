use skudo_graph::sequence::{Route, Stage};
use skudo_sku::{Axis, Error, Result};

use super::{Schedule, work::LAUNCH_LIMIT};
use crate::{Origin, shapes::BLOCK_THREADS};

/// Only an enormous sum needs more.
const MOST_STAGES: usize = 1 << 14;

/// The launches of a reduction or a matrix product, in order.
#[derive(Default)]
pub struct Stages {
    /// Each one's kernel and schedule.
    pub stages: Vec<Stage<(Origin, Schedule)>>,
    /// The workspace that they need.
    pub workspace_bytes: usize,
}

/// How far one launch can go.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    /// The most bytes that it may span in one operand.
    pub bytes: usize,
    /// The most blocks.
    pub blocks: usize,
}

impl Reach {
    /// Of a driver that has pointers. AMD's counts a launch's threads in 32 bits.
    pub const NATIVE: Self = Self { bytes: usize::MAX, blocks: LAUNCH_LIMIT / BLOCK_THREADS };

    /// How many elements of this size a sum's terms may span. As much again is left for the other axes.
    pub(super) fn room(self, size: usize) -> usize {
        (self.bytes / size).min(LAUNCH_LIMIT) / 2
    }

    /// Whether operands of these sizes each have room along some axes.
    pub(super) fn spans(self, axes: &[Axis], sizes: &[usize]) -> bool {
        let span = |operand: usize| {
            axes.iter().map(move |axis| axis.strides[operand].unsigned_abs() * (axis.extent - 1))
        };
        sizes.iter().enumerate().all(|(operand, &size)| span(operand).sum::<usize>() < self.room(size))
    }
}

impl Stages {
    pub(super) fn push(&mut self, origin: Origin, schedule: Schedule, routes: Vec<Route>) {
        self.stages.push(Stage { len: schedule.elements(), kernel: (origin, schedule), routes });
    }

    /// The first term of each launch.
    pub(super) fn starts(terms: usize, at_once: usize) -> Result<impl Iterator<Item = usize>> {
        if terms.div_ceil(at_once) > MOST_STAGES {
            return Err(Error::TooDeep { depth: terms, limit: at_once.saturating_mul(MOST_STAGES) });
        }
        Ok((0..terms.max(1)).step_by(at_once))
    }

    /// Makes each stage's kernel.
    pub fn load<K>(self, load: impl Fn(Origin, Schedule) -> Result<K>) -> Result<Vec<Stage<K>>> {
        let load = |Stage { kernel: (origin, schedule), routes, len }| {
            Ok(Stage { kernel: load(origin, schedule)?, routes, len })
        };
        self.stages.into_iter().map(load).collect()
    }
}
