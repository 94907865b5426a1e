//! Loading a driver at run time, so that building needs no toolkit and running needs no GPU.

use std::ffi::{CStr, c_char, c_void};

pub use libloading::Library;

use crate::stream::Status;

/// Any of a driver's opaque pointer types.
pub type Handle = *mut c_void;

/// Declares a struct of a library's functions. Its `bind` finds them, or names the first that is missing.
#[macro_export]
macro_rules! driver_api {
    ($name:ident { $(fn $function:ident($($argument:ty),*) -> $result:ty;)* }) => {
        #[derive(Debug)]
        #[expect(non_snake_case, reason = "these are the library's names")]
        pub struct $name {
            $(pub $function: unsafe extern "C" fn($($argument),*) -> $result,)*
            _library: $crate::library::Library,
        }

        impl $name {
            fn bind(library: $crate::library::Library) -> Result<Self, &'static str> {
                Ok(Self {
                    // SAFETY: this is the function's signature, and the library is kept beside it.
                    $($function: *unsafe { library.get(stringify!($function)) }.or(Err(stringify!($function)))?,)*
                    _library: library,
                })
            }
        }
    };
}

/// The first of these files that loads.
///
/// # Safety
///
/// Loading each is harmless, as it is for a GPU vendor's libraries.
pub unsafe fn open(what: &str, files: &[impl AsRef<str>]) -> Status<Library> {
    let files: Vec<_> = files.iter().map(AsRef::as_ref).collect();
    // SAFETY: the caller's promise.
    let library = files.iter().find_map(|&file| unsafe { Library::new(file) }.ok());
    library.ok_or_else(|| format!("{what} is not installed: found none of {}", files.join(", ")))
}

/// The text of a driver's error.
///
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
