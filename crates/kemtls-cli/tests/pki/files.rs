//! Files as people have them, in every command.

use std::{fs, path::Path};

use crate::desk::Desk;

fn as_from_windows(text: &str) -> Vec<u8> {
    let text = format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn every_command_reads_files_that_went_through_windows() {
    let desk = Desk::with_certificate();
    desk.ok("csr new --name db.test --parties 32 --out new");
    desk.ok("ca crl ca --out crl");
    desk.ok("ca challenge ca --csr new.csr --out challenge");
    let readers = [
        "key public db.key",
        "inspect db.pem",
        "inspect crl",
        "verify db.pem --ca ca/root.pem --crl crl --name DB.TEST.",
        "csr verify new.csr",
        "csr answer new.csr --key new.key --challenge challenge",
        "ca list ca",
    ];
    let clean = readers.map(|line| desk.run(line, 0));
    let record = format!("ca/issued/{}", desk.list("ca/issued")[0]);
    let own = ["ca/format", "ca/root.pem", "ca/issuer.pem", "ca/issuer.key", &record];
    for name in ["db.key", "db.pem", "crl", "new.csr", "new.key", "challenge"].iter().chain(&own) {
        desk.write(name, as_from_windows(&desk.read(name)));
    }
    assert_eq!(readers.map(|line| desk.run(line, 0)), clean);
    desk.ok("ca sign ca --csr new.csr --out new.pem");
    desk.ok("ca revoke ca db.pem");
}

#[test]
fn a_passphrase_comes_from_a_file_or_the_environment() {
    let desk = Desk::new();
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../kemtls-pki/tests/pki/openssl");
    desk.write("key", fs::read(samples.join("aes256.key")).unwrap());
    let public = fs::read_to_string(samples.join("key.pub")).unwrap();
    let typed = "grüße 1";
    for file in [
        typed.into(),
        format!("\u{feff}{typed}\r\nnotes").into(),
        as_from_windows(&format!("{typed}\nx")),
    ] {
        desk.write("secret", file);
        assert_eq!(desk.ok("key public key --passphrase-file secret"), public);
    }
    desk.ok("--passphrase-file secret csr new --name a --key key --out a");
    let output = desk.command("key public key").env("KEMTLS_PASSPHRASE", typed).output().unwrap();
    assert_eq!(output.stdout, public.as_bytes());

    desk.write("secret", "grüße 1 \n");
    desk.fails("inspect key --passphrase-file secret", 1, "key: the passphrase is wrong");
    desk.fails("inspect key --passphrase-file missing", 1, "missing: ");
    desk.fails("inspect key", 1, "give --passphrase-file, set KEMTLS_PASSPHRASE");
}

fn is_encrypted(desk: &Desk, name: &str) -> bool {
    desk.read(name).starts_with("-----BEGIN ENCRYPTED PRIVATE KEY-----")
}

#[test]
fn a_passphrase_encrypts_new_keys_and_opens_them_for_every_command() {
    let desk = Desk::new();
    desk.write("secret", "grüße 1\n");
    let with = |line: &str| desk.run(&format!("{line} --passphrase-file secret"), 0);
    for line in ["key new --out key", "ca init ca", "csr new --name a --out a"] {
        assert_eq!(with(line)[1], "");
    }
    let mut from_variable = desk.command("key new --out other");
    assert!(from_variable.env("KEMTLS_PASSPHRASE", "grüße 1").output().unwrap().status.success());
    for key in ["key", "other", "a.key", "ca/root.key", "ca/issuer.key"] {
        assert!(is_encrypted(&desk, key), "{key}");
        with(&format!("key public {key}"));
    }
    desk.fails("ca crl ca --out crl", 1, "give --passphrase-file");
    with("ca challenge ca --csr a.csr --out challenge");
    let [answer, _] = with("csr answer a.csr --key a.key --challenge challenge");
    with(&format!("ca sign ca --csr a.csr --challenge challenge --answer {answer} --out a.pem"));
    with("serve --listen 127.0.0.1:1 --echo --cert a.pem --key a.key --check");
    with("ca revoke ca a.pem");
    with("ca crl ca --out crl");
}

#[test]
fn the_cas_passphrase_is_never_a_leafs() {
    let desk = Desk::new();
    desk.write("cas", "one");
    desk.write("leafs", "two");
    desk.ok("ca init ca --passphrase-file cas");
    desk.ok("ca issue ca --name a --out plain --passphrase-file cas");
    assert!(!is_encrypted(&desk, "plain.key"));
    desk.ok("ca issue ca --name a --out a --passphrase-file cas --leaf-passphrase-file leafs");
    desk.fails("key public a.key --passphrase-file cas", 1, "the passphrase is wrong");
    assert_eq!(desk.ok("key public a.key --passphrase-file leafs"), desk.ok("key public a.pem"));

    desk.ok("ca init open");
    let [_, stderr] = desk.run("ca issue open --name a --out b --passphrase-file cas", 0);
    assert!(stderr.starts_with("warning: --passphrase-file was not used"), "{stderr}");
}

#[test]
fn no_key_is_made_under_a_passphrase_that_is_empty_or_cannot_be_typed_again() {
    let desk = Desk::with_certificate();
    for (content, words) in [
        (&b""[..], "is empty"),
        (b"\nsecond line", "is empty"),
        (b"from cmd.exe \r\n", "ends with a space"),
        (b"gr\xfc\xdfe", "not a line of text"),
        (b"a\n\x9f\xc1 random bytes", "not a line of text"),
        (&[b'a'; 1024], "over 1023 bytes"),
    ] {
        desk.write("secret", content);
        desk.fails("key new --out key --passphrase-file secret", 2, words);
        desk.fails("ca issue ca --name a --out a --leaf-passphrase-file secret", 2, words);
    }
    let from_variable = desk.command("ca init new").env("KEMTLS_PASSPHRASE", "").output().unwrap();
    assert_eq!(from_variable.status.code(), Some(2));
    assert_eq!(desk.list("."), ["ca", "db.key", "db.pem", "secret"]);
    assert_eq!(desk.list("ca/issued").len(), 1);
}
