//! Compares the AVX-512 kernel's verdicts with AWS-LC's.

use kemtls_kernels::ml_dsa::ExpandedKey;

use super::{forgery::Forger, *};
use crate::comparison::{Seeded, cases, cpu};

/// Each level, or none if the kernel cannot run.
fn levels() -> Vec<&'static MlDsa> {
    cpu().map_or(vec![], |_| vec![&ML_DSA_44, &ML_DSA_65, &ML_DSA_87])
}

/// The verdict, which must be the same from the library and from both forms of the kernel's key.
#[track_caller]
fn accepts(level: &MlDsa, key: &[u8], message: &[u8], context: &[u8], signature: &[u8]) -> bool {
    let verdict = level.verify_by_library(key, message, context, signature);
    assert_eq!(level.verify_with_context(key, message, context, signature), verdict);
    let expanded = ExpandedKey::new(Cpu::enabled().unwrap(), level.kernel, key).unwrap();
    assert_eq!(expanded.verify(message, context, signature).is_ok(), verdict.is_ok());
    verdict.is_ok()
}

/// AWS-LC hedges its signatures, so the seed fixes all but them. A failure prints the signature.
#[test]
fn ml_dsa_agrees_with_the_library_on_random_cases() {
    let levels = levels();
    for seed in cases(1500).step_by(5) {
        let Some(level) = levels.get(seed as usize % 3) else { return };
        let random = &mut Seeded::new(seed);
        let pair = level.expand(&random.bytes(SEED_LEN)).unwrap();
        let lens = [random.0.usize(..3000), random.0.usize(..256) * random.0.usize(..2)];
        let [message, context] = lens.map(|len| random.bytes(len));
        let signature = sign_with_context(&pair, &message, &context).unwrap();
        let sound = [pair.public_key().as_ref().to_vec(), message, context, signature];
        // The sound case, and then four with one bit changed: in the key, in the message or the
        // context, anywhere in the signature, and near its hints.
        let places = [
            None,
            Some((0, 9999)),
            Some((random.0.usize(1..3), 9999)),
            Some((3, 9999)),
            Some((3, 90)),
        ];
        for place in places {
            let mut case = sound.clone();
            if let Some((part, reach)) = place {
                match case[part].len() {
                    0 => case[part].push(0),
                    len => {
                        case[part][random.0.usize(len.saturating_sub(reach)..len)] ^=
                            1 << random.0.u8(..8)
                    }
                }
            }
            let [key, message, context, signature] = &case;
            let verdict =
                std::panic::catch_unwind(|| accepts(level, key, message, context, signature));
            assert_eq!(verdict.ok(), Some(place.is_none()), "seed {seed}: {case:02x?}");
        }
    }
}

#[test]
fn ml_dsa_takes_messages_and_contexts_that_end_anywhere_in_a_block() {
    for level in levels() {
        let forger = Forger::new(level);
        for len in 0..=280 {
            let (message, context) = (vec![1; len], vec![2; len.min(255)]);
            for (message, context) in [(&*message, &[][..]), (&[], &context)] {
                let signature = forger.sign(message, context, &forger.small_z(), &[]);
                assert!(accepts(level, &forger.public_key, message, context, &signature));
            }
        }
        // Its length would be written as zero.
        let signature = forger.sign(b"", &[2; 256], &forger.small_z(), &[]);
        assert!(accepts(level, &forger.public_key, &[2; 256], b"", &signature));
        assert!(!accepts(level, &forger.public_key, b"", &[2; 256], &signature));
    }
}

#[test]
fn ml_dsa_rejects_a_signature_whose_only_fault_is_the_size_of_z() {
    for level in levels() {
        let forger = Forger::new(level);
        let (gamma_1, limit) = (forger.gamma_1, forger.gamma_1 - forger.beta);
        let verdict = |z: &[i64]| {
            accepts(level, &forger.public_key, b"", b"", &forger.sign(b"", b"", z, &[]))
        };
        let len = forger.small_z().len();
        // Every lane of a vector, every vector of a polynomial, and every polynomial.
        for at in (0..len).step_by(17).chain([len - 1]) {
            for value in [limit - 1, 1 - limit, limit, -limit, gamma_1, 1 - gamma_1] {
                let mut z = forger.small_z();
                z[at] = value;
                assert_eq!(verdict(&z), value.abs() < limit, "{value} at {at}");
            }
        }
        for signs in [[1, 1], [-1, -1], [1, -1]] {
            assert!(verdict(&signs.map(|sign| sign * (limit - 1)).repeat(len / 2)));
        }
    }
}

