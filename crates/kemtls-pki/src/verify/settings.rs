//! The limits that OpenSSL's `TRUSTED CERTIFICATE` blocks set on the certificates of a store.

use std::collections::BTreeMap;

use kemtls_x509::{
    bundle::Trust,
    certificate::Certificate,
    input::{Contents, Item},
};

use super::{
    TrustStore, VerifyError,
    rules::{Role, describe},
};

/// By the certificate's key, so that a limit holds wherever a path meets that.
#[derive(Default)]
pub(super) struct TrustSettings(BTreeMap<Box<[u8]>, Trust>);

impl TrustSettings {
    /// Where a key comes twice, the limits add up.
    pub(super) fn of(contents: &Contents) -> Self {
        let mut limits = BTreeMap::new();
        for item in &contents.0 {
            if let Item::Certificate(der, trust) = item
                && *trust != Trust::FULL
                && let Ok(certificate) = Certificate::parse(der)
            {
                let kept = limits.entry(certificate.spki.into()).or_insert(*trust);
                kept.servers &= trust.servers;
                kept.clients &= trust.clients;
            }
        }
        Self(limits)
    }

    pub(super) fn check(
        &self,
        certificate: &Certificate<'_>,
        role: Role,
    ) -> Result<(), VerifyError> {
        let purpose = match (role, self.0.get(certificate.spki)) {
            (Role::Server, Some(Trust { servers: false, .. })) => "server",
            (Role::Client, Some(Trust { clients: false, .. })) => "client",
            _ => return Ok(()),
        };
        Err(VerifyError::NotTrustedFor { certificate: describe(certificate), purpose })
    }

    /// Whether it is trusted for neither side.
    pub(super) fn reject(&self, certificate: &Certificate<'_>) -> bool {
        self.0.get(certificate.spki).is_some_and(|trust| !trust.servers && !trust.clients)
    }
}

impl TrustStore {
    /// An opaque record of each limit that a `TRUSTED CERTIFICATE` block has set. Two stores with the
    /// same certificates trust the same peers only if these are equal too.
    pub fn trust_settings(&self) -> impl Iterator<Item = Vec<u8>> {
        let limits = self.roots.settings.0.iter();
        limits.map(|(key, trust)| [&[trust.servers.into(), trust.clients.into()], &**key].concat())
    }
}
