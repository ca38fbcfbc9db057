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

#[test]
fn a_passphrase_is_not_taken_silently_by_a_command_that_writes_plain_keys() {
    let desk = Desk::new();
    desk.write("secret", "grüße 1");
    for line in ["key new --out key", "ca init ca", "csr new --name a --out a"] {
        let [_, stderr] = desk.run(&format!("{line} --passphrase-file secret"), 0);
        assert!(stderr.starts_with("warning: ") && stderr.contains("unencrypted"), "{stderr}");
    }
}
