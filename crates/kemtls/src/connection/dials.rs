//! For programs that bring their own I/O: what the end of a transport means, and when a client
//! should dial again.

use std::io;

use super::Connection;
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
pub struct Dials {
    config: ClientConfig,
    name: ServerName,
    attempt: Attempt,
}

impl Dials {
    /// Starts with all that `config` remembers of this server.
    pub fn new(config: &ClientConfig, name: &ServerName) -> Self {
        Self { config: config.clone(), name: name.clone(), attempt: Attempt::FIRST }
    }

    /// The connection for the current dial. Its ClientHello is outgoing at once.
    pub fn connection(&self) -> Result<Connection, Error> {
        Connection::unpaused_client(&self.config, &self.name, self.attempt)
    }

    /// Whether to dial again, once a handshake has failed with `error` or has got far enough to
    /// send data. If so, [`connection`](Self::connection) gives the next one.
    pub fn needs_another(&mut self, connection: &Connection, error: Option<&Error>) -> bool {
        let next = match error {
            Some(error) => connection.next_attempt(error),
            None => connection.attempt_despite_success(self.attempt),
        };
        next.map(|next| self.attempt = next).is_some()
    }

    /// What the current connection agreed, with the fall-backs of the dials before it.
    pub fn negotiated(&self, connection: &Connection) -> Option<Negotiated> {
        Some(self.attempt.report(connection.negotiated()?.clone()))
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
        self.next_attempt(&error);
        self.explain_ending(error)
    }
}
