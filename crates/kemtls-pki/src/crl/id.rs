use crate::{
    asn1,
    certificate::{Certificate, KeyUsage},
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
    hash(&[asn1::magnitude(serial)])
}

fn hash<const LEN: usize>(parts: &[&[u8]]) -> [u8; LEN] {
    first(&kemtls_crypto::ALGORITHMS.sha256.hash(parts))
}

fn first<const LEN: usize>(bytes: &[u8]) -> [u8; LEN] {
    bytes.first_chunk().copied().unwrap_or([0; LEN])
}
