//! `--report`, `demo` and the key log.

use std::{fs, os::unix::fs::PermissionsExt, process::Command, thread};

use serde_json::{Value, json};

use crate::kit::{Desk, KEM, Process, Server, has};

const FIELDS: [&str; 17] = [
    "protocol",
    "group",
    "server_auth",
    "client_auth",
    "cipher_suite",
    "pq_key_exchange",
    "pq_authentication",
    "cached_certificate",
    "issuers_omitted",
    "kept_certificate",
    "kept_certificate_declined",
    "resumed",
    "hello_retry",
    "handshake_bytes_sent",
    "handshake_bytes_received",
    "ms_to_send",
    "ms_to_authenticated",
];

fn has_every_field_and_no_other(report: &Value) {
    assert_eq!(report.as_object().unwrap().keys().collect::<Vec<_>>(), FIELDS);
    assert!(FIELDS[13..15].iter().all(|field| report[field].as_u64().unwrap() > 0));
    let [to_send, to_authenticated] = [15, 16].map(|at| report[FIELDS[at]].as_f64().unwrap());
    assert!(0.0 < to_send && to_send <= to_authenticated);
}

#[test]
fn a_report_has_exactly_the_promised_fields() {
    let desk = Desk::new();
    let report = desk.echo(&desk.serve("kem", ""), "--ca ca/root.pem");
    has_every_field_and_no_other(&report);
    has(
        &report,
        json!({
            "protocol": "kemtls", "group": "X25519MLKEM768", "server_auth": KEM, "client_auth": null,
            "cipher_suite": "TLS_AES_128_GCM_SHA256", "pq_key_exchange": true,
            "pq_authentication": true, "cached_certificate": false, "resumed": false,
            "hello_retry": false,
        }),
    );
}

#[test]
fn the_demo_shows_every_mode_and_leaves_no_file() {
    let desk = Desk::new();
    let before = desk.list("");
    let reports: Vec<Value> =
        serde_json::from_slice(desk.run("demo --json", b"").succeeded()).unwrap();
    reports.iter().for_each(has_every_field_and_no_other);
    for protocol in ["tls13", "kemtls", "kemtls-pdk"] {
        for client_auth in [true, false] {
            let is_it = |r: &Value| {
                r["protocol"] == protocol && r["client_auth"].is_string() == client_auth
            };
            assert!(reports.iter().any(is_it), "{protocol}, {client_auth}");
        }
    }
    for field in
        ["cached_certificate", "issuers_omitted", "kept_certificate", "resumed", "hello_retry"]
    {
        assert!(reports.iter().any(|report| report[field] == true), "{field}");
    }
    for key in ["P256-HQC-1", "P256-BIKE-L1", "P256-McEliece348864"] {
        assert!(reports.iter().any(|report| report["server_auth"] == key), "{key}");
    }

    let table = String::from_utf8(desk.run("demo --all", b"").succeeded().into()).unwrap();
    let rows: Vec<_> = table.split("\n\n").nth(1).unwrap().lines().skip(1).collect();
    assert_eq!(rows.len(), reports.len());
    for (row, report) in rows.iter().zip(&reports) {
        assert!(FIELDS[..3].iter().all(|field| row.contains(report[field].as_str().unwrap())));
    }
    assert_eq!(desk.list(""), before);
}

#[test]
fn the_demo_counts_round_trips_and_concludes_from_its_own_table() {
    let text = String::from_utf8(Desk::new().run("demo", b"").succeeded().into()).unwrap();
    assert_eq!(text.split("\n\n").next().unwrap().matches('.').count(), 2, "{text}");
    let row = |label: &str, round_trips: &str| -> u64 {
        let line = text.lines().find(|line| line.starts_with(&format!("{label}  "))).unwrap();
        let cells: Vec<_> = line.split("  ").map(str::trim).filter(|it| !it.is_empty()).collect();
        assert_eq!(cells[4], round_trips, "{label}");
        cells[2].parse().unwrap()
    };
    let (signed, cached) =
        (row("signed post-quantum TLS", "1"), row("signed, certificate cached", "1"));
    let (kemtls, pdk) = (row("KEMTLS", "2 (1 with --early)"), row("PDK, key cached", "1"));
    let conclusion = text.rsplit("\n\n").next().unwrap();
    for (name, bytes) in [("KEMTLS", signed - kemtls), ("PDK", signed - pdk), ("PDK", cached - pdk)]
    {
        assert!(conclusion.contains(&format!("{name} saved {bytes} bytes")), "{text}");
    }
}

