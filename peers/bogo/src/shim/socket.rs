//! The connection to the runner.

use std::{
    cell::Cell,
    io::{self, BufReader, Read, Write},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, TcpStream},
    time::Duration,
};

use anyhow::{Context, Result};
use kemtls::blocking::Transport;

use super::flags::Flags;

pub(super) struct Socket {
    stream: BufReader<TcpStream>,
    /// The most bytes that one call moves.
    step: usize,
    /// While set, how many more bytes can be written before something has been read.
    room: Cell<Option<usize>>,
}

impl Socket {
    pub(super) fn connect(flags: &Flags) -> Result<Self> {
        let loopback: IpAddr = if flags.has("-ipv6") {
            Ipv6Addr::LOCALHOST.into()
        } else {
            Ipv4Addr::LOCALHOST.into()
        };
        let port: u16 = flags.number("-port")?.context("-port is missing")?;
        let id: u64 = flags.number("-shim-id")?.context("-shim-id is missing")?;
        let mut stream = TcpStream::connect((loopback, port))?;
        stream.set_nodelay(true)?;
        stream.write_all(&id.to_le_bytes())?;
        let step = if flags.has("-async") { 1 } else { usize::MAX };
        Ok(Self { stream: BufReader::new(stream), step, room: Cell::new(None) })
    }

    /// Makes the next record stick after its first byte.
    pub(super) fn stall_writes(&self) {
        self.room.set(Some(1));
    }

    pub(super) fn linger(&self) -> io::Result<Linger> {
        self.stream.get_ref().try_clone().map(Linger)
    }
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.room.set(None);
        let len = buffer.len().min(self.step);
        self.stream.read(&mut buffer[..len])
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let room = self.room.get();
        if room == Some(0) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let len = bytes.len().min(self.step).min(room.unwrap_or(usize::MAX));
        self.room.set(room.map(|room| room - len));
        self.stream.get_mut().write(&bytes[..len])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Transport for Socket {}

/// Keeps a socket open until the runner closes its end. Closing one with unread bytes would reset
/// it, and the runner might never read our alert.
pub(super) struct Linger(TcpStream);

impl Drop for Linger {
    fn drop(&mut self) {
        let _ = self.0.shutdown(Shutdown::Write);
        let _ = self.0.set_read_timeout(Some(Duration::from_secs(5)));
        let _ = io::copy(&mut self.0, &mut io::sink());
    }
}
