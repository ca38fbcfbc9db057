//! The specification's SeededKeyGen, over the library's steps.
//!
//! A private key starts with the seed of the attempt that made it. Repeating that attempt gives
//! the public key, which the private key does not hold, and every other byte to compare.

use std::{hint::black_box, thread};

use kemtls_traits::{CryptoError, SecretBytes};
use shake::{ExtendableOutput, Shake256, Update, XofReader};
use subtle::ConstantTimeEq;
use zeroize::{Zeroize, Zeroizing};

use super::{
    bindings::Library,
    parameters::{PIVOTS, SEED_LEN},
};

const STACK: usize = 8 << 20;
/// More than the library uses: its largest matrix takes 1.4 MB.
const WIPED_STACK: usize = 3 << 20;
/// About 29% of attempts succeed, so only a broken library gets this far.
const MAX_ATTEMPTS: usize = 512;

struct KeyPair {
    private: SecretBytes,
    public: Vec<u8>,
}

pub(super) fn generate(
    library: Library,
    mut seed: SecretBytes,
) -> Result<SecretBytes, CryptoError> {
    // A failed attempt shows in the time, and says nothing of the seed that follows it.
    let pair = on_large_stack(|| (0..MAX_ATTEMPTS).find_map(|_| attempt(library, &mut seed)))?;
    Ok(pair.ok_or(CryptoError::Failed("Classic McEliece found no key"))?.private)
}

pub(super) fn public_key(library: Library, private_key: &[u8]) -> Result<Vec<u8>, CryptoError> {
    let seed = private_key.get(..SEED_LEN);
    let mut seed: SecretBytes = seed
        .filter(|_| private_key.len() == library.parameters().private_key_len())
        .ok_or(super::WRONG_LENGTH)?
        .into();
    on_large_stack(|| attempt(library, &mut seed))?
        .filter(|pair| pair.private.ct_eq(private_key).into())
        .map(|pair| pair.public)
        .ok_or(CryptoError::InvalidPrivateKey("it does not follow from its seed"))
}

/// Leaves the next attempt's seed in `seed`.
fn attempt(library: Library, seed: &mut [u8]) -> Option<KeyPair> {
    let set = library.parameters();
    let this_seed = SecretBytes::from(&*seed);
    let mut stream = Shake256::default().chain([64]).chain(&*seed).finalize_xof();
    let [rejection, ranks, element] = [set.n() / 8, 4 * set.q(), 2 * set.t()].map(|len| {
        let mut bytes = SecretBytes::zeroed(len);
        stream.read(&mut bytes);
        bytes
    });
    stream.read(seed);

    let mut element = words(&element, u16::from_le_bytes);
    let mut coefficients = Zeroizing::new(vec![0; set.t()]);
    library.irreducible(&mut element, &mut coefficients)?;
    let mut goppa = SecretBytes::zeroed(set.goppa_len());
    for (bytes, coefficient) in goppa.as_chunks_mut().0.iter_mut().zip(coefficients.iter()) {
        *bytes = coefficient.to_le_bytes();
    }

    let mut public = vec![0; set.public_key_len()];
    let mut control_bits = SecretBytes::zeroed(set.control_bits_len());
    library.matrix(
        &mut goppa,
        &words(&ranks, u32::from_le_bytes),
        &mut public,
        &mut control_bits,
    )?;
    let private = SecretBytes::concat(&[&this_seed, &PIVOTS, &goppa, &control_bits, &rejection]);
    Some(KeyPair { private, public })
}

fn words<T: Zeroize, const N: usize>(bytes: &[u8], read: fn([u8; N]) -> T) -> Zeroizing<Vec<T>> {
    Zeroizing::new(bytes.as_chunks().0.iter().map(|chunk| read(*chunk)).collect())
}

fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, CryptoError> {
    let outcome = thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(STACK).spawn_scoped(scope, || {
            let outcome = work();
            wipe_stack();
            outcome
        });
        thread.ok()?.join().ok()
    });
    outcome.ok_or(CryptoError::Failed("Classic McEliece could not run a thread for its key"))
}

/// The library leaves the secret matrix behind, and a thread's stack is kept for the next thread.
#[inline(never)]
fn wipe_stack() {
    black_box(&mut [0u8; WIPED_STACK]);
}

#[cfg(test)]
mod tests {
    use super::{super::parameters::Parameters, *};

    #[test]
    fn the_portable_and_the_fastest_build_agree() {
        for set in [Parameters::N3488, Parameters::N4608, Parameters::N6688] {
            let (portable, fastest) = (Library::portable(set), Library::fastest(set));
            let private = generate(fastest, SecretBytes::zeroed(SEED_LEN)).unwrap();
            let public = public_key(portable, &private).unwrap();
            assert!(public == public_key(fastest, &private).unwrap());
            for (sender, receiver) in [(portable, fastest), (fastest, portable)] {
                let (mut ciphertext, mut sent, mut received) =
                    (vec![0; set.ciphertext_len()], [0; 32], [1; 32]);
                sender.encapsulate(&public, &mut ciphertext, &mut sent).unwrap();
                receiver.decapsulate(&private, &ciphertext, &mut received).unwrap();
                assert_eq!(sent, received);
            }
        }
    }
}
