//! Runs under valgrind, with the secrets marked.

use constant_time::{KEMS, Result, kernel};
use kemtls_codes::{Kem, SharedSecret};

use crate::{
    memcheck::{is_secret, mark_public, mark_secret},
    planted,
};

pub(crate) fn run(case: &str) -> Result<()> {
    match case {
        "planted-branch" => planted::planted_branch(exchange(Kem::HQC_1)?.as_bytes()),
        "planted-address" => planted::planted_address(exchange(Kem::BIKE_L1)?.as_bytes()),
        name => {
            for kem in KEMS {
                exchange(kem.with_kernel(kernel(name)?))?;
            }
        }
    }
    Ok(())
}

/// Key generation, encapsulation, and the decapsulation of a sound and of a damaged ciphertext.
fn exchange(kem: Kem) -> Result<SharedSecret> {
    let key = kem.private_key(&secret(kem.seed_len()))?;
    let mut public_key = key.public_key().to_vec();
    mark_public(&mut public_key);

    let mut ciphertext = vec![0; kem.ciphertext_len()];
    let randomness = secret(kem.randomness_len());
    let sent = kem.public_key(&public_key)?.encapsulate(&randomness, &mut ciphertext)?;
    mark_public(&mut ciphertext);
    let received = key.decapsulate(&ciphertext)?;
    ciphertext.iter_mut().for_each(|byte| *byte = !*byte);
    let rejected = key.decapsulate(&ciphertext)?;

    if ![&sent, &received, &rejected].iter().all(|secret| is_secret(secret.as_bytes())) {
        return Err(format!("valgrind did not follow the secrets through {kem:?}").into());
    }
    Ok(received)
}

fn secret(len: usize) -> Vec<u8> {
    let mut bytes: Vec<u8> = (0..=u8::MAX).take(len).collect();
    mark_secret(&mut bytes);
    bytes
}
