//! SIKE and compressed SIKE. Both are broken: a private key follows from its public key.

use std::{ffi::CString, io};

use kem_serve::{Family, Kem, Sizes, serve};
use oqs_sys::{
    common::{OQS_STATUS, OQS_init},
    kem::OQS_KEM_new,
};

const NAMES: [&str; 8] = [
    "SIKEp434",
    "SIKEp503",
    "SIKEp610",
    "SIKEp751",
    "SIKEp434-compressed",
    "SIKEp503-compressed",
    "SIKEp610-compressed",
    "SIKEp751-compressed",
];

fn main() -> io::Result<()> {
    // SAFETY: no other thread runs.
    unsafe { OQS_init() };
    let find = |name| kem(name).ok_or_else(|| io::Error::other(format!("liboqs lacks {name}")));
    let kems = NAMES.into_iter().map(find).collect::<io::Result<Vec<_>>>()?;
    let family = Family { status: "broken", revision: "round 3, liboqs 0.7.1" };
    // SAFETY: liboqs gives each KEM's sizes with its functions.
    unsafe { serve(family, &kems, |status| status as _) }
}

fn kem(name: &'static str) -> Option<Kem<OQS_STATUS>> {
    let in_liboqs = CString::new(name.replace("SIKE", "SIKE-")).ok()?;
    // SAFETY: the argument is a C string. The result is null or valid, and is never freed.
    let kem = unsafe { OQS_KEM_new(in_liboqs.as_ptr()).as_ref() }?;
    Some(Kem {
        name,
        level: kem.claimed_nist_level,
        sizes: Sizes {
            public_key: kem.length_public_key,
            private_key: kem.length_secret_key,
            ciphertext: kem.length_ciphertext,
            secret: kem.length_shared_secret,
        },
        keypair: kem.keypair?,
        encapsulate: kem.encaps?,
        decapsulate: kem.decaps?,
    })
}
