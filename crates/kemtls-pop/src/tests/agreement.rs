//! The crate against the model, and each kernel and number of threads against the others.

use std::array::from_fn;

use kemtls_simd::Kernel;

use super::{
    model::{Cheat, KEMS, Model, shake},
    *,
};
use crate::{
    kernel::{self, Block},
    lattice::Ring,
};

fn assert_as_the_model(index: usize, parties: u32) {
    let parameters = set(KEMS[index].name, parties);
    let expected = Model::new(KEMS[index], parties).prove(&coins(parameters, 1), Cheat::None);
    for (kernel, threads) in crate::Kernel::available().zip([1, 3, 2]) {
        let options = Options::default().with_kernel(kernel).with_threads(threads);
        let key = seeded(parameters, 1, options);
        assert!(key.public_key() == expected.public_key, "{parameters} {kernel:?}");
        assert!(key.private_key().ends_with(&expected.private_key), "{parameters} {kernel:?}");
        assert!(key.proof() == expected.proof, "{parameters} {kernel:?}");
        assert_eq!(verify(parameters, key.public_key(), CTX1, CTX2, key.proof(), options), Ok(()));
    }
}

#[test]
fn ml_kem_keys_and_proofs_have_the_bytes_of_the_model() {
    for (index, parties) in [(0, 32), (1, 32), (2, 32), (1, 256), (0, 1024)] {
        assert_as_the_model(index, parties);
    }
}

#[test]
fn frodo_keys_and_proofs_have_the_bytes_of_the_model() {
    (3..6).for_each(|index| assert_as_the_model(index, 32));
}

#[test]
fn the_model_accepts_a_proof_from_fresh_randomness() {
    for kem in [KEMS[1], KEMS[3]] {
        let key = fresh(set(kem.name, 32));
        assert_eq!(Model::new(kem, 32).failures(key.public_key(), key.proof(), Cheat::None), []);
    }
}

#[test]
fn the_ring_reduces_every_number() {
    for kem in KEMS {
        let ring: Ring = set(kem.name, 32).lattice().ring();
        assert!((0..=u16::MAX).all(|x| u32::from(ring.reduce(x)) == u32::from(x) % kem.q));
    }
}

fn numbers(seed: u8, count: usize) -> Vec<u16> {
    shake(128, &[seed], 2 * count)
        .as_chunks()
        .0
        .iter()
        .map(|pair| u16::from_le_bytes(*pair))
        .collect()
}

#[test]
fn every_kernel_keeps_the_fields_below_q_at_every_length_and_at_the_edge() {
    let edge = [0x00, 0x1d, 0xd0, 0x01, 0x0d, 0xd0].repeat(25);
    for bytes in [shake(128, b"", 150), edge, vec![0; 150], vec![0xff; 150]] {
        for len in (0..=150).step_by(3) {
            let fields = crate::pack::unpack(12, &bytes, len / 3 * 2);
            let expected: Vec<_> = fields.filter(|&field| field < 3329).collect();
            for kernel in Kernel::available() {
                let mut kept = vec![0; len / 3 * 2 + 32];
                let count = kernel::keep_below_q(kernel, &bytes[..len], &mut kept);
                assert_eq!(kept[..count], expected, "{kernel:?} {len}");
            }
        }
    }
}

#[test]
fn every_kernel_folds_shares_into_the_halves_that_hold_them() {
    const DEPTH: usize = 16;
    let firsts = [0, 8, 0x5a58, 0xfff0, 0xfff8];
    // Random entries, and the largest that ML-KEM's sampler can leave.
    let random: [_; 8] = from_fn(|lane| numbers(lane as u8, 64));
    for (q, entries) in
        [(65536, random.clone()), (3329, random), (3329, from_fn(|_| vec![4095; 64]))]
    {
        let mask = if q == 3329 { 4095 } else { u16::MAX };
        let shares = entries.map(|z| [0, 32].map(|at| Block(from_fn(|i| z[at + i] & mask))));
        for kernel in Kernel::available() {
            let fold = if q == 3329 { kernel::fold::<true> } else { kernel::fold::<false> };
            let mut sums = [Block::default(); 2 * (DEPTH + 1)];
            for first in firsts {
                fold(
                    kernel,
                    shares.each_ref().map(|share| &share[..]),
                    first,
                    &mut sums,
                    DEPTH + 1,
                );
            }
            for (at, sum) in sums.iter().enumerate() {
                let (block, d) = (at / (DEPTH + 1), at % (DEPTH + 1));
                let parties = firsts
                    .into_iter()
                    .flat_map(|first| first..first + 8)
                    .filter(|i| i >> d & 1 == 0);
                let entry = |e| {
                    parties
                        .clone()
                        .map(|i| u32::from(shares[i as usize % 8][block].0[e]))
                        .sum::<u32>()
                };
                assert_eq!(
                    sum.0.map(|sum| u32::from(sum) % q),
                    from_fn(|e| entry(e) % q),
                    "{kernel:?}"
                );
            }
        }
    }
}

#[test]
fn every_kernel_multiplies_matrices() {
    const N: usize = 12;
    let (matrix, factor, start) = (numbers(0, N * N), numbers(1, N * 64), numbers(2, N * 64));
    let term = |at: usize, j: usize| matrix[at / 64 * N + j].wrapping_mul(factor[j * 64 + at % 64]);
    let entry = |at: usize| (0..N).fold(start[at], |sum, j| sum.wrapping_add(term(at, j)));
    for kernel in Kernel::available() {
        let mut sum = start.clone();
        kernel::multiply_add(kernel, &matrix, factor.as_chunks().0, sum.as_chunks_mut().0);
        assert_eq!(sum, (0..N * 64).map(entry).collect::<Vec<_>>(), "{kernel:?}");
    }
}
