pub(crate) mod composite;
pub(crate) mod ecdsa;
pub(crate) mod ed25519;
pub(crate) mod ml_dsa;
pub(crate) mod rsa;
#[cfg(feature = "slh-dsa")]
pub(crate) mod slh_dsa;

use aws_lc_rs::signature::{ParsedPublicKey, VerificationAlgorithm};
use kemtls_traits::CryptoError;

const SIGNING_FAILED: CryptoError = CryptoError::Failed("the signature could not be made");
const WRONG_SCHEME: CryptoError = CryptoError::Failed("the key does not sign under this scheme");

/// Callers check the form of `public_key` first: the library would also take a whole
/// SubjectPublicKeyInfo in its place.
fn parse(
    algorithm: &'static dyn VerificationAlgorithm,
    public_key: &[u8],
) -> Result<ParsedPublicKey, CryptoError> {
    ParsedPublicKey::new(algorithm, public_key).or(Err(CryptoError::InvalidPublicKey))
}

fn verify(
    algorithm: &'static dyn VerificationAlgorithm,
    public_key: &[u8],
    message: &[u8],
    signature: &[u8],
) -> Result<(), CryptoError> {
    parse(algorithm, public_key)?.verify_sig(message, signature).or(Err(CryptoError::BadSignature))
}
