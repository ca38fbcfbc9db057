use aws_lc_rs::{
    encoding::AsDer,
    rand,
    rsa::KeySize,
    signature::{self as aws, KeyPair},
};
use kemtls_crypto::{ALGORITHMS, SystemRandom};
use kemtls_traits::{
    CryptoError::{BadSignature, InvalidPublicKey},
    Family,
};

use crate::kit::*;

/// The names of the schemes of `row` that accept the signature.
fn accepted_by(row: &str, public_key: &[u8], signature: &[u8]) -> Vec<&'static str> {
    let schemes = ALGORITHMS.signature(row).unwrap().schemes.iter();
    let accepting = schemes.filter(|s| s.verifier.verify(public_key, MESSAGE, signature).is_ok());
    accepting.map(|scheme| scheme.name).collect()
}

#[test]
fn every_row_signs_and_verifies_at_its_stated_sizes() {
    for signed @ Signed { row, stored, key, signature } in &*SIGNED {
        assert_eq!(signed.verify(key.public_key(), signature), Ok(()), "{row}");
        assert_eq!(*key.private_key(), **stored, "{row}");
        assert_eq!(key.public_key().len(), row.public_key_len, "{row}");
        let slack = if row.info.name.contains("ECDSA") { 8 } else { 0 };
        assert!(
            (row.signature_len - slack..=row.signature_len).contains(&signature.len()),
            "{row}"
        );
    }
}

#[test]
fn just_the_rows_with_ml_dsa_prepare_a_key_where_the_kernel_runs() {
    let has_kernel = kemtls_crypto::back_ends().iter().all(|it| it.crates == ["kemtls-kernels"]);
    for Signed { row, key, .. } in &*SIGNED {
        let has_ml_dsa = row.info.name.replace('-', "").contains("MLDSA");
        let prepared = row.schemes[0].verifier.prepare(key.public_key());
        assert_eq!(prepared.is_some(), has_kernel && has_ml_dsa, "{row}");
    }
}

#[test]
fn another_message_or_damage_to_either_end_of_a_signature_or_key_fails() {
    for signed @ Signed { row, key, signature, .. } in &*SIGNED {
        let public_key = key.public_key();
        let other = row.schemes[0].verifier.verify(public_key, b"another", signature);
        assert_eq!(other, Err(BadSignature), "{row}");
        for at in [0, signature.len() - 1] {
            assert_eq!(signed.verify(public_key, &flipped(signature, at)), Err(BadSignature));
        }
        for at in [0, public_key.len() - 1] {
            assert!(signed.verify(&flipped(public_key, at), signature).is_err(), "{row}");
        }
    }
}

#[test]
fn wrong_lengths_are_refused() {
    for signed @ Signed { row, stored, key, signature } in &*SIGNED {
        for bad in wrong_lengths(signature) {
            assert_eq!(signed.verify(key.public_key(), &bad), Err(BadSignature), "{row}");
        }
        for bad in wrong_lengths(key.public_key()) {
            assert_eq!(signed.verify(&bad, signature), Err(InvalidPublicKey), "{row}");
        }
        for bad in wrong_lengths(stored) {
            assert!(!refusal(row.signer.load_private(&bad)).is_empty(), "{row}");
        }
    }
}

#[test]
fn no_signature_passes_under_another_row() {
    for made in &*SIGNED {
        for other in SIGNED.iter().filter(|other| other.row != made.row) {
            let result = other.verify(made.key.public_key(), &made.signature);
            assert!(result.is_err(), "{} passes as {}", made.row, other.row);
        }
    }
}

#[test]
fn a_composite_needs_both_halves_and_neither_stands_alone() {
    for whole in SIGNED.iter().filter(|signed| signed.row.info.family == Family::Hybrid) {
        let row = whole.row;
        let (pq, classical) = row.info.name.split_once('-').unwrap();
        let pq = ALGORITHMS.signature(pq).unwrap();
        let public_key = whole.key.public_key();
        let (pq_key, classical_key) = public_key.split_at(pq.public_key_len);
        let (pq_half, classical_half) = whole.signature.split_at(pq.signature_len);
        let other = whole.key.sign(&row.schemes[0], b"another", &mut SystemRandom).unwrap();
        let (other_pq, other_classical) = other.split_at(pq.signature_len);

        for bad in [[pq_half, other_classical], [other_pq, classical_half], [pq_half, &[]]] {
            assert_eq!(whole.verify(public_key, &bad.concat()), Err(BadSignature), "{row}");
        }
        assert!(accepted_by(pq.info.name, pq_key, pq_half).is_empty(), "{row}");
        assert!(accepted_by(classical, classical_key, classical_half).is_empty(), "{row}");
    }
}