#[test]
fn ml_dsa_rejects_a_signature_whose_only_fault_is_the_encoding_of_its_hints() {
    for level in levels() {
        let forger = Forger::new(level);
        let (omega, k) = (forger.omega, forger.k);
        // Signs with `hints`, and then writes them as `positions` and `ends`, the last repeated.
        let verdict = |hints: &[usize], positions: &[u8], ends: &[u8]| {
            let mut signature = forger.sign(b"", b"", &forger.small_z(), hints);
            signature.truncate(signature.len() - omega - k);
            signature.extend(positions.iter().chain([&0].into_iter().cycle()).take(omega));
            signature.extend((0..k).map(|i| ends[i.min(ends.len() - 1)]));
            accepts(level, &forger.public_key, b"", b"", &signature)
        };
        assert!(verdict(&[0, 9, 255], &[0, 9, 255], &[3]));
        assert!(!verdict(&[0, 9, 255], &[0, 9], &[2]), "a hint is missing");
        assert!(!verdict(&[0, 9, 255], &[9, 0, 255], &[3]), "out of order");
        assert!(!verdict(&[0, 9, 255], &[0, 9, 255, 255], &[4]), "repeated");
        assert!(!verdict(&[0], &[0, 0], &[2]), "zero repeated");
        assert!(!verdict(&[0, 9, 255], &[0, 9, 255], &[3, 2, 3]), "the ends decrease");
        assert!(!verdict(&[0, 9, 255], &[0, 9, 255], &[3, 0]), "the ends return to zero");
        assert!(verdict(&[9, 256 + 9, 512], &[9, 9, 0], &[1, 2, 3]));
        for unused in 1..omega {
            let mut positions = vec![0; omega];
            (positions[0], positions[unused]) = (9, 1);
            assert!(!verdict(&[9], &positions, &[1]), "padding at {unused}");
        }

        let (mut hints, full): (Vec<usize>, Vec<u8>) = (0..omega).map(|i| (i, i as u8)).unzip();
        assert!(verdict(&hints, &full, &[omega as u8]));
        assert!(!verdict(&hints, &full, &[255]), "an end far past ω");
        // A reader that ran on would take the first end for one more position.
        hints.push(256 + omega);
        assert!(!verdict(&hints, &full, &[omega as u8, omega as u8 + 1]), "an end just past ω");
        for i in 0..k {
            let ends: Vec<u8> = (0..k).map(|j| u8::from(j >= i)).collect();
            assert!(verdict(&[256 * i + 255], &[255], &ends));
        }
    }
}

#[test]
fn ml_dsa_rejects_a_signature_whose_only_fault_is_one_byte_of_its_commitment() {
    for level in levels() {
        let forger = Forger::new(level);
        for at in 0..forger.commitment_len {
            // Under this key c has no effect, so only the last comparison can notice.
            let mut signature = forger.sign(b"", b"", &forger.small_z(), &[]);
            signature[at] ^= 1 << (at % 8);
            assert!(!accepts(level, &forger.public_key, b"", b"", &signature));
        }
    }
}

#[test]
fn ml_dsa_rejects_wrong_lengths_and_extreme_bytes_without_a_panic() {
    for level in levels() {
        let forger = Forger::new(level);
        let sound = forger.sign(b"", b"", &forger.small_z(), &[]);
        for len in (0..sound.len() + 70).filter(|&len| len != sound.len()) {
            let signature: Vec<u8> = sound.iter().copied().chain([0; 70]).take(len).collect();
            let verdict = level.verify(&forger.public_key, b"", &signature);
            assert_eq!(verdict, Err(BadSignature));
        }
        for len in [0, 31, level.public_key_len - 1, level.public_key_len + 1] {
            let (cpu, key) = (Cpu::enabled().unwrap(), vec![0; len]);
            assert_eq!(level.verify(&key, b"", &sound), Err(InvalidPublicKey));
            assert!(level.kernel.verify(cpu, &key, b"", b"", &sound).is_err());
            assert!(ExpandedKey::new(cpu, level.kernel, &key).is_err());
        }
        for byte in [0, 0x55, 0x80, 0xff] {
            let key = vec![byte; level.public_key_len];
            assert!(!accepts(level, &key, b"", b"", &sound));
            assert!(!accepts(level, &key, b"", b"", &vec![byte; sound.len()]));
        }
    }
}
