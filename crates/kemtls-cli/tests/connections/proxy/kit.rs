//! Backends, library clients, and the proxies between them.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    process::Command,
    thread,
    time::{Duration, Instant},
};

use kemtls::{Builder, ClientConfig, Error, Negotiated, TrustStore, blocking::Stream};
use serde_json::Value;

use crate::kit::{Desk, HANG, Server, files};

pub(super) const TRUST: &str = "--ca ca/root.pem";

/// A service whose connections the test plays itself.
pub(super) struct Backend(pub(super) TcpListener);

impl Backend {
    pub(super) fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").unwrap())
    }

    /// Reads each connection to its end, and then answers with `name`.
    pub(super) fn named(name: &'static str) -> SocketAddr {
        let backend = Self::new();
        let address = backend.address();
        thread::spawn(move || {
            for mut socket in backend.0.incoming().flatten() {
                let _ = read_all(&mut socket).and_then(|_| socket.write_all(name.as_bytes()));
            }
        });
        address
    }

    pub(super) fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    pub(super) fn accept(&self) -> TcpStream {
        let socket = eventually(|| self.waiting());
        socket.set_nonblocking(false).and(socket.set_read_timeout(Some(HANG))).unwrap();
        socket
    }

    pub(super) fn waiting(&self) -> Option<TcpStream> {
        self.0.set_nonblocking(true).unwrap();
        self.0.accept().ok().map(|(socket, _)| socket)
    }
}

impl Desk {
    /// With kem.pem.
    pub(super) fn forward(&self, backend: SocketAddr, options: &str) -> Server {
        self.proxy(&format!("serve {} --forward {backend} {options}", files("kem")))
    }

    pub(super) fn tunnel(&self, port: u16, options: &str) -> Server {
        self.proxy(&format!("tunnel --to 127.0.0.1:{port} {TRUST} {options}"))
    }

    pub(super) fn proxy(&self, line: &str) -> Server {
        Server::start(&mut self.command(&format!("{line} --listen 127.0.0.1:0")))
    }

    /// Writes proxy.toml: a listener with kem.pem, and then `rest`.
    pub(super) fn configure(&self, rest: &str) {
        let head = "listen = '127.0.0.1:0'\ncert = 'kem.pem'\nkey = 'kem.key'";
        self.write("proxy.toml", format!("version = 1\n[[serve]]\n{head}\n{rest}"));
    }

    pub(super) fn serve_file(&self) -> Server {
        Server::start(&mut self.command("serve --config proxy.toml"))
    }

    pub(super) fn issue_for(&self, out: &str, options: &str) {
        self.run(&format!("ca issue {options} --out {out} --force"), b"").succeeded();
    }

    /// It resumes sessions, and keeps no key unless told to.
    pub(super) fn client(&self) -> Builder<ClientConfig> {
        let roots = TrustStore::load(self.path("ca/root.pem")).unwrap();
        ClientConfig::builder().trust(roots).handshake_timeout(HANG)
    }
}

impl Server {
    pub(super) fn signal(&self, name: &str) {
        assert!(signal(self.process.child.id(), name));
    }

    pub(super) fn reload(&mut self) {
        self.signal("HUP");
        self.logs("reloaded");
    }

    pub(super) fn open(&self, config: &ClientConfig, name: &str) -> Result<Stream, Error> {
        let mut stream = Stream::client(config, &name.parse().unwrap(), self.dial())?;
        stream.wait_until_established().map(|()| stream)
    }

    /// Sends nothing, and reads the answer.
    pub(super) fn ask(
        &self,
        config: &ClientConfig,
        name: &str,
    ) -> Result<(String, Negotiated), Error> {
        let mut stream = self.open(config, name)?;
        stream.close()?;
        Ok((String::from_utf8(read_all(&mut stream)?).unwrap(), stream.negotiated().clone()))
    }

    /// The same for a tunnel.
    pub(super) fn ask_plainly(&self) -> io::Result<String> {
        // A reset can come so soon that connecting reports it.
        let mut socket = self.try_dial()?;
        // If the reset has come already, the read reports it.
        let _ = socket.shutdown(Shutdown::Write);
        read_all(&mut socket).map(|answer| String::from_utf8(answer).unwrap())
    }

    /// The next connection's line of a JSON log.
    pub(super) fn logs_connection(&mut self) -> Value {
        self.logs(r#""event":"connection""#).parse().unwrap()
    }

    pub(super) fn monitor(&mut self) -> Monitor {
        Monitor(crate::kit::port_in(&self.logs("metrics and health on")))
    }
}

pub(super) struct Monitor(pub(super) u16);

impl Monitor {
    /// The status and the body.
    pub(super) fn get(&self, path: &str) -> (u16, String) {
        let mut socket = TcpStream::connect(("127.0.0.1", self.0)).unwrap();
        socket.write_all(format!("GET {path} HTTP/1.1\r\nHost: x\r\n\r\n").as_bytes()).unwrap();
        let response = String::from_utf8(read_all(&mut socket).unwrap()).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.into())
    }

    /// The sum of the samples whose lines have all these parts.
    pub(super) fn metric(&self, parts: &[&str]) -> u64 {
        let page = self.get("/metrics").1;
        let samples = page.lines().filter(|line| !line.starts_with('#'));
        let chosen = samples.filter(|line| parts.iter().all(|part| line.contains(part)));
        chosen.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
    }
}

/// Tells whether the process was there.
pub(super) fn signal(process: u32, name: &str) -> bool {
    let line = format!("kill -{name} {process}");
    Command::new("sh").args(["-c", &line]).status().unwrap().success()
}

pub(super) fn read_all(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    from.read_to_end(&mut bytes).map(|_| bytes)
}

/// A byte goes from one to the other.
#[track_caller]
pub(super) fn passes(from: &mut impl Write, to: &mut impl Read) {
    let mut byte = [0];
    from.write_all(b"!").and_then(|()| to.read_exact(&mut byte)).unwrap();
    assert_eq!(&byte, b"!");
}

#[track_caller]
pub(super) fn echoes(stream: &mut (impl Read + Write)) {
    let mut byte = [0];
    stream.write_all(b"!").and_then(|()| stream.read_exact(&mut byte)).unwrap();
    assert_eq!(&byte, b"!");
}

#[track_caller]
pub(super) fn is_reset<T: std::fmt::Debug>(outcome: io::Result<T>) {
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::ConnectionReset);
}

#[track_caller]
pub(super) fn fails<T: std::fmt::Debug>(outcome: Result<T, impl Into<Error>>, words: &str) {
    let error = outcome.map_err(Into::into).unwrap_err().to_string();
    assert!(error.contains(words), "{error}");
}

#[track_caller]
pub(super) fn eventually<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(start.elapsed() < HANG, "it never happened");
        thread::sleep(Duration::from_millis(5));
    }
}
