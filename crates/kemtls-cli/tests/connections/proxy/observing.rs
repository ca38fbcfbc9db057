//! The log, the metrics and the health check.

use std::{
    io::{BufRead, BufReader, Write},
    net::{Shutdown, TcpStream},
};

use serde_json::{Value, json};

use super::kit::*;
use crate::kit::{Desk, Process, has, port_in};

#[test]
fn all_three_tell_key_exchange_from_authentication() {
    let desk = Desk::new();
    desk.issue_classical();
    let mut server = desk.serve("kem ecdsa", "--log-format json --metrics 127.0.0.1:0");
    let monitor = server.monitor();
    let signed = "--server-key ecdsa.pem";
    for (options, key_exchange, authentication, times) in [
        (TRUST.into(), true, true, 1),
        (signed.into(), true, false, 2),
        (format!("{TRUST} --groups X25519"), false, true, 3),
        (format!("{signed} --groups X25519"), false, false, 4),
    ] {
        for _ in 0..times {
            desk.echo(&server, &options);
            let fields = json!({
                "outcome": "ok", "error": null, "bytes_in": 5, "bytes_out": 5,
                "pq_key_exchange": key_exchange, "pq_authentication": authentication,
            });
            has(&server.logs_connection(), fields);
        }
        let labels = format!(r#"exchange="{key_exchange}",pq_authentication="{authentication}""#);
        assert_eq!(monitor.metric(&["kemtls_handshakes_total", &labels]), times);
    }
    // A balancer's check leaves no trace, unlike the first byte of a hello.
    drop(server.dial());
    std::io::Write::write_all(&mut server.dial(), &[22]).unwrap();
    has(&server.logs_connection(), json!({ "outcome": "handshake_failed", "protocol": null }));
    assert_eq!(monitor.metric(&["connections_total", r#"outcome="ok""#]), 10);
    assert_eq!(monitor.metric(&["connections_total", r#"outcome="handshake_failed""#]), 1);
    assert_eq!(monitor.metric(&["bytes_total", r#"direction="out""#]), 50);

    let health: Value = monitor.get("/health").1.parse().unwrap();
    let counts = json!({ "total": 10, "pq_key_exchange": 3, "pq_authentication": 4 });
    has(&health["listeners"][0], json!({ "pq_authentication": "some", "handshakes": counts }));
    assert_eq!(monitor.get("/other").0, 404);
    assert_eq!(server.process.kill().stderr, "");

    let mut server = desk.serve("ecdsa", "--groups X25519MLKEM768 --metrics 127.0.0.1:0");
    let health: Value = server.monitor().get("/health").1.parse().unwrap();
    has(&health["listeners"][0], json!({ "pq_key_exchange": "all", "pq_authentication": "none" }));
}

#[test]
fn peers_add_no_series_and_silent_ones_do_not_block_the_health_check() {
    let desk = Desk::new();
    desk.issue_for("kem", "ca --name *.wild.test");
    let mut server = desk.serve("kem", "--metrics 127.0.0.1:0");
    let monitor = server.monitor();
    let series_after = |label: &str| {
        let config = desk.client().alpn([label]).build().unwrap();
        server.ask(&config, &format!("{label}.wild.test")).unwrap();
        monitor.get("/metrics").1.lines().count()
    };
    assert_eq!(series_after("one"), series_after("two"));
    let _silent: Vec<_> = (0..40).map(|_| TcpStream::connect(("127.0.0.1", monitor.0))).collect();
    assert_eq!(monitor.get("/health").0, 200);
}

#[test]
fn the_monitor_answers_what_balancers_send_and_refuses_the_rest() {
    let desk = Desk::new();
    let mut server = desk.serve("kem", "--metrics 127.0.0.1:0");
    let port = server.monitor().0;
    let padded = |len| format!("GET /health HTTP/1.1\r\nA: {}\r\n\r\n", "a".repeat(len));
    for (request, status, has_body) in [
        ("GET /healthz?a=b HTTP/1.0\r\n\r\n".into(), "200", true),
        ("GET /health HTTP/1.0\n\n".into(), "200", true),
        ("HEAD /metrics HTTP/1.1\r\n\r\n".into(), "200", false),
        (padded(15_000), "200", true),
        (padded(40_000), "431", false),
        ("POST /health HTTP/1.1\r\nContent-Length: 2\r\n\r\nab".into(), "405", false),
        ("\u{16}\u{3}\u{1}\r\n\r\n".into(), "400", false),
    ] {
        let mut socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.write_all(request.as_bytes()).and(socket.shutdown(Shutdown::Write)).unwrap();
        let response = String::from_utf8(read_all(&mut socket).unwrap()).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        assert_eq!((head.split(' ').nth(1), !body.is_empty()), (Some(status), has_body), "{head}");
    }
}

#[test]
fn the_json_log_gives_its_times_in_utc_to_the_millisecond() {
    let desk = Desk::new();
    let mut server = desk.serve("kem", "--log-format json");
    desk.echo(&server, TRUST);
    let time = server.logs_connection()["time"].as_str().unwrap().to_owned();
    assert_eq!(time.replace(|c: char| c.is_ascii_digit(), "0"), "0000-00-00T00:00:00.000Z");
}

#[test]
fn a_forged_certificate_adds_no_line_and_no_field_to_the_json_log() {
    let desk = Desk::new();
    crate::bad_peers::forge_certificate(&desk);
    let mut server = desk.serve("kem", "--client-ca ca/root.pem --log-format json");
    desk.connect(&server, &format!("{TRUST} --cert forged.pem --key forged.key"));
    let line = server.logs_connection();
    let error = line["error"].as_str().unwrap();
    assert!(error.contains("forged") && !error.contains(char::is_control), "{error:?}");
    assert_eq!(server.process.kill().stderr, "");
}

#[test]
fn a_log_that_nobody_reads_or_whose_pipe_is_closed_stops_nothing() {
    let desk = Desk::new();
    let mut child = desk.serve_command("127.0.0.1:0", "kem", "").spawn().unwrap();
    let (mut log, mut line) = (BufReader::new(child.stderr.take().unwrap()), String::new());
    let _guard = Process::unheard(child);
    log.read_line(&mut line).unwrap();
    let address = format!("127.0.0.1:{}", port_in(line.trim()));
    let config = desk.client().build().unwrap();
    let is_served = || echoes(&mut kemtls::blocking::Stream::connect(&config, &address).unwrap());

    // More lines than a pipe holds.
    for _ in 0..1500 {
        let mut socket = TcpStream::connect(&address).unwrap();
        socket.write_all(b"hello").and_then(|()| read_all(&mut socket)).unwrap();
    }
    is_served();
    drop(log);
    (0..20).for_each(|_| is_served());
}

#[test]
fn the_share_of_life_that_is_left_is_that_of_the_certificate_with_the_least() {
    let desk = Desk::new();
    desk.issue("short", "ca --days 1");
    desk.run("ca crl ca --out ca.crl", b"").succeeded();
    let options = "--metrics 127.0.0.1:0 --client-ca ca/root.pem --crl ca.crl";
    let mut server = desk.serve("kem short", options);
    let page = server.monitor().get("/metrics").1;
    let share = |name| -> f64 {
        let line = page.lines().find(|line| line.starts_with(name)).unwrap();
        line.rsplit(' ').next().unwrap().parse().unwrap()
    };
    // A certificate is valid from an hour before it was made.
    assert!((0.9..=0.96).contains(&share("kemtls_certificate_life_left_ratio")), "{page}");
    assert!((0.99..=1.0).contains(&share("kemtls_crl_life_left_ratio")), "{page}");
}
