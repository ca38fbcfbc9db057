//! Pointers from C as references. What can be checked of them is, and the header demands the rest.

use core::slice;

use crate::status::Status;

/// # Safety
///
/// `pointer` is null, misaligned, or valid for `'a`.
pub(crate) unsafe fn input<'a, T>(pointer: *const T) -> Result<&'a T, Status> {
    check(pointer)?;
    // SAFETY: the caller promises it.
    Ok(unsafe { &*pointer })
}

/// Sets an output to what it is after a failure.
///
/// # Safety
///
/// `pointer` is null, misaligned, or ours to write for `'a`.
pub(crate) unsafe fn output<'a, T>(pointer: *mut T, initial: T) -> Result<&'a mut T, Status> {
    check(pointer)?;
    // SAFETY: the caller promises it.
    unsafe {
        pointer.write(initial);
        Ok(&mut *pointer)
    }
}

/// # Safety
///
/// `start` is null, or valid for `len` bytes and for `'a`.
pub(crate) unsafe fn bytes<'a>(start: *const u8, len: usize) -> Result<&'a [u8], Status> {
    if len == 0 {
        return Ok(&[]);
    }
    check_range(start, len)?;
    // SAFETY: the caller promises it.
    Ok(unsafe { slice::from_raw_parts(start, len) })
}

/// # Safety
///
/// As for [`bytes`], and they are ours to write.
pub(crate) unsafe fn buffer<'a>(start: *mut u8, len: usize) -> Result<&'a mut [u8], Status> {
    if len == 0 {
        return Ok(&mut []);
    }
    check_range(start, len)?;
    // SAFETY: the caller promises it.
    Ok(unsafe { slice::from_raw_parts_mut(start, len) })
}

pub(crate) fn check<T>(pointer: *const T) -> Result<(), Status> {
    require(!pointer.is_null() && pointer.is_aligned())
}

/// This catches a negative length, such as a socket's -1.
fn check_range(start: *const u8, len: usize) -> Result<(), Status> {
    check(start)?;
    require(isize::try_from(len).is_ok() && start.addr().checked_add(len).is_some())
}

pub(crate) fn require(is_valid: bool) -> Result<(), Status> {
    if is_valid { Ok(()) } else { Err(Status::InvalidArgument) }
}
