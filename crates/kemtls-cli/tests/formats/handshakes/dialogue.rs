//! What is said in each recorded connection: ping, pong, and a close_notify from each side.

use kemtls_proto::{Connection, Error, Negotiated};

use super::{
    party::Party,
    recording::{Constant, recorded, witness},
};

pub(super) trait Side {
    /// Takes the peer's flight, and gives the next. A client's first answers an empty one.
    fn answer(&mut self, flight: Vec<u8>) -> Vec<u8>;
}

/// Each flight is recorded, or checked against the recording.
pub(super) fn converse(client: &mut dyn Side, server: &mut dyn Side) {
    let mut flight = Vec::new();
    for number in 0.. {
        flight = if number % 2 == 0 { client.answer(flight) } else { server.answer(flight) };
        if flight.is_empty() {
            return assert!(recorded(&flight_name(number)).is_none(), "it ended too soon");
        }
        witness(&flight_name(number), &flight);
    }
}

fn flight_name(number: usize) -> String {
    format!("{} flight {}", ["client", "server"][number % 2], number / 2 + 1)
}

/// The side that is played back, with the number of its next flight.
pub(super) struct Absent(usize);

impl Absent {
    pub(super) const CLIENT: Self = Self(0);
    pub(super) const SERVER: Self = Self(1);
}

impl Side for Absent {
    fn answer(&mut self, _: Vec<u8>) -> Vec<u8> {
        self.0 += 2;
        recorded(&flight_name(self.0 - 2)).unwrap_or_default()
    }
}

pub(super) struct Engine<'a> {
    connection: Connection<&'a Party>,
    is_client: bool,
    written: Vec<u8>,
    read: Vec<u8>,
    has_spoken: bool,
    has_closed: bool,
    pub(super) failure: Option<Error>,
}

impl<'a> Engine<'a> {
    pub(super) fn client(party: &'a Party) -> Self {
        let mut written = Vec::new();
        let connection = Connection::client(party, Constant(0xC1), &mut written).unwrap();
        Self { is_client: true, written, ..Self::new(connection) }
    }

    pub(super) fn server(party: &'a Party) -> Self {
        Self::new(Connection::server(party, Constant(0x5E)))
    }

    /// Checks how the connection ended, and gives what was agreed.
    pub(super) fn finish(self) -> Negotiated {
        assert_eq!(self.read, if self.is_client { b"pong" } else { b"ping" });
        assert!(self.connection.is_established() && self.connection.peer_closed());
        let mut exported = [0; 32];
        self.connection.export(b"sample", b"context", &mut exported).unwrap();
        witness("exporter", &exported);
        self.connection.negotiated().unwrap().clone()
    }

    fn new(connection: Connection<&'a Party>) -> Self {
        let (written, read) = Default::default();
        Self {
            connection,
            is_client: false,
            written,
            read,
            has_spoken: false,
            has_closed: false,
            failure: None,
        }
    }
}

impl Side for Engine<'_> {
    fn answer(&mut self, mut flight: Vec<u8>) -> Vec<u8> {
        while !flight.is_empty() {
            let received = self.connection.receive(&mut flight, &mut self.written);
            let Ok(received) = received.map_err(|error| self.failure = Some(error)) else { break };
            assert!(received.consumed > 0, "the flight ends within a record");
            self.read.extend(&flight[received.data]);
            flight.drain(..received.consumed);
        }
        let (word, speaks, closes) = match self.is_client {
            true => (b"ping", self.connection.may_send(), !self.read.is_empty()),
            false => (b"pong", !self.read.is_empty(), self.connection.peer_closed()),
        };
        if speaks && !std::mem::replace(&mut self.has_spoken, true) {
            self.connection.send(word, &mut self.written).unwrap();
        }
        if closes && !std::mem::replace(&mut self.has_closed, true) {
            self.connection.close(&mut self.written).unwrap();
        }
        std::mem::take(&mut self.written)
    }
}

/// The library's server.
impl Side for kemtls::Connection {
    fn answer(&mut self, flight: Vec<u8>) -> Vec<u8> {
        self.receive(&flight).unwrap();
        if self.read(&mut [0; 4]).unwrap() > 0 {
            self.write(b"pong").unwrap();
        }
        if self.peer_closed() {
            self.close().unwrap();
        }
        let answer = self.outgoing().to_vec();
        self.sent(answer.len());
        answer
    }
}
