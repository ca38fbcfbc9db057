//! Names for the algorithms and extensions that people have files of and that are not supported
//! here, so that a refusal can say more than a number, and what to do.

use std::fmt;

use kemtls_der::{self as asn1, OID, Reader, SEQUENCE};
use kemtls_traits::{Algorithms, KeyAlgorithm};

use crate::{
    algorithm::{EC_PUBLIC_KEY, Identifier, RSA_ENCRYPTION, RSA_PSS, key_identifier},
    certificate::Certificate,
};

/// By the start of their OIDs, so the more exact come first.
const ALGORITHMS: &[(&str, &str)] = &[
    ("1.2.156.10197.1.", "SM2 or its kin"),
    ("1.2.392.200011.61.1.1.1.", "Camellia"),
    ("1.2.410.200046.1.1.", "ARIA"),
    ("1.2.643.", "GOST"),
    ("1.2.840.10040.4.", "DSA"),
    ("1.2.840.10045.3.0.", "a binary curve"),
    ("1.2.840.10045.3.1.1.", "P-192"),
    ("1.2.840.10045.3.1.", "a curve of X9.62 other than P-256"),
    ("1.2.840.10045.4.1.", "ECDSA with SHA-1"),
    ("1.2.840.10045.4.3.1.", "ECDSA with SHA-224"),
    ("1.2.840.10046.2.1.", "Diffie-Hellman"),
    ("1.2.840.113549.1.1.2.", "RSA with MD2"),
    ("1.2.840.113549.1.1.4.", "RSA with MD5"),
    ("1.2.840.113549.1.1.5.", "RSA with SHA-1"),
    ("1.2.840.113549.1.1.7.", "RSA-OAEP"),
    ("1.2.840.113549.1.1.10.", "RSA-PSS"),
    ("1.2.840.113549.1.1.14.", "RSA with SHA-224"),
    ("1.2.840.113549.1.1.15.", "RSA with SHA-512/224"),
    ("1.2.840.113549.1.1.16.", "RSA with SHA-512/256"),
    ("1.2.840.113549.1.3.1.", "Diffie-Hellman"),
    ("1.2.840.113549.1.5.", "PBES1"),
    ("1.2.840.113549.1.9.16.3.17.", "HSS/LMS"),
    ("1.2.840.113549.1.12.1.", "RC4 or two-key triple DES"),
    ("1.2.840.113549.2.5.", "MD5"),
    ("1.2.840.113549.3.2.", "RC2"),
    ("1.3.6.1.4.1.2.267.", "pre-standard Dilithium, which is not ML-DSA"),
    ("1.3.6.1.4.1.18227.2.", "a composite from an early draft"),
    ("1.3.6.1.4.1.22554.5.6.", "pre-standard Kyber, which is not ML-KEM"),
    ("1.3.14.3.2.7.", "single DES"),
    ("1.3.14.3.2.29.", "RSA with SHA-1"),
    ("1.3.36.3.3.1.", "RSA with RIPEMD"),
    ("1.3.36.3.3.2.8.", "a Brainpool curve"),
    ("1.3.101.111.", "X448"),
    ("1.3.101.113.", "Ed448"),
    ("1.3.132.0.10.", "secp256k1"),
    ("1.3.132.0.33.", "P-224"),
    ("1.3.132.0.", "a small or binary curve of SEC 2"),
    ("1.3.9999.2.", "a hybrid with pre-standard Dilithium, which is not ML-DSA"),
    ("1.3.9999.", "an Open Quantum Safe experiment"),
    ("2.16.840.1.101.3.4.1.", "AES in another mode than CBC"),
    ("2.16.840.1.101.3.4.2.", "SHA-3 or a shortened SHA-2"),
    ("2.16.840.1.114027.80.", "a composite from an early draft"),
];

/// The last arcs under NIST's 2.16.840.1.101.3.4.3.
fn nist_signature(arc: u8) -> Option<&'static str> {
    Some(match arc {
        1..=8 => "DSA",
        9..=12 => "ECDSA with SHA-3",
        13..=16 => "RSA with SHA-3",
        26..=31 => "SLH-DSA with SHAKE",
        32..=34 => "ML-DSA over a hash",
        35..=46 => "SLH-DSA over a hash",
        _ => return None,
    })
}

