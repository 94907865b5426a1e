//! The counters that tests read, and the errors that they inject.

use std::collections::HashMap;
use std::io::Write;

use super::Fault;

struct Injection {
    entry_point: String,
    skip: u32,
    code: i32,
}

impl Injection {
    fn is_for(&self, entry_point: &str) -> bool {
        self.entry_point == entry_point || self.entry_point == "*"
    }
}

#[derive(Default)]
pub struct Ledger {
    counts: HashMap<&'static str, u64>,
    injections: Vec<Injection>,
}

impl Ledger {
    pub fn add(&mut self, name: &'static str, amount: u64) {
        *self.counts.entry(name).or_default() += amount;
    }

    pub fn count(&self, name: &str) -> u64 {
        self.counts.get(name).copied().unwrap_or(0)
    }

    pub fn report(&mut self, fault: &Fault) {
        if let Some(cause) = &fault.cause {
            self.add("faults", 1);
            // A closed stderr must not change the call's result.
            let _ = writeln!(std::io::stderr(), "simulated GPU fault: {cause}");
        }
    }

    pub fn inject(&mut self, entry_point: String, skip: u32, code: i32) {
        self.injections.push(Injection { entry_point, skip, code });
    }

    pub fn clear_injections(&mut self) {
        self.injections.clear();
    }

    /// Counts a call, and returns the injected code that it must fail with, if one is due.
    pub fn begin_call(&mut self, entry_point: &'static str) -> Option<i32> {
        self.add(entry_point, 1);
        let due = self.injections.iter().position(|it| it.is_for(entry_point) && it.skip == 0)?;
        self.add("injected", 1);
        Some(self.injections.remove(due).code)
    }

    pub fn call_succeeded(&mut self, entry_point: &str) {
        for injection in self.injections.iter_mut().filter(|it| it.is_for(entry_point)) {
            injection.skip = injection.skip.saturating_sub(1);
        }
    }
}
