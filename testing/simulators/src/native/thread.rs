//! One thread of a kernel, and the calls that it makes back into the simulator.

use std::cell::{Cell, RefCell};

use corosensei::Yielder;

use super::access::{Translator, VECTOR_BYTES};
use crate::boundary::contained;
use crate::machine::{Fault, Result, Spaces};

/// What the threads of a launch share.
pub struct Context<'a> {
    pub translator: RefCell<Translator<'a>>,
    /// C++ cannot be stopped halfway, so a thread that faults runs on, and only the first fault is kept.
    fault: Cell<Option<Fault>>,
    /// Takes the accesses that were refused.
    sink: Cell<[u8; VECTOR_BYTES]>,
}

impl<'a> Context<'a> {
    pub fn new(spaces: Spaces<'a>) -> Self {
        Self { translator: Translator::new(spaces).into(), fault: None.into(), sink: Cell::default() }
    }

    #[cold]
    pub fn fail(&self, fault: Fault) {
        self.fault.set(self.fault.take().or(Some(fault)));
    }

    pub fn outcome(&self) -> Result {
        self.fault.take().map_or(Ok(()), Err)
    }
}

/// It starts as `Thread` in host.h does.
#[repr(C)]
pub struct Thread<'a, 'b> {
    index: u32,
    block: u32,
    access: extern "C" fn(&Self, u64, u32) -> *mut u8,
    shared: extern "C" fn(&Self, u32, u32) -> u64,
    barrier: extern "C" fn(&Self, u32),
    context: &'a Context<'b>,
    /// Hands over the line of a barrier. Only a thread on a fiber has one.
    yielder: Option<&'a Yielder<(), u32>>,
}

impl<'a, 'b> Thread<'a, 'b> {
    pub fn new(
        index: u32,
        block: u32,
        context: &'a Context<'b>,
        yielder: Option<&'a Yielder<(), u32>>,
    ) -> Self {
        Self {
            index,
            block,
            access: Self::access,
            shared: Self::shared,
            barrier: Self::barrier,
            context,
            yielder,
        }
    }

    extern "C" fn access(&self, address: u64, bytes: u32) -> *mut u8 {
        let place = self.attempt(|translator| translator.translate(address, bytes as usize));
        place.unwrap_or(self.context.sink.as_ptr().cast())
    }

    extern "C" fn shared(&self, line: u32, bytes: u32) -> u64 {
        self.attempt(|translator| translator.declare_shared(line, bytes)).unwrap_or(0)
    }

    extern "C" fn barrier(&self, line: u32) {
        if let Some(yielder) = self.yielder {
            yielder.suspend(line);
        }
    }

    #[inline]
    fn attempt<T>(&self, body: impl FnOnce(&mut Translator) -> Result<T>) -> Option<T> {
        let outcome = contained(|| body(&mut self.context.translator.borrow_mut()));
        outcome.map_err(|fault| self.context.fail(fault.at(format!("thread {}", self.index)))).ok()
    }
}
