//! One side of a recorded connection, as the engine's context. It names all that it offers, so
//! that a new algorithm or a new default changes none of its bytes.

use std::{
    cell::RefCell,
    sync::Arc,
    time::{Duration, SystemTime},
};

use kemtls_crypto::ALGORITHMS;
use kemtls_pki::{Identity, Purpose, TrustStore};
use kemtls_proto::{
    Authentication, ClientAuth, ClientContext, Context, Credential, CredentialKey,
    EarlyCertificate, Error, IssuerId, KeptClient, Peer, ServerContext, ServerCredential, Settings,
    StoredKey, Ticket, certificate_message,
};
use kemtls_traits::{EncapsulationKey, Group, KemAlgorithm, KeyAlgorithm, SecretBytes};

use super::recording::{Constant, RecordedKem};
use crate::samples::sample;

/// 2021-01-01
pub(super) const NOW: Duration = Duration::from_secs(1_609_459_200);

pub(super) struct Party {
    settings: Settings,
    credentials: Vec<Held>,
    pub(super) client_auth: ClientAuth,
    /// The server as a client knows it beforehand.
    known: Option<(Held, Option<Box<dyn EncapsulationKey>>)>,
    issuers: Vec<Arc<[u8]>>,
    issuer_ids: Vec<IssuerId>,
    authorities: Vec<Vec<u8>>,
    /// A client names its certificate.
    pub(super) names: bool,
    /// The client that a server has kept. Any other gets `decoy`.
    pub(super) kept: Option<Held>,
    decoy: Held,
    tickets: RefCell<Vec<Ticket<Certified>>>,
    /// A server's ticket is a place in this list. `tickets.rs` covers the library's.
    sessions: RefCell<Vec<SecretBytes>>,
}

impl Party {
    /// A client sends a share for the first of `groups`.
    pub(super) fn new(holds: Option<&str>, groups: [&str; 2], suite: &str) -> Self {
        let recorded = |name, real| &*Box::leak(Box::new(RecordedKem { name, real }));
        let group = |name| {
            let real = ALGORITHMS.group(name).unwrap();
            let kem = recorded(real.info.name, real.kem);
            &*Box::leak(Box::new(Group::new(real.info, real.code, kem)))
        };
        let real = ALGORITHMS.kem("MLKEM768-X25519").unwrap();
        let kem = KemAlgorithm::new(real.info, real.scheme, real.oid, recorded("", real.kem));

        let mut table = ALGORITHMS.clone();
        table.groups = groups.map(group).to_vec().into();
        table.kems = vec![&*Box::leak(Box::new(kem.with_hpke_id(real.hpke_id)))].into();
        table.signatures = vec![ALGORITHMS.signature("Ed25519").unwrap()].into();
        table.cipher_suites.to_mut().retain(|row| row.name == suite);
        let mut settings = Settings::new(table);
        settings.alpn = vec![b"sample".into()];
        (settings.resumption, settings.middlebox_compatibility) = (true, true);
        settings.session_lifetime = Duration::from_secs(6 * 3600);
        Self {
            settings,
            credentials: holds.map(Held::new).into_iter().collect(),
            client_auth: ClientAuth::None,
            known: None,
            issuers: Vec::new(),
            issuer_ids: Vec::new(),
            authorities: Vec::new(),
            names: false,
            kept: None,
            decoy: Held::new("old"),
            tickets: RefCell::default(),
            sessions: RefCell::default(),
        }
    }

    /// Lists the issuers of the samples, and as a server names their root.
    pub(super) fn know_issuers(&mut self) {
        self.settings.known_issuers = true;
        let issuer = |name| identity(name).chain().certificates().nth(1).unwrap().into();
        self.issuers = ["kem", "signer"].map(issuer).into();
        self.issuer_ids = self.issuers.iter().map(|der| issuer_id(der)).collect();
        self.authorities = roots().subjects().collect();
    }

    pub(super) fn keep_certificates(&mut self) {
        self.settings.kept_certificate = true;
    }

    pub(super) fn learn(&mut self, server: &str, tries_pdk: bool) {
        let held = Held::new(server);
        let (key, kem) = (held.identity.public_key(), self.settings.algorithms.kems[0].kem);
        let is_kem = matches!(key.algorithm(), KeyAlgorithm::Kem(_));
        let stored = (is_kem && tries_pdk).then(|| kem.load_public(key.key()).unwrap());
        self.known = Some((held, stored));
    }

    fn verify(&self, chain: &[&[u8]], purpose: Purpose<'_>) -> Certified {
        let now = SystemTime::UNIX_EPOCH + NOW;
        let signers_root = || TrustStore::load(sample("ca-2/root.pem")).unwrap();
        let complete = |roots: TrustStore| roots.complete(chain, &self.issuers, purpose, now);
        let completed = complete(roots()).or_else(|_| complete(signers_root())).unwrap();
        let key = completed.verified.public_key();
        let mut rows = self.settings.algorithms.key_algorithms();
        Certified(
            rows.find(|row| *row == key.algorithm()).unwrap(),
            key.key().into(),
            completed.has_additions,
        )
    }

    fn as_peer(&self, server: &Held) -> Certified {
        self.verify_server_chain(&server.identity.chain().certificates().collect::<Vec<_>>())
    }

    fn verify_server_chain(&self, chain: &[&[u8]]) -> Certified {
        self.verify(chain, Purpose::Server(&"localhost".parse().unwrap()))
    }
}

pub(super) fn roots() -> TrustStore {
    TrustStore::load(sample("handshakes/root.pem")).unwrap()
}

