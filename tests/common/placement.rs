//! Random shapes, and random ways for a tensor to lie in its buffer.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use skudo::DynLayout;

/// How one operand lies in its buffer, described for each axis of the result.
#[derive(Clone, Debug)]
pub struct Placement {
    /// Axes with smaller ranks lie further apart.
    pub order: Vec<u8>,
    pub broadcast: Vec<bool>,
    pub reversed: Vec<bool>,
    /// Unused steps after each axis, and between adjacent elements.
    pub gaps: Vec<usize>,
    /// Guard elements before and after.
    pub margin: usize,
}

/// A layout, the offset of its index 0, and the length of its buffer.
pub type View = (DynLayout, usize, usize);

impl Placement {
    pub fn plain(rank: usize) -> Self {
        let no = vec![false; rank];
        Self { order: vec![0; rank], broadcast: no.clone(), reversed: no, gaps: vec![0; rank + 1], margin: 3 }
    }

    pub fn view(&self, result: &[usize], may_broadcast: bool) -> View {
        let shrunk = |axis: usize| if may_broadcast && self.broadcast[axis] { 1 } else { result[axis] };
        let shape: Vec<_> = (0..result.len()).map(shrunk).collect();
        let mut axes: Vec<_> = (0..shape.len()).collect();
        axes.sort_by_key(|&axis| self.order[axis]);
        let (mut strides, mut offset, mut span) =
            (vec![0; shape.len()], self.margin, 1 + self.gaps[shape.len()]);
        for axis in axes.into_iter().rev() {
            strides[axis] = if self.reversed[axis] { -(span as isize) } else { span as isize };
            offset += usize::from(self.reversed[axis]) * span * shape[axis].saturating_sub(1);
            span *= shape[axis].max(1) + self.gaps[axis];
        }
        (DynLayout::new(&shape, &strides).unwrap(), offset, span + 2 * self.margin)
    }
}

pub fn config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(0), failure_persistence: None, ..Config::default() }
}

/// A result's shape, and a placement for each of `N` tensors.
pub fn placed_shape<const N: usize>() -> impl Strategy<Value = (Vec<usize>, [Placement; N])> {
    shape().prop_flat_map(|shape| (Just(shape.clone()), prop::array::uniform(placement(shape.len()))))
}

pub fn placement(rank: usize) -> impl Strategy<Value = Placement> {
    let each = |chance| prop::collection::vec(prop::bool::weighted(chance), rank);
    let order = prop_oneof![Just(vec![0; rank]), prop::collection::vec(any::<u8>(), rank)];
    let gaps = prop::collection::vec(prop_oneof![8 => Just(0), 1 => 1..3usize], rank + 1);
    (order, each(0.25), each(0.12), gaps, 0..70usize).prop_map(
        |(order, broadcast, reversed, gaps, margin)| Placement { order, broadcast, reversed, gaps, margin },
    )
}

pub fn shape() -> impl Strategy<Value = Vec<usize>> {
    use prop::collection::vec;
    prop_oneof![
        1 => vec(0..4usize, 0..=8),
        2 => vec(1..4usize, 0..=8),
        1 => vec(1..40_000usize, 1),
        3 => vec(1..300usize, 2),
        2 => vec(1..40usize, 3),
        2 => (1..3000usize, 1..20usize, any::<bool>()).prop_map(|(a, b, tall)| if tall { vec![a, b] } else { vec![b, a] }),
    ]
}

/// Where a view keeps its part of the result with this row-major index.
pub fn place((layout, offset, _): &View, result: &[usize], mut index: usize) -> usize {
    let mut place = *offset as isize;
    for ((extent, stride), whole) in layout.axes().iter().rev().zip(result.iter().rev()) {
        place += (index % whole % extent) as isize * stride;
        index /= whole;
    }
    place as usize
}
