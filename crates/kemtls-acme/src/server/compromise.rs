//! Revoking every certificate of a compromised key.
//!
//! Each replica searches its own folder once the key is blocked there, and a folder revokes what
//! comes to it later. So a certificate that was being issued elsewhere meanwhile is not missed.

use std::{
    collections::{HashMap, HashSet},
    sync::{Mutex, MutexGuard},
    time::SystemTime,
};

use kemtls_pki::{CertificateSummary, Chain, Reason, Revocation};
use kemtls_util::sync;

use super::{
    State,
    certificates::{Stored, leaf},
    copies,
    revocations::{self, key_hash},
};
use crate::{Error, Revoked};

/// The searches for the certificates of compromised keys. A search reads every certificate in the
/// folder, so it is made once for a key.
#[derive(Default)]
pub(super) struct Searches(Mutex<Progress>);

/// The searches that are due and done, by the hashes of their keys.
#[derive(Default)]
struct Progress {
    /// A certificate for each key.
    due: HashMap<String, Vec<u8>>,
    done: HashSet<String>,
}

impl Searches {
    /// Schedules the search for a key that is about to be blocked in the folder.
    pub(super) fn add(&self, key_hash: String, certificate: &[u8]) {
        self.lock().due.insert(key_hash, certificate.into());
    }

    fn lock(&self) -> MutexGuard<'_, Progress> {
        sync::lock(&self.0)
    }
}

/// Runs the searches that are due. One that fails does not hold up the others, and stays due.
pub(super) fn run_due_searches(state: &State) -> Result<(), Error> {
    let due = state.searches.lock().due.clone();
    due.iter().map(|(key, certificate)| search(state, key, certificate)).fold(Ok(()), Result::and)
}

/// For a key that the database blocks already. Gives its unexpired certificates that are revoked as
/// compromised, whichever account or replica they came from.
pub(super) fn revoke_all(state: &State, certificate: &[u8]) -> Result<Vec<Revoked>, Error> {
    // What other replicas issued in the last seconds is not in the folder yet.
    if let Err(error) = copies::catch_up(state) {
        state.log(format_args!("warning: cannot copy certificates to the folder: {error}"));
    }
    let key = key_hash(certificate)?;
    if !state.searches.lock().done.contains(&key) {
        search(state, &key, certificate)?;
    }
    let sql = "SELECT certificate FROM acme_revocations WHERE key_hash = $1 ORDER BY serial";
    let mut revoked = Vec::new();
    for mut row in state.store.query(sql, &[(&key).into()])? {
        let chain = Chain::from_bytes(row.text()?.as_bytes())?;
        let summary = CertificateSummary::from_der(leaf(&chain))?;
        revoked.extend((summary.not_after >= SystemTime::now()).then(|| summary.into()));
    }
    Ok(revoked)
}

/// The certificates that one account got for the key of `certificate`.
pub(super) fn of_account(
    state: &State,
    account: &str,
    certificate: &[u8],
) -> Result<Vec<Stored>, Error> {
    let (key, mut found) = (key_hash(certificate)?, Vec::new());
    let sql = "SELECT serial FROM acme_certificates WHERE account = $1 ORDER BY issued";
    for mut row in state.store.query(sql, &[account.into()])? {
        let serial = row.text()?;
        let stored = state.store.transaction(|tx| Stored::with_serial(tx, &serial))?;
        found.extend(stored.filter(|one| key_hash(one.leaf()).is_ok_and(|other| other == key)));
    }
    Ok(found)
}

/// Revokes an account's own certificates and blocks nothing. This is for an account that has never
/// shown that it holds the key, which may be another's.
pub(super) fn revoke_own(state: &State, own: Vec<Stored>) -> Result<Vec<Revoked>, Error> {
    let (now, mut revoked) = (SystemTime::now(), Vec::new());
    for stored in own.into_iter().filter(|stored| stored.summary.not_after >= now) {
        let revocation = Revocation::new(&stored.summary.serial, now, Reason::KeyCompromise)?;
        if state
            .store
            .transaction(|tx| revocations::store(tx, stored.leaf(), &revocation, false))?
        {
            log(state, &stored.summary);
        }
        revocations::copy_to_folder(state, &revocation.serial)?;
        revoked.push(stored.summary.into());
    }
    Ok(revoked)
}

pub(super) fn log(state: &State, certificate: &CertificateSummary) {
    let (serial, names) = (&certificate.serial, certificate.names.join(", "));
    state.log(format_args!("revoked {serial} for {names}, since its key is compromised"));
}

fn search(state: &State, key: &str, certificate: &[u8]) -> Result<(), Error> {
    for (issued, is_new) in state.ca.revoke_key(certificate, SystemTime::now())? {
        if is_new {
            log(state, &issued.summary);
        }
        if let Some(revocation) = &issued.revocation {
            state
                .store
                .transaction(|tx| revocations::store(tx, leaf(&issued.chain), revocation, true))?;
        }
    }
    let mut progress = state.searches.lock();
    progress.due.remove(key);
    progress.done.insert(key.into());
    Ok(())
}
