//! Our own certificates and keys, in the form that the engine uses.

use std::{
    net::IpAddr,
    ops::RangeInclusive,
    sync::Arc,
    time::{Duration, SystemTime},
};

use kemtls_pki::{Chain, PrivateKey};
use kemtls_proto::{CredentialKey, IssuerId, ServerCredential, certificate_message};
use kemtls_traits::{Algorithms, CryptoError, Hash, KeyAlgorithm};

use crate::{Error, ExternalKey, Identity, PublicKey, Requirement, known_issuers::issuer_id};

/// A chain and its key, as a builder was given them.
pub(crate) enum Given {
    Local(Identity),
    External(Chain, Arc<dyn ExternalKey>),
}

/// An identity, with all that a handshake needs of it worked out once.
#[derive(Clone)]
pub(crate) struct Credential {
    identity: Identity<()>,
    key: Key,
    message: Arc<[u8]>,
    message_hash: [u8; 32],
    fingerprint: [u8; 32],
    /// The SHA-256 of the leaf, by which a client names a kept certificate.
    pub(crate) leaf_hash: [u8; 32],
    issuer_ids: Arc<[IssuerId]>,
    issuer_names: Arc<[Vec<u8>]>,
    has_address: bool,
    is_retired: bool,
    pub(crate) is_for_any_host: bool,
}

#[derive(Clone)]
enum Key {
    Local(PrivateKey),
    External(Arc<dyn ExternalKey>),
}

impl Credential {
    pub(crate) fn new(given: Given, algorithms: &Algorithms) -> Result<Self, Error> {
        let (identity, key) = match given {
            Given::Local(identity) => (identity.without_key(), Key::Local(identity.key().clone())),
            Given::External(chain, key) => {
                (Identity::from_chain(chain, algorithms)?, Key::External(key))
            }
        };
        let message = certificate_message(identity.chain().certificates())?;
        Ok(Self {
            message_hash: hash(algorithms.sha256, &message)?,
            message: message.into(),
            fingerprint: identity.public_key().fingerprint(),
            leaf_hash: hash(algorithms.sha256, identity.chain().leaf())?,
            issuer_ids: identity.chain().certificates().skip(1).map(issuer_id).collect(),
            issuer_names: identity.chain().issuer_names()?.into(),
            has_address: identity.names().iter().any(|name| name.parse::<IpAddr>().is_ok()),
            is_retired: false,
            is_for_any_host: false,
            identity,
            key,
        })
    }

    /// Its key, if that is external, with the certified public half.
    pub(crate) fn external_key(&self) -> Option<(&Arc<dyn ExternalKey>, &PublicKey)> {
        match &self.key {
            Key::Local(_) => None,
            Key::External(key) => Some((key, self.identity.public_key())),
        }
    }

    pub(crate) fn retire(self) -> Self {
        Self { is_retired: true, ..self }
    }

    pub(crate) fn is_kem(&self) -> bool {
        matches!(self.identity.public_key().algorithm(), KeyAlgorithm::Kem(_))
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

pub(crate) fn hash(sha256: &dyn Hash, bytes: &[u8]) -> Result<[u8; 32], CryptoError> {
    let digest = <[u8; 32]>::try_from(&*sha256.hash(&[bytes]));
    digest.or(Err(CryptoError::Failed("the table's SHA-256 does not give 32 bytes")))
}

impl kemtls_proto::Credential for Credential {
    fn certificate_message(&self) -> &[u8] {
        &self.message
    }

    fn key(&self) -> CredentialKey<'_> {
        match &self.key {
            Key::Local(key) => key.as_key_ref().into(),
            Key::External(_) => CredentialKey::External(self.identity.public_key().algorithm()),
        }
    }

    fn is_post_quantum(&self) -> bool {
        self.identity.is_post_quantum()
    }

    fn chain_schemes(&self) -> &[u16] {
        self.identity.signature_codes()
    }

    fn issuer_ids(&self) -> &[IssuerId] {
        &self.issuer_ids
    }

    fn is_under(&self, authority: &[u8]) -> bool {
        self.issuer_names.iter().any(|name| name == authority)
    }
}

impl ServerCredential for Credential {
    fn is_for(&self, server_name: &str) -> bool {
        self.is_for_any_host || self.identity.is_for(server_name)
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
