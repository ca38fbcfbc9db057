//! One face for each stack. All do the same work: they copy the wire's bytes in, as a socket's
//! read would, and leave records on the wire and data in the caller's buffer.

use std::io::{ErrorKind, Read, Write};

use anyhow::{Result, bail};
use rustls::unbuffered::{ConnectionState, UnbufferedStatus};

/// Bytes on their way, in memory that is allocated once.
pub struct Wire {
    bytes: Vec<u8>,
    len: usize,
}

impl Wire {
    pub fn new() -> Self {
        Self { bytes: vec![1; 32 * 1024], len: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn take(&mut self) -> &[u8] {
        &self.bytes[..std::mem::take(&mut self.len)]
    }

    fn room(&mut self) -> &mut [u8] {
        &mut self.bytes[self.len..]
    }
}

pub trait Endpoint {
    /// Takes `input`, writes any answer to `out` and any data to `data`, and gives its length.
    fn receive(&mut self, input: &[u8], out: &mut Wire, data: &mut [u8]) -> Result<usize>;
    fn send(&mut self, data: &[u8], out: &mut Wire) -> Result<()>;
    fn is_established(&self) -> bool;
    /// The protocol, group and cipher suite, and whether the handshake was a full one.
    fn describe(&self) -> Option<(String, u16, u16, bool)>;
}

impl Endpoint for kemtls::Connection {
    fn receive(&mut self, input: &[u8], out: &mut Wire, data: &mut [u8]) -> Result<usize> {
        Self::receive(self, input)?;
        let len = self.read(data)?;
        flush(self, out).map(|()| len)
    }

    fn send(&mut self, data: &[u8], out: &mut Wire) -> Result<()> {
        self.write(data)?;
        flush(self, out)
    }

    fn is_established(&self) -> bool {
        Self::is_established(self)
    }

    fn describe(&self) -> Option<(String, u16, u16, bool)> {
        let agreed = self.negotiated()?;
        let full = !(agreed.resumed || agreed.hello_retry || agreed.cached_certificate);
        let kept = if agreed.kept_certificate { ", kept" } else { "" };
        Some((
            format!("{}{kept}", agreed.protocol),
            agreed.group.code,
            agreed.cipher_suite.code,
            full,
        ))
    }
}

fn flush(connection: &mut kemtls::Connection, out: &mut Wire) -> Result<()> {
    let len = connection.outgoing().len();
    out.room().write_all(connection.outgoing())?;
    out.len += len;
    connection.sent(len);
    Ok(())
}

/// rustls through its usual interface.
impl Endpoint for rustls::Connection {
    fn receive(&mut self, mut input: &[u8], out: &mut Wire, data: &mut [u8]) -> Result<usize> {
        while !input.is_empty() {
            self.read_tls(&mut input)?;
            self.process_new_packets()?;
        }
        self.send(&[], out)?;
        match self.reader().read(data) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(0),
            read => Ok(read?),
        }
    }

    fn send(&mut self, data: &[u8], out: &mut Wire) -> Result<()> {
        self.writer().write_all(data)?;
        while self.wants_write() {
            out.len += self.write_tls(&mut out.room())?;
        }
        Ok(())
    }

    fn is_established(&self) -> bool {
        !self.is_handshaking()
    }

    fn describe(&self) -> Option<(String, u16, u16, bool)> {
        describe(self)
    }
}

fn describe(state: &rustls::CommonState) -> Option<(String, u16, u16, bool)> {
    let group = state.negotiated_key_exchange_group()?.name().into();
    let full = state.handshake_kind()? == rustls::HandshakeKind::Full;
    Some(("tls13".into(), group, state.negotiated_cipher_suite()?.suite().into(), full))
}

/// rustls through its unbuffered interface, which saves copies.
pub struct Unbuffered<C> {
    connection: C,
    incoming: Vec<u8>,
}

impl<C> Unbuffered<C> {
    pub fn new(connection: C) -> Self {
        Self { connection, incoming: Vec::new() }
    }
}

/// rustls gives the two sides the same method, but no trait for it.
macro_rules! unbuffered_endpoint {
    ($connection:ty) => {
        impl Endpoint for Unbuffered<$connection> {
            fn receive(&mut self, input: &[u8], out: &mut Wire, data: &mut [u8]) -> Result<usize> {
                self.incoming.extend_from_slice(input);
                let mut len = 0;
                loop {
                    let UnbufferedStatus { discard, state } =
                        self.connection.process_tls_records(&mut self.incoming);
                    let more = step(state?, out, data, &mut len)?;
                    self.incoming.drain(..discard);
                    if !more {
                        return Ok(len);
                    }
                }
            }

            fn send(&mut self, data: &[u8], out: &mut Wire) -> Result<()> {
                let state = self.connection.process_tls_records(&mut []).state?;
                let ConnectionState::WriteTraffic(mut traffic) = state else {
                    bail!("rustls cannot send yet");
                };
                out.len += traffic.encrypt(data, out.room())?;
                Ok(())
            }

            fn is_established(&self) -> bool {
                !self.connection.is_handshaking()
            }

            fn describe(&self) -> Option<(String, u16, u16, bool)> {
                describe(&self.connection)
            }
        }
    };
}

unbuffered_endpoint!(rustls::client::UnbufferedClientConnection);
unbuffered_endpoint!(rustls::server::UnbufferedServerConnection);

/// Tells whether there is more to do.
fn step<D>(
    state: ConnectionState<'_, '_, D>,
    out: &mut Wire,
    data: &mut [u8],
    len: &mut usize,
) -> Result<bool> {
    match state {
        ConnectionState::EncodeTlsData(mut record) => out.len += record.encode(out.room())?,
        ConnectionState::TransmitTlsData(flight) => flight.done(),
        ConnectionState::ReadTraffic(mut traffic) => {
            while let Some(record) = traffic.next_record() {
                *len += (&mut data[*len..]).write(record?.payload)?;
            }
        }
        _ => return Ok(false),
    }
    Ok(true)
}
