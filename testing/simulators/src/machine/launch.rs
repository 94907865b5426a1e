//! Kernels, and the shapes that they are launched in.

use std::sync::Arc;

use super::{Handle, Kind, Memory, Result};

pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_THREADS: u32 = 1024;
pub const MAX_SHARED_BYTES: u32 = 48 << 10;

/// Code that a device can run.
pub trait Kernel: Send + Sync {
    fn name(&self) -> &str;
    fn parameter_sizes(&self) -> Vec<usize>;
    fn max_threads(&self) -> u32;
    /// Runs the launch's blocks, and returns how many 128-bit global accesses their threads made.
    fn run(&self, launch: &Launch, device: usize, memory: &mut Memory) -> Result<u64>;
}

#[derive(Clone)]
pub struct Launch {
    pub module: Handle,
    pub kernel: Arc<dyn Kernel>,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub arguments: Vec<Vec<u8>>,
    /// Unless 0, only this many blocks run at each end of the grid.
    pub edge_blocks: u32,
}

impl Launch {
    pub fn check(&self) -> Result {
        for (what, shape, limits) in [("grid", self.grid, MAX_GRID), ("block", self.block, MAX_BLOCK)] {
            if shape.iter().zip(limits).any(|(&size, limit)| size == 0 || size > limit) {
                return Err(
                    Kind::InvalidValue.because(format!("{what} {shape:?} is empty or past {limits:?}"))
                );
            }
        }
        let (threads, limit) = (self.threads(), self.kernel.max_threads().min(MAX_THREADS));
        if threads > limit {
            return Err(Kind::InvalidValue.because(format!("{threads} threads a block, but {limit} at most")));
        }
        Ok(())
    }

    pub fn threads(&self) -> u32 {
        self.block.iter().product()
    }

    /// The coordinates of the blocks to run.
    pub fn blocks(&self) -> impl Iterator<Item = [u32; 3]> {
        let count: u64 = self.grid.map(u64::from).iter().product();
        let head = if self.edge_blocks == 0 { count } else { count.min(self.edge_blocks.into()) };
        (0..head).chain(head.max(count - head)..count).map(|index| coordinates(index, self.grid))
    }
}

pub fn check_shared_bytes(bytes: u32) -> Result {
    if bytes > MAX_SHARED_BYTES {
        return Err(Kind::InvalidValue.because(format!("{bytes} bytes of shared memory are too many")));
    }
    Ok(())
}

/// Where the element at `index` lies in `shape`, with x varying fastest.
pub fn coordinates(index: u64, shape: [u32; 3]) -> [u32; 3] {
    let [width, height, _] = shape.map(u64::from);
    if index < width {
        return [index as u32, 0, 0];
    }
    [index % width, index / width % height, index / width / height].map(|it| it as u32)
}
