use std::ffi::{CStr, CString};
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut, without_provenance_mut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::target::Target;
use super::{device::*, graph::*, hiprtc::*, lock, memory::*, module::*, status::*, stream::*};
use crate::boundary::{Status, elf, testing::output};
use crate::control::{simulated_count, simulated_fail};
use crate::machine::Handle;
use crate::native::tests::{THREADS, kernel};

const OPTIONS: [&str; 3] = [REQUIRED_OPTIONS[0], REQUIRED_OPTIONS[1], "--offload-arch=gfx942"];
const INCREMENT: &str = "STORE(u32, mine, LOAD(u32, mine) + 1);";

/// A process has one runtime, so tests take turns.
fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The code, or the status and the log.
fn compile(body: &str, options: &[&str]) -> Result<Vec<u8>, (Status, String)> {
    let source = CString::new(kernel(body)).unwrap();
    let options: Vec<_> = options.iter().map(|&option| CString::new(option).unwrap()).collect();
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
    // SAFETY: the strings are C strings, and each vector has the size that was asked for.
    unsafe {
        let program = output(|out| hiprtcCreateProgram(out, source.as_ptr(), null(), 0, null(), null()));
        let status = hiprtcCompileProgram(program, options.len() as i32, options.as_ptr());
        let mut code = vec![0; output(|out| hiprtcGetCodeSize(program, out))];
        let mut log = vec![0; output(|out| hiprtcGetProgramLogSize(program, out))];
        assert_eq!(hiprtcGetCode(program, code.as_mut_ptr()), 0);
        assert_eq!(hiprtcGetProgramLog(program, log.as_mut_ptr()), 0);
        assert_eq!(simulated_count(c"live_programs".as_ptr()), 1);
        assert_eq!(hiprtcDestroyProgram(Some(&program)), 0);
        if status == 0 { Ok(code) } else { Err((status, String::from_utf8(log).unwrap())) }
    }
}

/// The function in an image, or the status of its load.
fn load(image: &[u8]) -> Result<Handle, Status> {
    let mut module = MaybeUninit::new(0);
    // SAFETY: the image is a header or a C string, as is the name, and the module is initialised.
    unsafe {
        match hipModuleLoadData(Some(&mut module), image.as_ptr()) {
            0 => Ok(output(|out| hipModuleGetFunction(out, module.assume_init(), c"test".as_ptr()))),
            status => Err(status),
        }
    }
}

fn launch(function: Handle, blocks: u32, stream: Handle, buffer: u64, size: usize) -> Status {
    let tag = |tag| without_provenance_mut::<u8>(tag).cast_const();
    let extra = [tag(1), (&raw const buffer).cast(), tag(2), (&raw const size).cast(), tag(3)];
    // SAFETY: the list is whole, and no size here is past the buffer's.
    unsafe { hipModuleLaunchKernel(function, blocks, 1, 1, THREADS, 1, 1, 0, stream, null(), extra.as_ptr()) }
}

fn copy(to: *mut u32, from: *const u32, kind: u32, stream: Handle) -> Status {
    // SAFETY: the host's side is a live word.
    unsafe { hipMemcpyAsync(to.cast(), from.cast(), 4, kind, stream) }
}

