//! What a certificate says, in a form for people to read.

use std::time::SystemTime;

use kemtls_der::{self as asn1, Reader};
use kemtls_traits::{Algorithms, SignatureScheme};
use kemtls_util::{text::printable, time};
use kemtls_x509::{
    algorithm::Identifier,
    certificate::{Certificate, KeyUsage, oid},
    constraints::NameConstraints,
    name,
    spki::sha256,
    text,
};

use crate::{Error, crl::serial_text};

/// What a certificate claims. Nothing is validated, and all text is safe to print.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CertificateSummary {
    /// Whom it is about.
    pub subject: String,
    /// Who signed it.
    pub issuer: String,
    /// Its serial number, in hexadecimal.
    pub serial: String,
    /// The identifier of its issuer's key, if it gives one.
    pub authority_key_id: Option<Vec<u8>>,
    /// Its DNS names, IP addresses and URIs.
    pub names: Vec<String>,
    /// The start of its validity.
    pub not_before: SystemTime,
    /// The end of its validity.
    pub not_after: SystemTime,
    /// The name of its key's algorithm, or else the OID.
    pub key_algorithm: String,
    /// The SHA-256 of its SubjectPublicKeyInfo.
    pub key_fingerprint: [u8; 32],
    /// The name of its signature's algorithm, or else the OID.
    pub signature_algorithm: String,
    /// Whether its key and its signature are both known to resist a quantum computer.
    pub is_post_quantum: bool,
    /// Whether it may issue certificates.
    pub is_ca: bool,
    /// How many CAs may stand below it.
    pub path_length: Option<usize>,
    /// The names that it permits below it, and after "not", those that it excludes.
    pub name_constraints: Vec<String>,
    /// Its key usages, by RFC 5280's names.
    pub key_usage: Vec<&'static str>,
    /// Its extended key usages: "server", "client", or an OID.
    pub extended_key_usage: Vec<String>,
}

impl CertificateSummary {
    /// Describes one DER certificate.
    pub fn from_der(der: &[u8]) -> Result<Self, Error> {
        Self::from_der_with(der, &kemtls_crypto::ALGORITHMS)
    }

    /// As [`CertificateSummary::from_der`], with another algorithm table.
    pub fn from_der_with(der: &[u8], algorithms: &Algorithms) -> Result<Self, Error> {
        summarise(&Certificate::parse(der)?, algorithms)
    }
}

fn summarise(
    certificate: &Certificate<'_>,
    table: &Algorithms,
) -> Result<CertificateSummary, Error> {
    let extensions = &certificate.extensions;
    let key_identifier = Identifier::parse(certificate.key_algorithm)?;
    let key = certificate.key_row(table).ok();
    let signature_identifier = Identifier::parse(certificate.signature_algorithm)?;
    let signature = signature_identifier.scheme(table);

    let names = Reader::new(extensions.alt_names.unwrap_or_default()).filter_map(|entry| {
        let shown = || printable(&String::from_utf8_lossy(entry.content)) + " (invalid)";
        name::decode(entry).or_else(|| matches!(entry.tag, name::DNS_NAME | name::URI).then(shown))
    });
    let purposes = Reader::new(extensions.extended_key_usage.unwrap_or_default());
    let purposes = purposes.filter_map(|purpose| match purpose.content {
        oid::SERVER_AUTH => Some("server".into()),
        oid::CLIENT_AUTH => Some("client".into()),
        other => asn1::dotted(other),
    });
    let usage_bits = extensions.key_usage.unwrap_or_default();
    let usages = KeyUsage::ALL.iter().filter(|usage| usage_bits & usage.bit != 0);

    Ok(CertificateSummary {
        subject: text::distinguished_name(certificate.subject),
        issuer: text::distinguished_name(certificate.issuer),
        serial: serial_text(certificate.serial),
        authority_key_id: extensions.authority_key_id.map(Into::into),
        names: names.collect(),
        not_before: time::system_time(certificate.not_before),
        not_after: time::system_time(certificate.not_after),
        key_algorithm: key.map_or_else(
            || format!("unsupported algorithm {key_identifier}"),
            |row| row.to_string(),
        ),
        key_fingerprint: sha256(certificate.spki),
        signature_algorithm: signature.map_or_else(
            || format!("unsupported algorithm {signature_identifier}"),
            |(_, scheme)| signature_name(scheme).into(),
        ),
        is_post_quantum: key.is_some_and(|row| row.info().is_post_quantum())
            && signature.is_some_and(|(row, _)| row.info.is_post_quantum()),
        is_ca: certificate.is_ca(),
        path_length: extensions.basic_constraints.and_then(|(_, path_length)| path_length),
        name_constraints: NameConstraints(extensions.name_constraints.unwrap_or_default())
            .describe(),
        key_usage: usages.map(|usage| usage.name).collect(),
        extended_key_usage: purposes.collect(),
    })
}

/// ECDSA's schemes are named after a curve, but a certificate tells only the hash.
fn signature_name(scheme: &SignatureScheme) -> &'static str {
    match scheme.oid {
        "1.2.840.10045.4.3.2" => "ECDSA-SHA256",
        "1.2.840.10045.4.3.3" => "ECDSA-SHA384",
        "1.2.840.10045.4.3.4" => "ECDSA-SHA512",
        _ => scheme.name,
    }
}
