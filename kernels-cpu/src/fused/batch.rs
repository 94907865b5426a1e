use skudo_sku::{
    Result,
    backend::{BatchKernel, Launch},
    fallible,
};

use super::region::{Region, Shared};
use crate::{loops::share_row, simd::finish_streaming};

/// Starting on a member takes about as long as this many results.
const LEAD_IN: usize = 512;

/// A flat region, whose members are laid end to end and shared out as one row.
pub struct Batch(pub Region);

impl BatchKernel for Batch {
    unsafe fn launch(&self, members: &[Launch<'_>]) -> Result<()> {
        // Every member starts at a multiple of the lead-in, so threads part on whole cache lines.
        let (mut starts, mut total) = (fallible::with_capacity(members.len())?, 0usize);
        for member in members {
            starts.push(total + LEAD_IN);
            total += LEAD_IN + member.len.next_multiple_of(LEAD_IN);
        }
        let (Self(region), shared) = (self, Shared::new(members));
        let threads = if members.iter().any(|member| member.serial) { 1 } else { region.threads };
        let stream = region.streams(members.iter().map(|member| member.len).sum());
        share_row(total, total.saturating_mul(region.steps.effort), threads, &|claim| {
            let first = starts.partition_point(|&start| start <= claim.start).saturating_sub(1);
            for (index, &start) in
                starts.iter().enumerate().skip(first).take_while(|(_, start)| **start < claim.end)
            {
                let member = shared.get(index);
                let columns = claim.start.saturating_sub(start)..member.len.min(claim.end - start);
                if !columns.is_empty() {
                    // SAFETY: the caller's promise, and claims are disjoint.
                    unsafe { region.run_columns(member, columns, stream) };
                }
            }
            if stream {
                finish_streaming();
            }
        });
        Ok(())
    }
}
