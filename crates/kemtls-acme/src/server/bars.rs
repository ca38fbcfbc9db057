//! Gives the folder and the database each other's barred keys. A key may be barred long after its
//! certificate was revoked. No CRL depends on this, so a fault here holds none up.

use std::collections::HashSet;

use kemtls_pki::{Chain, Revocation};

use super::{
    State,
    certificates::leaf,
    revocations::{self, copy_to_database, copy_to_folder, folder_bars},
};
use crate::Error;

const BARRING: &str = "FROM acme_revocations WHERE key_hash > ''";

/// What need not be looked at again, by serial.
#[derive(Default)]
pub(super) struct Bars {
    in_both: HashSet<String>,
    reported: HashSet<String>,
    to_report: Vec<Revocation>,
}

impl Bars {
    /// One that cannot be copied does not hold up the others.
    pub(super) fn share(&mut self, state: &State) -> Result<(), Error> {
        let to_folder = self.fill_folder(state);
        to_folder.and(self.fill_database(state))
    }

    fn fill_folder(&mut self, state: &State) -> Result<(), Error> {
        let count = state.store.query(&format!("SELECT count(*) {BARRING}"), &[])?.pop();
        if count.unwrap_or_default().integer()? == self.in_both.len() as i64 {
            return Ok(());
        }
        let mut outcome = Ok(());
        for mut row in state.store.query(&format!("SELECT serial {BARRING}"), &[])? {
            let serial = row.text()?;
            if !self.in_both.contains(&serial) {
                let copied = bar_in_folder(state, &serial);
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

/// After a start the folder has nearly all of them, and looking is quicker than writing.
fn bar_in_folder(state: &State, serial: &str) -> Result<(), Error> {
    let is_barred = |chain: &Chain| folder_bars(state, leaf(chain));
    match state.ca.find(serial)? {
        Some(issued) if is_barred(&issued.chain)? => Ok(()),
        _ => copy_to_folder(state, serial),
    }
}
