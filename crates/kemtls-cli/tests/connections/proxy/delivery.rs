//! What has arrived is delivered before a reset or an alert, however slow its receiver.

use std::{
    io::{self, Read, Write},
    net::{Shutdown, TcpStream},
    thread,
    time::{Duration, Instant},
};

use kemtls::blocking::Stream;
use serde_json::json;

use super::kit::*;
use crate::kit::{Desk, Process, has};

/// Far more than a receiver's system takes, and less than a sender's holds.
const LEN: usize = 1_000_000;
const JSON: &str = "--log-format json";
/// Longer than a proxy stays for an alert.
const PAUSE: Duration = Duration::from_secs(3);

fn data() -> Vec<u8> {
    (0..LEN).map(|at| (at % 251) as u8).collect()
}

/// Reads all the data after a pause, and gives what ended it.
fn takes_its_time(receiver: &mut impl Read) -> io::Result<usize> {
    thread::sleep(PAUSE);
    let mut received = Vec::new();
    let end = receiver.read_to_end(&mut received);
    assert!(received == data(), "{} bytes came, and then {end:?}", received.len());
    end
}

/// Ends as Python's server does, without close_notify.
fn sends_and_leaves(mut stream: Stream) -> TcpStream {
    stream.write_all(&data()).unwrap();
    stream.transport().shutdown(Shutdown::Write).unwrap();
    stream.transport().try_clone().unwrap()
}

#[test]
fn a_download_that_ends_in_a_cut_reaches_a_slow_client_whole_and_then_as_a_reset() {
    let desk = Desk::new();
    let (port, _server) = desk.scripted_server("kem", |config, socket| {
        sends_and_leaves(Stream::accept(config, socket).unwrap())
    });
    let mut tunnel = desk.tunnel(port, JSON);
    is_reset(takes_its_time(&mut tunnel.dial()));
    has(&tunnel.logs_connection(), json!({ "outcome": "cut", "error": null, "bytes_out": LEN }));
}

#[test]
fn an_upload_that_ends_in_a_cut_reaches_a_backend_that_writes_before_it_reads() {
    let (desk, backend) = (Desk::new(), Backend::new());
    let mut server = desk.forward(backend.address(), JSON);
    let stream = server.open(&desk.client().build().unwrap(), "localhost").unwrap();
    let mut service = backend.accept();
    let client = sends_and_leaves(stream);
    service.write_all(&vec![0; 15 << 20]).unwrap();
    is_reset(takes_its_time(&mut service));
    drop(client);
    let error = "the connection was cut, and some data could not be delivered";
    has(&server.logs_connection(), json!({ "outcome": "cut", "error": error, "bytes_in": LEN }));
}

#[test]
fn what_a_backend_sent_before_its_reset_reaches_a_slow_client_that_still_writes() {
    let (desk, backend) = (Desk::new(), Backend::new());
    let mut server = desk.forward(backend.address(), "--log-format json --metrics 127.0.0.1:0");
    let monitor = server.monitor();
    let mut stream = server.open(&desk.client().build().unwrap(), "localhost").unwrap();
    let mut service = backend.accept();
    stream.write_all(b"unread").and_then(|()| service.peek(&mut [0])).unwrap();
    service.write_all(&data()).unwrap();
    // The backend's own reset would discard what its system has yet to send.
    let carried = || monitor.metric(&["bytes_total", r#"direction="out""#]);
    eventually(|| (carried() == LEN as u64).then_some(()));
    drop(service);
    thread::sleep(PAUSE);
    stream.write_all(b"more").unwrap();
    fails(takes_its_time(&mut stream), "internal_error");
    has(&server.logs_connection(), json!({ "outcome": "cut", "bytes_out": LEN }));
}

#[test]
fn connect_writes_out_all_that_came_before_a_cut() {
    let desk = Desk::new();
    let (port, _server) = desk.scripted_server("kem", |config, socket| {
        sends_and_leaves(Stream::accept(config, socket).unwrap())
    });
    let mut client = Process::start(&mut desk.connect_command(port, TRUST));
    takes_its_time(&mut client.child.stdout.take().unwrap()).unwrap();
    client.finish().failed(1, "without close_notify");
}

#[test]
fn the_log_does_not_count_what_a_client_left_without() {
    let (desk, backend) = (Desk::new(), Backend::new());
    let mut server = desk.forward(backend.address(), JSON);
    let mut tunnel = desk.tunnel(server.port, JSON);
    let (client, mut service) = (tunnel.dial(), backend.accept());
    service.write_all(&data()).and_then(|()| service.shutdown(Shutdown::Write)).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    has(&server.logs_connection(), json!({ "outcome": "ok", "bytes_out": LEN }));
    client.peek(&mut [0]).unwrap();
    drop(client);
    let line = tunnel.logs_connection();
    assert!(line["outcome"] == "cut" && line["error"].is_string(), "{line}");
    assert!(line["bytes_out"].as_u64().unwrap() < LEN as u64 / 2, "{line}");
}

#[test]
fn a_client_that_reads_slowly_is_not_idle_and_one_that_has_stopped_is() {
    let (desk, backend) = (Desk::new(), Backend::new());
    let mut server = desk.forward(backend.address(), "--idle-timeout 1s");
    let mut stream = server.open(&desk.client().build().unwrap(), "localhost").unwrap();
    let mut service = backend.accept();
    let service = thread::spawn(move || service.write_all(&data().repeat(256)));
    // The pace follows the clock, so that a busy machine does not make the reader slower still.
    let mut due = Instant::now();
    for piece in data().chunks(10_000) {
        let mut received = vec![0; piece.len()];
        stream.read_exact(&mut received).unwrap();
        assert!(received == piece);
        due += Duration::from_millis(45);
        thread::sleep(due.saturating_duration_since(Instant::now()));
    }
    assert!(!service.is_finished() && service.join().unwrap().is_err());
    server.logs("1s (set by --idle-timeout)");
}

#[test]
fn a_backend_that_streams_and_never_reads_does_not_keep_a_dead_connection_open() {
    let (desk, backend) = (Desk::new(), Backend::new());
    let mut server = desk.forward(backend.address(), "");
    let stream = server.open(&desk.client().build().unwrap(), "localhost").unwrap();
    let mut service = backend.accept();
    drop(sends_and_leaves(stream));
    assert!((0..1024).any(|_| service.write_all(&[0; 1 << 20]).is_err()), "it took a gigabyte");
    // The client's system resets at our first data, and may drop the end of a record with that.
    server.logs("error: the connection was cut");
}

#[test]
fn an_upload_to_a_backend_that_has_closed_fails_its_sender() {
    let (desk, backend) = (Desk::new(), Backend::new());
    let server = desk.forward(backend.address(), "");
    let client = Process::start(&mut desk.connect_command(server.port, TRUST));
    drop(backend.accept());
    let outcome = client.feed(&vec![0; 64 << 20]);
    assert_eq!(outcome.status, Some(1), "{}", outcome.stderr);
}
