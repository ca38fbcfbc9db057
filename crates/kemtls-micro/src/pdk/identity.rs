//! The device's own chain and key.

use kemtls_proto::{Credential, CredentialKey};
use kemtls_traits::{DecapsulationKey, Hash, KemAlgorithm, KeyRef};

use super::{
    KeyKind, PreparedIdentity, ml_kem::StaticKey, rows::ROWS, server_key::hash_unless_known,
};
#[cfg(feature = "x25519")]
use super::{hybrid::HybridKey, rows::HYBRID};
use crate::Error;

pub(super) struct Identity<'a> {
    certificate_message: &'a [u8],
    leaf: &'a [u8],
    leaf_hash: Option<&'a [u8; 32]>,
    algorithm: &'static KemAlgorithm,
    key: Key<'a>,
}

enum Key<'a> {
    MlKem(StaticKey<'a>),
    #[cfg(feature = "x25519")]
    Hybrid(HybridKey<'a>),
}

const UNKNOWN_KEY: Error = Error::Config(if cfg!(feature = "x25519") {
    "the client's key is not an expanded ML-KEM key or MLKEM768-X25519 key"
} else {
    "the client's key is not an expanded ML-KEM key (MLKEM768-X25519 needs the feature x25519)"
});

impl<'a> Key<'a> {
    /// A key is told by its length. Gives its row, and its public key in two parts.
    fn new(bytes: &'a [u8]) -> Result<(Self, &'static KemAlgorithm, [&'a [u8]; 2]), Error> {
        #[cfg(feature = "x25519")]
        if bytes.len() == crate::ML_KEM_768.private_key_len() + 64 {
            let key = HybridKey::new(bytes)?;
            return Ok((Self::Hybrid(key), HYBRID.key, key.public_parts()));
        }
        let row = ROWS.iter().find(|row| row.ml_kem.0.private_key_len() == bytes.len());
        let row = row.ok_or(UNKNOWN_KEY)?;
        let key = row.ml_kem.0.private_key(bytes)?;
        Ok((Self::MlKem(StaticKey(key)), row.key, [key.public_key().as_bytes(), &[]]))
    }
}

impl<'a> Identity<'a> {
    pub(super) fn new(certificate_message: &'a [u8], private_key: &'a [u8]) -> Result<Self, Error> {
        let (key, algorithm, [ml_kem, point]) = Key::new(private_key)?;
        let leaf = leaf(certificate_message)
            .ok_or(Error::Config("the client's chain is not a Certificate message"))?;
        let mut tails = (0..leaf.len()).filter_map(|at| leaf.get(at..)?.strip_prefix(ml_kem));
        if !tails.any(|tail| tail.starts_with(point)) {
            return Err(Error::Config("the client's key does not belong to its certificate"));
        }
        Ok(Self { certificate_message, leaf, leaf_hash: None, algorithm, key })
    }

    pub(super) fn prepared(prepared: &PreparedIdentity<'a>) -> Result<Self, Error> {
        let identity = Self::new(prepared.certificate_message, prepared.private_key)?;
        Ok(Self { leaf_hash: prepared.leaf_hash, ..identity })
    }

    pub(super) fn kind(&self) -> KeyKind {
        KeyKind::of_public_key(self.algorithm.kem.sizes().public_key)
    }

    pub(super) fn leaf_hash(&self, sha256: &dyn Hash) -> [u8; 32] {
        hash_unless_known(self.leaf_hash, sha256, self.leaf)
    }
}

impl Credential for Identity<'_> {
    fn certificate_message(&self) -> &[u8] {
        self.certificate_message
    }

    fn key(&self) -> CredentialKey<'_> {
        let key: &dyn DecapsulationKey = match &self.key {
            Key::MlKem(key) => key,
            #[cfg(feature = "x25519")]
            Key::Hybrid(key) => key,
        };
        KeyRef::Kem(self.algorithm, key).into()
    }

    /// We do not read the chain, so we cannot vouch for its signatures.
    fn is_post_quantum(&self) -> bool {
        false
    }
}

/// The DER of the first certificate of a Certificate message.
fn leaf(message: &[u8]) -> Option<&[u8]> {
    let length = |[high, middle, low]: [u8; 3]| u32::from_be_bytes([0, high, middle, low]) as usize;
    let &[11, high, middle, low, ref body @ ..] = message else { return None };
    // An empty context and the list's length come first.
    let &[0, _, _, _, leaf_high, leaf_middle, leaf_low, ref rest @ ..] = body else { return None };
    let is_framed = body.len() == length([high, middle, low]);
    rest.get(..length([leaf_high, leaf_middle, leaf_low])).filter(|_| is_framed)
}
