//! What `connect` carries, and how it ends.

use std::io::{Read, Write};

use kemtls::{Connection, blocking::Stream};

use crate::kit::{Desk, Process, Server, with_time_enough};

const TRUST: &str = "--ca ca/root.pem";

#[test]
fn megabytes_of_binary_data_come_back_intact_in_each_protocol() {
    let desk = Desk::new();
    desk.issue_classical();
    let data: Vec<u8> =
        (0..65_521_u32).map(|n| (n.wrapping_mul(2_654_435_761) >> 24) as u8).collect();
    let data = data.repeat(200);
    for (certificate, options) in
        [("kem", TRUST), ("kem", "--server-key kem.pem"), ("ecdsa", "--ca old/root.pem")]
    {
        let server = desk.serve(certificate, "");
        let outcome = Process::start(&mut desk.connect_command(server.port, options)).feed(&data);
        assert!(outcome.succeeded() == data);
    }
}

#[test]
fn empty_input_gives_empty_output_and_one_line_of_summary() {
    let desk = Desk::new();
    // Under the same name, or the port might be another test's on the name's first address.
    let mut server = Server::start(&mut desk.serve_command("localhost:0", "kem", ""));
    let outcome = desk.run(&format!("connect localhost:{} {TRUST}", server.port), b"");
    assert_eq!((outcome.succeeded(), outcome.stderr.lines().count()), (&b""[..], 1));
    let summary = server.logs("kemtls, key exchange X25519MLKEM768");
    assert!(outcome.stderr.contains(summary.split_once(": ").unwrap().1));
}

#[test]
fn each_line_is_answered_while_input_stays_open() {
    let desk = Desk::new();
    let server = desk.serve("kem", "");
    let mut client = Process::start(&mut desk.connect_command(server.port, TRUST));
    for line in [*b"one", *b"two"] {
        let mut answer = [0; 3];
        client.stdin().write_all(&line).unwrap();
        client.child.stdout.as_mut().unwrap().read_exact(&mut answer).unwrap();
        assert_eq!(answer, line);
    }
    assert_eq!(client.feed(b"").succeeded(), b"");
}

#[test]
#[ignore = "needs IPv6 on loopback: cargo xtask extra-tests"]
fn a_server_is_reached_and_cached_by_its_ipv6_address() {
    let desk = Desk::new();
    let server = Server::start(&mut desk.serve_command("[::1]:0", "kem", ""));
    let line = format!("connect [::1]:{} {TRUST} --cache cache", server.port);
    assert_eq!(desk.run(&line, b"ping").succeeded(), b"ping");
    assert_eq!(desk.list("cache"), ["++1.pem"]);
}

#[test]
fn a_server_that_is_killed_is_a_failure() {
    let desk = Desk::new();
    let mut server = desk.serve("kem", "");
    let mut client = Process::start(&mut desk.connect_command(server.port, TRUST));
    client.says("connected to");
    server.process.kill();
    client.finish().failed(1, "data may be missing");
}

#[test]
fn input_goes_on_after_the_server_has_closed_its_direction() {
    let desk = Desk::new();
    let (port, server) = desk.scripted_server("kem", |config, socket| {
        let (mut stream, mut input) = (Stream::accept(config, socket).unwrap(), Vec::new());
        stream.write_all(b"bye").and_then(|()| stream.close()).unwrap();
        stream.read_to_end(&mut input).unwrap()
    });
    let outcome = Process::start(&mut desk.connect_command(port, TRUST)).feed(&vec![0; 4 << 20]);
    assert_eq!((outcome.succeeded(), server.join().unwrap()), (&b"bye"[..], 4 << 20));
}

#[test]
fn the_answer_of_a_server_that_leaves_early_is_written_out_before_the_failure() {
    const ANSWER: usize = 20_000;
    let desk = Desk::new();
    let (port, _) = desk.scripted_server("kem", |config, socket| {
        socket.set_nodelay(true).unwrap();
        let mut stream = Stream::accept(config, socket).unwrap();
        stream.read_exact(&mut [0]).unwrap();
        stream.write_all(&[7; ANSWER]).and_then(|()| stream.close()).unwrap();
    });
    let outcome = Process::start(&mut desk.connect_command(port, TRUST)).feed(&vec![0; 64 << 20]);
    assert_eq!((outcome.status, outcome.stdout.len()), (Some(1), ANSWER), "{}", outcome.stderr);
    assert!(outcome.stderr.contains("before it had all our input"), "{}", outcome.stderr);
}

#[test]
fn input_that_cannot_be_read_is_not_passed_off_as_its_end() {
    let desk = Desk::new();
    let (port, server) = desk.scripted_server("kem", |config, socket| {
        Stream::accept(config, socket).is_ok_and(|mut stream| stream.read(&mut [0]).is_ok())
    });
    let mut command = desk.connect_command(port, TRUST);
    command.stdin(std::fs::File::open(desk.path("ca")).unwrap());
    Process::start(&mut command).finish().failed(1, "cannot read standard input");
    assert!(!server.join().unwrap());
}

/// What a server that keeps its Finished back is sent, until the client gives up.
fn sent_before_finished(options: &str) -> Vec<u8> {
    with_time_enough(|seconds| sent_within(seconds, options))
}

fn sent_within(seconds: u64, options: &str) -> Option<Vec<u8>> {
    let desk = Desk::new();
    let (port, server) = desk.scripted_server("kem", |config, mut socket| {
        let (mut connection, mut bytes) = (Connection::server(config), [0; 4096]);
        while let Ok(len @ 1..) = socket.read(&mut bytes) {
            connection.receive(&bytes[..len]).unwrap();
            if !connection.is_established() {
                socket.write_all(connection.outgoing()).ok()?;
                connection.sent(usize::MAX);
            }
        }
        let data = connection.read(&mut bytes).map(|len| bytes[..len].to_vec()).unwrap();
        connection.is_established().then_some(data)
    });
    let options = format!("{TRUST} --handshake-timeout {seconds}s {options}");
    let outcome = Process::start(&mut desk.connect_command(port, &options)).feed(b"ping");
    outcome.failed(1, "the handshake timed out");
    server.join().unwrap()
}

#[test]
fn data_waits_for_the_servers_finished_and_its_absence_is_a_failure() {
    assert_eq!(sent_before_finished(""), b"");
}

#[test]
fn early_lets_data_go_before_the_servers_finished() {
    assert_eq!(sent_before_finished("--require kemtls --early"), b"ping");
}
