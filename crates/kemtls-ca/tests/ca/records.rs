//! The CA's records: listing, revoking, and the CRL that follows from them.

use std::{
    fs, thread,
    time::{Duration, SystemTime},
};

use kemtls_ca::*;
use kemtls_pki::*;

use crate::kit::*;

const HOUR: Duration = Duration::from_secs(60 * 60);

fn issue(ca: &Ca) -> Vec<Vec<u8>> {
    let identity = ca.issue(&Request::new(&[HOST], algorithm("X25519"))).unwrap();
    identity.chain().certificates().map(Vec::from).collect()
}

fn sign(ca: &Ca, csr: &Csr) -> Vec<u8> {
    let accepted = ca.accept(csr, &CsrPolicy::default()).unwrap();
    let issued = ca.sign(&accepted, &Terms::default()).unwrap();
    issued.chain.certificates().next().unwrap().into()
}

fn mark(folder: &tempfile::TempDir, revocation: &Revocation) -> std::path::PathBuf {
    folder.path().join(format!("revoked.index/{}.revoked", revocation.serial))
}

fn check(ca: &Ca, crl: &Crl, chain: &[Vec<u8>]) -> Result<Verified, VerifyError> {
    let store = ca.trust_store().with_crls(Crl::from_bytes(crl.to_pem().as_bytes()).unwrap());
    store.unwrap().verify(&slices(chain), Purpose::Any, SystemTime::now())
}

#[test]
fn what_is_revoked_is_listed_and_refused_and_the_first_revocation_stands() {
    let (folder, ca) = saved_ca();
    let (kept, lost) = (issue(&ca), issue(&ca));
    let before = ca.crl(&[], HOUR).unwrap();
    let (first, is_new) = ca.revoke(&lost[0], Reason::KeyCompromise, year(2024)).unwrap();
    assert!(is_new);
    assert_eq!(
        ca.revoke(&lost[0], Reason::Superseded, year(2025)).unwrap(),
        (first.clone(), false)
    );

    let ca = Ca::open(&folder).unwrap();
    let listed: Vec<_> = ca.list().unwrap().into_iter().map(|one| one.revocation).collect();
    assert!(listed.len() == 2 && listed.contains(&None) && listed.contains(&Some(first.clone())));
    let after = ca.crl(&[], HOUR).unwrap();
    assert_eq!(after.revocations().collect::<Vec<_>>(), [first]);
    assert!(after.number() > before.number());
    check(&ca, &before, &lost).unwrap();
    check(&ca, &after, &kept).unwrap();
    let error = check(&ca, &after, &lost).unwrap_err();
    assert_says(error, "was revoked at 2024-01-01T00:00:00Z (keyCompromise)");
}

#[test]
fn a_crl_joins_the_folders_entries_with_those_supplied() {
    let (_folder, ca) = saved_ca();
    let (own, _) = ca.revoke(&issue(&ca)[0], Reason::Unspecified, year(2025)).unwrap();
    let earlier =
        Revocation::new(&own.serial.to_uppercase(), year(2024), Reason::Superseded).unwrap();
    let high = Revocation::new("00:FF:01", year(2024), Reason::Unspecified).unwrap();
    let crl = ca.crl(&[earlier.clone(), high.clone()], HOUR).unwrap();
    assert_eq!(crl.revocations().collect::<Vec<_>>(), [high, earlier]);
    assert!(crl.der().windows(5).any(|bytes| bytes == [2, 3, 0, 0xff, 1]));
    assert_says(
        Revocation::new("../x", year(2024), Reason::Unspecified).unwrap_err(),
        "hexadecimal",
    );
}

#[test]
fn only_what_this_ca_signed_can_be_recorded_or_revoked() {
    let (_folder, ours) = saved_ca();
    let (foreign, mut altered) = (issue(&ca("Ed25519")), issue(&ours));
    *altered[0].last_mut().unwrap() ^= 1;
    for der in [&foreign[0], &altered[0], &altered[1]] {
        let error = ours.revoke(der, Reason::Unspecified, year(2025)).unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::NotIssuedHere { .. }), "{error}");
    }
    assert_eq!((ours.list().unwrap().len(), ours.revocations().unwrap().len()), (1, 0));
}

