//! For programs that bring their own I/O: what the end of a transport means, and when a client
//! should dial again.

use std::{io, mem};

use super::{Connection, Pausing};
use crate::{
    ClientConfig, Error, HandshakeStats, Negotiated, ServerName, client::Attempt,
    error::ONE_SEGMENT,
};

/// The handshakes that a client tries for one connection, as a stream's `connect_with` does.
///
/// A handshake that relies on a cached key or a kept certificate fails if the server has changed.
/// The next one goes without that, over a new transport. There are at most three.
///
/// ```no_run
/// # use kemtls::{ClientConfig, Connection, Dials, Error};
/// # fn dial_and_shake_hands(_: &mut Connection) -> Result<(), Error> { Ok(()) }
/// # let config = ClientConfig::builder().build()?;
/// let mut dials = Dials::new(&config, &"example.com".parse()?);
/// let connection = loop {
///     let mut connection = dials.connection()?;
///     let outcome = dial_and_shake_hands(&mut connection);
///     if !dials.needs_another(&connection, outcome.as_ref().err()) {
///         break outcome.map(|()| connection)?;
///     }
/// };
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Dials {
    config: ClientConfig,
    name: ServerName,
    attempt: Attempt,
    /// A stream's last handshake calls for another.
    is_due: bool,
}

impl Dials {
    /// Starts with all that `config` remembers of this server.
    pub fn new(config: &ClientConfig, name: &ServerName) -> Self {
        Self { config: config.clone(), name: name.clone(), attempt: Attempt::FIRST, is_due: false }
    }

    /// The connection for the current dial. Its ClientHello is outgoing at once.
    pub fn connection(&self) -> Result<Connection, Error> {
        Connection::unpaused_client(&self.config, &self.name, self.attempt)
    }

    /// Whether to dial again, once a handshake has failed with `error` or has got far enough to
    /// send data. If so, [`connection`](Self::connection) gives the next one.
    pub fn needs_another(&mut self, connection: &Connection, error: Option<&Error>) -> bool {
        connection.next_attempt(error).map(|next| self.attempt = next).is_some()
    }

    /// What the current connection agreed, with the fall-backs of the dials before it.
    pub fn negotiated(&self, connection: &Connection) -> Option<Negotiated> {
        Some(self.attempt.report(connection.negotiated()?.clone()))
    }
}

/// What the streams use, whose connections pause.
impl Dials {
    /// For a transport that cannot be dialled again.
    pub(crate) fn once(config: &ClientConfig, name: &ServerName) -> Self {
        Self { attempt: Attempt::ONLY, ..Self::new(config, name) }
    }

    #[cfg(feature = "tokio")]
    pub(crate) fn config(&self) -> &ClientConfig {
        &self.config
    }

    pub(crate) fn start(&self, pausing: Pausing) -> Result<Connection, Error> {
        Connection::client_with(&self.config, &self.name, self.attempt, pausing)
    }

    /// As [`start`](Self::start), unless that would read the cache's folder.
    #[cfg(feature = "tokio")]
    pub(crate) fn start_from_memory(&self, pausing: Pausing) -> Option<Result<Connection, Error>> {
        let session = crate::client::Session::from_memory(&self.config, &self.name, self.attempt)?;
        Some(Connection::start_client(&self.config, session, pausing))
    }

    /// Notes how a handshake went, and adds the fall-backs of the dials before it.
    pub(crate) fn conclude(
        &mut self,
        connection: &Connection,
        outcome: Result<Negotiated, Error>,
    ) -> Result<Negotiated, Error> {
        let outcome = outcome.map(|negotiated| self.attempt.report(negotiated));
        self.is_due = self.needs_another(connection, outcome.as_ref().err());
        outcome
    }

    /// Whether a handshake has been [concluded](Self::conclude) since the last call, and calls for
    /// another.
    pub(crate) fn take_due(&mut self) -> bool {
        mem::take(&mut self.is_due)
    }
}

impl Connection {
    /// The error for a transport that ended before [`peer_closed`](Self::peer_closed), or that
    /// failed with `cause`. If that ends a client's handshake with a cached key, later handshakes
    /// go without the key, since it may be why the server hung up.
    pub fn transport_lost(&self, cause: Option<io::Error>) -> Error {
        // Only a client sends before it has received.
        let HandshakeStats { bytes_sent, bytes_received, .. } = self.stats();
        let large_hello = (bytes_received == 0 && bytes_sent > ONE_SEGMENT).then_some(bytes_sent);
        let cut = Error::Truncated { in_handshake: !self.is_established(), large_hello };
        let error = cause.map_or(cut, Error::from);
        self.next_attempt(Some(&error));
        self.explain_ending(error)
    }
}
