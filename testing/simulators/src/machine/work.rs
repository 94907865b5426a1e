//! What a stream can hold, and what each piece does when its turn comes.

use super::streams::Mark;
use super::{Handle, Kind, Launch, Machine, Result};

#[derive(Clone)]
pub enum Work {
    Wait(Mark),
    Allocate(u64),
    Free(u64),
    Fill { to: u64, len: usize, value: u8 },
    Upload { to: u64, bytes: Vec<u8> },
    Copy { to: u64, from: u64, len: usize },
    Launch(Launch),
}

impl Machine {
    /// A fault here is reported now, and sticks to the device.
    pub(super) fn perform(&mut self, device: usize, work: Work) {
        if let Err(fault) = self.try_perform(device, work) {
            self.ledger.report(&fault);
            self.devices[device].fault = Some(fault.kind);
        }
    }

    fn try_perform(&mut self, device: usize, work: Work) -> Result {
        match work {
            Work::Wait(mark) => self.run_until(mark),
            Work::Allocate(address) => self.memory.commit(address)?,
            Work::Free(address) => self.memory.discard(address),
            _ if self.devices[device].fault.is_some() => {}
            Work::Fill { to, len, value } => {
                let (storage, range) = self.memory.buffer(device, to, len).map_err(|it| it.at("a fill"))?;
                storage.fill(range, value);
            }
            Work::Upload { to, bytes } => {
                self.memory
                    .bytes(device, to, bytes.len())
                    .map_err(|it| it.at("an upload"))?
                    .copy_from_slice(&bytes);
            }
            Work::Copy { to, from, len } => {
                let bytes = self.memory.bytes(device, from, len).map_err(|it| it.at("a copy"))?.to_vec();
                self.try_perform(device, Work::Upload { to, bytes })?;
            }
            Work::Launch(launch) => {
                let vector_accesses = launch.kernel.run(&launch, device, &mut self.memory)?;
                self.ledger.add("vector_accesses", vector_accesses);
            }
        }
        Ok(())
    }

    /// Queues work, or records it if the stream is being captured.
    pub fn submit(&mut self, stream: Handle, mut work: Work) -> Result {
        let device = self.stream(stream)?.device;
        match &mut work {
            Work::Fill { len: 0, .. } | Work::Copy { len: 0, .. } => return Ok(()),
            Work::Upload { bytes, .. } if bytes.is_empty() => return Ok(()),
            Work::Fill { to, len, .. } => self.memory.check_held(device, *to, *len)?,
            Work::Upload { to, bytes } => {
                self.forbid_if_captured(stream, "a copy from pageable memory, which may synchronise,")?;
                self.memory.check_held(device, *to, bytes.len())?;
                // ROCm 6.0 to 6.2 always wait for the stream here, and an H100 does for a copy of 4 MB.
                self.ledger.add("hidden_waits", 1);
                self.finish_stream(stream)?;
            }
            Work::Copy { to, from, len } => {
                self.memory.check_held(device, *to, *len)?;
                self.memory.check_held(device, *from, *len)?;
            }
            Work::Launch(launch) => {
                launch.check()?;
                launch.edge_blocks = self.edge_blocks;
                if self.modules.get(launch.module)?.device != device {
                    return Err(Kind::InvalidHandle.because("the kernel was loaded in another context"));
                }
            }
            Work::Wait(_) | Work::Allocate(_) | Work::Free(_) => {}
        }
        match &mut self.stream(stream)?.capture {
            Some(capture) => capture.record(work),
            None => self.enqueue(stream, work),
        }
    }
}
