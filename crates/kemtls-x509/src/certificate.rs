//! A borrowed view of a certificate, for the fields that webpki keeps to itself. It allocates
//! nothing and steps over the key and the signature, so its cost does not depend on their size.

use kemtls_der::{self as asn1, Reader, SEQUENCE};
use kemtls_traits::{Algorithms, KeyAlgorithm};

use crate::{
    Error, ErrorKind,
    algorithm::Identifier,
    date, diagnosis,
    extension::{self, Extension, once},
    signed::Signed,
    spki::split_spki,
};

/// The most bytes that a certificate can have, apart from a KEM key: webpki reads no longer element.
pub const MAX_CERTIFICATE_LEN: usize = 0xffff;

/// The contents of the OIDs that certificates and CRLs here use, under the names of RFC 5280.
#[expect(missing_docs)]
pub mod oid {
    pub const COMMON_NAME: &[u8] = &[0x55, 4, 3];
    pub const SUBJECT_KEY_ID: &[u8] = &[0x55, 29, 14];
    pub const KEY_USAGE: &[u8] = &[0x55, 29, 15];
    pub const SUBJECT_ALT_NAME: &[u8] = &[0x55, 29, 17];
    pub const BASIC_CONSTRAINTS: &[u8] = &[0x55, 29, 19];
    pub const CRL_NUMBER: &[u8] = &[0x55, 29, 20];
    pub const REASON_CODE: &[u8] = &[0x55, 29, 21];
    pub const DELTA_CRL_INDICATOR: &[u8] = &[0x55, 29, 27];
    pub const ISSUING_DISTRIBUTION_POINT: &[u8] = &[0x55, 29, 28];
    pub const CERTIFICATE_ISSUER: &[u8] = &[0x55, 29, 29];
    pub const NAME_CONSTRAINTS: &[u8] = &[0x55, 29, 30];
    pub const CRL_DISTRIBUTION_POINTS: &[u8] = &[0x55, 29, 31];
    pub const CERTIFICATE_POLICIES: &[u8] = &[0x55, 29, 32];
    pub const ANY_POLICY: &[u8] = &[0x55, 29, 32, 0];
    pub const POLICY_MAPPINGS: &[u8] = &[0x55, 29, 33];
    pub const AUTHORITY_KEY_ID: &[u8] = &[0x55, 29, 35];
    pub const POLICY_CONSTRAINTS: &[u8] = &[0x55, 29, 36];
    pub const EXTENDED_KEY_USAGE: &[u8] = &[0x55, 29, 37];
    pub const ANY_PURPOSE: &[u8] = &[0x55, 29, 37, 0];
    pub const INHIBIT_ANY_POLICY: &[u8] = &[0x55, 29, 54];
    /// ARC.4.1 of docs/wire-format.md: a CRL's extension with the certificates of its signer.
    pub const CRL_SIGNER_CHAIN: &[u8] = &[
        0x2a, 0x86, 0x48, 0x86, 0xf7, 0x14, 0x01, 0xbe, 0x40, 0x93, 0x7a, 0x82, 0xc6, 0x24, 0x82,
        0xbb, 0x50, 0x82, 0xa2, 0x2f, 0x81, 0x8b, 0x14, 0x82, 0x8e, 0x6f, 0x85, 0xf9, 0xb1, 0x3a,
        0x82, 0x81, 0xfe, 0x78, 0x04, 0x01,
    ];
    pub const SERVER_AUTH: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 3, 1];
    pub const CLIENT_AUTH: &[u8] = &[0x2b, 6, 1, 5, 5, 7, 3, 2];
}

/// A bit in the first byte of the key usage extension.
#[derive(Clone, Copy)]
pub struct KeyUsage {
    /// The bit, as a mask.
    pub bit: u8,
    /// Its name in RFC 5280.
    pub name: &'static str,
}

