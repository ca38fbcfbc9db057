//! The C functions that find and describe parameter sets. A set's pointer stays valid for ever.

use std::{
    ffi::{CStr, CString, c_char, c_int},
    ptr,
    sync::LazyLock,
};

use kemtls_pop::Parameters;

use crate::status::{Failure, status};

/// The header's `kemtls_pop_parameters`.
pub(crate) struct Set {
    pub(crate) parameters: Parameters,
    kem: CString,
    oid: CString,
}

static SETS: LazyLock<Vec<Set>> = LazyLock::new(|| {
    let text = |text| CString::new(text).unwrap_or_default();
    let set = |p: Parameters| Set { parameters: p, kem: text(p.kem()), oid: text(p.oid()) };
    Parameters::all().map(set).collect()
});

/// `name` is NULL or a C string, and `found` is NULL or writable.
unsafe fn find(
    name: *const c_char,
    found: *mut *const Set,
    search: impl FnOnce(&str) -> Result<Parameters, Failure>,
) -> c_int {
    status(|| {
        if name.is_null() || found.is_null() {
            return Err(Failure::BadArgument);
        }
        // SAFETY: the caller gave a C string.
        let parameters = search(&unsafe { CStr::from_ptr(name) }.to_string_lossy())?;
        let set = SETS.iter().find(|set| set.parameters == parameters).ok_or(Failure::Failed)?;
        // SAFETY: the caller gave room for a pointer.
        unsafe { found.write(set) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_pop_find(
    kem: *const c_char,
    parties: u32,
    found: *mut *const Set,
) -> c_int {
    // SAFETY: the header asks the same of our caller.
    unsafe { find(kem, found, |kem| Ok(Parameters::new(kem, parties)?)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_pop_find_oid(oid: *const c_char, found: *mut *const Set) -> c_int {
    // SAFETY: the header asks the same of our caller.
    unsafe { find(oid, found, |oid| Parameters::from_oid(oid).ok_or(Failure::UnknownOid)) }
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_pop_kem(set: Option<&Set>) -> *const c_char {
    set.map_or(ptr::null(), |set| set.kem.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_pop_oid(set: Option<&Set>) -> *const c_char {
    set.map_or(ptr::null(), |set| set.oid.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_pop_parties(set: Option<&Set>) -> u32 {
    set.map_or(0, |set| set.parameters.parties())
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_pop_public_key_len(set: Option<&Set>) -> usize {
    set.map_or(0, |set| set.parameters.public_key_len())
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_pop_private_key_len(set: Option<&Set>) -> usize {
    set.map_or(0, |set| set.parameters.private_key_len())
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_pop_proof_len(set: Option<&Set>) -> usize {
    set.map_or(0, |set| set.parameters.proof_len())
}
