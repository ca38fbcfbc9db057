//! The C functions that generate, prove and verify. They never read their outputs, which C may
//! leave uninitialised.

use std::{ffi::c_int, slice};

use kemtls_pop::{Options, Parameters, PendingKey};

use crate::{
    parameters::Set,
    status::{Failure, Failure::BadArgument, status},
};

/// The header's `kemtls_pop_pending`.
struct Pending(Parameters, PendingKey);

/// `bytes` is NULL or points to `len` bytes that outlive the call.
unsafe fn input<'a>(bytes: *const u8, len: usize) -> Result<&'a [u8], Failure> {
    match len {
        0 => Ok(&[]),
        _ if bytes.is_null() || isize::try_from(len).is_err() => Err(BadArgument),
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { slice::from_raw_parts(bytes, len) }),
    }
}

/// A caller's buffer, whose length has been checked.
struct Output(*mut u8, usize);

impl Output {
    /// `bytes` is NULL or has room for `len` bytes, which nothing else uses.
    unsafe fn new(bytes: *mut u8, len: usize, expected: usize) -> Result<Self, Failure> {
        if bytes.is_null() || len != expected { Err(BadArgument) } else { Ok(Self(bytes, len)) }
    }

    fn write(self, bytes: &[u8]) {
        assert_eq!(bytes.len(), self.1);
        // SAFETY: `new` was promised room for this many.
        unsafe { self.0.copy_from_nonoverlapping(bytes.as_ptr(), self.1) };
    }
}

fn options(threads: u32) -> Options {
    Options::default().with_threads(threads as usize)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_pop_generate(
    set: Option<&Set>,
    ctx1: *const u8,
    ctx1_len: usize,
    threads: u32,
    public_key: *mut u8,
    public_key_len: usize,
    pending: *mut Box<Pending>,
) -> c_int {
    status(|| {
        let parameters = set.filter(|_| !pending.is_null()).ok_or(BadArgument)?.parameters;
        // SAFETY: the header asks this of our caller.
        let (ctx1, public_key) = unsafe {
            (
                input(ctx1, ctx1_len)?,
                Output::new(public_key, public_key_len, parameters.public_key_len())?,
            )
        };
        let key = kemtls_pop::generate(parameters, ctx1, options(threads))?;
        public_key.write(key.public_key());
        // SAFETY: the caller gave room for a pointer.
        unsafe { pending.write(Box::new(Pending(parameters, key))) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_pop_prove(
    pending: Option<&mut Option<Box<Pending>>>,
    ctx2: *const u8,
    ctx2_len: usize,
    private_key: *mut u8,
    private_key_len: usize,
    proof: *mut u8,
    proof_len: usize,
) -> c_int {
    status(|| {
        let pending = pending.ok_or(BadArgument)?;
        let parameters = pending.as_ref().ok_or(BadArgument)?.0;
        // SAFETY: the header asks this of our caller.
        let (ctx2, private_key, proof) = unsafe {
            (
                input(ctx2, ctx2_len)?,
                Output::new(private_key, private_key_len, parameters.private_key_len())?,
                Output::new(proof, proof_len, parameters.proof_len())?,
            )
        };
        let key = pending.take().ok_or(BadArgument)?.1.prove(ctx2)?;
        private_key.write(key.private_key());
        proof.write(key.proof());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn kemtls_pop_discard(pending: Option<&mut Option<Box<Pending>>>) {
    drop(pending.and_then(Option::take));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn kemtls_pop_verify(
    set: Option<&Set>,
    public_key: *const u8,
    public_key_len: usize,
    ctx1: *const u8,
    ctx1_len: usize,
    ctx2: *const u8,
    ctx2_len: usize,
    proof: *const u8,
    proof_len: usize,
    threads: u32,
) -> c_int {
    status(|| {
        let parameters = set.ok_or(BadArgument)?.parameters;
        let inputs =
            [(public_key, public_key_len), (ctx1, ctx1_len), (ctx2, ctx2_len), (proof, proof_len)];
        // SAFETY: the header asks this of our caller.
        let [public_key, ctx1, ctx2, proof] =
            inputs.map(|(bytes, len)| unsafe { input(bytes, len) });
        Ok(kemtls_pop::verify(parameters, public_key?, ctx1?, ctx2?, proof?, options(threads))?)
    })
}
