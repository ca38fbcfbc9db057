//! The CA's records: listing, revoking, and the CRL that follows from them.

use std::{
    fs, thread,
    time::{Duration, SystemTime},
};

use kemtls_pki::*;

use crate::kit::*;

const HOUR: Duration = Duration::from_secs(60 * 60);

fn issue(ca: &Ca) -> Vec<Vec<u8>> {
    let identity = ca.issue(&Request::new(&[HOST], algorithm("X25519"))).unwrap();
    identity.chain().certificates().map(Vec::from).collect()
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
fn a_compromised_key_is_barred_on_its_holders_word_with_or_without_the_index() {
    for has_index in [true, false] {
        let (folder, ca) = saved_ca();
        if !has_index {
            fs::remove_dir(folder.path().join("revoked.index")).unwrap();
            fs::write(folder.path().join("format"), "1\n").unwrap();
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
fn a_key_is_barred_although_its_certificate_was_revoked_before() {
    for reason in [Reason::Superseded, Reason::KeyCompromise] {
        let (folder, ca) = saved_ca();
        let leaf = &issue(&ca)[0];
        let key = PublicKey::from_bytes(leaf).unwrap();
        let barred_since = || ca.compromise(&key).unwrap().map(|report| report.time);
        let (first, _) = ca.revoke_unproven(leaf, reason, year(2023)).unwrap();
        ca.revoke_unproven(leaf, Reason::KeyCompromise, year(2024)).unwrap();
        assert_eq!(barred_since(), None);
        for later in [2025, 2026] {
            assert!(!ca.revoke(leaf, Reason::KeyCompromise, year(later)).unwrap().1);
            assert_eq!(barred_since(), Some(year(2025)));
        }
        let late = || ca.late_compromises_except(|_| false).unwrap().pop().map(|it| it.time);
        assert_eq!(late(), Some(year(2025)));
        assert_eq!(ca.late_compromises_except(|serial| serial == first.serial).unwrap(), []);
        fs::remove_dir_all(folder.path().join("revoked.index")).unwrap();
        assert_eq!([barred_since(), late()], [Some(year(2025)); 2]);
        assert_eq!(ca.revocations().unwrap(), [first]);
    }
}

#[test]
fn a_run_that_was_killed_between_its_marks_and_its_record_has_revoked_nothing() {
    let (folder, ca) = saved_ca();
    let leaf = &issue(&ca)[0];
    let key = PublicKey::from_bytes(leaf).unwrap();
    let (revocation, _) = ca.revoke(leaf, Reason::KeyCompromise, year(2025)).unwrap();
    fs::remove_file(folder.path().join(format!("issued/{}.revoked", revocation.serial))).unwrap();
    assert_eq!((ca.revocations().unwrap(), ca.compromise(&key).unwrap()), (vec![], None));
    assert!(ca.revoke(leaf, Reason::KeyCompromise, year(2025)).unwrap().1);
    assert_eq!(ca.compromise(&key).unwrap(), Some(revocation));
}

#[test]
fn a_crl_does_not_rely_on_the_index() {
    let (folder, ca) = saved_ca();
    let (revocation, _) = ca.revoke(&issue(&ca)[0], Reason::Superseded, year(2025)).unwrap();
    // As after `issued` alone was restored from a backup.
    let mark = folder.path().join(format!("revoked.index/{}.revoked", revocation.serial));
    fs::remove_file(mark).unwrap();
    assert_eq!(ca.crl(&[], HOUR).unwrap().revocations().collect::<Vec<_>>(), [revocation]);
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
