//! New issuers under one root, and revoking them.

use std::{
    fs,
    path::Path,
    time::{Duration, SystemTime},
};

use kemtls_ca::*;
use kemtls_crypto::ALGORITHMS;
use kemtls_pki::*;

use crate::kit::{HOST, algorithm, assert_says, ca, key, saved_ca};

const HOUR: Duration = Duration::from_secs(60 * 60);
const DAY: Duration = HOUR.saturating_mul(24);

pub(crate) fn issue(ca: &Ca) -> Chain {
    ca.issue(&Request::new(&[HOST], algorithm("X25519"))).unwrap().chain().clone()
}

pub(crate) fn root_key(folder: impl AsRef<Path>) -> PrivateKey {
    PrivateKey::load(folder.as_ref().join("root.key")).unwrap()
}

pub(crate) fn rotate(folder: impl AsRef<Path>) -> Ca {
    Ca::rotate(&folder, &root_key(&folder), &NewIssuer::default(), &ALGORITHMS).unwrap()
}

pub(crate) fn lists(ca: &Ca) -> Vec<Crl> {
    ca.crls(&[], &[], HOUR, &ALGORITHMS).unwrap()
}

/// What a peer with the root and the CA's latest lists says.
pub(crate) fn check(ca: &Ca, chain: &Chain) -> Result<Verified, VerifyError> {
    let store = ca.trust_store().with_crls(lists(ca)).unwrap();
    store.verify(&chain.certificates().collect::<Vec<_>>(), Purpose::Any, SystemTime::now())
}

pub(crate) fn is_in_trust_file(folder: impl AsRef<Path>, issuer: &Chain) -> bool {
    fs::read_to_string(folder.as_ref().join("trust.pem")).unwrap().contains(&issuer.to_pem())
}

#[test]
fn the_leaves_of_every_issuer_stay_valid_and_can_be_revoked_each_on_its_own_list() {
    let (folder, first) = saved_ca();
    let (kept, lost) = (issue(&first), issue(&first));
    let ca = rotate(&folder);
    let new = issue(&ca);
    assert!(ca.root() == first.root() && ca.issuer() != first.issuer());
    assert!(is_in_trust_file(&folder, ca.issuer()) && is_in_trust_file(&folder, first.issuer()));

    let ca = Ca::open(&folder).unwrap();
    let (revocation, _) = ca.revoke(lost.leaf(), Reason::Superseded, SystemTime::now()).unwrap();
    assert_eq!(ca.find(&revocation.serial).unwrap().unwrap().chain, lost);
    assert_eq!(lists(&ca).iter().map(Crl::len).collect::<Vec<_>>(), [0, 1]);
    check(&ca, &kept).and(check(&ca, &new)).unwrap();
    assert_says(check(&ca, &lost).unwrap_err(), "was revoked");
}

#[test]
fn a_former_issuer_signs_lists_only_while_it_has_a_leaf_even_one_that_is_recorded_late() {
    let (folder, stale) = saved_ca();
    let ca = rotate(&folder);
    assert_eq!(lists(&ca).len(), 1);
    assert!(!is_in_trust_file(&folder, stale.issuer()));
    let late = issue(&stale);
    check(&ca, &late).unwrap();
    assert!(is_in_trust_file(&folder, stale.issuer()));

    // The same for a leaf that another replica has issued.
    let (folder, replica) = (tempfile::tempdir().unwrap(), self::ca("Ed25519"));
    replica.save(&folder, Overwrite::No).unwrap();
    let ca = rotate(&folder);
    assert_eq!(lists(&ca).len(), 1);
    let late = ca.record(issue(&replica).leaf()).unwrap().chain;
    check(&ca, &late).unwrap();
}

#[test]
fn an_open_ca_and_its_clones_follow_a_rotation_and_sign_no_list_until_then() {
    let (folder, running) = saved_ca();
    let (clone, key) = (running.clone(), key("X25519"));
    let csr = Csr::new(&[HOST], &key).unwrap();
    let challenge = running.challenge_request(&csr, HOUR).unwrap();
    assert!(!running.follow(&ALGORITHMS).unwrap());
    let rotated = rotate(&folder);
    assert_says(running.crl(&[], HOUR).unwrap_err(), "issuers have changed");
    assert!(running.follow(&ALGORITHMS).unwrap() && !clone.follow(&ALGORITHMS).unwrap());
    assert_eq!(issue(&clone).certificates().nth(1), Some(rotated.issuer().leaf()));

    let binding = Binding::to_request(&csr);
    let answer = Challenge::answer(&key, challenge.ciphertext(), binding).unwrap();
    running.accept_answer(&csr, &challenge, binding, &answer).unwrap();
}

#[test]
fn a_ca_does_not_follow_its_folder_to_another_root() {
    let (folder, running) = saved_ca();
    rotate(&folder);
    ca("Ed25519").save(&folder, Overwrite::Yes).unwrap();
    assert_says(running.follow(&ALGORITHMS).unwrap_err(), "another CA has been put");
    let names = fs::read_dir(&folder).unwrap().map(|entry| entry.unwrap().file_name());
    assert!(!names.into_iter().any(|name| name.to_str().unwrap().starts_with("former-")));
}

