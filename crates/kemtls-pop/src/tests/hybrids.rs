//! The curve half's signature, and what ties it to the lattice half.

use aws_lc_rs::signature::{self, UnparsedPublicKey, VerificationAlgorithm};
use curve25519_dalek::{MontgomeryPoint, Scalar, constants::EIGHT_TORSION};

use super::{
    model::{Cheat, KEMS, Kem, Model},
    *,
};
use crate::{
    curve::{self, CurveKey},
    oracle::Oracle,
};

fn hybrids() -> impl Iterator<Item = Parameters> {
    Parameters::all().filter(|set| set.parties() == 32 && set.curve().is_some())
}

#[test]
fn a_hybrid_proof_is_the_models_and_then_a_signature_that_aws_lc_accepts() {
    for parameters in hybrids() {
        let (lattice, id, scheme): (_, _, &dyn VerificationAlgorithm) = match parameters.kem() {
            "MLKEM768-X25519" => (1, 3, &signature::ED25519),
            "MLKEM768-P256" => (1, 4, &signature::ECDSA_P256_SHA256_FIXED),
            "MLKEM1024-P384" => (2, 5, &signature::ECDSA_P384_SHA384_FIXED),
            "MLKEM768-P384" => (1, 6, &signature::ECDSA_P384_SHA384_FIXED),
            "MLKEM1024-P521" => (2, 7, &signature::ECDSA_P521_SHA512_FIXED),
            _ => (0, 8, &signature::ECDSA_P256_SHA256_FIXED),
        };
        let (key, alone) = (fresh(parameters), set(KEMS[lattice].name, 32));
        let (proof, signature) = key.proof().split_at(alone.proof_len());
        let model = Model::new(Kem { id, ..KEMS[lattice] }, 32);
        assert_eq!(model.failures(key.public_key(), proof, Cheat::None), []);

        let (lattice_key, point) = key.public_key().split_at(alone.public_key_len());
        let point = match point.try_into() {
            Ok(u) => MontgomeryPoint(u).to_edwards(0).unwrap().compress().as_bytes().to_vec(),
            Err(_) => point.to_vec(),
        };
        let (label, length) = (&b"kemtls hybrid possession"[..], (CTX2.len() as u64).to_le_bytes());
        let message = [label, &model.pid(), &length, CTX2, &model.h(10, &[proof])].concat();
        UnparsedPublicKey::new(scheme, point).verify(&message, signature).unwrap();

        assert_eq!(check(alone, lattice_key, proof), Err(Error::Mismatch));
    }
}

#[test]
fn both_halves_of_a_hybrid_must_verify() {
    for parameters in hybrids() {
        let (key, other) = (fresh(parameters), fresh(parameters));
        let (proof, signature) = key.proof().split_at(parameters.lattice_proof_len());
        let others = &other.proof()[proof.len()..];
        for bad in [
            &flipped(signature, 9),
            &flipped(signature, 8 * signature.len() - 9),
            others,
            &vec![0; others.len()],
        ] {
            let result = check(parameters, key.public_key(), &[proof, bad].concat());
            assert_eq!(result, Err(Error::CurveSignature));
        }

        // A thief takes the lattice half with its proof, and signs with a curve key of their own.
        let thief = CurveKey::generate(parameters.curve().unwrap()).unwrap();
        let stolen =
            [&key.public_key()[..parameters.lattice().public_key_len()], &thief.point].concat();
        let oracle = Oracle::new(parameters, kemtls_simd::Kernel::PORTABLE, &[]);
        let signature = thief.sign(&curve::message(&oracle, CTX2, proof)).unwrap();
        assert_eq!(check(parameters, &stolen, &[proof, &signature].concat()), Err(Error::Mismatch));
    }
}

#[test]
fn a_point_in_another_form_or_off_its_curve_is_refused() {
    for parameters in hybrids() {
        let key = fresh(parameters);
        // For X25519 this is the bit that the function ignores.
        let mut points = vec![flipped(key.public_key(), 8 * key.public_key().len() - 1)];
        if parameters.kem() != "MLKEM768-X25519" {
            for form in [0, 2, 6, 7] {
                points.push(key.public_key().to_vec());
                points.last_mut().unwrap()[parameters.lattice().public_key_len()] = form;
            }
        }
        for bad in points {
            assert_eq!(check(parameters, &bad, key.proof()), Err(Error::MalformedPublicKey));
        }
    }
}

#[test]
fn xeddsa_signs_for_either_sign_and_refuses_weak_points_and_an_unreduced_scalar() {
    let x25519 = curve::Curve::X25519;
    for torsion in EIGHT_TORSION.iter().cycle().take(40) {
        let key = CurveKey::generate(x25519).unwrap();
        let point = key.point.clone();
        let mut signature = key.sign(b"message").unwrap();
        assert_eq!(x25519.verify(&point, b"message", &signature), Ok(()));
        assert_eq!(x25519.verify(&point, b"massage", &signature), Err(Error::CurveSignature));

        let edwards = MontgomeryPoint(point[..].try_into().unwrap()).to_edwards(0).unwrap();
        for weak in [*torsion, edwards + torsion].iter().filter(|&&weak| weak != edwards) {
            let result = x25519.verify(weak.to_montgomery().as_bytes(), b"message", &signature);
            assert_eq!(result, Err(Error::MalformedPublicKey));
        }

        // Adds the group's order to s.
        let mut carry = 1;
        for (byte, term) in signature[32..].iter_mut().zip((-Scalar::ONE).to_bytes()) {
            carry += u16::from(*byte) + u16::from(term);
            (*byte, carry) = (carry as u8, carry >> 8);
        }
        assert_eq!(x25519.verify(&point, b"message", &signature), Err(Error::CurveSignature));
    }
}
