//! Copies the database's certificates to this replica's folder.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Mutex,
    time::SystemTime,
};

use kemtls_util::sync;

use super::{
    State,
    certificates::{Stored, leaf},
    compromise,
    revocations::{self, key_hash},
};
use crate::{Error, time};

/// How far apart replicas' clocks, and a certificate's time and its commit, may be.
const SLACK: i64 = 5 * 60;

#[derive(Default)]
pub(super) struct Copies(Mutex<Progress>);

#[derive(Default)]
struct Progress {
    copied_until: i64,
    /// The serials of the last round, which the next would otherwise look for again.
    seen: HashSet<String>,
    to_copy: BTreeSet<String>,
}

/// Copies the certificates that were issued since the last call. The first call looks at all.
pub(super) fn catch_up(state: &State) -> Result<(), Error> {
    let progress = &mut *sync::lock(&state.copies.0);
    let (now, sql) = (time::now(), "SELECT serial FROM acme_certificates WHERE issued >= $1");
    let rows = state.store.query(sql, &[(progress.copied_until - SLACK).into()])?;
    let serials = rows.into_iter().map(|mut row| row.text()).collect::<Result<HashSet<_>, _>>()?;
    progress.to_copy.extend(serials.difference(&progress.seen).cloned());
    (progress.seen, progress.copied_until) = (serials, now);
    if progress.to_copy.is_empty() {
        return Ok(());
    }
    let blocked = revocations::blocked_keys(state)?;
    // One that cannot be copied does not hold up the others, and alone is tried again.
    let mut failure = None;
    progress.to_copy.retain(|serial| {
        copy(state, serial, &blocked).map_err(|error| _ = failure.get_or_insert(error)).is_err()
    });
    failure.map_or(Ok(()), Err)
}

fn copy(state: &State, serial: &str, blocked: &HashSet<String>) -> Result<(), Error> {
    let Some(issued) = state.ca.find(serial)? else {
        if let Some(stored) = state.store.transaction(|tx| Stored::with_serial(tx, serial))?
            && state.ca.record(stored.leaf())?.revocation.is_some()
        {
            compromise::log(state, &stored.summary);
        }
        return Ok(());
    };
    // A replica that was stopped may not have finished the search for this key's certificates.
    if !blocked.is_empty()
        && issued.revocation.is_none()
        && issued.summary.not_after >= SystemTime::now()
        && let Ok(key) = key_hash(leaf(&issued.chain))
        && blocked.contains(&key)
    {
        state.searches.add(key, leaf(&issued.chain));
    }
    Ok(())
}
