//! Paths that are too long for webpki's search keep every rule of the short ones.

use kemtls_pki::{Purpose, Verified, VerifyError, VerifyError::*};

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
fn a_path_may_be_as_long_as_the_limit_on_chains_and_in_any_order() {
    for length in [7, 8, 9, 80] {
        let drafts = drafts(length - 1);
        let mut chain = chain(&drafts);
        chain[1..].reverse();
        assert_eq!(check(&drafts, &chain).unwrap().ids().len(), length);
        chain.push(drafts.last().unwrap().self_signed());
        check(&drafts, &chain).unwrap();
        refused!(check(&[Draft::ca("other", "Ed25519")], &chain), UnknownIssuer { .. });
    }
    let drafts = drafts(8);
    let store = store(&[drafts[9].self_signed()]);
    store.verify(&slices(&chain(&drafts[1..])), Purpose::Any, year(2030)).unwrap();
    refused!(verify(&store, &chain(&drafts)), ChainTooLong { length: 9, limit: 8, .. });
}

#[test]
fn every_signature_is_checked() {
    let drafts = drafts(9);
    for level in 0..10 {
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
    let mut sound = drafts(9);
    // Constraints that hold must not hide those of another CA.
    [3, 8].into_iter().for_each(|level| _ = sound[level].permit(&dns("example.com")));
    check(&sound, &chain(&sound)).unwrap();
    for level in 1..=10 {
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
    let mut drafts = drafts(9);
    drafts[9].permit(&dns("example.com"));
    drafts[2].names(&[&dns("example.org")]);
    refused!(check(&drafts, &chain(&drafts)), NameConstraints { .. });
}
