//! The algorithms of published comparisons that have since been replaced, for `kemtls-lab`.
//!
//! **Protect nothing with these.** Their libraries are unmaintained, wipe no secrets, and have
//! known faults. Their code points and OIDs mean something only between two copies of the lab.
//!
//! ```
//! let mut table = kemtls_crypto::ALGORITHMS.clone();
//! kemtls_archive::extend(&mut table);
//! assert_eq!(table.group("X25519Kyber768Draft00")?.code, 0x6399);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod hybrid_signature;
mod kem;
mod mceliece;
mod rows;
mod rsa;
mod signature;
pub mod tls12;

use std::{
    panic::{UnwindSafe, catch_unwind},
    ptr,
};

use kemtls_traits::{Algorithms, CryptoError, Info};

pub use mceliece::CLASSIC_MCELIECE;
pub use rsa::RSA_3072;

/// Appends the archive's groups, certificate KEMs and signatures, alone and hybrid, to a table.
pub fn extend(table: &mut Algorithms) {
    table.groups.to_mut().extend(&rows::ROWS.groups);
    table.kems.to_mut().extend(&rows::ROWS.kems);
    table.signatures.to_mut().extend(&rows::ROWS.signatures);
}

/// Whether `info` is part of a row that [`extend`] appends. It goes by the row's address, so a
/// copy does not count, and neither does a row of your own with the same name.
pub fn contains(info: &Info) -> bool {
    rows::ROWS.appended_lens.iter().any(|&(ours, _)| ptr::eq(ours, info))
}

/// How many bytes of a row's stored private key are a public key that the archive has appended,
/// because the library cannot derive it. Published sizes of private keys do not count them.
///
/// It is 0 for rows from elsewhere. As in [`contains`], a row is known by its address.
pub fn appended_len(info: &Info) -> usize {
    let mceliece = CLASSIC_MCELIECE.iter().map(|row| (&row.info, row.kem.sizes().public_key));
    let mut rows = rows::ROWS.appended_lens.iter().copied().chain(mceliece);
    rows.find(|&(ours, _)| ptr::eq(ours, info)).map_or(0, |(_, len)| len)
}

/// Turns a panic into an error. The libraries' wrappers assert that their C code succeeded, and
/// HQC's fails on a damaged ciphertext.
fn guarded<T>(
    call: impl FnOnce() -> T + UnwindSafe,
    refusal: CryptoError,
) -> Result<T, CryptoError> {
    catch_unwind(call).map_err(|_| refusal)
}

const FAILED: CryptoError = CryptoError::Failed("the archived library failed");
const WRONG_LENGTH: CryptoError = CryptoError::InvalidPrivateKey("it has the wrong length");

/// Copies a public key or a ciphertext to the caller's buffer.
fn deliver(value: &[u8], buffer: &mut [u8]) -> Result<(), CryptoError> {
    if value.len() != buffer.len() {
        return Err(CryptoError::Failed("the buffer does not have the KEM's stated size"));
    }
    buffer.copy_from_slice(value);
    Ok(())
}
