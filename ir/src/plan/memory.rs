//! Gives a home to each value that passes through memory.
//!
//! An elementwise launch writes over an operand that nothing needs afterwards, so a chain of values shares one
//! *lease*. A lease that ends in an output lives in the caller's tensor throughout. The others take turns in scratch
//! buffers.

use std::{cmp::Reverse, collections::BinaryHeap, iter::repeat_n, ops::RangeInclusive};

use skudo_sku::{Result, fallible::out_of_memory};

use super::{
    flow::{Flow, ValueIndex},
    kernels::Loaded,
};
use crate::{error::Site, growth};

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
    pub fn assign(flow: &Flow<'_>, launches: &[Loaded]) -> Result<Self> {
        let tenants = growth::collect(repeat_n(None, flow.values.len()))?;
        let mut homes = Self { leases: Vec::new(), tenants, scratch: Vec::new() };
        for (home, input) in flow.inputs.iter().enumerate() {
            if let Some(input) = input {
                let needs = Scratch { bytes: 0, site: input.site };
                homes.open(input.value, Lease { launches: 0..=0, needs, home: Some(home) })?;
            }
        }
        for (launch, loaded) in launches.iter().enumerate() {
            homes.lease_results(flow, launch, loaded)?;
        }
        for (home, output) in (flow.inputs.len()..).zip(&flow.outputs) {
            let lease = homes.lease(output.value);
            homes.leases[lease].home = Some(home);
        }
        homes.share_scratch(flow.inputs.len() + flow.outputs.len())?;
        Ok(homes)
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

    fn open(&mut self, value: ValueIndex, lease: Lease) -> Result<()> {
        self.tenants[value] = Some(self.leases.len());
        growth::push(&mut self.leases, lease)
    }

    fn lease_results(&mut self, flow: &Flow<'_>, launch: usize, Loaded { group, .. }: &Loaded) -> Result<()> {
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
                    self.open(node.out, Lease { launches: launch..=launch, needs, home: None })?;
                }
            }
        }
        Ok(())
    }

    /// Leases share a buffer only within a factor of two in size, so that a small one never ties up a large buffer.
    fn share_scratch(&mut self, first_home: usize) -> Result<()> {
        let class = |needs: Scratch| needs.bytes.next_power_of_two().ilog2() as usize;
        // Busy buffers are ordered by the last launch that touches them.
        let (mut free, mut busy) =
            (vec![Vec::new(); usize::BITS as usize], BinaryHeap::<Reverse<(usize, usize)>>::new());
        for lease in self.leases.iter_mut().filter(|lease| lease.home.is_none()) {
            while let Some(&Reverse((last, buffer))) = busy.peek()
                && last < *lease.launches.start()
            {
                busy.pop();
                growth::push(&mut free[class(self.scratch[buffer])], buffer)?;
            }
            let buffer = free[class(lease.needs)].pop().unwrap_or(self.scratch.len());
            if buffer == self.scratch.len() {
                growth::push(&mut self.scratch, lease.needs)?;
            }
            if self.scratch[buffer].bytes < lease.needs.bytes {
                self.scratch[buffer] = lease.needs;
            }
            busy.try_reserve(1).map_err(|_| out_of_memory::<[usize; 2]>(busy.len()))?;
            busy.push(Reverse((*lease.launches.end(), buffer)));
            lease.home = Some(first_home + buffer);
        }
        Ok(())
    }
}
