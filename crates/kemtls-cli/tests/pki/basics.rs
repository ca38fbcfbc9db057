//! Making, inspecting and verifying keys and certificates.

use std::fs;

use serde_json::json;

use crate::desk::Desk;

#[test]
fn the_defaults_are_a_hybrid_kem_server_under_a_composite_ca() {
    let desk = Desk::with_certificate();
    let chain = desk.json("inspect db.pem");
    assert_eq!(chain.as_array().unwrap().len(), 2);
    assert_eq!(chain[0]["key_algorithm"], "MLKEM768-X25519");
    assert_eq!(chain[0]["key_usage"], json!(["keyEncipherment"]));
    assert_eq!(chain[0]["extended_key_usage"], json!(["server"]));
    assert_eq!(chain[0]["signature_algorithm"], "MLDSA65-ECDSA-P256");
    assert_eq!(chain[1]["signature_algorithm"], "MLDSA65-ECDSA-P256");
    assert_eq!(chain[1]["path_length"], 0);
    assert!(desk.ok("verify db.pem --ca ca/root.pem --name DB.test.").contains("OK for"));
}

#[cfg(unix)]
#[test]
fn private_keys_and_the_cas_folder_are_for_their_owner_alone() {
    use std::os::unix::fs::PermissionsExt;
    let desk = Desk::with_certificate();
    desk.ok("key new --alg ed25519 --out new.key");
    let mode = |name| desk.0.path().join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!(["db.key", "new.key", "ca/root.key", "ca/issuer.key"].map(mode), [0o600; 4]);
    assert_eq!(mode("ca"), 0o700);
}

#[test]
fn the_issuer_follows_the_roots_algorithm_unless_given() {
    let desk = Desk::new();
    desk.ok("ca init a --alg ml_dsa_44");
    desk.ok("ca init b --alg secp384r1 --issuer-alg ed25519");
    assert_eq!(desk.json("inspect a/issuer.pem")[0]["key_algorithm"], "ML-DSA-44");
    let issuer = &desk.json("inspect b/issuer.pem")[0];
    assert_eq!(issuer["key_algorithm"], "Ed25519");
    assert_eq!(issuer["signature_algorithm"], "ECDSA-SHA384");
    assert_eq!(issuer["post_quantum"], false);
}

#[test]
fn names_may_be_listed_or_repeated_and_the_prefix_keeps_its_dots() {
    let desk = Desk::with_certificate();
    desk.ok("ca issue ca --name a.test *.b.test --name ::1 --out a.test");
    assert_eq!(desk.json("inspect a.test.pem")[0]["names"], json!(["a.test", "*.b.test", "::1"]));
    assert_eq!(desk.ok("key public a.test.key"), desk.ok("key public a.test.pem"));
}

#[test]
fn nothing_is_overwritten_without_force() {
    let desk = Desk::with_certificate();
    let files = || ["db.key", "ca/root.key"].map(|name| desk.read(name));
    let before = files();
    let lines = ["key new --out db.key", "ca issue ca --name a --out db", "ca init ca"];
    for line in lines {
        desk.fails(line, 1, "--force");
    }
    assert_eq!(files(), before);
    for line in lines {
        let before = files();
        desk.ok(&format!("{line} --force"));
        assert_ne!(files(), before);
    }
}

#[test]
fn a_refused_issue_leaves_no_file_and_no_record() {
    let desk = Desk::with_certificate();
    fs::remove_file(desk.0.path().join("db.key")).unwrap();
    desk.fails("ca issue ca --name a --out db", 1, "db.pem: already exists");
    desk.fails("ca issue ca --name a --out missing/db", 1, "missing/db.key: cannot write");
    desk.fails("ca issue ca --name a:443 --out new", 2, "not a valid DNS name");
    desk.fails("ca issue ca --name a --days 0 --out new", 2, "a day at least");
    desk.fails("ca issue ca --name a --out ca/", 2, "start of a file name");
    desk.fails("ca issue ca --name a --out ca/issuer --force", 2, "the CA's own file");
    desk.fails("ca issue nowhere --name a --out new", 1, "nowhere: cannot open the CA");
    assert_eq!(desk.list("."), ["ca", "db.pem"]);
    assert_eq!(desk.list("ca/issued").len(), 1);
}

#[test]
fn a_wrong_algorithm_is_a_wrong_call() {
    let desk = Desk::new();
    desk.fails("ca init ca --alg X-Wing", 2, "MLKEM768-X25519 is a KEM, and a CA must sign");
    desk.fails("ca init ca --issuer-alg mlkem768", 2, "ML-KEM-768 is a KEM");
    desk.fails("ca init ca --alg ML-DSA-66", 2, "did you mean ML-DSA-65?");
    desk.fails("key new --alg ML-KEM-786 --out k", 2, "did you mean ML-KEM-768?");
    assert!(desk.list(".").is_empty());
}

#[test]
fn a_signing_leaf_under_a_composite_ca_comes_with_advice_that_works() {
    let desk = Desk::with_certificate();
    let [_, warning] = desk.run("ca issue ca --name a --alg ECDSA-P256 --out a", 0);
    assert!(warning.starts_with("warning: stock clients"), "{warning}");
    desk.ok(warning.split('`').nth(1).unwrap().strip_prefix("kemtls ").unwrap());
    desk.ok("ca issue DIR --name a --alg ECDSA-P256 --out b");
}

