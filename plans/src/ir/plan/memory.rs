//! Gives a home to each value that passes through memory.
//!
//! An elementwise launch writes over an operand that nothing needs afterwards, so a chain of values shares one
//! *lease*. A lease that ends in an output lives in the caller's tensor throughout. The others take turns in scratch
//! buffers.

use std::ops::RangeInclusive;

use super::{
    flow::{Flow, ValueIndex},
    kernels::Loaded,
};
use crate::ir::error::Site;

/// Homes are numbered: the inputs, then the outputs, then the scratch buffers.
pub struct Homes {
    leases: Vec<Lease>,
    /// Each value's lease. A fused intermediate has none.
    tenants: Vec<Option<usize>>,
    pub scratch: Vec<Scratch>,
}

#[derive(Clone, Copy)]
pub struct Scratch {
    pub bytes: usize,
    /// The operation that needs all of them.
    pub site: Site,
}

struct Lease {
    /// The first launch that touches it, and the last.
    launches: RangeInclusive<usize>,
    /// Its first value's size and writer.
    needs: Scratch,
    home: Option<usize>,
}

impl Homes {
    pub fn assign(flow: &Flow<'_>, launches: &[Loaded]) -> Self {
        let mut homes =
            Self { leases: Vec::new(), tenants: vec![None; flow.values.len()], scratch: Vec::new() };
        for (home, input) in flow.inputs.iter().enumerate() {
            if let Some(input) = input {
                let needs = Scratch { bytes: 0, site: input.site };
                homes.open(input.value, Lease { launches: 0..=0, needs, home: Some(home) });
            }
        }
        for (launch, loaded) in launches.iter().enumerate() {
            homes.lease_results(flow, launch, loaded);
        }
        for (home, output) in (flow.inputs.len()..).zip(&flow.outputs) {
            let lease = homes.lease(output.value);
            homes.leases[lease].home = Some(home);
        }
        homes.share_scratch(flow.inputs.len() + flow.outputs.len(), launches.len());
        homes
    }

    pub fn of(&self, value: ValueIndex) -> usize {
        self.leases[self.lease(value)].home.expect("every lease has been given a home")
    }

    /// The first and the last launch that touch the home of an input or an output.
    pub fn launches(&self, value: ValueIndex) -> RangeInclusive<usize> {
        self.leases[self.lease(value)].launches.clone()
    }

    fn lease(&self, value: ValueIndex) -> usize {
        self.tenants[value].expect("a value that leaves its group is stored")
    }

    fn open(&mut self, value: ValueIndex, lease: Lease) {
        self.tenants[value] = Some(self.leases.len());
        self.leases.push(lease);
    }

    fn lease_results(&mut self, flow: &Flow<'_>, launch: usize, Loaded { group, .. }: &Loaded) {
        let nodes = &flow.nodes[group.nodes.clone()];
        let mut spent = Vec::new();
        for &read in &group.reads {
            let lease = self.lease(read);
            let Lease { launches, home, .. } = &mut self.leases[lease];
            *launches = *launches.start()..=launch;
            // So far only the inputs have homes, and those are the caller's to keep.
            let is_spent = home.is_none() && flow.values[read].needed_until <= group.nodes.end;
            spent.extend((is_spent && nodes[0].op.is_elementwise()).then_some(read));
        }
        // An operand that broadcasts to as many elements as it has takes the very steps of the result.
        let footprint = |value: ValueIndex| (flow.values[value].len, flow.values[value].dtype.size());
        for node in nodes.iter().filter(|node| group.writes.contains(&node.out)) {
            match spent.iter().position(|&read| footprint(read) == footprint(node.out)) {
                Some(read) => self.tenants[node.out] = self.tenants[spent.swap_remove(read)],
                None => {
                    let needs = Scratch { bytes: flow.values[node.out].bytes(), site: node.site };
                    self.open(node.out, Lease { launches: launch..=launch, needs, home: None });
                }
            }
        }
    }

    /// Leases share a buffer only within a factor of two in size, so that a small one never ties up a large buffer.
    fn share_scratch(&mut self, first_home: usize, launches: usize) {
        let class = |bytes: usize| bytes.next_power_of_two().ilog2() as usize;
        let mut free = vec![Vec::new(); usize::BITS as usize];
        let (mut freed_by, mut finished) = (vec![Vec::new(); launches], 0);
        for lease in self.leases.iter_mut().filter(|lease| lease.home.is_none()) {
            let start = *lease.launches.start();
            for &buffer in freed_by[finished..start].iter().flatten() {
                let Scratch { bytes, .. } = self.scratch[buffer];
                free[class(bytes)].push(buffer);
            }
            finished = start;
            let buffer = free[class(lease.needs.bytes)].pop().unwrap_or_else(|| {
                self.scratch.push(lease.needs);
                self.scratch.len() - 1
            });
            if self.scratch[buffer].bytes < lease.needs.bytes {
                self.scratch[buffer] = lease.needs;
            }
            freed_by[*lease.launches.end()].push(buffer);
            lease.home = Some(first_home + buffer);
        }
    }
}
