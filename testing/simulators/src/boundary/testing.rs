//! For tests that call entry points.

use std::mem::MaybeUninit;

use super::{Out, Status};

/// What a call that must succeed returns through its pointer.
pub fn output<T: Default>(call: impl FnOnce(Out<T>) -> Status) -> T {
    let mut value = MaybeUninit::new(T::default());
    assert_eq!(call(Some(&mut value)), 0);
    // SAFETY: it was initialised above.
    unsafe { value.assume_init() }
}