#[test]
fn a_lifetime_that_is_cut_is_reported() {
    let desk = Desk::with_certificate();
    let [_, warning] = desk.run("ca issue ca --name a --days 99999 --out a", 0);
    assert!(warning.contains("was cut"), "{warning}");
    let chain = desk.json("inspect a.pem");
    assert_eq!(chain[0]["not_after"], chain[1]["not_after"]);
}

#[test]
fn verify_names_the_cause_of_a_refusal() {
    let desk = Desk::with_certificate();
    desk.ok("ca init other");
    desk.fails("verify db.pem --ca ca/root.pem --name a.test", 1, "a.test: it holds db.test");
    desk.fails("verify db.pem --ca other/root.pem", 1, "is unknown");
    desk.fails("verify db.key --ca ca/root.pem", 1, "db.key: expected a certificate, but found a");
    desk.fails("verify db.pem --ca ca/root.pem --name https://db.test", 2, "the host alone");
}

#[test]
fn a_client_certificate_verifies_only_without_a_server_name() {
    let desk = Desk::with_certificate();
    desk.ok("ca issue ca --name alice --usage client --out alice");
    desk.ok("verify alice.pem --ca ca/root.pem");
    desk.fails("verify alice.pem --ca ca/root.pem --name alice", 1, "not for server use");
}

#[test]
fn a_limit_is_named_by_its_flag() {
    let desk = Desk::with_certificate();
    let words = "the limit 1024 bytes (set by --max-file-size)";
    desk.fails("inspect db.pem --max-file-size 1KiB", 1, words);
    desk.fails("--max-file-size 1024 ca issue ca --name a --out a", 1, words);
    desk.fails("inspect db.pem --max-file-size lots", 2, "--max-file-size");
    let words = "2 certificates, and the limit is 1 (set by --max-chain)";
    desk.fails("verify db.pem --ca ca/root.pem --max-chain 1", 1, words);
}

#[test]
fn inspect_is_short_and_shows_a_key_by_its_fingerprint_alone() {
    let desk = Desk::with_certificate();
    let leaf = &desk.json("inspect db.pem")[0];
    let expected = json!([{
        "type": "private_key",
        "key_algorithm": "MLKEM768-X25519",
        "key_fingerprint": leaf["key_fingerprint"],
        "post_quantum": true,
    }]);
    assert_eq!(desk.json("inspect db.key"), expected);
    assert_eq!(desk.ok("inspect db.key").lines().count(), 4);
    assert!(desk.ok("inspect db.pem").lines().count() < 25);
}

#[test]
fn inspect_escapes_control_characters_in_names() {
    let desk = Desk::with_certificate();
    let chain = kemtls_pki::Chain::load(desk.0.path().join("db.pem")).unwrap();
    let mut der = chain.certificates().next().unwrap().to_vec();
    while let Some(at) = der.windows(7).position(|bytes| bytes == b"db.test") {
        der[at..at + 7].copy_from_slice(b"a\n\x1b[2Jb");
    }
    fs::write(desk.0.path().join("odd.der"), der).unwrap();
    let shown = desk.ok("inspect odd.der");
    assert_eq!(shown.matches(r"a\n\u{1b}[2Jb").count(), 2, "{shown}");
}

#[test]
fn algorithms_lists_every_row_and_one_default_of_each_kind() {
    let (desk, table) = (Desk::new(), &kemtls_crypto::ALGORITHMS);
    let (list, text) = (desk.json("algorithms"), desk.ok("algorithms"));
    let rows = list.as_array().unwrap();
    assert_eq!(rows.len(), table.groups.len() + table.key_algorithms().count());
    assert!(rows.iter().all(|row| text.contains(row["name"].as_str().unwrap())));
    let defaults: Vec<_> = rows.iter().filter(|row| row["default"] == true).collect();
    let names: Vec<_> = defaults.iter().map(|row| &row["name"]).collect();
    assert_eq!(names, ["X25519MLKEM768", "MLKEM768-X25519", "MLDSA65-ECDSA-P256"]);
    assert_eq!(defaults[1]["code_point"], 0xFF83);
    assert_eq!(defaults[1]["oid"], "1.3.6.1.5.5.7.6.58");
    assert_eq!(defaults[1]["ciphertext_bytes"], 1120);
}

#[test]
fn algorithms_says_which_code_runs_and_one_variable_turns_the_kernels_off() {
    let desk = Desk::new();
    let has_kernels = kemtls_crypto::back_ends()[0].crates == ["kemtls-kernels"];
    for (value, are_on) in [("", has_kernels), ("1", false)] {
        let print =
            |line| desk.command(line).env("KEMTLS_NO_KERNELS", value).output().unwrap().stdout;
        let text = String::from_utf8(print("algorithms")).unwrap();
        assert_eq!(text.matches("  kemtls-kernels\n").count(), 3 * usize::from(are_on), "{text}");

        let rows: Vec<serde_json::Value> =
            serde_json::from_slice(&print("algorithms --json")).unwrap();
        for (name, operations) in [
            ("X25519MLKEM768", &["X25519", "ML-KEM"][..]),
            ("ML-KEM-512", &["ML-KEM"]),
            ("MLDSA65-Ed25519", &["ML-DSA verification"]),
            ("ECDSA-P256", &[]),
        ] {
            let code = rows.iter().find(|row| row["name"] == name).unwrap()["back_ends"]
                .as_object()
                .unwrap();
            assert!(code.keys().eq(operations), "{name}: {code:?}");
            assert!(code.values().all(|crates| (crates[0] == "kemtls-kernels") == are_on));
        }
    }
}

#[cfg(unix)]
#[test]
fn a_closed_pipe_ends_the_output_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let desk = Desk::new();
    let output = desk.command("algorithms").stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}
