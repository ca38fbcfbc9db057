//! One side of a link: the library's connection, or the engine under a context of the tests'.

use std::{cell::RefCell, io, ops};

use kemtls::{
    ClientConfig, Connection, Error, Negotiated, ProtocolError, ServerConfig, ServerName,
};
use kemtls_proto as proto;
use kemtls_util::text::from_hex;

use super::Seeded;

thread_local! {
    static LOGGED: RefCell<Vec<u8>> = RefCell::default();
}

/// A key log whose lines go to the end that is at work on this thread.
pub struct KeyLog;

impl io::Write for KeyLog {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        LOGGED.with_borrow_mut(|log| log.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub struct Logged {
    pub label: String,
    pub client_random: Vec<u8>,
    pub secret: Vec<u8>,
}

pub struct End {
    party: Box<dyn Party>,
    pub log: Vec<Logged>,
    /// The first error.
    pub error: Option<Error>,
    /// All data read so far.
    pub data: Vec<u8>,
    /// Cuts what arrives into pieces.
    pub cutter: Option<Seeded>,
}

impl End {
    pub fn client(config: &ClientConfig, name: &str) -> Self {
        Self::new(Connection::client(config, &ServerName::parse(name).unwrap()).unwrap())
    }

    /// One that may name a kept certificate.
    pub fn redialling_client(config: &ClientConfig) -> Self {
        Self::new(kemtls::Dials::new(config, &super::HOST.parse().unwrap()).connection().unwrap())
    }

    pub fn server(config: &ServerConfig) -> Self {
        Self::new(Connection::server(config))
    }

    pub fn engine<C: proto::Context<Error = ProtocolError> + 'static>(
        engine: proto::Connection<C>,
        out: Vec<u8>,
    ) -> Self {
        Self::new(Engine { engine, incoming: Vec::new(), out })
    }

    pub fn receive(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let len = self.cutter.as_mut().map_or(bytes.len(), |cutter| {
                let scale = [2, 9, 700][cutter.below(3)];
                bytes.len().min(1 + cutter.below(scale))
            });
            if let Err(error) = self.party.feed(bytes.split_off(..len).unwrap(), &mut self.data) {
                self.error.get_or_insert(error);
            }
        }
        self.collect_log();
    }

    pub fn secret(&self, label: &str) -> Option<&[u8]> {
        self.log.iter().find(|line| line.label == label).map(|line| &*line.secret)
    }

    #[track_caller]
    pub fn agreed(&self) -> &Negotiated {
        self.party.negotiated().unwrap_or_else(|| panic!("no agreement: {:?}", self.error))
    }

    #[track_caller]
    pub fn failure(&self) -> &Error {
        self.error.as_ref().expect("this side did not fail")
    }

    /// What only the library has.
    pub fn library(&mut self) -> &mut Connection {
        self.party.library().unwrap()
    }

    fn new(party: impl Party + 'static) -> Self {
        let party = Box::new(party);
        let mut end = Self { party, log: Vec::new(), error: None, data: Vec::new(), cutter: None };
        end.collect_log();
        end
    }

    fn collect_log(&mut self) {
        for line in String::from_utf8(LOGGED.take()).unwrap().lines() {
            let [label, client_random, secret] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line:?} is not a line of a key log");
            };
            let [client_random, secret] = [client_random, secret].map(|x| from_hex(x).unwrap());
            self.log.push(Logged { label: label.into(), client_random, secret });
        }
    }
}

impl ops::Deref for End {
    type Target = dyn Party;

    fn deref(&self) -> &Self::Target {
        &*self.party
    }
}

impl ops::DerefMut for End {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut *self.party
    }
}

pub trait Party {
    fn feed(&mut self, bytes: &[u8], data: &mut Vec<u8>) -> Result<(), Error>;
    fn take_output(&mut self) -> Vec<u8>;
    fn write(&mut self, data: &[u8]) -> Result<(), Error>;
    fn may_send(&self) -> bool;
    fn is_established(&self) -> bool;
    fn peer_closed(&self) -> bool;
    fn negotiated(&self) -> Option<&Negotiated>;
    fn library(&mut self) -> Option<&mut Connection> {
        None
    }
}

impl Party for Connection {
    fn feed(&mut self, bytes: &[u8], data: &mut Vec<u8>) -> Result<(), Error> {
        self.receive(bytes)?;
        while self.is_paused() {
            self.resume()?;
        }
        let mut buffer = [0; 1000];
        while let len @ 1.. = self.read(&mut buffer)? {
            data.extend(&buffer[..len]);
        }
        Ok(())
    }

    fn take_output(&mut self) -> Vec<u8> {
        let bytes = self.outgoing().to_vec();
        self.sent(bytes.len());
        bytes
    }

    fn write(&mut self, data: &[u8]) -> Result<(), Error> {
        self.write(data)
    }

    fn may_send(&self) -> bool {
        self.may_send()
    }

    fn is_established(&self) -> bool {
        self.is_established()
    }

    fn peer_closed(&self) -> bool {
        self.peer_closed()
    }

    fn negotiated(&self) -> Option<&Negotiated> {
        self.negotiated()
    }

    fn library(&mut self) -> Option<&mut Connection> {
        Some(self)
    }
}

struct Engine<C: proto::Context> {
    engine: proto::Connection<C>,
    incoming: Vec<u8>,
    out: Vec<u8>,
}

impl<C: proto::Context<Error = ProtocolError>> Party for Engine<C> {
    fn feed(&mut self, bytes: &[u8], data: &mut Vec<u8>) -> Result<(), Error> {
        self.incoming.extend(bytes);
        loop {
            let received = self.engine.receive(&mut self.incoming, &mut self.out)?;
            if received.consumed == 0 {
                assert!(received.needed > self.incoming.len() || self.engine.peer_closed());
                return Ok(());
            }
            data.extend(&self.incoming[received.data]);
            self.incoming.drain(..received.consumed);
        }
    }

    fn take_output(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.out)
    }

    fn write(&mut self, data: &[u8]) -> Result<(), Error> {
        Ok(self.engine.send(data, &mut self.out)?)
    }

    fn may_send(&self) -> bool {
        self.engine.may_send()
    }

    fn is_established(&self) -> bool {
        self.engine.is_established()
    }

    fn peer_closed(&self) -> bool {
        self.engine.peer_closed()
    }

    fn negotiated(&self) -> Option<&Negotiated> {
        self.engine.negotiated()
    }
}
