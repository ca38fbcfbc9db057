//! Compares the AVX-512 kernel with libcrux, on random, extreme and hostile inputs.

use kemtls_traits::CryptoError::InvalidCiphertext;

use super::*;
use crate::comparison::{Seeded, cases, cpu};

static LIBRARIES: [MlKem; 3] = [library(ML_KEM_512), library(ML_KEM_768), library(ML_KEM_1024)];

const fn library(kem: MlKem) -> MlKem {
    MlKem { prefers_kernel: false, one_use: || None, ..kem }
}

/// The kernel and the library at each level, or nothing if the kernel cannot run.
fn levels() -> Vec<[&'static MlKem; 2]> {
    let kernels = cpu().map_or(vec![], |_| vec![&ML_KEM_512, &ML_KEM_768, &ML_KEM_1024]);
    let levels: Vec<_> = kernels.into_iter().zip(&LIBRARIES).map(<[_; 2]>::from).collect();
    assert!(levels.iter().all(|[a, b]| a.kernel().is_some() && b.kernel().is_none()));
    levels
}

/// What both sides give, which must be the same.
#[track_caller]
fn agreed<S, T: PartialEq + std::fmt::Debug>(sides: [S; 2], work: impl FnMut(S) -> T) -> T {
    let [kernel, library] = sides.map(work);
    assert_eq!(kernel, library);
    kernel
}

