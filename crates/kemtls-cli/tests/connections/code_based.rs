//! HQC, BIKE and Classic McEliece, in the set-ups of the published study of hybrid KEMTLS.

use serde_json::json;

use crate::kit::{Desk, files, has};

const TRUST: &str = "--ca ca/root.pem";

/// Five ways to authenticate, under each of the two groups.
fn ten_set_ups_work(groups: [&str; 2], mceliece: &str, composite: &str) {
    let desk = Desk::new();
    desk.run("ca init study --alg MLDSA87-ECDSA-P521 --issuer-alg MLDSA65-ECDSA-P384", b"")
        .succeeded();
    let all_groups = format!("--groups {}", groups.join(","));
    let serve = |algorithm: &str| {
        desk.issue(algorithm, &format!("study --alg {algorithm}"));
        desk.serve(algorithm, &all_groups)
    };
    let (large, signing) = (serve(mceliece), serve(composite));
    for group in groups {
        let same = serve(group);
        for (server, algorithm, protocols) in [
            (&same, group, ["kemtls", "kemtls-pdk"]),
            (&large, mceliece, ["kemtls", "kemtls-pdk"]),
            (&signing, composite, ["tls13", "tls13"]),
        ] {
            let options =
                format!("--ca study/root.pem --groups {group} --cache {group}.{algorithm}");
            for (protocol, is_second) in protocols.into_iter().zip([false, true]) {
                let expected = json!({
                    "protocol": protocol,
                    "group": group,
                    "server_auth": algorithm,
                    "pq_authentication": true,
                    "cached_certificate": is_second && protocol == "tls13",
                });
                has(&desk.echo(server, &options), expected);
            }
        }
    }
}

#[test]
fn the_set_ups_of_level_1_work() {
    ten_set_ups_work(["P256-HQC-1", "P256-BIKE-L1"], "P256-McEliece348864", "MLDSA44-ECDSA-P256");
}

#[test]
fn the_set_ups_of_level_3_work() {
    ten_set_ups_work(["P384-HQC-3", "P384-BIKE-L3"], "P384-McEliece460896", "MLDSA65-ECDSA-P384");
}

#[test]
fn the_set_ups_of_level_5_work() {
    ten_set_ups_work(["P521-HQC-5", "P521-BIKE-L5"], "P521-McEliece6688128", "MLDSA87-ECDSA-P521");
}

#[test]
fn a_mceliece_key_can_be_pinned_and_its_certificate_is_held_to_the_limits() {
    let desk = Desk::new();
    desk.issue("large", "ca --alg P256-McEliece348864");
    let server = desk.serve("large", "");
    let report = desk.echo(&server, "--server-key large.pem");
    has(&report, json!({"protocol": "kemtls-pdk"}));
    assert!(report["handshake_bytes_received"].as_u64().unwrap() < 2000);
    for flag in ["--max-message-size", "--max-certificate-size"] {
        let words = format!("the limit is 204800 (set by {flag})");
        desk.connect(&server, &format!("{TRUST} {flag} 200KiB")).failed(1, &words);
        desk.echo(&server, &format!("{TRUST} {flag} 300KiB"));
    }
}

#[test]
fn an_early_mceliece_certificate_is_skipped_by_a_server_that_wants_none() {
    let desk = Desk::new();
    desk.issue("client", "ca --usage client --alg P256-McEliece348864");
    let options = files("client") + "--server-key kem.pem";
    has(&desk.echo(&desk.serve("kem", ""), &options), json!({"client_auth": null}));

    let mut server = desk.serve("kem", "--max-certificate-size 200KiB");
    assert_eq!(desk.connect(&server, &options).status, Some(1));
    server.logs("the limit is 204800 (set by --max-certificate-size)");
}

#[test]
fn mceliece_as_a_group_is_a_wrong_call() {
    let desk = Desk::new();
    for command in [
        "connect 127.0.0.1:0".into(),
        format!("serve --echo --listen 127.0.0.1:0 {}", files("kem")),
    ] {
        let outcome = desk.run(&format!("{command} --groups P256-McEliece348864"), b"");
        outcome.failed(2, "a key share holds at most 65,535");
    }
}
