//! The commands of a CA's later life: rotating, importing, and changing keys.

use std::fs;

use serde_json::json;

use crate::desk::Desk;

fn rename(desk: &Desk, from: &str, to: &str) {
    fs::rename(desk.0.path().join(from), desk.0.path().join(to)).unwrap();
}

#[test]
fn a_rotation_needs_the_roots_key_and_one_file_then_has_every_list() {
    let desk = Desk::with_certificate();
    rename(&desk, "ca/root.key", "offline.key");
    desk.fails("ca rotate ca", 1, "name it with --root-key");
    desk.fails("ca rotate ca --root-key db.key", 1, "db.key does not belong to ca/root.pem");
    desk.ok("ca rotate ca --root-key offline.key --issuer-alg ML-DSA-44");
    desk.ok("ca issue ca --name new.test --out new");
    assert_eq!(desk.json("inspect new.pem")[0]["signature_algorithm"], "ML-DSA-44");
    desk.ok("ca crl ca --out crl");
    desk.ok("verify db.pem --ca ca/root.pem --crl crl");

    let former = &desk.json("ca list ca --issuers")[1];
    assert_eq!(former["status"], "former");
    let [serial, file] = ["serial", "file"].map(|field| former[field].as_str().unwrap());
    desk.fails(&format!("ca crl ca --out {file} --force"), 2, "the CA's own file");
    desk.ok(&format!("ca revoke ca {serial} --reason key-compromise --root-key offline.key"));
    desk.ok("ca crl ca --out crl --force");
    desk.ok("verify new.pem --ca ca/trust.pem --crl crl");
    desk.fails("verify db.pem --ca ca/root.pem --crl crl", 1, "(cACompromise)");
    desk.fails("ca revoke ca ca/root.pem", 1, "a root cannot be revoked");
}

#[test]
fn a_new_issuers_key_is_encrypted_only_if_the_old_one_was() {
    let desk = Desk::with_certificate();
    desk.write("phrase", "a long phrase");
    desk.ok("key convert ca/root.key --out ca/root.key --force --passphrase-file phrase");
    desk.ok("ca rotate ca --passphrase-file phrase");
    assert!(!desk.read("ca/issuer.key").contains("ENCRYPTED"));
    desk.ok("key convert ca/issuer.key --out ca/issuer.key --force --new-passphrase-file phrase");
    desk.ok("ca rotate ca --passphrase-file phrase");
    assert!(desk.read("ca/issuer.key").contains("ENCRYPTED"));
    desk.ok("ca crl ca --out crl --passphrase-file phrase");
}

#[test]
fn a_key_changes_its_form_and_loses_its_passphrase_only_on_request() {
    let desk = Desk::new();
    desk.write("old", "the old phrase");
    desk.write("new", "the new phrase");
    desk.ok("key new --alg ECDSA-P256 --out plain");
    let public = desk.ok("key public plain");
    desk.ok("key convert plain --out locked --passphrase-file old");
    desk.ok("key convert locked --out binary --form der --passphrase-file old");
    desk.fails("key public binary", 1, "--passphrase-file");
    desk.fails(
        "key convert binary --out x --form traditional --passphrase-file old",
        2,
        "--no-passphrase",
    );
    desk.ok("key convert binary --out changed --passphrase-file old --new-passphrase-file new");
    desk.ok(
        "key convert changed --out sec1 --form traditional --no-passphrase --passphrase-file new",
    );
    assert!(desk.read("sec1").starts_with("-----BEGIN EC PRIVATE KEY"));
    assert_eq!(desk.ok("key public sec1"), public);

    desk.write("both", desk.read("plain") + &public);
    desk.fails("key convert both --out both --force", 2, "holds more than the key");
    desk.fails("key convert plain --out both", 1, "--force");
}

