//! The X-Wing draft's cases, through MLKEM768-X25519 and its second key form.

use anyhow::{Context, Result};
use kemtls_crypto::ALGORITHMS;

use super::{
    kem::{check_decapsulation, check_encapsulation},
    load::{self, Fields},
    suite::{Suite, same},
};

pub(super) fn check(suite: &mut Suite) -> Result<()> {
    let row = ALGORITHMS.kem("X-Wing")?;
    let form = row.other_forms.first().context("the row does not read X-Wing's keys")?;
    for (number, case) in load::list(&load::json("xwing/test-vectors.json")?)?.iter().enumerate() {
        suite.case(format!("case {number}"), || {
            let private_key = (form.import)(&case.hex("sk")?)?;
            let (public_key, ct, ss) = (case.hex("pk")?, case.hex("ct")?, case.hex("ss")?);
            same("pk", &row.kem.public_key(&private_key)?, &public_key)?;
            check_encapsulation(row.kem, &public_key, &case.hex("eseed")?, &ct, &ss)?;
            check_decapsulation(row.kem, &private_key, &ct, &ss)
        });
    }
    Ok(())
}
