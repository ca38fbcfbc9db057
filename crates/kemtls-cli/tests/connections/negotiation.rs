//! Certificates, groups and requirements.

use std::io::Read;

use kemtls::blocking::Stream;
use serde_json::json;

use crate::kit::{Desk, KEM, Process, files, has};

const TRUST: &str = "--ca ca/root.pem";

#[test]
fn one_port_with_three_certificates_gives_each_client_the_best_that_it_can_use() {
    let desk = Desk::new();
    desk.issue_classical();
    desk.issue("mldsa", "ca --alg ML-DSA-65");
    desk.issue("signer", "ca --alg ML-DSA-44 --usage client");
    let server = desk.serve("ecdsa mldsa kem", "");
    for (options, protocol, algorithm) in [
        (TRUST.into(), "kemtls", KEM),
        ("--server-key kem.pem".into(), "kemtls-pdk", KEM),
        (TRUST.to_owned() + &files("signer"), "tls13", "ML-DSA-65"),
        ("--server-key ecdsa.pem".into(), "tls13", "ECDSA-P256"),
    ] {
        let pq = algorithm != "ECDSA-P256";
        let expected =
            json!({"protocol": protocol, "server_auth": algorithm, "pq_authentication": pq});
        has(&desk.echo(&server, &options), expected);
    }
}

