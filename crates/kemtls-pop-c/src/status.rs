//! The status codes that C gets in place of errors and panics, and their messages.

use std::{
    ffi::{c_char, c_int},
    panic::{AssertUnwindSafe, catch_unwind},
};

use kemtls_pop::Error;

/// Each has the number that the header gives it.
#[derive(Clone, Copy)]
pub(crate) enum Failure {
    BadArgument = 1,
    UnknownKem = 2,
    UnknownParties = 3,
    UnknownOid = 4,
    BadPublicKey = 5,
    BadProof = 6,
    Refused = 7,
    NoRandomness = 8,
    Forked = 9,
    Failed = 10,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::UnknownKem => Self::UnknownKem,
            Error::UnknownParties(_) => Self::UnknownParties,
            Error::PublicKeyLength { .. } | Error::MalformedPublicKey => Self::BadPublicKey,
            Error::ProofLength { .. } | Error::MalformedProof => Self::BadProof,
            Error::OpenedValueOutOfRange | Error::Mismatch | Error::CurveSignature => Self::Refused,
            Error::NoRandomness => Self::NoRandomness,
            Error::Forked => Self::Forked,
            _ => Self::Failed,
        }
    }
}

/// A panic would be a bug of ours, and must not end the caller's process.
pub(crate) fn status(call: impl FnOnce() -> Result<(), Failure>) -> c_int {
    let result = catch_unwind(AssertUnwindSafe(call)).unwrap_or(Err(Failure::Failed));
    result.err().map_or(0, |failure| failure as c_int)
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_pop_message(status: c_int) -> *const c_char {
    let message = match status {
        0 => c"success",
        1 => c"an argument is missing, or an output has the wrong length",
        2 => c"verifiable generation does not exist for this KEM",
        3 => c"the number of parties must be 32, 256, 1024 or 65536",
        4 => c"the OID names no parameters of verifiable generation",
        5 => c"the public key has the wrong length or is malformed",
        6 => c"the proof has the wrong length or is malformed",
        7 => c"the proof does not belong to this key and request",
        8 => c"the system gave no randomness",
        9 => c"only the process that made a key may prove it",
        _ => c"the library failed",
    };
    message.as_ptr()
}
