//! Against OpenSSL and s2n-tls, in both roles. `cargo xtask archive` provides them, and runs these.

use std::{
    env, fs,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    os::{fd::OwnedFd, unix::net::UnixStream},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use kemtls::{ClientConfig, ServerConfig, ServerName, blocking::Stream};
use kemtls_archive::tls12::{Connection, Suite};
use tempfile::TempDir;

use crate::{TABLE, tls12::PARTIES};

const NAME: &str = "lab.test";
const PATIENCE: Duration = Duration::from_secs(120);

/// Another stack's process, in a folder with the files of both roles.
struct Peer {
    child: Child,
    _folder: TempDir,
}

impl Peer {
    fn start(variable: &str, arguments: &str, stdin: Stdio) -> Self {
        let (folder, (ca, identity)) = (TempDir::new().unwrap(), &*PARTIES);
        fs::write(folder.path().join("root.pem"), ca.root().to_pem()).unwrap();
        fs::write(folder.path().join("server.pem"), identity.chain().to_pem()).unwrap();
        fs::write(folder.path().join("server.key"), &*identity.key().to_pem()).unwrap();
        let mut command = Command::new(env::var_os(variable).expect(variable));
        command.args(arguments.split(' ')).current_dir(&folder).stdin(stdin).stdout(Stdio::piped());
        Self { child: command.spawn().unwrap(), _folder: folder }
    }

    fn openssl(arguments: &str) -> Self {
        Self::start("KEMTLS_TEST_OPENSSL", arguments, Stdio::piped())
    }

    /// It speaks TLS on its standard input, and sends a line back.
    fn s2n(role: &str, policy: &str) -> (Self, UnixStream) {
        let (ours, theirs) = UnixStream::pair().unwrap();
        ours.set_read_timeout(Some(PATIENCE)).unwrap();
        let arguments = format!("{role} {policy} {NAME}");
        (Self::start("KEMTLS_TEST_S2N", &arguments, OwnedFd::from(theirs).into()), ours)
    }

    /// The rest of the next line of its output that starts so.
    fn says(&mut self, start: &str) -> String {
        let lines = BufReader::new(self.child.stdout.as_mut().unwrap()).lines();
        let rest = |line: String| Some(line.strip_prefix(start)?.into());
        lines.map(Result::unwrap).find_map(rest).expect(start)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn client(suite: Suite) -> Connection {
    Connection::client(suite, &PARTIES.0.trust_store(), &ServerName::parse(NAME).unwrap()).unwrap()
}

/// Makes the handshake, sends a line, and gives the line that comes back.
fn converse(mut tls: Connection, mut socket: impl Read + Write) -> String {
    let (mut answer, mut greeted, mut room) = (Vec::new(), false, [0; 4096]);
    loop {
        if tls.is_established() && !greeted {
            tls.write(b"hello\n").unwrap();
            greeted = true;
        }
        socket.write_all(&tls.take_outgoing()).unwrap();
        answer.extend(tls.take_data());
        if answer.ends_with(b"\n") {
            return String::from_utf8(answer).unwrap();
        }
        let len = socket.read(&mut room).unwrap();
        assert_ne!(len, 0, "the peer hung up");
        tls.receive(&room[..len]).unwrap();
    }
}

#[test]
#[ignore = "needs OpenSSL"]
fn the_classical_client_meets_openssl() {
    let mut peer = Peer::openssl(
        "s_server -accept 127.0.0.1:0 -cert server.pem -cert_chain server.pem -key server.key -rev",
    );
    let socket = TcpStream::connect(peer.says("ACCEPT ")).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(converse(client(Suite::Classical), &socket), "olleh\n");
}

#[test]
#[ignore = "needs OpenSSL"]
fn the_classical_server_meets_openssl() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut peer = Peer::openssl(&format!(
        "s_client -connect {} -CAfile root.pem -verify_hostname {NAME} -verify_return_error -quiet",
        listener.local_addr().unwrap()
    ));
    peer.child.stdin.as_mut().unwrap().write_all(b"from OpenSSL\n").unwrap();
    listener.set_nonblocking(true).unwrap();
    let since = Instant::now();
    let socket = loop {
        if let Ok((socket, _)) = listener.accept() {
            break socket;
        }
        assert!(since.elapsed() < PATIENCE && peer.child.try_wait().unwrap().is_none());
        thread::sleep(Duration::from_millis(10));
    };
    socket.set_nonblocking(false).and(socket.set_read_timeout(Some(PATIENCE))).unwrap();
    let server = Connection::server(Suite::Classical, &PARTIES.1);
    assert_eq!(converse(server, &socket), "from OpenSSL\n");
    assert_eq!(peer.says("hel"), "lo");
}

#[test]
#[ignore = "needs s2n-tls"]
fn both_suites_meet_s2n_in_both_roles() {
    for suite in [Suite::Classical, Suite::Hybrid] {
        let server = Connection::server(suite, &PARTIES.1);
        for (ours, role) in [(client(suite), "server"), (server, "client")] {
            let (mut peer, socket) = Peer::s2n(role, "PQ-TLS-1-0-2021-05-24");
            assert_eq!(converse(ours, &socket), "hello\n", "{suite}, s2n as {role}");
            assert_eq!(peer.says("agreed "), format!("TLS12 {suite} none"));
        }
    }
}

#[test]
#[ignore = "needs s2n-tls"]
fn the_draft_groups_meet_s2n_in_both_roles() {
    let (ca, identity) = &*PARTIES;
    for (group, in_s2n) in [
        ("X25519Kyber768Draft00", "X25519Kyber768Draft00"),
        ("P256Kyber768Draft00", "SecP256r1Kyber768Draft00"),
    ] {
        for role in ["server", "client"] {
            let (mut peer, socket) = Peer::s2n(role, "PQ-TLS-1-2-2023-10-09");
            let stream = if role == "server" {
                let config = ClientConfig::builder().algorithms(TABLE.clone()).groups([group]);
                let config = config.trust(ca.trust_store()).build().unwrap();
                Stream::client(&config, &ServerName::parse(NAME).unwrap(), socket)
            } else {
                let config = ServerConfig::builder().algorithms(TABLE.clone()).groups([group]);
                Stream::accept(&config.identity(identity.clone()).build().unwrap(), socket)
            };
            let mut stream =
                stream.unwrap_or_else(|error| panic!("{group}, s2n as {role}: {error}"));
            let mut echo = [0; 6];
            stream.write_all(b"hello\n").and_then(|()| stream.read_exact(&mut echo)).unwrap();
            assert_eq!((&echo, stream.negotiated().group.info.name), (b"hello\n", group));
            let agreed = peer.says("agreed TLS13 ");
            assert!(agreed.ends_with(in_s2n), "{agreed}");
        }
    }
}
