//! Each change to a CA's own files, killed after every one of its steps.

#![cfg(unix)]

use std::{fs, path::Path, time::SystemTime};

use kemtls_ca::*;
use kemtls_pki::*;
use kemtls_util::file::kill;

use crate::{
    external::Company,
    kit::{assert_says, saved_ca},
    rotation::{check, is_in_trust_file, issue, root_key, rotate},
};

/// `attempt` kills its job after so many changes, and says whether that had taken effect. The
/// result is `None` once the job runs to its end.
fn at_every_point(attempt: impl FnMut(u32) -> Option<bool>) {
    let mut outcomes: Vec<_> = (0..).map_while(attempt).collect();
    outcomes.dedup();
    assert_eq!(outcomes, [false, true]);
}

fn format(folder: impl AsRef<Path>) -> String {
    fs::read_to_string(folder.as_ref().join("format")).unwrap()
}

/// No link is left, and no key under a hidden name.
fn assert_tidy(folder: impl AsRef<Path>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let is_hidden = path.file_name().unwrap().to_str().unwrap().starts_with('.');
        assert!(!path.is_symlink(), "{path:?}");
        assert!(!is_hidden || !fs::read_to_string(&path).unwrap().contains("KEY"), "{path:?}");
    }
}

#[test]
fn a_rotation_leaves_the_old_issuer_in_the_old_format_or_the_new_one_in_the_new() {
    at_every_point(|changes| {
        let (folder, old) = saved_ca();
        let (kept, lost) = (issue(&old), issue(&old));
        old.revoke(lost.leaf(), Reason::Superseded, SystemTime::now()).unwrap();
        kill::after(changes, || drop(rotate(&folder))).then_some(())?;
        let found = Ca::open(&folder).unwrap();
        let is_new = found.issuer() != old.issuer();
        assert_eq!(format(&folder), if is_new { "3\n" } else { "2\n" });
        assert_eq!(found.issuers().unwrap().len(), 1 + usize::from(is_new));
        assert!(is_in_trust_file(&folder, found.issuer()));
        let new = issue(&found);
        check(&found, &new).unwrap();

        let next = rotate(&folder);
        check(&next, &kept).and(check(&next, &new)).unwrap();
        assert_says(check(&next, &lost).unwrap_err(), "was revoked");
        assert_tidy(&folder);
        Some(is_new)
    });
}

#[test]
fn an_issuer_is_revoked_in_all_files_or_in_none_and_a_rerun_finishes_the_job() {
    at_every_point(|changes| {
        let (folder, old) = saved_ca();
        let leaf = issue(&old);
        let revoke =
            |ca: Ca| ca.revoke_issuer(old.issuer().leaf(), Reason::Superseded, &root_key(&folder));
        let ca = rotate(&folder);
        kill::after(changes, || _ = revoke(ca).unwrap()).then_some(())?;
        let is_revoked = !is_in_trust_file(&folder, old.issuer());
        let found = Ca::open(&folder).unwrap();
        assert_eq!(check(&found, &leaf).is_err(), is_revoked);
        assert_eq!(revoke(found.clone()).unwrap().1, !is_revoked);
        assert_says(check(&found, &leaf).unwrap_err(), "was revoked");
        assert_tidy(&folder);
        Some(is_revoked)
    });
}

#[test]
fn a_request_is_there_with_its_key_or_not_at_all() {
    for is_next in [false, true] {
        at_every_point(|changes| {
            let company = Company::new(0);
            if is_next {
                company.first_ca(|_| ()).unwrap();
            }
            let request = || {
                if is_next {
                    company.request_next(Overwrite::No)
                } else {
                    company.request(Overwrite::No)
                }
            };
            kill::after(changes, || drop(request().unwrap())).then_some(())?;
            let was_made = request().is_err();
            company.answer(|_| ());
            let ca = company.import().unwrap();
            assert_eq!(ca.issuers().unwrap().len(), 1 + usize::from(is_next));
            assert_tidy(company.path("ca"));
            Some(was_made)
        });
    }
}

#[test]
fn an_import_can_be_run_again_and_loses_no_key() {
    for is_next in [false, true] {
        at_every_point(|changes| {
            let company = Company::new(1);
            let old = is_next.then(|| issue(&company.first_ca(|_| ()).unwrap()));
            if is_next {
                company.request_next(Overwrite::No)
            } else {
                company.request(Overwrite::No)
            }
            .unwrap();
            company.answer(|_| ());
            kill::after(changes, || drop(company.import().unwrap())).then_some(())?;
            let found = Ca::open(company.path("ca"));
            assert!(found.is_ok() || !is_next);
            let ca = company.import().unwrap();
            old.iter().chain([&issue(&ca)]).for_each(|leaf| _ = check(&ca, leaf).unwrap());
            assert_eq!(ca.issuers().unwrap().len(), 1 + usize::from(is_next));
            assert_tidy(company.path("ca"));
            Some(found.is_ok_and(|found| found.issuer() == ca.issuer()))
        });
    }
}
