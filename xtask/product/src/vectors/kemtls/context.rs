//! One side of a trace, as the engine's context.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    time::{Duration, SystemTime},
};

use anyhow::{Context as _, Result};
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::{Identity, Purpose, ServerName, TrustStore};
use kemtls_proto::{
    Alert, Authentication, ClientAuth, ClientContext, Context, Credential, CredentialKey, Error,
    Peer, ServerContext, ServerCredential, Settings, StoredKey, certificate_message,
};
use kemtls_traits::{EncapsulationKey, Group, KemAlgorithm, KeyAlgorithm};

use super::{
    recorded::RecordedKem,
    sha256,
    trace::{Role, Trace},
};
use crate::vectors::{load::Fields, suite::Replay};

const NAME: &str = "localhost";
/// In 2036, the middle of the certificates' lives.
const NOW: Duration = Duration::from_secs(2_082_758_400);

/// What the recorded peers offered, in their order.
const KEMS: [u16; 3] = [0xFF83, 0xFF81, 0xFE01];
const SIGNATURES: [u16; 26] = [
    0xFFC0, 0xFFC1, 0xFFC2, 0xFFC3, 0xFFC4, 0xFFC5, 0xFFC6, 0x0904, 0x0905, 0x0906, 0x0911, 0x0912,
    0x0913, 0x0914, 0x0915, 0x0916, 0x0403, 0x0503, 0x0603, 0x0807, 0x0804, 0x0805, 0x0806, 0x0401,
    0x0501, 0x0601,
];

pub(super) struct Party {
    settings: Settings,
    roots: TrustStore,
    credentials: Vec<Held>,
    client_auth: ClientAuth,
    stored: Option<(Certified, Box<dyn EncapsulationKey>)>,
    pub(super) logged: RefCell<BTreeMap<String, Vec<u8>>>,
    /// What the server would have put in a ticket.
    pub(super) session: RefCell<Vec<u8>>,
}

impl Party {
    pub(super) fn new(trace: &Trace, role: Role) -> Result<Self> {
        let held = trace.identity(role.name())?.map(Held::new).transpose()?;
        let mut party = Self {
            settings: settings(trace)?,
            roots: TrustStore::from_bytes(&trace.json.hex("root")?)?,
            credentials: held.into_iter().collect(),
            client_auth: if trace.is_mutual() { ClientAuth::Required } else { ClientAuth::None },
            stored: None,
            logged: RefCell::default(),
            session: RefCell::default(),
        };
        if let Some(stored) = trace.identity("stored")? {
            let server =
                (&party).verify_server(&stored.chain().certificates().collect::<Vec<_>>())?;
            let key = server.algorithm.kem.load_public(&server.key)?;
            party.stored = Some((server, key));
        }
        Ok(party)
    }

    fn verify(&self, chain: &[&[u8]], purpose: Purpose<'_>) -> Result<Certified, Error> {
        let verified = self.roots.verify(chain, purpose, SystemTime::UNIX_EPOCH + NOW);
        let verified = verified.map_err(|e| Error::certificate(Alert(e.alert()), e.to_string()))?;
        let key = verified.public_key();
        let mut rows = self.settings.algorithms.kems.iter();
        let row = rows.find(|row| KeyAlgorithm::Kem(row) == key.algorithm());
        Ok(Certified {
            algorithm: row.ok_or(Error::Misuse("the trace's key is not of an offered KEM"))?,
            key: key.key().into(),
            fingerprint: key.fingerprint(),
        })
    }
}

fn settings(trace: &Trace) -> Result<Settings> {
    // Rows are `'static`, and a chore does not live long.
    let encapsulations = &*trace.encapsulations()?.leak();
    let recorded = |real| &*Box::leak(Box::new(RecordedKem { real, encapsulations }));

    let (mut table, group) = (ALGORITHMS.clone(), trace.group()?);
    let group = Group::new(group.info, group.code, recorded(group.kem));
    table.groups = vec![&*Box::leak(Box::new(group))].into();
    table.cipher_suites = vec![trace.cipher_suite()?].into();
    table.kems = Vec::new().into();
    for scheme in KEMS {
        let real = ALGORITHMS.kems.iter().find(|row| row.scheme == scheme).context("no KEM")?;
        let row = KemAlgorithm::new(real.info, scheme, real.oid, recorded(real.kem));
        table.kems.to_mut().push(Box::leak(Box::new(row.with_hpke_id(real.hpke_id))));
    }
    let place = |code| SIGNATURES.iter().position(|offered| *offered == code);
    table.signatures.to_mut().retain(|row| place(row.schemes[0].code).is_some());
    table.signatures.to_mut().sort_by_key(|row| place(row.schemes[0].code));

    let mut settings = Settings::new(table);
    settings.certificate_schemes = SIGNATURES.into();
    settings.resumption = true;
    if trace.has_retry() {
        settings.key_shares.clear();
    }
    Ok(settings)
}

impl<'a> Context for &'a Party {
    type Peer = Certified;
    type Credential = Held;
    type Random = Replay<'a>;
    type Error = Error;

    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn credentials(&self) -> &[Held] {
        &self.credentials
    }

    fn log_secret(&self, label: &str, _: &[u8; 32], secret: &[u8]) {
        self.logged.borrow_mut().insert(label.into(), secret.into());
    }
}

impl ClientContext for &Party {
    fn server_name(&self) -> Option<&str> {
        Some(NAME)
    }

    fn verify_server(&self, chain: &[&[u8]]) -> Result<Certified, Error> {
        self.verify(chain, Purpose::Server(&ServerName::parse(NAME).expect("the name is valid")))
    }

    fn stored_key(&self) -> Option<StoredKey<'_, Certified>> {
        let (server, key) = self.stored.as_ref()?;
        Some(StoredKey::new(server.clone(), &**key, server.fingerprint))
    }
}

impl ServerContext for &Party {
    fn client_auth(&self, _: Option<&str>) -> ClientAuth {
        self.client_auth
    }

    fn verify_client(&self, _: Option<&str>, chain: &[&[u8]]) -> Result<Certified, Error> {
        self.verify(chain, Purpose::Client)
    }

    fn now(&self) -> Duration {
        NOW
    }

    fn seal_ticket(&self, session: &[u8], _: Option<&Certified>) -> Option<Vec<u8>> {
        self.session.replace(session.into());
        None
    }
}

#[derive(Clone)]
pub(super) struct Certified {
    algorithm: &'static KemAlgorithm,
    key: Vec<u8>,
    fingerprint: [u8; 32],
}

impl Peer for Certified {
    fn authentication(&self) -> Authentication {
        Authentication::new(KeyAlgorithm::Kem(self.algorithm), false)
    }

    fn public_key(&self) -> &[u8] {
        &self.key
    }
}

pub(super) struct Held {
    identity: Identity,
    message: Vec<u8>,
    message_hash: [u8; 32],
    fingerprint: [u8; 32],
}

impl Held {
    fn new(identity: Identity) -> Result<Self> {
        let message = certificate_message(identity.chain().certificates())?;
        let fingerprint = identity.public_key().fingerprint();
        Ok(Self { message_hash: sha256(&message), identity, message, fingerprint })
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
        self.identity.is_post_quantum()
    }
}

impl ServerCredential for Held {
    fn is_for(&self, server_name: &str) -> bool {
        self.identity.is_for(server_name)
    }

    fn fingerprint(&self) -> &[u8; 32] {
        &self.fingerprint
    }

    fn certificate_hash(&self) -> &[u8; 32] {
        &self.message_hash
    }
}
