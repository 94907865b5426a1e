use skudo_ops::gpu::{BLOCK_THREADS, Schedule};
use skudo_sku::{
    Result, SkuIndex,
    backend::{Address, Kernel, Launch},
};

use super::{Argument, Function, Stream, queue::Queue};
use crate::Archive;

pub struct StreamKernel<S> {
    pub queue: Queue<S>,
    pub function: Function,
    pub schedule: Schedule,
    pub archive: Archive,
    pub sku: SkuIndex,
}

impl<S: Stream> Kernel for StreamKernel<S> {
    unsafe fn launch(&self, launch: &Launch) -> Result<()> {
        let bytes = |address: Address| address.base.addr().wrapping_add(address.offset);
        self.schedule.dispatch(launch, bytes, |dispatch| {
            let mut argument =
                Argument { buffers: dispatch.buffers.map(|start| start as u64), params: dispatch.params };
            // SAFETY: the caller's promise covers what the kernel touches, and frees are ordered after it.
            self.queue.call("launch a kernel", |stream| unsafe {
                stream.launch(self.function, dispatch.blocks, &mut argument)
            })
        })
    }

    fn loop_shape(&self) -> String {
        format!("{}; blocks of {BLOCK_THREADS} threads", self.schedule.shape())
    }

    fn source(&self) -> String {
        self.archive.source(self.sku, self.schedule.shape())
    }
}
