//! Published test vectors, read in place from `../shared/vectors`. A suite is one file, and one
//! line of [`SUITES`].

mod answers;
mod bike;
mod composite_kem;
mod composite_signatures;
mod engine;
mod frodo;
mod hpke_kem;
mod hqc;
mod kat;
mod kem;
mod kemtls;
mod key_files;
mod load;
mod mceliece;
pub(crate) mod micro;
mod ml_kem;
mod suite;
mod x_wing;

use anyhow::{Result, ensure};

pub(crate) use self::answers::code_answers;
use self::suite::Suite;

type Check = fn(&mut Suite) -> Result<()>;

const SUITES: &[(&str, Check)] = &[
    ("ML-KEM (ACVP)", ml_kem::check),
    ("kemtls-micro", micro::check),
    ("X-Wing", x_wing::check),
    ("HQC v5.1", hqc::check),
    ("BIKE", bike::check),
    ("Classic McEliece", mceliece::check),
    ("FrodoKEM", frodo::check),
    ("composite KEMs", composite_kem::check),
    ("composite signatures", composite_signatures::check),
    ("HPKE KEMs, post-quantum", hpke_kem::check_post_quantum),
    ("HPKE KEMs, RFC 9180", hpke_kem::check_rfc9180),
    ("key files, certificates", key_files::check),
    ("HPKE exports", engine::check_hpke_exports),
    ("RFC 8448", engine::check_rfc8448),
    ("KEMTLS traces", kemtls::check),
];

pub(crate) fn run() -> Result<()> {
    let (mut passed, mut failed) = (0, 0);
    for (name, check) in SUITES {
        let suite = Suite::run(*check);
        println!("{name:<26} {suite}");
        passed += suite.passed();
        failed += suite.failed();
    }
    println!("{passed} passed, {failed} failed");
    ensure!(failed == 0, "some test vectors failed");
    Ok(())
}
