//! A pinned key of the server's.

use kemtls_traits::{CryptoError, EncapsulationKey, Hash, Random, SecretBytes};

#[cfg(feature = "x25519")]
use super::hybrid;
use super::{
    KeyKind, PreparedServerKey,
    rows::{ROWS, Row},
};
use crate::Error;
#[cfg(feature = "x25519")]
use crate::x25519::Table;

const UNKNOWN_KEY: Error = Error::Config(if cfg!(feature = "x25519") {
    "the server's key is not the DER SubjectPublicKeyInfo of an ML-KEM or MLKEM768-X25519 key"
} else {
    "the server's key is not the DER SubjectPublicKeyInfo of an ML-KEM key \
     (MLKEM768-X25519 needs the feature x25519)"
});

pub(super) struct ServerKey<'a> {
    pub(super) row: &'static Row,
    spki: &'a [u8],
    key: &'a [u8],
    fingerprint: Option<&'a [u8; 32]>,
    #[cfg(feature = "x25519")]
    table: Option<Table<'a>>,
}

impl<'a> ServerKey<'a> {
    pub(super) fn new(spki: &'a [u8]) -> Result<Self, Error> {
        let (row, key) = parse(spki).ok_or(UNKNOWN_KEY)?;
        let ml_kem = &row.ml_kem.0;
        ml_kem.public_key(key.get(..ml_kem.public_key_len()).unwrap_or_default())?;
        Ok(Self {
            row,
            spki,
            key,
            fingerprint: None,
            #[cfg(feature = "x25519")]
            table: None,
        })
    }

    pub(super) fn prepared(prepared: &PreparedServerKey<'a>) -> Result<Self, Error> {
        let mut key = Self::new(prepared.spki)?;
        key.fingerprint = prepared.fingerprint;
        #[cfg(feature = "x25519")]
        if let (Some(point), [_, ..]) = (key.key.last_chunk(), prepared.table) {
            key.table = Some(Table::new(point, prepared.table)?);
        }
        Ok(key)
    }

    pub(super) fn kind(&self) -> KeyKind {
        KeyKind::of_public_key(self.key.len())
    }

    pub(super) fn fingerprint(&self, sha256: &dyn Hash) -> [u8; 32] {
        hash_unless_known(self.fingerprint, sha256, self.spki)
    }

    /// Enough of the key to tell it from the other one.
    pub(super) fn tag(&self) -> [u8; 6] {
        self.key.last_chunk().copied().unwrap_or_default()
    }
}

impl EncapsulationKey for ServerKey<'_> {
    fn encapsulate(
        &self,
        random: &mut dyn Random,
        ciphertext: &mut [u8],
    ) -> Result<SecretBytes, CryptoError> {
        #[cfg(feature = "x25519")]
        if self.kind() == KeyKind::Hybrid {
            return hybrid::encapsulate(self.key, self.table, random, ciphertext);
        }
        self.row.key.kem.encapsulate(self.key, random, ciphertext)
    }
}

pub(super) fn hash_unless_known(
    known: Option<&[u8; 32]>,
    sha256: &dyn Hash,
    bytes: &[u8],
) -> [u8; 32] {
    known.copied().or_else(|| sha256.hash(&[bytes]).first_chunk().copied()).unwrap_or_default()
}

/// The row and the key of a SubjectPublicKeyInfo. DER leaves one encoding for each.
fn parse(spki: &[u8]) -> Option<(&'static Row, &[u8])> {
    let &[0x30, 0x82, high, low, 0x30, algorithm_len, 6, oid_len, ref rest @ ..] = spki else {
        return None;
    };
    let (oid, &[3, 0x82, key_high, key_low, 0, ref key @ ..]) =
        rest.split_at_checked(oid_len.into())?
    else {
        return None;
    };
    let row = ROWS.iter().find(|row| row.oid == oid)?;
    let is_framed = usize::from(u16::from_be_bytes([high, low])) == spki.len() - 4
        && usize::from(algorithm_len) == 2 + oid.len()
        && usize::from(u16::from_be_bytes([key_high, key_low])) == 1 + key.len();
    (is_framed && key.len() == row.key.kem.sizes().public_key).then_some((row, key))
}
