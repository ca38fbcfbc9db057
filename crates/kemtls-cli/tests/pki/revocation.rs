//! `ca revoke`, `ca crl`, `ca list` and `verify --crl`.

use std::{process::Stdio, thread, time::Duration};

use serde_json::{Value, json};

use crate::desk::Desk;

fn serial(desk: &Desk, file: &str) -> String {
    desk.json(&format!("inspect {file}"))[0]["serial"].as_str().unwrap().into()
}

#[test]
fn a_revoked_certificate_is_listed_and_fails_under_the_next_crl() {
    let desk = Desk::with_certificate();
    desk.ok("ca issue ca --name web.test --out web");
    desk.ok("ca crl ca --out old.crl");
    assert!(desk.ok("ca revoke ca db.pem --reason keyCompromise").starts_with("Revoked"));
    let serial = serial(&desk, "db.pem");
    assert!(desk.ok(&format!("ca revoke ca {serial}")).contains("revoked already"));
    desk.ok("ca crl ca --out new.crl");

    desk.ok("verify db.pem --ca ca/root.pem --crl old.crl");
    desk.ok("verify web.pem --ca ca/root.pem --crl new.crl");
    desk.fails("verify db.pem --ca ca/root.pem --crl old.crl --crl new.crl", 1, "was revoked");
    assert_eq!(desk.json("inspect new.crl")[0]["revoked"][0]["serial"], serial);
    let list = desk.json("ca list ca");
    let state = |name| {
        let mut rows = list.as_array().unwrap().iter();
        let row = rows.find(|row| row["names"] == json!([name])).unwrap();
        json!([row["status"], row["reason"], row["revoked_at"].is_string()])
    };
    assert_eq!(state("db.test"), json!(["revoked", "keyCompromise", true]));
    assert_eq!(state("web.test"), json!(["valid", null, false]));
    assert!(desk.ok("ca list ca").contains(&format!("{serial}  revoked")));
}

#[test]
fn mistakes_are_named_and_change_nothing() {
    let desk = Desk::with_certificate();
    desk.ok("ca init other");
    desk.ok("ca crl other --out other.crl");
    desk.fails("ca revoke other db.pem", 1, "db.pem: this CA did not issue");
    desk.fails("ca revoke ca db.key", 1, "found a private key");
    desk.fails("ca revoke ca 0123456789abcdef", 1, "no serial of this CA");
    desk.fails("ca crl ca --out other.crl", 1, "--force");
    desk.fails("ca crl ca --out ca/root.key --force", 2, "the CA's own file");
    desk.fails("ca crl ca --out x --days 0", 2, "must last");
    desk.fails("verify db.pem --ca ca/root.pem --crl other.crl", 1, "no CRL given is from");
    desk.fails("verify db.pem --ca ca/root.pem --crl db.pem", 1, "expected a revocation list");
    assert_eq!(desk.json("ca list other"), json!([]));
    assert_eq!(desk.json("ca list ca")[0]["status"], "valid");
}

#[test]
fn a_new_ca_in_the_same_folder_inherits_no_revocation() {
    let desk = Desk::with_certificate();
    desk.ok("ca revoke ca db.pem");
    desk.ok("ca init ca --force");
    desk.ok("ca crl ca --out crl");
    assert_eq!(desk.json("inspect crl")[0]["revoked"], json!([]));
}

#[test]
fn runs_at_once_and_killed_runs_lose_no_revocation_that_was_reported() {
    let desk = Desk::new();
    desk.ok("ca init ca --alg Ed25519");
    let run = |number: u64| {
        desk.ok(&format!("ca issue ca --name a --out {number}"));
        let lines = [format!("ca revoke ca {number}.pem"), "ca crl ca --out crl --force".into()];
        for line in lines {
            let mut doomed = desk.command(&line).stdout(Stdio::null()).spawn().unwrap();
            thread::sleep(Duration::from_millis(2 * number));
            doomed.kill().unwrap();
            doomed.wait().unwrap();
            desk.ok(&line);
        }
        Value::from(serial(&desk, &format!("{number}.pem")))
    };
    let revoked: Vec<_> = thread::scope(|scope| {
        let runs: Vec<_> = (0..8).map(|number| scope.spawn(move || run(number))).collect();
        runs.into_iter().map(|run| run.join().unwrap()).collect()
    });
    let crl = desk.json("inspect crl");
    let listed = crl[0]["revoked"].as_array().unwrap();
    assert!(revoked.iter().all(|serial| listed.iter().any(|entry| entry["serial"] == *serial)));
    assert_eq!(listed.len(), 8);
}
