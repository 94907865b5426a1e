//! Work that is bound and ready to encode, and the thread's switch between keeping it and submitting it.

use std::{cell::RefCell, ops::Range, sync::Arc};

use skudo_sku::Result;
use wgpu::CommandEncoder;

use super::Gpu;

#[derive(Debug)]
pub enum Command {
    /// Copies a range to the start of another buffer.
    Copy {
        from: wgpu::Buffer,
        range: Range<u64>,
        to: wgpu::Buffer,
    },
    Dispatch {
        pipeline: wgpu::ComputePipeline,
        bindings: wgpu::BindGroup,
        blocks: u32,
    },
}

/// Runs, with their pipelines, bind groups and scalars, to encode or submit as often as you like.
///
/// It keeps its buffers alive, and reads whatever they hold when it is executed.
#[derive(Debug)]
pub struct Recording {
    gpu: Arc<Gpu>,
    commands: Vec<Command>,
}

thread_local! {
    static OPEN: RefCell<Option<Recording>> = const { RefCell::new(None) };
}

impl Recording {
    /// Adds the runs to an encoder of the same device, in order. This submits nothing.
    pub fn encode(&self, encoder: &mut CommandEncoder) {
        encode(&self.commands, encoder);
    }

    /// Submits all the runs at once, and does not wait for them.
    pub fn submit(&self) -> Result<()> {
        const ACTION: &str = "submit a recording";
        refuse_during(&self.gpu, ACTION)?;
        self.gpu.submit(ACTION, |encoder| self.encode(encoder))
    }
}

impl Gpu {
    /// Keeps the runs that `runs` makes on this thread and device, instead of submitting them.
    pub fn record(self: &Arc<Self>, runs: impl FnOnce() -> Result<()>) -> Result<Recording> {
        /// Closes the recording even if `runs` panics.
        struct Close;
        impl Drop for Close {
            fn drop(&mut self) {
                OPEN.take();
            }
        }

        if OPEN.with_borrow(Option::is_some) {
            return Err(self.error("start a recording", "this thread is already making one".to_owned()));
        }
        OPEN.set(Some(Recording { gpu: self.clone(), commands: Vec::new() }));
        let _close = Close;
        runs()?;
        Ok(OPEN.take().expect("only `Close` and this line end a recording"))
    }
}

/// Adds one run to the thread's recording if there is one, and otherwise submits it.
pub fn keep_or_submit(gpu: &Gpu, action: &'static str, mut commands: Vec<Command>) -> Result<()> {
    if !is_recording(gpu) {
        return gpu.submit(action, |encoder| encode(&commands, encoder));
    }
    OPEN.with_borrow_mut(|open| {
        open.iter_mut().for_each(|recording| recording.commands.append(&mut commands))
    });
    Ok(())
}

/// Refuses what would happen at once, and so before runs that the caller has already made.
pub fn refuse_during(gpu: &Gpu, action: &'static str) -> Result<()> {
    if is_recording(gpu) {
        return Err(gpu.error(action, "its runs are being recorded; do this before or after".to_owned()));
    }
    Ok(())
}

fn is_recording(gpu: &Gpu) -> bool {
    let on_this_gpu = |recording: &Recording| recording.gpu.space() == gpu.space();
    // A thread that is ending has no recording.
    OPEN.try_with(|open| open.borrow().as_ref().is_some_and(on_this_gpu)).unwrap_or(false)
}

fn encode(commands: &[Command], encoder: &mut CommandEncoder) {
    let is_dispatch = |command: &Command| matches!(command, Command::Dispatch { .. });
    for group in commands.chunk_by(|first, second| is_dispatch(first) && is_dispatch(second)) {
        if let [Command::Copy { from, range, to }] = group {
            encoder.copy_buffer_to_buffer(from, range.start, to, 0, range.end - range.start);
            continue;
        }
        let mut pass = encoder.begin_compute_pass(&Default::default());
        for command in group {
            if let Command::Dispatch { pipeline, bindings, blocks } = command {
                pass.set_pipeline(pipeline);
                pass.set_bind_group(0, bindings, &[]);
                pass.dispatch_workgroups(*blocks, 1, 1);
            }
        }
    }
}
