//! The CA, in memory and in its folder.

use std::{
    collections::BTreeMap,
    fs,
    time::{Duration, SystemTime},
};

use kemtls_ca::*;
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::*;

use crate::kit::*;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

fn request() -> Request {
    Request::new(&[HOST], algorithm("MLKEM768-X25519"))
}

fn check(ca: &Ca, identity: &Identity, purpose: Purpose<'_>) -> Result<Verified, VerifyError> {
    let chain: Vec<_> = identity.chain().certificates().collect();
    ca.trust_store().verify(&chain, purpose, SystemTime::now())
}

fn files(folder: impl AsRef<std::path::Path>) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let read = |entry: fs::DirEntry| {
        (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap_or_default())
    };
    entries.map(read).collect()
}

#[test]
fn each_kind_of_ca_issues_each_kind_of_leaf() {
    let name = ServerName::parse(HOST).unwrap();
    let pairs = [("MLDSA87-ECDSA-P521", "MLDSA65-ECDSA-P384"), ("ECDSA-P384", "ML-DSA-44")];
    for (root, issuer) in pairs {
        let [root, issuer] = [root, issuer].map(|name| ALGORITHMS.signature(name).unwrap());
        let ca = Ca::new(root, issuer).unwrap();
        for leaf in ["MLKEM768-X25519", "ML-KEM-1024", "X25519", "ML-DSA-65", "ECDSA-P256"] {
            let identity = ca.issue(&Request::new(&[HOST], algorithm(leaf))).unwrap();
            let peer = check(&ca, &identity, Purpose::Server(&name)).unwrap();
            assert_eq!(*peer.public_key(), identity.key().public_key());
            assert_eq!(peer.is_post_quantum(), identity.is_post_quantum());
        }
    }
}

#[test]
fn a_certificate_serves_only_the_side_that_was_asked_for() {
    let (ca, name) = (ca("Ed25519"), ServerName::parse(HOST).unwrap());
    let sides = |request: Request| {
        let identity = ca.issue(&request).unwrap();
        let sides = [Purpose::Server(&name), Purpose::Client];
        let accepted = sides.map(|side| check(&ca, &identity, side).is_ok());
        assert_eq!([Usage::Server, Usage::Client].map(|side| identity.allows(side)), accepted);
        assert_eq!(identity.allows(Usage::Both), accepted == [true, true]);
        accepted
    };
    assert_eq!(sides(request()), [true, false]);
    assert_eq!(sides(request().usage(Usage::Client)), [false, true]);
    assert_eq!(sides(request().usage(Usage::Both)), [true, true]);
}

#[test]
fn names_are_certified_in_canonical_form_and_once() {
    let (ca, long) = (ca("Ed25519"), format!("{}.example.com", "a".repeat(60)));
    let issue = |names: &[&str]| ca.issue(&Request::new(names, algorithm("X25519")));
    let identity = issue(&["A.test.", "*.Bücher.test", "[::1]", "10.0.0.1", "a.test"]).unwrap();
    assert_eq!(identity.names(), ["a.test", "*.xn--bcher-kva.test", "::1", "10.0.0.1"]);
    // Too long for a common name.
    let peer = check(&ca, &issue(&[&long]).unwrap(), Purpose::Any).unwrap();
    assert_eq!((peer.subject().as_str(), peer.names()), ("", &[long][..]));
    for bad in ["*.com", "*.10.0.0.1", "a.*.test", "*", "a,b", ""] {
        assert!(
            matches!(issue(&[bad]).unwrap_err().kind(), ErrorKind::InvalidName { .. }),
            "{bad}"
        );
    }
    assert_says(issue(&[]).unwrap_err(), "needs a name");
}

