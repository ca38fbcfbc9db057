//! Why a chain is refused, and which alert says so.

use std::{fmt, time::SystemTime};

use kemtls_traits::KeyAlgorithm;
use kemtls_util::time::format_time;
use kemtls_x509::foreign;

use crate::{Reason, ServerName, Setting};

/// Why a chain was refused. A `certificate` field holds the subject of the one at fault. All text
/// from the chain is escaped and of bounded length.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum VerifyError {
    /// The chain is empty.
    NoCertificate,
    /// The chain is over [`TrustStore::with_max_chain`](crate::TrustStore::with_max_chain).
    #[non_exhaustive]
    ChainTooLong {
        /// How many certificates it has.
        length: usize,
        /// How many it may have.
        limit: usize,
    },
    /// The leaf is larger than validation can read.
    #[non_exhaustive]
    TooLarge {
        /// Its size in bytes, less its key if that is a KEM's.
        size: usize,
        /// The limit in bytes.
        limit: usize,
    },
    /// No trusted root is within the fixed number of intermediate CAs that a path may have.
    #[non_exhaustive]
    TooManyIntermediates {
        /// How many it may have.
        limit: usize,
    },
    /// The search for a path reached the fixed bound given.
    TooComplex(&'static str),
    /// A certificate cannot be read, for the reason given.
    Malformed(String),
    /// A certificate has a field in a form that RFC 5280 forbids, or that is not supported.
    #[non_exhaustive]
    Unusual {
        /// Which one.
        certificate: String,
        /// What is unusual, and what to do about it.
        fault: String,
    },
    /// The table has no row for a key or a signature. The text says which, and what to do.
    UnsupportedAlgorithm(String),
    /// The leaf's key has the wrong length or form for its algorithm.
    InvalidKey(KeyAlgorithm),
    /// The chain leads to no trusted root.
    #[non_exhaustive]
    UnknownIssuer {
        /// The issuer at which the chain ends.
        issuer: String,
    },
    /// The path holds a public CA that is known to be unsafe.
    Distrusted,
    /// A certificate was not signed by the issuer that it names.
    BadSignature,
    /// A certificate's validity has ended.
    #[non_exhaustive]
    Expired {
        /// Which one.
        certificate: String,
        /// When.
        not_after: SystemTime,
    },
    /// A certificate's validity has not begun.
    #[non_exhaustive]
    NotYetValid {
        /// Which one.
        certificate: String,
        /// When it begins.
        not_before: SystemTime,
    },
    /// The leaf is for other names.
    #[non_exhaustive]
    WrongName {
        /// The name that was asked for.
        asked: ServerName,
        /// The leaf's names.
        held: Vec<String>,
        /// Why a name that its holder may take for the right one does not count.
        hint: Option<String>,
    },
    /// The trust settings of a `TRUSTED CERTIFICATE` block leave out the purpose.
    #[non_exhaustive]
    NotTrustedFor {
        /// Which one.
        certificate: String,
        /// What was asked for.
        purpose: &'static str,
    },
    /// A certificate's extended key usage leaves out the purpose.
    #[non_exhaustive]
    WrongPurpose {
        /// Which one.
        certificate: String,
        /// What was asked for.
        purpose: &'static str,
    },
    /// A certificate's key usage leaves out what its key is used for.
    #[non_exhaustive]
    WrongKeyUsage {
        /// Which one.
        certificate: String,
        /// The missing bit, by RFC 5280's name.
        needed: &'static str,
    },
    /// The leaf's key is a KEM's, and its key usage says that it signs.
    #[non_exhaustive]
    SigningUsageOnKem {
        /// Which one.
        certificate: String,
        /// The bit, by RFC 5280's name.
        usage: &'static str,
    },
    /// A certificate demands that the path has a certificate policy, and none can be confirmed.
    #[non_exhaustive]
    PolicyRequired {
        /// Which one.
        certificate: String,
        /// Why the demand is not met.
        problem: &'static str,
    },
    /// An issuer, trusted or not, is no CA.
    #[non_exhaustive]
    NotACa {
        /// Which one.
        certificate: String,
    },
    /// A CA's certificate stands where the leaf should.
    #[non_exhaustive]
    LeafIsCa {
        /// Which one.
        certificate: String,
    },
    /// More CAs stand below one than it allows.
    PathTooLong,
    /// A CA on the path may not certify one of the names below it.
    #[non_exhaustive]
    NameConstraints {
        /// The leaf's names.
        held: Vec<String>,
    },
    /// A CA on the path constrains a kind of name that validation cannot compare.
    #[non_exhaustive]
    UnsupportedNameConstraint {
        /// Which CA.
        certificate: String,
        /// The kind of name.
        kind: &'static str,
    },
    /// A certificate may be used only by those who understand an extension that we do not.
    #[non_exhaustive]
    UnknownCriticalExtension {
        /// Which one.
        certificate: String,
        /// The extension.
        oid: String,
    },
    /// A CRL lists a certificate of the path.
    #[non_exhaustive]
    Revoked {
        /// Which one.
        certificate: String,
        /// When.
        revoked_at: SystemTime,
        /// Why.
        reason: Reason,
    },
    /// CRLs are checked, but none covers a certificate that needs one.
    #[non_exhaustive]
    NoCrl {
        /// The CA whose CRL is missing.
        issuer: String,
    },
    /// A CA's newest CRL is past its next update.
    #[non_exhaustive]
    StaleCrl {
        /// Which CA.
        issuer: String,
        /// When the CRL went stale.
        next_update: SystemTime,
    },
    /// A CA's only CRLs are dated in the future.
    #[non_exhaustive]
    FutureCrl {
        /// Which CA.
        issuer: String,
        /// The CRL's date.
        this_update: SystemTime,
    },
    /// A CRL is not from the CA whose name it bears.
    #[non_exhaustive]
    BadCrl {
        /// That name.
        issuer: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// [`TrustStore::recheck`](crate::TrustStore::recheck) cannot tell without the chain.
    NotRechecked,
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoCertificate => write!(f, "there is no certificate"),
            Self::ChainTooLong { length, limit } => {
                write!(f, "the chain has {length} certificates, and the limit is {limit}")
            }
            Self::TooLarge { size, limit } => write!(
                f,
                "the certificate has {size} bytes besides any KEM key, and at most {limit} can be validated"
            ),
            Self::TooManyIntermediates { limit } => write!(
                f,
                "the path has more than {limit} intermediate CAs, which is the most that can be \
                 validated; trust a CA that is nearer to the leaf"
            ),
            Self::TooComplex(bound) => {
                write!(f, "the chain is too complex: validation stops at {bound}")
            }
            Self::Malformed(problem) => write!(f, "a certificate is malformed: {problem}"),
            Self::Unusual { certificate, fault } => {
                write!(f, "the certificate \"{certificate}\" {fault}")
            }
            Self::NotTrustedFor { certificate, purpose } => write!(
                f,
                "the TRUSTED CERTIFICATE block of \"{certificate}\" does not trust it for {purpose} \
                 use; `openssl x509 -clrtrust -clrreject` takes that limit off"
            ),
            Self::UnsupportedAlgorithm(which) => {
                write!(f, "a certificate uses the unsupported algorithm {which}")
            }
            Self::InvalidKey(algorithm) => {
                write!(f, "the certificate's {algorithm} key is not valid")
            }
            Self::UnknownIssuer { issuer } => write!(
                f,
                "the issuer \"{issuer}\" is unknown: it is not a trusted root, and the chain leads from \
                 it to none"
            ),
            Self::Distrusted => write!(f, "the chain holds a CA key that is publicly distrusted"),
            Self::BadSignature => write!(
                f,
                "a certificate's signature does not verify: it was altered, or comes from another CA of \
                 the same name"
            ),
            Self::Expired { certificate, not_after } => write!(
                f,
                "the certificate \"{certificate}\" expired at {}",
                format_time(*not_after)
            ),
            Self::NotYetValid { certificate, not_before } => write!(
                f,
                "the certificate \"{certificate}\" is not valid before {}; check the clock",
                format_time(*not_before)
            ),
            Self::WrongName { asked, held, hint } => {
                write!(f, "the certificate is not valid for {asked}: it holds {}", listing(held))?;
                hint.iter().try_for_each(|hint| {
                    write!(f, "; {hint}, so have it issued again with a subjectAltName that fits")
                })
            }
            Self::WrongPurpose { certificate, purpose } => write!(
                f,
                "the certificate \"{certificate}\" is not for {purpose} use (extended key usage)"
            ),
            Self::WrongKeyUsage { certificate, needed } => {
                write!(
                    f,
                    "the key usage of the certificate \"{certificate}\" lacks {needed}; have it issued again with that"
                )
            }
            Self::SigningUsageOnKem { certificate, usage } => write!(
                f,
                "the key usage of the certificate \"{certificate}\" has {usage}, but its KEM key cannot sign"
            ),
            Self::PolicyRequired { certificate, problem } => write!(
                f,
                "the certificate \"{certificate}\" requires a certificate policy (requireExplicitPolicy), \
                 and {problem}"
            ),
            Self::NotACa { certificate } => {
                write!(
                    f,
                    "the certificate \"{certificate}\" issued another, but is not a CA: its basicConstraints lack CA:TRUE"
                )
            }
            Self::LeafIsCa { certificate } => write!(
                f,
                "the certificate \"{certificate}\" is a CA's, not a server's or a client's; have it issued again without CA:TRUE"
            ),
            Self::PathTooLong => {
                write!(f, "the chain has more CAs than a path length constraint allows")
            }
            Self::NameConstraints { held } => write!(
                f,
                "a CA's name constraints forbid this chain, whose leaf holds {}",
                listing(held)
            ),
            Self::UnsupportedNameConstraint { certificate, kind } => write!(
                f,
                "the certificate \"{certificate}\" has a name constraint on {kind}, which is unsupported: \
                 only DNS names, IP addresses and a leaf's URIs can be checked; trust a CA below that one"
            ),
            Self::UnknownCriticalExtension { certificate, oid } => {
                let support = match oid.as_str() {
                    "2.5.29.32" | "2.5.29.33" | "2.5.29.36" | "2.5.29.54" => {
                        "supported only on a trusted root"
                    }
                    _ => "not supported",
                };
                write!(
                    f,
                    "the certificate \"{certificate}\" has the critical extension {}, which is {support}; \
                     have it issued again with that extension not critical",
                    foreign::extension_named(oid)
                )
            }
            Self::Revoked { certificate, revoked_at, reason } => write!(
                f,
                "the certificate \"{certificate}\" was revoked at {} ({reason})",
                format_time(*revoked_at)
            ),
            Self::NoCrl { issuer } => write!(
                f,
                "revocation cannot be checked: no CRL given is from \"{issuer}\" and covers the certificate"
            ),
            Self::StaleCrl { issuer, next_update } => write!(
                f,
                "revocation cannot be checked: the CRL of \"{issuer}\" expired at {}; get a new one",
                format_time(*next_update)
            ),
            Self::FutureCrl { issuer, this_update } => write!(
                f,
                "revocation cannot be checked: the CRL of \"{issuer}\" is not valid before {}; check the \
                 CA's clock and ours",
                format_time(*this_update)
            ),
            Self::BadCrl { issuer, problem } => {
                write!(f, "the CRL of \"{issuer}\" is not valid: {problem}")
            }
            Self::NotRechecked => write!(f, "revocation cannot be checked without the chain"),
        }
    }
}

