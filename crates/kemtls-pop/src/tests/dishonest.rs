//! Each cheat is a whole proof that fails one check and no other, as the model confirms. So a
//! verifier without that check would accept it.

use super::{
    model::{Cheat, Check, KEMS, Kem, Model},
    *,
};

const ML_KEM_512: Kem = KEMS[0];
const ML_KEM_768: Kem = KEMS[1];
const FRODO_640: Kem = KEMS[3];

fn assert_caught(kem: Kem, cheat: Cheat, only: Option<Check>, error: Error) {
    let (parameters, model) = (set(kem.name, 32), Model::new(kem, 32));
    let made = model.prove(&coins(parameters, 2), cheat);
    assert_eq!(
        model.failures(&made.public_key, &made.proof, cheat),
        Vec::from_iter(only),
        "{cheat:?}"
    );
    assert_eq!(check(parameters, &made.public_key, &made.proof), Err(error), "{cheat:?}");
}

#[test]
fn a_prover_cannot_choose_fewer_repetitions() {
    let (parameters, model) =
        (set("ML-KEM-512", 32), Model { tau: 1, ..Model::new(ML_KEM_512, 32) });
    let made = model.prove(&coins(parameters, 2), Cheat::None);
    assert_eq!(model.failures(&made.public_key, &made.proof, Cheat::None), []);
    let error = Error::ProofLength { expected: parameters.proof_len(), found: made.proof.len() };
    assert_eq!(check(parameters, &made.public_key, &made.proof), Err(error));
}

#[test]
fn an_unreduced_public_key_is_refused() {
    assert_caught(
        ML_KEM_768,
        Cheat::UnreducedKey,
        Some(Check::KeyRange),
        Error::MalformedPublicKey,
    );
}

#[test]
fn an_unreduced_offset_is_refused() {
    assert_caught(
        ML_KEM_768,
        Cheat::UnreducedOffset,
        Some(Check::OffsetRange),
        Error::MalformedProof,
    );
}

#[test]
fn a_set_padding_bit_is_refused() {
    for kem in [ML_KEM_768, FRODO_640] {
        for cheat in [Cheat::OffsetPadding, Cheat::OpenedPadding] {
            assert_caught(kem, cheat, Some(Check::Padding), Error::MalformedProof);
        }
    }
}

#[test]
fn large_opened_values_are_refused_from_the_first_one_past_the_bound() {
    for (kem, value) in [(ML_KEM_512, 4), (ML_KEM_768, 3), (ML_KEM_768, 5), (FRODO_640, 13)] {
        let error = Error::OpenedValueOutOfRange;
        assert_caught(kem, Cheat::LargeValues(value), Some(Check::OpenedRange), error);
    }
}

#[test]
fn values_on_the_bound_pass() {
    for (kem, value) in [(ML_KEM_768, 2), (ML_KEM_768, 3329 - 2), (FRODO_640, 12)] {
        let parameters = set(kem.name, 32);
        let made = Model::new(kem, 32).prove(&coins(parameters, 2), Cheat::LargeValues(value));
        assert_eq!(check(parameters, &made.public_key, &made.proof), Ok(()));
    }
}

#[test]
fn large_values_cannot_be_opened_as_small_ones() {
    for kem in [ML_KEM_512, FRODO_640] {
        assert_caught(kem, Cheat::DeniedValues(1000), Some(Check::H2), Error::Mismatch);
    }
}

#[test]
fn a_prover_cannot_choose_the_audit_or_the_hidden_parties() {
    for cheat in [Cheat::ChosenAudit, Cheat::ChosenParties] {
        assert_caught(ML_KEM_512, cheat, None, Error::Mismatch);
    }
}

#[test]
fn offsets_cannot_change_once_the_audit_is_known() {
    assert_caught(ML_KEM_512, Cheat::LateOffsets, Some(Check::H1), Error::Mismatch);
}