#[test]
fn a_lifetime_starts_early_and_never_passes_the_issuers() {
    let (ca, now) = (ca("Ed25519"), SystemTime::now());
    let identity = ca.issue(&request()).unwrap();
    assert!((now - DAY..now - Duration::from_secs(600)).contains(&identity.not_before()));
    assert!((now + 89 * DAY..now + 91 * DAY).contains(&identity.not_after()));
    let longest = ca.issue(&request().days(u32::MAX)).unwrap();
    let leaf = Chain::from_der(&[longest.chain().certificates().next().unwrap()]);
    assert_eq!(Identity::new(leaf, longest.key().clone()).unwrap().not_after(), ca.not_after());
    assert_says(ca.issue(&request().days(0)).unwrap_err(), "a day at least");
}

#[test]
fn a_saved_ca_issues_without_its_root_key() {
    let (folder, ca) = saved_ca();
    fs::remove_file(folder.path().join("root.key")).unwrap();
    let opened = Ca::open(&folder).unwrap();
    check(&ca, &opened.issue(&request()).unwrap(), Purpose::Any).unwrap();
    assert_eq!(Chain::load(folder.path().join("root.pem")).unwrap(), *ca.root());
}

#[test]
fn the_trust_file_holds_root_and_issuer_and_an_older_folder_gets_it_at_its_next_write() {
    let ((folder, ca), (other, _)) = (saved_ca(), saved_ca());
    let path = folder.path().join("trust.pem");
    let is_right = || {
        fs::read_to_string(&path).is_ok_and(|it| it == ca.root().to_pem() + &ca.issuer().to_pem())
    };
    assert!(is_right());
    fs::remove_file(&path).unwrap();
    Ca::open(&folder).unwrap().list().unwrap();
    assert!(!path.exists());
    ca.issue(&request()).unwrap();
    assert!(is_right());
    // As after `ca init --force` of a release that does not know the file.
    fs::copy(other.path().join("trust.pem"), &path).unwrap();
    ca.crls(&[], &[], DAY, &ALGORITHMS).unwrap();
    assert!(is_right());
}

#[test]
fn concurrent_issuers_record_every_certificate_under_its_serial() {
    let (folder, _) = saved_ca();
    let issue = || Ca::open(&folder).unwrap().issue(&request()).unwrap();
    let issued = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(issue)).map(|thread| thread.join().unwrap())
    });
    let records = files(folder.path().join("issued"));
    assert_eq!(records.len(), 8);
    for (name, record) in records {
        assert!(issued.iter().any(|one| one.chain().to_pem().as_bytes().starts_with(&record)));
        let summary = Summary::load(folder.path().join("issued").join(&name)).unwrap();
        assert!(
            matches!(&summary[..], [Summary::Certificate(one)] if name == one.serial.clone() + ".pem")
        );
    }
}

#[test]
fn nothing_is_issued_that_cannot_be_recorded() {
    let (folder, ca) = saved_ca();
    fs::write(folder.path().join("issued"), "").unwrap();
    assert!(matches!(ca.issue(&request()).unwrap_err().kind(), ErrorKind::Io { .. }));
}

#[test]
fn of_concurrent_inits_one_wins_whole() {
    let folder = tempfile::tempdir().unwrap();
    let init = || ca("Ed25519").save(&folder, Overwrite::No).ok();
    let outcomes = std::thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(init)).map(|thread| thread.join().unwrap())
    });
    let winners: Vec<_> = outcomes.iter().flatten().map(Ca::root).collect();
    assert_eq!(winners, [Ca::open(&folder).unwrap().root()]);
    assert_eq!(files(&folder).len(), 7);
}

#[test]
fn a_ca_is_replaced_only_on_request_and_its_records_are_set_aside() {
    let (folder, old) = saved_ca();
    old.issue(&request()).unwrap();
    let (before, new) = (files(&folder), ca("Ed25519"));
    assert!(matches!(new.save(&folder, Overwrite::No).unwrap_err().kind(), ErrorKind::Exists));
    assert_eq!(files(&folder), before);
    new.save(&folder, Overwrite::Yes).unwrap();
    assert_eq!(Ca::open(&folder).unwrap().root(), new.root());
    assert_eq!(files(folder.path().join("issued.old1")).len(), 1);
    assert!(!folder.path().join("issued").exists());
}

