//! Keys and certificates that others wrote: the examples of the LAMPS specifications, and the
//! IETF hackathon's files from four implementations.

use std::{
    fs,
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use anyhow::{Context, Result, bail, ensure};
use kemtls_ca::Summary;
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::{
    Chain, ErrorKind, Identity, PrivateKey, PublicKey, Purpose, TrustStore, VerifyError,
};

use super::{
    load::{self, Fields},
    suite::{Suite, same},
};

pub(super) fn check(suite: &mut Suite) -> Result<()> {
    lamps(suite)?;
    composites(suite, "composite-kem", "dk_pkcs8", "ek")?;
    composites(suite, "composite-sigs", "sk_pkcs8", "pk")?;
    ["bc", "botan", "entrust", "ossl35"].iter().try_for_each(|maker| hackathon(suite, maker))
}

fn lamps(suite: &mut Suite) -> Result<()> {
    // Each ML-KEM certificate is signed by the ML-DSA one of its level.
    for (kem, signature) in [(512, 44), (768, 65), (1024, 87)] {
        let signer = format!("lamps-ml-dsa/ML-DSA-{signature}");
        for stem in [&format!("lamps-ml-kem/ML-KEM-{kem}"), &signer] {
            let file = |ending: &str| load::read(&format!("{stem}{ending}"));
            for form in ["-seed.priv", "-expanded.priv", "-both.priv"] {
                suite.case(format!("{stem}{form}"), || {
                    let key = PrivateKey::from_bytes(&file(form)?)?;
                    let published = PublicKey::from_bytes(&file(".pub")?)?;
                    same("the public key", key.public_key().spki(), published.spki())?;
                    // No seed can be recovered from an expanded key.
                    let written = file(if form == "-both.priv" { "-seed.priv" } else { form })?;
                    same("the written key", key.to_pem().trim_ascii(), written.trim_ascii())?;
                    Ok(Identity::new(Chain::from_bytes(&file(".crt")?)?, key).map(drop)?)
                });
            }
            suite.case(format!("{stem}.crt"), || {
                Ok(verify(&file(".crt")?, &load::read(&format!("{signer}.crt"))?)??)
            });
        }
    }
    for folder in ["lamps-ml-kem", "lamps-ml-dsa"] {
        for name in names_in(folder)?.iter().filter(|name| name.starts_with("bad-")) {
            suite.case(name, || match PrivateKey::load(load::path(folder).join(name)) {
                Err(error) if matches!(error.kind(), ErrorKind::Crypto { .. }) => Ok(()),
                other => bail!("expected an invalid key, got {other:?}"),
            });
        }
    }
    Ok(())
}

fn composites(suite: &mut Suite, folder: &str, private: &str, public: &str) -> Result<()> {
    let file = load::json(&format!("{folder}/testvectors.json"))?;
    for test in load::list(&file["tests"])? {
        let name = test.text("tcId")?;
        let is_ours = !["RSA", "brainpool", "448"].iter().any(|half| name.contains(half));
        suite.case(name, || {
            let (key, certificate) = (test.base64(private)?, test.base64("x5c")?);
            if !is_ours {
                let refusal = PrivateKey::from_bytes(&key).err().context("it should not load")?;
                ensure!(refusal.to_string().contains("algorithm 1.3.6.1.5.5.7.6."), "{refusal}");
                return Ok(());
            }
            let key = PrivateKey::from_bytes(&key)?;
            same("the public key", key.public_key().key(), &test.base64(public)?)?;
            Identity::new(Chain::from_bytes(&certificate)?, key)?;
            // The signature vectors have no CA: their certificates sign themselves.
            let root = file.base64("cacert").unwrap_or_else(|_| certificate.clone());
            Ok(verify(&certificate, &root)??)
        });
    }
    Ok(())
}

fn hackathon(suite: &mut Suite, maker: &str) -> Result<()> {
    let folder = format!("hackathon/{maker}");
    let names = names_in(&folder)?;
    let read = |name: &str| load::read(&format!("{folder}/{name}"));
    let roots = names.iter().filter(|name| name.ends_with("_ta.der")).map(|name| read(name));
    let roots = roots.collect::<Result<Vec<_>>>()?.concat();

    for name in names.iter().filter(|name| name.ends_with(".der")) {
        suite.case(format!("{maker}/{name}"), || {
            let bytes = read(name)?;
            let outcome = if name.ends_with("_priv.der") {
                hackathon_key(&load::path(&folder), name)
            } else if name.ends_with("_public.der") {
                PublicKey::from_bytes(&bytes).map(drop).map_err(Into::into)
            } else {
                Summary::load(load::path(&folder).join(name))?;
                let roots = if name.ends_with("_ta.der") { &bytes } else { &roots };
                verify(&bytes, roots)?.map_err(Into::into)
            };
            match (outcome, expected_refusal(maker, name)) {
                (Err(error), Some(words)) if error.to_string().contains(words) => Ok(()),
                (Ok(()), Some(words)) => bail!("expected a refusal that says {words:?}"),
                (outcome, _) => outcome,
            }
        });
    }
    Ok(())
}

/// The files that must be refused, and the words that the refusal must have.
fn expected_refusal(maker: &str, name: &str) -> Option<&'static str> {
    match maker {
        "bc" if name.starts_with("composite_") => Some("algorithm 2.16.840.1.114027.80.4.1"),
        "bc" if name.starts_with("catalyst_") => Some("critical extension 2.5.29.72"),
        // These KEM certificates say CA:TRUE.
        "entrust" if name.ends_with("_ee.der") => Some("is a CA's"),
        _ => None,
    }
}

/// A key must be the one in its certificate, and a KEM key must decapsulate its ciphertext.
fn hackathon_key(folder: &Path, name: &str) -> Result<()> {
    let key = PrivateKey::load(folder.join(name))?;
    let endings = ["_seed_priv.der", "_expandedkey_priv.der", "_both_priv.der", "_priv.der"];
    let stem = endings.iter().find_map(|ending| name.strip_suffix(ending)).context("no stem")?;
    let file = |ending: &str| fs::read(folder.join(format!("{stem}{ending}")));
    let certificate = match key.decapsulation_key() {
        Some(key) => {
            same("the secret", &key.decapsulate(&file("_ciphertext.bin")?)?, &file("_ss.bin")?)?;
            file("_ee.der")?
        }
        None => file("_ta.der")?,
    };
    let certified = PublicKey::from_certificate(&certificate, &ALGORITHMS)?;
    same("the public key", key.public_key().key(), certified.key())
}

/// Validates on the certificate's first valid second, so that the vectors never expire.
fn verify(certificate: &[u8], roots: &[u8]) -> Result<Result<(), VerifyError>> {
    let (chain, roots) = (Chain::from_bytes(certificate)?, TrustStore::from_bytes(roots)?);
    let chain: Vec<_> = chain.certificates().collect();
    let mut now = UNIX_EPOCH + Duration::from_secs(1);
    loop {
        match roots.verify(&chain, Purpose::Any, now) {
            Err(VerifyError::NotYetValid { not_before, .. }) if not_before > now => {
                now = not_before
            }
            outcome => return Ok(outcome.map(drop)),
        }
    }
}

fn names_in(folder: &str) -> Result<Vec<String>> {
    let entries =
        fs::read_dir(load::path(folder)).with_context(|| format!("no folder {folder}"))?;
    let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<Result<Vec<_>>>()?;
    ensure!(!names.is_empty(), "{folder} is empty");
    names.sort();
    Ok(names)
}