#[test]
fn a_copy_of_the_folder_can_be_kept_in_step() {
    let (copy, original) = (tempfile::tempdir().unwrap(), ca("Ed25519"));
    let copy = original.save(&copy, Overwrite::No).map(|ca| (copy, ca)).unwrap();
    let chain = issue(&original);
    let serial = CertificateSummary::from_der(&chain[0]).unwrap().serial;
    assert!(copy.1.find(&serial).unwrap().is_none());
    copy.1.record(&chain[0]).unwrap();
    copy.1.record(&chain[0]).unwrap();
    assert_eq!(copy.1.find(&serial).unwrap().unwrap().chain, Chain::from_der(&slices(&chain)));
    assert!(copy.1.find("../root").unwrap().is_none());
}

#[test]
fn revocations_at_once_lose_none_and_each_has_one_winner() {
    let (_folder, ca) = saved_ca();
    let chains = [(); 4].map(|()| issue(&ca));
    let run = || {
        let revoke =
            |chain: &&Vec<Vec<u8>>| ca.revoke(&chain[0], Reason::Superseded, year(2025)).unwrap().1;
        chains.iter().filter(revoke).count()
    };
    let won =
        thread::scope(|scope| [(); 4].map(|()| scope.spawn(run)).map(|run| run.join().unwrap()));
    assert_eq!((won.iter().sum(), ca.crl(&[], HOUR).unwrap().len()), (4, 4));
}

#[test]
fn a_killed_runs_leftover_is_ignored_and_a_damaged_or_newer_revocation_stops_the_crl() {
    let (folder, ca) = saved_ca();
    let (revocation, _) = ca.revoke(&issue(&ca)[0], Reason::Superseded, year(2025)).unwrap();
    let issued = folder.path().join("issued");
    fs::write(issued.join(".kemtls-AbC123"), "1 20").unwrap();
    assert_eq!((ca.list().unwrap().len(), ca.crl(&[], HOUR).unwrap().len()), (1, 1));

    let record = issued.join(format!("{}.revoked", revocation.serial));
    assert_eq!(fs::read_to_string(&record).unwrap(), "1 2025-01-01T00:00:00Z superseded\n");
    for (content, words) in [("", "should hold a format"), ("2 whatever", "upgrade kemtls")] {
        fs::write(&record, content).unwrap();
        assert_says(ca.crl(&[], HOUR).unwrap_err(), words);
    }
}

#[test]
fn a_compromised_key_is_blocked_on_its_holders_word_with_or_without_the_index() {
    for has_index in [true, false] {
        let (folder, ca) = saved_ca();
        if !has_index {
            fs::remove_dir(folder.path().join("revoked.index")).unwrap();
        }
        let key = key("ML-KEM-512");
        let csr = Csr::new(&[HOST], &key).unwrap();
        let binding = Binding::to_request(&csr);
        let challenge = ca.challenge(csr.public_key(), binding, HOUR).unwrap();
        let answer = Challenge::answer(&key, challenge.ciphertext(), binding).unwrap();
        let accept = || ca.accept_answer(&csr, &challenge, binding, &answer);
        let accepted = accept().unwrap();
        let sign = || ca.sign(&accepted, &Terms::default());
        let leaf = || sign().unwrap().chain.certificates().next().unwrap().to_vec();

        ca.revoke(&issue(&ca)[0], Reason::KeyCompromise, year(2024)).unwrap();
        ca.revoke(&leaf(), Reason::Superseded, year(2024)).unwrap();
        ca.revoke_unproven(&leaf(), Reason::KeyCompromise, year(2024)).unwrap();
        let (last, _) = ca.revoke(&leaf(), Reason::KeyCompromise, year(2025)).unwrap();
        for refused in [accept().map(drop), sign().map(drop)] {
            assert_says(refused.unwrap_err(), "revoked as compromised at 2025");
        }
        assert_eq!(Ca::open(&folder).unwrap().crl(&[], HOUR).unwrap().len(), 4);
        assert_eq!(ca.revocations_except(|serial| serial != last.serial).unwrap(), [last]);
        assert_eq!(folder.path().join("revoked.index").exists(), has_index);
    }
}

