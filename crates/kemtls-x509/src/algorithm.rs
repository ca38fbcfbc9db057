//! Finding the row of the algorithm table that an AlgorithmIdentifier names, and the reverse.

use std::fmt;

use kemtls_der::{self as asn1, Reader};
use kemtls_traits::{Algorithms, KeyAlgorithm, KeyForm, SignatureAlgorithm, SignatureScheme};

use crate::{
    Error, ErrorKind,
    foreign::{self, Unsupported},
};

/// The OID of RSA keys.
pub const RSA_ENCRYPTION: &str = "1.2.840.113549.1.1.1";

/// The OID of ECDSA keys, whose parameters name the curve.
pub const EC_PUBLIC_KEY: &str = "1.2.840.10045.2.1";
pub(crate) const RSA_PSS: &str = "1.2.840.113549.1.1.10";

/// The parameters NULL.
pub const NULL: &[u8] = &[5, 0];

/// An AlgorithmIdentifier.
pub struct Identifier<'a> {
    /// Its OID in dotted form.
    pub oid: String,
    /// The DER of its parameters, which is empty when they are absent.
    pub parameters: &'a [u8],
}

impl<'a> Identifier<'a> {
    /// Reads the content of its SEQUENCE.
    pub fn parse(content: &'a [u8]) -> Result<Self, Error> {
        let mut reader = Reader::new(content);
        let oid = reader.content(asn1::OID).and_then(asn1::dotted);
        let oid = oid.ok_or(ErrorKind::Malformed("algorithm identifier"))?;
        Ok(Self { oid, parameters: reader.rest() })
    }

    /// The row of such public keys.
    pub fn key_algorithm(
        &self,
        rows: impl Iterator<Item = KeyAlgorithm>,
    ) -> Result<KeyAlgorithm, Error> {
        match self.private_key_algorithm(rows)? {
            (_, Some(form)) if form.private_only => {
                Err(ErrorKind::UnsupportedAlgorithm(format!("{self} (for private keys only)"))
                    .into())
            }
            (row, _) => Ok(row),
        }
    }

    /// The row of such private keys, and the form, if the OID is not the row's own.
    pub fn private_key_algorithm(
        &self,
        mut rows: impl Iterator<Item = KeyAlgorithm>,
    ) -> Result<(KeyAlgorithm, Option<&'static KeyForm>), Error> {
        let found = rows.find_map(|row| match row {
            _ if self.is(key_identifier(row)) => Some((row, None)),
            KeyAlgorithm::Kem(kem) => {
                let form = kem.other_forms.iter().find(|form| self.is((form.oid, &[])))?;
                Some((row, Some(form)))
            }
            KeyAlgorithm::Signature(_) => None,
        });
        found.ok_or_else(|| {
            ErrorKind::UnsupportedAlgorithm(Unsupported::key(self).to_string()).into()
        })
    }

    /// The scheme of such signatures. ECDSA's identifiers name the hash but not the curve, so
    /// several rows may have it; TLS's number is that of the one that can sign a handshake.
    pub fn scheme(
        &self,
        table: &Algorithms,
    ) -> Option<(&'static SignatureAlgorithm, &'static SignatureScheme)> {
        let rows = table.signatures.iter();
        let found = rows.filter_map(|&row| Some((row, self.scheme_of(row)?)));
        found.min_by_key(|(_, scheme)| !scheme.signs_handshakes)
    }

    /// The scheme of such signatures among those of one row.
    pub fn scheme_of(&self, row: &SignatureAlgorithm) -> Option<&'static SignatureScheme> {
        row.schemes.iter().find(|scheme| parameters_of(scheme).any(|it| self.is((scheme.oid, it))))
    }

    /// The OID, with what it stands for where that is known.
    pub fn name(&self) -> String {
        Self { oid: self.oid.clone(), parameters: &[] }.to_string()
    }

    fn is(&self, (oid, parameters): (&str, &[u8])) -> bool {
        self.oid == oid && self.parameters == parameters
    }
}

impl fmt::Display for Identifier<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.oid)?;
        let curve = asn1::only(asn1::OID, self.parameters).and_then(asn1::dotted);
        if let Some(curve) = &curve {
            write!(f, " on the curve {curve}")?;
        }
        let mut left_out = kemtls_crypto::ALGORITHMS.left_out.iter();
        if let Some(family) = left_out.find(|family| family.oids.contains(&self.oid.as_str())) {
            return write!(f, " ({family})");
        }
        match foreign::algorithm(curve.as_ref().unwrap_or(&self.oid)) {
            Some(name) => write!(f, " ({name})"),
            None if curve.is_some() || self.parameters.is_empty() => Ok(()),
            None => f.write_str(" with these parameters"),
        }
    }
}

/// The parameters under which a scheme's signatures are read. RFC 5758 gives ECDSA none, but Java 11
/// and some TPM providers write NULL.
pub fn parameters_of(scheme: &SignatureScheme) -> impl Iterator<Item = &'static [u8]> {
    let is_ecdsa = scheme.oid.starts_with("1.2.840.10045.4.3.") && scheme.parameters.is_empty();
    [scheme.parameters].into_iter().chain(is_ecdsa.then_some(NULL))
}

/// The OID and parameters under which a row's keys are written.
pub fn key_identifier(algorithm: KeyAlgorithm) -> (&'static str, &'static [u8]) {
    match algorithm {
        KeyAlgorithm::Kem(row) => (row.oid, &[]),
        KeyAlgorithm::Signature(row) => (row.oid, row.parameters),
    }
}

/// The content of an AlgorithmIdentifier.
pub fn encode((oid, parameters): (&'static str, &[u8])) -> Result<Vec<u8>, Error> {
    let mut content = asn1::encode_oid(oid).ok_or(ErrorKind::InvalidRow(oid))?;
    content.extend_from_slice(parameters);
    Ok(content)
}
