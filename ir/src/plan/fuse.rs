//! Cuts a flow into the runs of nodes that launch together.

use std::ops::Range;

use super::flow::{Flow, ValueIndex};

/// A region works out a broadcast intermediate again for each result. Past this many extra elements, that costs
/// more than the launch which it saves.
const MOST_REPEATED_ELEMENTS: usize = 1 << 14;

/// What one launch may hold.
#[derive(Clone, Copy)]
pub struct Room {
    pub nodes: usize,
    pub tensors: usize,
}

/// The nodes of one launch, and the values that it moves through memory.
pub struct Group {
    pub nodes: Range<usize>,
    pub reads: Vec<ValueIndex>,
    /// These have one shape.
    pub writes: Vec<ValueIndex>,
}

impl Group {
    /// The longest run from `start` that one region can carry, or else that node alone.
    pub fn longest(flow: &Flow<'_>, start: usize, room: Room) -> Self {
        let nodes = start..longest_end(flow, start, room);
        let mut traffic = Traffic::default();
        nodes.clone().for_each(|node| traffic.add(flow, node));
        Self { nodes, reads: traffic.reads, writes: traffic.needed }
    }

    pub fn tensors(&self) -> impl Iterator<Item = ValueIndex> {
        self.reads.iter().chain(&self.writes).copied()
    }
}

/// A run that cannot end at one node may yet end at a later one, once more of its results are used up. So this
/// looks on until no later end is possible.
fn longest_end(flow: &Flow<'_>, start: usize, room: Room) -> usize {
    let horizon = flow.nodes.len().min(start + room.nodes);
    let fits = |reads: usize, writes: &[ValueIndex]| {
        let same_shape = |pair: &[ValueIndex]| flow.values[pair[0]].layout == flow.values[pair[1]].layout;
        reads + writes.len() <= room.tensors && writes.windows(2).all(same_shape)
    };
    let (mut traffic, mut outlasting) = (Traffic::default(), Vec::new());
    let (mut end, mut unfused_elements) = (start + 1, 0usize);
    for node in (start..horizon).take_while(|&node| flow.nodes[node].op.is_elementwise()) {
        let out = flow.nodes[node].out;
        traffic.add(flow, node);
        outlasting.extend((flow.values[out].needed_until > horizon).then_some(out));
        if !fits(traffic.reads.len(), &outlasting) {
            break;
        }
        let len = flow.values[out].len;
        unfused_elements = unfused_elements.saturating_add(len);
        let repeated = len.saturating_mul(node + 1 - start).saturating_sub(unfused_elements);
        if repeated <= MOST_REPEATED_ELEMENTS && fits(traffic.reads.len(), &traffic.needed) {
            end = node + 1;
        }
    }
    end
}

/// What a run of nodes would read and write, if it ended here.
#[derive(Default)]
struct Traffic {
    reads: Vec<ValueIndex>,
    /// Its results that something later reads.
    needed: Vec<ValueIndex>,
}

impl Traffic {
    fn add(&mut self, flow: &Flow<'_>, node: usize) {
        for value in flow.nodes[node].reads() {
            if !self.needed.contains(&value) && !self.reads.contains(&value) {
                self.reads.push(value);
            }
        }
        self.needed.retain(|&value| flow.values[value].needed_until > node + 1);
        self.needed.push(flow.nodes[node].out);
    }
}
