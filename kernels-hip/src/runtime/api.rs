//! The few functions of the HIP runtime and of hiprtc that skudo calls, as ROCm 6 and 7 declare them.

use std::{
    env,
    ffi::{c_char, c_int, c_uint, c_void},
    sync::LazyLock,
};

use skudo_kernels_gpu::{
    driver_api,
    library::{self, Handle, Library, text},
    stream::Status,
};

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

driver_api!(Runtime {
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

driver_api!(Compiler {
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

/// A library's names on Windows: wherever the system looks, and then in the SDK that `HIP_PATH` names.
fn dlls(names: &[String], hip_path: Option<String>) -> Vec<String> {
    let folders =
        [Some(String::new()), hip_path.map(|path| format!("{}\\bin\\", path.trim_end_matches('\\')))];
    folders
        .into_iter()
        .flatten()
        .flat_map(|folder| names.iter().map(move |name| format!("{folder}{name}")))
        .collect()
}

/// Releases have put a zero before a minor version of one digit, as in 6.4, and also of two, as in 7.13.
fn hiprtc_names(major: c_int, minor: c_int) -> Vec<String> {
    let mut names = vec![format!("hiprtc{major:02}0{minor}.dll"), format!("hiprtc{major:02}{minor:02}.dll")];
    names.dedup();
    names
}

fn open<T>(
    what: &str,
    [on_windows, elsewhere]: [Vec<String>; 2],
    bind: fn(Library) -> Result<T, &'static str>,
) -> Status<T> {
    let files = if cfg!(windows) { dlls(&on_windows, env::var("HIP_PATH").ok()) } else { elsewhere };
    // SAFETY: loading AMD's libraries is what every HIP program does.
    let library = unsafe { library::open(what, &files) }?;
    bind(library)
        .map_err(|function| format!("{what} is too old: it lacks {function}, and skudo needs ROCm 6"))
}

impl Runtime {
    pub fn get() -> Status<&'static Self> {
        static RUNTIME: LazyLock<Status<Runtime>> = LazyLock::new(|| {
            let windows = ["amdhip64_7.dll", "amdhip64_6.dll"].map(String::from).into();
            open("the HIP runtime", [windows, shared_objects("amdhip64", &[".7", ".6", ""])], Runtime::bind)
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
            let files = [hiprtc_names(major, minor), shared_objects("hiprtc", &[&format!(".{major}"), ""])];
            open("hiprtc", files, Compiler::bind)
        });
        COMPILER.as_ref().map_err(String::clone)
    }
}

#[test]
fn hiprtc_is_looked_for_under_each_name_that_windows_releases_have_had() {
    assert_eq!(dlls(&hiprtc_names(6, 4), None), ["hiprtc0604.dll"]);
    let found = dlls(&hiprtc_names(7, 13), Some(r"C:\ROCm\7.13\".to_owned()));
    assert_eq!(found[..3], ["hiprtc07013.dll", "hiprtc0713.dll", r"C:\ROCm\7.13\bin\hiprtc07013.dll"]);
}
