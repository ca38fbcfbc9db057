//! What CRLs mean to validation.

use std::time::Duration;

use kemtls_pki::{
    CertificateId, CertificateSummary, Chain, Crl, Purpose, Reason, TrustStore, Verified,
    VerifyError::{self, *},
};

use crate::{kit::*, lists::*};

const SCOPE: &str = "2.5.29.28";

/// Validates, and holds `recheck` to the same verdict.
fn check(path: &Path, crls: &[Vec<u8>]) -> Result<Verified, VerifyError> {
    let store = with(path, crls);
    let verdict = verify(&store, &path.chain());
    assert_eq!(recheck(path, &store).is_ok(), verdict.is_ok(), "{verdict:?}");
    verdict
}

/// With identifiers that went through their stored form.
fn recheck(path: &Path, store: &TrustStore) -> Result<(), VerifyError> {
    let verified = path.verify().unwrap();
    let ids = verified.ids().iter().map(|id| CertificateId::from_bytes(id.to_bytes()));
    store.recheck(&ids.collect::<Vec<_>>(), year(2030))
}

#[test]
fn a_listed_leaf_or_issuer_is_refused_and_others_pass() {
    let path = path();
    let [clear, listed] = [List::of(&[2, 256]), List::of(&[3, 1, 2])];
    check(&path, &[clear.der(&path.issuer)]).unwrap();
    check(&path, &[clear.der(&path.issuer), clear.der(&path.root)]).unwrap();
    let error = check(&path, &[listed.der(&path.issuer)]);
    let error = refused!(error, Revoked { certificate, .. } if certificate == "CN=leaf");
    assert_eq!(error.alert(), 44);
    for crls in
        [vec![listed.der(&path.root)], vec![clear.der(&path.issuer), listed.der(&path.root)]]
    {
        refused!(check(&path, &crls), Revoked { certificate, .. } if certificate == "CN=issuer");
    }
}

#[test]
fn the_leafs_issuer_must_have_a_crl_once_any_is_given() {
    let path = path();
    for other in [&path.root, &Draft::ca("another", "Ed25519")] {
        refused!(check(&path, &[List::of(&[]).der(other)]), NoCrl { issuer, .. } if issuer == "CN=issuer");
    }
    let store = path.store().with_crls([]).unwrap();
    verify(&store, &path.chain()).unwrap();
    recheck(&path, &store).unwrap();
}

#[test]
fn a_stale_crl_refuses_everything_until_a_fresh_one_stands_beside_it() {
    let path = path();
    let stale = |serials| List { years: [2020, 2021], ..List::of(serials) };
    let fresh = List::of(&[]).der(&path.issuer);
    refused!(check(&path, &[stale(&[]).der(&path.issuer)]), StaleCrl { .. });
    refused!(check(&path, &[fresh.clone(), stale(&[]).der(&path.root)]), StaleCrl { .. });
    check(&path, &[stale(&[]).der(&path.issuer), fresh.clone()]).unwrap();
    refused!(check(&path, &[fresh, stale(&[1]).der(&path.issuer)]), Revoked { .. });
}

#[test]
fn a_forged_crl_never_counts_as_nothing_revoked() {
    let path = path();
    let genuine = List::of(&[]).der(&path.issuer);
    let forged = List::of(&[]).der(&Draft::ca("issuer", "Ed25519"));
    refused!(check(&path, std::slice::from_ref(&forged)), BadCrl { .. });
    refused!(check(&path, &[genuine, forged.clone()]), BadCrl { .. });

    let issuer = path.issuer.signed_by(&path.root);
    assert_says(with(&path, &[forged]).check_crls([&issuer[..]]).unwrap_err(), "altered or forged");
    let of_the_root = Crl::from_bytes(&List::of(&[]).der(&Draft::ca("root", "Ed25519")));
    assert_says(path.store().with_crls(of_the_root.unwrap()).unwrap_err(), "altered or forged");
}

#[test]
fn no_changed_byte_of_a_crl_lets_a_revoked_leaf_pass() {
    let path = path();
    let (crl, chain) = (List::of(&[1]).der(&path.issuer), path.chain());
    for at in 0..crl.len() {
        let mut changed = crl.clone();
        changed[at] ^= 0x02;
        if let Ok(store) = Crl::from_bytes(&changed).and_then(|crls| path.store().with_crls(crls)) {
            verify(&store, &chain).expect_err(&format!("byte {at}"));
            recheck(&path, &store).unwrap_err();
        }
    }
}

