//! Signatures by a certificate's own key, and above all its endorsement of an account.
//!
//! Anybody can copy a signed request, so sending one does not show that the sender holds the key.
//! An endorsement names the account, and is of no use to another.

use kemtls_crypto::SystemRandom;
use kemtls_pki::{PrivateKey, PublicKey};
use kemtls_traits::{KeyAlgorithm, SignatureScheme};

use crate::Error;

/// No CertificateVerify, DER structure or JWS begins with this.
const CONTEXT: &str = "kemtls ACME endorsement 1\0";

/// The scheme under which a key of this algorithm signs requests. A KEM has none.
pub(crate) fn scheme(algorithm: KeyAlgorithm) -> Option<&'static SignatureScheme> {
    match algorithm {
        KeyAlgorithm::Signature(row) => row.schemes.first(),
        KeyAlgorithm::Kem(_) => None,
    }
}

pub(crate) fn sign(key: &PrivateKey, message: &[u8]) -> Result<Vec<u8>, Error> {
    let (signer, scheme) = key.signing_key().zip(scheme(key.algorithm())).ok_or(Error::Crypto)?;
    let signature = signer.sign(scheme, message, &mut SystemRandom).or(Err(Error::Crypto))?;
    // A signature spoilt by a fault can reveal the key.
    is_by(&key.public_key(), message, &signature).then_some(signature).ok_or(Error::Crypto)
}

/// `thumbprint` is that of the account's key.
pub(crate) fn endorse(key: &PrivateKey, thumbprint: &str) -> Result<Vec<u8>, Error> {
    sign(key, [CONTEXT, thumbprint].concat().as_bytes())
}

pub(crate) fn endorses(key: &PublicKey, thumbprint: &str, signature: &[u8]) -> bool {
    is_by(key, [CONTEXT, thumbprint].concat().as_bytes(), signature)
}

fn is_by(key: &PublicKey, message: &[u8], signature: &[u8]) -> bool {
    scheme(key.algorithm())
        .is_some_and(|it| it.verifier.verify(key.key(), message, signature).is_ok())
}
