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

use std::panic::{UnwindSafe, catch_unwind};

use kemtls_traits::{Algorithms, CryptoError, Info};

#[doc(hidden)]
pub use mceliece::CLASSIC_MCELIECE;
#[doc(hidden)]
pub use rsa::RSA_3072;

/// Appends the archive's groups, certificate KEMs and signatures, alone and hybrid, to a table.
pub fn extend(table: &mut Algorithms) {
    table.groups.to_mut().extend(&rows::ROWS.groups);
    table.kems.to_mut().extend(&rows::ROWS.kems);
    table.signatures.to_mut().extend(&rows::ROWS.signatures);
}

/// Whether a row is one of those that [`extend`] appends.
#[doc(hidden)]
pub fn contains(info: &Info) -> bool {
    let rows::Rows { groups, kems, signatures } = &*rows::ROWS;
    let groups = groups.iter().map(|row| &row.info);
    let keys = kems.iter().map(|row| &row.info).chain(signatures.iter().map(|row| &row.info));
    groups.chain(keys).any(|ours| ours.name == info.name)
}

/// Whether an archived row stores its post-quantum public key behind the private key, which the
/// library cannot derive it from. Published sizes of private keys do not count it.
#[doc(hidden)]
pub fn appends_public_key(info: &Info) -> bool {
    CLASSIC_MCELIECE.iter().any(|row| row.info.name == info.name)
        || rows::ROWS.signatures.iter().any(|row| row.info.name == info.name)
        || (contains(info) && info.name.contains("NTRU-"))
}

/// The libraries' wrappers assert that their C code succeeded, which HQC's does not on a damaged
/// ciphertext.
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
