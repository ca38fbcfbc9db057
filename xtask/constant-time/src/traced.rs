//! Runs in Bochs, whose debugger logs every access to memory between two marks. The chore compares
//! the logs for two secrets.

use std::hint::black_box;

use constant_time::{Result, kem, kernel};
use kemtls_codes::{Kem, PrivateKey};

use crate::{planted, stream};

pub(crate) fn run(case: &str, secret: &str, kems: &[&str]) -> Result<()> {
    let mut random = stream(secret.as_bytes());
    let leak = match case {
        "planted-branch" => planted::planted_branch,
        "planted-address" => planted::planted_address,
        _ => return exchanges(case, kems, secret == "2", random),
    };
    let secret = random(32);
    mark();
    leak(&secret);
    mark();
    Ok(())
}

/// One of the two runs damages its ciphertexts, so a rejection must look like a success too.
fn exchanges(
    name: &str,
    kems: &[&str],
    damage: bool,
    mut random: impl FnMut(usize) -> Vec<u8>,
) -> Result<()> {
    // HQC's key generation shows which candidates it drops, so it comes before the first mark.
    let mut cases: Vec<(Kem, Option<PrivateKey>)> = Vec::new();
    for kem_name in kems {
        let kem = kem(kem_name)?.with_kernel(kernel(name)?);
        let early = kem_name.starts_with("HQC").then(|| kem.private_key(&random(kem.seed_len())));
        cases.push((kem, early.transpose()?));
    }
    let damage = black_box(0x55 * u8::from(damage));

    mark();
    for (kem, key) in cases {
        let key = key.map_or_else(|| kem.private_key(&random(kem.seed_len())), Ok)?;
        let mut ciphertext = vec![0; kem.ciphertext_len()];
        let public_key = kem.public_key(key.public_key())?;
        black_box(public_key.encapsulate(&random(kem.randomness_len()), &mut ciphertext)?);
        ciphertext.iter_mut().take(1024).for_each(|byte| *byte ^= damage);
        black_box(key.decapsulate(&ciphertext)?);
    }
    mark();
    Ok(())
}

/// Stops Bochs for its debugger's next commands. A real CPU does nothing.
#[allow(unsafe_code, reason = "the mark is an instruction")]
pub(crate) fn mark() {
    // SAFETY: a register is exchanged with itself.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::asm!("xchg bx, bx", options(nostack, preserves_flags));
    }
}
