//! Each sample as a later release might write it. It is refused with the cause, and no file changes.

use std::fs;

use base64ct::{Base64, Encoding};
use serde_json::json;

use crate::{
    kit::{Desk, has},
    samples::files_in,
};

const SERVE: &str = "serve --listen 127.0.0.1:0 --echo";
const ACME: &str = "acme serve acme/ca --listen 127.0.0.1:0 --allow a.test";

impl Desk {
    /// Samples in which the first `old` of a file has become `new`.
    fn with_text(file: &str, old: &str, new: &str) -> Self {
        let desk = Self::with_samples();
        assert!(desk.read(file).contains(old));
        desk.write(file, desk.read(file).replacen(old, new, 1));
        desk
    }

    /// The same inside a file's first PEM block, where the last byte of `old` becomes `new`.
    fn with_der(file: &str, old: &[u8], new: u8) -> Self {
        let desk = Self::with_samples();
        let text = desk.read(file);
        let body = text.split("-----").nth(2).unwrap();
        let mut der = Base64::decode_vec(&body.replace('\n', "")).unwrap();
        let start = der.windows(old.len()).position(|part| part == old).unwrap();
        der[start + old.len() - 1] = new;
        desk.write(file, text.replacen(body, &format!("\n{}\n", Base64::encode_string(&der)), 1));
        desk
    }

    #[track_caller]
    fn refuses(&self, lines: &[&str], words: &str) {
        let before = files_in(&self.path(""));
        for line in lines {
            self.run(line, b"").failed(1, words);
            assert!(files_in(&self.path("")) == before, "{line} changed the files");
        }
    }
}

#[test]
fn a_ca_folder() {
    let lines = [
        "ca list ca",
        "ca issue ca --name a.test --out new",
        "ca sign ca --csr requests/signature.csr --out new.pem",
        "ca challenge ca --csr requests/challenge.csr --out new.pem",
        "ca revoke ca server.pem",
        "ca crl ca --out ca.crl --force",
        "ca init ca --force",
        "acme bind ca --allow a.test",
        &ACME.replace("acme/ca", "ca"),
    ];
    Desk::with_text("ca/format", "2", "1000").refuses(&lines, "format 1000");
}

#[test]
fn a_revocation() {
    let names = Desk::with_samples().list("ca/issued");
    let name = names.iter().find(|name| name.ends_with(".revoked")).unwrap();
    let desk = Desk::with_text(&format!("ca/issued/{name}"), "1", "1000");
    desk.refuses(&["ca list ca", "ca crl ca --out ca.crl --force"], "format 1000");
}

#[test]
fn a_challenge() {
    let desk = Desk::with_der("requests/challenge.pem", &[2, 1, 1], 100);
    let files = "requests/challenge.csr --challenge requests/challenge.pem";
    let answer = format!("csr answer {files} --key keys/MLKEM768-X25519.key");
    let sign = format!(
        "ca sign ca --csr {files} --answer {} --out new.pem",
        desk.read("requests/answer.txt")
    );
    desk.refuses(&[&answer, &sign], "the newer format 100; upgrade kemtls");
}

#[test]
fn an_acme_database() {
    let desk = Desk::with_samples();
    let database = rusqlite::Connection::open(desk.path("acme/ca/acme.sqlite")).unwrap();
    database.execute_batch("INSERT INTO acme_migrations VALUES (1000)").unwrap();
    database.close().unwrap();
    desk.refuses(&[ACME, "acme bind acme/ca --allow a.test"], "format 1000");
}

#[test]
fn an_acme_plan() {
    let desk = Desk::with_text("acme/proof.acme.json", ": 1,", r#": 1000, "new": true,"#);
    desk.refuses(&["acme renew acme/proof --force", "acme revoke acme/proof"], "format 1000");
}

#[test]
fn ticket_keys() {
    let lines = ["tickets rotate ticket-keys", "serve --config serve.toml"];
    Desk::with_text("ticket-keys", "keys 1", "keys 1000").refuses(&lines, "its format is 1000");
}

#[test]
fn a_configuration() {
    for command in ["serve", "tunnel"] {
        let newer = "version = 1000\nnew = true";
        let desk = Desk::with_text(&format!("{command}.toml"), "version = 1", newer);
        desk.refuses(&[&format!("{command} --config {command}.toml")], "for a newer kemtls");
    }
}

#[test]
fn a_standard_format_with_a_higher_version() {
    let serve = format!("{SERVE} --cert server.pem --key server.key");
    Desk::with_der("server.key", &[2, 1, 0], 9).refuses(&[&serve], "unknown version");
    Desk::with_der("ca.crl", &[2, 1, 1], 9).refuses(&["inspect ca.crl"], "unknown version");
    let desk = Desk::with_der("requests/signature.csr", &[2, 1, 0], 9);
    desk.refuses(&["csr verify requests/signature.csr"], "unknown version");
    let desk = Desk::with_der("server.pem", &[0xa0, 3, 2, 1, 2], 9);
    desk.refuses(&["verify server.pem --ca ca/root.pem"], "version");
}

/// 2.16.840.1.101.3.4.4.1
const ML_KEM_512: &[u8] = &[0x60, 0x86, 0x48, 1, 0x65, 3, 4, 4, 1];

#[test]
fn a_key_of_an_algorithm_that_came_later() {
    let desk = Desk::with_der("acme/proof.key", ML_KEM_512, 99);
    desk.refuses(&["key public acme/proof.key"], "2.16.840.1.101.3.4.4.99");
    let desk = Desk::with_der("acme/proof.pem", ML_KEM_512, 99);
    desk.refuses(&["verify acme/proof.pem --ca acme/ca/root.pem"], "2.16.840.1.101.3.4.4.99");
}

#[test]
fn a_proof_of_another_version_which_has_another_oid() {
    let csr = kemtls_ca::Csr::load(crate::samples::sample("requests/generation.csr")).unwrap();
    // The request's own header and its body's take 4 bytes each; then comes the algorithm.
    let rest = &csr.der()[8 + usize::from(u16::from_be_bytes([csr.der()[6], csr.der()[7]]))..];
    let desk = Desk::with_der("requests/generation.csr", &rest[..2 + usize::from(rest[1])], 99);
    desk.refuses(&["ca sign ca --csr requests/generation.csr --out new.pem"], "is no known proof");
}

/// A cache holds copies, so there a refusal would only turn a saving into a failure.
#[test]
fn a_cache_entry_that_is_not_understood_is_fetched_again_and_other_files_stay() {
    let desk = Desk::with_samples();
    for name in ["localhost.pem", "localhost.v2"] {
        desk.write(&format!("cache/{name}"), "newer");
    }
    let options = "--ca ca/root.pem --name localhost --cache cache";
    has(&desk.echo(&desk.serve("server", ""), options), json!({ "protocol": "kemtls" }));
    assert_eq!(desk.read("cache/localhost.pem"), desk.read("server.pem"));
    assert_eq!(fs::read(desk.path("cache/localhost.v2")).unwrap(), b"newer");
}
