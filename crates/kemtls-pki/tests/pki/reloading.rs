//! New CRLs in the place of old ones. The leaf has the serial 1, and it is 2030.

use kemtls_pki::{Crl, Purpose, TrustStore, VerifyError::*};

use crate::{kit::*, lists::*};

const FUTURE: [u16; 2] = [2032, 2039];

/// A store that is reloaded with one file after another.
struct Line {
    path: Path,
    store: Option<TrustStore>,
}

impl Line {
    fn new() -> Self {
        Self { path: path(), store: None }
    }

    fn reload_in(&mut self, now: u64, file: &[Vec<u8>]) -> Result<(), Crl> {
        let store = with(&self.path, file).replacing(self.store.as_ref(), year(now))?;
        self.store = Some(store);
        Ok(())
    }

    fn reload(&mut self, serials: &[i32], years: [u16; 2]) -> Result<(), Crl> {
        self.reload_in(2030, &[List::of(serials).during(years).der(&self.path.issuer)])
    }

    fn is_revoked_in(&self, now: u64) -> bool {
        let (store, chain) = (self.store.as_ref().unwrap(), self.path.chain());
        match store.verify(&slices(&chain), Purpose::Any, year(now)) {
            Err(Revoked { .. }) => true,
            other => other.map(|_| false).unwrap(),
        }
    }

    fn is_revoked(&self) -> bool {
        self.is_revoked_in(2030)
    }
}

#[test]
fn a_later_list_may_drop_an_entry_and_an_older_one_is_refused_before_any_peer_has_come() {
    let mut line = Line::new();
    line.reload(&[1], [2028, 2035]).unwrap();
    line.reload(&[], [2027, 2035]).unwrap_err();
    assert!(line.is_revoked());
    line.reload(&[], [2029, 2035]).unwrap();
    assert!(!line.is_revoked());
}

#[test]
fn a_list_from_the_future_shuts_nobody_out_and_holds_back_no_right_one() {
    let mut line = Line::new();
    line.reload(&[], [2028, 2035]).unwrap();
    for _ in 0..2 {
        line.reload(&[], FUTURE).unwrap();
        assert!(!line.is_revoked());
    }
    line.reload(&[], [2027, 2035]).unwrap_err();
    line.reload(&[1], [2029, 2035]).unwrap();
    assert!(line.is_revoked());
}

#[test]
fn no_revocation_is_lost_between_a_list_from_the_future_and_a_right_one() {
    for [right, future] in [[&[1][..], &[2]], [&[2], &[1]]] {
        let mut line = Line::new();
        line.reload(right, [2028, 2035]).unwrap();
        line.reload(future, FUTURE).unwrap();
        assert!(line.is_revoked());
        line.reload(right, [2029, 2035]).unwrap();
        assert!(line.is_revoked());
    }
}

#[test]
fn a_wrong_date_stays_suspect_after_the_clock_has_passed_it() {
    let mut line = Line::new();
    let list = |serials, years| [List::of(serials).during(years).der(&line.path.issuer)];
    let [misdated, right, revoking] =
        [list(&[], FUTURE), list(&[], [2030, 2039]), list(&[1], [2031, 2039])];
    line.reload_in(2030, &misdated).unwrap();
    line.reload_in(2033, &right).unwrap();
    line.reload_in(2033, &revoking).unwrap();
    line.reload_in(2033, &misdated).unwrap();
    assert!(line.is_revoked_in(2033));
}

#[test]
fn a_list_from_a_clock_that_is_behind_is_taken_for_its_new_revocation() {
    for [first, second] in [[1, 2], [2, 1]] {
        let mut line = Line::new();
        line.reload(&[first], [2029, 2035]).unwrap();
        for _ in 0..2 {
            line.reload(&[second], [2027, 2035]).unwrap();
            assert!(line.is_revoked());
        }
    }
}

#[test]
fn an_issuer_stays_revoked_when_its_roots_list_drops_out_of_the_file() {
    for (serial, is_revoked) in [(1, true), (2, false)] {
        let mut line = Line::new();
        let of_issuer = List::of(&[]).during([2029, 2039]).der(&line.path.issuer);
        let of_root = List::of(&[serial]).der(&line.path.root);
        line.reload_in(2030, &[of_issuer.clone(), of_root]).unwrap();
        line.reload_in(2030, &[of_issuer]).unwrap();
        // By then the root's list is stale, which must refuse nobody else.
        assert_eq!(line.is_revoked_in(2033), is_revoked);
    }
}

#[test]
fn a_forged_list_can_be_put_right_once_it_is_found_out() {
    let mut line = Line::new();
    let forged = List::of(&[2]).der(&Draft::ca("issuer", "Ed25519"));
    line.reload_in(2030, &[forged]).unwrap();
    refused!(verify(line.store.as_ref().unwrap(), &line.path.chain()), BadCrl { .. });
    line.reload(&[], [2027, 2035]).unwrap();
    assert!(!line.is_revoked());
}

#[test]
fn a_later_list_from_another_key_of_the_same_name_drops_no_entry() {
    let mut line = Line::new();
    let twin = Draft::ca(&line.path.issuer.name, "Ed25519");
    let of_key = |list: List, id: u8| list.with("2.5.29.35", false, &[0x30, 3, 0x80, 1, id]);
    let own = of_key(List::of(&[1]).during([2028, 2035]), 1).der(&line.path.issuer);
    line.reload_in(2030, &[own]).unwrap();
    line.reload_in(2030, &[of_key(List::of(&[]), 2).der(&twin)]).unwrap();
    assert!(line.is_revoked());
}
