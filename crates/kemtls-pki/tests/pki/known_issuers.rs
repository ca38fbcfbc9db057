//! CA certificates that stand in a trust file beside their root, or were learned.

use std::sync::Arc;

use kemtls_pki::{Crl, Purpose, ServerName, TrustStore, VerifyError::*};

use crate::{kit::*, lists::*};

/// The root and the issuer in one file, and the leaf alone.
fn parted(path: &Path) -> (TrustStore, [Vec<u8>; 1]) {
    let [leaf, issuer] = path.chain().try_into().unwrap();
    (store(&[issuer, path.root.self_signed()]), [leaf])
}

#[test]
fn an_issuer_beside_its_root_is_no_root_but_completes_a_chain() {
    let path = Path::new();
    let (store, leaf) = parted(&path);
    assert_eq!((store.certificates().len(), store.issuers().len()), (1, 1));
    assert_eq!(verify(&store, &leaf).unwrap().ids(), path.verify().unwrap().ids());
    refused!(verify(&path.store(), &leaf), UnknownIssuer { .. });
}

#[test]
fn the_roots_limits_hold_through_a_known_issuer() {
    let check = |change: fn(&mut Path)| {
        let (store, leaf) = parted(&Path::with(change));
        verify(&store, &leaf)
    };
    refused!(check(|path| path.root.years = [2020, 2021]), Expired { .. });
    refused!(check(|path| path.issuer.years = [2020, 2021]), Expired { .. });
    refused!(check(|path| _ = path.root.constraints(true, Some(0))), PathTooLong);
    refused!(check(|path| _ = path.root.exclude(&dns(HOST))), NameConstraints { .. });
    let (store, leaf) = parted(&Path::under("Ed25519", "ML-DSA-44"));
    assert!(!verify(&store, &leaf).unwrap().is_post_quantum());
}

#[test]
fn a_known_issuer_that_is_revoked_refuses_its_leaves() {
    let path = path();
    let crls = [List::of(&[]).der(&path.issuer), List::of(&[1]).der(&path.root)].concat();
    let revoking = |store: TrustStore| store.with_crls(Crl::from_bytes(&crls).unwrap()).unwrap();
    let (store, leaf) = parted(&path);
    refused!(verify(&revoking(store), &leaf), Revoked { certificate, .. } if certificate == "CN=issuer");

    let learned = [Arc::from(path.chain().remove(1))];
    let completed =
        revoking(path.store()).complete(&slices(&leaf), &learned, Purpose::Any, year(2030));
    refused!(completed, Revoked { certificate, .. } if certificate == "CN=issuer");
}

#[test]
fn a_ca_stays_a_root_unless_a_signature_leads_from_another_root_to_it() {
    let path = Path::new();
    let namesake = Draft::ca("root", "Ed25519");
    let alone = path.issuer.signed_by(&path.root);
    for file in [
        vec![alone.clone()],
        vec![alone.clone(), namesake.self_signed()],
        vec![alone, path.root.signed_by(&path.issuer)],
    ] {
        let store = store(&file);
        assert!(store.issuers().is_empty());
        verify(&store, &path.chain()[..1]).unwrap();
    }
}

#[test]
fn a_completed_chain_holds_its_path_in_order_and_no_other_known_issuer() {
    let (path, lower) = (Path::new(), Draft::ca("lower", "Ed25519"));
    let whole = [
        path.leaf.signed_by(&lower),
        lower.signed_by(&path.issuer),
        path.issuer.signed_by(&path.root),
    ];
    let forged = Draft::ca("lower", "Ed25519").self_signed();
    let learned = [&forged, &whole[1]].map(|der| Arc::from(&der[..]));
    let name = ServerName::parse(HOST).unwrap();
    let complete = |sent: &[&[u8]]| {
        path.store().complete(sent, &learned, Purpose::Server(&name), year(2030)).unwrap()
    };

    let completed = complete(&[&whole[0], &whole[2]]);
    assert!(completed.has_additions && completed.chain.certificates().eq(slices(&whole)));
    assert!(completed.issuers().eq(slices(&whole[1..])));
    let completed = complete(&[&whole[0], &whole[2], &forged, &whole[1]]);
    assert!(!completed.has_additions && completed.issuers().eq(slices(&whole[1..])));
}

#[test]
fn a_chain_that_validates_whole_does_so_shortened_even_with_a_wrong_key_identifier() {
    let path = Path::with(|path| {
        path.issuer.set("2.5.29.14", false, der(4, &[b"new"]));
        path.leaf.set("2.5.29.35", false, sequence(&[&der(0x80, &[b"old"])]));
    });
    path.verify().unwrap();
    let (store, leaf) = parted(&path);
    verify(&store, &leaf).unwrap();
}
