//! What CRLs mean to validation. They are built here, without the crate's own writer.

use kemtls_pki::{
    CertificateId, Chain, Crl, Reason, TrustStore, Verified,
    VerifyError::{self, *},
};

use crate::kit::*;

const SCOPE: &str = "2.5.29.28";

/// A CRL before it is signed. Every certificate of the kit has the serial 1.
struct List {
    serials: Vec<u32>,
    years: [u16; 2],
    extensions: Vec<u8>,
    entry_extensions: Vec<u8>,
}

impl List {
    fn of(serials: &[u32]) -> Self {
        let (extensions, entry_extensions) = (Vec::new(), Vec::new());
        Self { serials: serials.into(), years: [2029, 2031], extensions, entry_extensions }
    }

    fn with(mut self, id: &str, critical: bool, value: &[u8]) -> Self {
        self.extensions.extend(extension(id, critical, value));
        self
    }

    fn der(&self, issuer: &Draft) -> Vec<u8> {
        let unless_empty =
            |content: &[u8], whole: Vec<u8>| if content.is_empty() { vec![] } else { whole };
        let extra = unless_empty(&self.entry_extensions, sequence(&[&self.entry_extensions]));
        let tail = [utc(2025), extra].concat();
        let mut entries = Vec::new();
        for serial in &self.serials {
            let digits = &serial.to_be_bytes()[(serial.leading_zeros() as usize - 1) / 8..];
            entries.extend(sequence(&[&der(2, &[digits]), &tail]));
        }
        let identifier = signature_identifier(&issuer.key);
        let body = sequence(&[
            &[2, 1, 1],
            &identifier,
            &common_name(&issuer.name),
            &utc(self.years[0]),
            &utc(self.years[1]),
            &unless_empty(&entries, sequence(&[&entries])),
            &unless_empty(&self.extensions, der(0xa0, &[&sequence(&[&self.extensions])])),
        ]);
        signed(&body, &identifier, &issuer.key)
    }
}

fn path() -> Path {
    Path::with(|path| {
        path.root.key_usage(KEY_CERT_SIGN | CRL_SIGN);
        path.issuer.key_usage(KEY_CERT_SIGN | CRL_SIGN);
    })
}

fn with(path: &Path, crls: &[Vec<u8>]) -> TrustStore {
    path.store().with_crls(Crl::from_bytes(&crls.concat()).unwrap()).unwrap()
}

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
        (whole("1.2.3.4", &[5, 0]), "unknown critical extension 1.2.3.4"),
        (entry("2.5.29.29"), "an indirect CRL"),
        (entry("1.2.3.5"), "unknown critical extension 1.2.3.5"),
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
