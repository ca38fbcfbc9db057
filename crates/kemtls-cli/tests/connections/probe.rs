//! `probe`. The ways in which a path can fail are tested beside its code, in `src/probe`.

use serde_json::json;

use crate::kit::{Desk, has};

#[test]
fn probe_reports_what_serve_was_given() {
    let desk = Desk::new();
    desk.issue("signing", "ca --alg ECDSA-P256");
    let server = desk.serve("kem signing", "--groups X25519MLKEM768,X25519");
    let probe = format!("probe 127.0.0.1:{} --handshake-timeout 1m", server.port);

    let found = desk.run(&format!("{probe} --json"), b"").stdout;
    let expected = json!({
        "validated": false,
        "default": {"protocol": "kemtls", "group": "X25519MLKEM768", "server_auth": "MLKEM768-X25519"},
        "groups": ["X25519MLKEM768", "X25519"],
        "signatures": ["ECDSA-P256"],
        "kems": ["MLKEM768-X25519"],
        "kemtls": true,
        "pdk": true,
        "large_hello": true,
        "split_hello": true,
    });
    has(&serde_json::from_slice(&found).unwrap(), expected);

    let text = String::from_utf8(desk.run(&probe, b"").stdout).unwrap();
    assert!(
        text.contains("not validated") && text.contains("KEMTLS        MLKEM768-X25519"),
        "{text}"
    );
}
