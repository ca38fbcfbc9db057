//! The implementations that run in this process. Their randomness comes from a generator that
//! costs next to nothing, so that only the KEM is timed.

use std::hint::black_box;

use anyhow::{Result, ensure};
use hqc_kem::{EncapsulationKey, HqcKem, HqcParams};
use kemtls_codes::Kem;
use kemtls_external::Op;
use kemtls_measure::timed;
use oqs::kem::Algorithm;

use crate::compare::Implementation;

/// Dropping a key wipes it, and that counts towards key generation.
pub fn kemtls(kem: Kem) -> Result<Implementation> {
    let generate = move || kem.private_key(&random::<64>()[..kem.seed_len()]);
    let key = generate()?;
    let public_key = key.public_key().to_vec();
    let encapsulate = move || {
        let (randomness, mut ciphertext) = (random::<64>(), vec![0; kem.ciphertext_len()]);
        let public_key = kem.public_key(&public_key)?;
        let sent = public_key.encapsulate(&randomness[..kem.randomness_len()], &mut ciphertext)?;
        anyhow::Ok((ciphertext, sent))
    };
    let (ciphertext, sent) = encapsulate()?;
    let agrees = move || Ok(key.decapsulate(&ciphertext)?.as_bytes() == sent.as_bytes());
    Ok(implementation("kemtls", move || Ok(generate()?), encapsulate, agrees))
}

/// `hqc-kem` has HQC v5.0, of the same sizes, and keeps no expanded key.
pub fn hqc_kem<P: HqcParams + 'static, const MESSAGE_LEN: usize>() -> Result<Implementation> {
    let generate = || HqcKem::<P>::generate_key_deterministic(&random());
    let (public_key, key) = generate();
    let encapsulate = move || {
        let public_key = EncapsulationKey::<P>::try_from(public_key.as_ref())?;
        anyhow::Ok(public_key.encapsulate_deterministic(&random::<MESSAGE_LEN>(), &random())?)
    };
    let (ciphertext, sent) = encapsulate()?;
    let agrees = move || Ok(key.decapsulate(&ciphertext) == sent);
    Ok(implementation("hqc-kem", move || Ok(generate()), encapsulate, agrees))
}

pub fn liboqs(algorithm: Algorithm) -> Result<Implementation> {
    unsafe extern "C" fn fill(bytes: *mut u8, len: usize) {
        // SAFETY: liboqs passes room for `len` bytes.
        (0..len).for_each(|at| unsafe { bytes.add(at).write(fastrand::u8(..)) });
    }
    oqs::init();
    // SAFETY: `fill` writes only the bytes that it is asked for, and no other thread uses liboqs.
    unsafe { oqs::ffi::rand::OQS_randombytes_custom_algorithm(Some(fill)) };

    let kem = &*Box::leak(Box::new(oqs::kem::Kem::new(algorithm)?));
    let (public_key, key) = kem.keypair()?;
    let encapsulate = move || anyhow::Ok(kem.encapsulate(&public_key)?);
    let (ciphertext, sent) = encapsulate()?;
    let agrees = move || Ok(kem.decapsulate(&key, &ciphertext)? == sent);
    Ok(implementation("liboqs", || Ok(kem.keypair()?), encapsulate, agrees))
}

/// `agrees` decapsulates, and says whether that gave the secret which was sent.
fn implementation<Keys, Sent>(
    name: &'static str,
    generate: impl Fn() -> Result<Keys> + 'static,
    encapsulate: impl Fn() -> Result<Sent> + 'static,
    agrees: impl Fn() -> Result<bool> + 'static,
) -> Implementation {
    let call = move |op| {
        match op {
            Op::Keygen => drop(black_box(generate()?)),
            Op::Encaps => drop(black_box(encapsulate()?)),
            Op::Decaps => ensure!(black_box(&agrees)()?, "{name} lost its secret"),
        }
        Ok(())
    };
    let time = move |op, count| {
        let mut microseconds = 0.0;
        timed(&mut microseconds, || (0..count).try_for_each(|_| call(op)))?;
        Ok(microseconds)
    };
    Implementation { name: name.into(), time: Box::new(time) }
}

fn random<const LEN: usize>() -> [u8; LEN] {
    let mut bytes = [0; LEN];
    fastrand::fill(&mut bytes);
    bytes
}