#[test]
fn revoking_an_issuer_refuses_all_that_it_signed_and_ends_its_signing() {
    let (folder, stale) = saved_ca();
    let signer = stale.issue(&Request::new(&[HOST], algorithm("Ed25519"))).unwrap();
    let ca = rotate(&folder);
    let new = issue(&ca);
    let revoke =
        |key: &PrivateKey| ca.revoke_issuer(stale.issuer().leaf(), Reason::KeyCompromise, key);
    assert_says(revoke(&key("Ed25519")).unwrap_err(), "does not belong to");
    let (revocation, is_new) = revoke(&root_key(&folder)).unwrap();
    assert!(is_new && revocation.reason == Reason::CaCompromise);
    assert_eq!(revoke(&root_key(&folder)).unwrap(), (revocation, false));

    check(&ca, &new).unwrap();
    assert_says(check(&ca, signer.chain()).unwrap_err(), "(cACompromise)");
    assert!(!is_in_trust_file(&folder, stale.issuer()));
    assert_eq!(ca.list().unwrap().iter().filter(|one| one.revocation.is_some()).count(), 1);
    let request = Request::new(&[HOST], algorithm("X25519"));
    assert_says(stale.issue(&request).unwrap_err(), "its issuer has been revoked");
    let vouched = Csr::with_statement(&[HOST], &key("X25519").public_key(), &signer).unwrap();
    assert_says(ca.accept(&vouched, &CsrPolicy::default()).unwrap_err(), "was revoked");
    // The root's key can go offline again, so its list must not go stale.
    let root_list = lists(&ca).pop().unwrap();
    assert!(root_list.next_update().unwrap() > SystemTime::now() + 19 * 365 * DAY);
}

#[test]
fn a_ca_whose_issuer_is_revoked_issues_again_after_a_rotation_and_keeps_each_revocation() {
    let (folder, mut ca) = saved_ca();
    for count in 1..=2 {
        ca.revoke_issuer(ca.issuer().leaf(), Reason::Superseded, &root_key(&folder)).unwrap();
        assert_says(ca.check_terms(&Terms::default()).unwrap_err(), "has been revoked");
        assert_eq!(lists(&ca).iter().map(Crl::len).collect::<Vec<_>>(), [count]);
        ca = rotate(&folder);
        check(&ca, &issue(&ca)).unwrap();
    }
}

#[test]
fn no_list_is_signed_while_the_roots_list_or_a_former_key_is_lost() {
    let (folder, first) = saved_ca();
    issue(&first);
    let ca = rotate(&folder);
    let refusal = || Ca::open(&folder).unwrap().crls(&[], &[], HOUR, &ALGORITHMS).unwrap_err();
    fs::remove_file(ca.issuers().unwrap()[1].file.as_ref().unwrap().with_extension("key")).unwrap();
    assert_says(refusal(), "restore it, or revoke that issuer");
    for _ in 0..2 {
        ca.revoke_issuer(first.issuer().leaf(), Reason::Superseded, &root_key(&folder)).unwrap();
        assert_eq!(lists(&Ca::open(&folder).unwrap()).len(), 2);
        fs::remove_file(folder.path().join("root.crl")).unwrap();
        assert_says(refusal(), "root.crl lacks it");
    }
}

#[test]
fn a_ca_that_has_lost_its_issuers_key_is_mended_by_a_rotation() {
    let (folder, _) = saved_ca();
    fs::remove_file(folder.path().join("issuer.key")).unwrap();
    let ca = rotate(&folder);
    check(&ca, &issue(&ca)).unwrap();
}

#[test]
fn rotations_and_issuing_at_once_lose_no_issuer_and_no_leaf() {
    let (folder, _) = saved_ca();
    let leaves = std::thread::scope(|scope| {
        let issuing = scope.spawn(|| [(); 20].map(|()| issue(&Ca::open(&folder).unwrap())));
        (0..4).for_each(|_| _ = scope.spawn(|| rotate(&folder)));
        issuing.join().unwrap()
    });
    let ca = Ca::open(&folder).unwrap();
    assert_eq!(ca.issuers().unwrap().len(), 5);
    leaves.iter().for_each(|leaf| _ = check(&ca, leaf).unwrap());
}

#[cfg(unix)]
#[test]
fn whoever_could_read_the_issuers_key_can_read_the_new_one_and_the_former() {
    use std::os::unix::fs::PermissionsExt;
    let (folder, _) = saved_ca();
    let key = folder.path().join("issuer.key");
    fs::set_permissions(&key, PermissionsExt::from_mode(0o640)).unwrap();
    let former = rotate(&folder).issuers().unwrap().remove(1).file.unwrap().with_extension("key");
    assert_eq!(
        [key, former].map(|it| it.metadata().unwrap().permissions().mode() & 0o777),
        [0o640; 2]
    );
}

#[test]
fn the_end_of_an_issuer_is_announced_a_year_ahead() {
    let ca = ca("Ed25519");
    assert_eq!([366, 364].map(|days| ca.ends_soon(ca.not_after() - days * DAY)), [false, true]);
}

#[test]
fn a_short_lifetime_is_exact_and_lies_mostly_ahead() {
    let terms = Terms::default().lifetime(HOUR);
    let leaf =
        ca("Ed25519").issue(&Request::new(&[HOST], algorithm("X25519")).terms(terms)).unwrap();
    assert_eq!(leaf.not_after().duration_since(leaf.not_before()).unwrap(), HOUR + HOUR / 10);
}
