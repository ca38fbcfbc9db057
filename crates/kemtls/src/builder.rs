//! The settings that clients and servers share.

use std::{
    fmt,
    io::Write,
    marker::PhantomData,
    sync::Arc,
    time::{Duration, SystemTime},
};

use kemtls_pki::Chain;
use kemtls_proto::Settings;
use kemtls_traits::{Algorithms, CipherSuite, Status};

use crate::{
    ALGORITHMS, ConfigError, Error, ExternalKey, Identity, Requirement, Setting, client,
    credential::{Credential, Given},
    defaults,
    file_writes::KeyLog,
    server,
};

/// Builds a [`ClientConfig`](crate::ClientConfig) or a [`ServerConfig`](crate::ServerConfig).
/// Mistakes are reported by `build`.
#[must_use]
pub struct Builder<Config> {
    settings: Settings,
    groups: Option<Vec<String>>,
    cipher_suites: Option<Vec<String>>,
    size_limits: SizeLimits,
    identities: Vec<Given>,
    requirements: Vec<Requirement>,
    environment: Environment,
    pub(crate) client: client::Options,
    pub(crate) server: server::Options,
    config: PhantomData<Config>,
}

impl<Config> Builder<Config> {
    /// Adds a certificate chain with its key. With several, each peer gets the best that it can
    /// use: post-quantum before classical, and a KEM before a signature.
    pub fn identity(mut self, identity: Identity) -> Self {
        self.identities.push(Given::Local(identity));
        self
    }

    /// As [`identity`](Self::identity), for a key that cannot be exported. The leaf says what kind
    /// of key it is.
    pub fn external_identity(mut self, chain: Chain, key: impl ExternalKey) -> Self {
        self.identities.push(Given::External(chain, Arc::new(key)));
        self
    }

    /// Adds a requirement. No data passes to or from a peer that falls short of it.
    pub fn require(mut self, requirement: Requirement) -> Self {
        self.requirements.push(requirement);
        self
    }

    /// Sets the key exchange groups by name, preferred first. The default is all standard ones.
    ///
    /// A client sends a share for the first, and one for its classical half if that is listed.
    /// A server takes a hybrid group where it can, even at the price of a retry.
    pub fn groups(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.groups = Some(owned(names));
        self
    }

    /// Sets the cipher suites by IANA's names. The client's order decides. The default is all.
    pub fn cipher_suites(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.cipher_suites = Some(owned(names));
        self
    }

    /// Sets the application protocols (ALPN). The server's order decides.
    pub fn alpn(mut self, protocols: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        self.settings.alpn =
            protocols.into_iter().map(|protocol| protocol.as_ref().into()).collect();
        self
    }

    /// Replaces the built-in table. Load keys and trust stores with the same one.
    pub fn algorithms(mut self, algorithms: Algorithms) -> Self {
        self.settings.certificate_schemes = Settings::new(algorithms.clone()).certificate_schemes;
        self.settings.algorithms = algorithms;
        self
    }

    /// Turns session tickets, which are on by default, on or off. They hold for 6 hours after a
    /// full handshake.
    pub fn resumption(mut self, on: bool) -> Self {
        self.settings.resumption = on;
        self
    }

    /// Whether chains go without the CA certificates that their receiver has. On by default.
    ///
    /// Those are the [issuers](crate::TrustStore::issuers) in its trust file, and those that earlier
    /// handshakes have validated. A client lists up to eight, in the clear, and none under the
    /// system's roots.
    pub fn known_issuers(mut self, on: bool) -> Self {
        self.settings.known_issuers = on;
        self
    }

    /// Whether a server [keeps](crate::KeptCertificates) clients' KEM certificates, so that in PDK a
    /// client names its certificate instead of sending it. On by default.
    ///
    /// A client does so only where it can dial again, since a server that has lost the certificate
    /// fails the handshake: in a stream's `connect` and `connect_with`, and in
    /// [`Dials`](crate::Dials).
    pub fn keep_certificates(mut self, on: bool) -> Self {
        self.settings.kept_certificate = on;
        self
    }

