//! HQC v5.1: single cases through the table, and the official files on every kernel.

use anyhow::Result;
use kemtls_codes::{Kem, Kernel};
use kemtls_crypto::ALGORITHMS;

use super::{
    kat::{self, Make, Record, same_digest},
    kem::check_decapsulation,
    load::{self, Fields},
    suite::{Suite, same},
};

pub(super) const LEVELS: [(&str, Kem); 3] =
    [("HQC-1", Kem::HQC_1), ("HQC-3", Kem::HQC_3), ("HQC-5", Kem::HQC_5)];

pub(super) fn check(suite: &mut Suite) -> Result<()> {
    let file = load::json("hqc-v5.1.json")?;
    for (name, kem) in LEVELS {
        let (set, row) = (&file["sets"][name], ALGORITHMS.group(name)?.kem);
        for case in load::list(&set["vectors"])? {
            suite.case(format!("{name}, count {}", case["count"]), || {
                let randomness = [case.hex("m")?, case.hex("salt")?].concat();
                let mut record = Record::of_row(row, &case.hex("keyseed")?, &randomness)?;
                same_digest("ek", &record.pk, &case.hex("ek_sha256")?)?;
                same_digest("dk", &record.sk, &case.hex("dk_sha256")?)?;
                same_digest("ct", &record.ct, &case.hex("ct_sha256")?)?;
                same("ss", &record.ss, &case.hex("ss")?)?;
                record.ct[0] ^= 1;
                check_decapsulation(row, &record.sk, &record.ct, &case.hex("reject_ss")?)
            });
        }
        for kernel in Kernel::available() {
            suite.case(format!("{name}, the official file, {kernel:?}"), || {
                check_all(name, kem, &|seed, randomness| {
                    Record::of_code(kem.with_kernel(kernel), seed, randomness)
                })
            });
        }
    }
    Ok(())
}

/// The 100 records of the official file.
pub(super) fn check_all(name: &str, kem: Kem, make: Make) -> Result<()> {
    let records = kat::text(100, |generator| {
        let seed = generator.draw(kem.seed_len());
        let (m, salt) = (generator.draw(kem.randomness_len() - 16), generator.draw(16));
        make(&seed, &[m, salt].concat())
    })?;
    let expected = load::json("hqc-v5.1.json")?["sets"][name].hex("rsp_file_sha256_100_vectors")?;
    same_digest("the file", format!("# {name}\n\n{records}\n"), &expected)
}
