//! Project Wycheproof's cases for ML-KEM and for ML-DSA verification. They include inputs that were
//! searched for because chance does not find them, such as seeds that need unusually long sampling.

use anyhow::{Result, ensure};
use kemtls_crypto::ALGORITHMS;
use kemtls_traits::Kem;
use serde_json::Value;

use super::{
    kem::{check_decapsulation, check_encapsulation, seed_form},
    load::{self, Fields},
    suite::{Suite, same},
};

pub(super) fn check_ml_kem(suite: &mut Suite) -> Result<()> {
    for level in [512, 768, 1024] {
        let kem = ALGORITHMS.kem(&format!("ML-KEM-{level}"))?.kem;
        run(suite, &format!("mlkem_{level}_test"), |_, case| decapsulate(kem, case))?;
        run(suite, &format!("mlkem_{level}_encaps_test"), |_, case| {
            let public_key = case.hex("ek")?;
            if !is_valid(case) {
                ensure!(kem.load_public(&public_key).is_err(), "the key was accepted");
                return Ok(());
            }
            check_encapsulation(kem, &public_key, &case.hex("m")?, &case.hex("c")?, &case.hex("K")?)
        })?;
    }
    Ok(())
}

fn decapsulate(kem: &'static dyn Kem, case: &Value) -> Result<()> {
    let (private_key, ciphertext) = (seed_form(&case.hex("seed")?), case.hex("c")?);
    if !is_valid(case) {
        ensure!(kem.decapsulate(&private_key, &ciphertext).is_err(), "the input was accepted");
        return Ok(());
    }
    same("ek", &kem.public_key(&private_key)?, &case.hex("ek")?)?;
    check_decapsulation(kem, &private_key, &ciphertext, &case.hex("K")?)
}

/// Pure ML-DSA has an empty context here, so a signature that was made with another must fail.
pub(super) fn check_ml_dsa(suite: &mut Suite) -> Result<()> {
    for level in [44, 65, 87] {
        let verifier = ALGORITHMS.signature(&format!("ML-DSA-{level}"))?.schemes[0].verifier;
        run(suite, &format!("mldsa_{level}_verify_test"), |group, case| {
            let expected = is_valid(case) && case["ctx"].as_str().is_none_or(str::is_empty);
            let verdict =
                verifier.verify(&group.hex("publicKey")?, &case.hex("msg")?, &case.hex("sig")?);
            ensure!(verdict.is_ok() == expected, "the verdict was {verdict:?}");
            Ok(())
        })?;
    }
    Ok(())
}

fn is_valid(case: &Value) -> bool {
    case["result"] == "valid"
}

/// Gives `check` each case of a file, after its group.
fn run(suite: &mut Suite, name: &str, check: impl Fn(&Value, &Value) -> Result<()>) -> Result<()> {
    let file = load::json(&format!("wycheproof/{name}.json"))?;
    for group in load::list(&file["testGroups"])? {
        for case in load::list(&group["tests"])? {
            suite.case(format!("{name} {}", case["tcId"]), || check(group, case));
        }
    }
    Ok(())
}
