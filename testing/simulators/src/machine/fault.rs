//! What can go wrong, in no vendor's numbering.

pub type Result<T = (), E = Fault> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    InvalidValue,
    OutOfMemory,
    NotInitialized,
    NoDevice,
    InvalidDevice,
    InvalidImage,
    InvalidContext,
    ContextDestroyed,
    NoBinaryForDevice,
    InvalidCode,
    CodeTooNew,
    InvalidHandle,
    IllegalState,
    NotFound,
    NotReady,
    IllegalAddress,
    MisalignedAddress,
    Timeout,
    LaunchFailed,
    NotSupported,
    ForbiddenInCapture,
    CaptureInvalidated,
    CaptureIsolation,
    CaptureImplicit,
    CapturedEvent,
    CaptureWrongThread,
    Internal,
}

/// Why a call failed.
#[derive(Debug)]
pub struct Fault {
    pub kind: Kind,
    /// The mistake to print and count. A correct program can run out of memory, say, and that has none.
    pub cause: Option<String>,
}

impl Kind {
    #[cold]
    pub fn because(self, cause: impl Into<String>) -> Fault {
        Fault { kind: self, cause: Some(cause.into()) }
    }

    pub fn quietly(self) -> Fault {
        Fault { kind: self, cause: None }
    }
}

impl Fault {
    pub fn with_kind(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }

    /// Says where the fault happened.
    pub fn at(self, place: impl std::fmt::Display) -> Self {
        Self { cause: self.cause.map(|cause| format!("{place}: {cause}")), ..self }
    }
}
