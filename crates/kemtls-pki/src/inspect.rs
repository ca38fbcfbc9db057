//! What a file holds, for people to read.

use std::{path::Path, time::SystemTime};

use kemtls_traits::{Algorithms, SignatureScheme};

use crate::{
    Crl, Csr, Error, LoadOptions, PrivateKey, PublicKey,
    algorithm::Identifier,
    asn1::{self, Reader},
    certificate::{Certificate, KeyUsage, oid},
    crl::serial_text,
    input::{self, Contents, Item},
    name,
    public_key::sha256,
    text, time,
};

/// One object of a file, without any secret.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Summary {
    /// A private key, shown by its public half.
    PrivateKey(PublicKey),
    /// A public key.
    PublicKey(PublicKey),
    /// A certificate, which may use algorithms that the table lacks.
    Certificate(Box<CertificateSummary>),
    /// A CRL, whose signature is not checked.
    Crl(Crl),
    /// A certificate request, which is not verified.
    Request(Csr),
}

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
    /// Its DNS names and IP addresses.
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
    /// Its key usages, by RFC 5280's names.
    pub key_usage: Vec<&'static str>,
    /// Its extended key usages: "server", "client", or an OID.
    pub extended_key_usage: Vec<String>,
}

impl CertificateSummary {
    /// Describes one DER certificate.
    pub fn from_der(der: &[u8]) -> Result<Self, Error> {
        summarise(&Certificate::parse(der)?, &kemtls_crypto::ALGORITHMS)
    }
}

impl Summary {
    /// Describes each object of a file, in the file's order.
    pub fn load(path: impl AsRef<Path>) -> Result<Vec<Self>, Error> {
        Self::load_with(path, LoadOptions::default())
    }

    /// As [`Summary::load`], with another table or other limits.
    pub fn load_with<'a>(
        path: impl AsRef<Path>,
        options: impl Into<LoadOptions<'a>>,
    ) -> Result<Vec<Self>, Error> {
        let options = options.into().for_file(path.as_ref());
        input::load(path.as_ref(), options, |bytes| {
            let contents = Contents::parse(bytes, options)?;
            let summaries = contents.0.iter().map(|item| Self::of(item, options));
            let all: Vec<_> = summaries.filter_map(Result::transpose).collect::<Result<_, _>>()?;
            if all.is_empty() { Err(contents.lacks("a key or a certificate")) } else { Ok(all) }
        })
    }

    fn of(item: &Item, options: LoadOptions<'_>) -> Result<Option<Self>, Error> {
        let table = options.algorithms;
        Ok(Some(match item {
            Item::Certificate(der) => {
                Self::Certificate(Box::new(summarise(&Certificate::parse(der)?, table)?))
            }
            Item::PublicKey(spki) => {
                Self::PublicKey(PublicKey::from_spki(spki, table.key_algorithms())?)
            }
            Item::PrivateKey(format, der) => {
                Self::PrivateKey(PrivateKey::decode(*format, der, table)?.public_key())
            }
            Item::EncryptedKey(der) => {
                Self::PrivateKey(PrivateKey::decrypt(der.as_deref(), options)?.public_key())
            }
            Item::Crl(der) => Self::Crl(Crl::from_der(der, options)?),
            Item::Request(der) => Self::Request(Csr::from_der_with(der, options)?),
            Item::Challenge(_) | Item::Other(_) => return Ok(None),
        }))
    }
}

pub(crate) fn summarise(
    certificate: &Certificate<'_>,
    table: &Algorithms,
) -> Result<CertificateSummary, Error> {
    let extensions = &certificate.extensions;
    let key_identifier = Identifier::parse(certificate.key_algorithm)?;
    let key = certificate.key_row(table).ok();
    let signature_identifier = Identifier::parse(certificate.signature_algorithm)?;
    let signature = signature_identifier.scheme(table);

    let names = Reader::new(extensions.alt_names.unwrap_or_default()).filter_map(|entry| {
        let shown = || text::printable(&String::from_utf8_lossy(entry.content)) + " (invalid)";
        name::decode(entry).or_else(|| (entry.tag == name::DNS_NAME).then(shown))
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
