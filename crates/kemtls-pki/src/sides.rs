//! The standing of a peer whose CA is trusted for one side alone.

use std::collections::HashSet;

use kemtls_x509::{certificate::Certificate, spki::sha256};

use crate::{CertificateId, Standing, TrustStore, Usage};

impl TrustStore {
    /// As [`TrustStore::standing`], for a peer on that `side`. It is also untrusted if a
    /// `TRUSTED CERTIFICATE` block bars its key, or a CA of its path, from that side.
    pub fn standing_as(
        &self,
        side: Usage,
        ids: &[CertificateId],
        fingerprint: &[u8; 32],
    ) -> Standing {
        match self.standing(ids, fingerprint) {
            Standing::Trusted if self.bars(side, ids, fingerprint) => Standing::Untrusted,
            standing => standing,
        }
    }

    fn bars(&self, side: Usage, ids: &[CertificateId], fingerprint: &[u8; 32]) -> bool {
        // A record says whether servers are trusted, then whether clients are, and then the key.
        let barred_key = |record: Vec<u8>| match (side, record.as_slice()) {
            (Usage::Server | Usage::Both, [0, _, key @ ..])
            | (Usage::Client | Usage::Both, [_, 0, key @ ..]) => Some(key.to_vec()),
            _ => None,
        };
        let keys: HashSet<_> = self.trust_settings().filter_map(barred_key).collect();
        if keys.is_empty() {
            return false;
        }
        let all = self.certificates().chain(self.issuers().iter().map(|der| &**der));
        all.flat_map(Certificate::parse).filter(|one| keys.contains(one.spki)).any(|barred| {
            let issued = CertificateId::any_leaf_of(&barred);
            ids.iter().any(|id| id.without_serial() == issued)
                || sha256(barred.spki) == *fingerprint
        })
    }
}
