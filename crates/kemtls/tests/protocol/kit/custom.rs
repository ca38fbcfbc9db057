//! A context for the bare engine, for a party that the library would not build.

use std::{
    cell::RefCell,
    io::Write,
    rc::Rc,
    time::{Duration, SystemTime},
};

use kemtls::{
    Authentication, Identity, ProtocolError, ServerName,
    algorithms::{EncapsulationKey, KemAlgorithm, KeyAlgorithm, SecretBytes},
    pki::Purpose,
};
use kemtls_crypto::SystemRandom;
use kemtls_proto::{
    self as proto, ClientContext, Context, CredentialKey, EarlyCertificate, KeptClient,
    ServerContext, Settings, StoredKey, Ticket,
};
use kemtls_util::text::hex;

use super::{crypto::sha256, end::KeyLog, *};

/// Clones share their tickets and sessions.
#[derive(Clone)]
pub struct Custom<const PDK_ONLY: bool> {
    pub settings: Settings,
    pub name: &'static str,
    pub policy: ClientAuth,
    credentials: Vec<Credential>,
    stored_key: Option<(Known, Rc<dyn EncapsulationKey>, [u8; 32])>,
    cached: Option<(Known, [u8; 32])>,
    named: Option<[u8; 32]>,
    /// What a server finds under any name, and whether it takes that for a decoy.
    found: Option<(Known, bool)>,
    tickets: Rc<RefCell<Vec<Ticket<Known>>>>,
    sessions: Rc<RefCell<Vec<Session>>>,
}

type Session = (SecretBytes, Option<Known>);

pub fn custom() -> Custom<false> {
    Custom::new()
}

impl<const PDK_ONLY: bool> Custom<PDK_ONLY> {
    pub fn new() -> Self {
        let mut settings = Settings::new(own_kem::TABLE.clone());
        settings.resumption = true;
        let (credentials, stored_key, cached, tickets, sessions) = Default::default();
        let (name, policy) = (HOST, ClientAuth::None);
        Self {
            settings,
            name,
            policy,
            credentials,
            stored_key,
            cached,
            named: None,
            found: None,
            tickets,
            sessions,
        }
    }

    pub fn identity(self, identity: &Identity) -> Self {
        self.posing_as(identity, identity)
    }

    /// Shows the chain of `victim`, but has only the private key of `own`.
    pub fn posing_as(mut self, victim: &Identity, own: &Identity) -> Self {
        let message = proto::certificate_message(victim.chain().certificates()).unwrap();
        self.credentials.push(Credential {
            hash: sha256(&message),
            fingerprint: sha256(victim.public_key().spki()),
            message,
            shown: victim.clone(),
            held: own.clone(),
        });
        self
    }

    pub fn policy(self, policy: ClientAuth) -> Self {
        Self { policy, ..self }
    }

    pub fn storing_key(self, server: &Identity) -> Self {
        let key = server.public_key();
        let KeyAlgorithm::Kem(row) = key.algorithm() else { panic!("{server:?} signs") };
        let loaded = row.kem.load_public(key.key()).unwrap().into();
        Self { stored_key: Some((Known::of(server), loaded, sha256(key.spki()))), ..self }
    }

    /// Names this certificate in place of that of its first identity.
    pub fn naming(mut self, client: &Identity) -> Self {
        self.settings.kept_certificate = true;
        Self { named: Some(sha256(client.chain().leaf())), ..self }
    }

    pub fn caching_chain(self, server: &Identity) -> Self {
        let message = [&[CERTIFICATE], &*field(3, &certificate_body(server))].concat();
        Self { cached: Some((Known::of(server), sha256(&message))), ..self }
    }

    pub fn groups(mut self, names: &[&str]) -> Self {
        let groups = names.iter().map(|name| own_kem::TABLE.group(name).unwrap());
        self.settings.algorithms.groups = groups.collect();
        self.settings.key_shares = vec![self.settings.algorithms.groups[0]];
        self
    }

    pub fn client(&self) -> End {
        let mut out = Vec::new();
        End::engine(proto::Connection::client(self.clone(), SystemRandom, &mut out).unwrap(), out)
    }

    pub fn to(&self, server: &ServerConfig) -> Link {
        Link::between(self.client(), End::server(server))
    }
}

impl Custom<false> {
    pub fn server(&self) -> End {
        End::engine(proto::Connection::server(self.clone(), SystemRandom), Vec::new())
    }

    pub fn keeping(mut self, client: &Identity) -> Self {
        self.settings.kept_certificate = true;
        Self { found: Some((Known::of(client), false)), ..self }
    }

    pub fn with_decoy(self, holder: &Identity) -> Self {
        Self { found: Some((Known::of(holder), true)), ..self.keeping(holder) }
    }

