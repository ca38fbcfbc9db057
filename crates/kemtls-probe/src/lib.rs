//! Finds out what a TLS 1.3 server supports, and which ClientHellos reach it.
//!
//! A probe makes about fifty handshakes, one after the other, and sends no data. It does not
//! validate certificates, so it says what answers at an address, and not who.
//!
//! It has no Rust API: the hidden items are for `kemtls-cli` of the same version, and may change
//! in any release. Its interface is `kemtls probe`.

#![forbid(unsafe_code)]

mod context;
mod hello;
mod socket;
mod survey;

use std::{fmt, io, time::Duration};

use kemtls_pki::ServerName;
use kemtls_proto::{Authentication, Negotiated};
use kemtls_traits::{Algorithms, CipherSuite, Group};

/// What to probe, and how patiently.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Probe {
    host: ServerName,
    port: u16,
    name: ServerName,
    timeout: Duration,
    algorithms: Algorithms,
}

impl Probe {
    /// Probes this server for all built-in algorithms, under its host's name.
    pub fn new(host: ServerName, port: u16) -> Self {
        let (name, algorithms) = (host.clone(), kemtls_crypto::ALGORITHMS.clone());
        Self { host, port, name, timeout: Duration::from_secs(3), algorithms }
    }

    /// Asks for another name (SNI).
    #[must_use]
    pub fn name(mut self, name: ServerName) -> Self {
        self.name = name;
        self
    }

    /// Sets how long each handshake may take. The default is 3 seconds.
    #[must_use]
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = limit;
        self
    }

    /// Runs the handshakes.
    pub fn run(&self) -> Result<Findings, Error> {
        survey::run(self)
    }
}

/// What a server supports.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(hidden)]
pub struct Findings {
    /// How a client with the default settings fares, and what it gets.
    pub default: Result<Negotiated, Outcome>,
    /// Each group, offered alone.
    pub groups: Vec<(&'static Group, Outcome)>,
    /// The cipher suites that it takes.
    pub cipher_suites: Vec<&'static CipherSuite>,
    /// The keys by which it can authenticate, in its order of preference.
    pub authentication: Vec<Authentication>,
    /// False if a handshake got no answer, so that it may have further keys.
    pub authentication_is_complete: bool,
    /// Whether it completes PDK with the first of its KEM keys, for a client without a
    /// certificate.
    pub pdk: bool,
    /// Each shape of ClientHello.
    pub hellos: Vec<(Hello, Outcome)>,
}

/// How one attempt ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Outcome {
    /// It worked.
    Accepted,
    /// The server sent an alert, hung up or broke the protocol; the text says which.
    Refused(String),
    /// The time ran out, or no connection could be made; the text says which.
    NoAnswer(String),
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Accepted => f.write_str("accepted"),
            Self::Refused(why) => write!(f, "refused: {why}"),
            Self::NoAnswer(why) => write!(f, "no answer: {why}"),
        }
    }
}

/// A shape of ClientHello that servers and middleboxes are known to mishandle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Hello {
    /// Padded to at least this many bytes.
    Padded(usize),
    /// A small one, with a pause between two TCP segments.
    SplitSegments,
    /// A small one, in two records.
    SplitRecords,
}

/// Why nothing could be found out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Error {
    /// No connection could be made.
    #[error("cannot connect: {0}")]
    Unreachable(io::Error),
    /// Even a small hello that offers everything led to no TLS 1.3 handshake.
    #[error("no TLS 1.3 handshake was possible ({0})")]
    NoHandshake(Outcome),
}
