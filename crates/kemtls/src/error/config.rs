//! Mistakes in a configuration, which `build` reports.

use std::fmt;

use kemtls_traits::{CipherSuite, Group, KeyAlgorithm};

use crate::{Requirement, Setting};

/// Why settings, or an address, cannot work.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfigError {
    /// This text is not `HOST:PORT`.
    InvalidAddress(String),
    /// A URI has this scheme, where `https` is needed.
    NotHttps(String),
    /// This text names no [`Requirement`].
    UnknownRequirement(String),
    /// A name is that of no cipher suite in the table.
    #[non_exhaustive]
    UnknownCipherSuite {
        /// The name.
        name: String,
        /// The suites that there are.
        known: Vec<&'static CipherSuite>,
    },
    /// The list of groups is empty.
    NoGroup,
    /// A client is to send a key share for this group, which it does not offer.
    ShareNotOffered(&'static Group),
    /// The list of cipher suites is empty.
    NoCipherSuite,
    /// An application protocol's name is empty, or has more than 255 bytes.
    InvalidAlpn,
    /// A record size is under the least that its setting takes, or over 16,384 bytes.
    #[non_exhaustive]
    InvalidRecordSize {
        /// The setting.
        setting: Setting,
        /// The size that was given, in bytes.
        value: usize,
        /// The least that is allowed.
        min: usize,
    },
    /// [`Requirement::PqKeyExchange`] is set, and every group is classical.
    NoPostQuantumGroup,
    /// A client's settings leave out the algorithm of its pinned key.
    #[non_exhaustive]
    PinNotOffered {
        /// That algorithm.
        algorithm: KeyAlgorithm,
        /// What narrowed the offer.
        reasons: Vec<Narrowing>,
    },
    /// For these reasons, a client offers no algorithm by which a server could authenticate.
    NothingOffered(Vec<Narrowing>),
    /// A client has a [verifier](crate::Builder::danger_verifier), and also roots or a cache.
    VerifierConflict,
    /// A server has no certificate, and no resolver.
    NoIdentity,
    /// A server that has only a resolver was given client authentication or requirements, which
    /// would hold for no client.
    PolicyWithoutIdentity,
    /// A [previous identity](crate::Builder::previous_identity) has a signing key.
    PreviousKeySigns,
    /// A certificate that is to be [kept](crate::KeptCertificates) has a signing key.
    KeptKeySigns,
    /// None of a server's certificates meets its requirements.
    #[non_exhaustive]
    NoQualifyingIdentity {
        /// The name under which none does; `None` for the server as a whole.
        name: Option<String>,
        /// The requirements on certificates.
        requirements: Vec<Requirement>,
    },
    /// This name, given to [`for_name`](crate::Builder::for_name), is an IP address.
    NameIsAddress(String),
    /// This name was given to `for_name` twice.
    DuplicateName(String),
    /// The configuration for this name chooses among configurations itself.
    NestedNames(String),
}

/// A reason for which a client offers less than its table holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Narrowing {
    /// It has this requirement.
    Required(Requirement),
    /// It trusts only a pinned key of this algorithm.
    Pinned(KeyAlgorithm),
    /// It was given a [list](crate::Builder::server_key_algorithms) of the keys to accept.
    KeyAlgorithms,
    /// Its own certificates all have signing keys, and both sides authenticate alike.
    SigningIdentity,
}

impl ConfigError {
    pub(super) fn setting(&self) -> Option<Setting> {
        match self {
            Self::NoGroup => Some(Setting::Groups),
            Self::NoCipherSuite | Self::UnknownCipherSuite { .. } => Some(Setting::CipherSuites),
            Self::ShareNotOffered(_) => Some(Setting::KeyShares),
            Self::InvalidAlpn => Some(Setting::Alpn),
            Self::InvalidRecordSize { setting, .. } => Some(*setting),
            Self::NoPostQuantumGroup | Self::NoQualifyingIdentity { .. } => Some(Setting::Require),
            _ => None,
        }
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InvalidAddress(text) => {
                write!(f, "{text:?} is not HOST:PORT, such as example.com:443 or [::1]:443")
            }
            Self::NotHttps(scheme) => {
                write!(f, "the URI's scheme is {scheme:?}, and must be \"https\"")
            }
            Self::UnknownRequirement(name) => {
                write!(f, "unknown requirement {name:?}; there are pq-kex, pq-auth and kemtls")
            }
            Self::UnknownCipherSuite { name, known } => {
                write!(f, "unknown cipher suite {name:?}; there are {known:?}")
            }
            Self::NoGroup => f.write_str("at least one group is needed"),
            Self::ShareNotOffered(group) => {
                write!(f, "a key share for {group} cannot be sent, since that group is not offered")
            }
            Self::VerifierConflict => f.write_str(
                "a verifier takes the place of roots, and a cache needs roots, \
                 so neither can be set beside it",
            ),
            Self::PolicyWithoutIdentity => f.write_str(
                "a server with only a resolver serves nobody itself, so set client authentication \
                 and requirements on the configurations that the resolver chooses",
            ),
            Self::NoCipherSuite => f.write_str("at least one cipher suite is needed"),
            Self::InvalidAlpn => f.write_str("an application protocol's name has 1 to 255 bytes"),
            Self::InvalidRecordSize { value, min, .. } => {
                write!(f, "the record size is {value} bytes, and must be from {min} to 16,384")
            }
            Self::NoPostQuantumGroup => {
                f.write_str("pq-kex is required, but no group is post-quantum")
            }
            Self::PinNotOffered { algorithm, reasons } => write!(
                f,
                "the pinned {algorithm} key cannot be used under these settings: {}",
                join(reasons, "; ")
            ),
            Self::NothingOffered(reasons) => write!(
                f,
                "no server could authenticate under these settings: {}",
                join(reasons, "; ")
            ),
            Self::NoIdentity => f.write_str("a server needs at least one certificate and key"),
            Self::KeptKeySigns => {
                f.write_str("a kept certificate serves only PDK, so it must hold a KEM key")
            }
            Self::PreviousKeySigns => {
                f.write_str("a previous key serves only PDK, so it must be a KEM key")
            }
            Self::NoQualifyingIdentity { name, requirements } => {
                f.write_str("no certificate")?;
                name.iter().try_for_each(|name| write!(f, " for {name}"))?;
                write!(f, " meets what is required: {}", join(requirements, ", "))
            }
            Self::NameIsAddress(name) => {
                write!(f, "the name {name:?} is an address, which no client sends")
            }
            Self::DuplicateName(name) => write!(f, "the name {name:?} has two configurations"),
            Self::NestedNames(name) => {
                write!(
                    f,
                    "the name {name:?} has a configuration with a resolver or names of its own"
                )
            }
        }
    }
}

impl std::error::Error for ConfigError {}

impl fmt::Display for Narrowing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Required(requirement) => {
                let effect = match requirement {
                    Requirement::PqKeyExchange => "only post-quantum groups were offered",
                    Requirement::PqAuthentication => "only post-quantum authentication was offered",
                    Requirement::Kemtls => "no signature was offered",
                };
                write!(f, "{requirement} is required, so {effect}")
            }
            Self::Pinned(algorithm) => {
                write!(f, "the pinned key's algorithm, {algorithm}, was the only one offered")
            }
            Self::KeyAlgorithms => f.write_str("only the listed key algorithms were offered"),
            Self::SigningIdentity => f.write_str(
                "our certificate has a signing key and both sides authenticate alike, \
                 so KEMTLS was not offered",
            ),
        }
    }
}

pub(crate) fn join(items: &[impl ToString], separator: &str) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(separator)
}
