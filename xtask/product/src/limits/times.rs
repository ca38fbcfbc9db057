//! The timeouts of a handshake, and of an idle connection after a half-close.
//!
//! A busy machine can make a limit come late but never early, so only an early one is a failure.

use std::{
    io::{Read, Write},
    net::TcpListener,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};

use super::{
    desk::{Desk, Server},
    messages::{LONG_TIMEOUT, OWN},
};

/// How long the backend takes to answer. Other proxies end a half-closed connection sooner.
const SLOW_ANSWER: Duration = Duration::from_secs(70);

/// A client's thread. It returns how long the client was connected, and what it received.
type Client = JoinHandle<(Duration, Vec<u8>)>;

/// Peers that wait for a server's default limits to pass.
pub(super) struct Defaults(Peers, Instant);

impl Defaults {
    pub(super) fn start(desk: &Desk) -> Result<Self> {
        Peers::start(desk, ["", ""]).map(|peers| Self(peers, Instant::now()))
    }

    pub(super) fn finish(self) -> Result<()> {
        let Self(Peers { mut servers, clients: [silent, slow, half_closed], backend }, start) =
            self;
        handshakes_end(&mut servers[0], [silent, slow], Duration::from_secs(10))?;
        thread::sleep(SLOW_ANSWER.saturating_sub(start.elapsed()));
        backend.accept()?.0.write_all(b"late")?;
        let (waited, answer) = half_closed.join().unwrap();
        println!("  serve, half closed: answered after {waited:.2?}, where there is no limit");
        ensure!(answer == b"late", "the answer was lost");
        Ok(())
    }
}

pub(super) fn set(desk: &Desk) -> Result<()> {
    let (limit, flags) =
        (Duration::from_secs(1), ["--handshake-timeout 1s", "--half-close-timeout 1s"]);
    let peers = Peers::start(desk, flags)?;
    let slow_server = desk.serve(&forward(&peers.backend, LONG_TIMEOUT)?)?;
    for (address, options, setting) in [
        (peers.backend.local_addr()?.to_string(), "", flags[0]),
        (slow_server.address.clone(), LONG_TIMEOUT, flags[1]),
    ] {
        let (start, name) = (Instant::now(), setting.trim_end_matches(" 1s"));
        let line = format!("connect {address} --ca ca/root.pem {options} {setting}");
        desk.refuses(&line, &[&format!("1s (set by {name})")])?;
        report(&format!("connect {setting}"), start.elapsed(), limit)?;
    }
    let Peers { mut servers, clients: [silent, slow, half_closed], backend: _backend } = peers;
    handshakes_end(&mut servers[0], [silent, slow], limit)?;
    servers[1].logs(&format!("{limit:?} (set by --half-close-timeout)"), 1)?;
    report("serve, half closed", half_closed.join().unwrap().0, limit)
}

struct Peers {
    /// A backend that never calls `accept`, and so stays silent.
    backend: TcpListener,
    /// A server for each timeout, so that a slow machine cannot trip the wrong one.
    servers: [Server; 2],
    /// A silent client, one that sends its hello slowly, and one that has half-closed.
    clients: [Client; 3],
}

impl Peers {
    fn start(desk: &Desk, [handshake, half_close]: [&str; 2]) -> Result<Self> {
        let backend = TcpListener::bind("127.0.0.1:0")?;
        let servers = [
            desk.serve(&forward(&backend, handshake)?)?,
            desk.serve(&forward(&backend, &format!("{half_close} {LONG_TIMEOUT}"))?)?,
        ];
        let until_cut = |start: Instant, mut peer: Box<dyn Read + Send>| {
            thread::spawn(move || {
                let mut received = Vec::new();
                let _ = peer.read_to_end(&mut received);
                (start.elapsed(), received)
            })
        };
        let start = Instant::now();
        let (silent, slow) = (servers[0].dial()?, servers[0].dial()?);
        let mut writer = slow.try_clone()?;
        // A ClientHello of 16,000 bytes, which at this pace takes longer than any wait here.
        let hello = [&[22, 3, 3, 0x3e, 0x84, 1, 0, 0x3e, 0x80][..], &[0; 16_000]].concat();
        thread::spawn(move || {
            hello.into_iter().try_for_each(|byte| {
                thread::sleep(Duration::from_millis(100));
                writer.write_all(&[byte])
            })
        });
        let [silent, slow] = [silent, slow].map(|peer| until_cut(start, Box::new(peer)));

        let client = desk.client()?.half_close_timeout(Duration::from_secs(300)).build()?;
        let mut stream = servers[1].connect(&client)?;
        stream.wait_until_established()?;
        let start = Instant::now();
        stream.close()?;
        Ok(Self { backend, servers, clients: [silent, slow, until_cut(start, Box::new(stream))] })
    }
}

fn handshakes_end(server: &mut Server, clients: [Client; 2], limit: Duration) -> Result<()> {
    server.logs(&format!("{limit:?} (set by --handshake-timeout)"), 2)?;
    let [silent, slow] = clients.map(|client| client.join().unwrap().0);
    report("serve, with a silent peer", silent, limit)?;
    report("serve, with a peer that sends ten bytes a second", slow, limit)
}

fn forward(backend: &TcpListener, options: &str) -> Result<String> {
    Ok(format!("serve --threads 2 --no-watch {OWN} --forward {} {options}", backend.local_addr()?))
}

fn report(what: &str, waited: Duration, limit: Duration) -> Result<()> {
    println!("  {what}: cut after {waited:.2?}, where the limit is {limit:?}");
    ensure!(waited >= limit, "that is too early");
    Ok(())
}