#[test]
fn a_ca_without_crl_sign_cannot_sign_one() {
    let path = Path::new();
    assert_says(check(&path, &[List::of(&[]).der(&path.issuer)]).unwrap_err(), "lacks cRLSign");
}

#[test]
fn the_crl_of_an_older_key_of_the_same_name_neither_counts_nor_disturbs() {
    let mut path = path();
    path.issuer.set("2.5.29.14", false, der(4, &[b"new"]));
    let old = List::of(&[1]).with("2.5.29.35", false, &sequence(&[&der(0x80, &[b"old"])]));
    let old = old.der(&Draft::ca("issuer", "Ed25519"));
    refused!(check(&path, std::slice::from_ref(&old)), NoCrl { .. });
    check(&path, &[old, List::of(&[]).der(&path.issuer)]).unwrap();
}

#[test]
fn recheck_waits_until_the_crls_signature_is_known() {
    let path = path();
    let crls = [List::of(&[2]).der(&path.issuer)];
    let first = with(&path, &crls);
    refused!(recheck(&path, &first), NotRechecked);
    verify(&first, &path.chain()).unwrap();
    recheck(&path, &first).unwrap();
    refused!(first.recheck(path.verify().unwrap().ids(), year(2032)), StaleCrl { .. });

    let reloaded = with(&path, &crls);
    reloaded.check_crls(first.crl_issuers().iter().map(Vec::as_slice)).unwrap();
    recheck(&path, &reloaded).unwrap();
    // Its name and serial are the same, but not its issuer's key.
    refused!(recheck(&self::path(), &reloaded), NotRechecked);
}

#[test]
fn a_partial_crl_covers_only_its_part() {
    let point = |url: &str| der(0xa0, &[&der(0xa0, &[&der(0x86, &[url.as_bytes()])])]);
    let mut path = path();
    path.leaf.set("2.5.29.31", false, sequence(&[&sequence(&[&point("http://ca.test/1")])]));
    let store = |scope: &[u8]| {
        with(&path, &[List::of(&[]).with(SCOPE, true, &sequence(&[scope])).der(&path.issuer)])
    };
    for scope in [&point("http://ca.test/1")[..], &[0x81, 1, 0xff]] {
        let store = store(scope);
        verify(&store, &path.chain()).unwrap();
        refused!(recheck(&path, &store), NotRechecked);
    }
    for scope in [&point("http://ca.test/2")[..], &[0x82, 1, 0xff]] {
        refused!(verify(&store(scope), &path.chain()), NoCrl { .. });
    }
}

#[test]
fn a_crl_that_could_be_misread_is_refused_by_name() {
    let issuer = path().issuer;
    let whole = |id, value: &[u8]| List::of(&[2]).with(id, true, value);
    let entry = |id| List { entry_extensions: extension(id, true, &[0x30, 0]), ..List::of(&[2]) };
    for (list, words) in [
        (whole("2.5.29.27", &[2, 1, 1]), "a delta CRL"),
        (whole(SCOPE, &[0x30, 3, 0x84, 1, 0xff]), "an indirect CRL"),
        (whole(SCOPE, &[0x30, 4, 0x83, 2, 6, 0x40]), "only some reasons"),
        (whole("1.2.3.4", &[5, 0]), "the critical extension 1.2.3.4"),
        (entry("2.5.29.29"), "an indirect CRL"),
        (entry("1.2.3.5"), "the critical extension 1.2.3.5"),
    ] {
        assert_says(Crl::from_bytes(&list.der(&issuer)).unwrap_err(), words);
    }
    Crl::from_bytes(&List::of(&[2]).with("1.2.3.4", false, &[5, 0]).der(&issuer)).unwrap();
    assert_says(Crl::from_bytes(b"").unwrap_err(), "expected a revocation list");
}

#[test]
fn one_entry_is_found_among_many() {
    let path = path();
    let mut list = List::of(&(2..50_000).collect::<Vec<_>>());
    check(&path, &[list.der(&path.issuer)]).unwrap();
    list.serials.insert(31_234, 1);
    refused!(check(&path, &[list.der(&path.issuer)]), Revoked { .. });
}