#[expect(missing_docs, reason = "the bits have the names of RFC 5280, section 4.2.1.3")]
impl KeyUsage {
    pub const DIGITAL_SIGNATURE: Self = Self { bit: 0x80, name: "digitalSignature" };
    const NON_REPUDIATION: Self = Self { bit: 0x40, name: "nonRepudiation" };
    const KEY_ENCIPHERMENT: Self = Self { bit: 0x20, name: "keyEncipherment" };
    const KEY_AGREEMENT: Self = Self { bit: 0x08, name: "keyAgreement" };
    pub const KEY_CERT_SIGN: Self = Self { bit: 0x04, name: "keyCertSign" };
    pub const CRL_SIGN: Self = Self { bit: 0x02, name: "cRLSign" };

    /// The usages that need a key that can sign.
    pub const SIGNING: [Self; 4] =
        [Self::DIGITAL_SIGNATURE, Self::NON_REPUDIATION, Self::KEY_CERT_SIGN, Self::CRL_SIGN];

    /// The usages of the first byte that have a name here.
    pub const ALL: [Self; 7] = [
        Self::DIGITAL_SIGNATURE,
        Self::NON_REPUDIATION,
        Self::KEY_ENCIPHERMENT,
        Self { bit: 0x10, name: "dataEncipherment" },
        Self::KEY_AGREEMENT,
        Self::KEY_CERT_SIGN,
        Self::CRL_SIGN,
    ];

    /// The extension's value, for bits of its first byte.
    pub fn encode(bits: u8) -> Vec<u8> {
        asn1::encode(asn1::BIT_STRING, &[&[bits.trailing_zeros() as u8, bits]])
    }

    /// What a handshake does with such a key.
    pub fn of_leaf(algorithm: KeyAlgorithm) -> Self {
        match algorithm {
            KeyAlgorithm::Kem(row) if row.key_agreement => Self::KEY_AGREEMENT,
            KeyAlgorithm::Kem(_) => Self::KEY_ENCIPHERMENT,
            KeyAlgorithm::Signature(_) => Self::DIGITAL_SIGNATURE,
        }
    }
}

/// The fields of a certificate (RFC 5280, section 4.1). Names and algorithms are the contents of
/// their SEQUENCEs, `der` and `spki` are whole elements, and times are seconds since 1970.
#[expect(missing_docs)]
pub struct Certificate<'a> {
    pub der: &'a [u8],
    pub envelope: Signed<'a>,
    is_version_1: bool,
    pub serial: &'a [u8],
    pub issuer: &'a [u8],
    pub not_before: u64,
    pub not_after: u64,
    pub subject: &'a [u8],
    pub spki: &'a [u8],
    pub key_algorithm: &'a [u8],
    pub key: &'a [u8],
    pub extensions: Extensions<'a>,
    pub signature_algorithm: &'a [u8],
}

/// The extensions that we read (RFC 5280, section 4.2.1). Each slice is the content of its element.
#[derive(Default)]
#[expect(missing_docs)]
pub struct Extensions<'a> {
    /// Whether it is a CA, and how many CAs may stand below it.
    pub basic_constraints: Option<(bool, Option<usize>)>,
    pub key_usage: Option<u8>,
    pub extended_key_usage: Option<&'a [u8]>,
    pub alt_names: Option<&'a [u8]>,
    pub name_constraints: Option<&'a [u8]>,
    pub key_id: Option<&'a [u8]>,
    pub crl_points: Option<&'a [u8]>,
    pub authority_key_id: Option<&'a [u8]>,
    pub policies: Option<&'a [u8]>,
    /// `requireExplicitPolicy`: after how many more certificates the path needs a policy.
    pub require_policy_after: Option<u64>,
    pub maps_policies: bool,
    pub inhibits_any_policy: bool,
    /// The OID of the first critical extension that validation does not understand.
    pub unknown_critical: Option<&'a [u8]>,
    /// The OID of the first critical extension about policies. webpki takes none, and reads no root.
    pub critical_policy: Option<&'a [u8]>,
}

