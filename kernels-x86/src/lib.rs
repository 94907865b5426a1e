//! Turns a recorded [`Program`] into one AVX2 loop, which keeps a region's values in registers.
//!
//! Like the GPU printers, it knows the primitives and no op. Every value of up to 32 bits has a 32-bit lane. `lower` picks
//! vector instructions, `vectors` holds them in SSA form, `allocate` gives them registers, `function` wraps them in loops,
//! and `encode` writes the bytes.

mod allocate;
mod encode;
mod function;
mod lower;
mod vectors;

use std::mem::{self, MaybeUninit};

use memmap2::{Mmap, MmapMut};
use skudo_graph::program::Program;

/// A longer loop would outgrow the CPU's cache of decoded instructions.
const MOST_VALUES: usize = 1000;
/// The most registers' worth of memory for values that have no register.
const MOST_SLOTS: usize = 512;

/// Where a tensor's rows are: the address of the first, the bytes from one to the next, and a word that is not read.
pub type Rows = [usize; 3];

#[repr(C, align(32))]
struct Slots([[u8; 32]; MOST_SLOTS]);

/// A loop's machine code.
#[derive(Debug)]
pub struct Loop {
    pages: Mmap,
    /// Where the function with plain stores starts, and the one whose stores bypass the cache.
    entries: [usize; 2],
}

impl Loop {
    /// A program's first inputs are tensors, and `dense` says whether each one's row has adjacent elements or repeats one.
    /// Its other inputs are numbers.
    ///
    /// It is `None` for 64-bit values, loops, integer division, conversions between u32 and f32, or a very long program. So it
    /// is on a system that refuses executable memory.
    pub fn new(program: &Program, dense: &[bool]) -> Option<Self> {
        if program.types.len() > MOST_VALUES {
            return None;
        }
        let (bytes, entries) = function::assemble(&lower::lower(program, dense)?)?;
        let mut pages = MmapMut::map_anon(bytes.len()).ok()?;
        pages.copy_from_slice(&bytes);
        Some(Self { pages: pages.make_exec().ok()?, entries })
    }

    /// Computes `count` rows of `len` points. `tensors` has the inputs, and then the results.
    ///
    /// # Safety
    ///
    /// This is an x86-64 System V platform with AVX2, FMA and F16C. Every row of an input is readable, and of a result writable. A row of results may
    /// coincide with the same row of an input, and overlaps nothing else. `numbers` has the bits of each number. With
    /// `streams`, every row of results starts on a multiple of 32 bytes, and a store fence must follow.
    #[inline]
    pub unsafe fn run(&self, [count, len]: [usize; 2], tensors: *const Rows, numbers: &[u64], streams: bool) {
        type Function = unsafe extern "C" fn(*const Rows, *mut Slots, usize, *const u64, usize);
        let mut slots = MaybeUninit::uninit();
        if count > 0 {
            // SAFETY: `function` wrote one of this signature there, and the caller vouches for its arguments.
            unsafe {
                let entry = self.pages.as_ptr().add(self.entries[usize::from(streams)]);
                mem::transmute::<*const u8, Function>(entry)(
                    tensors,
                    slots.as_mut_ptr(),
                    len,
                    numbers.as_ptr(),
                    count,
                );
            }
        }
    }
}
