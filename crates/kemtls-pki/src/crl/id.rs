//! Short identifiers by which a certificate is looked up in CRLs.

use kemtls_der as asn1;
use kemtls_x509::{
    certificate::{Certificate, KeyUsage},
    text,
};

pub(super) type NameHash = [u8; 8];
pub(super) type IssuerHash = [u8; 12];
pub(super) type SerialHash = [u8; 12];

/// What a CRL needs to know of a certificate, so that a session or a cached key can be checked
/// again without its chain.
///
/// It joins three cut SHA-256 hashes: of the issuer's name, of the issuer with its key, and of the
/// serial. A collision in the first or the last can only refuse a certificate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct CertificateId {
    pub(super) issuer_name: NameHash,
    pub(super) issuer: IssuerHash,
    pub(super) serial: SerialHash,
}

impl CertificateId {
    /// The form in which to store it, which is the same in every release.
    pub fn to_bytes(self) -> [u8; 32] {
        first(&[&self.issuer_name[..], &self.issuer, &self.serial].concat())
    }

    /// The reverse of [`CertificateId::to_bytes`].
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self { issuer_name: first(&bytes), issuer: first(&bytes[8..]), serial: first(&bytes[20..]) }
    }

    pub(crate) fn new(certificate: &Certificate<'_>, issuer: &Certificate<'_>) -> Self {
        Self {
            issuer_name: name_hash(certificate.issuer),
            issuer: issuer_hash(issuer),
            serial: serial_hash(certificate.serial),
        }
    }

    /// Stands for any certificate of this CA that is on no list.
    pub(crate) fn any_leaf_of(issuer: &Certificate<'_>) -> Self {
        let issuer_name = name_hash(issuer.subject);
        Self { issuer_name, issuer: issuer_hash(issuer), serial: SerialHash::default() }
    }

    /// [`CertificateId::any_leaf_of`] this certificate's issuer.
    pub(crate) fn without_serial(self) -> Self {
        Self { serial: SerialHash::default(), ..self }
    }
}

pub(super) fn name_hash(name: &[u8]) -> NameHash {
    hash(&[name])
}

/// Covers all that decides whether a CRL counts as this CA's.
pub(super) fn issuer_hash(ca: &Certificate<'_>) -> IssuerHash {
    let may_sign = [u8::from(ca.allows(KeyUsage::CRL_SIGN))];
    let key_id = ca.extensions.key_id.unwrap_or_default();
    hash(&[&may_sign, &asn1::sequence(&[ca.subject]), ca.spki, key_id])
}

pub(super) fn serial_hash(serial: &[u8]) -> SerialHash {
    match negated(serial) {
        // No magnitude has a zero before other digits.
        Some(digits) => hash(&[&[0], asn1::magnitude(&digits)]),
        None => hash(&[asn1::magnitude(serial)]),
    }
}

/// A serial in hexadecimal, with its sign. RFC 5280 forbids negative ones, and asks that they be
/// handled all the same (section 4.1.2.2).
pub(crate) fn serial_text(serial: &[u8]) -> String {
    negated(serial)
        .map_or_else(|| text::serial(serial), |digits| format!("-{}", text::serial(&digits)))
}

/// The absolute value of an INTEGER that is negative.
fn negated(integer: &[u8]) -> Option<Vec<u8>> {
    let [0x80..=0xff, ..] = integer else { return None };
    let (mut digits, mut carry) = (integer.to_vec(), true);
    for digit in digits.iter_mut().rev() {
        (*digit, carry) = (!*digit).overflowing_add(carry.into());
    }
    Some(digits)
}

fn hash<const LEN: usize>(parts: &[&[u8]]) -> [u8; LEN] {
    first(&kemtls_crypto::ALGORITHMS.sha256.hash(parts))
}

fn first<const LEN: usize>(bytes: &[u8]) -> [u8; LEN] {
    bytes.first_chunk().copied().unwrap_or([0; LEN])
}
