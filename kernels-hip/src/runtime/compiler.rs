use std::{
    ffi::{CString, c_char, c_int},
    ptr,
};

use skudo_kernels_gpu::{
    library::{Handle, text, text_in},
    stream::Status,
};

use super::api::Compiler;
use crate::OPTIONS;

/// Compiles a kernel's source into a code object with hiprtc. It needs no GPU. A failure comes with the log.
pub fn compile(source: &str, arch: &str) -> Status<Vec<u8>> {
    let c_string = |text: &str| CString::new(text).map_err(|error| error.to_string());
    let (source, arch) = (c_string(source)?, format!("--offload-arch={arch}"));
    let options = OPTIONS.into_iter().chain([&*arch]).map(c_string).collect::<Status<Vec<_>>>()?;
    let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();

    let (api, mut handle) = (Compiler::get()?, ptr::null_mut());
    // SAFETY: the strings outlive the program, and there are no headers.
    check(api, unsafe {
        (api.hiprtcCreateProgram)(
            &raw mut handle,
            source.as_ptr(),
            c"skudo.hip".as_ptr(),
            0,
            ptr::null(),
            ptr::null(),
        )
    })?;
    let program = Program { api, handle };
    // SAFETY: the program is alive, and there are that many options.
    let compiled =
        check(api, unsafe { (api.hiprtcCompileProgram)(handle, options.len() as c_int, options.as_ptr()) });
    compiled.map_err(|error| {
        let log = program.fetch(api.hiprtcGetProgramLogSize, api.hiprtcGetProgramLog).unwrap_or_default();
        format!("{error}:\n{}", text_in(&log))
    })?;
    program.fetch(api.hiprtcGetCodeSize, api.hiprtcGetCode)
}

fn check(api: &Compiler, status: c_int) -> Status {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: it takes any code, and returns a static string.
    Err(format!("hiprtc gave {}", unsafe { text((api.hiprtcGetErrorString)(status)) }))
}

struct Program {
    api: &'static Compiler,
    handle: Handle,
}

impl Program {
    fn fetch(
        &self,
        size: unsafe extern "C" fn(Handle, *mut usize) -> c_int,
        contents: unsafe extern "C" fn(Handle, *mut c_char) -> c_int,
    ) -> Status<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the program is alive.
        check(self.api, unsafe { size(self.handle, &raw mut len) })?;
        // One byte more, in case a zero follows that the size leaves out.
        let mut bytes = vec![0u8; len + 1];
        // SAFETY: there is room for what the size promised.
        check(self.api, unsafe { contents(self.handle, bytes.as_mut_ptr().cast()) })?;
        bytes.truncate(len);
        Ok(bytes)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: this is the program's last use.
        unsafe { (self.api.hiprtcDestroyProgram)(&raw mut self.handle) };
    }
}
