//! Buffers, ours or a host's, and copies between them and the host.

use std::{
    borrow::Cow,
    ops::Range,
    sync::{Arc, mpsc},
};

use skudo_graph::backend::Buffer;
use skudo_sku::{MemorySpace, Result, fallible};
use wgpu::BufferUsages;

use super::{Gpu, recording};

const WORD: usize = wgpu::COPY_BUFFER_ALIGNMENT as usize;
/// The most that one copy stages, so that a large tensor is not held twice.
const STAGED_BYTES: usize = 32 << 20;

/// A buffer that kernels can bind. A view's [`base`](skudo_graph::backend::Address::base) points to one.
#[derive(Debug)]
pub struct Memory {
    gpu: Arc<Gpu>,
    pub(super) buffer: wgpu::Buffer,
    /// Whether it is a host's, whose views Rust's borrows do not keep apart.
    pub(super) lent: bool,
    len: usize,
}

impl Memory {
    /// A host's buffer, up to its last whole word, once it is seen to be bindable on this device.
    pub fn lent(gpu: &Arc<Gpu>, buffer: &wgpu::Buffer) -> Result<Self> {
        const ACTION: &str = "view a buffer";
        require(gpu, ACTION, buffer, BufferUsages::STORAGE)?;
        let len = usize::try_from(buffer.size()).unwrap_or(usize::MAX) / WORD * WORD;
        if len > 0 {
            // Only wgpu knows whose a buffer is, and whether it is destroyed.
            let params = gpu.buffer(WORD, BufferUsages::UNIFORM)?;
            gpu.call(ACTION, || gpu.bind(&[(buffer.clone(), 0..WORD)], params.as_entire_buffer_binding()))?;
        }
        Ok(Self { gpu: gpu.clone(), buffer: buffer.clone(), lent: true, len })
    }

    /// What its views take for a pointer.
    pub fn base(&self) -> *mut u8 {
        std::ptr::from_ref(self).cast_mut().cast()
    }

    /// The space that it is in, and the bytes that views may reach.
    pub fn extent(&self) -> (MemorySpace, usize) {
        (self.gpu.space(), self.len)
    }

    /// Any range of bytes, once all submitted work is done.
    pub fn read_range(&self, Range { start, end }: Range<usize>) -> Result<Vec<u8>> {
        const ACTION: &str = "copy to the host";
        let gpu = &*self.gpu;
        recording::refuse_during(gpu, ACTION)?;
        require(gpu, ACTION, &self.buffer, BufferUsages::COPY_SRC)?;
        if start > end || end > self.len {
            let reason = format!("bytes {start}..{end} do not lie within the buffer's 0..{}", self.len);
            return Err(gpu.error(ACTION, reason));
        }
        let mut bytes = fallible::with_capacity(end - start)?;
        let (first, last) = (start / WORD * WORD, end.next_multiple_of(WORD));
        let command = (last - first).clamp(WORD, STAGED_BYTES);
        let staging = gpu.buffer(command, BufferUsages::MAP_READ | BufferUsages::COPY_DST)?;
        for from in (first..last).step_by(command) {
            let size = command.min(last - from) as u64;
            gpu.submit(ACTION, |encoder| {
                encoder.copy_buffer_to_buffer(&self.buffer, from as u64, &staging, 0, size)
            })?;
            let wanted = start.saturating_sub(from)..command.min(end - from);
            with_mapped(gpu, ACTION, &staging, |staged| bytes.extend_from_slice(&staged[wanted]))?;
        }
        Ok(bytes)
    }
}

/// Refuses a buffer that lacks a usage.
pub(super) fn require(
    gpu: &Gpu,
    action: &'static str,
    buffer: &wgpu::Buffer,
    usage: BufferUsages,
) -> Result<()> {
    match usage.difference(buffer.usage()).iter_names().next() {
        Some((name, _)) => {
            Err(gpu.error(action, format!("the buffer was made without BufferUsages::{name}")))
        }
        None => Ok(()),
    }
}

fn with_mapped(
    gpu: &Gpu,
    action: &'static str,
    buffer: &wgpu::Buffer,
    read: impl FnOnce(&[u8]),
) -> Result<()> {
    let failed = |error: &dyn std::error::Error| gpu.error(action, error.to_string());
    let (sender, receiver) = mpsc::channel();
    gpu.call(action, || {
        buffer.map_async(wgpu::MapMode::Read, .., move |outcome| drop(sender.send(outcome)))
    })?;
    gpu.wait(action)?;
    // Another thread's wait may be the one that runs the callback.
    receiver.recv().map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
    read(&buffer.get_mapped_range(..).map_err(|error| failed(&error))?);
    gpu.call(action, || buffer.unmap())
}

/// A tensor's memory. The `Arc` keeps its address valid while the tensor is moved or borrowed mutably.
pub struct Owned(Arc<Memory>);

impl Owned {
    pub fn zeroed(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        Ok(Self(Arc::new(Memory { gpu: gpu.clone(), buffer: gpu.buffer(len, usage)?, lent: false, len })))
    }
}

impl Buffer for Owned {
    fn base(&self) -> *mut u8 {
        self.0.base()
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        const ACTION: &str = "copy from the host";
        let Memory { gpu, buffer, .. } = &*self.0;
        recording::refuse_during(gpu, ACTION)?;
        for (number, part) in bytes.chunks(STAGED_BYTES).enumerate() {
            if number > 0 {
                gpu.wait(ACTION)?;
            }
            let (offset, (words, rest)) = (number * STAGED_BYTES, part.split_at(part.len() / WORD * WORD));
            gpu.submit(ACTION, |_| {
                gpu.queue.write_buffer(buffer, offset as u64, words);
                if !rest.is_empty() {
                    let mut last = [0; WORD];
                    last[..rest.len()].copy_from_slice(rest);
                    gpu.queue.write_buffer(buffer, (offset + words.len()) as u64, &last);
                }
            })?;
        }
        Ok(())
    }

    fn read(&self) -> Result<Cow<'_, [u8]>> {
        self.0.read_range(0..self.0.len).map(Cow::Owned)
    }
}
