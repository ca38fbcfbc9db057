//! From the runner's flags to the library's settings.

use std::{
    io::{self, Write},
    sync::{Arc, LazyLock, Mutex},
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use kemtls::{
    ALGORITHMS, Builder, ClientConfig, Identity, PublicKey, ServerConfig, ServerName, TicketKeys,
    TrustStore,
    algorithms::{Algorithms, SignatureAlgorithm, SignatureScheme},
    pki::Ca,
};

use super::flags::Flags;

/// The one name in the runner's certificates.
const CERTIFIED_NAME: &str = "test";

/// What lasts from one connection of a case to the next.
pub(super) struct Shared {
    client: Option<ClientConfig>,
    ticket_keys: TicketKeys,
    /// It moves only when told to, since the runner checks a ticket's age to the millisecond.
    clock: Arc<Mutex<SystemTime>>,
    key_log: KeyLog,
}

#[derive(Clone, Default)]
struct KeyLog(Arc<Mutex<Vec<u8>>>);

impl Shared {
    pub(super) fn new() -> Self {
        Self {
            client: None,
            ticket_keys: TicketKeys::new(),
            clock: Arc::new(Mutex::new(SystemTime::now())),
            key_log: KeyLog::default(),
        }
    }

    pub(super) fn advance_clock(&self, seconds: u64) {
        *self.clock.lock().unwrap() += Duration::from_secs(seconds);
    }

    /// The last secret that was logged under `label`.
    pub(super) fn secret(&self, label: &str) -> Result<Vec<u8>> {
        let log = String::from_utf8(self.key_log.0.lock().unwrap().clone())?;
        let line = log.lines().rfind(|line| line.starts_with(label));
        let secret = line.and_then(|line| line.rsplit(' ').next());
        Ok(hex::decode(secret.with_context(|| format!("{label} was not logged"))?)?)
    }

    pub(super) fn client(&mut self, flags: &Flags) -> Result<(ClientConfig, ServerName)> {
        let name = ServerName::parse(flags.text("-host-name").unwrap_or(CERTIFIED_NAME))?;
        if let Some(config) = &self.client {
            return Ok((config.clone(), name));
        }
        let mut builder = self.common(ClientConfig::builder(), flags)?.trust(roots(flags)?);
        // No certificate is for another name. Each leaf has the key of its root.
        if let Some(root) = flags.text("-trust-cert").filter(|_| flags.has("-host-name")) {
            builder = builder.pin(PublicKey::load(root)?);
        }
        if flags.has("-key-shares") || flags.has("-no-key-shares") {
            builder = builder.key_shares(groups(flags, "-key-shares")?);
        }
        let mut list = flags.text("-advertise-alpn").unwrap_or_default().as_bytes();
        let protocols = std::iter::from_fn(|| {
            let len = usize::from(*list.split_off_first()?);
            list.split_off(..len)
        });
        Ok((self.client.insert(builder.alpn(protocols).build()?).clone(), name))
    }

    pub(super) fn server(&self, flags: &Flags) -> Result<ServerConfig> {
        let mut builder = self.site(flags)?;
        // The runner wants this name acknowledged, as we do where one chose the configuration.
        if let Some(name) =
            flags.text("-expect-server-name").filter(|_| !flags.has("-no-server-name-ack"))
        {
            builder = builder.for_name(name, self.site(flags)?.build()?);
        }
        Ok(builder.build()?)
    }

    fn site(&self, flags: &Flags) -> Result<Builder<ServerConfig>> {
        let mut builder = self.common(ServerConfig::builder(), flags)?;
        if flags.has("-require-any-client-certificate") {
            builder = builder.require_client_auth(roots(flags)?);
        } else if flags.has("-verify-peer") {
            builder = builder.allow_client_auth(roots(flags)?);
        }
        // A BoringSSL server names no CA unless it is given a list, and we take only the empty one.
        builder = builder.name_client_cas(false);
        let declines = flags.has("-decline-alpn");
        let unshared = (declines || flags.has("-reject-alpn")).then_some("not offered");
        builder = builder.alpn(flags.text("-select-alpn").or(unshared)).allow_other_alpn(declines);
        Ok(builder.ticket_keys(self.ticket_keys.clone()))
    }

    fn common<C>(&self, builder: Builder<C>, flags: &Flags) -> Result<Builder<C>> {
        let clock = self.clock.clone();
        let mut builder = builder
            .algorithms(signing_only(&flags.numbers("-verify-prefs")?))
            .resumption(!flags.has("-no-ticket"))
            .clock(move || *clock.lock().unwrap())
            .key_log(self.key_log.clone())
            // The runner has its own limit, and a busy machine must not fail a case.
            .handshake_timeout(Duration::MAX);
        if flags.has("-curves") {
            builder = builder.groups(groups(flags, "-curves")?);
        }
        if let Some(bytes) = flags.number("-max-cert-list")? {
            builder = builder.max_message_size(bytes);
        }
        if let Some(certificates) = flags.number("-max-chain")? {
            builder = builder.max_chain(certificates);
        }
        if let Some(bytes) = flags.number("-max-send-fragment")? {
            builder = builder.max_fragment(bytes);
        }
        Ok(identities(flags)?.into_iter().fold(builder, Builder::identity))
    }
}

/// The names of the groups whose numbers this flag lists.
fn groups(flags: &Flags, name: &str) -> Result<Vec<&'static str>> {
    let find = |code: u16| {
        let row = ALGORITHMS.groups.iter().find(|row| row.code == code);
        row.map(|row| row.info.name).with_context(|| format!("there is no group {code:#06x}"))
    };
    flags.numbers(name)?.into_iter().map(find).collect()
}