#[test]
fn a_key_is_blocked_although_its_certificate_was_revoked_before() {
    for reason in [Reason::Superseded, Reason::KeyCompromise] {
        let (folder, ca) = saved_ca();
        let leaf = &issue(&ca)[0];
        let key = PublicKey::from_bytes(leaf).unwrap();
        let blocked_since = || ca.compromise(&key).unwrap().map(|report| report.time);
        let (first, _) = ca.revoke_unproven(leaf, reason, year(2023)).unwrap();
        ca.revoke_unproven(leaf, Reason::KeyCompromise, year(2024)).unwrap();
        assert_eq!(blocked_since(), None);
        for later in [2025, 2026] {
            assert!(!ca.revoke(leaf, Reason::KeyCompromise, year(later)).unwrap().1);
            assert_eq!(blocked_since(), Some(year(2025)));
        }
        let late = || ca.late_compromises_except(|_| false).unwrap().pop().map(|it| it.time);
        assert_eq!(late(), Some(year(2025)));
        assert_eq!(ca.late_compromises_except(|serial| serial == first.serial).unwrap(), []);
        fs::remove_dir_all(folder.path().join("revoked.index")).unwrap();
        assert_eq!([blocked_since(), late()], [Some(year(2025)); 2]);
        assert_eq!(ca.revocations().unwrap(), [first]);
    }
}

#[test]
fn a_run_that_was_killed_before_its_record_has_revoked_nothing() {
    let (folder, ca) = saved_ca();
    let leaf = &issue(&ca)[0];
    let key = PublicKey::from_bytes(leaf).unwrap();
    let (revocation, _) = ca.revoke(leaf, Reason::KeyCompromise, year(2025)).unwrap();
    fs::remove_file(folder.path().join(format!("issued/{}.revoked", revocation.serial))).unwrap();
    fs::remove_file(mark(&folder, &revocation)).unwrap();
    assert_eq!(ca.crl(&[], HOUR).unwrap().len(), 0);
    assert_eq!((ca.revocations().unwrap(), ca.compromise(&key).unwrap()), (vec![], None));
    assert!(ca.revoke(leaf, Reason::KeyCompromise, year(2025)).unwrap().1);
    assert_eq!(ca.compromise(&key).unwrap(), Some(revocation));
}

#[test]
fn a_record_that_the_index_lacks_is_listed_and_marked_again() {
    let (folder, ca) = saved_ca();
    let leaf = &issue(&ca)[0];
    let (revocation, _) = ca.revoke(leaf, Reason::KeyCompromise, year(2025)).unwrap();
    // As after `issued` alone was restored from a backup.
    fs::remove_dir_all(folder.path().join("revoked.index")).unwrap();
    fs::create_dir(folder.path().join("revoked.index")).unwrap();
    let listed: Vec<_> = ca.crl(&[], HOUR).unwrap().revocations().collect();
    assert_eq!(ca.revocations_except(|_| false).unwrap(), listed);
    assert_eq!(listed, std::slice::from_ref(&revocation));
    assert_eq!(ca.compromise(&PublicKey::from_bytes(leaf).unwrap()).unwrap(), Some(revocation));
}

#[test]
fn no_list_is_signed_and_no_blocked_key_certified_while_records_are_missing() {
    let (folder, ca) = saved_ca();
    let csr = Csr::new(&[HOST], &key("Ed25519")).unwrap();
    let leaf = sign(&ca, &csr);
    let (revocation, _) = ca.revoke(&leaf, Reason::KeyCompromise, year(2025)).unwrap();
    let words = format!("issued/{}.revoked is missing", revocation.serial);
    fs::remove_file(folder.path().join(format!("issued/{}.pem", revocation.serial))).unwrap();
    assert_says(ca.accept(&csr, &CsrPolicy::default()).unwrap_err(), "revoked as compromised");
    fs::remove_dir_all(folder.path().join("issued")).unwrap();
    assert_says(ca.crl(&[], HOUR).unwrap_err(), &words);
    assert_says(ca.accept(&csr, &CsrPolicy::default()).unwrap_err(), &words);
    assert_eq!(ca.crl(&[revocation], HOUR).unwrap().len(), 1);

    ca.revoke(&leaf, Reason::KeyCompromise, year(2025)).unwrap();
    assert_eq!(ca.crl(&[], HOUR).unwrap().len(), 1);
    for name in ["issued", "revoked.index"] {
        fs::remove_dir_all(folder.path().join(name)).unwrap();
    }
    assert_says(ca.crl(&[], HOUR).unwrap_err(), "its revocations are not known");
}

