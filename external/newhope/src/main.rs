//! NewHope's two parameter sets, secure against chosen ciphertexts. It has none at level 3.

use kem_serve::{Family, pqclean, serve};
use pqcrypto_newhope::{ffi::*, newhope512cca, newhope1024cca};

fn main() -> std::io::Result<()> {
    let family = Family { status: "withdrawn", revision: "round 2, CCA, portable C" };
    let kems = [
        pqclean!(
            "NewHope512",
            1,
            newhope512cca,
            PQCLEAN_NEWHOPE512CCA_CLEAN_crypto_kem_keypair,
            PQCLEAN_NEWHOPE512CCA_CLEAN_crypto_kem_enc,
            PQCLEAN_NEWHOPE512CCA_CLEAN_crypto_kem_dec
        ),
        pqclean!(
            "NewHope1024",
            5,
            newhope1024cca,
            PQCLEAN_NEWHOPE1024CCA_CLEAN_crypto_kem_keypair,
            PQCLEAN_NEWHOPE1024CCA_CLEAN_crypto_kem_enc,
            PQCLEAN_NEWHOPE1024CCA_CLEAN_crypto_kem_dec
        ),
    ];
    // SAFETY: each KEM's sizes and functions are of one parameter set.
    unsafe { serve(family, &kems, |status| status) }
}
