use std::sync::Arc;

use super::*;

/// Adds 1 to the byte at each block's index.
const TALLY: &str = ".version 6.0 .target sm_50 .address_size 64
    .visible .entry tally(.param .u64 buffer) .maxntid 256 {
        .reg .b32 %r<2>; .reg .b64 %d<1>;
        ld.param.u64 %d0, [buffer]; mov.u32 %r0, %ctaid.x; mad.wide.u32 %d0, %r0, 1, %d0;
        ld.global.u8 %r1, [%d0]; add.u32 %r1, %r1, 1; st.global.u8 [%d0], %r1;
    }";

/// Two devices, and on the first a stream and four bytes of zeros.
fn start() -> (Machine, Handle, u64) {
    let mut machine = Machine::new(2, true);
    let stream = machine.create_stream(0, StreamKind::NonBlocking);
    let buffer = machine.allocate(0, 4).unwrap();
    machine.submit(stream, Work::Fill { to: buffer, len: 4, value: 0 }).unwrap();
    machine.synchronize_stream(stream).unwrap();
    (machine, stream, buffer)
}

fn launch(machine: &mut Machine, stream: Handle, buffer: u64, grid: [u32; 3], block: [u32; 3]) -> Result {
    let kernel = Arc::new(crate::ptx::parse(TALLY, 90)?);
    let module = machine.modules.insert(Module { device: 0, kernel: Some(kernel.clone()) });
    let arguments = vec![buffer.to_le_bytes().into()];
    machine.submit(stream, Work::Launch(Launch { module, kernel, grid, block, arguments, edge_blocks: 0 }))
}

fn tally(machine: &mut Machine, stream: Handle, buffer: u64, blocks: u32) -> Result {
    launch(machine, stream, buffer, [blocks, 1, 1], [1; 3])
}

fn failure<T>(result: Result<T>) -> Option<Kind> {
    result.err().map(|fault| fault.kind)
}

#[test]
fn work_runs_only_when_waited_for() -> Result {
    let (mut machine, stream, buffer) = start();
    let (other, event) = (machine.create_stream(0, StreamKind::NonBlocking), machine.create_event(0));
    tally(&mut machine, stream, buffer, 2)?;
    machine.record_event(event, stream)?;
    tally(&mut machine, stream, buffer, 4)?;
    assert_eq!(machine.download(other, buffer, 4)?, [0; 4]);
    machine.wait_for_event(other, event)?;
    assert_eq!(machine.download(other, buffer, 4)?, [1, 1, 0, 0]);
    machine.destroy_stream(stream)?;
    machine.synchronize_device(0)?;
    assert_eq!(machine.download(other, buffer, 4)?, [2, 2, 1, 1]);
    Ok(())
}

#[test]
fn the_default_stream_waits_only_for_blocking_streams() -> Result {
    let (mut machine, non_blocking, buffer) = start();
    let [default, blocking] =
        [StreamKind::Default, StreamKind::Blocking].map(|it| machine.create_stream(0, it));
    tally(&mut machine, non_blocking, buffer, 4)?;
    tally(&mut machine, blocking, buffer, 1)?;
    assert_eq!(machine.download(default, buffer, 4)?, [1, 0, 0, 0]);
    Ok(())
}

#[test]
fn freeing_under_queued_work_faults_until_reset() -> Result {
    let (mut machine, stream, buffer) = start();
    tally(&mut machine, stream, buffer, 4)?;
    machine.free(0, buffer)?;
    for _ in 0..2 {
        assert_eq!(failure(machine.synchronize_stream(stream)), Some(Kind::IllegalAddress));
    }
    assert_eq!(machine.count("faults"), 1);
    machine.synchronize_device(1)?;
    machine.reset();
    machine.synchronize_stream(stream)
}

#[test]
fn an_ordered_free_follows_queued_work_but_counts_at_once() -> Result {
    let (mut machine, stream, buffer) = start();
    tally(&mut machine, stream, buffer, 4)?;
    machine.free_in_order(stream, buffer)?;
    assert_eq!(machine.count("live_allocations"), 0);
    assert_eq!(failure(machine.free_in_order(stream, buffer)), Some(Kind::InvalidValue));
    machine.synchronize_stream(stream)
}

#[test]
fn kernels_fault_on_another_devices_memory_and_on_memory_not_yet_allocated() -> Result {
    let (mut machine, stream, _) = start();
    let other = machine.create_stream(0, StreamKind::NonBlocking);
    for buffer in [machine.allocate_in_order(other, 4)?, machine.allocate(1, 4)?] {
        tally(&mut machine, stream, buffer, 4)?;
        assert_eq!(failure(machine.synchronize_stream(stream)), Some(Kind::IllegalAddress));
        machine.reset();
    }
    Ok(())
}

#[test]
fn copies_are_checked_and_fresh_memory_is_junk() -> Result {
    let (mut machine, stream, buffer) = start();
    let (fresh, foreign) = (machine.allocate(0, 4)?, machine.allocate(1, 4)?);
    for (from, len) in [(fresh + 1, 4), (foreign, 4)] {
        assert_eq!(
            failure(machine.submit(stream, Work::Copy { to: buffer, from, len })),
            Some(Kind::InvalidValue)
        );
    }
    machine.submit(stream, Work::Copy { to: buffer, from: fresh, len: 4 })?;
    assert!(!machine.download(stream, buffer, 4)?.contains(&0));
    Ok(())
}

