//! Half-closes, cuts, timeouts and the drain.

use std::{
    io::Write,
    net::{Shutdown, TcpStream},
    time::Instant,
};

use super::kit::*;
use crate::kit::{Desk, Process, Server};

struct Chain {
    backend: Backend,
    server: Server,
    tunnel: Server,
    desk: Desk,
}

impl Chain {
    fn new(server_options: &str) -> Self {
        let (desk, backend) = (Desk::new(), Backend::new());
        let server = desk.forward(backend.address(), server_options);
        Self { tunnel: desk.tunnel(server.port, ""), backend, server, desk }
    }

    /// The client's end, and the backend's.
    fn open(&self) -> [TcpStream; 2] {
        let [mut client, mut service] = [self.tunnel.dial(), self.backend.accept()];
        passes(&mut client, &mut service);
        [client, service]
    }
}

#[test]
fn a_half_close_from_either_end_passes_and_the_other_direction_goes_on() {
    let mut chain = Chain::new("");
    for first in [0, 1] {
        let mut ends = chain.open();
        ends.rotate_left(first);
        let [closer, other] = &mut ends;
        closer.shutdown(Shutdown::Write).unwrap();
        assert_eq!(read_all(other).unwrap(), b"");
        passes(other, closer);
        other.shutdown(Shutdown::Write).unwrap();
        assert_eq!(read_all(closer).unwrap(), b"");
        for line in [chain.server.logs("bytes in"), chain.tunnel.logs("bytes in")] {
            assert!(!line.contains("error"), "{line}");
        }
    }
}

#[test]
fn a_stream_cut_without_close_notify_resets_the_backend() {
    let mut chain = Chain::new("");
    let mut stream = chain.server.open(&chain.desk.client().build().unwrap(), "localhost").unwrap();
    let mut service = chain.backend.accept();
    passes(&mut stream, &mut service);
    stream.transport().shutdown(Shutdown::Write).unwrap();
    is_reset(read_all(&mut service));
    assert!(!chain.server.logs("ended without close_notify").contains("error"));

    let stream = chain.server.open(&chain.desk.client().build().unwrap(), "localhost").unwrap();
    stream.transport().write_all(&[23, 3, 3, 1, 0, 9]).unwrap();
    stream.transport().shutdown(Shutdown::Write).unwrap();
    is_reset(read_all(&mut chain.backend.accept()));
    chain.server.logs("error: the connection was cut inside a record");
}

#[test]
fn a_reset_at_either_end_reaches_the_other_as_a_reset() {
    let chain = Chain::new("");
    for first in [0, 1] {
        let mut ends = chain.open();
        ends.rotate_left(first);
        let [quitter, mut other] = ends;
        // Closing with a byte unread sends a reset.
        other.write_all(b"!").and_then(|()| quitter.peek(&mut [0])).unwrap();
        drop(quitter);
        is_reset(read_all(&mut other));
    }
}

#[test]
fn a_killed_proxy_looks_like_a_cut_to_both_ends() {
    for kills_server in [true, false] {
        let mut chain = Chain::new("");
        let ends = chain.open();
        (if kills_server { &mut chain.server } else { &mut chain.tunnel }).process.kill();
        ends.iter().for_each(|mut end| is_reset(read_all(&mut end)));
    }
}

#[test]
fn connect_prints_the_answer_of_a_backend_that_then_resets_and_fails() {
    let chain = Chain::new("");
    let mut client = Process::start(&mut chain.desk.connect_command(chain.server.port, TRUST));
    client.stdin().write_all(b"unread").unwrap();
    let mut service = chain.backend.accept();
    service.peek(&mut [0]).and_then(|_| service.write_all(b"no")).unwrap();
    drop(service);
    let outcome = client.finish();
    assert_eq!((outcome.status, &outcome.stdout[..]), (Some(1), &b"no"[..]), "{}", outcome.stderr);
}

#[test]
fn an_alert_reaches_a_client_that_is_still_writing() {
    let chain = Chain::new("");
    let garbage = vec![b'x'; 16 << 20];
    let answer = eventually(|| {
        let (mut socket, start) = (chain.server.dial(), Instant::now());
        let answer = socket.write_all(&garbage).and_then(|()| read_all(&mut socket));
        // The server waits for two seconds, which a busy machine can use up.
        (answer.is_ok() || start.elapsed().as_secs() < 2).then_some(answer)
    });
    assert_eq!(answer.unwrap(), [21, 3, 3, 0, 2, 2, 10]);
}

