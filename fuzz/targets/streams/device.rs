//! The microcontroller's client. Its randomness is fixed, so a recorded answer fits every run.

use std::convert::Infallible;

use embedded_io::{ErrorType, Read, Write};
use kemtls::{Connection, ServerConfig};
use kemtls_fuzz::{pki::*, told};
use kemtls_micro::pdk::{Client, Config};

struct Fixed;

impl rand_core::TryRng for Fixed {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(1)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(1)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        bytes.fill(1);
        Ok(())
    }
}

impl rand_core::TryCryptoRng for Fixed {}

/// Replays `wire`, to which a server, if there is one, adds its answers.
struct Line {
    wire: Vec<u8>,
    read: usize,
    cut: usize,
    server: Option<Connection>,
}

impl ErrorType for Line {
    type Error = Infallible;
}

impl Read for Line {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Infallible> {
        let len = buffer.len().min(self.cut).min(self.wire.len() - self.read);
        buffer[..len].copy_from_slice(&self.wire[self.read..][..len]);
        self.read += len;
        Ok(len)
    }
}

impl Write for Line {
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Infallible> {
        if let Some(server) = &mut self.server {
            server.receive(bytes).unwrap();
            if server.is_established() && server.may_send() {
                server.write(b"data").unwrap();
                server.close().unwrap();
            }
            self.wire.extend(server.outgoing());
            server.sent(server.outgoing().len());
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> Result<(), Infallible> {
        Ok(())
    }
}

pub fn run(flow: u8, wire: &[u8], cut: usize) -> bool {
    // The pinned key is a firmware's own, but a wrong one must be refused too.
    told(Config::new(wire.get(5..).unwrap_or_default()));
    talk(flow, &mut Line { wire: wire.into(), read: 0, cut, server: None }).is_some()
}

pub fn record(flow: u8) -> Vec<u8> {
    let config = ServerConfig::builder().algorithms(LENIENT.clone()).identity(KEM.clone());
    let server = Some(Connection::server(&config.clock(now).build().unwrap()));
    let mut line = Line { wire: Vec::new(), read: 0, cut: usize::MAX, server };
    talk(flow, &mut line).unwrap();
    line.wire
}

fn talk(flow: u8, line: &mut Line) -> Option<()> {
    let config = Config::new(KEM.public_key().spki()).unwrap();
    let config = if flow & 1 == 0 { config } else { config.record_size(64).unwrap() };
    let mut client = told(Client::connect(&config, line, Fixed))?;
    let (mut data, mut buffer) = (Vec::<u8>::new(), [0; 3]);
    while let len @ 1.. = told(client.read(&mut buffer))? {
        data.extend(&buffer[..len]);
    }
    assert_eq!(data, b"data", "a clean end after other data than the server's");
    Some(())
}
