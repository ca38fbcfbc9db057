//! The benchmark's entry points for kemtls-micro.

use core::hint::black_box;

use kemtls_micro::{Kem, ML_KEM_512, study::VARIANTS};

use crate::Buffers;

fn generate(kem: &Kem, b: &mut Buffers) -> Option<()> {
    let key = kem.generate_from_seed(&b.seed, b.private_key.get_mut(..kem.private_key_len())?);
    let public_key = key.ok()?.public_key().as_bytes();
    b.public_key.get_mut(..public_key.len())?.copy_from_slice(public_key);
    Some(())
}

fn encapsulate(kem: &Kem, b: &mut Buffers) -> Option<()> {
    let key = kem.public_key(b.public_key.get(..kem.public_key_len())?).ok()?;
    let ciphertext = b.ciphertext.get_mut(..kem.ciphertext_len())?;
    key.encapsulate_from_seed(b.seed.first_chunk()?, ciphertext, &mut b.secret).ok()
}

fn decapsulate(kem: &Kem, b: &mut Buffers) -> Option<()> {
    let key = kem.private_key(b.private_key.get(..kem.private_key_len())?).ok()?;
    key.decapsulate(b.ciphertext.get(..kem.ciphertext_len())?, &mut b.secret).ok()
}

macro_rules! variants {
    ($($variant:literal)+) => {
        $(variants!($variant, 0 512, 1 768, 2 1024);)+
    };
    ($variant:literal, $($index:literal $level:literal),+) => {$(
        const _: () = {
            static KEM: Kem = VARIANTS[$variant].levels[$index];
            export!(concat!("kemtls_micro_", $variant, "_", $level), |b| [
                generate(&KEM, b),
                encapsulate(&KEM, b),
                decapsulate(&KEM, b),
            ]);
        };
    )+};
}

variants!(0 1 2 3 4 5);

// ML-KEM-512 with a fault planted in each function, for the checks to catch.
export!("planted_512", |b| [
    // Divides a byte of the seed, and leaves the seed on the stack.
    generate(&ML_KEM_512, b).inspect(|()| {
        black_box(u32::from(b.seed[0]).checked_div(black_box(3)));
        black_box(&{ b.seed });
    }),
    // Reads at an address that depends on the secret.
    encapsulate(&ML_KEM_512, b).inspect(|()| _ = black_box(b.public_key[usize::from(b.secret[0])])),
    // Branches on the secret.
    decapsulate(&ML_KEM_512, b).inspect(|()| {
        for _ in 0..b.secret[0] {
            black_box(());
        }
    }),
]);
