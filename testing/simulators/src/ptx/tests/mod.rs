//! Small kernels with known answers.

mod control_flow;
mod faults;
mod instructions;

use std::sync::Arc;

use super::parse;
use crate::machine::{Kernel, Kind, Launch, Memory, Result};

/// A kernel around `body`. `%buffer` is its one argument, `%index` is the thread's index in the grid,
/// and `%mine` is the address of the thread's own 8 bytes.
fn kernel(body: &str) -> String {
    format!(
        ".version 7.8
        .target sm_90
        .address_size 64
        .visible .entry test(.param .align 8 .b8 params[8]) .maxntid 256, 1, 1 {{
            .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<4>, %index; .reg .b64 %d<4>, %buffer, %mine;
            .shared .align 16 .b8 tile[256]; /* A word for each of 64 threads. */
            ld.param.u64 %mine, [params+0];
            cvta.to.global.u64 %buffer, %mine;
            mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %index, %tid.x;
            mad.lo.u32 %index, %r0, %r1, %index;
            mad.wide.u32 %mine, %index, 8, %buffer; // The body follows.
            {body}
        }}"
    )
}

/// Each thread's 8 bytes, which start as 0, and the count of vector accesses.
fn run(body: &str, blocks: u32, threads: u32) -> Result<(Vec<u64>, u64)> {
    let kernel = Arc::new(parse(&kernel(body), 90)?);
    let (mut memory, len) = (Memory::default(), (blocks * threads * 8) as usize);
    let buffer = memory.reserve(0, len, false)?;
    memory.commit(buffer)?;
    memory.bytes(0, buffer, len)?.fill(0);
    let (grid, block, arguments) = ([blocks, 1, 1], [threads, 1, 1], vec![buffer.to_le_bytes().into()]);
    let launch = Launch { module: 0, kernel: kernel.clone(), grid, block, arguments, edge_blocks: 0 };
    let vector_accesses = kernel.run(&launch, 0, &mut memory)?;
    let words = memory.bytes(0, buffer, len)?.as_chunks().0.iter().copied().map(u64::from_le_bytes);
    Ok((words.collect(), vector_accesses))
}

fn results(body: &str, blocks: u32, threads: u32) -> Vec<u64> {
    run(body, blocks, threads).unwrap().0
}

fn fault(body: &str) -> Option<Kind> {
    run(body, 1, 64).err().map(|fault| fault.kind)
}
