//! A connection as the bindings drive it: bytes go in at any time, and the next call that wants
//! something of them reports what came of that.

use std::io;

use kemtls::{
    ClientConfig, Connection, Dials, Negotiated, ServerConfig, ServerName,
    report::{self, Field, Value},
};

use crate::{Cause, Error};

/// One side of a connection. It does no I/O on a transport, and has no time limits.
///
/// Send what is [`outgoing`](Self::outgoing) after every call, a failed one too.
pub struct Session {
    connection: Connection,
    /// Present while a client may yet dial again.
    dials: Option<Dials>,
    /// Present once the handshake is done.
    negotiated: Option<Negotiated>,
    /// Why no more input will come. It is reported after all that came before it.
    ending: Option<Error>,
}

/// How far a handshake has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The peer is authenticated, and data may pass.
    Done,
    /// It needs more of the peer's bytes.
    WantRead,
    /// The session has started anew. Drop the transport, and go on over a new one.
    Redial,
}

impl Session {
    /// A client that has one transport, for the server with this name.
    pub fn client(config: &ClientConfig, name: &str) -> Result<Self, Error> {
        Ok(Self::new(Connection::client(config, &server_name(name)?)?, None))
    }

    /// A client whose handshake may give [`Step::Redial`].
    pub fn redialling_client(config: &ClientConfig, name: &str) -> Result<Self, Error> {
        let dials = Dials::new(config, &server_name(name)?);
        Ok(Self::new(dials.connection()?, Some(dials)))
    }

    /// A server.
    pub fn server(config: &ServerConfig) -> Self {
        Self::new(Connection::server(config), None)
    }

    /// Takes bytes from the peer.
    pub fn receive(&mut self, bytes: &[u8]) {
        // A failure is final, so the next call meets it again.
        let _ = self.connection.receive(bytes);
    }

    /// Notes that the transport has ended.
    pub fn end_input(&mut self) {
        self.ending.get_or_insert_with(|| self.connection.transport_lost(None).into());
    }

    /// Notes that the transport has failed for good, or that the handshake's time is up.
    pub fn fail_transport(&mut self, cause: io::Error) {
        self.ending.get_or_insert_with(|| self.connection.transport_lost(Some(cause)).into());
    }

    /// Takes the handshake as far as the bytes that have come allow.
    pub fn handshake(&mut self) -> Result<Step, Error> {
        if self.negotiated.is_some() {
            return Ok(Step::Done);
        }
        let failure = match self.connection.read(&mut []) {
            // What followed the peer's Finished is for a read to report.
            _ if self.connection.is_established() => None,
            Err(error) => Some(Error::from(error)),
            Ok(_) if self.ending.is_some() => self.ending.clone(),
            Ok(_) => return Ok(Step::WantRead),
        };
        let Some(mut dials) = self.dials.take() else {
            return failure.map_or_else(|| self.finish(self.connection.negotiated().cloned()), Err);
        };
        if dials.needs_another(&self.connection, failure.as_ref().and_then(Error::library)) {
            *self = Self::new(dials.connection()?, Some(dials));
            return Ok(Step::Redial);
        }
        failure.map_or_else(|| self.finish(dials.negotiated(&self.connection)), Err)
    }

    /// Whether [`handshake`](Self::handshake) has given [`Step::Done`].
    pub fn is_open(&self) -> bool {
        self.negotiated.is_some()
    }

    /// Copies out the peer's data. `None` means that more input is needed. For a buffer that is not
    /// empty, 0 means that the peer has sent close_notify.
    pub fn read(&mut self, buffer: &mut [u8]) -> Result<Option<usize>, Error> {
        self.check_open()?;
        let len = self.connection.read(buffer)?;
        if len > 0 || buffer.is_empty() || self.connection.peer_closed() {
            return Ok(Some(len));
        }
        self.ending.clone().map_or(Ok(None), Err)
    }

    /// Encrypts all of `data`.
    pub fn write(&mut self, data: &[u8]) -> Result<(), Error> {
        self.check_open()?;
        Ok(self.connection.write(data)?)
    }

    /// Ends our direction with close_notify.
    pub fn close(&mut self) -> Result<(), Error> {
        self.check_open()?;
        Ok(self.connection.close()?)
    }

    /// The bytes to send to the peer.
    pub fn outgoing(&self) -> &[u8] {
        self.connection.outgoing()
    }

    /// Drops the first `len` outgoing bytes, which were sent.
    pub fn sent(&mut self, len: usize) {
        self.connection.sent(len);
    }

    /// The connection, for its peer and its exporter.
    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    /// The connection, for reading without a copy.
    pub fn connection_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }

    /// Once the handshake is done: the fields of the command's report, and then what the command
    /// says in its summary and its warnings.
    pub fn report(&self) -> Option<Vec<Field>> {
        let (agreed, connection) = (self.negotiated.as_ref()?, &self.connection);
        let text = |text: Option<String>| text.map_or(Value::Null, |text| Value::Text(text.into()));
        let more = [
            ("alpn", text(agreed.alpn.as_ref().map(|name| String::from_utf8_lossy(name).into()))),
            ("server_name", text(agreed.server_name.clone())),
            ("stored_key_declined", Value::Flag(agreed.stored_key_declined)),
            ("downgraded", Value::Flag(connection.is_downgraded())),
            ("cache_error", text(connection.cache_error().map(ToString::to_string))),
        ];
        Some(report::agreed(agreed).chain(report::costs(connection.stats())).chain(more).collect())
    }

    fn new(connection: Connection, dials: Option<Dials>) -> Self {
        Self { connection, dials, negotiated: None, ending: None }
    }

    fn finish(&mut self, negotiated: Option<Negotiated>) -> Result<Step, Error> {
        self.negotiated = negotiated;
        self.check_open().map(|()| Step::Done)
    }

    fn check_open(&self) -> Result<(), Error> {
        match self.is_open() {
            true => Ok(()),
            false => Err(Error::new(Cause::InvalidArgument, "the handshake is not done")),
        }
    }
}

fn server_name(name: &str) -> Result<ServerName, Error> {
    ServerName::parse(name).map_err(|error| Error::new(Cause::InvalidArgument, error.to_string()))
}