/// Both states are what `ca init --force` of version 0.1.0 left.
#[test]
fn records_that_were_set_aside_stop_a_list_only_if_they_are_this_cas() {
    let (folder, old) = saved_ca();
    let (revocation, _) = old.revoke(&issue(&old)[0], Reason::Superseded, year(2025)).unwrap();
    fs::rename(folder.path().join("issued"), folder.path().join("issued.old1")).unwrap();
    assert_says(old.crl(&[], HOUR).unwrap_err(), "issued.old1: not a usable CA");

    let new = ca("Ed25519").save(&folder, Overwrite::Yes).unwrap();
    fs::write(mark(&folder, &revocation), "").unwrap();
    assert_eq!(new.crl(&[], HOUR).unwrap().len(), 0);
}

#[test]
fn a_ca_that_was_replaced_leaves_the_folder_alone_and_one_saved_twice_keeps_its_records() {
    let (folder, old) = saved_ca();
    let leaf = &issue(&old)[0];
    old.revoke(leaf, Reason::Superseded, year(2025)).unwrap();
    assert_eq!(old.save(&folder, Overwrite::Yes).unwrap().crl(&[], HOUR).unwrap().len(), 1);
    let new = ca("Ed25519").save(&folder, Overwrite::Yes).unwrap();
    for refused in [
        old.crl(&[], HOUR).map(drop),
        old.issue(&Request::new(&[HOST], algorithm("X25519"))).map(drop),
        old.revoke(leaf, Reason::Superseded, year(2025)).map(drop),
    ] {
        assert_says(refused.unwrap_err(), "another CA has been put into the folder");
    }
    assert!(new.list().unwrap().is_empty());
}

#[test]
fn a_list_keeps_the_entries_of_the_one_before_and_outranks_it_whatever_the_clock_said() {
    let (folder, ca) = saved_ca();
    let issuer = CertificateSummary::from_der(ca.issuer().certificates().next().unwrap()).unwrap();
    let key = PrivateKey::load(folder.path().join("issuer.key")).unwrap();
    let entry = Revocation::new("05", year(2025), Reason::Superseded).unwrap();
    let earlier = ca.crl(std::slice::from_ref(&entry), HOUR).unwrap();
    // Its number ends the signed part, and is raised by 2^48 microseconds: nine years.
    let [mut body, identifier, _] = fields(earlier.der()).try_into().unwrap();
    let at = body.len() - 7;
    body[at] += 1;
    let read = |key| Crl::from_bytes(&signed(&body, &identifier, key)).unwrap();
    let (ahead, forged) = (read(&key), read(&PrivateKey::generate(key.algorithm()).unwrap()));
    assert_eq!(ahead[0].issuer(), issuer.subject);

    let next = ca.crl_after(&ahead, &[], HOUR).unwrap();
    assert!(next.number() > ahead[0].number() && next.this_update() <= SystemTime::now());
    assert_eq!(next.revocations().collect::<Vec<_>>(), [entry]);
    let next = ca.crl_after(&forged, &[], HOUR).unwrap();
    assert!(next.number() < ahead[0].number() && next.is_empty());
}

#[test]
fn a_revocation_that_a_fast_clock_dated_takes_effect_with_the_list() {
    let (_folder, ca) = saved_ca();
    ca.revoke(&issue(&ca)[0], Reason::Superseded, SystemTime::now() + 24 * HOUR).unwrap();
    let crl = ca.crl(&[], HOUR).unwrap();
    assert_eq!(crl.revocations().next().unwrap().time, crl.this_update());
}