#[test]
fn nobody_can_prove_the_key_of_another() {
    for kem in [ML_KEM_768, FRODO_640] {
        assert_caught(kem, Cheat::OthersKey, Some(Check::H2), Error::Mismatch);
    }
}

#[test]
fn an_offset_is_bound_even_where_its_party_is_hidden() {
    let (parameters, model) = (set("ML-KEM-512", 32), Model::new(ML_KEM_512, 32));
    let with_party_0_hidden = |seed| {
        let key = seeded(parameters, seed, one_thread());
        let j = model.hidden(&key.proof()[64..96], Cheat::None).iter().position(|&r| r == 0)?;
        Some((key, j))
    };
    let (key, j) = (0..50).find_map(with_party_0_hidden).unwrap();
    let mut proof = key.proof().to_vec();
    let end = proof.len() - (25 - j) * parameters.response_len();
    proof[end - 6..end].fill(0);
    assert_eq!(model.failures(key.public_key(), &proof, Cheat::None), [Check::H1]);
    assert_eq!(check(parameters, key.public_key(), &proof), Err(Error::Mismatch));
}

#[test]
fn a_flipped_bit_in_any_field_is_refused() {
    for (kem, repetitions) in [("ML-KEM-512", &[0, 1, 13, 25][..]), ("FrodoKEM-640", &[25])] {
        let parameters = set(kem, 32);
        let key = seeded(parameters, 3, one_thread());
        let mut fields = vec![(0, 32), (32, 32), (64, 32), (96, parameters.opened_len())];
        for j in repetitions {
            let at = 96 + parameters.opened_len() + j * parameters.response_len();
            fields.extend((0..5).map(|d| (at + 16 * d, 16)));
            fields.extend([(at + 80, 32), (at + 112, parameters.offset_len())]);
        }
        for bit in fields.into_iter().flat_map(|(at, len)| [8 * at, 8 * (at + len) - 1]) {
            assert!(
                check(parameters, key.public_key(), &flipped(key.proof(), bit)).is_err(),
                "{bit}"
            );
        }
        for bit in [0, 4000, 8 * key.public_key().len() - 1] {
            assert!(
                check(parameters, &flipped(key.public_key(), bit), key.proof()).is_err(),
                "{bit}"
            );
        }
    }
}

#[test]
fn a_proof_cannot_move_to_another_name_or_key() {
    for kem in ["ML-KEM-768", "FrodoKEM-640"] {
        let parameters = set(kem, 32);
        let (key, other) = (fresh(parameters), fresh(parameters));
        assert_eq!(check(parameters, other.public_key(), key.proof()), Err(Error::Mismatch));
        for (ctx1, ctx2) in [(&b"another"[..], CTX2), (CTX1, b"another"), (CTX2, CTX1), (b"", b"")]
        {
            let result =
                verify(parameters, key.public_key(), ctx1, ctx2, key.proof(), one_thread());
            assert_eq!(result, Err(Error::Mismatch));
        }
    }
}

/// With 65536 parties, any work at all would make this take minutes.
#[test]
fn wrong_lengths_and_encodings_are_refused_before_any_work() {
    for parameters in Parameters::all() {
        let (key, proof) = (parameters.public_key_len(), parameters.proof_len());
        let zeros = vec![0; proof + 1];
        for found in [0, key - 1, key + 1] {
            let error = Error::PublicKeyLength { expected: key, found };
            assert_eq!(check(parameters, &zeros[..found], &zeros[..proof]), Err(error));
        }
        for found in [0, proof - 1, proof + 1] {
            let error = Error::ProofLength { expected: proof, found };
            assert_eq!(check(parameters, &zeros[..key], &zeros[..found]), Err(error));
        }
        let result = check(parameters, &zeros[..key], &vec![0xff; proof]);
        assert!(matches!(result, Err(Error::MalformedProof | Error::OpenedValueOutOfRange)));
    }
}
