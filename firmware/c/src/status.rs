//! The header's statuses, and which of them stands for each error.

use core::ffi::{c_char, c_int};

use kemtls_micro::pdk;
use kemtls_traits::CryptoError;

macro_rules! statuses {
    ($($variant:ident = $number:literal $name:literal,)+) => {
        /// Any status but success.
        #[derive(Clone, Copy)]
        #[repr(i8)]
        pub(crate) enum Status {
            $($variant = $number,)+
        }

        #[unsafe(no_mangle)]
        extern "C" fn kemtls_micro_status_name(status: c_int) -> *const c_char {
            match status {
                0 => c"ok",
                $($number => $name,)+
                _ => c"unknown",
            }
            .as_ptr()
        }
    };
}

statuses! {
    WantRead = -1 c"want_read",
    WantWrite = -2 c"want_write",
    InvalidArgument = 1 c"invalid_argument",
    Busy = 2 c"busy",
    NotInitialized = 3 c"not_initialized",
    NotConnected = 4 c"not_connected",
    Closed = 5 c"closed",
    NoRetry = 6 c"no_retry",
    MemoryTooSmall = 7 c"memory_too_small",
    Hooks = 8 c"hooks",
    NoKeys = 9 c"no_keys",
    DamagedKeys = 10 c"damaged_keys",
    NewerKeys = 11 c"newer_keys",
    UnsupportedKey = 12 c"unsupported_key",
    NoRandomness = 13 c"no_randomness",
    Hardware = 14 c"hardware",
    KeyDeclined = 15 c"key_declined",
    Alert = 16 c"alert",
    NotTls = 17 c"not_tls",
    TooLarge = 18 c"too_large",
    BadRecord = 19 c"bad_record",
    Protocol = 20 c"protocol",
}

/// Runs the body of one of the header's functions.
pub(crate) fn status(body: impl FnOnce() -> Result<(), Status>) -> c_int {
    body().map_or_else(|status| status as c_int, |()| 0)
}

/// For the errors of reading keys.
impl From<kemtls_micro::Error> for Status {
    fn from(error: kemtls_micro::Error) -> Self {
        match error {
            kemtls_micro::Error::NoKeys => Self::NoKeys,
            kemtls_micro::Error::NewerKeys => Self::NewerKeys,
            kemtls_micro::Error::KeysTooLarge => Self::MemoryTooSmall,
            kemtls_micro::Error::Config(_) => Self::UnsupportedKey,
            _ => Self::DamagedKeys,
        }
    }
}

impl From<pdk::Error> for Status {
    fn from(error: pdk::Error) -> Self {
        use kemtls_proto::Error as Engine;
        match error {
            pdk::Error::MemoryTooSmall { .. } => Self::MemoryTooSmall,
            pdk::Error::Hardware => Self::Hardware,
            pdk::Error::KeyDeclined => Self::KeyDeclined,
            pdk::Error::RecordTooLarge { .. } | pdk::Error::Protocol(Engine::TooLarge { .. }) => {
                Self::TooLarge
            }
            pdk::Error::Protocol(Engine::Crypto(CryptoError::NoRandomness)) => Self::NoRandomness,
            // The settings were checked, so only a call after closing is left to be refused.
            pdk::Error::Protocol(Engine::Misuse(_)) => Self::Closed,
            pdk::Error::Protocol(Engine::AlertReceived(_)) => Self::Alert,
            pdk::Error::Protocol(Engine::NotTls) => Self::NotTls,
            pdk::Error::Protocol(Engine::Undecryptable { .. }) => Self::BadRecord,
            _ => Self::Protocol,
        }
    }
}
