//! What needs no other implementation. `kemtls-crypto` compares this one with libcrux.

use core::cell::Cell;

use kemtls_simd::{Kernel, Sponge};

use super::{encoding::decode, *};
use crate::{cpu::for_test, lattice::packing::Packing, stack::residue};

static LEVELS: [&Parameters; 3] = [&ML_KEM_512, &ML_KEM_768, &ML_KEM_1024];

fn poly(cpu: Cpu, coefficients: &[i32]) -> Poly {
    let bytes: Vec<u8> = coefficients.iter().flat_map(|&x| (x as i16).to_le_bytes()).collect();
    core::array::from_fn(|index| Vector::load(cpu, &bytes[64 * index..]))
}

fn coefficients(f: Poly) -> Vec<i32> {
    let mut bytes = [0; 512];
    f.iter().zip(bytes.chunks_mut(64)).for_each(|(vector, bytes)| vector.store(bytes));
    bytes.as_chunks().0.iter().map(|&x| i16::from_le_bytes(x).into()).collect()
}

/// Algorithm 5, bit by bit.
fn byte_encode(values: &[i32], d: usize) -> Vec<u8> {
    let bit = |at: usize| (values[at / d] >> (at % d) & 1) as u8;
    (0..32 * d).map(|byte| (0..8).map(|i| bit(8 * byte + i) << i).sum()).collect()
}

#[test]
fn every_kernel_compresses_and_decompresses_every_value_as_specified() {
    let Some(cpu) = for_test() else { return };
    for d in [1, 4, 5, 10, 11] {
        let compression = Compression::new(d);
        for first in (0..Q).step_by(256) {
            let x: Vec<i32> = (first..first + 256).map(|x| x % Q).collect();
            let y: Vec<i32> = x.iter().map(|x| ((x << (d + 1)) + Q) / (2 * Q) % (1 << d)).collect();
            let mut bytes = vec![0; 32 * d];
            compression.compress(&poly(cpu, &x), &mut bytes);
            assert_eq!(bytes, byte_encode(&y, d), "{d} bits");

            let expected: Vec<i32> = y.iter().map(|y| (y * Q + (1 << (d - 1))) >> d).collect();
            assert_eq!(coefficients(compression.decompress(cpu, &bytes)), expected, "{d} bits");
        }
    }
}

#[test]
fn every_kernel_packs_and_unpacks_every_width() {
    let Some(cpu) = for_test() else { return };
    let mut random = fastrand::Rng::with_seed(1);
    for d in 1..=12 {
        let values: Vec<i32> = (0..256).map(|_| random.i32(0..1 << d)).collect();
        let (packing, mut bytes) = (Packing::new(d), vec![0; 32 * d]);
        for (index, vector) in poly(cpu, &values).into_iter().enumerate().rev() {
            packing.pack(vector, &mut bytes, index);
        }
        assert_eq!(bytes, byte_encode(&values, d), "{d} bits");
        assert_eq!(coefficients(decode(cpu, &packing, &bytes)), values, "{d} bits");
    }
}

/// This one also runs in the emulator, where the comparison with libcrux does not.
///
/// No vector of these seeds' matrices has all 32 candidates accepted. With such a vector Bochs 2.7
/// gives another answer than a real CPU, which the comparison covers.
#[test]
fn every_kernel_gives_the_answers_of_libcrux() {
    let Some(cpu) = for_test() else { return };
    let mut answers = Sponge::new(Kernel::PORTABLE, Function::SHAKE128);
    for (parameters, byte) in LEVELS.iter().flat_map(|p| (2..6).map(move |byte| (*p, byte))) {
        let generate = [PrivateKey::from_seed, PrivateKey::share_from_seed][usize::from(byte % 2)];
        let key = generate(cpu, parameters, &[byte; 64]);
        let (mut ciphertext, mut secrets) = (vec![0; parameters.ciphertext_len()], [[0; 32]; 3]);
        let [sent, received, rejected] = &mut secrets;
        parameters.encapsulate(cpu, key.public_key(), &[!byte; 32], &mut ciphertext, sent).unwrap();
        key.decapsulate(&ciphertext, received).unwrap();
        ciphertext[usize::from(byte)] ^= 1;
        key.decapsulate(&ciphertext, rejected).unwrap();
        for answer in
            [&key.with_expanded(|parts| parts.concat()), &ciphertext, secrets.as_flattened()]
        {
            answers.absorb(answer);
        }
    }
    let mut digest = [0; 16];
    answers.finish().fill(&mut digest);
    assert_eq!(u128::from_be_bytes(digest), 0xd4bb_f1e2_fa7a_bf41_3153_6c62_ab05_bf38);
}

#[test]
fn every_kernel_leaves_nothing_of_a_secret_on_the_stack() {
    let Some(cpu) = for_test() else { return };
    for parameters in LEVELS {
        // Every secret differs between the two runs.
        let key = PrivateKey::from_seed(cpu, parameters, &[1; 64]);
        let known = PublicKey::new(cpu, parameters, key.public_key()).unwrap();
        let mut victim = PrivateKey::from_seed(cpu, parameters, &[1; 64]);
        let mut ciphertext = vec![0; parameters.ciphertext_len()];
        let (mut input, mut secret) = (vec![[0; 32]; 3], vec![[0; 32]]);
        for operation in 0..6 {
            let fill = Cell::new(0);
            let mut work = || {
                input.as_flattened_mut().fill(fill.get());
                let (parts, secret) =
                    (<&mut [_; 3]>::try_from(&mut *input).unwrap(), &mut secret[0]);
                match operation {
                    0 => drop(known.encapsulate(&parts[0], &mut ciphertext, secret)),
                    1 => {
                        let public_key = key.public_key();
                        parameters
                            .encapsulate(cpu, public_key, &parts[0], &mut ciphertext, secret)
                            .unwrap();
                    }
                    2 | 3 => {
                        let z = victim.encoded.len() - 32;
                        victim.encoded[..parameters.vector_len()].fill(fill.get());
                        victim.encoded[z..].fill(fill.get());
                        victim.is_hashed = operation == 2;
                        victim.decapsulate(&ciphertext, secret).unwrap();
                    }
                    4 => {
                        parts[0] = [0; 32];
                        drop(PrivateKey::share_from_parts(cpu, parameters, parts));
                    }
                    _ => {
                        let seed = parts.as_flattened().first_chunk().unwrap();
                        drop(PrivateKey::share_from_seed(cpu, parameters, seed));
                    }
                }
            };
            let [first, second] = [0x35, 0x9c].map(|byte| {
                fill.set(byte);
                residue(&mut work)
            });
            // Saved addresses and counters may differ. Hashes and coefficients fill all 64 bits.
            let words = first.chunks(8).zip(second.chunks(8));
            let differing = words.filter(|(a, b)| a[6..] != b[6..]).count();
            assert_eq!(differing, 0, "operation {operation}, k = {}", parameters.k);
        }
    }
}

#[test]
fn every_kernel_keeps_a_private_key_in_less_memory_than_its_polynomials_unpacked() {
    let Some(cpu) = for_test() else { return };
    for parameters in LEVELS {
        let (key, k) = (PrivateKey::from_seed(cpu, parameters, &[1; 64]), parameters.k);
        let heap = key.encoded.capacity() + size_of_val(&*key.matrix);
        // libcrux holds Â, ŝ and t̂ at 16 bits a coefficient, and ρ, H(ek) and z.
        assert!(size_of_val(&key) + heap <= 512 * (k * k + 2 * k) + 96);
    }
}