#[test]
fn a_report_replaces_an_empty_file_or_a_report_and_nothing_else() {
    let desk = Desk::new();
    let server = desk.serve("kem", "");
    desk.write("report.json", "");
    desk.echo(&server, "--ca ca/root.pem");
    has(&desk.echo(&server, "--server-key kem.pem"), json!({"protocol": "kemtls-pdk"}));

    desk.write("report.json", r#"{"protocol": "notes"}"#);
    desk.connect(&server, "--ca ca/root.pem --report report.json").failed(1, "--force");
    assert_eq!(desk.read("report.json"), r#"{"protocol": "notes"}"#);
    desk.echo(&server, "--ca ca/root.pem --force");
}

#[test]
fn a_report_that_cannot_be_written_is_refused_before_connecting() {
    let desk = Desk::new();
    let mut server = desk.serve("kem", "");
    desk.connect(&server, "--ca ca/root.pem --report absent/report.json").failed(1, "cannot write");
    assert_eq!(server.process.kill().stderr, "");
}

#[test]
fn neither_a_failure_nor_a_signal_leaves_a_file_behind() {
    let desk = Desk::new();
    let (server, before) = (desk.serve("kem", ""), desk.list(""));
    desk.connect(&server, "--ca ca/root.pem --name other --report report.json").failed(1, "other");

    let (port, silent) = desk.scripted_server("kem", |_, socket| socket);
    let options = "--ca ca/root.pem --report report.json --handshake-timeout 1m";
    let mut client = Process::start(&mut desk.connect_command(port, options));
    let _socket = silent.join().unwrap();
    assert_eq!(client.kill().status, None);
    assert_eq!(desk.list(""), before);
}

#[test]
fn a_report_may_go_to_a_named_pipe() {
    let desk = Desk::new();
    let pipe = desk.path("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let reader = thread::spawn(move || fs::read(pipe).unwrap());
    desk.connect(&desk.serve("kem", ""), "--ca ca/root.pem --report pipe").succeeded();
    has_every_field_and_no_other(&serde_json::from_slice(&reader.join().unwrap()).unwrap());
}

#[test]
fn a_report_on_a_redirected_stdout_stands_before_the_data() {
    let desk = Desk::new();
    let server = desk.serve("kem", "");
    for file in ["/dev/stdout", "-"] {
        let options = format!("--ca ca/root.pem --report {file}");
        let mut command = desk.connect_command(server.port, &options);
        command.stdout(fs::File::create(desk.path("out")).unwrap());
        Process::start(&mut command).feed(b"ping").succeeded();
        let report = serde_json::from_str(desk.read("out").strip_suffix("ping").unwrap());
        has_every_field_and_no_other(&report.unwrap());
    }
}

#[test]
fn both_sides_log_the_same_secrets_to_private_files_and_say_so() {
    let desk = Desk::new();
    let mut serve = desk.serve_command("127.0.0.1:0", "kem", "");
    let mut server = Server::start(serve.env("SSLKEYLOGFILE", "server.log"));
    server.logs("warning: traffic secrets are written to server.log");
    for _ in 0..2 {
        let mut connect = desk.connect_command(server.port, "--ca ca/root.pem");
        let outcome = Process::start(connect.env("SSLKEYLOGFILE", "client.log")).feed(b"ping");
        assert!(outcome.succeeded() == b"ping" && outcome.stderr.contains("client.log"));
    }
    let [client, server] = ["client.log", "server.log"].map(|name| {
        assert_eq!(fs::metadata(desk.path(name)).unwrap().permissions().mode() & 0o777, 0o600);
        let mut lines: Vec<_> = desk.read(name).lines().map(String::from).collect();
        lines.sort();
        lines
    });
    assert_eq!((client.len(), &client), (2 * 7, &server));
    assert!(client[0].starts_with("CLIENT_AUTH_HANDSHAKE_TRAFFIC_SECRET "));
}
