//! `csr`, `ca sign` and `ca challenge`.

use serde_json::json;

use crate::desk::Desk;

fn assert_certified(desk: &Desk, key: &str, certificate: &str) {
    desk.ok(&format!("verify {certificate} --ca ca/root.pem --name db.test"));
    let public = |file| desk.ok(&format!("key public {file}"));
    assert_eq!(public(key), public(certificate));
}

#[test]
fn the_default_request_has_no_proof_and_the_commands_that_it_names_get_it_signed() {
    let desk = Desk::with_certificate();
    let shown = desk.ok("csr new --name db.test --out new");
    assert_eq!(desk.json("inspect new.csr")[0]["possession"], "challenge");
    let steps = |text: &str| -> Vec<String> {
        text.lines().filter_map(|line| Some(line.split_once("  kemtls ")?.1.into())).collect()
    };
    let ours: Vec<_> = steps(&shown).iter().map(|line| line.replace("DIR", "ca")).collect();
    let [_, refusal] = desk.run("ca sign ca --csr new.csr --out new.pem", 1);
    assert_eq!(steps(&refusal.replace("KEY", "new.key")), ours);
    desk.ok(&ours[0]);
    let [answer, _] = desk.run(&ours[1], 0);
    desk.ok(&ours[2].replace("HEX", answer.trim_end()));
    assert_certified(&desk, "new.key", "new.pem");
}

#[test]
fn what_a_certificate_leaves_out_of_a_request_is_shown() {
    let desk = Desk::new();
    desk.ok("ca init ca --alg Ed25519");
    desk.write("a.csr", include_str!("../../../kemtls-pki/tests/pki/openssl/described.csr"));
    for line in ["csr verify a.csr", "ca sign ca --csr a.csr --out a.pem"] {
        assert!(desk.ok(line).contains("left out      O=Example, emailAddress=ops@example.com\n"));
    }
}

#[test]
fn a_proof_is_made_on_request() {
    let desk = Desk::with_certificate();
    desk.ok("csr new --name DB.test. --proof --out new");
    let request = &desk.json("inspect new.csr")[0];
    let shown = ["type", "key_algorithm", "possession", "parties", "names"].map(|f| &request[f]);
    assert_eq!(json!(shown), json!(["request", "MLKEM768-X25519", "generation", 256, ["db.test"]]));
    assert!(desk.ok("csr verify new.csr").contains("verifiable generation"));
    desk.ok("ca sign ca --csr new.csr --usage both --out new.pem");
    assert_certified(&desk, "new.key", "new.pem");
    assert_eq!(desk.ok("key public new.csr"), desk.ok("key public new.key"));
    assert_eq!(desk.json("inspect new.pem")[0]["extended_key_usage"], json!(["server", "client"]));
    assert_eq!(desk.json("ca list ca").as_array().unwrap().len(), 2);
}

#[test]
fn a_refused_request_leaves_no_file_and_no_record() {
    let desk = Desk::with_certificate();
    desk.ok("csr new --name a.test db.test --parties 32 --out new");
    let mut der = kemtls_ca::Csr::load(desk.0.path().join("new.csr")).unwrap().der().to_vec();
    let at = der.windows(7).rposition(|bytes| bytes == b"db.test").unwrap();
    der[at] = b'x';
    desk.write("moved.csr", der);
    desk.fails("csr verify moved.csr", 1, "proof of possession is not valid");
    let sign =
        |rest: &str, words| desk.fails(&format!("ca sign ca --out x --csr {rest}"), 1, words);
    sign("moved.csr", "moved.csr: the request is refused");
    sign("new.csr --allow-parties 256,\t1024", "(set by --allow-parties)");
    sign("new.csr --max-request-size 1K", "(set by --max-request-size)");
    sign("db.pem", "expected a certificate request, but found a certificate");
    desk.fails("csr new --name a --parties 100 --out x", 2, "32, 256, 1024 or 65536");
    desk.fails("csr new --name a --parties 32 --alg Ed25519 --out x", 2, "made with a proof");
    desk.fails("csr new --name a --proof --alg P256-HQC-1 --out x", 2, "made with a proof");
    desk.fails("csr new --name a --out new", 1, "--force");
    assert_eq!(desk.list("."), ["ca", "db.key", "db.pem", "moved.csr", "new.csr", "new.key"]);
    assert_eq!(desk.list("ca/issued").len(), 1);
}