impl<'a> Certificate<'a> {
    /// Reads one DER certificate.
    pub fn parse(der: &'a [u8]) -> Result<Self, Error> {
        Self::read(der).ok_or_else(|| unreadable(der))
    }

    /// Reads each certificate of a chain.
    pub fn parse_all(chain: impl IntoIterator<Item = &'a [u8]>) -> Result<Vec<Self>, Error> {
        chain.into_iter().map(Self::parse).collect()
    }

    fn read(der: &'a [u8]) -> Option<Self> {
        let envelope = Signed::parse(der)?;
        let signature_algorithm = envelope.algorithm;
        let mut fields = Reader::new(envelope.body.content);
        let is_version_1 = fields.element(asn1::constructed(0)).is_none();
        let serial = fields.content(asn1::INTEGER)?;
        (fields.content(SEQUENCE)? == signature_algorithm).then_some(())?;
        let issuer = fields.content(SEQUENCE)?;
        let mut validity = Reader::new(fields.content(SEQUENCE)?);
        let not_before = date::decode(validity.next()?)?;
        let not_after = date::decode(validity.next()?)?;
        validity.end()?;
        let subject = fields.content(SEQUENCE)?;
        let spki = fields.element(SEQUENCE)?.encoded;
        let (key_algorithm, key) = split_spki(spki)?;
        let _unique_ids = [1, 2].map(|number| fields.element(asn1::primitive(number)));
        let extensions = match fields.content(asn1::constructed(3)) {
            Some(list) => Extensions::read(asn1::only(SEQUENCE, list)?)?,
            None => Extensions::default(),
        };
        fields.end()?;
        Some(Self {
            der,
            envelope,
            is_version_1,
            serial,
            issuer,
            not_before,
            not_after,
            subject,
            spki,
            key_algorithm,
            key,
            extensions,
            signature_algorithm,
        })
    }

    /// Whether it is a CA's. Version 1 has no basic constraints, so only its roots count as CAs.
    pub fn is_ca(&self) -> bool {
        match self.extensions.basic_constraints {
            Some((is_ca, _)) => is_ca,
            None => self.is_version_1 && self.issuer == self.subject,
        }
    }

    /// Whether its key usage, if it has one, has this bit.
    pub fn allows(&self, usage: KeyUsage) -> bool {
        self.extensions.key_usage.is_none_or(|bits| bits & usage.bit != 0)
    }

    /// Whether its extended key usage, if it has one, lists this OID.
    pub fn allows_purpose(&self, purpose: &[u8]) -> bool {
        let lists = |list| Reader::new(list).any(|oid| oid.content == purpose);
        self.extensions.extended_key_usage.is_none_or(lists)
    }

    /// Whether names and key identifiers point to `issuer`. No signature is checked.
    pub fn names_issuer(&self, issuer: &Certificate<'_>) -> bool {
        let key_ids = self.extensions.authority_key_id.zip(issuer.extensions.key_id);
        self.issuer == issuer.subject && key_ids.is_none_or(|(wanted, held)| wanted == held)
    }

    /// Whether it names itself as its issuer. No signature is checked.
    pub fn looks_self_signed(&self) -> bool {
        self.names_issuer(self)
    }

    /// The row of its key's algorithm.
    pub fn key_row(&self, table: &Algorithms) -> Result<KeyAlgorithm, Error> {
        Identifier::parse(self.key_algorithm)?.key_algorithm(table.key_algorithms())
    }

    /// Checks the signature alone.
    pub fn is_signed_by(
        &self,
        issuer: &Certificate<'_>,
        table: &Algorithms,
    ) -> Result<bool, Error> {
        self.envelope.is_by(issuer.key_row(table)?, issuer.key)
    }

