//! Each thread has its own rounding and flush-to-zero modes, which hosts change: PyTorch's `set_flush_denormal`
//! does, and so does loading a library that was built with `-ffast-math`. No result may depend on them.

/// Keeps this thread in IEEE 754's default mode until it is dropped, and then puts the caller's mode back.
///
/// The compiler does not know that arithmetic depends on the mode, and may move it past this guard. So guarded
/// arithmetic must be behind a call that is not inlined, or take its operands through [`std::hint::black_box`].
#[must_use]
#[derive(Debug)]
pub struct DefaultFloatMode {
    callers: Option<register::Word>,
}

impl DefaultFloatMode {
    /// Costs one read of a control register, unless the mode must change.
    #[inline(always)]
    pub fn enter() -> Self {
        let mode = register::read();
        let callers = (mode & !register::STATUS_FLAGS != register::DEFAULT).then_some(mode);
        if callers.is_some() {
            register::write(register::DEFAULT);
        }
        Self { callers }
    }
}

impl Drop for DefaultFloatMode {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(mode) = self.callers {
            register::write(mode);
        }
    }
}

/// MXCSR.
#[cfg(any(target_arch = "x86_64", all(target_arch = "x86", target_feature = "sse")))]
mod register {
    use std::{arch::asm, mem::MaybeUninit};

    pub type Word = u32;
    pub const DEFAULT: Word = 0x1f80;
    pub const STATUS_FLAGS: Word = 0x3f;

    #[inline(always)]
    pub fn read() -> Word {
        let mut mode = MaybeUninit::<Word>::uninit();
        // SAFETY: this stores the register, and so initialises `mode`.
        unsafe {
            asm!("stmxcsr [{}]", in(reg) mode.as_mut_ptr(), options(nostack, preserves_flags));
            mode.assume_init()
        }
    }

    #[cold]
    pub fn write(mode: Word) {
        // SAFETY: the mode is the one that Rust assumes, or the one that the caller had.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &mode, options(nostack)) }
    }
}

/// FPCR.
#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub type Word = u64;
    pub const DEFAULT: Word = 0;
    pub const STATUS_FLAGS: Word = 0;

    #[inline(always)]
    pub fn read() -> Word {
        let mode;
        // SAFETY: this only reads the register.
        unsafe { asm!("mrs {}, fpcr", out(reg) mode, options(nostack, preserves_flags)) };
        mode
    }

    #[cold]
    pub fn write(mode: Word) {
        // SAFETY: the mode is the one that Rust assumes, or the one that the caller had.
        unsafe { asm!("msr fpcr, {}", in(reg) mode, options(nostack)) }
    }
}

#[cfg(not(any(
    target_arch = "x86_64",
    all(target_arch = "x86", target_feature = "sse"),
    target_arch = "aarch64"
)))]
mod register {
    pub type Word = u8;
    pub const DEFAULT: Word = 0;
    pub const STATUS_FLAGS: Word = 0;

    pub fn read() -> Word {
        DEFAULT
    }

    pub fn write(_: Word) {}
}
