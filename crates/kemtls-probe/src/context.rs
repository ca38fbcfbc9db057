//! A client that takes any certificate at its word, and so must never carry data.

use kemtls_crypto::SystemRandom;
use kemtls_pki::{CertificateSummary, PublicKey, ServerName};
use kemtls_proto::{
    Alert, Authentication, ClientContext, Context, Credential, CredentialKey, Error, Peer,
    Settings, StoredKey,
};
use kemtls_traits::{Algorithms, EncapsulationKey, KeyAlgorithm};

pub(crate) struct Credulous<'a> {
    pub(crate) settings: Settings,
    pub(crate) name: &'a ServerName,
    /// For reading certificates, whatever `settings` offers.
    pub(crate) algorithms: &'a Algorithms,
    pub(crate) stored: Option<&'a Stored>,
}

/// What a chain says of its server.
#[derive(Clone)]
pub(crate) struct Claim {
    key: PublicKey,
    post_quantum_chain: bool,
}

pub(crate) struct Stored {
    server: Claim,
    key: Box<dyn EncapsulationKey>,
}

/// We have no certificate.
pub(crate) enum NoCredential {}

impl Claim {
    /// `None` for a signing key.
    pub(crate) fn store(&self) -> Option<Stored> {
        let KeyAlgorithm::Kem(row) = self.key.algorithm() else { return None };
        Some(Stored { server: self.clone(), key: row.kem.load_public(self.key.key()).ok()? })
    }
}

impl Peer for Claim {
    fn authentication(&self) -> Authentication {
        Authentication::new(self.key.algorithm(), self.post_quantum_chain)
    }

    fn public_key(&self) -> &[u8] {
        self.key.key()
    }
}

impl Credential for NoCredential {
    fn certificate_message(&self) -> &[u8] {
        match *self {}
    }

    fn key(&self) -> CredentialKey<'_> {
        match *self {}
    }

    fn is_post_quantum(&self) -> bool {
        match *self {}
    }
}

impl Context for Credulous<'_> {
    type Peer = Claim;
    type Credential = NoCredential;
    type Random = SystemRandom;
    type Error = Error;

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn credentials(&self) -> &[NoCredential] {
        &[]
    }
}

impl ClientContext for Credulous<'_> {
    fn server_name(&self) -> Option<&str> {
        self.name.dns_name()
    }

    fn verify_server(&self, chain: &[&[u8]]) -> Result<Claim, Error> {
        let leaf = chain.first().copied().unwrap_or_default();
        let key = PublicKey::from_certificate(leaf, self.algorithms)
            .map_err(|error| Error::certificate(Alert::BAD_CERTIFICATE, error.to_string()))?;
        let is_post_quantum = |der: &&[u8]| {
            CertificateSummary::from_der(der).is_ok_and(|summary| summary.is_post_quantum)
        };
        Ok(Claim { key, post_quantum_chain: chain.iter().all(is_post_quantum) })
    }

    fn stored_key(&self) -> Option<StoredKey<'_, Claim>> {
        let Stored { server, key } = self.stored?;
        Some(StoredKey::new(server.clone(), &**key, server.key.fingerprint()))
    }
}
