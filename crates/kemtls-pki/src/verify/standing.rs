//! Whether a path that was validated under other roots and CRLs has lost its trust under these.

use std::collections::HashSet;

use kemtls_x509::{certificate::Certificate, spki::sha256};

use super::TrustStore;
use crate::{CertificateId, crl::Verdict};

/// What a trust store says against a peer that is already connected, or is remembered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Standing {
    /// Nothing.
    Trusted,
    /// A CRL names a certificate of its path.
    Revoked,
    /// No CA on its path is among the roots.
    Untrusted,
}

/// The trusted certificates, in the forms that are kept of a peer.
pub(super) struct Anchors {
    /// The identifier of whatever each has issued, without a serial.
    issuers: HashSet<CertificateId>,
    keys: HashSet<[u8; 32]>,
}

impl Anchors {
    fn of(store: &TrustStore) -> Self {
        let roots = store.certificates().flat_map(Certificate::parse);
        let roots: Vec<_> = roots.filter(|root| !store.roots.settings.reject(root)).collect();
        Self {
            issuers: roots.iter().map(CertificateId::any_leaf_of).collect(),
            keys: roots.iter().map(|root| sha256(root.spki)).collect(),
        }
    }
}

impl TrustStore {
    /// Judges a peer by its [`Verified::ids`](super::Verified::ids) and its key's fingerprint. Unlike
    /// [`TrustStore::recheck`], it holds nothing against a peer that is only a fault of the lists:
    /// one that is stale, missing or yet to be checked. Nor does it look at dates.
    pub fn standing(&self, ids: &[CertificateId], fingerprint: &[u8; 32]) -> Standing {
        let anchors = self.roots.anchors.get_or_init(|| Anchors::of(self));
        // A self-signed leaf that was itself among the trusted certificates has no path.
        if ids.is_empty() && anchors.keys.contains(fingerprint) {
            return Standing::Trusted;
        }
        let Some(top) = ids.iter().position(|id| anchors.issuers.contains(&id.without_serial()))
        else {
            return Standing::Untrusted;
        };
        let crls = self.lists();
        // A list whose CA has yet to be seen is taken at its word: it could only cost a reconnect.
        let is_listed = |id: &CertificateId| {
            let mut lists = crls.about(id).into_iter().flat_map(|lists| lists.all());
            lists.any(|crl| {
                crl.find(id).is_some() && matches!(crl.verdict(id), None | Some(Verdict::Signed))
            })
        };
        if ids.iter().take(top + 1).any(is_listed) { Standing::Revoked } else { Standing::Trusted }
    }
}
