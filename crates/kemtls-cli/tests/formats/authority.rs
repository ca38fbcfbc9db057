//! The CA's folder, certificates, CRLs, requests and challenges.

use kemtls::PublicKey;
use serde_json::{Value, json};

use crate::{
    kit::{Desk, has},
    samples::{files_in, sample},
};

#[test]
fn every_file_says_what_it_always_said() {
    let desk = Desk::with_samples();
    let contents: Value = desk.read("contents.json").parse().unwrap();
    for (line, stored) in contents.as_object().unwrap() {
        let (found, stored) = (desk.json(line), stored.as_array().unwrap());
        assert_eq!(found.as_array().unwrap().len(), stored.len(), "{line}");
        stored.iter().enumerate().for_each(|(index, one)| has(&found[index], one.clone()));
    }
    assert!(files_in(&desk.path("")) == files_in(&sample("")), "reading changed a file");
}

#[test]
fn the_stored_list_passes_the_valid_certificates_and_refuses_the_revoked_one() {
    let desk = Desk::with_samples();
    let verify = "verify --ca ca/root.pem --crl ca.crl";
    desk.ok(&format!("{verify} server.pem --name localhost"));
    desk.ok(&format!("{verify} client.pem"));
    let serial = desk.json("inspect ca.crl")[0]["revoked"][0]["serial"].clone();
    let leaf = desk.read(&format!("ca/issued/{}.pem", serial.as_str().unwrap()));
    desk.write("revoked.pem", leaf + &desk.read("ca/issuer.pem"));
    desk.run(&format!("{verify} revoked.pem"), b"").failed(1, "revoked");
    // Nothing can be fetched from such a URL, so the list that was kept for it is used.
    let kept = "verify --ca ca/root.pem --crl sample://ca/crl --crl-cache crl-cache";
    desk.ok(&format!("{kept} client.pem"));
    desk.run(&format!("{kept} revoked.pem"), b"").failed(1, "revoked");
}

#[test]
fn the_ca_goes_on_issuing_and_revoking_and_keeps_its_records() {
    let desk = Desk::with_samples();
    desk.ok("ca issue ca --name new.example.com --out new");
    desk.ok("verify new.pem --ca ca/root.pem --crl ca.crl --name new.example.com");
    desk.ok("ca revoke ca server.pem");
    desk.ok("ca crl ca --out new.crl");
    desk.run("verify server.pem --ca ca/root.pem --crl new.crl", b"").failed(1, "revoked");

    let [old, new] = ["ca.crl", "new.crl"].map(|file| desk.json(&format!("inspect {file}")));
    let revoked = new[0]["revoked"].as_array().unwrap();
    assert!(revoked.len() == 2 && revoked.contains(&old[0]["revoked"][0]), "{new:#}");
    let now = files_in(&desk.path("ca"));
    for (name, content) in files_in(&sample("ca/issued")) {
        assert!(now[&std::path::Path::new("issued").join(name)] == content);
    }
}

#[test]
fn a_folder_with_an_index_keeps_its_revocation_and_bars_the_compromised_key() {
    let desk = Desk::with_samples();
    let sign = |request| format!("ca sign ca-2 --csr requests/{request}.csr --out new.pem");
    desk.run(&sign("signature"), b"").failed(1, "compromised");
    desk.ok(&sign("generation"));
    desk.ok("ca crl ca-2 --out new.crl");
    desk.ok("verify new.pem --ca ca-2/root.pem --crl new.crl");
    let stored = desk.json("ca list ca-2")[0].clone();
    let listed = desk.json("inspect new.crl")[0]["revoked"].clone();
    let [serial, time] = [&stored["serial"], &stored["revoked_at"]];
    assert_eq!(
        listed,
        json!([{ "serial": serial, "revoked_at": time, "reason": "keyCompromise" }])
    );
}

#[test]
fn a_compromise_that_was_reported_after_the_revocation_still_bars_the_key() {
    let desk = Desk::with_samples();
    let sign = "ca sign ca-2-late --csr requests/signature.csr --out new.pem";
    desk.run(sign, b"").failed(1, "compromised");
    desk.ok("ca crl ca-2-late --out new.crl");
    assert_eq!(desk.json("inspect new.crl")[0]["revoked"][0]["reason"], "superseded");
}

#[test]
fn a_request_with_each_kind_of_possession_gets_its_certificate() {
    let desk = Desk::with_samples();
    let (challenge, answer) =
        ("--challenge requests/challenge.pem", desk.read("requests/answer.txt"));
    let key = "--key keys/MLKEM768-X25519.key";
    assert_eq!(desk.ok(&format!("csr answer requests/challenge.csr {key} {challenge}")), answer);
    for (kind, name, key, options) in [
        ("signature", "signature", "keys/ECDSA-P256.key", ""),
        ("generation", "generation", "requests/generation.key", ""),
        ("statement", "app", "keys/ML-KEM-512.key", ""),
        (
            "challenge",
            "challenge",
            "keys/MLKEM768-X25519.key",
            &format!("{challenge} --answer {answer}"),
        ),
    ] {
        desk.ok(&format!("ca sign ca --csr requests/{kind}.csr {options} --out {kind}.pem"));
        desk.ok(&format!("verify {kind}.pem --ca ca/root.pem --name {name}.example.com"));
        let [certified, held] =
            [&format!("{kind}.pem"), key].map(|file| PublicKey::load(desk.path(file)).unwrap());
        assert_eq!(certified, held);
    }
}

#[test]
fn a_folder_of_format_2_keeps_that_format_until_it_is_rotated_and_then_all_its_records() {
    let desk = Desk::with_samples();
    desk.ok("ca issue ca --name a.test --out a");
    assert_eq!(desk.read("ca/format"), "2\n");
    assert_eq!(desk.read("ca/trust.pem"), desk.read("ca/root.pem") + &desk.read("ca/issuer.pem"));
    let listed = desk.json("ca list ca");
    desk.ok("ca rotate ca");
    assert_eq!((desk.read("ca/format").as_str(), desk.json("ca list ca")), ("3\n", listed));
    desk.ok("ca crl ca --out new.crl");
    desk.ok("verify server.pem --ca ca/root.pem --crl new.crl");
    let [old, new] = ["ca.crl", "new.crl"].map(|file| desk.json(&format!("inspect {file}")));
    assert_eq!(new[1]["revoked"], old[0]["revoked"]);
}

#[test]
fn a_folder_of_format_3_keeps_its_former_and_its_revoked_issuer() {
    let desk = Desk::with_samples();
    let issuers = desk.json("ca list ca-3 --issuers");
    let states: Vec<_> = issuers.as_array().unwrap().iter().map(|one| &one["status"]).collect();
    assert_eq!(states, ["current", "former", "revoked"]);
    desk.ok("ca issue ca-3 --name a.test --out a");
    desk.ok("ca crl ca-3 --out new.crl");
    let verify = "verify --ca ca-3/root.pem --crl new.crl";
    desk.ok(&format!("{verify} a.pem"));
    desk.ok(&format!("{verify} ca-3-former.pem"));
    desk.run(&format!("{verify} ca-3-revoked.pem"), b"").failed(1, "cACompromise");
    assert!(desk.path("ca-3/next.key").exists());
}
