//! The composite signature draft's cases. Signing is randomised inside its library, so it is not
//! replayed: our signature must pass the verifier that the published one passes.

use anyhow::{Result, ensure};
use kemtls_crypto::{ALGORITHMS, SystemRandom};
use kemtls_traits::Family;

use super::{
    load::{self, Fields},
    suite::{Suite, same},
};

pub(super) fn check(suite: &mut Suite) -> Result<()> {
    let file = load::json("composite-sigs/testvectors.json")?;
    let message = file.base64("m")?;
    let mut unseen = ALGORITHMS.signatures.to_vec();
    unseen.retain(|row| row.info.family == Family::Hybrid);
    for case in load::list(&file["tests"])? {
        let name = case.text("tcId")?.trim_start_matches("id-");
        let Ok(row) = ALGORITHMS.signature(name) else {
            suite.pass_over(name.rsplit_once("-SHA").map_or(name, |(short, _)| short));
            continue;
        };
        unseen.retain(|other| *other != row);
        suite.case(row, || {
            let private_key = match row.info.family {
                Family::Hybrid => case.base64("sk")?,
                _ => [vec![0x80, 32], case.base64("sk")?].concat(),
            };
            let key = row.signer.load_private(&private_key)?;
            same("pk", key.public_key(), &case.base64("pk")?)?;
            same("the stored key", &key.private_key(), &private_key)?;

            let scheme = &row.schemes[0];
            let verify =
                |signature: &[u8]| scheme.verifier.verify(key.public_key(), &message, signature);
            verify(&case.base64("s")?)?;
            verify(&key.sign(scheme, &message, &mut SystemRandom)?)?;
            let with_context = verify(&case.base64("sWithContext")?);
            ensure!(with_context.is_err(), "a signature with a context passes without it");
            Ok(())
        });
    }
    ensure!(unseen.is_empty(), "no case was found for {unseen:?}");
    Ok(())
}
