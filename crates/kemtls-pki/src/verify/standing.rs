//! Whether a path that was validated under other roots and CRLs has lost its trust under these.

use super::TrustStore;
use crate::{CertificateId, certificate::Certificate, crl::Verdict};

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

impl TrustStore {
    /// Judges a path by its [`Verified::ids`](super::Verified::ids). Unlike
    /// [`TrustStore::recheck`], it holds nothing against a peer that is only a fault of the lists:
    /// one that is stale, missing or yet to be checked. Nor does it look at dates.
    pub fn standing(&self, ids: &[CertificateId]) -> Standing {
        let anchors = self.roots.anchors.get_or_init(|| {
            let roots = self.certificates().flat_map(Certificate::parse);
            roots.map(|root| CertificateId::any_leaf_of(&root)).collect()
        });
        let Some(top) = ids.iter().position(|id| anchors.contains(&id.without_serial())) else {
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