#[test]
fn a_compromise_revokes_every_certificate_for_the_key_and_a_rerun_finishes_the_job() {
    let (folder, ca) = saved_ca();
    let csr = Csr::new(&[HOST], &key("Ed25519")).unwrap();
    let [named, superseded, valid] = [(); 3].map(|()| sign(&ca, &csr));
    let unrelated = issue(&ca);
    for leaf in [&named, &superseded] {
        ca.revoke(leaf, Reason::Superseded, year(2024)).unwrap();
    }
    // As a run that was killed once it had blocked the key.
    ca.revoke_alone(&named, Reason::KeyCompromise, year(2025)).unwrap();
    let revoke = || {
        let all = ca.revoke_key(&named, year(2025)).unwrap();
        assert_eq!(all.len(), 3);
        assert_eq!(all[0].0.chain.certificates().next().unwrap(), named);
        [&named, &superseded, &valid].map(|leaf| {
            let found = all.iter().find(|it| it.0.chain.certificates().next().unwrap() == *leaf);
            found.map(|(one, is_new)| (one.revocation.as_ref().unwrap().reason, *is_new)).unwrap()
        })
    };
    let kept = (Reason::Superseded, false);
    assert_eq!(revoke(), [kept, kept, (Reason::KeyCompromise, true)]);
    assert_eq!(revoke(), [kept, kept, (Reason::KeyCompromise, false)]);
    check(&ca, &Ca::open(&folder).unwrap().crl(&[], HOUR).unwrap(), &unrelated).unwrap();
}

#[test]
fn a_compromise_leaves_expired_certificates_off_the_list() {
    let (folder, ca) = saved_ca();
    let mut issuer = Draft::ca("", "Ed25519");
    issuer.key = PrivateKey::load(folder.path().join("issuer.key")).unwrap();
    let summary = CertificateSummary::from_der(ca.issuer().certificates().next().unwrap());
    issuer.name = summary.unwrap().subject.replace("CN=", "");
    let expired = Draft { years: [2020, 2021], ..Draft::leaf("Ed25519", DIGITAL_SIGNATURE) };
    ca.record(&expired.signed_by(&issuer)).unwrap();
    let valid = sign(&ca, &Csr::new(&[HOST], &expired.key).unwrap());
    assert_eq!(ca.revoke_key(&valid, year(2025)).unwrap().len(), 1);
    assert_eq!(ca.crl(&[], HOUR).unwrap().len(), 1);
}

#[test]
fn a_damaged_record_spares_no_certificate_of_a_compromised_key() {
    let (folder, ca) = saved_ca();
    let csr = Csr::new(&[HOST], &key("Ed25519")).unwrap();
    let [named, _] = [(); 2].map(|()| sign(&ca, &csr));
    fs::write(folder.path().join("issued/01.pem"), "").unwrap();
    assert_says(ca.revoke(&named, Reason::KeyCompromise, year(2025)).unwrap_err(), "01.pem");
    assert_eq!(ca.revocations().unwrap().len(), 2);
}

#[test]
fn a_certificate_that_arrives_during_or_after_the_compromise_of_its_key_is_revoked_too() {
    let (folder, in_memory) = (tempfile::tempdir().unwrap(), ca("Ed25519"));
    let ca = in_memory.save(&folder, Overwrite::No).unwrap();
    let csr = Csr::new(&[HOST], &key("Ed25519")).unwrap();
    let (named, accepted) = (sign(&ca, &csr), ca.accept(&csr, &CsrPolicy::default()).unwrap());
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..50).all(|_| ca.sign(&accepted, &Terms::default()).is_ok()));
        }
        ca.revoke(&named, Reason::KeyCompromise, year(2025)).unwrap();
    });
    ca.record(&sign(&in_memory, &csr)).unwrap();
    assert!(ca.list().unwrap().iter().all(|one| one.revocation.is_some()));
}

#[test]
fn signing_and_polling_search_the_index_alone() {
    let (folder, ca) = saved_ca();
    issue(&ca);
    // Only a search of all the records would come upon this one.
    fs::write(folder.path().join("issued/ab.revoked"), "").unwrap();
    ca.revocations().unwrap_err();
    assert_eq!(ca.revocations_except(|_| false).unwrap(), []);
    let csr = Csr::new(&[HOST], &key("Ed25519")).unwrap();
    ca.sign(&ca.accept(&csr, &CsrPolicy::default()).unwrap(), &Terms::default()).unwrap();
}
