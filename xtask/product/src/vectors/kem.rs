//! The checks that all KEM suites share.

use anyhow::Result;
use kemtls_crypto::SystemRandom;
use kemtls_traits::Kem;

use super::suite::{Replay, same};

pub(super) fn check_decapsulation(
    kem: &'static dyn Kem,
    private_key: &[u8],
    ciphertext: &[u8],
    secret: &[u8],
) -> Result<()> {
    same("the secret", &kem.decapsulate(private_key, ciphertext)?, secret)?;
    let key = kem.load_private(private_key)?;
    same("the loaded key's secret", &key.decapsulate(ciphertext)?, secret)?;

    // Encapsulation from bytes may draw from its library's own generator, so it cannot be
    // replayed. It must agree with the decapsulation that the vector has just confirmed.
    let mut fresh = vec![0; ciphertext.len()];
    let sent = kem.encapsulate(key.public_key(), &mut SystemRandom, &mut fresh)?;
    same("a fresh secret", &key.decapsulate(&fresh)?, &sent)
}

/// Replays `randomness` through a loaded public key, which always draws from its caller.
pub(super) fn check_encapsulation(
    kem: &'static dyn Kem,
    public_key: &[u8],
    randomness: &[u8],
    ciphertext: &[u8],
    secret: &[u8],
) -> Result<()> {
    let mut ours = vec![0; kem.sizes().ciphertext];
    let sent = kem.load_public(public_key)?.encapsulate(&mut Replay(randomness), &mut ours)?;
    same("the ciphertext", &ours, ciphertext)?;
    same("the sender's secret", &sent, secret)
}

/// RFC 9935's seed form.
pub(super) fn seed_form(seed: &[u8]) -> Vec<u8> {
    [&[0x80, 64], seed].concat()
}
