//! Runs HQC and BIKE with their secrets marked for valgrind. With no argument it lists the kernels;
//! otherwise it takes a kernel's name, or that of a leak planted to show that the check works.

mod memcheck;

use std::{error::Error, hint::black_box};

use kemtls_codes::{Kem, Kernel, SharedSecret};

use self::memcheck::{is_secret, mark_public, mark_secret};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const KEMS: [Kem; 6] =
    [Kem::HQC_1, Kem::HQC_3, Kem::HQC_5, Kem::BIKE_L1, Kem::BIKE_L3, Kem::BIKE_L5];

fn main() -> Result<()> {
    match std::env::args().nth(1).as_deref() {
        None => Kernel::available().for_each(|kernel| println!("{}", kernel.name())),
        Some("planted-branch") => planted_branch(exchange(Kem::HQC_1)?.as_bytes()),
        Some("planted-address") => planted_address(exchange(Kem::BIKE_L1)?.as_bytes()),
        Some(name) => {
            let kernel = Kernel::available().find(|kernel| kernel.name() == name);
            let kernel = kernel.ok_or("valgrind cannot run this kernel")?;
            for kem in KEMS {
                exchange(kem.with_kernel(kernel))?;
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

#[inline(never)]
fn planted_branch(secret: &[u8]) {
    black_box(secret.iter().position(|&byte| byte == 0));
}

#[inline(never)]
fn planted_address(secret: &[u8]) {
    let table = black_box([1u8; 256]);
    black_box(secret.first().and_then(|&byte| table.get(usize::from(byte)).copied()));
}