#[test]
fn openssls_crls_of_both_versions_are_understood() {
    let check = |leaf, crl| {
        let store = TrustStore::load(from_openssl("root.pem")).unwrap();
        let store = store.with_crls(Crl::load(from_openssl(crl)).unwrap()).unwrap();
        let chain = Chain::load(from_openssl(leaf)).unwrap();
        verify(&store, &chain.certificates().map(Vec::from).collect::<Vec<_>>())
    };
    check("leaf128.pem", "empty.crl").unwrap();
    refused!(check("leaf128.pem", "128.crl"), Revoked { reason: Reason::Superseded, .. });
    let ids = check("leaf129.pem", "128.crl").unwrap().ids().to_vec();
    // Tickets hold these bytes, so they may never change.
    let stored: String = ids[0].to_bytes().map(|byte| format!("{byte:02x}")).concat();
    assert_eq!(
        (ids.len(), stored.as_str()),
        (1, "99ebe417771ab08138506daba73a47c856ffebc5591b7cc95037822dec5a4d59")
    );
}

#[test]
fn a_crl_from_the_future_revokes_what_it_lists_and_vouches_for_nothing() {
    let path = path();
    let list = |serials, years| List::of(serials).during(years).der(&path.issuer);
    let [stale, right, future] = [[2020, 2021], [2029, 2031], [2031, 2035]];
    let error = refused!(check(&path, &[list(&[], future)]), FutureCrl { .. });
    assert_says(error, "not valid before 2031-01-01T00:00:00Z; check the CA's clock");
    refused!(check(&path, &[list(&[], future), list(&[], stale)]), StaleCrl { .. });
    refused!(
        check(&path, &[list(&[], right), List::of(&[]).during(future).der(&path.root)]),
        FutureCrl { .. }
    );
    check(&path, &[list(&[], future), list(&[], right)]).unwrap();
    refused!(check(&path, &[list(&[], future), list(&[1], right)]), Revoked { .. });
    refused!(check(&path, &[list(&[1], future), list(&[], right)]), Revoked { .. });

    let store = with(&path, &[list(&[], future)]);
    let early_by = |seconds| {
        let now = year(2031) - Duration::from_secs(seconds);
        store.verify(&slices(&path.chain()), Purpose::Any, now)
    };
    early_by(300).unwrap();
    refused!(early_by(301), FutureCrl { .. });
}

#[test]
fn a_crl_is_matched_however_it_spells_its_issuers_name() {
    let mut path = path();
    path.root.name = "Zoë CA".into();
    let wide = |width: usize| -> Vec<u8> {
        "Zoë CA".chars().flat_map(|it| (it as u32).to_be_bytes()[4 - width..].to_vec()).collect()
    };
    let named = |tag, value: &[u8]| {
        sequence(&[&der(0x31, &[&sequence(&[&oid("2.5.4.3"), &der(tag, &[value])])])])
    };
    let of_issuer = List::of(&[]).der_as(&named(0x13, b"issuer"), &path.issuer);
    for (tag, value) in
        [(0x14, wide(1)), (0x1e, wide(2)), (0x1c, wide(4)), (0x0c, " ZOË  ca ".into())]
    {
        let of_root = |serials| List::of(serials).der_as(&named(tag, &value), &path.root);
        check(&path, &[of_issuer.clone(), of_root(&[2])]).unwrap();
        let crls = [of_issuer.clone(), of_root(&[1])];
        refused!(check(&path, &crls), Revoked { certificate, .. } if certificate == "CN=issuer");
        refused!(recheck(&path, &with(&path, &crls)), Revoked { .. });
    }
}

#[test]
fn recheck_does_not_overlook_the_list_of_a_ca_that_it_has_never_seen() {
    let (mut path, mut middle) = (path(), path().issuer);
    middle.name = "middle".into();
    path.issuer.serial = vec![7];
    let chain =
        [path.chain().remove(0), path.issuer.signed_by(&middle), middle.signed_by(&path.root)];
    let ids = verify(&path.store(), &chain).unwrap().ids().to_vec();
    let revoking = List::of(&[7]).der_as(&common_name("MIDDLE"), &middle);
    let store = with(&path, &[List::of(&[]).der(&path.issuer), revoking]);
    store.check_crls([&chain[1][..]]).unwrap();
    refused!(store.recheck(&ids, year(2030)), NotRechecked);
    refused!(verify(&store, &chain), Revoked { .. });
    refused!(store.recheck(&ids, year(2030)), Revoked { .. });
}

