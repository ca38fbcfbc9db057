//! liboqs's digest of FrodoKEM's first known answer, which pins the variant and the stored seed.

use anyhow::Result;
use frodo_kem::hazmat::{FrodoKem640Shake, FrodoKem976Shake, FrodoKem1344Shake, Kem};
use kemtls_crypto::ALGORITHMS;

use super::{
    kat::{self, Record, same_digest},
    load::{self, Fields},
    suite::Suite,
};

pub(super) fn check(suite: &mut Suite) -> Result<()> {
    check_level::<FrodoKem640Shake>(suite, "FrodoKEM-640-SHAKE")?;
    check_level::<FrodoKem976Shake>(suite, "FrodoKEM-976-SHAKE")?;
    check_level::<FrodoKem1344Shake>(suite, "FrodoKEM-1344-SHAKE")
}

fn check_level<K: Kem>(suite: &mut Suite, name: &str) -> Result<()> {
    let expected = load::json("kem-kat-digests.json")?["liboqs"]["digests"][name].hex("single")?;
    let row = ALGORITHMS.kem(name)?.kem;
    suite.case(name, || {
        let text = kat::text(1, |generator| {
            // The digest covers the expanded private key, which a row never gives out.
            let (_, expanded) = K::default().generate_keypair(&mut generator.clone());
            let seed = generator.draw(K::KEY_SEED_SIZE);
            let record = Record::of_row(row, &seed, &generator.draw(K::BYTES_MU + K::BYTES_SALT))?;
            Ok(Record { sk: expanded.as_ref().into(), ..record })
        })?;
        same_digest("the record", text, &expected)
    });
    Ok(())
}