#[cfg(unix)]
#[test]
fn a_new_ca_keeps_the_permissions_of_the_index() {
    use std::os::unix::fs::PermissionsExt;
    let (folder, _) = saved_ca();
    let index = folder.path().join("revoked.index");
    fs::set_permissions(&index, PermissionsExt::from_mode(0o770)).unwrap();
    ca("Ed25519").save(&folder, Overwrite::Yes).unwrap();
    assert_eq!(index.metadata().unwrap().permissions().mode() & 0o777, 0o770);
}

#[test]
fn a_newer_folder_is_refused_unharmed() {
    let (folder, ca) = saved_ca();
    fs::write(folder.path().join("format"), "4\nand more\n").unwrap();
    let before = files(&folder);
    assert_says(Ca::open(&folder).unwrap_err(), "has format 4");
    assert_says(ca.save(&folder, Overwrite::Yes).unwrap_err(), "has format 4");
    assert_eq!(files(&folder), before);
}

#[test]
fn a_folder_of_parts_that_do_not_fit_is_refused() {
    let ((folder, _), (other, _)) = (saved_ca(), saved_ca());
    let take = |name: &str| fs::copy(other.path().join(name), folder.path().join(name)).unwrap();
    take("issuer.key");
    assert_says(Ca::open(&folder).unwrap_err(), "issuer.key does not belong to");
    take("issuer.pem");
    assert_says(Ca::open(&folder).unwrap_err(), "not signed by its root");
    assert_says(Ca::open(tempfile::tempdir().unwrap()).unwrap_err(), "`kemtls ca init` makes");
}

#[test]
fn an_expired_ca_says_so_and_issues_nothing() {
    let (folder, _) = saved_ca();
    let path = Path::with(|path| path.issuer.years = [2020, 2021]);
    fs::write(folder.path().join("root.pem"), path.root.self_signed()).unwrap();
    fs::write(folder.path().join("issuer.pem"), &path.chain()[1]).unwrap();
    fs::write(folder.path().join("issuer.key"), &*path.issuer.key.to_pem()).unwrap();
    let error = Ca::open(&folder).unwrap().issue(&request()).unwrap_err();
    assert_says(error, "to 2021-01-01T00:00:00Z");
}

#[test]
fn a_certificate_too_large_to_validate_is_neither_issued_nor_recorded() {
    let (_folder, ca) = saved_ca();
    let names: Vec<_> = (0..1100).map(|number| format!("{number:058}.a")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let issue = |names| ca.issue(&Request::new(names, algorithm("X25519")));
    assert_says(issue(&names).unwrap_err(), "at most 65535 can be validated");
    check(&ca, &issue(&names[..1040]).unwrap(), Purpose::Any).unwrap();
    assert_eq!(ca.list().unwrap().len(), 1);
}

#[test]
fn forced_saves_at_once_leave_one_whole_ca() {
    for _ in 0..10 {
        let (folder, barrier) = (tempfile::tempdir().unwrap(), std::sync::Barrier::new(4));
        std::thread::scope(|scope| {
            for ca in [(); 4].map(|()| ca("Ed25519")) {
                let (folder, barrier) = (&folder, &barrier);
                scope.spawn(move || {
                    barrier.wait();
                    ca.save(folder, Overwrite::Yes).unwrap()
                });
            }
        });
        let root = Ca::open(&folder).unwrap().root().clone();
        Identity::new(root, PrivateKey::load(folder.path().join("root.key")).unwrap()).unwrap();
    }
}

#[test]
fn a_folder_of_a_format_that_no_release_wrote_is_refused() {
    let (folder, _) = saved_ca();
    fs::write(folder.path().join("format"), "1\n").unwrap();
    assert_says(Ca::open(&folder).unwrap_err(), "should hold the format's number, 2");
}
