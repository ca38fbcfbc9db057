//! A program's side of the protocol in `docs/external-kems.md`, for KEMs with NIST's C interface.

use std::{
    ffi::c_int,
    io::{self, Write},
    mem::MaybeUninit,
    time::Duration,
};

/// What the lab is told about all the KEMs of a program.
pub struct Family {
    pub status: &'static str,
    pub revision: &'static str,
}

/// In bytes.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub public_key: usize,
    pub private_key: usize,
    pub ciphertext: usize,
    pub secret: usize,
}

/// One parameter set. Its functions give a status of the type `S`, which is 0 for success.
pub struct Kem<S = c_int> {
    pub name: &'static str,
    pub level: u8,
    pub sizes: Sizes,
    pub keypair: unsafe extern "C" fn(public_key: *mut u8, private_key: *mut u8) -> S,
    pub encapsulate: unsafe extern "C" fn(ciphertext: *mut u8, *mut u8, public_key: *const u8) -> S,
    pub decapsulate: unsafe extern "C" fn(secret: *mut u8, ciphertext: *const u8, *const u8) -> S,
}

/// The [`Kem`] of one module of a `pqcrypto` crate. It calls the C functions themselves, since the
/// crate's wrappers would add copies to the timings.
#[macro_export]
macro_rules! pqclean {
    ($name:literal, $level:literal, $module:ident, $keypair:path, $enc:path, $dec:path) => {
        $crate::Kem {
            name: $name,
            level: $level,
            sizes: $crate::Sizes {
                public_key: $module::public_key_bytes(),
                private_key: $module::secret_key_bytes(),
                ciphertext: $module::ciphertext_bytes(),
                secret: $module::shared_secret_bytes(),
            },
            keypair: $keypair,
            encapsulate: $enc,
            decapsulate: $dec,
        }
    };
}

/// Answers requests until the input ends.
///
/// # Safety
///
/// The functions of each KEM must touch no more of a buffer than its `sizes` say.
pub unsafe fn serve<S>(family: Family, kems: &[Kem<S>], code: fn(S) -> c_int) -> io::Result<()> {
    let Family { status, revision } = family;
    let mut out = io::stdout().lock();
    writeln!(out, "kemtls-kem 1")?;
    for Kem { name, level, sizes, .. } in kems {
        let Sizes { public_key, private_key, ciphertext, secret } = sizes;
        let sizes = format!("{public_key} {private_key} {ciphertext} {secret}");
        writeln!(out, "kem {name} {level} {status} post-quantum {sizes} {revision}")?;
    }
    writeln!(out, "ready")?;
    out.flush()?;
    for request in io::stdin().lines() {
        // SAFETY: as the caller promises.
        match unsafe { answer(&request?, kems, code) } {
            Ok(answer) => writeln!(out, "ok {answer}")?,
            Err(why) => writeln!(out, "error {why}")?,
        }
        out.flush()?;
    }
    Ok(())
}

/// # Safety
///
/// As for [`serve`].
unsafe fn answer<S>(
    request: &str,
    kems: &[Kem<S>],
    code: fn(S) -> c_int,
) -> Result<String, &'static str> {
    let fields: Vec<&str> = request.split(' ').collect();
    let [verb, name, count, inputs @ ..] = fields.as_slice() else {
        return Err("the request is too short");
    };
    let kem = kems.iter().find(|kem| kem.name == *name).ok_or("there is no such KEM")?;
    let count = count.parse().ok().filter(|&count| count > 0).ok_or("the count is wrong")?;
    let Sizes { public_key, private_key, ciphertext, secret } = kem.sizes;
    let (time, values) = match (*verb, inputs) {
        ("keygen", []) => {
            let (mut public, mut private) = (vec![0; public_key], vec![0; private_key]);
            // SAFETY: the buffers have the KEM's sizes.
            let call = || code(unsafe { (kem.keypair)(public.as_mut_ptr(), private.as_mut_ptr()) });
            (timed(count, call)?, vec![public, private])
        }
        ("encaps", [public]) => {
            let public = from_hex(public, public_key)?;
            let (mut sealed, mut secret) = (vec![0; ciphertext], vec![0; secret]);
            let to = (sealed.as_mut_ptr(), secret.as_mut_ptr());
            // SAFETY: the buffers have the KEM's sizes.
            let call = || code(unsafe { (kem.encapsulate)(to.0, to.1, public.as_ptr()) });
            (timed(count, call)?, vec![sealed, secret])
        }
        ("decaps", [private, sealed]) => {
            let (private, sealed) =
                (from_hex(private, private_key)?, from_hex(sealed, ciphertext)?);
            let mut secret = vec![0; secret];
            let to = secret.as_mut_ptr();
            // SAFETY: the buffers have the KEM's sizes.
            let call = || code(unsafe { (kem.decapsulate)(to, sealed.as_ptr(), private.as_ptr()) });
            (timed(count, call)?, vec![secret])
        }
        _ => return Err("there is no such request"),
    };
    let values: Vec<String> = values.iter().map(hex::encode).collect();
    Ok(format!("{} {}", time.as_nanos(), values.join(" ")))
}

fn timed(count: u32, mut call: impl FnMut() -> c_int) -> Result<Duration, &'static str> {
    let start = cpu_time();
    let succeeded = (0..count).all(|_| call() == 0);
    let time = cpu_time().saturating_sub(start);
    if succeeded { Ok(time) } else { Err("the library reports a failure") }
}

fn cpu_time() -> Duration {
    let mut time = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the pointer is to a whole `timespec`, for which all zeros are a value too.
    let time = unsafe {
        libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, time.as_mut_ptr());
        time.assume_init()
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

fn from_hex(text: &str, len: usize) -> Result<Vec<u8>, &'static str> {
    hex::decode(text).ok().filter(|bytes| bytes.len() == len).ok_or("a value has the wrong form")
}
