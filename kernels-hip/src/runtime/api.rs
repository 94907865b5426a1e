//! The few functions of the HIP runtime and of hiprtc that skudo calls, as ROCm 6 and 7 declare them.

use std::{
    ffi::{CStr, c_char, c_int, c_uint, c_void},
    sync::LazyLock,
};

use libloading::Library;
use skudo_kernels_gpu::stream::Status;

/// Any of the opaque pointer types.
pub type Handle = *mut c_void;

pub const OUT_OF_MEMORY: c_int = 2;
/// The default stream may not be used, since one that it waits for is being captured.
pub const IMPLICIT_CAPTURE: c_int = 906;
pub const HOST_TO_DEVICE: c_int = 1;
pub const DEVICE_TO_HOST: c_int = 2;

/// `hipDeviceProp_tR0600`, whose layout is fixed by that name.
#[repr(C, align(8))]
pub struct Properties {
    pub name: [u8; 256],
    _between: [u8; 904],
    pub arch: [u8; 256],
    _after: [u8; 56],
}

impl Properties {
    pub const ZEROED: Self = Self { name: [0; 256], _between: [0; 904], arch: [0; 256], _after: [0; 56] };
}

macro_rules! library {
    ($name:ident { $(fn $function:ident($($argument:ty),*) -> $result:ty;)* }) => {
        #[derive(Debug)]
        #[expect(non_snake_case, reason = "these are the library's names")]
        pub struct $name {
            $(pub $function: unsafe extern "C" fn($($argument),*) -> $result,)*
            _library: Library,
        }

        impl $name {
            /// Opens the first of these files that loads.
            fn open(what: &str, files: &[String]) -> Status<Self> {
                // SAFETY: loading AMD's libraries is what every HIP program does.
                let library = files.iter().find_map(|file| unsafe { Library::new(file) }.ok());
                let library = library.ok_or_else(|| format!("{what} is not installed: found none of {}", files.join(", ")))?;
                let too_old = |function| format!("{what} is too old: it lacks {function}, and skudo needs ROCm 6");
                Ok(Self {
                    // SAFETY: this is the function's signature, and the library is kept beside it.
                    $($function: *unsafe { library.get(stringify!($function)) }.map_err(|_| too_old(stringify!($function)))?,)*
                    _library: library,
                })
            }
        }
    };
}

library!(Runtime {
    fn hipGetDevicePropertiesR0600(*mut Properties, c_int) -> c_int;
    fn hipRuntimeGetVersion(*mut c_int) -> c_int;
    fn hipGetErrorName(c_int) -> *const c_char;
    fn hipGetErrorString(c_int) -> *const c_char;
    fn hipGetLastError() -> c_int;
    fn hipGetDeviceCount(*mut c_int) -> c_int;
    fn hipGetDevice(*mut c_int) -> c_int;
    fn hipSetDevice(c_int) -> c_int;
    fn hipStreamIsCapturing(Handle, *mut c_int) -> c_int;
    fn hipThreadExchangeStreamCaptureMode(*mut u32) -> c_int;
    fn hipStreamSynchronize(Handle) -> c_int;
    fn hipMalloc(*mut Handle, usize) -> c_int;
    fn hipFree(Handle) -> c_int;
    fn hipMemsetAsync(Handle, c_int, usize, Handle) -> c_int;
    fn hipMemcpyAsync(Handle, *const c_void, usize, c_int, Handle) -> c_int;
    fn hipModuleLoadData(*mut Handle, *const c_void) -> c_int;
    fn hipModuleGetFunction(*mut Handle, Handle, *const c_char) -> c_int;
    fn hipModuleUnload(Handle) -> c_int;
    fn hipModuleLaunchKernel(Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle, *mut Handle, *mut Handle) -> c_int;
});

library!(Compiler {
    fn hiprtcGetErrorString(c_int) -> *const c_char;
    fn hiprtcCreateProgram(*mut Handle, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char) -> c_int;
    fn hiprtcCompileProgram(Handle, c_int, *const *const c_char) -> c_int;
    fn hiprtcGetProgramLogSize(Handle, *mut usize) -> c_int;
    fn hiprtcGetProgramLog(Handle, *mut c_char) -> c_int;
    fn hiprtcGetCodeSize(Handle, *mut usize) -> c_int;
    fn hiprtcGetCode(Handle, *mut c_char) -> c_int;
    fn hiprtcDestroyProgram(*mut Handle) -> c_int;
});

/// A library's names on Linux. The versioned ones come first: a host has loaded one of those, and the plain one
/// comes only with the development package.
fn shared_objects(stem: &str, versions: &[&str]) -> Vec<String> {
    let in_folder = |folder| versions.iter().map(move |version| format!("{folder}lib{stem}.so{version}"));
    in_folder("").chain(in_folder("/opt/rocm/lib/")).collect()
}

impl Runtime {
    pub fn get() -> Status<&'static Self> {
        static RUNTIME: LazyLock<Status<Runtime>> = LazyLock::new(|| {
            let windows = ["amdhip64_7.dll", "amdhip64_6.dll"].map(String::from).into();
            Runtime::open(
                "the HIP runtime",
                &if cfg!(windows) { windows } else { shared_objects("amdhip64", &[".7", ".6", ""]) },
            )
        });
        RUNTIME.as_ref().map_err(String::clone)
    }

    #[inline]
    pub fn check(&self, status: c_int) -> Status {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: it takes nothing. The runtime keeps an error until it is read, and the host would find it.
        unsafe { (self.hipGetLastError)() };
        // SAFETY: both take any code, and return a static string.
        Err(unsafe {
            format!("{} ({})", text((self.hipGetErrorString)(status)), text((self.hipGetErrorName)(status)))
        })
    }
}

impl Compiler {
    /// The hiprtc of the runtime's own release.
    pub fn get() -> Status<&'static Self> {
        static COMPILER: LazyLock<Status<Compiler>> = LazyLock::new(|| {
            let (runtime, mut version) = (Runtime::get()?, 0);
            // SAFETY: it only writes the number.
            runtime.check(unsafe { (runtime.hipRuntimeGetVersion)(&raw mut version) })?;
            let (major, minor) = (version / 10_000_000, version / 100_000 % 100);
            let windows = vec![format!("hiprtc{major:02}{minor:02}.dll")];
            Compiler::open(
                "hiprtc",
                &if cfg!(windows) { windows } else { shared_objects("hiprtc", &[&format!(".{major}"), ""]) },
            )
        });
        COMPILER.as_ref().map_err(String::clone)
    }
}

/// # Safety
///
/// `pointer` is null or a C string.
pub unsafe fn text(pointer: *const c_char) -> String {
    if pointer.is_null() {
        return "unknown error".to_owned();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into_owned()
}

/// The text before the first zero.
pub fn text_in(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}
