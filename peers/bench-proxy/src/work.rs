//! What the clients ask of a proxy, and the backend that answers.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    thread,
};

use anyhow::{Result, ensure};

use crate::contestants::Contestant;

const PIECE: usize = 256 * 1024;

#[derive(Clone, Copy, Debug)]
pub enum Work {
    Connections,
    Download,
    Upload,
}

impl Work {
    pub fn unit(self) -> &'static str {
        match self {
            Self::Connections => "connections per CPU second",
            Self::Download | Self::Upload => "MB per CPU second",
        }
    }

    /// Gives how many connections or megabytes that was.
    pub fn run(self, proxy: &Contestant) -> Result<f64> {
        let (clients, each, up, down) = match self {
            Self::Connections => (8, 40, 100, 1000),
            Self::Download => (2, 1, 0, 64_000_000),
            Self::Upload => (2, 1, 64_000_000, 1),
        };
        let client = || (0..each).try_for_each(|_| exchange(proxy, up, down));
        thread::scope(|scope| {
            let threads: Vec<_> = (0..clients).map(|_| scope.spawn(client)).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
        let worth =
            if matches!(self, Self::Connections) { 1.0 } else { f64::from(up + down) / 1e6 };
        Ok(f64::from(clients * each) * worth)
    }
}

/// A request names its own length and the answer's. The backend closes first.
fn exchange(proxy: &Contestant, up: u32, down: u32) -> Result<()> {
    let mut stream = proxy.connect()?;
    send(&mut stream, [up, down].map(u32::to_be_bytes).as_flattened(), up)?;
    receive(&mut stream, down)?;
    ensure!(stream.read(&mut [0])? == 0, "the answer is too long");
    // A proxy need not stay for our close_notify once it has sent its own.
    Ok(stream.close()?)
}

pub fn serve(mut socket: TcpStream) -> io::Result<()> {
    let mut lengths = [[0; 4]; 2];
    socket.read_exact(lengths.as_flattened_mut())?;
    let [up, down] = lengths.map(u32::from_be_bytes);
    receive(&mut socket, up)?;
    send(&mut socket, &[], down)
}

fn send(to: &mut impl Write, head: &[u8], len: u32) -> io::Result<()> {
    let (len, first) = (len as usize, PIECE.min(len as usize));
    let piece = vec![7; first];
    to.write_all(&[head, &piece].concat())?;
    (first..len).step_by(PIECE).try_for_each(|at| to.write_all(&piece[..PIECE.min(len - at)]))
}

fn receive(from: &mut impl Read, len: u32) -> io::Result<()> {
    let (len, mut piece) = (len as usize, vec![0; PIECE.min(len as usize)]);
    (0..len).step_by(PIECE).try_for_each(|at| from.read_exact(&mut piece[..PIECE.min(len - at)]))
}