#[test]
fn launches_past_the_limits_are_refused() {
    let (mut machine, stream, buffer) = start();
    for (grid, block) in [
        ([0, 1, 1], [1; 3]),
        ([1 << 31, 1, 1], [1; 3]),
        ([1, 65_536, 1], [1; 3]),
        ([1; 3], [1, 0, 1]),
        ([1; 3], [1, 1, 65]),
        ([1; 3], [257, 1, 1]),
    ] {
        assert_eq!(failure(launch(&mut machine, stream, buffer, grid, block)), Some(Kind::InvalidValue));
    }
    let foreign = machine.create_stream(1, StreamKind::NonBlocking);
    assert_eq!(failure(tally(&mut machine, foreign, buffer, 1)), Some(Kind::InvalidHandle));
}

#[test]
fn huge_buffers_are_sparse_and_their_edges_can_run() -> Result {
    let (mut machine, stream, _) = start();
    let (len, blocks) = (DEVICE_BYTES - 4, i32::MAX as u32);
    let huge = machine.allocate(0, len)?;
    assert_eq!(failure(machine.allocate(0, 1)), Some(Kind::OutOfMemory));
    machine.submit(stream, Work::Fill { to: huge, len: 1 << 20, value: 9 })?;
    machine.submit(stream, Work::Fill { to: huge + 1, len: len - 1, value: 0 })?;
    machine.edge_blocks = 2;
    tally(&mut machine, stream, huge, blocks)?;
    tally(&mut machine, stream, huge + 100_000, 3)?;
    assert_eq!(machine.download(stream, huge, 3)?, [10, 1, 0]);
    assert_eq!(machine.download(stream, huge + 100_000, 4)?, [1, 1, 1, 0]);
    assert_eq!(machine.download(stream, huge + u64::from(blocks) - 3, 4)?, [0, 1, 1, 0]);
    Ok(())
}

#[test]
fn a_graph_replays_its_work_and_its_allocations() -> Result {
    let (mut machine, stream, buffer) = start();
    machine.begin_capture(stream, CaptureMode::Global)?;
    let scratch = machine.allocate_in_order(stream, 4)?;
    tally(&mut machine, stream, scratch, 4)?;
    tally(&mut machine, stream, buffer, 4)?;
    machine.free_in_order(stream, scratch)?;
    let graph = machine.end_capture(stream)?;
    let executable = machine.executables.insert(machine.graphs.get(graph)?.clone());
    for launches in 0..3 {
        assert_eq!(machine.download(stream, buffer, 4)?, [launches; 4]);
        machine.launch_graph(executable, stream)?;
    }
    assert_eq!(machine.count("live_allocations"), 1);
    machine.modules.remove_where(|_| true);
    assert_eq!(failure(machine.launch_graph(executable, stream)), Some(Kind::InvalidHandle));
    Ok(())
}

#[test]
fn what_a_graph_cannot_replay_invalidates_its_capture() -> Result {
    let actions: [fn(&mut Machine, Handle, u64) -> Result; 8] = [
        |machine, stream, _| machine.synchronize_stream(stream),
        |machine, _, _| machine.synchronize_device(0),
        |machine, _, _| machine.allocate(0, 4).map(drop),
        |machine, _, buffer| machine.free(0, buffer),
        |machine, stream, buffer| machine.free_in_order(stream, buffer),
        |machine, stream, buffer| machine.download(stream, buffer, 4).map(drop),
        |machine, stream, to| machine.submit(stream, Work::Upload { to, bytes: vec![1] }),
        |machine, _, _| {
            let event = machine.create_event(0);
            machine.synchronize_event(event)
        },
    ];
    for action in actions {
        let (mut machine, stream, buffer) = start();
        machine.begin_capture(stream, CaptureMode::ThreadLocal)?;
        assert!(action(&mut machine, stream, buffer).is_err());
        assert_eq!(failure(machine.end_capture(stream)), Some(Kind::CaptureInvalidated));
        action(&mut machine, stream, buffer)?;
    }
    Ok(())
}

#[test]
fn only_a_global_capture_binds_other_threads() -> Result {
    for (mode, expected) in
        [(CaptureMode::Global, Some(Kind::ForbiddenInCapture)), (CaptureMode::ThreadLocal, None)]
    {
        let (mut machine, stream, _) = start();
        machine.begin_capture(stream, mode)?;
        std::thread::spawn(move || assert_eq!(failure(machine.allocate(0, 4)), expected)).join().unwrap();
    }
    Ok(())
}

#[test]
fn the_end_of_a_context_does_not_hide_leaks() -> Result {
    let (mut machine, stream, buffer) = start();
    tally(&mut machine, stream, buffer, 1)?;
    machine.shut_down(0);
    assert_eq!(["live_allocations", "live_modules"].map(|name| machine.count(name)), [1, 1]);
    assert_eq!(failure(machine.free(0, buffer)), Some(Kind::InvalidValue));
    Ok(())
}