const EXTENSIONS: &[(&str, &str)] = &[
    ("1.3.6.1.4.1.311.20.2", "Microsoft's certificate template"),
    ("1.3.6.1.4.1.311.21.7", "Microsoft's certificate template"),
    ("1.3.6.1.4.1.311.21.10", "Microsoft's application policies"),
    ("1.3.6.1.4.1.11129.2.4.2", "signed certificate timestamps"),
    ("1.3.6.1.4.1.11129.2.4.3", "the poison of a precertificate"),
    ("1.3.6.1.5.5.7.1.1", "authorityInfoAccess"),
    ("1.3.6.1.5.5.7.1.3", "qcStatements"),
    ("1.3.6.1.5.5.7.1.7", "IP address blocks"),
    ("1.3.6.1.5.5.7.1.8", "AS identifiers"),
    ("1.3.6.1.5.5.7.1.11", "subjectInfoAccess"),
    ("1.3.6.1.5.5.7.1.14", "proxyCertInfo"),
    ("1.3.6.1.5.5.7.1.24", "the TLS feature, or OCSP must-staple"),
    ("1.3.6.1.5.5.7.1.31", "acmeIdentifier"),
    ("1.3.6.1.5.5.7.48.1.5", "OCSP's noCheck"),
    ("2.5.29.9", "subjectDirectoryAttributes"),
    ("2.5.29.14", "subjectKeyIdentifier"),
    ("2.5.29.15", "keyUsage"),
    ("2.5.29.16", "privateKeyUsagePeriod"),
    ("2.5.29.17", "subjectAltName"),
    ("2.5.29.18", "issuerAltName"),
    ("2.5.29.19", "basicConstraints"),
    ("2.5.29.24", "invalidityDate"),
    ("2.5.29.30", "nameConstraints"),
    ("2.5.29.31", "cRLDistributionPoints"),
    ("2.5.29.32", "certificatePolicies"),
    ("2.5.29.33", "policyMappings"),
    ("2.5.29.35", "authorityKeyIdentifier"),
    ("2.5.29.36", "policyConstraints"),
    ("2.5.29.37", "extendedKeyUsage"),
    ("2.5.29.46", "freshestCRL"),
    ("2.5.29.54", "inhibitAnyPolicy"),
    ("2.16.840.1.113730.1.1", "Netscape's nsCertType"),
    ("2.16.840.1.113730.1.13", "Netscape's nsComment"),
];

/// A key or a signature that is not supported.
pub struct Unsupported {
    /// What it is, to follow the words "unsupported algorithm".
    pub what: String,
    /// What its holder can do.
    pub remedy: &'static str,
}

impl Unsupported {
    /// For a certificate's key, if its algorithm, size or form is not supported.
    pub fn key_of(certificate: &Certificate<'_>, table: &Algorithms) -> Option<Self> {
        match certificate.key_row(table) {
            Ok(row) => Self::key_form(row, certificate.key),
            Err(_) => Some(Self::key(&Identifier::parse(certificate.key_algorithm).ok()?)),
        }
    }

    /// For a key that no row of the table has.
    pub fn key(identifier: &Identifier<'_>) -> Self {
        let (what, remedy) = match (identifier.oid.as_str(), identifier.parameters) {
            (EC_PUBLIC_KEY, [SEQUENCE, ..]) => (
                "ECDSA on a curve that is given by explicit parameters, not by its name".into(),
                "`openssl pkey -ec_param_enc named_curve -in KEY -out NEW` converts the key, whose \
                 certificate must then be issued again",
            ),
            (RSA_PSS, _) => (
                "RSA-PSS as a key's own type".into(),
                "use a plain RSA key, which signs with PSS too",
            ),
            (RSA_ENCRYPTION, _) => (
                "RSA without the NULL parameters that RFC 3279 demands of its keys".into(),
                "`openssl pkey -in KEY -out NEW` adds them, and a certificate must be issued again",
            ),
            _ => (identifier.to_string(), "use a key that `kemtls algorithms` lists"),
        };
        Self { what, remedy }
    }

