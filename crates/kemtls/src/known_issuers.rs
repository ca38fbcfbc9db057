//! The CA certificates that a configuration lists in `known_issuers`, and how it learns more.

use std::sync::{Arc, RwLock};

use kemtls_proto::{IssuerId, MAX_KNOWN_ISSUERS, Settings};
use kemtls_util::sync;

use crate::{ALGORITHMS, TrustStore};

/// A store with more roots than this is taken for a bundle of public CAs.
const MAX_PRIVATE_ROOTS: usize = 16;

/// Those of the trust file at first. One that is learned goes to the front, and the last gives way.
pub(crate) struct KnownIssuers(RwLock<Arc<Listed>>);

/// The issuers at one moment. A handshake holds on to those that it listed, since it may need them
/// after they have given way.
pub(crate) struct Listed {
    pub(crate) ids: Vec<IssuerId>,
    pub(crate) certificates: Vec<Arc<[u8]>>,
}

impl KnownIssuers {
    /// There are none under the system's roots or a bundle like them, where the list would tell one
    /// site which others a client has met.
    pub(crate) fn new(roots: Option<&TrustStore>, settings: &Settings) -> Option<Self> {
        let is_private = |roots: &&TrustStore| {
            !roots.is_system() && roots.certificates().count() <= MAX_PRIVATE_ROOTS
        };
        let roots = roots.filter(|_| settings.known_issuers).filter(is_private)?;
        let listed = Listed::new(roots.issuers().iter().map(|der| (issuer_id(der), der.clone())));
        Some(Self(RwLock::new(listed.into())))
    }

    pub(crate) fn listed(&self) -> Arc<Listed> {
        sync::read(&self.0).clone()
    }

    /// Takes the intermediate CAs of a validated path.
    pub(crate) fn learn<'a>(&self, issuers: impl Iterator<Item = &'a [u8]> + Clone) {
        if issuers.clone().all(|der| sync::read(&self.0).has(der)) {
            return;
        }
        let new: Vec<_> = issuers.map(|der| (issuer_id(der), Arc::from(der))).collect();
        let mut listed = sync::write(&self.0);
        let old = listed.ids.iter().copied().zip(listed.certificates.iter().cloned());
        let old = old.filter(|(id, _)| new.iter().all(|(other, _)| other != id));
        let next = Listed::new(new.iter().cloned().chain(old));
        *listed = next.into();
    }
}

impl Listed {
    fn new(issuers: impl Iterator<Item = (IssuerId, Arc<[u8]>)>) -> Self {
        let (ids, certificates) = issuers.take(MAX_KNOWN_ISSUERS).unzip();
        Self { ids, certificates }
    }

    pub(crate) fn has(&self, certificate: &[u8]) -> bool {
        self.certificates.iter().any(|listed| **listed == *certificate)
    }
}

pub(crate) fn issuer_id(certificate: &[u8]) -> IssuerId {
    ALGORITHMS.sha256.hash(&[certificate]).first_chunk().copied().unwrap_or_default()
}
