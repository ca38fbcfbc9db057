//! From a KEM's secret to the one that authenticates: HPKE's key schedule and exporter in base
//! mode, with HKDF-SHA256 (RFC 9180, sections 5.1 and 5.3).

use kemtls_traits::{Digest, Hash, KemAlgorithm};

use crate::schedule::Side;

const EXPORT_ONLY: u16 = 0xFFFF;
const INFO: &[u8] = b"tls13 auth-kem";

/// SSs or SSc (AuthKEM, section 4.3.2): the secret that only the holder of `owner`'s key can share.
pub(crate) fn authentication_secret(
    sha256: &dyn Hash,
    algorithm: &KemAlgorithm,
    kem_secret: &[u8],
    owner: Side,
) -> Digest {
    let context: &[u8] = match owner {
        Side::Client => b"client authentication",
        Side::Server => b"server authentication",
    };
    export(sha256, [algorithm.hpke_id, EXPORT_ONLY], kem_secret, INFO, context)
}

/// Derives the key with which the holder of a KEM key answers a CA's challenge, from the secret
/// that the CA encapsulated to it.
///
/// It is the derivation of the handshake's two secrets under a third exporter context. So a CA
/// that passes off a handshake's ciphertext as its challenge learns nothing about that handshake.
pub fn possession_secret(sha256: &dyn Hash, algorithm: &KemAlgorithm, kem_secret: &[u8]) -> Digest {
    export(sha256, [algorithm.hpke_id, EXPORT_ONLY], kem_secret, INFO, b"acme possession")
}

/// 32 bytes of `Export(context)`.
pub(crate) fn export(
    sha256: &dyn Hash,
    [kem_id, aead_id]: [u16; 2],
    kem_secret: &[u8],
    info: &[u8],
    context: &[u8],
) -> Digest {
    let ([kem_high, kem_low], [aead_high, aead_low]) =
        (kem_id.to_be_bytes(), aead_id.to_be_bytes());
    let (prefix, ids) = (b"HPKE-v1HPKE", [kem_high, kem_low, 0, 1, aead_high, aead_low]);
    let (length, base_mode, first_block) = ([0, 32], [0], [1]);

    let [psk_id_hash, info_hash] = (sha256.hmac_key(&[]))
        .sign_two(&[prefix, &ids, b"psk_id_hash"], &[prefix, &ids, b"info_hash", info]);
    let secret = sha256.hmac_key(kem_secret).sign(&[prefix, &ids, b"secret"]);
    let exporter_secret = sha256.hmac_key(&secret).sign(&[
        &length,
        prefix,
        &ids,
        b"exp",
        &base_mode,
        &psk_id_hash,
        &info_hash,
        &first_block,
    ]);
    sha256.hmac_key(&exporter_secret).sign(&[&length, prefix, &ids, b"sec", context, &first_block])
}
