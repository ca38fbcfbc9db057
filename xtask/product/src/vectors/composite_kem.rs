//! The composite KEM draft's cases. They give no randomness, so encapsulation is not replayed.

use anyhow::{Result, ensure};
use kemtls_crypto::ALGORITHMS;
use kemtls_traits::Family;

use super::{
    kem::{check_decapsulation, seed_form},
    load::{self, Fields},
    suite::{Suite, same},
};

pub(super) fn check(suite: &mut Suite) -> Result<()> {
    let mut unseen = ALGORITHMS.kems.to_vec();
    unseen.retain(|row| row.oid.starts_with("1.3.6.1.5.5.7.6."));
    for case in load::list(&load::json("composite-kem/testvectors.json")?["tests"])? {
        let name = case.text("tcId")?.trim_start_matches("id-").trim_start_matches("alg-");
        let Ok(row) = ALGORITHMS.kem(name) else {
            suite.pass_over(name.trim_end_matches("-SHA3-256"));
            continue;
        };
        unseen.retain(|other| *other != row);
        suite.case(row, || {
            let private_key = match row.info.family {
                Family::Hybrid => case.base64("dk")?,
                _ => seed_form(&case.base64("dk")?),
            };
            let key = row.kem.load_private(&private_key)?;
            same("ek", key.public_key(), &case.base64("ek")?)?;
            same("the stored key", &key.private_key(), &private_key)?;
            check_decapsulation(row.kem, &private_key, &case.base64("c")?, &case.base64("k")?)
        });
    }
    ensure!(unseen.is_empty(), "no case was found for {unseen:?}");
    Ok(())
}
