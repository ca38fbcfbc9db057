//! The rules that concern one certificate. They decide for roots; for the others webpki decides,
//! and they find the certificate to blame.

use kemtls_der::{self as asn1, Reader};
use kemtls_traits::KeyAlgorithm;
use kemtls_util::{text::shorten, time::system_time};
use kemtls_x509::{
    algorithm::Identifier,
    certificate::{Certificate, KeyUsage, oid},
    foreign::Unsupported,
    name, text,
};

use super::{Roots, VerifyError, causes};
use crate::{Error, ErrorKind, Usage};

#[derive(Clone, Copy)]
pub(super) enum Role {
    Server,
    Client,
}

impl From<Usage> for Role {
    fn from(side: Usage) -> Self {
        if side == Usage::Client { Self::Client } else { Self::Server }
    }
}

/// The limits that a certificate in the store sets on its own use.
pub(super) fn check_trusted(
    certificate: &Certificate<'_>,
    role: Role,
    now: u64,
) -> Result<(), VerifyError> {
    check_validity(certificate, now)?;
    refuse_critical(certificate, certificate.extensions.unknown_critical)?;
    check_purpose(certificate, role)
}

pub(super) fn check_is_ca(issuer: &Certificate<'_>) -> Result<(), VerifyError> {
    if issuer.is_ca() { Ok(()) } else { Err(VerifyError::NotACa { certificate: describe(issuer) }) }
}

pub(super) fn check_key_usage(
    certificate: &Certificate<'_>,
    usage: KeyUsage,
) -> Result<(), VerifyError> {
    if certificate.allows(usage) {
        return Ok(());
    }
    Err(VerifyError::WrongKeyUsage { certificate: describe(certificate), needed: usage.name })
}

/// A leaf's key usage must allow what a handshake does with its key, and a KEM's no signing.
pub(super) fn check_leaf_usage(
    leaf: &Certificate<'_>,
    algorithm: KeyAlgorithm,
) -> Result<(), VerifyError> {
    check_key_usage(leaf, KeyUsage::of_leaf(algorithm))?;
    let bits = leaf.extensions.key_usage.unwrap_or_default();
    match (algorithm, KeyUsage::SIGNING.iter().find(|usage| bits & usage.bit != 0)) {
        (KeyAlgorithm::Kem(_), Some(usage)) => {
            Err(VerifyError::SigningUsageOnKem { certificate: describe(leaf), usage: usage.name })
        }
        _ => Ok(()),
    }
}

pub(super) fn check_path_length(ca: &Certificate<'_>, cas_below: usize) -> Result<(), VerifyError> {
    match ca.extensions.basic_constraints {
        Some((_, Some(most))) if cas_below > most => Err(VerifyError::PathTooLong),
        _ => Ok(()),
    }
}

fn check_validity(certificate: &Certificate<'_>, now: u64) -> Result<(), VerifyError> {
    if now > certificate.not_after {
        let not_after = system_time(certificate.not_after);
        return Err(VerifyError::Expired { certificate: describe(certificate), not_after });
    }
    if now < certificate.not_before {
        let not_before = system_time(certificate.not_before);
        return Err(VerifyError::NotYetValid { certificate: describe(certificate), not_before });
    }
    Ok(())
}

fn refuse_critical(
    certificate: &Certificate<'_>,
    extension: Option<&[u8]>,
) -> Result<(), VerifyError> {
    let Some(oid) = extension else { return Ok(()) };
    let oid = asn1::dotted(oid).unwrap_or_else(|| "with an invalid OID".into());
    Err(VerifyError::UnknownCriticalExtension { certificate: describe(certificate), oid })
}

pub(super) fn check_purpose(certificate: &Certificate<'_>, role: Role) -> Result<(), VerifyError> {
    let (oid, purpose) = match role {
        Role::Server => (oid::SERVER_AUTH, "server"),
        Role::Client => (oid::CLIENT_AUTH, "client"),
    };
    if certificate.allows_purpose(oid) {
        return Ok(());
    }
    Err(VerifyError::WrongPurpose { certificate: describe(certificate), purpose })
}

