//! Requirements, which clients and servers meet by offering less.

use std::{fmt, str::FromStr};

use kemtls_proto::Settings;
use kemtls_traits::KeyAlgorithm;

use crate::{ConfigError, Error, Identity, Negotiated, Protocol};

/// What one side can demand of every handshake.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Requirement {
    /// `pq-kex`: a post-quantum or hybrid group.
    PqKeyExchange,
    /// `pq-auth`: the server's key and every signature above it are post-quantum. A server
    /// demands the same of a client's certificate.
    PqAuthentication,
    /// `kemtls`: the server authenticates by a KEM, in the full handshake or in PDK.
    Kemtls,
}

impl Requirement {
    /// Whether the group, or the server's authentication, is as required.
    pub fn is_met_by(self, agreed: &Negotiated) -> bool {
        match self {
            Self::PqKeyExchange => agreed.pq_key_exchange(),
            Self::PqAuthentication => agreed.pq_authentication(),
            Self::Kemtls => agreed.protocol != Protocol::Tls13,
        }
    }

    /// Whether a server can meet it with this certificate.
    pub fn allows<Key>(self, server: &Identity<Key>) -> bool {
        match self {
            Self::PqKeyExchange => true,
            Self::PqAuthentication => server.is_post_quantum(),
            Self::Kemtls => matches!(server.public_key().algorithm(), KeyAlgorithm::Kem(_)),
        }
    }

    /// Takes out of the settings what falls short. The engine refuses whatever they lack, so this
    /// enforces the requirement, but for our own keys and for the signatures on the peer's chain.
    pub(crate) fn narrow(self, settings: &mut Settings) -> Result<(), Error> {
        match self {
            Self::PqKeyExchange => {
                settings.algorithms.groups.to_mut().retain(|group| group.info.is_post_quantum());
                if settings.algorithms.groups.is_empty() {
                    return Err(ConfigError::NoPostQuantumGroup.into());
                }
            }
            Self::PqAuthentication => {
                keep_keys(settings, |algorithm| algorithm.info().is_post_quantum());
                settings.certificate_schemes =
                    Settings::new(settings.algorithms.clone()).certificate_schemes;
            }
            Self::Kemtls => {
                keep_keys(settings, |algorithm| matches!(algorithm, KeyAlgorithm::Kem(_)));
                // A resumption is plain TLS 1.3.
                settings.resumption = false;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::PqKeyExchange => "pq-kex",
            Self::PqAuthentication => "pq-auth",
            Self::Kemtls => "kemtls",
        })
    }
}

impl FromStr for Requirement {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.trim().replace(['-', '_'], "").to_ascii_lowercase().as_str() {
            "pqkex" => Ok(Self::PqKeyExchange),
            "pqauth" => Ok(Self::PqAuthentication),
            "kemtls" => Ok(Self::Kemtls),
            _ => Err(ConfigError::UnknownRequirement(name.into()).into()),
        }
    }
}

/// Narrows the algorithms with which the peer may authenticate.
pub(crate) fn keep_keys(settings: &mut Settings, keep: impl Fn(KeyAlgorithm) -> bool) {
    settings.algorithms.kems.to_mut().retain(|row| keep(KeyAlgorithm::Kem(row)));
    settings.algorithms.signatures.to_mut().retain(|row| keep(KeyAlgorithm::Signature(row)));
}