#[test]
fn a_compiled_kernel_runs_on_its_device_and_in_a_graph() {
    let _turn = turn();
    let function = load(&compile(INCREMENT, &OPTIONS).unwrap()).unwrap();
    let (stream, buffer) = (output(|out| hipStreamCreate(out)), output(|out| hipMalloc(out, 16)));
    let (first, mut word) = (without_provenance_mut(buffer as usize), 40);
    assert_eq!(copy(first, &raw const word, HOST_TO_DEVICE, stream), 0);
    assert_eq!(launch(function, 1, stream, buffer, 4), 1);
    assert_eq!(launch(function, 1 << 30, stream, buffer, 8), 1);
    assert_eq!([hipSetDevice(2), hipSetDevice(1)], [101, 0]);
    assert_eq!([stream, 0].map(|stream| launch(function, 1, stream, buffer, 8)), [101, 400]);
    assert_eq!([hipSetDevice(0), hipGetLastError(), hipGetLastError()], [0, 400, 0]);

    assert_eq!(hipStreamBeginCapture(stream, 0), 0);
    assert_eq!(launch(function, 1, stream, buffer, 8), 0);
    assert_eq!(hipStreamIsCapturing(0, Some(&mut MaybeUninit::uninit())), 906);
    assert_eq!(output(|out| hipStreamIsCapturing(stream, out)), 1);
    let graph = output(|out| hipStreamEndCapture(stream, out));
    let executable = output(|out| hipGraphInstantiate(out, graph, null_mut(), null_mut(), 0));
    assert_eq!([hipGraphLaunch(executable, stream), hipGraphLaunch(executable, stream)], [0, 0]);
    assert_eq!((copy(&raw mut word, first, DEVICE_TO_HOST, stream), word), (0, 42));

    // A free waits for the launch before it, but not for the one after.
    assert_eq!([hipGraphLaunch(executable, stream), hipFree(buffer)], [0, 0]);
    assert_eq!([hipGraphLaunch(executable, stream), hipStreamSynchronize(stream)], [0, 700]);
    lock().machine.reset();
    assert_eq!([hipGraphExecDestroy(executable), hipGraphDestroy(graph), hipStreamDestroy(stream)], [0; 3]);
}

#[test]
fn a_failed_compile_says_why() {
    let _turn = turn();
    let fails = |body, options: &[&str], status, word| {
        let (found, log) = compile(body, options).unwrap_err();
        assert!(found == status && log.contains(word), "{found}: {log}");
    };
    fails("no_such_name;", &OPTIONS, 6, "no_such_name");
    for missing in 0..OPTIONS.len() {
        let mut options = OPTIONS.to_vec();
        let name = options.remove(missing).split('=').next().unwrap();
        fails(INCREMENT, &options, 5, name);
    }
    // SAFETY: the name is a C string.
    unsafe { simulated_fail(c"hiprtcCompileProgram".as_ptr(), 0, 6) };
    fails(INCREMENT, &OPTIONS, 6, "injected");
}

#[test]
fn code_loads_only_on_its_own_architecture() {
    let _turn = turn();
    let foreign = compile(INCREMENT, &[OPTIONS[0], OPTIONS[1], "--offload-arch=gfx90a"]).unwrap();
    assert_eq!([load(&foreign), load(b"text\0")], [Err(209), Err(200)]);

    let code_object = |machine, flags: u16| {
        let mut header = [0; elf::HEADER_BYTES];
        header[..4].copy_from_slice(b"\x7fELF");
        header[elf::MACHINE_AT] = machine;
        header[elf::FLAGS_AT..][..2].copy_from_slice(&flags.to_le_bytes());
        load(&header)
    };
    // gfx90a, gfx942 with xnack on, and a cubin.
    let refused =
        [(224, 0x53f), (224, 0x74c), (190, 0x54c)].map(|(machine, flags)| code_object(machine, flags));
    assert_eq!(refused, [Err(209), Err(209), Err(200)]);
    assert_eq!(launch(code_object(224, 0x54c).unwrap(), 1, 0, 0, 8), 801);
    assert_eq!(lock().machine.count("code_object_loads"), 1);
}

#[test]
fn properties_name_the_device_and_its_architecture() {
    let mut properties = MaybeUninit::new([1; _]);
    assert_eq!(hipGetDevicePropertiesR0600(Some(&mut properties), 1), 0);
    // SAFETY: it was initialised above.
    let properties = unsafe { properties.assume_init() };
    let text =
        |at: usize| CStr::from_bytes_until_nul(&properties[at..]).unwrap().to_str().unwrap().to_owned();
    assert!(text(0).contains("Simulated"));
    assert!(Target("gfx942:xnack-".to_owned()).check_runs_on(&Target(text(ARCH_AT))).is_ok());
}