/// Turns webpki's verdict, which names no certificate, into one that does.
pub(super) fn explain(
    cause: webpki::Error,
    roots: &Roots,
    chain: &[&[u8]],
    role: Role,
    now: u64,
) -> VerifyError {
    use webpki::Error::*;

    let encoded = chain;
    let chain: Vec<_> = chain.iter().flat_map(|der| Certificate::parse(der)).collect();
    let path = apparent_path(&chain);
    let blame = |rule: &dyn Fn(&Certificate<'_>) -> Result<(), VerifyError>| {
        path.iter().copied().chain(&chain).find_map(|certificate| rule(certificate).err())
    };
    let unsupported = |identifier| {
        let signature = Unsupported::signature(&Identifier::parse(identifier).ok()?);
        Some(VerifyError::UnsupportedAlgorithm(signature.to_string()))
    };
    let malformed = |what: &str| Some(VerifyError::Malformed(what.into()));
    let explained = match &cause {
        CertExpired { .. } | CertNotValidYet { .. } | InvalidCertValidity => {
            blame(&|certificate| check_validity(certificate, now))
        }
        RequiredEkuNotFoundContext(_) | EmptyEkuExtension => {
            blame(&|certificate| check_purpose(certificate, role))
        }
        UnsupportedCriticalExtension => blame(&|one| {
            refuse_critical(one, one.extensions.unknown_critical.or(one.extensions.critical_policy))
        }),
        UnknownIssuer => path.last().map(|top| {
            let unknown = || VerifyError::UnknownIssuer { issuer: issuer_of(top) };
            // The issuer may be a certificate that could not be read.
            let unread =
                (chain.len() < encoded.len()).then(|| causes::unusual_field(encoded)).flatten();
            unread.or_else(|| causes::misspelled_issuer(roots, &chain, top)).unwrap_or_else(unknown)
        }),
        CaUsedAsEndEntity => {
            path.first().map(|leaf| VerifyError::LeafIsCa { certificate: describe(leaf) })
        }
        EndEntityUsedAsCa => {
            let mut issuers = path.iter().copied().skip(1).chain(chain.iter().skip(1));
            let issuer = issuers.find(|issuer| !issuer.is_ca());
            issuer.map(|issuer| VerifyError::NotACa { certificate: describe(issuer) })
        }
        // The second means that the issuer's key is not of the kind that made the signature.
        InvalidSignatureForPublicKey | UnsupportedSignatureAlgorithmForPublicKeyContext(_) => {
            causes::unusable_issuer_key(roots, &path).or(Some(VerifyError::BadSignature))
        }
        UnsupportedSignatureAlgorithmContext(context) => causes::unusable_issuer_key(roots, &path)
            .or_else(|| unsupported(&context.signature_algorithm_id)),
        PathLenConstraintViolated => Some(VerifyError::PathTooLong),
        NameConstraintViolation => unsupported_constraint(roots, &path).or_else(|| {
            let alt_names = path.first().and_then(|leaf| leaf.extensions.alt_names);
            Some(VerifyError::NameConstraints { held: name::list(alt_names.unwrap_or_default()) })
        }),
        MaximumPathDepthExceeded => Some(VerifyError::TooManyIntermediates { limit: 6 }),
        CertDistrusted => Some(VerifyError::Distrusted),
        MaximumSignatureChecksExceeded => Some(VerifyError::TooComplex("100 signatures")),
        MaximumPathBuildCallsExceeded => Some(VerifyError::TooComplex("200,000 search steps")),
        MaximumNameConstraintComparisonsExceeded => {
            Some(VerifyError::TooComplex("250,000 name comparisons"))
        }
        MalformedDnsIdentifier => path.first().map(|leaf| VerifyError::Unusual {
            certificate: describe(leaf),
            fault: "holds a DNS name or a wildcard that cannot be compared with a CA's name \
                    constraints; have it issued again without the name that `kemtls inspect` marks"
                .into(),
        }),
        MalformedNameConstraint | InvalidNetworkMaskConstraint => {
            malformed("it holds an invalid name constraint")
        }
        _ => None,
    };
    explained
        .or_else(|| causes::unusual_field(encoded))
        .unwrap_or_else(|| VerifyError::Malformed(format!("its encoding is not valid ({cause})")))
}