    /// Whether this certificate's key made the signature on `other`.
    pub fn signed(&self, other: &Signed<'_>, table: &Algorithms) -> bool {
        self.key_row(table).and_then(|row| other.is_by(row, self.key)).unwrap_or(false)
    }
}

impl<'a> Extensions<'a> {
    pub(crate) fn read(list: &'a [u8]) -> Option<Self> {
        let mut found = Self::default();
        for extension in extension::each(list) {
            let Extension { id, is_critical, value } = extension?;
            let sequence = || asn1::only(SEQUENCE, value);
            let is_on_policies = matches!(
                id,
                oid::CERTIFICATE_POLICIES
                    | oid::POLICY_CONSTRAINTS
                    | oid::POLICY_MAPPINGS
                    | oid::INHIBIT_ANY_POLICY
            );
            if is_critical && is_on_policies {
                found.critical_policy.get_or_insert(id);
            }
            match id {
                oid::BASIC_CONSTRAINTS => {
                    once(&mut found.basic_constraints, basic_constraints(sequence()?)?)?;
                }
                oid::KEY_USAGE => once(&mut found.key_usage, key_usage(value)?)?,
                oid::EXTENDED_KEY_USAGE => once(&mut found.extended_key_usage, sequence()?)?,
                oid::SUBJECT_ALT_NAME => once(&mut found.alt_names, sequence()?)?,
                oid::NAME_CONSTRAINTS => once(&mut found.name_constraints, sequence()?)?,
                oid::CRL_DISTRIBUTION_POINTS => found.crl_points = sequence(),
                _ if is_critical && !is_on_policies => {
                    found.unknown_critical = found.unknown_critical.or(Some(id))
                }
                oid::CERTIFICATE_POLICIES => found.policies = sequence(),
                oid::POLICY_CONSTRAINTS => {
                    let skip = require_explicit_policy(sequence()?)?;
                    let both = found.require_policy_after.into_iter().chain(skip);
                    found.require_policy_after = both.min();
                }
                oid::POLICY_MAPPINGS => found.maps_policies = true,
                oid::INHIBIT_ANY_POLICY => found.inhibits_any_policy = true,
                oid::SUBJECT_KEY_ID => found.key_id = asn1::only(asn1::OCTET_STRING, value),
                oid::AUTHORITY_KEY_ID => {
                    found.authority_key_id = extension::authority_key_id(value);
                }
                _ => {}
            }
        }
        Some(found)
    }
}

/// The error for a certificate that cannot be read.
pub(crate) fn unreadable(der: &[u8]) -> Error {
    diagnosis::explain(der)
        .map_or(ErrorKind::Malformed("certificate"), ErrorKind::UnusualCertificate)
        .into()
}

fn basic_constraints(content: &[u8]) -> Option<(bool, Option<usize>)> {
    let mut fields = Reader::new(content);
    let is_ca = fields.flag()?;
    let path_length = match fields.rest() {
        [] => None,
        _ => Some(usize::try_from(fields.number()?).unwrap_or(usize::MAX)),
    };
    fields.end().map(|()| (is_ca, path_length))
}

/// That field of policyConstraints, if it is there. `None` if the extension is malformed.
fn require_explicit_policy(content: &[u8]) -> Option<Option<u64>> {
    let mut fields = Reader::new(content);
    let [required, _inhibit_mapping] = [0, 1].map(|number| fields.content(asn1::primitive(number)));
    fields.end()?;
    match required {
        None => Some(None),
        Some(digits @ [0..0x80, ..]) => Some(Some(match asn1::magnitude(digits) {
            &[skip] => skip.into(),
            // No path is that long.
            _ => u64::MAX,
        })),
        Some(_) => None,
    }
}

fn key_usage(value: &[u8]) -> Option<u8> {
    match asn1::only(asn1::BIT_STRING, value)? {
        [0] => Some(0),
        [unused @ 0..8, bits] => Some(bits & (0xff << unused)),
        [0..8, bits, _] => Some(*bits),
        _ => None,
    }
}