/// The ciphertext and the secret, which must be the same for a fresh and for a loaded key.
fn encapsulate(kems: [&'static MlKem; 2], public_key: &[u8], seed: u64) -> (Vec<u8>, Vec<u8>) {
    let fresh = agreed(kems, |kem| {
        let mut ciphertext = vec![0; kem.ciphertext_len];
        let secret = kem.encapsulate(public_key, &mut Seeded::new(seed), &mut ciphertext);
        (ciphertext, secret.unwrap().to_vec())
    });
    let (loaded, mut ciphertext) =
        (kems[0].load_public(public_key).unwrap(), vec![0; fresh.0.len()]);
    let secret = loaded.encapsulate(&mut Seeded::new(seed), &mut ciphertext).unwrap();
    assert_eq!((ciphertext, secret.to_vec()), fresh);
    fresh
}

/// A vector whose coefficients repeat `pattern`.
fn vector(kem: &MlKem, pattern: &[u16]) -> Vec<u8> {
    let at = |i: usize| u32::from(pattern[i % pattern.len()]);
    let pairs = (0..kem.vector_len / 3).map(|i| (at(2 * i) | at(2 * i + 1) << 12).to_le_bytes());
    pairs.flat_map(|[a, b, c, _]| [a, b, c]).collect()
}

const EXTREMES: [&[u16]; 7] =
    [&[0], &[1], &[3328], &[1664], &[1665], &[0, 3328], &[3328, 3328, 0, 0]];

#[test]
fn ml_kem_agrees_with_the_library_on_random_cases() {
    let levels = levels();
    for seed in cases(3000) {
        let Some(&kems) = levels.get(seed as usize % 3) else { return };
        let private_key = kems[0].generate(&mut Seeded::new(seed)).unwrap();
        let pairs = kems.map(|kem| kem.expand(&private_key).unwrap());
        agreed(pairs.each_ref(), |pair| pair.expanded_key().unwrap().to_vec());

        // A share draws what `generate` draws, so it is the same key.
        let mut public_key = vec![0; kems[0].public_key_len()];
        let share = kems[0].ephemeral(&mut Seeded::new(seed), &mut public_key).unwrap();
        let (mut ciphertext, sent) = encapsulate(kems, &public_key, !seed);
        assert_eq!(*pairs[0].decapsulate(&ciphertext).unwrap(), *sent, "seed {seed}");

        let random = &mut Seeded::new(seed).0;
        let at = random.usize(..ciphertext.len());
        match seed % 4 {
            0 => {}
            1 => ciphertext[at] ^= 1 << random.u8(..8),
            2 => random.fill(&mut ciphertext[at..]),
            _ => random.fill(&mut ciphertext),
        }
        let received =
            agreed(pairs.each_ref(), |pair| pair.decapsulate(&ciphertext).unwrap().to_vec());
        assert_eq!(*share.decapsulate(&ciphertext).unwrap(), *received, "seed {seed}");
    }
}

#[test]
fn ml_kem_rejects_a_ciphertext_with_any_one_bit_changed() {
    for kems in levels() {
        let keys = kems.map(|kem| kem.load_private(&[5; SEED_LEN]).unwrap());
        let (sound, sent) = encapsulate(kems, keys[0].public_key(), 0);
        for bit in 0..8 * sound.len() {
            let mut ciphertext = sound.clone();
            ciphertext[bit / 8] ^= 1 << (bit % 8);
            let received =
                agreed(keys.each_ref(), |key| key.decapsulate(&ciphertext).unwrap().to_vec());
            assert_ne!(received, sent);
        }
    }
}

#[test]
fn ml_kem_agrees_with_the_library_on_extreme_keys_and_ciphertexts() {
    for kems in levels() {
        for (s, t) in EXTREMES.iter().flat_map(|s| EXTREMES.map(|t| (s, t))) {
            let public_key = [vector(kems[0], t), vec![0xff; 32]].concat();
            let (sound, _) = encapsulate(kems, &public_key, 0);
            // The back ends take this although its halves do not belong together.
            let hash = Sha3_256::digest(&public_key).to_vec();
            let expanded = [vector(kems[0], s), public_key, hash, vec![7; 32]].concat();
            let pairs = kems.map(|kem| kem.backend().key_from_expanded(&expanded).unwrap());
            let filled = [0, 0xff, 0x55, 0x80].map(|byte| vec![byte; sound.len()]);
            for ciphertext in filled.iter().chain([&sound]) {
                agreed(pairs.each_ref(), |pair| pair.decapsulate(ciphertext).unwrap().to_vec());
            }
        }
    }
}

#[test]
fn ml_kem_refuses_a_public_key_with_any_one_coefficient_out_of_range() {
    for kems in levels() {
        let mut coefficients = vec![3328; kems[0].vector_len * 2 / 3];
        for at in 0..coefficients.len() {
            for (value, verdict) in
                [(3329, Err(InvalidPublicKey)), (4095, Err(InvalidPublicKey)), (3328, Ok(()))]
            {
                coefficients[at] = value;
                let public_key = [vector(kems[0], &coefficients), vec![0xff; 32]].concat();
                assert_eq!(agreed(kems, |kem| kem.check_public_key(&public_key)), verdict);
            }
        }
    }
}

#[test]
fn ml_kem_gives_the_errors_of_the_library_for_wrong_lengths() {
    for kems in levels() {
        let keys = kems.map(|kem| kem.load_private(&[5; SEED_LEN]).unwrap());
        let (public_key, random) = (keys[0].public_key(), &mut Seeded::new(0));
        let near = |len: usize| [0, 31, len - 1, len + 1, 2 * len].map(|len| vec![0; len]);
        for mut wrong in near(kems[0].ciphertext_len) {
            let error = agreed(keys.each_ref(), |key| key.decapsulate(&wrong).err());
            assert_eq!(error, Some(InvalidCiphertext));
            agreed(kems, |kem| kem.encapsulate(public_key, random, &mut wrong).err()).unwrap();
            let loaded = kems.map(|kem| kem.load_public(public_key).unwrap());
            agreed(loaded, |key| key.encapsulate(random, &mut wrong).err()).unwrap();
        }
        for mut wrong in near(public_key.len()) {
            assert_eq!(agreed(kems, |kem| kem.load_public(&wrong).err()), Some(InvalidPublicKey));
            agreed(kems, |kem| kem.ephemeral(random, &mut wrong).err()).unwrap();
        }
    }
}

#[test]
fn ml_kem_draws_each_share_and_each_message_afresh_and_as_the_library_does() {
    for kems in levels() {
        agreed(kems, |kem| {
            let (random, mut seen) = (&mut Seeded::new(0), std::collections::BTreeSet::new());
            let known = kem.load_public(&kem.public_key(&[5; SEED_LEN]).unwrap()).unwrap();
            for _ in 0..20 {
                let mut share = vec![0; kem.public_key_len()];
                let [mut first, mut second] = [(); 2].map(|()| vec![0; kem.ciphertext_len]);
                kem.ephemeral(random, &mut share).unwrap();
                kem.encapsulate(&share, random, &mut first).unwrap();
                known.encapsulate(random, &mut second).unwrap();
                assert!([share, first, second].into_iter().all(|value| seen.insert(value)));
            }
            seen
        });
    }
}
