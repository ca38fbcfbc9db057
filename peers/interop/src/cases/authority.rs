//! Requests and CRLs, between our CA and OpenSSL.

use std::{fs, path::PathBuf};

use anyhow::{Result, ensure};

use super::Case;
use crate::{pki::Pki, process::Process};

type Check = fn(&Desk<'_>) -> Result<()>;

pub(super) fn all(pki: &Pki) -> Vec<Case<'_>> {
    let checks: [(&str, Check); 3] = [
        ("it finds in our CRL what we revoked, and no more", reads_our_crl),
        ("we find in its CRL what it revoked, and no more", writes_a_crl),
        ("each verifies the other's signed request", exchanges_requests),
    ];
    let mut cases = Vec::new();
    for algorithm in ["Ed25519", "ML-DSA-65"] {
        for (sentence, check) in checks {
            let name = format!("OpenSSL, under an {algorithm} CA: {sentence}");
            let check = Box::new(move || Desk::with_ca(pki, algorithm, check));
            cases.push(Case { peer: "OpenSSL", name, check });
        }
    }
    let name = "OpenSSL: its ML-KEM key is certified only after a challenge".into();
    let check = Box::new(move || Desk::with_ca(pki, "Ed25519", makes_a_kem_key));
    cases.push(Case { peer: "OpenSSL", name, check });
    cases
}

/// A folder with a CA of its own, and its certificates `kept` and `lost`.
struct Desk<'a> {
    pki: &'a Pki,
    folder: PathBuf,
    algorithm: &'a str,
}

impl Desk<'_> {
    fn with_ca(pki: &Pki, algorithm: &str, check: Check) -> Result<()> {
        let folder = tempfile::tempdir()?;
        let desk = Desk { pki, folder: folder.path().into(), algorithm };
        desk.ours(&format!("ca init ca --alg {algorithm}"))?;
        for name in ["kept", "lost"] {
            desk.ours(&format!("ca issue ca --name {name}.test --alg ML-KEM-768 --out {name}"))?;
        }
        check(&desk)
    }

    fn ours(&self, line: &str) -> Result<String> {
        Process::run(self.pki.kemtls_command(line).current_dir(&self.folder))
    }

    fn openssl(&self, line: &str) -> Result<String> {
        Process::run(self.pki.openssl(line).current_dir(&self.folder))
    }
}

fn refused(outcome: Result<String>, words: &str) -> Result<()> {
    ensure!(outcome.as_ref().is_err_and(|error| error.to_string().contains(words)), "{outcome:?}");
    Ok(())
}

fn reads_our_crl(desk: &Desk<'_>) -> Result<()> {
    desk.ours("ca revoke ca lost.pem --reason superseded")?;
    desk.ours("ca crl ca --out crl")?;
    let verify = "verify -x509_strict -crl_check -CRLfile crl -CAfile ca/root.pem \
                  -untrusted ca/issuer.pem";
    desk.openssl(&format!("{verify} kept.pem"))?;
    refused(desk.openssl(&format!("{verify} lost.pem")), "certificate revoked")
}

fn writes_a_crl(desk: &Desk<'_>) -> Result<()> {
    let settings = "[ca]\ndefault_ca=c\n[c]\ndatabase=index\ndefault_md=default\n\
                    certificate=ca/issuer.pem\nprivate_key=ca/issuer.key\n";
    fs::write(desk.folder.join("settings"), settings)?;
    fs::write(desk.folder.join("index"), "")?;
    desk.openssl("ca -config settings -revoke lost.pem -crl_reason keyCompromise")?;
    desk.openssl("ca -config settings -gencrl -crldays 1 -out crl")?;
    desk.ours("verify kept.pem --ca ca/root.pem --crl crl")?;
    refused(desk.ours("verify lost.pem --ca ca/root.pem --crl crl"), "(keyCompromise)")
}

fn exchanges_requests(desk: &Desk<'_>) -> Result<()> {
    let algorithm = desk.algorithm;
    desk.ours(&format!("csr new --name ours.test --alg {algorithm} --out ours"))?;
    let shown = desk.openssl("req -in ours.csr -verify -noout -text")?;
    ensure!(shown.contains("DNS:ours.test"), "{shown}");

    // Its key is under the passphrase and the encryption that it chooses by itself.
    fs::write(desk.folder.join("secret"), "open sesame\n")?;
    desk.openssl(&format!(
        "req -new -newkey {algorithm} -passout file:secret -keyout its.key -subj /CN=its.test \
         -out its.csr"
    ))?;
    desk.ours("ca sign ca --csr its.csr --out its.pem")?;
    desk.ours("verify its.pem --ca ca/root.pem --name its.test")?;
    let held = desk.ours("key public its.key --passphrase-file secret")?;
    ensure!(held == desk.ours("key public its.pem")?, "another key was certified");

    desk.ours(&format!("key new --alg {algorithm} --out locked.key --passphrase-file secret"))?;
    let opened = desk.openssl("pkey -in locked.key -passin file:secret -pubout")?;
    let held = desk.ours("key public locked.key --passphrase-file secret")?;
    ensure!(opened == held, "OpenSSL found another key under our encryption");
    Ok(())
}

fn makes_a_kem_key(desk: &Desk<'_>) -> Result<()> {
    desk.openssl("genpkey -algorithm ML-KEM-768 -out kem.key -outpubkey kem.pub")?;
    desk.ours("csr new --name kem.test --key kem.key --out kem")?;
    refused(desk.ours("ca sign ca --csr kem.csr --out kem.pem"), "no proof of possession")?;
    desk.ours("ca challenge ca --csr kem.csr --out challenge")?;
    let answer = desk.ours("csr answer kem.csr --key kem.key --challenge challenge")?;
    let answer = answer.trim();
    desk.ours(&format!(
        "ca sign ca --csr kem.csr --challenge challenge --answer {answer} --out kem.pem"
    ))?;
    let certified = desk.openssl("x509 -in kem.pem -noout -pubkey")?;
    ensure!(certified == fs::read_to_string(desk.folder.join("kem.pub"))?, "{certified}");
    Ok(())
}
