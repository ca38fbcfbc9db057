//! ThreeBears, secure against chosen ciphertexts, at the levels that PQClean gives it.

use kem_serve::{Family, pqclean, serve};
use pqcrypto_threebears::{babybear, ffi::*, mamabear, papabear};

fn main() -> std::io::Result<()> {
    let family = Family { status: "withdrawn", revision: "round 2, CCA, portable C" };
    let kems = [
        pqclean!(
            "BabyBear",
            1,
            babybear,
            PQCLEAN_BABYBEAR_CLEAN_crypto_kem_keypair,
            PQCLEAN_BABYBEAR_CLEAN_crypto_kem_enc,
            PQCLEAN_BABYBEAR_CLEAN_crypto_kem_dec
        ),
        pqclean!(
            "MamaBear",
            3,
            mamabear,
            PQCLEAN_MAMABEAR_CLEAN_crypto_kem_keypair,
            PQCLEAN_MAMABEAR_CLEAN_crypto_kem_enc,
            PQCLEAN_MAMABEAR_CLEAN_crypto_kem_dec
        ),
        pqclean!(
            "PapaBear",
            5,
            papabear,
            PQCLEAN_PAPABEAR_CLEAN_crypto_kem_keypair,
            PQCLEAN_PAPABEAR_CLEAN_crypto_kem_enc,
            PQCLEAN_PAPABEAR_CLEAN_crypto_kem_dec
        ),
    ];
    // SAFETY: each KEM's sizes and functions are of one parameter set.
    unsafe { serve(family, &kems, |status| status) }
}
