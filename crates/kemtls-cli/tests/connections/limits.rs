//! Each limit can be set, and its refusal names the flag.

use std::io::Read;

use kemtls::blocking::Stream;

use crate::kit::{Desk, Process, files};

const TRUST: &str = "--ca ca/root.pem";

#[test]
fn a_client_refuses_what_passes_its_size_limits() {
    let desk = Desk::new();
    let server = desk.serve("kem", "");
    for (option, words) in [
        ("--max-message-size 4KiB", "the limit is 4096 (set by --max-message-size)"),
        ("--max-chain 1", "2 certificates; the limit is 1 (set by --max-chain)"),
        ("--max-file-size 100", "(set by --max-file-size)"),
    ] {
        desk.connect(&server, &format!("{TRUST} {option}")).failed(1, words);
    }
    desk.echo(&server, &format!("{TRUST} --max-chain 2 --max-message-size 16k"));
}

#[test]
fn a_server_refuses_what_passes_its_size_limits_but_not_its_own_chain() {
    let desk = Desk::new();
    desk.issue("client", "ca --usage client");
    for flag in ["--max-message-size 4KiB", "--max-chain 1"] {
        let mut server = desk.serve("kem", &format!("--client-ca ca/root.pem {flag}"));
        desk.connect(&server, &(files("client") + TRUST)).failed(1, "the peer sent the alert");
        server.logs(&format!("(set by {})", flag.split(' ').next().unwrap()));
    }
}

#[test]
fn a_silent_server_times_out() {
    let desk = Desk::new();
    let (port, _server) = desk.scripted_server("kem", |_, socket| socket);
    let mut command = desk.connect_command(port, &format!("{TRUST} --handshake-timeout 1s"));
    Process::start(&mut command).feed(b"").failed(1, "1s (set by --handshake-timeout)");
}

#[test]
fn a_silent_client_is_dropped() {
    let desk = Desk::new();
    let mut server = desk.serve("kem", "--handshake-timeout 200ms");
    assert_eq!(server.dial().read(&mut [0]).unwrap(), 0);
    server.logs("200ms (set by --handshake-timeout)");
}

#[test]
fn a_half_closed_connection_times_out_whichever_side_stands_still() {
    let desk = Desk::new();
    let options = format!("{TRUST} --half-close-timeout 200ms");
    let words = "200ms (set by --half-close-timeout)";

    let (port, _server) = desk.scripted_server("kem", Stream::accept);
    Process::start(&mut desk.connect_command(port, &options)).feed(b"").failed(1, words);

    let (port, _server) = desk.scripted_server("kem", |config, socket| {
        let mut stream = Stream::accept(config, socket).unwrap();
        stream.close().map(|()| stream)
    });
    Process::start(&mut desk.connect_command(port, &options)).finish().failed(1, words);
}
