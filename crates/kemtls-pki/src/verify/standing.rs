//! Whether a path that was validated under other roots and CRLs has lost its trust under these.

use std::collections::HashSet;

use kemtls_x509::{certificate::Certificate, spki::sha256};

use super::{TrustStore, rules::Role};
use crate::{CertificateId, Usage, crl::Verdict};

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

/// Certificates, in the forms that are kept of a peer.
struct Forms {
    /// The identifier of whatever each has issued, without a serial.
    issuers: HashSet<CertificateId>,
    keys: HashSet<[u8; 32]>,
}

impl Forms {
    fn of<'a>(certificates: impl Iterator<Item = &'a Certificate<'a>>) -> Self {
        let (issuers, keys) =
            certificates.map(|one| (CertificateId::any_leaf_of(one), sha256(one.spki))).unzip();
        Self { issuers, keys }
    }

    /// Whether one of them has a peer's key, or has issued a certificate of its path.
    fn meet(&self, ids: &[CertificateId], fingerprint: &[u8; 32]) -> bool {
        self.keys.contains(fingerprint)
            || ids.iter().any(|id| self.issuers.contains(&id.without_serial()))
    }
}

/// A store's certificates, prepared once for all the peers that it judges.
pub(super) struct Anchors {
    trusted: Forms,
    not_for_servers: Forms,
    not_for_clients: Forms,
}

impl Anchors {
    fn of(store: &TrustStore) -> Self {
        let settings = &store.roots.settings;
        let roots: Vec<_> = store.certificates().flat_map(Certificate::parse).collect();
        let issuers = store.issuers().iter().flat_map(|der| Certificate::parse(der));
        let issuers: Vec<_> = issuers.collect();
        let barred_from = |role| {
            Forms::of(roots.iter().chain(&issuers).filter(|one| settings.check(one, role).is_err()))
        };
        Self {
            trusted: Forms::of(roots.iter().filter(|root| !settings.reject(root))),
            not_for_servers: barred_from(Role::Server),
            not_for_clients: barred_from(Role::Client),
        }
    }
}

impl TrustStore {
    /// Judges a peer by its [`Verified::ids`](super::Verified::ids) and its key's fingerprint. Unlike
    /// [`TrustStore::recheck`], it holds nothing against a peer that is only a fault of the lists:
    /// one that is stale, missing or yet to be checked. Nor does it look at dates.
    pub fn standing(&self, ids: &[CertificateId], fingerprint: &[u8; 32]) -> Standing {
        let anchors = &self.anchors().trusted;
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

    /// As [`TrustStore::standing`], for a peer on that `side`. It is also untrusted if a
    /// `TRUSTED CERTIFICATE` block bars its key, or a CA of its path, from that side.
    pub fn standing_as(
        &self,
        side: Usage,
        ids: &[CertificateId],
        fingerprint: &[u8; 32],
    ) -> Standing {
        let Anchors { not_for_servers, not_for_clients, .. } = self.anchors();
        let is_barred = (side != Usage::Client && not_for_servers.meet(ids, fingerprint))
            || (side != Usage::Server && not_for_clients.meet(ids, fingerprint));
        match self.standing(ids, fingerprint) {
            Standing::Trusted if is_barred => Standing::Untrusted,
            standing => standing,
        }
    }

    fn anchors(&self) -> &Anchors {
        self.roots.anchors.get_or_init(|| Anchors::of(self))
    }
}
