//! Gives the folder and the database each other's blocked keys. A key may be blocked long after its
//! certificate was revoked. No CRL depends on this, so a fault here holds none up.

use std::collections::HashSet;

use kemtls_pki::{Chain, Revocation};

use super::{
    State,
    certificates::leaf,
    revocations::{self, copy_to_database, copy_to_folder, is_blocked_in_folder},
};
use crate::Error;

const BLOCKING: &str = "FROM acme_revocations WHERE key_hash > ''";

/// How far the blocked keys are copied. Each is known by the serial of a revoked certificate.
#[derive(Default)]
pub(super) struct BlockedKeys {
    in_both: HashSet<String>,
    reported: HashSet<String>,
    to_report: Vec<Revocation>,
}

impl BlockedKeys {
    /// Copies in both directions. A key that cannot be copied does not hold up the others.
    pub(super) fn share(&mut self, state: &State) -> Result<(), Error> {
        let to_folder = self.fill_folder(state);
        to_folder.and(self.fill_database(state))
    }

    fn fill_folder(&mut self, state: &State) -> Result<(), Error> {
        let count = state.store.query(&format!("SELECT count(*) {BLOCKING}"), &[])?.pop();
        if count.unwrap_or_default().integer()? == self.in_both.len() as i64 {
            return Ok(());
        }
        let mut outcome = Ok(());
        for mut row in state.store.query(&format!("SELECT serial {BLOCKING}"), &[])? {
            let serial = row.text()?;
            if !self.in_both.contains(&serial) {
                let copied = block_in_folder(state, &serial);
                outcome = outcome.and(copied.map(|()| _ = self.in_both.insert(serial)));
            }
        }
        outcome
    }

    fn fill_database(&mut self, state: &State) -> Result<(), Error> {
        self.to_report.extend(revocations::take_reports(state));
        // The revocation that stands goes first, or a late report would take its place.
        let late = state.ca.late_compromises_except(|serial| {
            self.reported.contains(serial) || !revocations::is_shared(state, serial)
        });
        let mut outcome = late.map_err(Error::from).map(|late| {
            self.reported.extend(late.iter().map(|report| report.serial.clone()));
            self.to_report.extend(late);
        });
        for report in std::mem::take(&mut self.to_report) {
            if !self.in_both.contains(&report.serial)
                && let Err(error) = copy_to_database(state, &report)
            {
                outcome = outcome.and(Err(error));
                self.to_report.push(report);
            }
        }
        outcome
    }
}

/// Blocks a certificate's key in the folder. It looks first, since after a start the folder has
/// nearly all blocked keys already.
fn block_in_folder(state: &State, serial: &str) -> Result<(), Error> {
    let is_blocked = |chain: &Chain| is_blocked_in_folder(state, leaf(chain));
    match state.ca.find(serial)? {
        Some(issued) if is_blocked(&issued.chain)? => Ok(()),
        _ => copy_to_folder(state, serial),
    }
}
