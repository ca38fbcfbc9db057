//! The longest path that can be validated keeps every rule, and a longer one is refused.

use kemtls_pki::{Verified, VerifyError, VerifyError::*};

use crate::kit::*;

/// From the leaf to the root.
fn drafts(intermediates: usize) -> Vec<Draft> {
    let cas = (1..=intermediates + 1).map(|level| Draft::ca(&format!("ca {level}"), "Ed25519"));
    [Draft::leaf("ML-KEM-512", KEY_ENCIPHERMENT)].into_iter().chain(cas).collect()
}

fn chain(drafts: &[Draft]) -> Vec<Vec<u8>> {
    drafts.windows(2).map(|pair| pair[0].signed_by(&pair[1])).collect()
}

fn check(drafts: &[Draft], chain: &[Vec<u8>]) -> Result<Verified, VerifyError> {
    verify(&store(&[drafts.last().unwrap().self_signed()]).with_max_chain(100), chain)
}

#[test]
fn a_path_may_have_six_intermediates_in_any_order() {
    let drafts = drafts(6);
    let mut chain = chain(&drafts);
    chain[1..].reverse();
    assert_eq!(check(&drafts, &chain).unwrap().ids().len(), 7);
    refused!(check(&[Draft::ca("other", "Ed25519")], &chain), UnknownIssuer { .. });
    chain.push(drafts.last().unwrap().self_signed());
    check(&drafts, &chain).unwrap();
}

#[test]
fn a_seventh_intermediate_is_refused_until_a_nearer_ca_is_trusted() {
    for intermediates in [7, 79] {
        let drafts = drafts(intermediates);
        let chain = chain(&drafts);
        let error = refused!(check(&drafts, &chain), TooManyIntermediates { limit: 6, .. });
        assert_says(error, "more than 6 intermediate CAs");
        verify(&store(&chain[7..8]).with_max_chain(100), &chain).unwrap();
    }
}

#[test]
fn every_signature_is_checked() {
    let drafts = drafts(6);
    for level in 0..7 {
        let mut chain = chain(&drafts);
        let impostor = Draft::ca(&drafts[level + 1].name, "Ed25519");
        chain[level] = drafts[level].signed_by(&impostor);
        refused!(check(&drafts, &chain), BadSignature);
    }
}

#[test]
fn every_ca_keeps_every_rule() {
    type Case = (fn(&mut Draft), fn(&VerifyError) -> bool);
    let cases: [Case; 8] = [
        (|ca| ca.years[1] = 2029, |error| matches!(error, Expired { .. })),
        (|ca| _ = ca.constraints(false, None), |error| matches!(error, NotACa { .. })),
        (|ca| _ = ca.remove(BASIC_CONSTRAINTS), |error| matches!(error, NotACa { .. })),
        (|ca| _ = ca.key_usage(CRL_SIGN), |error| matches!(error, WrongKeyUsage { .. })),
        (|ca| _ = ca.purposes(&[CLIENT_AUTH]), |error| matches!(error, WrongPurpose { .. })),
        (|ca| _ = ca.permit(&dns("example.org")), |error| matches!(error, NameConstraints { .. })),
        (|ca| _ = ca.exclude(&dns(HOST)), |error| matches!(error, NameConstraints { .. })),
        (
            |ca| _ = ca.set("1.2.3", true, vec![5, 0]),
            |error| matches!(error, UnknownCriticalExtension { .. }),
        ),
    ];
    let mut sound = drafts(6);
    // Constraints that hold must not hide those of another CA.
    [2, 5].into_iter().for_each(|level| _ = sound[level].permit(&dns("example.com")));
    check(&sound, &chain(&sound)).unwrap();
    for level in 1..=7 {
        let with = |change: &dyn Fn(&mut Draft)| {
            let mut drafts = sound.clone();
            change(&mut drafts[level]);
            check(&drafts, &chain(&drafts))
        };
        for (change, is_expected) in cases {
            refused!(with(&change), error if is_expected(error));
        }
        with(&|ca| _ = ca.constraints(true, Some(level as u8 - 1))).unwrap();
        if level > 1 {
            refused!(with(&|ca| _ = ca.constraints(true, Some(level as u8 - 2))), PathTooLong);
        }
    }
}

#[test]
fn a_constraint_covers_the_names_of_the_cas_below() {
    let mut drafts = drafts(6);
    drafts[6].permit(&dns("example.com"));
    drafts[2].names(&[&dns("example.org")]);
    refused!(check(&drafts, &chain(&drafts)), NameConstraints { .. });
}
