//! ML-KEM's transform (FIPS 203, section 6).

use core::hint::black_box;

use crate::{
    Kem, PrivateKey, PublicKey,
    kem::Transform,
    pke::{Ciphertext, LEVEL_512, LEVEL_768, LEVEL_1024, Level, Pke},
    symmetric::{SHA3, SHAKE, Wiped},
};

/// ML-KEM-512, in NIST's security category 1.
pub const ML_KEM_512: Kem = ml_kem(LEVEL_512);
/// ML-KEM-768, in category 3.
pub const ML_KEM_768: Kem = ml_kem(LEVEL_768);
/// ML-KEM-1024, in category 5.
pub const ML_KEM_1024: Kem = ml_kem(LEVEL_1024);

const fn ml_kem(level: Level) -> Kem {
    let transform = Transform { re_encrypts: true, hashes_rank: true, encapsulate, decapsulate };
    Kem { pke: Pke { level, streams: SHAKE }, hashes: SHA3, transform }
}

/// Algorithm 17.
pub(crate) fn encapsulate(
    key: &PublicKey<'_>,
    message: &[u8; 32],
    ciphertext: &mut [u8],
    secret: &mut [u8; 32],
) {
    let mut derived = Wiped::EMPTY;
    (key.kem.hashes.g)([message, &key.hash()], &mut derived.0);
    let (shared, coins) = derived.halves();
    key.kem.pke.encrypt(key.as_bytes(), message, coins, &mut Ciphertext::Write(ciphertext));
    secret.copy_from_slice(shared);
}

/// Algorithm 18.
fn decapsulate(key: &PrivateKey<'_>, ciphertext: &[u8], secret: &mut [u8; 32]) {
    (key.kem.pke.streams.kdf)([key.rejection_seed(), ciphertext], secret);
    replace_if_genuine(key, ciphertext, secret);
}

/// Decrypts, and encrypts again. Only if that gives `ciphertext` is `secret` replaced, by the
/// first half of G's output.
#[inline(always)]
pub(crate) fn replace_if_genuine(key: &PrivateKey<'_>, ciphertext: &[u8], secret: &mut [u8; 32]) {
    let Kem { pke, hashes, .. } = key.kem;
    let (mut message, mut derived, mut difference) = (Wiped::EMPTY, Wiped::EMPTY, Wiped([0]));
    pke.decrypt(key.vector(), ciphertext, &mut message.0);
    (hashes.g)([&message.0, key.public_key_hash()], &mut derived.0);
    let (shared, coins) = derived.halves();
    let mut comparison = Ciphertext::Compare(ciphertext, &mut difference.0[0]);
    pke.encrypt(key.public_key().as_bytes(), &message.0, coins, &mut comparison);

    // LLVM must not learn that the mask has only two values, or it would branch.
    let widened = black_box(u32::from(difference.0[0]));
    let genuine = black_box((widened.wrapping_sub(1) >> 8) as u8);
    secret.iter_mut().zip(shared).for_each(|(to, from)| *to ^= genuine & (*to ^ from));
}
