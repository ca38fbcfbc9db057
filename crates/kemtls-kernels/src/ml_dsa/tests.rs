//! What needs no other implementation. `kemtls-crypto` compares this one with AWS-LC.

use super::{arithmetic::Q, *};
use crate::{cpu::for_test, lattice::lanes::Sampler};

/// Algorithms 36 and 40, as they are written.
fn use_hint(r: i32, hint: bool, m: i32) -> i32 {
    let gamma_2 = (Q - 1) / (2 * m);
    let mut r0 = r % (2 * gamma_2);
    if r0 > gamma_2 {
        r0 -= 2 * gamma_2;
    }
    let (r1, r0) = if r - r0 == Q - 1 { (0, r0 - 1) } else { ((r - r0) / (2 * gamma_2), r0) };
    match (hint, r0 > 0) {
        (false, _) => r1,
        (true, true) => (r1 + 1) % m,
        (true, false) => (r1 + m - 1) % m,
    }
}

fn check_rounding(cpu: Cpu, m: i32, firsts: impl Iterator<Item = i32>) {
    let rounding = Rounding::new(m);
    for first in firsts {
        let r: [i32; 16] = core::array::from_fn(|i| (first + i as i32).rem_euclid(Q));
        let vector = Vector::load(cpu, r.map(i32::to_le_bytes).as_flattened());
        for hints in [0x5a5a, 0xa5a5] {
            let mut found = [[0; 4]; 16];
            vectorized(
                cpu,
                #[inline(always)]
                || rounding.use_hint(vector, hints).store(found.as_flattened_mut()),
            );
            let expected = core::array::from_fn(|i| use_hint(r[i], hints >> i & 1 == 1, m));
            assert_eq!(found.map(i32::from_le_bytes), expected, "from {first}");
        }
    }
}

#[test]
fn every_coefficient_is_rounded_as_specified() {
    let Some(cpu) = for_test() else { return };
    [16, 44].into_iter().for_each(|m| check_rounding(cpu, m, (0..Q).step_by(16)));
}

#[test]
fn every_kernel_rounds_as_specified_around_each_multiple_of_gamma_2() {
    let Some(cpu) = for_test() else { return };
    for m in [16, 44] {
        check_rounding(cpu, m, (-8..Q).step_by(((Q - 1) / (2 * m)) as usize));
    }
}

#[test]
fn every_kernel_samples_candidates_below_q_and_no_others() {
    let Some(cpu) = for_test() else { return };
    let candidates = [Q - 1, Q, 0, (1 << 23) - 1, (1 << 23) + 5, (1 << 23) + Q, Q + 1];
    let block = candidates.map(|x| *x.to_le_bytes().first_chunk::<3>().unwrap()).repeat(8);
    // The second entry is there to show that nothing is written past the first.
    let mut rows = [[Vector::zero(cpu); 16]; 2];
    let (mut matrix, mut filled) = (Matrix { l: 1, rows: &mut rows }, 0);
    let blocks = (1..).find(|_| matrix.take(cpu, 0, block.as_flattened(), &mut filled));
    assert_eq!(blocks, Some(11));

    let mut found = [[0; 4]; 512];
    let vectors = rows.as_flattened().iter();
    vectors.zip(found.chunks_mut(16)).for_each(|(vector, to)| vector.store(to.as_flattened_mut()));
    let expected = core::array::from_fn(|i| if i < 256 { [Q - 1, 0, 5][i % 3] } else { 0 });
    assert_eq!(found.map(i32::from_le_bytes), expected);
}

/// This one also runs in the emulator, where the comparison with AWS-LC does not. Each sample is a
/// public key, and then the signature that AWS-LC made with it.
#[test]
fn every_kernel_accepts_a_known_signature_and_not_for_another_message() {
    let Some(cpu) = for_test() else { return };
    let samples: [(_, &[u8]); 3] = [
        (&ML_DSA_44, include_bytes!("samples/44.bin")),
        (&ML_DSA_65, include_bytes!("samples/65.bin")),
        (&ML_DSA_87, include_bytes!("samples/87.bin")),
    ];
    for (parameters, sample) in samples {
        let (public_key, signature) = sample.split_at(parameters.public_key_len());
        let expanded = ExpandedKey::new(cpu, parameters, public_key).unwrap();
        for (message, verdict) in [(b"message", Ok(())), (b"massage", Err(Rejected))] {
            assert_eq!(parameters.verify(cpu, public_key, message, b"context", signature), verdict);
            assert_eq!(expanded.verify(message, b"context", signature), verdict);
        }
    }
}
