//! One TLS 1.2 handshake with Kyber, as s2n-tls had it, and its classical twin.
//!
//! It exists to be timed: P-256, an RSA certificate and AES-256-GCM, with no resumption,
//! extended master secret, client certificate or alerts.

mod client;
mod keys;
mod record;
mod server;
mod wire;

use std::fmt;

use kemtls_pki::{Identity, ServerName, TrustStore};
use kemtls_traits::CryptoError;

use self::record::{Incoming, Records};

/// The two cipher suites.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Suite {
    /// ECDHE-RSA-AES256-GCM-SHA384.
    Classical,
    /// ECDHE-KYBER-RSA-AES256-GCM-SHA384, with round-3 Kyber512.
    Hybrid,
}

impl Suite {
    fn code(self) -> u16 {
        match self {
            Self::Classical => 0xC030,
            Self::Hybrid => 0xFF0C,
        }
    }
}

impl fmt::Display for Suite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Classical => "ECDHE-RSA-AES256-GCM-SHA384",
            Self::Hybrid => "ECDHE-KYBER-RSA-AES256-GCM-SHA384",
        })
    }
}

/// Why a connection failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<&str> for Error {
    fn from(why: &str) -> Self {
        Self(why.into())
    }
}

impl From<CryptoError> for Error {
    fn from(error: CryptoError) -> Self {
        Self(error.to_string())
    }
}

/// One side of a connection, without I/O. It speaks one suite and no other.
pub struct Connection {
    state: Result<State, Error>,
    records: Records,
    data: Vec<u8>,
}

enum State {
    Client(client::Await),
    Server(server::State),
    /// The peer's Finished must hold these bytes. A server then answers with its own.
    AwaitFinished {
        expected: Vec<u8>,
        answer: Option<keys::Master>,
    },
    Established,
}

impl Connection {
    /// A client, whose ClientHello is outgoing at once.
    pub fn client(suite: Suite, roots: &TrustStore, name: &ServerName) -> Result<Self, Error> {
        let mut records = Records::new();
        let state = State::Client(client::start(suite, roots, name, &mut records)?);
        Ok(Self { state: Ok(state), records, data: Vec::new() })
    }

    /// A server, which needs an RSA key.
    pub fn server(suite: Suite, identity: &Identity) -> Self {
        let state = State::Server(server::State::AwaitHello { suite, identity: identity.clone() });
        Self { state: Ok(state), records: Records::new(), data: Vec::new() }
    }

    /// Takes bytes from the peer, cut anywhere. An error is final.
    pub fn receive(&mut self, bytes: &[u8]) -> Result<(), Error> {
        let state = std::mem::replace(&mut self.state, Ok(State::Established));
        self.records.push(bytes);
        self.state = state.and_then(|state| self.process(state));
        self.state.as_ref().map(drop).map_err(Error::clone)
    }

    /// Encrypts `data`, once established.
    pub fn write(&mut self, data: &[u8]) -> Result<(), Error> {
        match self.state {
            Ok(State::Established) => self.records.send_data(data),
            _ => Err("the connection is not established".into()),
        }
    }

    /// The bytes to send to the peer.
    pub fn take_outgoing(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.records.outgoing)
    }

    /// The peer's data so far.
    pub fn take_data(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.data)
    }

    /// Whether the peer's Finished was verified.
    pub fn is_established(&self) -> bool {
        matches!(self.state, Ok(State::Established))
    }

    fn process(&mut self, mut state: State) -> Result<State, Error> {
        while let Some(incoming) = self.records.next()? {
            let records = &mut self.records;
            state = match (state, incoming) {
                (State::Client(state), Incoming::Message(message)) => {
                    state.receive(&message, records)?
                }
                (State::Server(state), Incoming::Message(message)) => {
                    state.receive(&message, records)?
                }
                (State::AwaitFinished { expected, answer }, Incoming::Message(message)) => {
                    keys::finish(&message, &expected, answer, records)?;
                    State::Established
                }
                (State::Established, Incoming::Data(data)) => {
                    self.data.extend(data);
                    State::Established
                }
                _ => return Err("the peer sent a record out of order".into()),
            };
        }
        Ok(state)
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("established", &self.is_established()).finish()
    }
}
