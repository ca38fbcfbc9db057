//! What reaches the other end, and by which handshake.

use std::{
    io::{Read, Write},
    net::Shutdown,
    os::unix::net::{UnixListener, UnixStream},
    thread,
};

use kemtls::{Connection, blocking::Stream};
use serde_json::json;

use super::kit::*;
use crate::kit::{Desk, Process, files, has, with_time_enough};

#[test]
fn megabytes_cross_a_tunnel_and_a_server_both_ways_at_once() {
    let (desk, backend) = (Desk::new(), Backend::new());
    let server = desk.forward(backend.address(), "");
    let mut tunnel = desk.tunnel(server.port, "");
    let data: Vec<u8> =
        (0..24_000_000_u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    let ends = [tunnel.dial(), backend.accept()];
    thread::scope(|scope| {
        for (mut end, data) in ends.iter().zip([&data, &data]) {
            scope.spawn(move || end.write_all(data).and(end.shutdown(Shutdown::Write)).unwrap());
        }
        // One end is not read meanwhile, so every buffer on the way to it fills.
        ends.iter().for_each(|mut end| assert!(read_all(&mut end).unwrap() == data));
    });
    tunnel.logs("24000000 bytes in, 24000000 out");
}

#[test]
fn a_tunnel_uses_pdk_from_its_second_connection_and_learns_a_new_key() {
    let desk = Desk::new();
    let mut server = desk.forward(Backend::named("db"), "--no-watch");
    let mut tunnel = desk.tunnel(server.port, "--log-format json --report report.json");
    let mut next_is = |protocol, declined| {
        assert_eq!(tunnel.ask_plainly().unwrap(), "db");
        let fields = json!({ "protocol": protocol, "stored_key_declined": declined });
        has(&tunnel.logs_connection(), fields);
        has(&desk.read("report.json").parse().unwrap(), json!({ "protocol": protocol }));
    };
    next_is("kemtls", false);
    next_is("kemtls-pdk", false);
    desk.issue("kem", "ca --force");
    server.reload();
    next_is("kemtls", true);
    next_is("kemtls-pdk", false);
}

#[test]
fn every_hop_can_be_a_unix_socket_and_a_killed_process_leaves_none_in_the_way() {
    let desk = Desk::new();
    let backend = UnixListener::bind(desk.path("backend")).unwrap();
    let start = |line: &str| {
        let mut process = Process::start(&mut desk.command(line));
        process.says("listening on unix:");
        process
    };
    let serve = format!("serve --listen unix:tls --forward ./backend {}", files("kem"));
    start(&serve).kill();
    let _server = start(&serve);
    let _tunnel =
        start(&format!("tunnel --listen unix:plain --to unix:tls --name localhost {TRUST}"));

    let mut client = UnixStream::connect(desk.path("plain")).unwrap();
    client.write_all(b"question").and(client.shutdown(Shutdown::Write)).unwrap();
    let mut service = backend.accept().unwrap().0;
    assert_eq!(read_all(&mut service).unwrap(), b"question");
    service.write_all(b"answer").and(service.shutdown(Shutdown::Write)).unwrap();
    assert_eq!(read_all(&mut client).unwrap(), b"answer");

    desk.run(&serve, b"").failed(1, "cannot listen on unix:tls");
    desk.run(&serve.replace("unix:tls", "unix:kem.pem"), b"").failed(1, "cannot listen on");
    assert!(desk.read("kem.pem").contains("CERTIFICATE"));
}

#[test]
fn the_backend_is_dialled_only_for_a_client_that_has_proved_itself() {
    let (desk, backend) = (Desk::new(), Backend::new());
    let mut server = desk.forward(backend.address(), "--client-ca ca/root.pem");
    desk.issue("client", "ca --usage client");
    let key = desk.identity("kem").public_key().clone();
    let config = desk.client().identity(desk.identity("client")).pin(key).build().unwrap();

    // All that a replay of a recorded PDK flight can do.
    let hello = Connection::client(&config, &"localhost".parse().unwrap()).unwrap();
    let mut socket = server.dial();
    socket.write_all(hello.outgoing()).and_then(|()| socket.read_exact(&mut [0])).unwrap();
    drop(socket);
    server.logs("error: ");
    fails(server.ask(&desk.client().build().unwrap(), "localhost"), "certificate_required");
    assert!(backend.waiting().is_none());

    passes(&mut server.open(&config, "localhost").unwrap(), &mut backend.accept());
}

#[test]
fn a_tunnel_sends_nothing_before_the_servers_finished_unless_told_to() {
    let sent_within = |seconds, option| {
        let desk = Desk::new();
        let (port, server) = desk.scripted_server("kem", |config, mut socket| {
            let (mut connection, mut bytes) = (Connection::server(config), [0; 4096]);
            let mut data = Vec::<u8>::new();
            while let Ok(len @ 1..) = socket.read(&mut bytes) {
                let _ = connection.receive(&bytes[..len]);
                let len = connection.read(&mut bytes).unwrap_or(0);
                data.extend(&bytes[..len]);
                if !connection.is_established() {
                    socket.write_all(connection.outgoing()).ok()?;
                    connection.sent(usize::MAX);
                }
            }
            connection.is_established().then_some(data)
        });
        let mut tunnel = desk.tunnel(port, &format!("--handshake-timeout {seconds}s {option}"));
        let mut client = tunnel.dial();
        is_reset(client.write_all(b"ping").and_then(|()| read_all(&mut client)));
        tunnel.logs("error: the handshake timed out");
        server.join().unwrap()
    };
    assert_eq!(with_time_enough(|seconds| sent_within(seconds, "")), b"");
    assert_eq!(with_time_enough(|seconds| sent_within(seconds, "--early")), b"ping");
}

#[test]
fn the_proxy_protocol_tells_the_backend_who_came() {
    let (desk, backend) = (Desk::new(), Backend::new());
    let server = desk.forward(backend.address(), "--proxy-protocol v1");
    let mut stream = server.open(&desk.client().build().unwrap(), "localhost").unwrap();
    stream.write_all(b"data").and_then(|()| stream.close()).unwrap();
    let port = stream.transport().local_addr().unwrap().port();
    let expected = format!("PROXY TCP4 127.0.0.1 127.0.0.1 {port} {}\r\ndata", server.port);
    assert_eq!(read_all(&mut backend.accept()).unwrap(), expected.as_bytes());
}

#[test]
fn a_header_is_believed_from_a_balancer_alone_and_passed_on_with_the_clients_name() {
    let (desk, backend) = (Desk::new(), Backend::new());
    desk.issue_for("client", "ca --usage client --name app");
    let config = desk.client().identity(desk.identity("client")).alpn(["h2"]);
    let config = config.cipher_suites(["TLS_AES_128_GCM_SHA256"]).build().unwrap();
    let through = |server: &crate::kit::Server| {
        let mut socket = server.dial();
        socket.write_all(b"PROXY TCP4 192.0.2.1 192.0.2.2 258 443\r\n").unwrap();
        Stream::client(&config, &"localhost".parse().unwrap(), socket)?
            .close()
            .map_err(kemtls::Error::from)
    };
    let options = "--client-ca ca/root.pem --alpn h2 --proxy-protocol v2 --accept-proxy-protocol";

    let mut server = desk.forward(backend.address(), &format!("{options} 192.0.2.0/24,unix"));
    assert!(through(&server).is_err());
    assert!(server.logs("(set by --accept-proxy-protocol)").starts_with("127.0.0.1:"));

    let mut server = desk.forward(backend.address(), &format!("{options} 127.0.0.0/8"));
    assert!(server.ask(&config, "localhost").is_err());
    server.logs("a PROXY protocol header is due");
    through(&server).unwrap();
    let expected: [&[u8]; 4] = [
        b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x4e\xc0\0\x02\x01\xc0\0\x02\x02\x01\x02\x01\xbb",
        b"\x01\0\x02h2\x02\0\x09localhost",
        b"\x20\0\x2e\x07\0\0\0\0\x21\0\x07TLSv1.3\x22\0\x03app",
        b"\x23\0\x16TLS_AES_128_GCM_SHA256",
    ];
    assert_eq!(read_all(&mut backend.accept()).unwrap(), expected.concat());
    server.logs("192.0.2.1:258: kemtls");
}
