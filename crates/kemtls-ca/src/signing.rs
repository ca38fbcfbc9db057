//! Signing certificates, CRLs and requests.

use kemtls_crypto::SystemRandom;
use kemtls_der as asn1;
use kemtls_pki::{Error, ErrorKind, PrivateKey};
use kemtls_traits::KeyAlgorithm;
use kemtls_x509::{algorithm, text::with_article};

/// Signs a body, which is built from the signature's AlgorithmIdentifier, and wraps the three.
pub(crate) fn sign(
    key: &PrivateKey,
    body: impl FnOnce(&[u8]) -> Vec<u8>,
) -> Result<Vec<u8>, Error> {
    let algorithm = key.algorithm();
    let failed = |cause| ErrorKind::Crypto { algorithm, cause };
    let (KeyAlgorithm::Signature(row), Some(signer)) = (algorithm, key.signing_key()) else {
        let found = format!("{} key", with_article(algorithm.info().name));
        return Err(ErrorKind::WrongContent { expected: "a key that can sign", found }.into());
    };
    let scheme = row.schemes.first().ok_or(ErrorKind::InvalidRow(row.oid))?;
    let identifier = asn1::sequence(&[&algorithm::encode((scheme.oid, scheme.parameters))?]);
    let body = body(&identifier);
    let signature = signer.sign(scheme, &body, &mut SystemRandom).map_err(failed)?;
    // A signature spoilt by a fault can reveal the key, so none leaves unchecked.
    scheme.verifier.verify(signer.public_key(), &body, &signature).map_err(failed)?;
    Ok(asn1::sequence(&[&body, &identifier, &asn1::bit_string(&signature)]))
}
