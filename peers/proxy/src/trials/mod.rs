mod examples;
mod haproxy;
mod packaging;
mod programs;
mod scale;

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpStream},
};

use anyhow::Result;
use kemtls_proxy_trials::{Daemon, Stage, dial};

/// Each gives a line about what it found.
type Trial = fn(&Stage) -> Result<String>;

pub const ALL: [(&str, Trial); 9] = [
    ("web", programs::web),
    ("postgres", programs::postgres),
    ("grpc", examples::grpc),
    ("header", haproxy::header),
    ("replicas", haproxy::replicas),
    ("gigabyte", scale::gigabyte),
    ("idle", scale::idle),
    ("stalls", scale::stalls),
    ("packaging", packaging::packaging),
];

/// A tunnel and a server in front of a backend, with a certificate on each side.
struct Pair {
    tunnel: Daemon,
    server: Daemon,
    /// The tunnel's.
    port: u16,
}

impl Pair {
    fn new(stage: &Stage, backend: &str) -> Result<Self> {
        stage.kemtls("ca issue ca --name app --usage client --out app")?;
        let (server, port) = stage.proxy(&format!(
            "serve --cert kem.pem --key kem.key --client-ca ca/root.pem --allow app \
             --forward {backend} --log-format json"
        ))?;
        let (tunnel, port) = stage.proxy(&format!(
            "tunnel --to 127.0.0.1:{port} --ca ca/root.pem --cert app.pem --key app.key"
        ))?;
        Ok(Self { tunnel, server, port })
    }
}

fn echo(socket: TcpStream) -> io::Result<()> {
    io::copy(&mut &socket, &mut &socket).map(drop)
}

/// Sends a question, ends that direction, and reads the answer to its clean end.
fn ask(port: u16, question: &[u8]) -> io::Result<Vec<u8>> {
    let (mut socket, mut answer) = (dial(port)?, Vec::new());
    socket.write_all(question)?;
    socket.shutdown(Shutdown::Write)?;
    socket.read_to_end(&mut answer).map(|_| answer)
}
