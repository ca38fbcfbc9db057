//! What a client leaves out of its offer, so that a server picks something that it can accept.

use std::{fmt, str::FromStr};

use kemtls_proto::Settings;
use kemtls_traits::KeyAlgorithm;

use crate::{Error, PublicKey, builder::Common};

/// What a client can demand of a server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Requirement {
    /// `pq-kex`: a post-quantum or hybrid group.
    PqKeyExchange,
    /// `pq-auth`: the leaf's key and every signature above it are post-quantum.
    PqAuthentication,
    /// `kemtls`: the server authenticates by a KEM, in the full handshake or in PDK.
    Kemtls,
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
            _ => Err(Error::Config(format!(
                "unknown requirement {name:?}; there are pq-kex, pq-auth and kemtls"
            ))),
        }
    }
}

/// Narrows the settings, and gives a sentence for each thing left out. The engine refuses
/// whatever was not offered, so this also enforces the requirements, but for the signatures on
/// a chain.
pub(super) fn narrow(
    common: &mut Common,
    requirements: &[Requirement],
    pin: Option<&PublicKey>,
    has_roots: bool,
) -> Result<Vec<String>, Error> {
    let settings = &mut common.settings;
    let mut reasons = Vec::new();
    if requirements.contains(&Requirement::PqKeyExchange) {
        settings.algorithms.groups.to_mut().retain(|group| group.info.is_post_quantum());
        if settings.algorithms.groups.is_empty() {
            return Err(Error::Config("pq-kex is required, but no group is post-quantum".into()));
        }
        reasons.push("pq-kex is required, so only post-quantum groups were offered".into());
    }
    if requirements.contains(&Requirement::PqAuthentication) {
        keep_keys(settings, |algorithm| algorithm.info().is_post_quantum());
        settings.certificate_schemes =
            Settings::new(settings.algorithms.clone()).certificate_schemes;
        reasons.push("pq-auth is required, so only post-quantum authentication was offered".into());
    }
    if requirements.contains(&Requirement::Kemtls) {
        keep_keys(settings, |algorithm| matches!(algorithm, KeyAlgorithm::Kem(_)));
        // A resumption is plain TLS 1.3.
        settings.resumption = false;
        reasons.push("kemtls is required, so no signature was offered".into());
    }
    if let Some(pinned) = pin.map(PublicKey::algorithm) {
        if !settings.algorithms.key_algorithms().any(|offered| offered == pinned) {
            return Err(conflict(&format!("the pinned {pinned} key cannot be used"), &reasons));
        }
        if !has_roots {
            keep_keys(settings, |algorithm| algorithm == pinned);
            reasons.push(format!("the pinned key's algorithm, {pinned}, was the only one offered"));
        }
    }
    if !common.credentials.is_empty() && !common.credentials.iter().any(|ours| ours.is_kem()) {
        keep_keys(settings, |algorithm| matches!(algorithm, KeyAlgorithm::Signature(_)));
        reasons.push(
            "our certificate has a signing key and both sides authenticate alike, \
             so KEMTLS was not offered"
                .into(),
        );
    }
    if settings.algorithms.key_algorithms().next().is_none() {
        return Err(conflict("no server could authenticate", &reasons));
    }
    settings.key_shares = Settings::new(settings.algorithms.clone()).key_shares;
    Ok(reasons)
}

fn keep_keys(settings: &mut Settings, keep: impl Fn(KeyAlgorithm) -> bool) {
    settings.algorithms.kems.to_mut().retain(|row| keep(KeyAlgorithm::Kem(row)));
    settings.algorithms.signatures.to_mut().retain(|row| keep(KeyAlgorithm::Signature(row)));
}

fn conflict(what: &str, reasons: &[String]) -> Error {
    Error::Config(format!("{what} under these settings: {}", reasons.join("; ")))
}