#[test]
fn a_client_ca_admits_its_own_clients_alone_in_each_protocol() {
    let desk = Desk::new();
    desk.issue_classical();
    for (protocol, certificate, algorithm, trust) in [
        ("kemtls", "kem", KEM, TRUST),
        ("kemtls-pdk", "kem", "ML-KEM-768", "--server-key kem.pem"),
        ("tls13", "ecdsa", "Ed25519", "--ca old/root.pem"),
    ] {
        desk.issue("known", &format!("ca --alg {algorithm} --usage client --force"));
        desk.issue("stranger", &format!("old --alg {algorithm} --usage client --force"));
        let mut server = desk.serve(certificate, "--client-ca ca/root.pem");

        let report = desk.echo(&server, &(files("known") + trust));
        has(&report, json!({"protocol": protocol, "client_auth": algorithm}));
        server.logs(r#"client names ["localhost""#);
        desk.connect(&server, trust).failed(1, "certificate_required");
        server.logs("error: the client sent no certificate");
        let stranger = desk.connect(&server, &(files("stranger") + trust));
        stranger.failed(1, "unknown_ca");
        server.logs("error: the peer's certificate was refused");
    }
}

#[test]
fn a_certificate_for_the_other_side_stops_a_server_and_warns_a_client() {
    let desk = Desk::new();
    desk.issue("client", "ca --usage client");
    let outcome = Process::start(&mut desk.serve_command("127.0.0.1:0", "kem client", "")).finish();
    outcome.failed(1, "client.pem is not for a server");

    desk.issue("both", "ca --usage both");
    let server = desk.serve("both", "--client-ca ca/root.pem");
    assert!(!desk.connect(&server, &(files("both") + TRUST)).stderr.contains("warning"));
    let outcome = desk.connect(&server, &(files("kem") + TRUST));
    outcome.failed(1, "unsupported_certificate");
    assert!(outcome.stderr.starts_with("warning: kem.pem is not for a client"));
}

#[test]
fn without_ca_the_systems_roots_decide() {
    let desk = Desk::new();
    desk.issue_classical();
    let server = desk.serve("kem", "");
    let connect = |roots| {
        let mut command = desk.connect_command(server.port, "");
        Process::start(command.env("SSL_CERT_FILE", roots).env_remove("SSL_CERT_DIR")).feed(b"ping")
    };
    connect("old/root.pem").failed(1, "--ca names others");
    assert_eq!(connect("ca/root.pem").succeeded(), b"ping");
    // Whatever this system's own store holds, or if it has none.
    desk.connect(&server, "").failed(1, "root");
}

#[test]
fn the_name_is_checked_and_may_be_set() {
    let desk = Desk::new();
    desk.run("ca issue ca --name db.test --out db", b"").succeeded();
    let server = desk.serve("db", "");
    desk.connect(&server, TRUST).failed(1, "not valid for 127.0.0.1: it holds db.test");
    desk.echo(&server, "--ca ca/root.pem --name DB.test");
}

#[test]
fn requirements_that_are_met_change_nothing() {
    let desk = Desk::new();
    let server = desk.serve("kem", "");
    for list in ["pq-kex", "pq-auth", "kemtls", "pq-kex,PQ_AUTH,kemtls"] {
        has(
            &desk.echo(&server, &format!("{TRUST} --require {list}")),
            json!({"protocol": "kemtls"}),
        );
    }
}

#[test]
fn a_server_that_falls_short_of_a_requirement_gets_no_data() {
    let desk = Desk::new();
    desk.issue_classical();
    desk.issue("mldsa", "ca --alg ML-DSA-65");
    desk.issue("kem-of-old", "old");
    desk.issue("x25519", "ca --alg X25519");
    desk.write("roots.pem", desk.read("ca/root.pem") + &desk.read("old/root.pem"));
    for (certificate, requirement) in [
        ("mldsa", "kemtls"),
        ("ecdsa", "pq-auth"),
        ("kem-of-old", "pq-auth"),
        ("x25519", "pq-auth"),
    ] {
        let (port, server) = desk.scripted_server(certificate, |config, socket| {
            Stream::accept(config, socket).is_ok_and(|mut stream| stream.read(&mut [0]).is_ok())
        });
        let options = format!("--ca roots.pem --early --require {requirement}");
        let outcome = Process::start(&mut desk.connect_command(port, &options)).feed(b"secret");
        outcome.failed(1, &format!("{requirement} is required"));
        assert!(!server.join().unwrap());
    }

    let mut server = desk.serve("kem", "--groups X25519");
    desk.connect(&server, &format!("{TRUST} --require pq-kex")).failed(1, "pq-kex is required");
    server.logs("error: the peer shares no key exchange group");
}

#[test]
fn a_classical_key_exchange_shows_on_both_sides() {
    let desk = Desk::new();
    let mut server = desk.serve("kem", "--groups x25519");
    let expected = json!({"group": "X25519", "pq_key_exchange": false, "hello_retry": false});
    has(&desk.echo(&server, TRUST), expected);
    assert!(desk.connect(&server, TRUST).stderr.contains("X25519 (not post-quantum)"));
    server.logs("X25519 (not post-quantum)");
}

#[test]
fn a_server_asks_for_a_retry_to_reach_a_hybrid_group() {
    let desk = Desk::new();
    let mut server = desk.serve("kem", "");
    let report = desk.echo(&server, &format!("{TRUST} --groups secp256r1,mlkem768_x25519"));
    has(&report, json!({"group": "X25519MLKEM768", "hello_retry": true}));
    server.logs("hello retry");
}

#[test]
fn a_group_that_is_not_standard_needs_naming_on_both_sides() {
    let desk = Desk::new();
    let named = format!("{TRUST} --groups p256_mlkem512");
    desk.connect(&desk.serve("kem", ""), &named).failed(1, "shares no group");
    let server = desk.serve("kem", "--groups P256-MLKEM512");
    desk.connect(&server, TRUST).failed(1, "shares no group");
    has(&desk.echo(&server, &named), json!({"group": "P256-MLKEM512"}));
}

#[test]
fn cipher_suites_and_application_protocols_can_be_chosen() {
    let desk = Desk::new();
    let mut server = desk.serve("kem", "--alpn h2,echo");
    let options = format!("{TRUST} --cipher-suites tls-chacha20-poly1305-sha256 --alpn echo");
    has(&desk.echo(&server, &options), json!({"cipher_suite": "TLS_CHACHA20_POLY1305_SHA256"}));
    server.logs("ALPN echo");
    desk.connect(&server, &format!("{TRUST} --alpn smtp")).failed(1, "no_application_protocol");
}

#[test]
fn a_wrong_call_has_status_2_and_a_failure_status_1() {
    let desk = Desk::new();
    let server = desk.serve("kem", "");
    for (options, status, words) in [
        ("--groups X25519MLKEM769", 2, "did you mean X25519MLKEM768?"),
        ("--require pq", 2, "there are pq-kex, pq-auth and kemtls"),
        ("--ca ca/root.pem --require pq-kex --groups X25519", 2, "no group is post-quantum"),
        ("--ca ca/root.pem --cipher-suites rc4", 2, "unknown cipher suite"),
        ("--cert kem.pem", 2, "needs its --key"),
        ("--name a/b", 2, "not a valid DNS name"),
        ("--handshake-timeout 0", 2, "above zero"),
        ("--ca absent.pem", 1, "absent.pem: cannot read"),
        ("--ca kem.key", 1, "expected a certificate"),
    ] {
        desk.connect(&server, options).failed(status, words);
    }
    let serve = format!("serve --echo --listen 127.0.0.1:{}", server.port);
    for (line, status, words) in [
        ("connect localhost".into(), 2, "is not HOST:PORT"),
        (serve.clone(), 2, "needs --cert and --key"),
        (serve.replace("--echo", &files("kem")), 2, "--echo"),
        (serve.clone() + " --cert kem.pem --key ca/root.key", 1, "does not belong to kem.pem"),
        (serve + &files("kem"), 1, "cannot listen on"),
    ] {
        desk.run(&line, b"").failed(status, words);
    }
}