    pub fn serving(&self, client: &ClientConfig) -> Link {
        Link::between(End::client(client, HOST), self.server())
    }
}

#[derive(Clone)]
pub struct Known(Authentication, Vec<u8>);

impl Known {
    fn of(identity: &Identity) -> Self {
        let key = identity.public_key();
        Self(Authentication::new(key.algorithm(), identity.is_post_quantum()), key.key().into())
    }

    fn verify(chain: &[&[u8]], purpose: Purpose<'_>) -> Result<Self, ProtocolError> {
        let verified = CA.trust_store().verify(chain, purpose, SystemTime::now());
        let peer = verified
            .map_err(|error| ProtocolError::certificate(Alert(error.alert()), error.to_string()))?;
        let key = peer.public_key();
        Ok(Self(Authentication::new(key.algorithm(), peer.is_post_quantum()), key.key().into()))
    }
}

impl proto::Peer for Known {
    fn authentication(&self) -> Authentication {
        self.0
    }

    fn public_key(&self) -> &[u8] {
        &self.1
    }
}

#[derive(Clone)]
pub struct Credential {
    shown: Identity,
    held: Identity,
    message: Vec<u8>,
    hash: [u8; 32],
    fingerprint: [u8; 32],
}

impl proto::Credential for Credential {
    fn certificate_message(&self) -> &[u8] {
        &self.message
    }

    fn key(&self) -> CredentialKey<'_> {
        self.held.key().as_key_ref().into()
    }

    fn is_post_quantum(&self) -> bool {
        self.shown.is_post_quantum()
    }
}

impl proto::ServerCredential for Credential {
    fn is_for(&self, server_name: &str) -> bool {
        self.shown.is_for(server_name)
    }

    fn fingerprint(&self) -> &[u8; 32] {
        &self.fingerprint
    }

    fn certificate_hash(&self) -> &[u8; 32] {
        &self.hash
    }
}

impl<const PDK_ONLY: bool> Context for Custom<PDK_ONLY> {
    type Peer = Known;
    type Credential = Credential;
    type Random = SystemRandom;
    type Error = ProtocolError;

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn credentials(&self) -> &[Credential] {
        &self.credentials
    }

    fn log_secret(&self, label: &str, client_random: &[u8; 32], secret: &[u8]) {
        writeln!(KeyLog, "{label} {} {}", hex(client_random), hex(secret)).unwrap();
    }
}

impl<const ONLY: bool> ClientContext for Custom<ONLY> {
    const PDK_ONLY: bool = ONLY;

    fn server_name(&self) -> Option<&str> {
        Some(self.name)
    }

    fn verify_server(&self, chain: &[&[u8]]) -> Result<Known, ProtocolError> {
        Known::verify(chain, Purpose::Server(&ServerName::parse(self.name).unwrap()))
    }

    fn stored_key(&self) -> Option<StoredKey<'_, Known>> {
        let (server, key, fingerprint) = self.stored_key.as_ref()?;
        Some(StoredKey::new(server.clone(), &**key, *fingerprint))
    }

    fn cached_certificate(&self) -> Option<(Known, [u8; 32])> {
        self.cached.clone()
    }

    fn early_certificate(&self) -> Option<EarlyCertificate> {
        self.named.map(|hash| EarlyCertificate::Kept(0, hash))
    }

    fn take_ticket(&self) -> Option<(Ticket<Known>, Duration)> {
        Some((self.tickets.borrow_mut().pop()?, Duration::ZERO))
    }

    fn store_ticket(&self, ticket: Ticket<Known>) {
        self.tickets.borrow_mut().push(ticket);
    }
}

impl ServerContext for Custom<false> {
    fn client_auth(&self, _: Option<&str>) -> ClientAuth {
        self.policy
    }

    fn verify_client(&self, _: Option<&str>, chain: &[&[u8]]) -> Result<Known, ProtocolError> {
        Known::verify(chain, Purpose::Client)
    }

    fn kept_client(
        &self,
        _: &'static KemAlgorithm,
        _: &[u8; 32],
    ) -> Result<KeptClient<'_, Known>, ProtocolError> {
        Ok(match self.found.as_ref().unwrap() {
            (client, false) => KeptClient::Trusted(client.clone()),
            (holder, true) => KeptClient::Decoy(&holder.1),
        })
    }

    fn now(&self) -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap()
    }

    fn seal_ticket(&self, session: &[u8], client: Option<&Known>) -> Option<Vec<u8>> {
        let mut sessions = self.sessions.borrow_mut();
        sessions.push((session.into(), client.cloned()));
        Some(vec![sessions.len() as u8 - 1])
    }

    fn open_ticket(&self, ticket: &[u8]) -> Option<Session> {
        self.sessions.borrow().get(number(ticket)).cloned()
    }
}
