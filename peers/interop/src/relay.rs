//! Loopback sockets with time limits, and a relay that records what two sides send each other.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{Ipv4Addr, Shutdown, TcpListener, TcpStream},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use crate::PATIENCE;

/// One TCP connection's bytes.
pub struct Recording {
    pub from_client: Vec<u8>,
    pub from_server: Vec<u8>,
}

pub struct Listener {
    socket: TcpListener,
    pub port: u16,
}

impl Listener {
    pub fn new() -> Result<Self> {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.set_nonblocking(true)?;
        Ok(Self { port: socket.local_addr()?.port(), socket })
    }

    pub fn accept(&self) -> Result<TcpStream> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.socket.accept() {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                accepted => return limited(accepted?.0),
            }
            ensure!(Instant::now() < deadline, "no client came");
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// Passes one connection to each of these ports in turn. What follows a client's first record
    /// is late by `lag`.
    pub fn relay(&self, ports: &[u16], lag: Duration) -> Result<Vec<Recording>> {
        let mut links = Vec::new();
        for &port in ports {
            let (client, server) = (self.accept()?, dial(port)?);
            links.push((pump(&client, &server, lag)?, pump(&server, &client, Duration::ZERO)?));
        }
        let recordings = links.into_iter().map(|(from_client, from_server)| Recording {
            from_client: from_client.join().unwrap(),
            from_server: from_server.join().unwrap(),
        });
        Ok(recordings.collect())
    }
}

pub fn dial(port: u16) -> Result<TcpStream> {
    limited(TcpStream::connect_timeout(&(Ipv4Addr::LOCALHOST, port).into(), PATIENCE)?)
}

fn limited(socket: TcpStream) -> Result<TcpStream> {
    socket.set_nonblocking(false)?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    socket.set_write_timeout(Some(PATIENCE))?;
    Ok(socket)
}

fn pump(from: &TcpStream, to: &TcpStream, lag: Duration) -> Result<thread::JoinHandle<Vec<u8>>> {
    let (mut from, mut to) = (from.try_clone()?, to.try_clone()?);
    Ok(thread::spawn(move || {
        let (mut recorded, mut buffer) = (Vec::new(), vec![0; 1 << 16]);
        if !lag.is_zero() && read_record(&mut from, &mut recorded).is_ok() {
            let _ = to.write_all(&recorded);
            thread::sleep(lag);
        }
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            recorded.extend(&buffer[..len]);
            // A side that has sent its alert and left must not stop the recording of the other.
            let _ = to.write_all(&buffer[..len]);
        }
        let _ = to.shutdown(Shutdown::Write);
        recorded
    }))
}

fn read_record(from: &mut TcpStream, record: &mut Vec<u8>) -> io::Result<()> {
    record.resize(5, 0);
    from.read_exact(record)?;
    record.resize(5 + usize::from(u16::from_be_bytes([record[3], record[4]])), 0);
    from.read_exact(&mut record[5..])
}