#[test]
fn a_key_signs_under_its_handshake_schemes_alone() {
    for name in ["RSA", "ECDSA-P256", "ECDSA-P384", "ECDSA-P521"] {
        let Signed { row, key, .. } = signed(name);
        for scheme in row.schemes {
            let signature = key.sign(scheme, MESSAGE, &mut SystemRandom);
            assert_eq!(signature.is_ok(), scheme.signs_handshakes, "{scheme}");
            if let Ok(signature) = signature {
                assert_eq!(accepted_by(name, key.public_key(), &signature), [scheme.name]);
            }
        }
    }
}

#[test]
fn rsa_pkcs1_signatures_of_a_2048_bit_key_pass_with_and_without_parameters() {
    let pair = aws::RsaKeyPair::generate(KeySize::Rsa2048).unwrap();
    for (padding, name) in [
        (&aws::RSA_PKCS1_SHA256, "RSA-PKCS1-SHA256"),
        (&aws::RSA_PKCS1_SHA384, "RSA-PKCS1-SHA384"),
        (&aws::RSA_PKCS1_SHA512, "RSA-PKCS1-SHA512"),
    ] {
        let mut signature = [0; 256];
        pair.sign(padding, &rand::SystemRandom::new(), MESSAGE, &mut signature).unwrap();
        let accepting = accepted_by("RSA", pair.public_key().as_ref(), &signature);
        assert_eq!(accepting, [name, &format!("{name}-NO-NULL")]);
    }
}

#[test]
fn rsa_moduli_outside_2048_to_8192_bits_are_refused() {
    let rsa = signed("RSA");
    for (top, len, allowed) in
        [(0x7f, 255, false), (0, 256, true), (0, 1024, true), (1, 1024, false)]
    {
        let modulus = der(2, &[&[top], &vec![0xff; len]]);
        let result = rsa.verify(&der(0x30, &[&modulus, &[2, 3, 1, 0, 1]]), &rsa.signature);
        assert_eq!(result, Err(if allowed { BadSignature } else { InvalidPublicKey }));
        let why = refusal(rsa.row.signer.load_private(&der(0x30, &[&[2, 1, 0], &modulus])));
        assert_eq!(why.contains("2048 to 8192"), !allowed);
    }
}

#[test]
fn ecdsa_with_another_hash_passes_only_under_its_certificate_scheme() {
    for (algorithm, name) in [
        (&aws::ECDSA_P521_SHA256_ASN1_SIGNING, "ECDSA-P521-SHA256"),
        (&aws::ECDSA_P521_SHA384_ASN1_SIGNING, "ECDSA-P521-SHA384"),
    ] {
        let pair = aws::EcdsaKeyPair::generate(algorithm).unwrap();
        let signature = pair.sign(&rand::SystemRandom::new(), MESSAGE).unwrap();
        let accepting = accepted_by("ECDSA-P521", pair.public_key().as_ref(), signature.as_ref());
        assert_eq!(accepting, [name]);
    }
}

#[test]
fn a_compressed_point_or_a_whole_key_info_is_no_public_key() {
    let ecdsa = signed("ECDSA-P256");
    let point = ecdsa.key.public_key();
    let compressed = [&[2 | (point[64] & 1)], &point[1..33]].concat();
    assert_eq!(ecdsa.verify(&compressed, &ecdsa.signature), Err(InvalidPublicKey));

    for (name, algorithm) in [
        ("ECDSA-P256", &aws::ECDSA_P256_SHA256_ASN1 as &dyn aws::VerificationAlgorithm),
        ("Ed25519", &aws::ED25519),
        ("ML-DSA-65", &aws::ML_DSA_65),
        ("RSA", &aws::RSA_PSS_2048_8192_SHA256),
    ] {
        let signed = signed(name);
        let parsed = aws::ParsedPublicKey::new(algorithm, signed.key.public_key()).unwrap();
        let key_info = parsed.as_der().unwrap();
        assert_eq!(signed.verify(key_info.as_ref(), &signed.signature), Err(InvalidPublicKey));
    }
}

/// Any server can make a client verify one, and the library keeps it on the stack.
#[test]
fn the_largest_signature_verifies_on_a_small_stack() {
    let row = ALGORITHMS.signature("SLH-DSA-SHA2-256f").unwrap();
    let key = row.signer.load_private(&row.signer.generate(&mut SystemRandom).unwrap()).unwrap();
    let signature = key.sign(&row.schemes[0], b"text", &mut SystemRandom).unwrap();
    let verify = move || row.schemes[0].verifier.verify(key.public_key(), b"text", &signature);
    let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(verify).unwrap();
    assert_eq!(thread.join().unwrap(), Ok(()));
}
