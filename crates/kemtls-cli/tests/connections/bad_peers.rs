//! Peers that are not TLS 1.3, or whose text is meant for a log.

use std::io::{Read, Write};

use kemtls::{ClientConfig, Connection, ServerName, TrustStore};

use crate::kit::{Desk, HANG, Process, Server, closed_port, files};

const TRUST: &str = "--ca ca/root.pem";

/// The description of the alert with which the server answers.
fn alert_for(server: &Server, bytes: &[u8]) -> u8 {
    let (mut socket, mut record) = (server.dial(), [0; 7]);
    socket.write_all(bytes).and_then(|()| socket.read_exact(&mut record)).unwrap();
    assert_eq!(record[..6], [21, 3, 3, 0, 2, 2]);
    record[6]
}

#[test]
fn a_server_goes_on_serving_after_garbage_old_clients_and_among_silent_ones() {
    let desk = Desk::new();
    let mut server = desk.serve("kem", "");
    let _silent: Vec<_> = (0..50).map(|_| server.dial()).collect();

    assert_eq!(alert_for(&server, b"GET / HTTP/1.1\r\n\r\n"), 10);
    server.logs("error: the peer's bytes are not TLS records");
    assert_eq!(alert_for(&server, &[22, 3, 1, 0, 5, 1, 0, 0, 1, 3]), 50);
    server.logs("error: the peer sent a malformed");
    assert_eq!(alert_for(&server, &[22, 3, 1, 0, 4, 1, 0xFF, 0xFF, 0xFF]), 47);
    server.logs("(set by --max-message-size)");

    let head = [22, 3, 1, 0, 45, 1, 0, 0, 41, 3, 3];
    let tls_1_2_hello = [&head[..], &[9; 32], &[0, 0, 2, 0xC0, 0x2B, 1, 0]].concat();
    assert_eq!(alert_for(&server, &tls_1_2_hello), 70);
    server.logs("error: the peer has only TLS 1.2");

    server.dial().write_all(&[22]).unwrap();
    server.logs("error: the peer hung up");
    desk.echo(&server, TRUST);
}

#[test]
fn a_client_names_a_server_that_is_not_tls_or_not_there() {
    let desk = Desk::new();
    let (port, _server) = desk.scripted_server("kem", |_, mut socket| {
        socket.write_all(b"220 ready\r\n").map(|()| socket).unwrap()
    });
    let connect = |port, options| {
        Process::start(&mut desk.connect_command(port, &format!("{TRUST} {options}"))).feed(b"")
    };
    // Only a port that is closed is waited for.
    connect(port, "--wait 1h").failed(1, "not TLS records");
    let (port, _held) = closed_port();
    connect(port, "").failed(1, &format!("cannot connect to 127.0.0.1:{port}"));
    connect(port, "--wait 200ms").failed(1, "200ms (set by --wait)");
}

#[test]
fn a_client_waits_for_a_server_that_is_still_starting() {
    let (desk, (port, socket)) = (Desk::new(), closed_port());
    let mut command = desk.connect_command(port, &format!("{TRUST} --wait 1m"));
    // The warning comes just before the first attempt.
    let mut client = Process::start(command.env("SSLKEYLOGFILE", "secrets"));
    client.says("SSLKEYLOGFILE");
    std::thread::sleep(std::time::Duration::from_millis(200));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let config = kemtls::ServerConfig::builder().identity(desk.identity("kem")).build().unwrap();
    let _stream = runtime.block_on(async {
        let listener = socket.listen(1).unwrap();
        let (socket, _) = tokio::time::timeout(HANG, listener.accept()).await.unwrap().unwrap();
        kemtls::tokio::Stream::accept(&config, socket).await.unwrap()
    });
    client.says("connected to");
}

/// Of one length, so that either can stand in for the other in DER or in a hello.
const PLAIN: &[u8] = b"kemtls root";
const FORGED: &[u8] = b"\nforged\r\x1b[K";

fn replace(bytes: &[u8], from: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    while let Some(at) = bytes.windows(from.len()).position(|part| part == from) {
        bytes[at..at + FORGED.len()].copy_from_slice(FORGED);
    }
    bytes
}

/// Writes forged.pem and forged.key: a certificate whose issuer and name hold control characters.
pub(crate) fn forge_certificate(desk: &Desk) {
    desk.run("ca issue ca --name placeholder --usage both --out forged", b"").succeeded();
    let chain = desk.identity("forged").chain().clone();
    let chain: Vec<_> =
        chain.certificates().map(|der| replace(&replace(der, PLAIN), b"placeholder")).collect();
    let chain = kemtls::pki::Chain::from_der(&chain.iter().map(Vec::as_slice).collect::<Vec<_>>());
    desk.write("forged.pem", chain.to_pem());
}

#[track_caller]
fn is_harmless(log: &str) {
    let is_ours = |line: &str| line.starts_with("127.0.0.1:") || line.starts_with("error: ");
    assert!(log.lines().all(|line| is_ours(line) && !line.contains(char::is_control)), "{log:?}");
}

#[test]
fn a_clients_text_cannot_forge_a_line_of_the_servers_log() {
    let desk = Desk::new();
    forge_certificate(&desk);
    let mut server = desk.serve("kem", "--client-ca ca/root.pem --alpn echo");
    desk.connect(&server, &(files("forged") + TRUST)).failed(1, "the peer sent the alert");
    let refusal = server.logs("was refused");
    assert!(refusal.contains("forged"), "{refusal}");

    let config = ClientConfig::builder().trust(TrustStore::load(desk.path("ca/root.pem")).unwrap());
    let config = config.alpn([FORGED]).build().unwrap();
    let client = Connection::client(&config, &ServerName::parse("placeholder").unwrap()).unwrap();
    let mut log = refusal + "\n";
    for hello in [client.outgoing().to_vec(), replace(client.outgoing(), b"placeholder")] {
        alert_for(&server, &hello);
        log += &(server.logs("error: ") + "\n");
    }
    is_harmless(&(log + &server.process.kill().stderr));
}

#[test]
fn a_servers_text_cannot_forge_a_line_of_the_clients_output() {
    let desk = Desk::new();
    forge_certificate(&desk);
    let outcome = desk.connect(&desk.serve("forged", ""), TRUST);
    outcome.failed(1, "forged");
    is_harmless(&outcome.stderr);
}

#[test]
fn however_a_large_hello_dies_the_error_says_that_it_was_large() {
    let desk = Desk::new();
    // Closing with unread bytes resets the connection.
    let cases: [(usize, &[u8], bool); 5] = [
        (1, &[], true),
        (9000, &[], true),
        (9000, &[21, 3, 3, 0, 2, 2, 50], true),
        (9000, &[21, 3, 3, 0, 2, 2, 40], true),
        (9000, &[21, 3, 3, 0, 2, 2, 70], false),
    ];
    for (len, answer, is_suspect) in cases {
        for (group, is_large) in [("X25519MLKEM768", true), ("X25519", false)] {
            let (port, _server) = desk.scripted_server("kem", move |_, mut socket| {
                socket.read(&mut vec![0; len]).and_then(|_| socket.write_all(answer))
            });
            let outcome =
                desk.run(&format!("connect 127.0.0.1:{port} {TRUST} --groups {group}"), b"");
            let has_hint =
                ["large ClientHello", "kemtls probe"].map(|it| outcome.stderr.contains(it));
            assert_eq!(has_hint == [true; 2], is_large && is_suspect, "{}", outcome.stderr);
        }
    }
}
