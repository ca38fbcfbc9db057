//! The C functions that make a KEM key together with its certificate request.

use std::ffi::{c_char, c_int};

use kemtls::{ALGORITHMS, pki::Csr};
use kemtls_bindings::Zeroizing;

use crate::{
    arguments::{Output, output, required, strings, text, utf8},
    status::{Progress, free, pointer, status},
};

/// The header's `kemtls_request`.
struct Request {
    csr: Csr,
    /// It ends with a NUL.
    key_pem: Zeroizing<Vec<u8>>,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_request_new(
    names: *const *const c_char,
    kem: *const c_char,
    request: Output<'_, Option<Box<Request>>>,
) -> c_int {
    status(|| {
        let request = output(request, "request", None)?;
        let names = required((!names.is_null()).then_some(names), "names")?;
        // SAFETY: the header asks this of our caller.
        let (names, kem) = unsafe { (strings(names), text(kem, "kem")?) };
        let names = names.iter().map(|name| utf8(name, "names")).collect::<Result<Vec<_>, _>>()?;
        let algorithm = ALGORITHMS.key_algorithm(kem).map_err(kemtls::Error::from)?;
        let (key, csr) = Csr::generate(&names, algorithm, Csr::DEFAULT_PARTIES)?;
        let key_pem = [&key.to_pem()[..], &[0]].concat().into();
        *request = Some(Box::new(Request { csr, key_pem }));
        Ok(Progress::Done)
    })
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_request_der(request: Option<&Request>, len: Output<'_, usize>) -> *const u8 {
    pointer(|| {
        let (len, der) = (output(len, "len", 0)?, required(request, "request")?.csr.der());
        *len = der.len();
        Ok(der.as_ptr())
    })
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_request_key_pem(request: Option<&Request>) -> *const c_char {
    pointer(|| Ok(required(request, "request")?.key_pem.as_ptr().cast()))
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_request_free(request: Option<Box<Request>>) {
    free(request);
}