/// webpki reports a constraint that it cannot evaluate as one that is violated. That happens once
/// a certificate below holds a name of its kind, and every subject is a directory name.
fn unsupported_constraint(roots: &Roots, path: &[&Certificate<'_>]) -> Option<VerifyError> {
    const DNS_NAME: u8 = asn1::primitive(2);
    const IP_ADDRESS: u8 = asn1::primitive(7);
    const EMAIL: u8 = asn1::primitive(1);
    const URI: u8 = asn1::primitive(6);
    const DIRECTORY_NAME: u8 = asn1::constructed(4);

    let roots: Vec<_> = path.iter().flat_map(|one| roots.named(one.issuer)).collect();
    path.iter().copied().skip(1).chain(&roots).find_map(|ca| {
        let below = path.get(..=path.iter().position(|issued| issued.issuer == ca.subject)?)?;
        // A leaf's URIs are checked apart from webpki.
        let names = below.iter().flat_map(|issued| {
            let names = Reader::new(issued.extensions.alt_names.unwrap_or_default());
            names.filter(|name| name.tag != URI || issued.is_ca())
        });
        let mut held = [false; 256];
        for tag in names.map(|name| name.tag).chain([DIRECTORY_NAME]) {
            *held.get_mut(usize::from(tag))? = true;
        }
        let kind = Reader::new(ca.extensions.name_constraints?)
            .flat_map(|subtrees| Reader::new(subtrees.content))
            .filter_map(|subtree| subtree.content.first().copied())
            .filter(|&tag| held.get(usize::from(tag)) == Some(&true))
            .find_map(|tag| match tag {
                DNS_NAME | IP_ADDRESS => None,
                DIRECTORY_NAME => Some("directory names"),
                EMAIL => Some("e-mail addresses"),
                URI => Some("the URIs of CAs"),
                _ => Some("another kind of name"),
            })?;
        Some(VerifyError::UnsupportedNameConstraint { certificate: describe(ca), kind })
    })
}

/// For a certificate or key that our own reader refuses.
pub(super) fn unreadable(cause: Error) -> VerifyError {
    match cause.kind() {
        ErrorKind::UnsupportedAlgorithm(which) => VerifyError::UnsupportedAlgorithm(which.clone()),
        ErrorKind::UnusualCertificate(fault) => {
            VerifyError::Unusual { certificate: "(unread)".into(), fault: fault.clone() }
        }
        ErrorKind::Crypto { algorithm, .. } => VerifyError::InvalidKey(*algorithm),
        _ => VerifyError::Malformed("its DER encoding is not valid".into()),
    }
}

/// What a message calls a certificate: its subject, or else its first name.
pub(super) fn describe(certificate: &Certificate<'_>) -> String {
    let names = name::list(certificate.extensions.alt_names.unwrap_or_default());
    let first_name = names.into_iter().next().filter(|_| certificate.subject.is_empty());
    shorten(first_name.unwrap_or_else(|| name_of(certificate.subject)))
}

pub(super) fn issuer_of(certificate: &Certificate<'_>) -> String {
    shorten(name_of(certificate.issuer))
}

fn name_of(name: &[u8]) -> String {
    if name.is_empty() { "(no name)".into() } else { text::distinguished_name(name) }
}

/// The leaf and its issuers, going by names alone.
fn apparent_path<'a, 'der>(chain: &'a [Certificate<'der>]) -> Vec<&'a Certificate<'der>> {
    let mut unused: Vec<_> = chain.iter().skip(1).collect();
    let next = |last: &&Certificate<'_>| {
        let at = unused.iter().position(|other| other.subject == last.issuer)?;
        Some(unused.remove(at))
    };
    std::iter::successors(chain.first(), next).collect()
}