    /// For a raw key of a known algorithm, if its size or its form is one that is not supported.
    pub fn key_form(algorithm: KeyAlgorithm, key: &[u8]) -> Option<Self> {
        let (what, remedy) = match (key_identifier(algorithm).0, key) {
            (EC_PUBLIC_KEY, [2 | 3 | 6 | 7, ..]) => (
                "ECDSA with a compressed point".into(),
                "`openssl pkey -ec_conv_form uncompressed -in KEY -out NEW` converts the key, whose \
                 certificate must then be issued again",
            ),
            (RSA_ENCRYPTION, _) => {
                let modulus = asn1::magnitude(
                    Reader::new(asn1::only(SEQUENCE, key)?).content(asn1::INTEGER)?,
                );
                let bits = 8 * modulus.len() - modulus.first()?.leading_zeros() as usize;
                let what = match bits {
                    ..2048 => format!("RSA with {bits} bits, which is under 2048 bits"),
                    8193.. => format!("RSA with {bits} bits, which is over 8192 bits"),
                    _ => return None,
                };
                (what, "use a key of 2048 to 8192 bits")
            }
            _ => return None,
        };
        Some(Self { what, remedy })
    }

    /// For a signature that no row of the table has.
    pub fn signature(identifier: &Identifier<'_>) -> Self {
        match pss_parameters(identifier) {
            Some(parameters) => Self {
                what: format!("RSA-PSS with {parameters}"),
                remedy: "have it signed with SHA-256, SHA-384 or SHA-512 throughout, and a salt as \
                         long as the hash (OpenSSL's `-sigopt rsa_pss_saltlen:digest`)",
            },
            None => Self {
                what: identifier.to_string(),
                remedy: "have it signed with SHA-256 or a longer SHA-2, by a key that `kemtls \
                         algorithms` lists",
            },
        }
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.what, self.remedy)
    }
}

/// What an algorithm or a curve is called, by its dotted OID.
pub(crate) fn algorithm(oid: &str) -> Option<&'static str> {
    let nist =
        oid.strip_prefix("2.16.840.1.101.3.4.3.").and_then(|arc| nist_signature(arc.parse().ok()?));
    let closed = format!("{oid}.");
    nist.or_else(|| Some(ALGORITHMS.iter().find(|(start, _)| closed.starts_with(start))?.1))
}

/// An extension's OID in dotted form, and its name if that is known. `id` is the OID's content.
pub fn extension(id: &[u8]) -> String {
    asn1::dotted(id).map_or_else(|| "with an invalid OID".into(), |oid| extension_named(&oid))
}

/// The same for a dotted OID.
pub fn extension_named(oid: &str) -> String {
    match EXTENSIONS.iter().find(|(known, _)| *known == oid) {
        Some((_, name)) => format!("{oid} ({name})"),
        None => oid.into(),
    }
}

/// RSASSA-PSS-params (RFC 4055, section 3.1) in words.
fn pss_parameters(identifier: &Identifier<'_>) -> Option<String> {
    let parameters =
        asn1::only(SEQUENCE, identifier.parameters).filter(|_| identifier.oid == RSA_PSS)?;
    let mut fields = Reader::new(parameters);
    let [hash, mask, salt] = [0, 1, 2].map(|number| fields.content(asn1::constructed(number)));
    let mask = mask.and_then(|mask| Some(Reader::new(asn1::only(SEQUENCE, mask)?).nth(1)?.encoded));
    let name = |identifier: Option<&[u8]>| {
        let Some(identifier) = identifier else { return Some(("SHA-1", 20)) };
        Some(
            match asn1::dotted(Reader::new(asn1::only(SEQUENCE, identifier)?).content(OID)?)?
                .as_str()
            {
                "1.3.14.3.2.26" => ("SHA-1", 20),
                "2.16.840.1.101.3.4.2.1" => ("SHA-256", 32),
                "2.16.840.1.101.3.4.2.2" => ("SHA-384", 48),
                "2.16.840.1.101.3.4.2.3" => ("SHA-512", 64),
                _ => ("another hash", 0),
            },
        )
    };
    let ((hash, hash_len), (mask, _)) = (name(hash)?, name(mask)?);
    let salt = salt.map_or(Some(20), |salt| Reader::new(salt).number())?;
    let is_usual = hash == mask && salt == hash_len && hash_len > 20;
    let encoding = if is_usual {
        ", in parameters that lack the usual NULLs or spell out a default"
    } else {
        ""
    };
    Some(format!("{hash}, a mask from {mask} and a salt of {salt} bytes{encoding}"))
}