#[test]
fn a_request_is_signed_again_unless_its_key_was_revoked_as_compromised() {
    let desk = Desk::with_certificate();
    desk.ok("ca revoke ca db.pem --reason key-compromise");
    desk.ok("csr new --name db.test --parties 32 --out new");
    for reason in ["superseded", "key-compromise"] {
        desk.ok("ca sign ca --csr new.csr --out new.pem --force");
        desk.ok(&format!("ca revoke ca new.pem --reason {reason}"));
    }
    desk.fails("ca sign ca --csr new.csr --out x", 1, "its key was revoked as compromised");
}

#[test]
fn a_signing_key_gets_a_certificate_and_then_vouches_for_a_kem_key() {
    let desk = Desk::new();
    desk.ok("ca init ca --alg ECDSA-P256");
    desk.ok("csr new --name db.test --alg ML-DSA-44 --out signer");
    desk.ok("ca sign ca --csr signer.csr --out signer.pem");
    let signer = "--signer-cert signer.pem --signer-key signer.key";
    desk.fails(&format!("csr new --name a.test {signer} --out x"), 1, "does not cover a.test");
    desk.ok(&format!("csr new --name db.test --alg P256-BIKE-L1 {signer} --out kem"));
    desk.fails("csr verify kem.csr", 1, "--ca takes");
    desk.ok("csr verify kem.csr --ca ca");
    desk.ok("csr verify kem.csr --ca ca/issuer.pem");
    desk.ok("ca sign ca --csr kem.csr --out kem.pem");
    assert_certified(&desk, "kem.key", "kem.pem");

    desk.ok("ca init other");
    desk.fails("ca sign other --csr kem.csr --out x", 1, "not from a CA that is trusted");
    desk.ok("ca sign other --csr kem.csr --signer-ca ca/issuer.pem --out other.pem");
    desk.ok("ca revoke ca signer.pem");
    desk.ok("ca crl ca --out crl");
    desk.fails("ca sign ca --csr kem.csr --out x", 1, "was revoked");
    let line = "ca sign other --csr kem.csr --signer-ca ca/issuer.pem --signer-crl crl --out x";
    desk.fails(line, 1, "was revoked");
}

#[test]
fn a_key_that_exists_is_certified_after_a_challenge_for_that_very_request() {
    let desk = Desk::with_certificate();
    desk.ok("csr new --name db.test --key db.key --out again");
    desk.fails("csr verify again.csr", 1, "no proof of possession");
    desk.fails("ca sign ca --csr again.csr --out again.pem", 1, "kemtls ca challenge");

    // The public key is all that another needs for such a request, and for its challenge.
    desk.run("csr new --name evil.test --key db.key --out evil", 0);
    let attempt = |request: &str| {
        desk.ok(&format!("ca challenge ca --csr {request} --out challenge --force"));
        let [answer, _] = desk.run("csr answer again.csr --key db.key --challenge challenge", 0);
        let answer = answer.trim_end();
        format!(
            "ca sign ca --csr {request} --challenge challenge --answer {answer} --out again.pem"
        )
    };
    desk.fails(&attempt("evil.csr"), 1, "the answer is wrong");
    desk.ok(&attempt("again.csr"));
    assert_certified(&desk, "db.key", "again.pem");
    desk.fails(
        "csr answer again.csr --key ca/root.key --challenge challenge",
        1,
        "does not belong",
    );
}

#[cfg(unix)]
#[test]
fn the_manuals_commands_work() {
    for page in
        [include_str!("../../../../docs/requests.md"), include_str!("../../../../docs/pki.md")]
    {
        let blocks = page.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        let script = format!("kemtls() {{ \"$0\" \"$@\"; }}\n{}", blocks.collect::<String>());
        let (desk, mut shell) = (Desk::new(), std::process::Command::new("sh"));
        shell.args(["-ec", &script, env!("CARGO_BIN_EXE_kemtls")]).current_dir(&desk.0);
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert!(!desk.list("ca/issued").is_empty());
    }
}
