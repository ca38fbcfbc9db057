//! What `trust.pem` and a kept certificate save, and the choice among a client's certificates.

use serde_json::{Value, json};

use crate::kit::{Desk, files, has};

const TRUST: &str = "--ca ca/trust.pem";
const CLIENT_CA: &str = "--client-ca ca/trust.pem";

fn bytes(report: &Value, way: &str) -> u64 {
    report[format!("handshake_bytes_{way}")].as_u64().unwrap()
}

#[test]
fn a_known_issuer_halves_each_full_handshake() {
    let desk = Desk::new();
    desk.issue("signing", "ca --alg ML-DSA-65");
    desk.issue("client", "ca --usage client");
    let mutual = format!("{TRUST} {}", files("client"));
    for (server, options, way, most) in [
        (desk.serve("kem", ""), TRUST, "received", 6_400),
        (desk.serve("signing", ""), TRUST, "received", 10_400),
        (desk.serve("kem", CLIENT_CA), &mutual, "sent", 7_900),
    ] {
        let report = desk.echo(&server, options);
        assert!(bytes(&report, way) <= most && report["issuers_omitted"] == true, "{report:#}");
        let whole = desk.echo(&server, &format!("{options} --no-known-issuers"));
        assert!(
            bytes(&whole, way) > most + 5_000 && whole["issuers_omitted"] == false,
            "{whole:#}"
        );
    }
}

#[test]
fn a_kept_certificate_leaves_mutual_pdk_under_three_kilobytes() {
    for (algorithm, most) in [("MLKEM768-X25519", 3_000), ("P256-McEliece348864", 2_500)] {
        let desk = Desk::new();
        desk.issue("both", &format!("ca --usage both --alg {algorithm}"));
        let (server, options) =
            (desk.serve("both", CLIENT_CA), format!("{TRUST} --cache cache {}", files("both")));
        has(
            &desk.echo(&server, &options),
            json!({"protocol": "kemtls", "kept_certificate": false}),
        );
        let report = desk.echo(&server, &options);
        has(
            &report,
            json!({"protocol": "kemtls-pdk", "kept_certificate": true, "client_auth": algorithm}),
        );
        assert!(bytes(&report, "sent") <= most, "{report:#}");
        let whole = desk.echo(&server, &format!("{options} --no-kept-certificate"));
        has(&whole, json!({"protocol": "kemtls-pdk", "kept_certificate": false}));
    }
}

#[test]
fn under_the_root_alone_a_cache_teaches_the_issuer_for_other_names() {
    let desk = Desk::new();
    let server = desk.serve("kem", "");
    let options = "--ca ca/root.pem --cache cache";
    has(&desk.echo(&server, options), json!({"issuers_omitted": false}));
    let report = desk.echo(&server, &format!("{options} --name localhost"));
    has(&report, json!({"protocol": "kemtls", "issuers_omitted": true}));
    assert_eq!(desk.read("cache/localhost.pem"), desk.read("kem.pem"));
}

#[test]
fn no_issuer_is_listed_under_the_systems_roots() {
    let desk = Desk::new();
    let server = desk.serve("kem", "");
    for name in ["127.0.0.1", "localhost"] {
        let options = format!("--cache cache --name {name} --report report.json");
        let mut command = desk.connect_command(server.port, &options);
        command.env("SSL_CERT_FILE", "ca/trust.pem").env_remove("SSL_CERT_DIR");
        crate::kit::Process::start(&mut command).feed(b"").succeeded();
        assert!(bytes(&desk.read("report.json").parse().unwrap(), "received") > 11_000);
    }
}

#[test]
fn a_client_shows_the_certificate_of_the_ca_that_the_server_names() {
    let desk = Desk::new();
    desk.run("ca init other", b"").succeeded();
    desk.issue("stranger", "other --usage client");
    desk.issue("client", "ca --usage client");
    let server = desk.serve("kem", CLIENT_CA);
    let options = format!("{TRUST} --cache cache {} {}", files("stranger"), files("client"));
    for (protocol, kept) in [("kemtls", false), ("kemtls-pdk", true)] {
        has(&desk.echo(&server, &options), json!({"protocol": protocol, "kept_certificate": kept}));
    }
}
