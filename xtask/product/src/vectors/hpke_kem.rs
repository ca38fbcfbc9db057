//! The KEM layer of the HPKE vectors: keys and `enc` to `shared_secret`, in both directions.

use anyhow::{Result, bail};
use kemtls_crypto::ALGORITHMS;
use kemtls_traits::{Hash, KemAlgorithm, SecretBytes};
use serde_json::Value;
use shake::{ExtendableOutput, Shake256, Update};

use super::{
    kem::{check_decapsulation, check_encapsulation, seed_form},
    load::{self, Fields},
    suite::{Replay, Suite, same},
};

pub(super) fn check_post_quantum(suite: &mut Suite) -> Result<()> {
    check(suite, "hpke-pq/test-vectors.json")
}

pub(super) fn check_rfc9180(suite: &mut Suite) -> Result<()> {
    check(suite, "hpke-rfc9180/appendix-a.json")
}

fn check(suite: &mut Suite, file: &str) -> Result<()> {
    for (number, case) in load::list(&load::json(file)?)?.iter().enumerate() {
        let id = case.number("kem_id")?;
        let Some(row) = ALGORITHMS.kems.iter().find(|row| u64::from(row.hpke_id) == id) else {
            suite.pass_over(format!("kem_id {id:#06x}"));
            continue;
        };
        // The base and PSK modes share Encap; the other two use AuthEncap.
        if case.number("mode")? > 1 {
            suite.pass_over("the auth modes");
            continue;
        }
        suite.case(format!("case {number}, {row}"), || {
            let (private_key, public_key) = (private_key(row, case)?, case.hex("pkRm")?);
            let (enc, secret) = (case.hex("enc")?, case.hex("shared_secret")?);
            same("pkRm", &row.kem.public_key(&private_key)?, &public_key)?;
            check_decapsulation(row.kem, &private_key, &enc, &secret)?;
            let randomness = match row.hpke_id {
                0x0020 => derive_x25519_key(ALGORITHMS.sha256, &case.hex("ikmE")?),
                _ => case.hex("ikmE")?,
            };
            check_encapsulation(row.kem, &public_key, &randomness, &enc, &secret)
        });
    }
    Ok(())
}

/// Turns HPKE's serialised private key into the stored form.
fn private_key(row: &KemAlgorithm, case: &Value) -> Result<SecretBytes> {
    let serialised = case.hex("skRm")?;
    Ok(match row.hpke_id {
        0x0020 => SecretBytes::concat(&[&[4, 32], &serialised]),
        0x0040..=0x0042 => seed_form(&serialised).into(),
        // A hybrid's seed expands to ML-KEM's seed and then candidates for the scalar, which is
        // the order in which key generation draws them.
        0x0050 | 0x0051 | 0x647A => {
            let mut expanded = [0; 256];
            Shake256::default().chain(serialised).finalize_xof_into(&mut expanded);
            row.kem.generate(&mut Replay(&expanded))?
        }
        id => bail!("the key format of kem_id {id:#06x} is unknown"),
    })
}

/// DeriveKeyPair of RFC 9180, section 7.1.3.
fn derive_x25519_key(sha256: &dyn Hash, ikm: &[u8]) -> Vec<u8> {
    const SUITE: &[u8] = b"HPKE-v1KEM\x00\x20";
    let dkp_prk = sha256.hmac_key(&[]).sign(&[SUITE, b"dkp_prk", ikm]);
    sha256.hmac_key(&dkp_prk).sign(&[&[0, 32], SUITE, b"sk", &[1]]).to_vec()
}
