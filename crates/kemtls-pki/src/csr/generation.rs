//! Verifiable generation, for which no algorithm is available yet.

use kemtls_traits::KeyAlgorithm;

use super::{Csr, read::Fields, refusal};
use crate::{Error, ErrorKind, PrivateKey, algorithm::Identifier};

impl Csr {
    /// The number of simulated parties that balances a proof's size and its time.
    pub const DEFAULT_PARTIES: u32 = 256;

    /// Whether [`Csr::generate`] makes such keys.
    pub fn can_generate(_: KeyAlgorithm) -> bool {
        false
    }

    /// Makes a KEM key together with its request, whose signature is a proof of possession.
    pub fn generate(_: &[&str], _: KeyAlgorithm, _: u32) -> Result<(PrivateKey, Self), Error> {
        Err(ErrorKind::InvalidRequest("this key cannot be made with a proof").into())
    }

    /// The number of parties of its proof, if it has one.
    pub fn parties(&self) -> Option<u32> {
        None
    }
}

pub(super) fn is_proof(_: &Identifier<'_>) -> bool {
    false
}

pub(super) fn verify(_: &Fields<'_>, _: KeyAlgorithm, _: &[u32]) -> Result<(), Error> {
    Err(refusal("its proof is of no known kind"))
}