pub(super) fn identity(name: &str) -> Identity {
    let [chain, key] = ["pem", "key"].map(|ending| sample(&format!("handshakes/{name}.{ending}")));
    Identity::load(chain, key).unwrap()
}

pub(super) fn sha256(bytes: &[u8]) -> [u8; 32] {
    ALGORITHMS.sha256.hash(&[bytes])[..].try_into().unwrap()
}

fn issuer_id(der: &[u8]) -> IssuerId {
    *sha256(der).first_chunk().unwrap()
}

impl Context for &Party {
    type Peer = Certified;
    type Credential = Held;
    type Random = Constant;
    type Error = Error;

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn credentials(&self) -> &[Held] {
        &self.credentials
    }

    fn known_issuers(&self) -> &[IssuerId] {
        &self.issuer_ids
    }
}

impl ClientContext for &Party {
    fn server_name(&self) -> Option<&str> {
        Some("localhost")
    }

    fn verify_server(&self, chain: &[&[u8]]) -> Result<Certified, Error> {
        Ok(self.verify_server_chain(chain))
    }

    fn stored_key(&self) -> Option<StoredKey<'_, Certified>> {
        let (server, key) = self.known.as_ref()?;
        Some(StoredKey::new(self.as_peer(server), key.as_deref()?, server.hashes[0]))
    }

    fn cached_certificate(&self) -> Option<(Certified, [u8; 32])> {
        let (server, None) = self.known.as_ref()? else { return None };
        Some((self.as_peer(server), server.hashes[1]))
    }

    fn shortened_certificate(&self) -> Option<[u8; 32]> {
        let (server, _) = self.known.as_ref().filter(|_| !self.issuers.is_empty())?;
        Some(sha256(&certificate_message([server.identity.chain().leaf()]).unwrap()))
    }

    fn early_certificate(&self) -> Option<EarlyCertificate> {
        let leaf = self.credentials.first().filter(|_| self.names)?.identity.chain().leaf();
        Some(EarlyCertificate::Kept(0, sha256(leaf)))
    }

    fn take_ticket(&self) -> Option<(Ticket<Certified>, Duration)> {
        Some((self.tickets.borrow_mut().pop()?, Duration::from_secs(1)))
    }

    fn store_ticket(&self, ticket: Ticket<Certified>) {
        self.tickets.borrow_mut().push(ticket);
    }
}

impl ServerContext for &Party {
    fn client_auth(&self, _: Option<&str>) -> ClientAuth {
        self.client_auth
    }

    fn verify_client(&self, _: Option<&str>, chain: &[&[u8]]) -> Result<Certified, Error> {
        Ok(self.verify(chain, Purpose::Client))
    }

    fn certificate_authorities(&self) -> &[Vec<u8>] {
        &self.authorities
    }

    fn kept_client(
        &self,
        _: &'static KemAlgorithm,
        leaf_hash: &[u8; 32],
    ) -> Result<KeptClient<'_, Certified>, Error> {
        let chain = self.kept.as_ref().map(|client| client.identity.chain());
        Ok(match chain.filter(|chain| sha256(chain.leaf()) == *leaf_hash) {
            Some(chain) => KeptClient::Trusted(
                self.verify(&chain.certificates().collect::<Vec<_>>(), Purpose::Client),
            ),
            None => KeptClient::Decoy(self.decoy.identity.public_key().key()),
        })
    }

    fn now(&self) -> Duration {
        NOW
    }

    fn seal_ticket(&self, session: &[u8], _: Option<&Certified>) -> Option<Vec<u8>> {
        let mut sessions = self.sessions.borrow_mut();
        sessions.push(session.into());
        Some(vec![sessions.len() as u8 - 1])
    }

    fn open_ticket(&self, ticket: &[u8]) -> Option<(SecretBytes, Option<Certified>)> {
        Some((self.sessions.borrow()[usize::from(ticket[0])].clone(), None))
    }
}

#[derive(Clone)]
pub(super) struct Certified(KeyAlgorithm, Vec<u8>, bool);

impl Peer for Certified {
    fn authentication(&self) -> Authentication {
        Authentication::new(self.0, false)
    }

    fn public_key(&self) -> &[u8] {
        &self.1
    }

    fn issuers_omitted(&self) -> bool {
        self.2
    }
}

pub(super) struct Held {
    identity: Identity,
    message: Vec<u8>,
    issuer_ids: Vec<IssuerId>,
    /// Of the key, and of the message.
    hashes: [[u8; 32]; 2],
}

impl Held {
    pub(super) fn new(name: &str) -> Self {
        let identity = identity(name);
        let message = certificate_message(identity.chain().certificates()).unwrap();
        let issuer_ids = identity.chain().certificates().skip(1).map(issuer_id).collect();
        Self {
            issuer_ids,
            hashes: [identity.public_key().fingerprint(), sha256(&message)],
            identity,
            message,
        }
    }
}

impl Credential for Held {
    fn certificate_message(&self) -> &[u8] {
        &self.message
    }

    fn key(&self) -> CredentialKey<'_> {
        self.identity.key().as_key_ref().into()
    }

    fn is_post_quantum(&self) -> bool {
        false
    }

    fn issuer_ids(&self) -> &[IssuerId] {
        &self.issuer_ids
    }
}

impl ServerCredential for Held {
    fn is_for(&self, server_name: &str) -> bool {
        server_name == "localhost"
    }

    fn fingerprint(&self) -> &[u8; 32] {
        &self.hashes[0]
    }

    fn certificate_hash(&self) -> &[u8; 32] {
        &self.hashes[1]
    }
}