#[test]
fn a_negative_serial_is_no_other_number() {
    let mut path = path();
    let serials: [(&[u8], i32); 5] =
        [(&[0xff], -1), (&[0, 0xff], 255), (&[1], 1), (&[0xff, 0], -256), (&[0x80], -128)];
    for (encoded, own) in serials {
        path.leaf.serial = encoded.into();
        for (_, listed) in serials {
            let verdict = check(&path, &[List::of(&[listed]).der(&path.issuer)]);
            assert_eq!(matches!(verdict, Err(Revoked { .. })), own == listed, "{own}, {listed}");
        }
    }
    let list = Crl::from_bytes(&List::of(&[-1, 255, -256, -128]).der(&path.issuer)).unwrap();
    let shown: Vec<_> = list[0].revocations().map(|entry| entry.serial).collect();
    assert_eq!(shown, ["-01", "ff", "-0100", "-80"]);
    assert_eq!(CertificateSummary::from_der(&path.chain()[0]).unwrap().serial, "-80");
}

#[test]
fn a_revocation_is_reported_before_any_date_and_any_other_list() {
    let path = path();
    let stale = |serials| List::of(serials).during([2020, 2021]);
    let forged = List::of(&[]).der(&Draft::ca("issuer", "Ed25519"));
    for crls in [
        vec![stale(&[1]).der(&path.issuer), stale(&[]).der(&path.root)],
        vec![stale(&[]).der(&path.issuer), stale(&[1]).der(&path.root)],
        vec![forged, stale(&[1]).der(&path.issuer)],
    ] {
        let store = with(&path, &crls);
        refused!(verify(&store, &path.chain()), Revoked { .. });
        refused!(recheck(&path, &store), Revoked { .. });
    }
    for years in [[2020, 2025], [2035, 2040]] {
        for (mut path, _) in Path::with_each(|draft| draft.years = years) {
            path.issuer.key_usage(KEY_CERT_SIGN | CRL_SIGN);
            let listing = |serials| with(&path, &[List::of(serials).der(&path.issuer)]);
            refused!(verify(&listing(&[1]), &path.chain()), Revoked { .. });
            refused!(verify(&listing(&[2]), &path.chain()), Expired { .. } | NotYetValid { .. });
            refused!(
                verify(&store(&[Draft::ca("other", "Ed25519").self_signed()]), &path.chain()),
                UnknownIssuer { .. }
            );
        }
    }
}

#[test]
fn a_revocation_on_one_path_is_reported_before_a_stale_list_on_another() {
    let (path, mut other) = (path(), path().root);
    other.name = "other".into();
    let crls = [
        List::of(&[]).der(&path.issuer),
        List::of(&[]).during([2020, 2021]).der(&path.root),
        List::of(&[1]).der(&other),
    ];
    let store = store(&[path.root.self_signed(), other.self_signed()]);
    let store = store.with_crls(Crl::from_bytes(&crls.concat()).unwrap()).unwrap();
    let mut chain = [path.chain(), vec![path.issuer.signed_by(&other)]].concat();
    for _ in 0..2 {
        refused!(verify(&store, &chain), Revoked { .. });
        chain.swap(1, 2);
    }
}

#[test]
fn a_certificate_beside_a_list_checks_its_signature_at_once_and_gains_no_trust() {
    let (path, stranger) = (path(), path());
    let issuer = path.chain().remove(1);
    recheck(&path, &with(&path, &[List::of(&[]).der(&path.issuer), issuer.clone()])).unwrap();
    let forged = Crl::from_bytes(&[List::of(&[]).der(&stranger.issuer), issuer].concat());
    assert_says(path.store().with_crls(forged.unwrap()).unwrap_err(), "altered or forged");

    let theirs = [List::of(&[]).der(&stranger.issuer), stranger.chain().remove(1)];
    let store = with(&path, &theirs);
    refused!(verify(&store, &stranger.chain()), BadSignature);
    refused!(verify(&store, &path.chain()), NoCrl { .. });
}
