//! `--cache` and `--server-key`.

use serde_json::json;

use crate::kit::{Desk, Process, has};

const CACHE: &str = "--ca ca/root.pem --cache cache";
const ENTRY: &str = "cache/127.0.0.1.pem";

#[test]
fn a_cache_turns_the_next_connection_to_a_kem_certificate_into_pdk() {
    let desk = Desk::new();
    let server = desk.serve("kem", "");
    has(&desk.echo(&server, CACHE), json!({"protocol": "kemtls"}));
    let expected = json!({"protocol": "kemtls-pdk", "cached_certificate": false, "resumed": false});
    has(&desk.echo(&server, CACHE), expected);
    assert_eq!(desk.list("cache"), ["127.0.0.1.pem"]);
    assert_eq!(desk.read(ENTRY), desk.read("kem.pem"));
    has(&desk.echo(&server, &format!("{CACHE} --name localhost")), json!({"protocol": "kemtls"}));
}

#[test]
fn a_cache_spares_the_next_connection_a_signing_chain() {
    let desk = Desk::new();
    desk.issue("signing", "ca --alg ML-DSA-65");
    let server = desk.serve("signing", "");
    let [first, second] = [(); 2].map(|()| desk.echo(&server, CACHE));
    has(&first, json!({"protocol": "tls13", "cached_certificate": false}));
    has(&second, json!({"protocol": "tls13", "cached_certificate": true, "resumed": false}));
    let [first, second] = [first, second].map(|r| r["handshake_bytes_received"].as_u64().unwrap());
    assert!(second < first / 2);
}

#[test]
fn a_rotated_key_costs_one_full_handshake_and_shows() {
    let desk = Desk::new();
    desk.echo(&desk.serve("kem", ""), CACHE);
    desk.issue("next", "ca");
    let mut server = desk.serve("next", "");
    let outcome = desk.connect(&server, CACHE);
    assert!(outcome.succeeded() == b"ping\n" && outcome.stderr.contains("fell back"));
    server.logs("fell back");
    has(&desk.echo(&server, CACHE), json!({"protocol": "kemtls-pdk"}));
}

#[test]
fn a_rotated_signing_certificate_is_sent_and_then_cached() {
    let desk = Desk::new();
    for name in ["first", "next"] {
        desk.issue(name, "ca --alg Ed25519");
        let server = desk.serve(name, "");
        let cached = [(); 2].map(|()| desk.echo(&server, CACHE)["cached_certificate"] == true);
        assert_eq!(cached, [false, true]);
    }
}

#[test]
fn a_cached_chain_is_worth_nothing_under_other_roots() {
    let desk = Desk::new();
    desk.issue_classical();
    desk.issue("signing", "ca --alg ML-DSA-44");
    for certificate in ["kem", "signing"] {
        let server = desk.serve(certificate, "");
        desk.echo(&server, CACHE);
        desk.connect(&server, "--ca old/root.pem --cache cache").failed(1, "is unknown");
    }
}

#[test]
fn a_damaged_entry_is_replaced() {
    let desk = Desk::new();
    let server = desk.serve("kem", "");
    desk.echo(&server, CACHE);
    for damage in [&b""[..], b"\xFF\0", &desk.read("kem.pem").as_bytes()[..900]] {
        desk.write(ENTRY, damage);
        has(&desk.echo(&server, CACHE), json!({"protocol": "kemtls"}));
        assert_eq!(desk.read(ENTRY), desk.read("kem.pem"));
    }
}

#[test]
fn an_entry_that_cannot_be_written_is_a_warning() {
    let desk = Desk::new();
    std::fs::create_dir_all(desk.path(ENTRY)).unwrap();
    let outcome = desk.connect(&desk.serve("kem", ""), CACHE);
    assert!(outcome.succeeded() == b"ping\n" && outcome.stderr.contains("was not cached"));
}

#[test]
fn a_server_key_may_be_a_public_key_or_a_certificate_and_needs_no_name() {
    let desk = Desk::new();
    desk.write("kem.pub", desk.run("key public kem.key", b"").succeeded());
    let server = desk.serve("kem", "");
    for options in ["--server-key kem.pub", "--server-key kem.pem --name localhost"] {
        has(
            &desk.echo(&server, options),
            json!({"protocol": "kemtls-pdk", "pq_authentication": true}),
        );
    }
    // The server has no key under this name, so it sends its chain, whose leaf holds the pin.
    has(
        &desk.echo(&server, "--server-key kem.pub --name other.test"),
        json!({"protocol": "kemtls"}),
    );
}

#[test]
fn a_wrong_server_key_fails_unless_roots_vouch_for_the_server() {
    let desk = Desk::new();
    desk.issue("other", "ca");
    desk.issue("small", "ca --alg ML-KEM-512");
    let server = desk.serve("kem", "");
    desk.connect(&server, "--server-key other.pem").failed(1, "does not hold the pinned key");
    desk.connect(&server, "--server-key small.pem").failed(1, "the pinned key's algorithm");
    let outcome = desk.connect(&server, "--server-key other.pem --ca ca/root.pem");
    assert!(outcome.succeeded() == b"ping\n" && outcome.stderr.contains("fell back"));
}

#[test]
fn a_signing_pin_that_only_the_roots_make_up_for_brings_a_warning() {
    let desk = Desk::new();
    desk.issue("pinned", "ca --alg Ed25519");
    for (served, warned) in [("pinned", false), ("kem", true)] {
        let outcome =
            desk.connect(&desk.serve(served, ""), "--server-key pinned.pem --ca ca/root.pem");
        assert_eq!(outcome.succeeded(), b"ping\n");
        assert_eq!(outcome.stderr.contains("is not the pinned one"), warned);
    }
}

#[test]
fn a_reset_costs_no_cache_entry_and_a_classical_server_then_needs_allow_downgrade() {
    let desk = Desk::new();
    desk.issue("classical", "ca --alg ECDSA-P256");
    desk.echo(&desk.serve("kem", ""), CACHE);
    let entry = desk.read("cache/127.0.0.1.pem");
    // Closing with the hello unread sends a reset.
    let (port, server) = desk.scripted_server("kem", |_, socket| socket.peek(&mut [0]).unwrap());
    let outcome = Process::start(&mut desk.connect_command(port, CACHE)).feed(b"secret");
    assert_eq!((outcome.status, server.join().unwrap()), (Some(1), 1));

    for weaker in [desk.serve("classical", ""), desk.serve("kem", "--groups X25519")] {
        desk.connect(&weaker, CACHE).failed(1, "--allow-downgrade");
        let outcome = desk.connect(&weaker, &format!("{CACHE} --allow-downgrade"));
        assert_eq!(outcome.succeeded(), b"ping\n");
        assert!(outcome.stderr.contains("warning: allowed a downgrade"), "{}", outcome.stderr);
    }
    assert_eq!(desk.read("cache/127.0.0.1.pem"), entry);
}
