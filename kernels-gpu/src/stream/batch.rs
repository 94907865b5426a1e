//! Many runs in one launch. Their arguments are too many for a kernel's, so they go through a table on the device,
//! which is copied again only when they change.

use std::sync::{Mutex, PoisonError};

use skudo_ops::gpu::{Dispatch, Schedule, Table};
use skudo_sku::{
    Result,
    backend::{BatchKernel, Buffer, Launch},
};

use super::{
    Stream, Transfer,
    buffer::DeviceBuffer,
    kernel::{LAUNCH, Ready, pointer},
};

/// A plan starts with room for this many members. More make a run allocate, once.
const USUAL_MEMBERS: usize = 1024;

pub struct StreamBatch<S: Stream> {
    ready: Ready<S>,
    member: Schedule,
    /// The lock keeps another thread's copy from landing between this one's copy and its launch.
    tables: Mutex<Tables<S>>,
}

struct Tables<S: Stream> {
    next: Table,
    /// What `device` holds, once the queued work is done.
    copied: Table,
    device: DeviceBuffer<S>,
    /// Whether a graph reads `device`, which then may not change.
    is_captured: bool,
    /// Earlier tables that graphs read.
    retired: Vec<DeviceBuffer<S>>,
}

impl<S: Stream> StreamBatch<S> {
    pub fn new(ready: Ready<S>, member: Schedule) -> Result<Self> {
        let device = DeviceBuffer::zeroed(&ready.tenant.queue, USUAL_MEMBERS * 8 * member.argument_words())?;
        let tables = Tables {
            next: Table::default(),
            copied: Table::default(),
            device,
            is_captured: false,
            retired: Vec::new(),
        };
        Ok(Self { ready, member, tables: Mutex::new(tables) })
    }

    fn copy(&self, tables: &mut Tables<S>) -> Result<()> {
        let (queue, bytes) = (&self.ready.tenant.queue, tables.next.bytes());
        if tables.is_captured || bytes.len() > tables.device.len() {
            let old = std::mem::replace(&mut tables.device, DeviceBuffer::zeroed(queue, 2 * bytes.len())?);
            tables.retired.extend(std::mem::take(&mut tables.is_captured).then_some(old));
        }
        tables.copied.clear();
        // SAFETY: both sides have that length. The host's is pageable, so the driver has read it when this returns.
        queue.call(LAUNCH, |stream| unsafe {
            stream.transfer(Transfer::From(bytes.as_ptr()), tables.device.base().addr(), bytes.len())
        })?;
        std::mem::swap(&mut tables.next, &mut tables.copied);
        Ok(())
    }
}

impl<S: Stream> BatchKernel for StreamBatch<S> {
    unsafe fn launch(&self, members: &[Launch<'_>]) -> Result<()> {
        let (tables, queue) =
            (&mut *self.tables.lock().unwrap_or_else(PoisonError::into_inner), &self.ready.tenant.queue);
        tables.next.clear();
        for member in members {
            self.member.dispatch(member, pointer, |dispatch| {
                tables.next.push(&dispatch);
                Ok(())
            })?;
        }
        let is_new = tables.next != tables.copied;
        let capturing =
            queue.call(LAUNCH, |stream| match (stream.is_capturing()?, tables.next.launch(0)) {
                (_, None) => Err("the batch is too large for one launch; split it in two".to_owned()),
                (true, _) if is_new => {
                    Err("a batch can be captured only as it last ran; run it once before".to_owned())
                }
                (capturing, _) => Ok(capturing),
            })?;
        if is_new {
            self.copy(tables)?;
        }
        tables.is_captured |= capturing;
        tables.copied.launch(tables.device.base().addr()).map_or(Ok(()), |(mut argument, blocks)| {
            // SAFETY: the caller's promise covers every member, and the table's release is ordered after the launch.
            queue.call(LAUNCH, |stream| unsafe {
                self.ready.launch(stream, Dispatch { argument: &mut argument, blocks })
            })
        })
    }
}
