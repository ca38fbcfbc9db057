//! ML-DSA public keys with their matrix, which halves the time of a verification. Only our kernel
//! can keep one: AWS-LC samples the matrix anew for each signature.

use std::sync::atomic::AtomicUsize;

use kemtls_kernels::{Cpu, ml_dsa::ExpandedKey};
use kemtls_traits::{CryptoError, VerifyingKey};

use super::MlDsa;
use crate::permit::Permit;

/// How many more expanded keys this process may hold, of 20 to 64 KiB each.
static FREE_KEYS: AtomicUsize = AtomicUsize::new(128);

/// An expanded key, and the context of the signatures that it checks.
struct Expanded {
    key: ExpandedKey,
    context: &'static [u8],
    _permit: Permit,
}

pub(super) fn expand(
    algorithm: &MlDsa,
    public_key: &[u8],
    context: &'static [u8],
) -> Option<Box<dyn VerifyingKey>> {
    let (cpu, _permit) = (Cpu::enabled()?, Permit::take(&FREE_KEYS)?);
    let key = ExpandedKey::new(cpu, algorithm.kernel, public_key).ok()?;
    Some(Box::new(Expanded { key, context, _permit }))
}

impl VerifyingKey for Expanded {
    fn verify(&self, message: &[u8], signature: &[u8]) -> Result<(), CryptoError> {
        self.key.verify(message, self.context, signature).or(Err(CryptoError::BadSignature))
    }
}
