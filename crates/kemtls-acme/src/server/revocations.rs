//! Revocations, which the database and every copy of the folder all come to hold.

use std::{
    collections::HashSet,
    sync::{Mutex, MutexGuard},
    time::{Duration, SystemTime},
};

use hyper::body::Bytes;
use kemtls::ALGORITHMS;
use kemtls_pki::{Chain, Crl, PublicKey, Reason, Revocation};
use kemtls_util::sync;

use super::{
    State,
    certificates::leaf,
    problem::Problem,
    reply::Reply,
    request::Call,
    rotation,
    store::{Row, Transaction, damaged},
};
use crate::{Error, text, time};

const CRL_LIFETIME: Duration = Duration::from_secs(7 * time::DAY as u64);

#[derive(Default)]
pub(super) struct Revocations {
    shared: Mutex<Shared>,
    crl: Mutex<Option<SignedCrl>>,
}

/// The revocations that both the folder and the database are known to hold. None is ever taken
/// back, so these need not be looked at again.
#[derive(Default)]
struct Shared {
    serials: HashSet<String>,
    /// How many the database had when the folder last had them all.
    rows: i64,
    /// The folder's compromises, where the database had a revocation that may not block the key.
    reports: Vec<Revocation>,
}

struct SignedCrl {
    der: Bytes,
    entries: usize,
    /// The CA's issuers, each with whether it is revoked.
    issuers: Vec<(Chain, bool)>,
    signed: i64,
}

pub(super) fn reason(code: i64) -> Option<Reason> {
    Reason::from_code(code.try_into().ok()?)
}

pub(super) fn is_revoked(tx: &mut Transaction<'_>, serial: &str) -> Result<bool, Error> {
    Ok(tx.one("SELECT serial FROM acme_revocations WHERE serial = $1", &[serial.into()])?.is_some())
}

/// Whether the database blocks this key. The CA itself checks only its folder, which may be some
/// seconds behind another replica.
pub(super) fn is_compromised(tx: &mut Transaction<'_>, key: &[u8]) -> Result<bool, Error> {
    let sql = "SELECT serial FROM acme_revocations WHERE key_hash = $1 LIMIT 1";
    Ok(tx.one(sql, &[(&text::hash(key)).into()])?.is_some())
}

/// What the database knows a certificate's key by.
pub(super) fn key_hash(certificate: &[u8]) -> Result<String, Error> {
    Ok(text::hash(PublicKey::from_certificate(certificate, &ALGORITHMS)?.key()))
}

pub(super) fn blocked_keys(state: &State) -> Result<HashSet<String>, Error> {
    let rows =
        state.store.query("SELECT key_hash FROM acme_revocations WHERE key_hash > ''", &[])?;
    rows.into_iter().map(|mut row| row.text()).collect()
}

/// Says whether it is new. With `blocks_key`, a compromised key is never taken again, even if the
/// certificate was revoked before: its thief may have done that.
pub(super) fn store(
    tx: &mut Transaction<'_>,
    certificate: &[u8],
    revocation: &Revocation,
    blocks_key: bool,
) -> Result<bool, Error> {
    let key_hash = match blocks_key && revocation.reason == Reason::KeyCompromise {
        true => key_hash(certificate)?,
        false => String::new(),
    };
    let (revoked, reason) = (time::seconds(revocation.time), i64::from(revocation.reason.code()));
    let pem = Chain::from_der(&[certificate]).to_pem();
    let row = [
        (&revocation.serial).into(),
        revoked.into(),
        reason.into(),
        (&key_hash).into(),
        (&pem).into(),
    ];
    let sql = "INSERT INTO acme_revocations VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING RETURNING serial";
    let is_new = tx.one(sql, &row)?.is_some();
    if !key_hash.is_empty() {
        let sql = "UPDATE acme_revocations SET key_hash = $2 WHERE serial = $1";
        tx.query(sql, &[&revocation.serial, &key_hash].map(Into::into))?;
        let sql =
            "UPDATE acme_accounts SET status = 'revoked' WHERE key_hash = $1 AND status = 'valid'";
        tx.query(sql, &[(&key_hash).into()])?;
    }
    Ok(is_new)
}

pub(super) fn copy_to_folder(state: &State, serial: &str) -> Result<(), Error> {
    let sql =
        "SELECT revoked, reason, key_hash, certificate FROM acme_revocations WHERE serial = $1";
    for mut row in state.store.query(sql, &[serial.into()])? {
        let revoked = time::system_time(row.integer()?);
        let reason = reason(row.integer()?).ok_or_else(|| damaged("a revocation's reason"))?;
        let (key_hash, chain) = (row.text()?, Chain::from_bytes(row.text()?.as_bytes())?);
        let leaf = leaf(&chain);
        if key_hash.is_empty() {
            state.ca.revoke_unproven(leaf, reason, revoked)?;
            continue;
        }
        // The search comes later, so that no CRL waits for it.
        let is_news = !is_blocked_in_folder(state, leaf)?;
        state.ca.revoke_alone(leaf, reason, revoked)?;
        if reason != Reason::KeyCompromise {
            state.ca.revoke_alone(leaf, Reason::KeyCompromise, SystemTime::now())?;
        }
        if is_news {
            state.searches.add(key_hash, leaf);
        }
    }
    Ok(())
}