    /// Limits each of the peer's handshake messages. The default is 128 KiB. Once set, it binds
    /// a Certificate too, unless [`max_certificate_size`](Self::max_certificate_size) is set.
    pub fn max_message_size(mut self, bytes: usize) -> Self {
        self.size_limits.message = Some(bytes);
        self
    }

    /// Limits the peer's Certificate message. The default is the limit on other messages, or 2 MiB
    /// where that was not set and Classic McEliece is offered.
    pub fn max_certificate_size(mut self, bytes: usize) -> Self {
        self.size_limits.certificate = Some(bytes);
        self
    }

    /// Limits the peer's chain. The default is 8 certificates.
    pub fn max_chain(mut self, certificates: usize) -> Self {
        self.settings.max_chain = certificates;
        self
    }

    /// Limits the plaintext in each record sent, from 1 to 16,384 bytes, the default.
    pub fn max_fragment(mut self, bytes: usize) -> Self {
        self.settings.max_fragment = bytes;
        self
    }

    /// Asks the peer to put at most this much plaintext in a record, from 63 to 16,384 bytes
    /// (RFC 8449). It binds a peer that knows the extension.
    pub fn max_incoming_fragment(mut self, bytes: usize) -> Self {
        self.settings.max_incoming_fragment = Some(bytes);
        self
    }

    /// Limits a stream's wait for the peer's Finished. The default is 10 seconds.
    pub fn handshake_timeout(mut self, limit: Duration) -> Self {
        self.environment.limits.handshake = limit;
        self
    }

    /// Limits how long a stream waits without progress once either direction is closed. By
    /// default it waits for as long as the transport lasts.
    pub fn half_close_timeout(mut self, limit: Duration) -> Self {
        self.environment.limits.half_close = Some(limit);
        self
    }

    /// Whether a tokio stream runs the slow steps of a handshake on the runtime's blocking pool,
    /// so that they hold up no other connection. On by default.
    ///
    /// Those are the key exchange and the use of our own key, if the algorithm's row has such a
    /// [cost](kemtls_traits::Cost), and the validation of a long chain. Each algorithm has a queue
    /// of its own, served by as many threads as the runtime has workers. A client that hangs up
    /// before its hello is answered leaves the queue. Turn this off to measure a handshake's time on
    /// one thread.
    pub fn offload_slow_steps(mut self, on: bool) -> Self {
        self.environment.offloads = on;
        self
    }

    /// Writes every traffic secret to `log`, in the format of `SSLKEYLOGFILE`. Whoever reads
    /// them can decrypt the connections.
    pub fn key_log(mut self, log: impl Write + Send + 'static) -> Self {
        self.environment.key_log = Some(Arc::new(KeyLog::new(Box::new(log))));
        self
    }

    /// Replaces the system's clock, by which certificates and tickets expire.
    pub fn clock(mut self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.environment.clock = Box::new(now);
        self
    }

    pub(crate) fn new() -> Self {
        let mut settings = Settings::new(ALGORITHMS.clone());
        (settings.resumption, settings.known_issuers, settings.kept_certificate) =
            (true, true, true);
        Self {
            settings,
            groups: None,
            cipher_suites: None,
            size_limits: SizeLimits::default(),
            identities: Vec::new(),
            requirements: Vec::new(),
            environment: Environment {
                limits: TimeLimits { handshake: defaults::HANDSHAKE_TIMEOUT, half_close: None },
                offloads: true,
                key_log: None,
                clock: Box::new(SystemTime::now),
            },
            client: client::Options::default(),
            server: server::Options::default(),
            config: PhantomData,
        }
    }

