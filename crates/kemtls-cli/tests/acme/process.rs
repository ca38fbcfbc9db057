//! `acme serve` as a process: its log, its signals, its health and its metrics.

use std::{
    fs,
    io::{self, BufRead, BufReader},
    net::TcpStream,
};

use crate::kit::{OPEN, Process, World, eventually};

#[test]
fn a_log_that_nobody_reads_delays_neither_an_answer_nor_the_exit() {
    let world = World::new();
    let (reader, writer) = io::pipe().unwrap();
    let mut command = world.command(&world.serve_line(&world.storage("ca"), 10, OPEN));
    let mut server = Process::from(command.stderr(writer).spawn().unwrap());
    drop(command);
    let mut log = BufReader::new(reader).lines();
    assert!(log.next().unwrap().unwrap().starts_with("listening on"));
    // Each is a line of 1,000 characters, and a pipe holds 64 KiB.
    let (api, path) = (world.api(10), format!("/{}", "x".repeat(1000)));
    (0..100).for_each(|_| assert_eq!(api.get(&path).status, 404));
    world.ok(&world.order_line("--name a.test --webroot www --out a"));
    server.signal("TERM");
    assert!(server.exit().success());
}

#[test]
fn only_a_request_to_end_ends_it_and_the_database_is_then_whole_in_one_file() {
    let world = World::new();
    let mut server = world.replica("ca", 10, OPEN);
    for signal in ["HUP", "USR1", "HUP"] {
        server.process.signal(signal);
        assert_eq!(server.api.get("/directory").status, 200);
    }
    drop(TcpStream::connect(server.api.address).unwrap());
    world.ok(&world.order_line("--name a.test --webroot www --out a"));
    server.process.signal("TERM");
    assert!(server.process.exit().success());
    let log = server.process.log();
    assert!(log.contains("issued") && !log.contains("TLS"), "{log}");

    fs::copy(world.path("ca/acme.sqlite"), world.path("backup.sqlite")).unwrap();
    let _restored = world.replica("ca --database sqlite:backup.sqlite", 10, OPEN);
    world.ok("acme revoke a");
}

#[test]
fn the_metrics_count_its_work_and_the_health_follows_the_database_and_the_issuer() {
    let world = World::new();
    let server = world.serve(&format!("{OPEN} --metrics {}", world.address(21)));
    world.ok(&world.order_line("--name a.test --webroot www --out a"));
    world.ok("acme revoke a");
    server.api.get("/absent");
    let (_, page) = world.monitored(21, "/metrics");
    for sample in [
        r#"acme_validations_total{challenge="http-01",result="valid"} 1"#,
        r#"acme_certificates_total{algorithm="MLKEM768-X25519"} 1"#,
        r#"acme_requests_total{result="malformed"} 1"#,
        "acme_revocations_total 1",
        r#"health{status="ok"} 1"#,
    ] {
        assert!(page.contains(&format!("\nkemtls_{sample}\n")), "{sample}: {page}");
    }

    // A balancer's check names no host of ours.
    let by_https = || server.api.raw("GET /health HTTP/1.1\r\nHost: x\r\n\r\n").unwrap();
    assert_eq!(by_https().expect(200)["status"], "ok");
    world.sql("ALTER TABLE acme_constants RENAME TO gone");
    eventually(|| world.monitored(21, "/health").0 == 503);
    assert_eq!(by_https().expect(503)["status"], "database_down");
    world.sql("ALTER TABLE gone RENAME TO acme_constants");
    eventually(|| world.monitored(21, "/health").0 == 200);
    world.ok("ca revoke ca ca/issuer.pem");
    eventually(|| world.monitored(21, "/health").1.contains("revoked"));
    assert_eq!(world.monitored(21, "/health").0, 503);
}