/// Whether the folder blocks a certificate's key. A key of an algorithm that this program lacks
/// counts as not blocked, since no order can have it.
pub(super) fn is_blocked_in_folder(state: &State, leaf: &[u8]) -> Result<bool, Error> {
    let Ok(key) = PublicKey::from_certificate(leaf, &ALGORITHMS) else { return Ok(false) };
    Ok(state.ca.compromise(&key)?.is_some())
}

pub(super) fn copy_to_database(state: &State, revocation: &Revocation) -> Result<(), Error> {
    let Some(issued) = state.ca.find(&revocation.serial)? else { return Ok(()) };
    let leaf = leaf(&issued.chain);
    let blocks_key =
        revocation.reason == Reason::KeyCompromise && is_blocked_in_folder(state, leaf)?;
    state.store.transaction(|tx| store(tx, leaf, revocation, blocks_key)).map(drop)
}

/// Gives the folder and the database each other's revocations, and says how many there are.
pub(super) fn share(state: &State) -> Result<usize, Error> {
    let shared = &mut *shared(state);
    let new_in_folder = state.ca.revocations_except(|serial| shared.serials.contains(serial))?;
    let count = state.store.query("SELECT count(*) FROM acme_revocations", &[])?.pop();
    let rows = count.unwrap_or_default().integer()?;
    let mut new_in_database = HashSet::new();
    if rows != shared.rows {
        for mut row in state.store.query("SELECT serial FROM acme_revocations", &[])? {
            new_in_database.extend(Some(row.text()?).filter(|one| !shared.serials.contains(one)));
        }
    }

    // One that cannot be copied does not hold up the others.
    let mut failure = None;
    let mut note = |serial, copied| match copied {
        Ok(()) => _ = shared.serials.insert(serial),
        Err(error) => _ = failure.get_or_insert(error),
    };
    for revocation in new_in_folder {
        let is_there = new_in_database.remove(&revocation.serial);
        let copied = if is_there { Ok(()) } else { copy_to_database(state, &revocation) };
        if is_there && revocation.reason == Reason::KeyCompromise {
            shared.reports.push(revocation.clone());
        }
        note(revocation.serial, copied);
    }
    for serial in new_in_database {
        let copied = copy_to_folder(state, &serial);
        note(serial, copied);
    }
    failure.map_or(Ok(()), Err)?;
    shared.rows = rows;
    Ok(shared.serials.len())
}

pub(super) fn is_shared(state: &State, serial: &str) -> bool {
    shared(state).serials.contains(serial)
}

pub(super) fn take_reports(state: &State) -> Vec<Revocation> {
    std::mem::take(&mut shared(state).reports)
}

fn shared(state: &State) -> MutexGuard<'_, Shared> {
    sync::lock(&state.revocations.shared)
}

fn in_database(state: &State) -> Result<Vec<Revocation>, Error> {
    let rows = state.store.query("SELECT serial, revoked, reason FROM acme_revocations", &[])?;
    let read = |mut row: Row| {
        let (serial, revoked) = (row.text()?, time::system_time(row.integer()?));
        let reason = reason(row.integer()?).ok_or_else(|| damaged("a revocation's reason"))?;
        Ok(Revocation::new(&serial, revoked, reason)?)
    };
    rows.into_iter().map(read).collect()
}

/// Serves the CRLs one after the other, the current issuer's first. Anyone may ask, so they are
/// signed anew only after a revocation, a rotation, or an hour.
pub(super) fn crl(call: &Call) -> Result<Reply, Problem> {
    let state = &call.state;
    let mut cached = sync::lock(&state.revocations.crl);
    rotation::follow(state)?;
    let entries = share(state)?;
    let issuers = state.ca.issuers().map_err(Error::from)?.into_iter();
    let issuers: Vec<_> = issuers.map(|one| (one.chain, one.revocation.is_some())).collect();
    let is_fresh = |crl: &SignedCrl| {
        crl.entries == entries && crl.issuers == issuers && call.now < crl.signed + time::HOUR
    };
    let crl = match cached.take().filter(is_fresh) {
        Some(crl) => crl,
        None => {
            // The folder may have lost what was shared, as when an older copy is put back.
            let lists =
                state.ca.crls(&[], &in_database(state)?, CRL_LIFETIME, state.settings.storage.load);
            let der = lists.map_err(Error::from)?.iter().flat_map(Crl::der).copied().collect();
            SignedCrl { der, entries, issuers, signed: call.now }
        }
    };
    Ok(Reply::new("application/pkix-crl", cached.insert(crl).der.clone()))
}
