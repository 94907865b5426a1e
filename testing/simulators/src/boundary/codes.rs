//! A library's error codes, and their names.

use std::ffi::CStr;

use crate::machine::{Kind, Machine, Result};

pub type Status = i32;
pub const SUCCESS: Status = 0;

pub struct Code {
    status: Status,
    /// A code that only injection produces has none.
    kind: Option<Kind>,
    pub name: &'static CStr,
    pub description: &'static CStr,
}

pub const fn raised(status: Status, kind: Kind, name: &'static CStr, description: &'static CStr) -> Code {
    Code { status, kind: Some(kind), name, description }
}

pub const fn named(status: Status, name: &'static CStr, description: &'static CStr) -> Code {
    Code { status, kind: None, name, description }
}

pub struct Codes {
    /// For the faults that have no code of their own.
    pub unknown: Status,
    pub known: &'static [Code],
}

impl Codes {
    pub fn find(&self, status: Status) -> Option<&Code> {
        self.known.iter().find(|code| code.status == status)
    }

    /// Enters a call's outcome in the ledger, and gives what the call must return.
    pub fn conclude(&self, machine: &mut Machine, entry_point: &str, outcome: Result) -> Status {
        let Err(fault) = outcome else {
            machine.ledger.call_succeeded(entry_point);
            return SUCCESS;
        };
        let code = self.known.iter().find(|code| code.kind == Some(fault.kind));
        machine.ledger.report(&fault.at(entry_point));
        code.map_or(self.unknown, |code| code.status)
    }
}
