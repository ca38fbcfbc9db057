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

#[test]
fn a_compromise_lists_each_unexpired_certificate_for_the_key() {
    let desk = Desk::with_certificate();
    desk.ok("csr new --name db.test --parties 32 --out new");
    for name in ["first", "second"] {
        desk.ok(&format!("ca sign ca --csr new.csr --out {name}.pem"));
    }
    desk.ok("ca revoke ca first.pem --reason superseded");
    let shown = desk.ok("ca revoke ca first.pem --reason key-compromise");
    let (named, other) = shown.split_once("Revoked another certificate for that key").unwrap();
    assert!(named.contains(&serial(&desk, "first.pem")) && named.contains("superseded"));
    assert!(other.contains(&serial(&desk, "second.pem")) && other.contains("keyCompromise"));
    desk.ok("ca crl ca --out crl");
    desk.fails("verify second.pem --ca ca/root.pem --crl crl", 1, "was revoked");
    desk.ok("verify db.pem --ca ca/root.pem --crl crl");
}

#[test]
fn a_list_from_an_older_copy_of_the_folder_keeps_what_the_published_one_has() {
    let desk = Desk::with_certificate();
    desk.ok("ca revoke ca db.pem");
    desk.ok("ca crl ca --out crl");
    for folder in ["issued", "revoked.index"] {
        let name = format!("ca/{folder}/{}.revoked", serial(&desk, "db.pem"));
        std::fs::remove_file(desk.0.path().join(name)).unwrap();
    }
    desk.ok("ca crl ca --out crl --force");
    desk.fails("verify db.pem --ca ca/root.pem --crl crl", 1, "was revoked");
}

#[cfg(unix)]
#[test]
fn a_forced_init_that_cannot_write_leaves_the_ca_as_it_was() {
    let desk = Desk::with_certificate();
    desk.ok("ca revoke ca db.pem");
    let before = desk.list("ca");
    // With room for no file, and then for all but the certificate of the root's large key.
    for blocks in [0, 10] {
        let script = format!(
            "trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" ca init ca --force --issuer-alg Ed25519"
        );
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_kemtls")]).current_dir(&desk.0);
        assert_eq!(shell.output().unwrap().status.code(), Some(1));
        assert_eq!(desk.list("ca"), before);
    }
    desk.ok("ca crl ca --out crl");
    desk.fails("verify db.pem --ca ca/root.pem --crl crl", 1, "was revoked");
}

#[test]
fn a_list_on_standard_output_is_not_mixed_with_its_summary() {
    let desk = Desk::with_certificate();
    let file = std::fs::File::create(desk.0.path().join("crl")).unwrap();
    let output = desk.command("ca crl ca --out /dev/stdout").stdout(file).output().unwrap();
    assert!(output.stderr.starts_with(b"Wrote a CRL"));
    desk.ok("verify db.pem --ca ca/root.pem --crl crl");
}