#[test]
fn one_command_gives_a_name_a_certificate_for_each_algorithm_or_for_none() {
    let desk = Desk::new();
    desk.ok("ca init ca --alg ML-DSA-44");
    let line = "ca issue ca --name a.test --alg X-Wing,ML-DSA-44 --lifetime 12h --out a";
    desk.write("a.ml-dsa-44.pem", "");
    desk.fails(line, 1, "a.ml-dsa-44.pem: already exists");
    assert_eq!(desk.json("ca list ca"), json!([]));
    desk.ok(&format!("{line} --force"));
    for algorithm in ["MLKEM768-X25519", "ML-DSA-44"] {
        let leaf = &desk.json(&format!("inspect a.{}.pem", algorithm.to_lowercase()))[0];
        let time = |field: &str| kemtls_util::time::parse(leaf[field].as_str().unwrap()).unwrap();
        assert_eq!(leaf["key_algorithm"], algorithm);
        assert!(
            time("not_after").duration_since(time("not_before")).unwrap().as_secs() <= 13 * 3600
        );
    }
    desk.fails("ca issue ca --name a --lifetime 90 --out b", 2, "needs its unit");
    desk.fails("ca issue ca --name a --lifetime 1h --days 1 --out b", 2, "cannot be used with");
}

#[test]
fn an_imported_issuer_keeps_its_constraints() {
    let desk = Desk::new();
    desk.ok("ca init company --permit example.org 10.0.0.0/8");
    desk.ok(
        "ca import ca --cert company/issuer.pem --root company/root.pem --key company/issuer.key",
    );
    desk.ok("ca issue ca --name spiffe://example.org/app 10.0.0.1 --out app");
    desk.ok("verify app.pem --ca company/root.pem --name spiffe://example.org/app");
    desk.fails("ca issue ca --name example.com --out other", 1, "do not permit example.com");
    desk.fails("ca rotate ca", 1, "--external writes a request");
    desk.ok("ca rotate ca --external");
    assert_eq!(desk.json("inspect ca/issuer.pem")[0]["name_constraints"][0], "example.org");
}

/// The limit on a file's size is raised until the command fits, so each write in turn is refused.
#[cfg(unix)]
#[test]
fn a_change_that_finds_no_room_leaves_the_ca_as_it_was() {
    let desk = Desk::with_certificate();
    desk.write("first.pem", desk.read("ca/issuer.pem"));
    let import = "ca import ca --cert copy/issuer.pem --root ca/root.pem --key copy/issuer.key";
    desk.ok("ca import copy --cert first.pem --root ca/root.pem --key ca/issuer.key");
    desk.ok("ca rotate copy --root-key ca/root.key");
    for line in ["ca rotate ca", "ca rotate ca --external", import, "ca revoke ca first.pem"] {
        let state =
            || (desk.ok("ca list ca --issuers"), desk.read("ca/trust.pem"), desk.read("ca/format"));
        let before = state();
        let fits = |blocks: &u32| {
            let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {line}");
            let mut shell = std::process::Command::new("sh");
            shell.args(["-c", &script, env!("CARGO_BIN_EXE_kemtls")]).current_dir(&desk.0);
            let output = shell.output().unwrap();
            assert!(
                output.status.success() || output.status.code() == Some(1) && state() == before,
                "{output:?}"
            );
            output.status.success()
        };
        assert!([0, 1, 8, 16, 24, 32, 48, 64, 128].into_iter().find(fits).unwrap() > 0);
    }
    desk.ok("ca issue ca --name new.test --out new");
    desk.ok("ca crl ca --out crl");
    desk.ok("verify new.pem --ca ca/root.pem --crl crl");
    desk.fails("verify db.pem --ca ca/root.pem --crl crl", 1, "was revoked");
}

#[test]
fn a_folder_that_was_put_back_signs_no_lists_that_drop_an_issuers_revocation() {
    let desk = Desk::with_certificate();
    let leaked = fs::read(desk.0.path().join("ca/issuer.pem")).unwrap();
    fs::write(desk.0.path().join("leaked.pem"), leaked).unwrap();
    desk.ok("ca rotate ca");
    let mut copy = std::process::Command::new("cp");
    assert!(
        copy.arg("-a")
            .args(["ca", "backup"].map(|it| desk.0.path().join(it)))
            .status()
            .unwrap()
            .success()
    );
    desk.ok("ca revoke ca leaked.pem");
    desk.ok("ca crl ca --out ca.crl");
    desk.fails("ca crl backup --out ca.crl --force", 1, "revoke an issuer");
}

#[test]
fn a_former_issuer_without_leaves_signs_no_list_even_to_replace_one_of_its_own() {
    let desk = Desk::new();
    desk.ok("ca init ca");
    desk.ok("ca crl ca --out ca.crl");
    desk.ok("ca rotate ca");
    desk.ok("ca crl ca --out ca.crl --force");
    assert_eq!(kemtls::pki::Crl::load(desk.0.path().join("ca.crl")).unwrap().len(), 1);
}