impl std::error::Error for VerifyError {}

impl VerifyError {
    /// The setting whose limit was reached, if one was.
    pub fn setting(&self) -> Option<Setting> {
        matches!(self, Self::ChainTooLong { .. }).then_some(Setting::MaxChain)
    }

    /// The TLS alert to send (RFC 8446, section 6.2).
    pub fn alert(&self) -> u8 {
        const BAD_CERTIFICATE: u8 = 42;
        const UNSUPPORTED_CERTIFICATE: u8 = 43;
        const CERTIFICATE_REVOKED: u8 = 44;
        const CERTIFICATE_EXPIRED: u8 = 45;
        const CERTIFICATE_UNKNOWN: u8 = 46;
        const ILLEGAL_PARAMETER: u8 = 47;
        const UNKNOWN_CA: u8 = 48;
        match self {
            Self::NoCertificate
            | Self::ChainTooLong { .. }
            | Self::TooManyIntermediates { .. }
            | Self::TooComplex(_)
            | Self::Malformed(_)
            | Self::Unusual { .. }
            | Self::BadSignature
            | Self::WrongName { .. }
            | Self::NotACa { .. }
            | Self::LeafIsCa { .. }
            | Self::PathTooLong
            | Self::PolicyRequired { .. }
            | Self::NameConstraints { .. } => BAD_CERTIFICATE,
            Self::TooLarge { .. }
            | Self::UnsupportedAlgorithm(_)
            | Self::WrongPurpose { .. }
            | Self::WrongKeyUsage { .. }
            | Self::SigningUsageOnKem { .. }
            | Self::UnsupportedNameConstraint { .. }
            | Self::UnknownCriticalExtension { .. } => UNSUPPORTED_CERTIFICATE,
            Self::Expired { .. } | Self::NotYetValid { .. } => CERTIFICATE_EXPIRED,
            Self::Revoked { .. } => CERTIFICATE_REVOKED,
            Self::NoCrl { .. }
            | Self::StaleCrl { .. }
            | Self::FutureCrl { .. }
            | Self::BadCrl { .. }
            | Self::NotRechecked => CERTIFICATE_UNKNOWN,
            Self::InvalidKey(_) => ILLEGAL_PARAMETER,
            Self::UnknownIssuer { .. } | Self::NotTrustedFor { .. } | Self::Distrusted => {
                UNKNOWN_CA
            }
        }
    }

    /// This refusal, unless only `other` is a revocation.
    pub(super) fn or_revoked(self, other: Self) -> Self {
        let is_revoked = |refusal: &Self| matches!(refusal, Self::Revoked { .. });
        if is_revoked(&other) && !is_revoked(&self) { other } else { self }
    }
}

fn listing(names: &[String]) -> String {
    match names.split_at_checked(8) {
        _ if names.is_empty() => {
            "no DNS name, IP address or URI (a common name does not count)".into()
        }
        Some((shown, more @ [_, ..])) => format!("{} and {} more", shown.join(", "), more.len()),
        _ => names.join(", "),
    }
}
