//! What a trust store foresees for its peers, held against what validation then does.

use kemtls_pki::{
    Chain, TrustStore, Usage,
    VerifyError::{self, *},
};

use crate::{kit::*, lists::*};

const STALE: [u16; 2] = [2020, 2021];

fn foreseen(store: &TrustStore) -> Result<(), VerifyError> {
    store.issuer_verdicts(Usage::Server, year(2030)).into_iter().reduce(Result::or).unwrap()
}

/// Both before and after the store has seen the path's chain.
#[track_caller]
fn agrees(store: &TrustStore, path: &Path, passes: bool) {
    assert_eq!(foreseen(store).is_ok(), passes, "{:?}", foreseen(store));
    assert_eq!(verify(store, &path.chain()).is_ok(), passes);
    assert_eq!(foreseen(store).is_ok(), passes, "{:?}", foreseen(store));
}

fn another() -> Path {
    let mut path = path();
    (path.root.name, path.issuer.name) = ("other root".into(), "other issuer".into());
    path
}

#[test]
fn one_usable_root_is_needed_and_is_enough() {
    let changes: [fn(&mut Draft); 5] = [
        |root| root.years = STALE,
        |root| root.years = [2035, 2040],
        |root| _ = root.purposes(&[CLIENT_AUTH]),
        |root| _ = root.key_usage(CRL_SIGN),
        |root| _ = root.constraints(false, None),
    ];
    for change in changes {
        let (path, good) = (Path::with(|path| change(&mut path.root)), another());
        agrees(&path.store(), &path, false);
        agrees(&store(&[path.root.self_signed(), good.root.self_signed()]), &good, true);
    }
}

#[test]
fn the_lists_of_a_root_and_its_issuer_are_judged_together() {
    let path = path();
    let fresh = [2029, 2031];
    for (of_root, of_issuer, passes) in [
        (fresh, fresh, true),
        (fresh, STALE, false),
        (STALE, fresh, false),
        (fresh, [2032, 2033], false),
    ] {
        let list = |years, ca| List::of(&[]).during(years).der(ca);
        let mut file = vec![list(of_root, &path.root), list(of_issuer, &path.issuer)];
        agrees(&with(&path, &file), &path, passes);
        file.push(path.chain().remove(1));
        agrees(&with(&path, &file), &path, passes);
    }
    let revoked = [List::of(&[1]).der(&path.root), List::of(&[]).der(&path.issuer)];
    agrees(&with(&path, &[revoked.concat(), path.chain().remove(1)]), &path, false);
}

#[test]
fn another_cas_list_is_found_out_by_its_certificate_by_our_chain_or_by_a_peers() {
    let (path, other) = (path(), another());
    let foreign = [List::of(&[]).der(&other.issuer)];
    agrees(&with(&path, &[foreign.concat(), other.chain().remove(1)]), &path, false);
    for ours in [&path, &other] {
        let store = with(&path, &foreign);
        store.learn_issuers(&[&Chain::from_der(&slices(&ours.chain()))]).unwrap();
        agrees(&store, &path, false);
    }
    let store = with(&path, &foreign);
    foreseen(&store).unwrap();
    verify(&store, &path.chain()).unwrap_err();
    let reloaded = with(&path, &foreign).replacing(Some(&store), year(2030)).unwrap();
    refused!(foreseen(&reloaded), NoCrl { issuer, .. } if issuer == "CN=issuer");
}

#[test]
fn peers_may_have_another_issuer_than_ours() {
    let (ours, mut theirs) = (path(), another());
    theirs.root = ours.root.clone();
    let store = with(&ours, &[List::of(&[]).der(&theirs.issuer), theirs.chain().remove(1)]);
    store.learn_issuers(&[&Chain::from_der(&slices(&ours.chain()))]).unwrap();
    agrees(&store, &theirs, true);
}

#[test]
fn a_roots_list_is_enough_only_for_the_leaves_that_it_issues_itself() {
    let path = path();
    let store = with(&path, &[List::of(&[]).der(&path.root)]);
    foreseen(&store).unwrap();
    store.learn_issuers(&[&Chain::from_der(&slices(&path.chain()))]).unwrap();
    agrees(&store, &path, false);
    verify(&store, &[path.leaf.signed_by(&path.root)]).unwrap();
    foreseen(&store).unwrap();
}