    pub(crate) fn finish(self) -> Result<Parts, Error> {
        let Self { mut settings, groups, cipher_suites, identities, .. } = self;
        let table = &mut settings.algorithms;
        table.groups = match groups {
            Some(names) => resolve(&names, ConfigError::NoGroup, |name| Ok(table.group(name)?))?,
            None => table
                .groups
                .iter()
                .copied()
                .filter(|row| row.info.status == Status::Standard)
                .collect(),
        }
        .into();
        if let Some(names) = cipher_suites {
            table.cipher_suites =
                resolve(&names, ConfigError::NoCipherSuite, |name| cipher_suite(table, name))?
                    .into();
        }
        if settings.alpn.iter().any(|protocol| !(1..=255).contains(&protocol.len())) {
            return Err(ConfigError::InvalidAlpn.into());
        }
        check_record_size(Setting::MaxFragment, settings.max_fragment, 1)?;
        if let Some(bytes) = settings.max_incoming_fragment {
            check_record_size(Setting::MaxIncomingFragment, bytes, 63)?;
        }
        let credentials =
            identities.into_iter().map(|given| Credential::new(given, &settings.algorithms));
        let credentials = credentials.collect::<Result<_, _>>()?;
        let Self { size_limits, requirements, environment, client, server, .. } = self;
        Ok(Parts { settings, size_limits, credentials, requirements, environment, client, server })
    }
}

impl<Config> fmt::Debug for Builder<Config> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("settings", &self.settings).finish_non_exhaustive()
    }
}

/// What a builder was given, checked and prepared.
pub(crate) struct Parts {
    pub(crate) settings: Settings,
    pub(crate) size_limits: SizeLimits,
    pub(crate) credentials: Vec<Credential>,
    pub(crate) requirements: Vec<Requirement>,
    pub(crate) environment: Environment,
    pub(crate) client: client::Options,
    pub(crate) server: server::Options,
}

/// The limits on messages that the caller set.
#[derive(Clone, Copy, Default)]
pub(crate) struct SizeLimits {
    message: Option<usize>,
    certificate: Option<usize>,
}

impl SizeLimits {
    /// The settings must be narrowed first, since the default depends on what they offer.
    pub(crate) fn apply(self, settings: &mut Settings) {
        // Whoever limits all messages does not expect a far larger one to pass by default.
        let default =
            Settings::certificate_limit(&settings.algorithms).filter(|_| self.message.is_none());
        settings.max_certificate_size = self.certificate.or(default);
        settings.max_message_size = self.message.unwrap_or(defaults::MAX_MESSAGE_SIZE);
    }
}

/// How long a stream waits.
#[derive(Clone, Copy)]
pub(crate) struct TimeLimits {
    pub(crate) handshake: Duration,
    pub(crate) half_close: Option<Duration>,
}

pub(crate) struct Environment {
    pub(crate) limits: TimeLimits,
    #[cfg_attr(not(feature = "tokio"), allow(dead_code))]
    pub(crate) offloads: bool,
    pub(crate) key_log: Option<Arc<KeyLog>>,
    clock: Box<dyn Fn() -> SystemTime + Send + Sync>,
}

impl Environment {
    pub(crate) fn now(&self) -> SystemTime {
        (self.clock)()
    }

    pub(crate) fn log_secret(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        if let Some(log) = &self.key_log {
            log.queue(label, client_random, secret);
        }
    }
}

pub(crate) fn owned(names: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().into()).collect()
}

fn check_record_size(setting: Setting, value: usize, min: usize) -> Result<(), ConfigError> {
    if (min..=16_384).contains(&value) {
        Ok(())
    } else {
        Err(ConfigError::InvalidRecordSize { setting, value, min })
    }
}

/// The rows with these names, each once.
fn resolve<T: PartialEq>(
    names: &[String],
    if_empty: ConfigError,
    find: impl Fn(&str) -> Result<T, Error>,
) -> Result<Vec<T>, Error> {
    let mut rows = Vec::new();
    for name in names {
        let row = find(name)?;
        if !rows.contains(&row) {
            rows.push(row);
        }
    }
    if rows.is_empty() { Err(if_empty.into()) } else { Ok(rows) }
}

fn cipher_suite(table: &Algorithms, name: &str) -> Result<&'static CipherSuite, Error> {
    let plain = |name: &str| name.trim().replace(['-', '_'], "").to_ascii_lowercase();
    let mut suites = table.cipher_suites.iter();
    suites.find(|suite| plain(suite.name) == plain(name)).copied().ok_or_else(|| {
        ConfigError::UnknownCipherSuite { name: name.into(), known: table.cipher_suites.to_vec() }
            .into()
    })
}
