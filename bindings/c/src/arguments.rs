//! Checks C's pointers, and turns them into Rust's types. Errors name the argument as the header
//! does.

use std::{
    ffi::{CStr, c_char},
    mem::MaybeUninit,
    slice,
};

use kemtls_bindings::{Cause, Error};

/// Where a function stores a result. C may have left it uninitialised.
pub(crate) type Output<'a, T> = Option<&'a mut MaybeUninit<T>>;

pub(crate) fn invalid(problem: impl Into<String>) -> Error {
    Error::new(Cause::InvalidArgument, problem.into())
}

pub(crate) fn required<T>(argument: Option<T>, name: &str) -> Result<T, Error> {
    argument.ok_or_else(|| invalid(format!("`{name}` is NULL")))
}

/// An output, set to the value that it has after a failure.
pub(crate) fn output<'a, T>(
    place: Output<'a, T>,
    name: &str,
    blank: T,
) -> Result<&'a mut T, Error> {
    Ok(required(place, name)?.write(blank))
}

/// # Safety
/// `start` is null, or points to `len` bytes that outlive the call.
pub(crate) unsafe fn bytes<'a>(
    start: *const u8,
    len: usize,
    name: &str,
) -> Result<&'a [u8], Error> {
    check_span(start, len, name)?;
    // SAFETY: the caller's promise.
    Ok(if len == 0 { &[] } else { unsafe { slice::from_raw_parts(start, len) } })
}

/// # Safety
/// `start` is null, or has room for `len` bytes that nothing else uses. They must only be written.
pub(crate) unsafe fn room<'a>(
    start: *mut u8,
    len: usize,
    name: &str,
) -> Result<&'a mut [u8], Error> {
    check_span(start, len, name)?;
    if len == 0 {
        return Err(invalid(format!("`{name}` has no room")));
    }
    // SAFETY: the caller's promise.
    Ok(unsafe { slice::from_raw_parts_mut(start, len) })
}

/// # Safety
/// `start` is null, or a C string that outlives the call.
pub(crate) unsafe fn text<'a>(start: *const c_char, name: &str) -> Result<&'a str, Error> {
    let start = required((!start.is_null()).then_some(start), name)?;
    // SAFETY: the caller's promise.
    utf8(unsafe { CStr::from_ptr(start) }, name)
}

pub(crate) fn utf8<'a>(text: &'a CStr, name: &str) -> Result<&'a str, Error> {
    text.to_str().map_err(|_| invalid(format!("`{name}` is not UTF-8")))
}

/// # Safety
/// `first` is null, or begins an array of C strings that ends with a null and outlives the call.
pub(crate) unsafe fn strings<'a>(first: *const *const c_char) -> Vec<&'a CStr> {
    let mut all = Vec::new();
    // SAFETY: the caller's promise. No entry is read behind the first null.
    unsafe {
        while !first.is_null() && !first.add(all.len()).read().is_null() {
            all.push(CStr::from_ptr(first.add(all.len()).read()));
        }
    }
    all
}

fn check_span(start: *const u8, len: usize, name: &str) -> Result<(), Error> {
    // This is what a failed read(2) gives, if its result is passed on unchecked.
    if isize::try_from(len).is_err() {
        return Err(invalid(format!("the length of `{name}` is negative")));
    }
    required((len == 0 || !start.is_null()).then_some(()), name)
}
