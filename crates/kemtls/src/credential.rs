use std::{
    net::IpAddr,
    ops::RangeInclusive,
    sync::Arc,
    time::{Duration, SystemTime},
};

use kemtls_proto::{ServerCredential, certificate_message};
use kemtls_traits::{Hash, KeyAlgorithm, KeyRef};

use crate::{Error, Identity, Requirement};

/// An identity, with all that a handshake needs of it worked out once.
#[derive(Clone)]
pub(crate) struct Credential {
    identity: Identity,
    message: Arc<[u8]>,
    message_hash: [u8; 32],
    fingerprint: [u8; 32],
    has_address: bool,
    is_retired: bool,
}

impl Credential {
    pub(crate) fn new(identity: Identity, sha256: &dyn Hash) -> Result<Self, Error> {
        let message = certificate_message(identity.chain().certificates())?;
        let fingerprint = identity.public_key().fingerprint();
        let has_address = identity.names().iter().any(|name| name.parse::<IpAddr>().is_ok());
        Ok(Self {
            message_hash: hash(sha256, &message),
            identity,
            message: message.into(),
            fingerprint,
            has_address,
            is_retired: false,
        })
    }

    pub(crate) fn retire(self) -> Self {
        Self { is_retired: true, ..self }
    }

    pub(crate) fn is_kem(&self) -> bool {
        matches!(self.identity.key().algorithm(), KeyAlgorithm::Kem(_))
    }

    pub(crate) fn names(&self) -> &[String] {
        self.identity.names()
    }

    /// Whether a server that has these requirements may use it.
    pub(crate) fn meets(&self, requirements: &[Requirement]) -> bool {
        requirements.iter().all(|requirement| requirement.allows(&self.identity))
    }
}

pub(crate) fn since_1970(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

pub(crate) fn hash(sha256: &dyn Hash, bytes: &[u8]) -> [u8; 32] {
    sha256.hash(&[bytes]).first_chunk().copied().unwrap_or_default()
}

impl kemtls_proto::Credential for Credential {
    fn certificate_message(&self) -> &[u8] {
        &self.message
    }

    fn key(&self) -> KeyRef<'_> {
        self.identity.key().as_key_ref()
    }

    fn is_post_quantum(&self) -> bool {
        self.identity.is_post_quantum()
    }

    fn chain_schemes(&self) -> &[u16] {
        self.identity.signature_codes()
    }
}

impl ServerCredential for Credential {
    fn is_for(&self, server_name: &str) -> bool {
        self.identity.is_for(server_name)
    }

    fn fingerprint(&self) -> &[u8; 32] {
        &self.fingerprint
    }

    fn certificate_hash(&self) -> &[u8; 32] {
        &self.message_hash
    }

    fn validity(&self) -> RangeInclusive<Duration> {
        since_1970(self.identity.not_before())..=since_1970(self.identity.not_after())
    }

    fn is_retired(&self) -> bool {
        self.is_retired
    }

    fn has_address(&self) -> bool {
        self.has_address
    }
}