/// Without a root from the runner, or where it wants the check to fail, one that it cannot know.
fn roots(flags: &Flags) -> Result<TrustStore> {
    match flags.text("-trust-cert").filter(|path| !path.is_empty() && !flags.has("-verify-fail")) {
        Some(path) => {
            Ok(TrustStore::load_with(path, &signing_only(&flags.numbers("-verify-prefs")?))?)
        }
        None => Ok(STRANGER.clone()),
    }
}

/// The same for each connection, since tickets are bound to the roots.
static STRANGER: LazyLock<TrustStore> = LazyLock::new(|| {
    let algorithm = ALGORITHMS.signature("Ed25519").unwrap();
    Ca::new(algorithm, algorithm).unwrap().trust_store()
});

/// In the runner's order of preference: the default credential, which it names first, is last.
pub(super) fn identities(flags: &Flags) -> Result<Vec<Identity>> {
    let all: Vec<_> = flags.all().collect();
    let mut credentials: Vec<_> = all.split(|(name, _)| *name == "-new-x509-credential").collect();
    credentials.rotate_left(1);
    let mut identities = Vec::new();
    for credential in credentials {
        let values = |wanted| {
            credential.iter().filter(move |(name, _)| *name == wanted).map(|(_, value)| *value)
        };
        if let Some((chain, key)) = values("-cert-file").zip(values("-key-file")).next() {
            let codes = values("-signing-prefs").map(str::parse).collect::<Result<Vec<_>, _>>()?;
            identities.push(Identity::load_with(chain, key, &signing_only(&codes))?);
        }
    }
    Ok(identities)
}

/// The table in which only these schemes sign handshakes, in this order; all if none is named.
fn signing_only(codes: &[u16]) -> Algorithms {
    let mut table = ALGORITHMS.clone();
    if codes.is_empty() {
        return table;
    }
    for row in table.signatures.to_mut() {
        let copy = |old: &SignatureScheme| {
            let mut new = SignatureScheme::new(old.name, old.code, old.oid, old.verifier);
            new.signs_handshakes = old.signs_handshakes && codes.contains(&old.code);
            new.with_parameters(old.parameters)
        };
        let mut schemes: Vec<_> = row.schemes.iter().map(copy).collect();
        schemes.sort_by_key(|scheme| codes.iter().position(|code| *code == scheme.code));
        let SignatureAlgorithm { info, oid, public_key_len, signature_len, signer, .. } = **row;
        let new = SignatureAlgorithm::new(
            info,
            oid,
            public_key_len,
            signature_len,
            schemes.leak(),
            signer,
        );
        *row = Box::leak(Box::new(new.with_parameters(row.parameters)));
    }
    table
}

impl Write for KeyLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
