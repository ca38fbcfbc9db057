use std::sync::LazyLock;

use kemtls_crypto::{ALGORITHMS, SystemRandom};
use kemtls_traits::{
    CryptoError, DecapsulationKey, Kem, Random, SecretBytes, SignatureAlgorithm, SigningKey,
};

/// Every group and every certificate KEM but Classic McEliece, whose keys take too long to make
/// for each test. It has tests of its own.
pub(crate) fn all_kems() -> impl Iterator<Item = (String, &'static dyn Kem)> {
    let groups = ALGORITHMS.groups.iter().map(|row| (format!("group {row}"), row.kem));
    let kems = ALGORITHMS.kems.iter().filter(|row| !row.kem.sizes().exceeds_key_share());
    groups.chain(kems.map(|row| (format!("KEM {row}"), row.kem)))
}

pub(crate) fn group(name: &str) -> &'static dyn Kem {
    ALGORITHMS.group(name).unwrap().kem
}

pub(crate) fn kem(name: &str) -> &'static dyn Kem {
    ALGORITHMS.kem(name).unwrap().kem
}

pub(crate) fn new_key(kem: &'static dyn Kem) -> Box<dyn DecapsulationKey> {
    kem.load_private(&kem.generate(&mut SystemRandom).unwrap()).unwrap()
}

/// The ciphertext and the secret.
pub(crate) fn encapsulate(kem: &dyn Kem, key: &[u8]) -> Result<(Vec<u8>, Vec<u8>), CryptoError> {
    let mut ciphertext = vec![0; kem.sizes().ciphertext];
    let secret = kem.encapsulate(key, &mut SystemRandom, &mut ciphertext)?;
    Ok((ciphertext, secret.to_vec()))
}

pub(crate) const MESSAGE: &[u8] = b"a transcript";

/// A key and its signature of [`MESSAGE`]. Tests share them, since some take seconds to make.
pub(crate) struct Signed {
    pub(crate) row: &'static SignatureAlgorithm,
    pub(crate) stored: SecretBytes,
    pub(crate) key: Box<dyn SigningKey>,
    pub(crate) signature: Vec<u8>,
}

pub(crate) static SIGNED: LazyLock<Vec<Signed>> = LazyLock::new(|| {
    let sign = |&row: &&'static SignatureAlgorithm| {
        let stored = row.signer.generate(&mut SystemRandom).unwrap();
        let key = row.signer.load_private(&stored).unwrap();
        let signature = key.sign(&row.schemes[0], MESSAGE, &mut SystemRandom).unwrap();
        Signed { row, stored, key, signature }
    };
    ALGORITHMS.signatures.iter().map(sign).collect()
});

pub(crate) fn signed(name: &str) -> &'static Signed {
    SIGNED.iter().find(|signed| signed.row.info.name == name).unwrap()
}

impl Signed {
    /// Also checks that a prepared key, where there is one, gives the same verdict.
    pub(crate) fn verify(&self, public_key: &[u8], signature: &[u8]) -> Result<(), CryptoError> {
        let verifier = self.row.schemes[0].verifier;
        let verdict = verifier.verify(public_key, MESSAGE, signature);
        if let Some(key) = verifier.prepare(public_key) {
            assert_eq!(key.verify(MESSAGE, signature), verdict, "{}", self.row);
        }
        verdict
    }
}

pub(crate) fn flipped(bytes: &[u8], at: usize) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[at] ^= 1;
    bytes
}

/// Nothing, one byte, one byte less and one byte more.
pub(crate) fn wrong_lengths(bytes: &[u8]) -> [Vec<u8>; 4] {
    [vec![], bytes[..1].to_vec(), bytes[..bytes.len() - 1].to_vec(), [bytes, &[0]].concat()]
}

pub(crate) fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
    let content = parts.concat();
    let header = match (content.len() as u16).to_be_bytes() {
        [0, short @ ..=0x7f] => vec![tag, short],
        [0, low] => vec![tag, 0x81, low],
        [high, low] => vec![tag, 0x82, high, low],
    };
    [header, content].concat()
}

/// Why a private key was refused.
pub(crate) fn refusal<T>(result: Result<T, CryptoError>) -> &'static str {
    match result.err() {
        Some(CryptoError::InvalidPrivateKey(why)) => why,
        other => panic!("expected a refused private key, found {other:?}"),
    }
}

pub(crate) struct BrokenRandom;

impl Random for BrokenRandom {
    fn fill(&mut self, _: &mut [u8]) -> Result<(), CryptoError> {
        Err(CryptoError::NoRandomness)
    }
}

/// Gives one byte for ever.
pub(crate) struct StuckRandom(pub(crate) u8);

impl Random for StuckRandom {
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), CryptoError> {
        bytes.fill(self.0);
        Ok(())
    }
}