#[test]
fn a_backend_or_a_server_that_is_down_fails_its_connections_and_nothing_else() {
    let desk = Desk::new();
    let mut server = desk.proxy("serve --cert kem.pem --key kem.key --forward unix:backend");
    let mut tunnel = desk.tunnel(server.port, "");
    is_reset(tunnel.ask_plainly());
    server.logs("error: cannot connect to unix:backend");
    tunnel.logs("internal_error");

    let backend = std::os::unix::net::UnixListener::bind(desk.path("backend")).unwrap();
    passes(&mut tunnel.dial(), &mut backend.accept().unwrap().0);

    let mut tunnel = desk.proxy(&format!("tunnel --to unix:absent --name localhost {TRUST}"));
    for _ in 0..2 {
        is_reset(tunnel.ask_plainly());
        tunnel.logs("error: cannot connect to unix:absent");
    }
}

#[test]
fn a_connection_that_stands_still_is_cut_at_its_limit() {
    let mut chain = Chain::new("--idle-timeout 500ms");
    is_reset(chain.tunnel.try_dial().and_then(|mut client| read_all(&mut client)));
    is_reset(read_all(&mut chain.backend.accept()));
    chain.server.logs("500ms (set by --idle-timeout)");

    let mut chain = Chain::new("--half-close-timeout 200ms");
    for first in [0, 1] {
        let ends = chain.open();
        ends[first].shutdown(Shutdown::Write).unwrap();
        chain.server.logs("200ms (set by --half-close-timeout)");
        is_reset(read_all(&mut &ends[first]));
    }
}

#[test]
fn a_client_that_dies_after_its_half_close_is_found_though_the_backend_says_nothing() {
    let mut chain = Chain::new("");
    let [client, mut service] = chain.open();
    // Closing with a byte unread sends a reset.
    service.write_all(b"!").and_then(|()| client.peek(&mut [0])).unwrap();
    client.shutdown(Shutdown::Write).unwrap();
    assert_eq!(read_all(&mut service).unwrap(), b"");
    drop(client);
    chain.tunnel.logs("a peer did not stay for the end");

    let mut command = chain.desk.command(&format!(
        "tunnel --listen unix:plain --to 127.0.0.1:{} {TRUST}",
        chain.server.port
    ));
    let mut tunnel = Process::start(&mut command);
    tunnel.says("listening on");
    let mut client = std::os::unix::net::UnixStream::connect(chain.desk.path("plain")).unwrap();
    let mut service = chain.backend.accept();
    passes(&mut client, &mut service);
    drop(client);
    tunnel.says("a peer did not stay for the end");
}

#[test]
fn the_signal_of_log_rotators_changes_nothing() {
    let mut chain = Chain::new("");
    let [mut client, mut service] = chain.open();
    for proxy in [&mut chain.server, &mut chain.tunnel] {
        proxy.signal("USR1");
        proxy.reload();
    }
    passes(&mut client, &mut service);
}

#[test]
fn sigterm_lets_connections_finish_and_takes_no_more() {
    let mut chain = Chain::new("--metrics 127.0.0.1:0 --drain-timeout 10m");
    let monitor = chain.server.monitor();
    let [mut client, mut service] = chain.open();
    assert_eq!(monitor.get("/health").0, 200);
    for proxy in [&mut chain.server, &mut chain.tunnel] {
        proxy.signal("TERM");
        proxy.logs("draining: 1 open");
    }
    for port in [monitor.0, chain.server.port] {
        assert!(TcpStream::connect(("127.0.0.1", port)).is_err());
    }
    passes(&mut client, &mut service);
    passes(&mut service, &mut client);
    drop((client, service));
    for proxy in [&mut chain.server, &mut chain.tunnel] {
        let outcome = proxy.process.finish();
        outcome.succeeded();
        assert!(outcome.stderr.contains("2 bytes in, 1 out"), "{}", outcome.stderr);
    }
}

#[test]
fn what_outlasts_the_drain_is_cut_and_logged() {
    let mut chain = Chain::new("--drain-timeout 100ms");
    let ends = chain.open();
    chain.server.signal("TERM");
    ends.iter().for_each(|mut end| is_reset(read_all(&mut end)));
    chain.server.logs("100ms (set by --drain-timeout)");
    chain.server.logs("error: the connection was cut because the process is stopping");
    chain.server.process.finish().succeeded();
}
