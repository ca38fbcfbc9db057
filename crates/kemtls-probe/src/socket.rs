//! One attempt's connection, under one deadline.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{SocketAddr, TcpStream},
    time::{Duration, Instant},
};

use crate::Outcome;

pub(crate) struct Socket {
    stream: TcpStream,
    started: Instant,
    limit: Duration,
}

impl Socket {
    pub(crate) fn connect(address: SocketAddr, limit: Duration) -> io::Result<Self> {
        let stream = TcpStream::connect_timeout(&address, limit)?;
        stream.set_nodelay(true)?;
        Ok(Self { stream, started: Instant::now(), limit })
    }

    /// A server that refuses may leave before it has read all, so only a read tells the outcome.
    pub(crate) fn send(&mut self, mut bytes: &[u8]) {
        while let (Some(left), false) = (self.time_left(), bytes.is_empty()) {
            let timed = self.stream.set_write_timeout(Some(left));
            match timed.and_then(|()| self.stream.write(bytes)) {
                Ok(len @ 1..) => bytes = bytes.get(len..).unwrap_or_default(),
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => return,
            }
        }
    }

    /// Reads until `bytes` has at least `len`.
    pub(crate) fn fill(&mut self, bytes: &mut Vec<u8>, len: usize) -> Result<(), Outcome> {
        let mut room = [0; 16 * 1024];
        while bytes.len() < len {
            let Some(left) = self.time_left() else {
                return Err(Outcome::NoAnswer(format!("timed out after {:?}", self.limit)));
            };
            let timed = self.stream.set_read_timeout(Some(left));
            match timed.and_then(|()| self.stream.read(&mut room)) {
                Ok(0) => return Err(Outcome::Refused("the server hung up".into())),
                Ok(read) => bytes.extend(room.iter().take(read)),
                Err(error) => match error.kind() {
                    ErrorKind::Interrupted | ErrorKind::WouldBlock | ErrorKind::TimedOut => {}
                    _ => return Err(Outcome::Refused(error.to_string())),
                },
            }
        }
        Ok(())
    }

    fn time_left(&self) -> Option<Duration> {
        Some(self.limit.saturating_sub(self.started.elapsed())).filter(|left| !left.is_zero())
    }
}
