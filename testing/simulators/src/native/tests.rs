//! Small kernels with known answers.

use std::sync::Arc;

use super::{Program, compile};
use crate::machine::{Kind, Launch, Machine, Module, Result, StreamKind, Work};

pub const THREADS: u32 = 4;

/// A kernel around `body`, in which `mine` is the address of the thread's own word.
pub fn kernel(body: &str) -> String {
    format!(
        "typedef unsigned u32; typedef u32 u32x4 __attribute__((vector_size(16)));
        struct Argument {{ char *buffer; }};
        KERNEL({THREADS}) void test(const Argument in) {{
            SHARED(tile, 16);
            char *mine = in.buffer + (BLOCK * {THREADS} + THREAD) * 4;
            {body}
        }}"
    )
}

/// The words of two blocks, and the count of vector accesses.
fn run(body: &str) -> Result<(Vec<u32>, u64)> {
    // SAFETY: the file is from `compile`.
    let kernel = Arc::new(unsafe { Program::load(&compile(&kernel(body)).unwrap()) }?);
    let mut machine = Machine::new(1, false);
    let (stream, buffer) = (machine.create_stream(0, StreamKind::Blocking), machine.allocate(0, 32)?);
    let module = machine.modules.insert(Module { device: 0, kernel: None });
    let (grid, block, arguments) = ([2, 1, 1], [THREADS, 1, 1], vec![buffer.to_le_bytes().into()]);
    machine
        .submit(stream, Work::Launch(Launch { module, kernel, grid, block, arguments, edge_blocks: 0 }))?;
    let words = machine.download(stream, buffer, 32)?.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    Ok((words.collect(), machine.count("vector_accesses")))
}

#[test]
fn a_barrier_orders_threads_and_shared_memory_starts_as_junk() -> Result {
    let reverse = |barrier| {
        run(&format!(
            "STORE(u32, tile + THREAD * 4, BLOCK * 4 + THREAD); {barrier} STORE(u32, mine, LOAD(u32, tile + 12 - THREAD * 4));"
        ))
    };
    assert_eq!(reverse("BARRIER();")?.0, [3, 2, 1, 0, 7, 6, 5, 4]);
    let (racy, _) = reverse("")?;
    assert!(racy[0] > 7 && racy[4] > 7);
    Ok(())
}

#[test]
fn only_global_vectors_are_counted() -> Result {
    let body = "STORE(u32x4, tile, 1, 2, 3, BLOCK); auto v = LOAD(u32x4, tile);
        if (THREAD == 0) STORE(u32x4, mine, v[3], v[2], v[1], v[0]);";
    assert_eq!(run(body)?, (vec![0, 3, 2, 1, 1, 3, 2, 1], 2));
    Ok(())
}

#[test]
fn floats_are_neither_contracted_nor_flushed() -> Result {
    let body = "float x = 1 + 0x1p-12f, y = -1 - 0x1p-11f, tiny = 0x1p-126f; OPAQUE(x); OPAQUE(tiny);
        float results[] = {x * x + y, __builtin_fmaf(x, x, y), tiny / 2, _Float16(x)};
        STORE(float, mine, results[THREAD]);";
    assert_eq!(run(body)?.0[..4], [0, 0x3380_0000, 0x0040_0000, 0x3f80_0000]);
    Ok(())
}

#[test]
fn misuse_is_a_fault() {
    for (body, kind) in [
        ("STORE(char, in.buffer + 32, 0);", Kind::IllegalAddress),
        ("LOAD(u32, mine); LOAD(char, mine - 1);", Kind::IllegalAddress),
        ("LOAD(u32x4, mine);", Kind::MisalignedAddress),
        ("LOAD(char, tile + 16); BARRIER();", Kind::IllegalAddress),
        ("LOAD(char, tile - 1);", Kind::IllegalAddress),
        ("STORE(u32, tile + 2, 0);", Kind::MisalignedAddress),
        ("SHARED(huge, 1 << 20);", Kind::LaunchFailed),
        ("if (THREAD != 2) BARRIER();", Kind::LaunchFailed),
        ("if (THREAD) BARRIER();\n else BARRIER();", Kind::LaunchFailed),
    ] {
        assert_eq!(run(body).err().map(|fault| fault.kind), Some(kind), "{body}");
    }
}

#[test]
fn concurrent_compiles_share_one_object() {
    let source = kernel(&format!("// {:?}", std::time::SystemTime::now()));
    let made =
        || compile(&source).map(|object| (object.metadata().unwrap().modified().unwrap(), object)).unwrap();
    let [first, second] =
        std::thread::scope(|scope| [scope.spawn(made), scope.spawn(made)].map(|it| it.join().unwrap()));
    assert_eq!(first, second);
    std::fs::remove_dir_all(first.1.parent().unwrap()).unwrap();
}
