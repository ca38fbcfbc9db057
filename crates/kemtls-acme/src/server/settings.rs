//! What an operator decides.

use std::{fmt, net::SocketAddr, path::PathBuf, thread, time::Duration};

use kemtls::TrustStore;
use kemtls_ca::{CsrPolicy, Terms};
use kemtls_pki::LoadOptions;

use super::{Hostname, NamePattern, Network};

/// A server's settings. It issues for no name until `allow` or a binding grants one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The CA and its database.
    pub storage: Storage,
    /// The names that any account may order.
    pub allow: Vec<NamePattern>,
    /// Refuses accounts that have no external binding.
    pub require_binding: bool,
    /// The loopback, link-local and private networks that validation may dial.
    pub allow_networks: Vec<Network>,
    /// The port of http-01.
    pub http_port: u16,
    /// The port that a redirect of http-01 to HTTPS may lead to.
    pub https_port: u16,
    /// The port of tls-alpn-01.
    pub tls_port: u16,
    /// The name server for validation, in place of the system's.
    pub resolver: Option<SocketAddr>,
    /// The usage and lifetime of certificates.
    pub terms: Terms,
    /// Which proofs and statements are taken.
    pub requests: CsrPolicy,
    /// The names by which clients reach this server, besides the address that it listens on.
    pub hostnames: Vec<Hostname>,
    /// A chain and its key for HTTPS, which are read again when they change. Without them the
    /// server certifies itself.
    pub tls_files: Option<(PathBuf, PathBuf)>,
    /// Rates, sizes and times.
    pub limits: Limits,
}

impl Settings {
    /// The defaults: server certificates, for no name, validated on public addresses alone.
    pub fn new(storage: Storage) -> Self {
        Self {
            storage,
            allow: Vec::new(),
            require_binding: false,
            allow_networks: Vec::new(),
            http_port: 80,
            https_port: 443,
            tls_port: 443,
            resolver: None,
            terms: Terms::default(),
            requests: CsrPolicy::default(),
            hostnames: Vec::new(),
            tls_files: None,
            limits: Limits::default(),
        }
    }
}

/// Where a CA keeps what it knows.
#[derive(Clone)]
#[non_exhaustive]
pub struct Storage {
    /// The CA's folder. Each replica may have a copy of its own.
    pub folder: PathBuf,
    /// `postgres://...` or `sqlite:FILE`. The default is `acme.sqlite` in the folder.
    pub database: Option<String>,
    /// The roots of PostgreSQL's certificate, in place of the system's.
    pub database_roots: Option<TrustStore>,
    /// How files and certificate requests are read.
    pub load: LoadOptions<'static>,
}

impl Storage {
    /// A CA's folder, with SQLite in it.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            database: None,
            database_roots: None,
            load: LoadOptions::default(),
        }
    }
}

/// The database's URL may hold a password.
impl fmt::Debug for Storage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Storage").field("folder", &self.folder).finish_non_exhaustive()
    }
}

/// A refusal names the limit as the flag of `kemtls acme serve`. Replicas share the hourly counts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// Bytes in a request's body.
    pub max_body_size: u64,
    /// Bytes in one message of a TLS handshake.
    pub max_message_size: usize,
    /// Names in an order.
    pub max_names: usize,
    /// Open connections. Once all are taken, the address with the most gives way to others.
    pub max_connections: usize,
    /// Certificate requests and challenges that are worked on at once; others wait.
    pub max_proofs: usize,
    /// New accounts from one IPv4 address, or one IPv6 /64.
    pub max_accounts_per_hour: u32,
    /// Requests from one such address that are signed by a key with no valid account.
    pub max_anonymous_per_hour: u32,
    /// New orders of one account.
    pub max_orders_per_hour: u32,
    /// Failed validations and refused certificate requests of one account.
    pub max_failures_per_hour: u32,
    /// For a TLS handshake.
    pub handshake_timeout: Duration,
    /// For a request's head to arrive, and as long again for its body.
    pub request_timeout: Duration,
    /// For one validation, with its lookups and redirects.
    pub validation_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_body_size: 8 << 20,
            max_message_size: 128 << 10,
            max_names: 100,
            max_connections: 512,
            max_proofs: thread::available_parallelism().map_or(1, usize::from),
            max_accounts_per_hour: 300,
            max_anonymous_per_hour: 3000,
            max_orders_per_hour: 1000,
            max_failures_per_hour: 100,
            handshake_timeout: Duration::from_secs(10),
            request_timeout: Duration::from_secs(60),
            validation_timeout: Duration::from_secs(20),
        }
    }
}
