//! Runs the handshakes of `demo`, and counts their bytes, their time and their round trips.

use std::{
    io::{self, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
    time::Duration,
};

use kemtls::{Connection, Error, HandshakeStats, Negotiated, ServerName, blocking::Stream};

use super::modes::Mode;
use crate::failure::Failure;

/// The connections of each mode that count. One before them warms it up and fills its cache.
pub(super) const RUNS: usize = 15;

pub(super) struct Measured {
    pub(super) label: &'static str,
    pub(super) negotiated: Negotiated,
    /// Its times are medians.
    pub(super) stats: HandshakeStats,
    /// Until the client has verified the server's Finished, for which it waits by default.
    pub(super) round_trips: usize,
    /// Until a client that does not wait for that may send data.
    pub(super) round_trips_if_early: usize,
}

type Sample = (Negotiated, HandshakeStats);

impl Measured {
    pub(super) fn bytes(&self) -> usize {
        self.stats.bytes_sent + self.stats.bytes_received
    }

    pub(super) fn milliseconds(&self) -> f64 {
        super::milliseconds(self.stats.time_to_authenticated)
    }
}

pub(super) fn all(modes: &[Mode]) -> Result<Vec<Measured>, Failure> {
    let listener = TcpListener::bind("127.0.0.1:0")
        .map_err(|error| Failure::new(format_args!("cannot listen on loopback: {error}")))?;
    let failed = |mode: &Mode, error| Failure::new(format_args!("{}: {error}", mode.label));
    let mut samples = vec![Vec::new(); modes.len()];
    // The modes take turns, so that a busy moment falls on all of them.
    for run in 0..=RUNS {
        for (mode, samples) in modes.iter().zip(&mut samples) {
            let sample = echo_once(&listener, mode).map_err(|error| failed(mode, error))?;
            samples.extend((run > 0).then_some(sample));
        }
    }
    let rows = modes.iter().zip(samples).filter_map(|(mode, samples)| {
        let (negotiated, mut stats) = samples.last()?.clone();
        stats.time_to_send = median(&samples, |stats| stats.time_to_send);
        stats.time_to_authenticated = median(&samples, |stats| stats.time_to_authenticated);
        let counted = count_round_trips(mode).map_err(|error| failed(mode, error));
        Some(counted.map(|(round_trips, round_trips_if_early)| Measured {
            label: mode.label,
            negotiated,
            stats,
            round_trips,
            round_trips_if_early,
        }))
    });
    rows.collect()
}

/// Makes one connection, which must carry a message there and back.
fn echo_once(listener: &TcpListener, mode: &Mode) -> Result<Sample, Error> {
    const MESSAGE: &[u8] = b"hello";
    let client_socket = TcpStream::connect(listener.local_addr()?)?;
    // Something else on this machine may have found the port.
    let server_socket = loop {
        let (socket, from) = listener.accept()?;
        if from == client_socket.local_addr()? {
            break socket;
        }
    };
    client_socket.set_nodelay(true).and(server_socket.set_nodelay(true))?;
    thread::scope(|scope| {
        // Should the server fail, the client is told why.
        scope.spawn(|| -> io::Result<()> {
            let (mut stream, mut message) =
                (Stream::accept(&mode.server, server_socket)?, Vec::new());
            stream.read_to_end(&mut message)?;
            stream.write_all(&message).and_then(|()| stream.close())
        });
        // Only a client that could dial again names a kept certificate. None needs to here.
        let mut unused = Some(client_socket);
        let dial = || unused.take().ok_or_else(|| io::Error::other("the handshake failed"));
        let mut stream =
            Stream::connect_with(&mode.client, &ServerName::parse("localhost")?, dial)?;
        let mut echoed = Vec::new();
        stream.write_all(MESSAGE).and_then(|()| stream.close())?;
        stream.read_to_end(&mut echoed)?;
        if echoed != MESSAGE {
            return Err(io::Error::other("the echo differs from the message").into());
        }
        Ok((stream.negotiated().clone(), stream.connection().stats()))
    })
}

/// Runs one more handshake in memory, a flight at a time. Gives the round trips until the server's
/// Finished is verified, and those until the client may send.
fn count_round_trips(mode: &Mode) -> Result<(usize, usize), Error> {
    let mut client = Connection::client(&mode.client, &ServerName::parse("localhost")?)?;
    let mut server = Connection::server(&mode.server);
    let (mut round_trips, mut before_sending) = (0, 0);
    while !client.is_established() {
        round_trips += 1;
        before_sending += usize::from(!client.may_send());
        send_flight(&mut client, &mut server)?;
        send_flight(&mut server, &mut client)?;
    }
    Ok((round_trips, before_sending))
}

fn send_flight(from: &mut Connection, to: &mut Connection) -> Result<(), Error> {
    if from.outgoing().is_empty() {
        return Err(io::Error::other("the handshake stands still").into());
    }
    to.receive(from.outgoing())?;
    from.sent(from.outgoing().len());
    Ok(())
}

fn median(samples: &[Sample], time: fn(&HandshakeStats) -> Option<Duration>) -> Option<Duration> {
    let mut times: Vec<_> = samples.iter().filter_map(|(_, stats)| time(stats)).collect();
    times.sort_unstable();
    times.get(times.len() / 2).copied()
}
