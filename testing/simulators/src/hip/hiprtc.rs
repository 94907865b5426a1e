//! The run-time compiler. It needs no device.

use std::ffi::c_char;

use super::status::HIPRTC_CODES;
use super::target::Target;
use super::{code, lock};
use crate::boundary::{Out, Status, answer, contained, copy_out, null_pointer, text};
use crate::machine::{Handle, Kind, Result};
use crate::native;

/// Without these, the real compiler may choose its own results.
pub const REQUIRED_OPTIONS: [&str; 2] = ["-ffp-contract=off", "-fno-gpu-flush-denormals-to-zero"];

#[derive(Default)]
pub struct Program {
    source: String,
    /// A C string, or nothing.
    log: Vec<u8>,
    code: Vec<u8>,
}

/// Runs an entry point without the runtime's lock, so that a compile holds up no other thread.
fn call(name: &'static str, on_injection: impl FnOnce(), body: impl FnOnce() -> Result) -> Status {
    let injected = lock().machine.ledger.begin_call(name);
    injected.inspect(|_| on_injection()).unwrap_or_else(|| {
        let outcome = contained(body);
        HIPRTC_CODES.conclude(&mut lock().machine, name, outcome)
    })
}

/// Runs an entry point that reads a program.
fn read(name: &'static str, program: Handle, body: impl FnOnce(&Program) -> Result) -> Status {
    call(name, || (), || body(lock().programs.get(program)?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hiprtcCreateProgram(
    program: Out<Handle>,
    source: *const c_char,
    _name: *const c_char,
    header_count: i32,
    _headers: *const *const c_char,
    _header_names: *const *const c_char,
) -> Status {
    let create = || {
        if header_count != 0 {
            return Err(Kind::InvalidValue.because("headers are not simulated"));
        }
        // SAFETY: the caller passes a C string.
        let source = unsafe { text(source) }?.to_owned();
        Ok(lock().programs.insert(Program { source, ..Program::default() }))
    };
    call("hiprtcCreateProgram", || (), || answer(program, create))
}

#[unsafe(no_mangle)]
pub extern "C" fn hiprtcDestroyProgram(program: Option<&Handle>) -> Status {
    call("hiprtcDestroyProgram", || (), || lock().programs.remove(*program.ok_or_else(null_pointer)?))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hiprtcCompileProgram(
    program: Handle,
    count: i32,
    options: *const *const c_char,
) -> Status {
    let fail = |log: &str| {
        if let Some(program) = lock().programs.find(program) {
            (program.log, program.code) = (format!("{log}\n\0").into_bytes(), Vec::new());
        }
    };
    let compile = || {
        if count > 0 && options.is_null() {
            return Err(null_pointer());
        }
        // SAFETY: the caller passes that many C strings.
        let options = (0..count).map(|at| unsafe { text(*options.add(at as usize)) });
        let target = target_of(&options.collect::<Result<Vec<_>>>()?).map_err(|cause| {
            fail(&cause);
            Kind::NotSupported.because(cause)
        })?;
        let source = lock().programs.get(program)?.source.clone();
        let object = native::compile(&source).map_err(|log| {
            fail(&log);
            Kind::InvalidCode.quietly()
        })?;
        *lock().programs.get(program)? =
            Program { source, log: Vec::new(), code: code::write(&target, &object) };
        Ok(())
    };
    call("hiprtcCompileProgram", || fail("error: this failure was injected"), compile)
}

/// The target that the options name, or why they are refused.
fn target_of(options: &[&str]) -> Result<Target, String> {
    if let Some(missing) = REQUIRED_OPTIONS.iter().find(|required| !options.contains(required)) {
        return Err(format!("the options lack {missing}"));
    }
    let arch =
        options.iter().find_map(|it| it.strip_prefix("--offload-arch=")).filter(|it| it.starts_with("gfx"));
    Ok(Target(arch.ok_or("the options lack an --offload-arch")?.to_owned()))
}

#[unsafe(no_mangle)]
pub extern "C" fn hiprtcGetProgramLogSize(program: Handle, size: Out<usize>) -> Status {
    read("hiprtcGetProgramLogSize", program, |program| answer(size, || Ok(program.log.len())))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hiprtcGetProgramLog(program: Handle, log: *mut u8) -> Status {
    // SAFETY: the caller gave room for the log's size.
    read("hiprtcGetProgramLog", program, |program| unsafe { copy_out(log, &program.log) })
}

#[unsafe(no_mangle)]
pub extern "C" fn hiprtcGetCodeSize(program: Handle, size: Out<usize>) -> Status {
    read("hiprtcGetCodeSize", program, |program| answer(size, || Ok(program.code.len())))
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn hiprtcGetCode(program: Handle, code: *mut u8) -> Status {
    // SAFETY: the caller gave room for the code's size.
    read("hiprtcGetCode", program, |program| unsafe { copy_out(code, &program.code) })
}
