//! NIST's ACVP cases for ML-KEM.

use anyhow::Result;
use kemtls_crypto::ALGORITHMS;
use kemtls_traits::Kem;
use serde_json::Value;

use super::{
    kem::{check_decapsulation, check_encapsulation},
    load::{self, Fields},
    suite::{Replay, Suite, same},
};

type Direction = fn(&'static dyn Kem, &Value) -> Result<()>;

pub(super) fn check(suite: &mut Suite) -> Result<()> {
    let file = load::json("ml-kem-acvp.json")?;
    let directions: [(_, Direction); 3] =
        [("keyGen", generate), ("encaps", encapsulate), ("decaps", decapsulate)];
    for (name, direction) in directions {
        for case in load::list(&file[name])? {
            let row = ALGORITHMS.kem(case.text("set")?)?;
            suite.case(format!("{row} {name} {}", case["tcId"]), || direction(row.kem, case));
        }
    }
    Ok(())
}

fn generate(kem: &'static dyn Kem, case: &Value) -> Result<()> {
    let seed = [case.hex("d")?, case.hex("z")?].concat();
    let private_key = kem.generate(&mut Replay(&seed))?;
    same("ek", &kem.public_key(&private_key)?, &case.hex("ek")?)?;

    // The `both` form loads only if the seed expands to exactly this dk.
    let both = long_element(0x30, &[vec![4, 64], seed, long_element(4, &case.hex("dk")?)].concat());
    same("the stored key", &kem.load_private(&both)?.private_key(), &private_key)
}

fn encapsulate(kem: &'static dyn Kem, case: &Value) -> Result<()> {
    check_encapsulation(kem, &case.hex("ek")?, &case.hex("m")?, &case.hex("c")?, &case.hex("k")?)
}

fn decapsulate(kem: &'static dyn Kem, case: &Value) -> Result<()> {
    check_decapsulation(kem, &long_element(4, &case.hex("dk")?), &case.hex("c")?, &case.hex("k")?)
}

/// A DER element of 256 to 65535 bytes.
fn long_element(tag: u8, content: &[u8]) -> Vec<u8> {
    [&[tag, 0x82], &(content.len() as u16).to_be_bytes(), content].concat()
}
