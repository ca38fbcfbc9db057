//! The statuses that C gets in place of errors and panics, and each thread's last error.

use std::{
    cell::RefCell,
    ffi::{CString, c_char, c_int},
    panic::{AssertUnwindSafe, catch_unwind},
    ptr,
};

use kemtls_bindings::{Cause, Error};

/// What a call that did not fail gives. Each has the number that the header gives it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Done = 0,
    WantRead = -1,
    WantWrite = -2,
    Redial = -3,
}

const NO_ALERT: c_int = -1;

thread_local! {
    /// The message, and the peer's alert.
    static LAST_ERROR: RefCell<Option<(CString, c_int)>> = const { RefCell::new(None) };
}

/// Runs the body of a function that gives a status.
pub(crate) fn status(call: impl FnOnce() -> Result<Progress, Error>) -> c_int {
    guard(call).map_or_else(|cause| cause as c_int, |progress| progress as c_int)
}

/// Runs the body of a function that gives a pointer, which is null after an error.
pub(crate) fn pointer<T>(call: impl FnOnce() -> Result<*const T, Error>) -> *const T {
    guard(call).unwrap_or(ptr::null())
}

/// Frees what C owned.
pub(crate) fn free<T>(owned: Option<Box<T>>) {
    let _ = guard(|| Ok(owned.map(drop)));
}

/// Text for C, which cannot hold a NUL.
pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// A panic would be a bug of ours, and must not end the caller's process.
fn guard<T>(call: impl FnOnce() -> Result<T, Error>) -> Result<T, Cause> {
    let panicked = |_| Err(Error::new(Cause::Internal, "the library panicked, which is a bug"));
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(panicked).map_err(|error| {
        let alert = error.alert().map_or(NO_ALERT, |alert| alert.0.into());
        // A thread that is ending has nowhere to keep it.
        let _ =
            LAST_ERROR.try_with(|last| last.replace(Some((c_string(&error.to_string()), alert))));
        error.cause()
    })
}

fn last_error() -> Option<(*const c_char, c_int)> {
    let parts = |(message, alert): &(CString, c_int)| (message.as_ptr(), *alert);
    LAST_ERROR.try_with(|last| last.borrow().as_ref().map(parts)).ok()?
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_error_message() -> *const c_char {
    last_error().map_or(c"".as_ptr(), |(message, _)| message)
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_error_alert() -> c_int {
    last_error().map_or(NO_ALERT, |(_, alert)| alert)
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_status_name(status: c_int) -> *const c_char {
    let progress = [
        (Progress::Done, c"ok"),
        (Progress::WantRead, c"want_read"),
        (Progress::WantWrite, c"want_write"),
        (Progress::Redial, c"redial"),
    ];
    let progress = progress.into_iter().map(|(progress, name)| (progress as c_int, name));
    let mut all = progress.chain(Cause::ALL.iter().map(|cause| (*cause as c_int, cause.c_name())));
    all.find(|(number, _)| *number == status).map_or(c"unknown", |(_, name)| name).as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn a_panic_becomes_an_error() {
        assert_eq!(status(|| panic!("a bug")), Cause::Internal as c_int);
        assert!(pointer::<u8>(|| panic!("a bug")).is_null());
        // SAFETY: the message lasts until this thread's next error.
        let message = unsafe { CStr::from_ptr(kemtls_error_message()) };
        assert_eq!(message, c"the library panicked, which is a bug");
    }

    #[test]
    fn the_header_gives_each_cause_its_number() {
        let header = include_str!("../include/kemtls.h");
        let declared = header.lines().map(|line| line.trim().trim_end_matches(','));
        let declared = declared.filter(|line| line.starts_with("KEMTLS_ERROR_"));
        let expected = Cause::ALL.iter().map(|cause| {
            format!("KEMTLS_ERROR_{} = {}", cause.name().to_uppercase(), *cause as c_int)
        });
        assert_eq!(Vec::from_iter(declared), Vec::from_iter(expected));
    }
}
