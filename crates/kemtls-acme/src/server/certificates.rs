//! Issued certificates: fetching and revoking them (RFC 8555, sections 7.4.2 and 7.6), the CRL,
//! and renewal information (RFC 9773).

use std::{sync::PoisonError, time::Duration};

use hyper::body::Bytes;
use kemtls::ALGORITHMS;
use kemtls_pki::{CertificateSummary, Chain, PublicKey, Reason, Revocation};
use serde::Deserialize;
use serde_json::json;

use super::{
    State,
    authorizations::Authorization,
    problem::Problem,
    reply::Reply,
    request::{self, Call, Signed, Signer},
    store::{Transaction, damaged},
    upkeep,
};
use crate::{Error, names, text, time};

const CRL_LIFETIME: Duration = Duration::from_secs(7 * time::DAY as u64);
const RENEWAL_POLL: i64 = 6 * time::HOUR;

pub(super) struct Stored {
    pub(super) account: String,
    pub(super) summary: CertificateSummary,
    chain: Chain,
    /// Anyone can make a statement about another's public key.
    is_proved: bool,
}

impl Stored {
    pub(super) fn with_serial(
        tx: &mut Transaction<'_>,
        serial: &str,
    ) -> Result<Option<Self>, Error> {
        let sql = "SELECT account, chain, proved FROM acme_certificates WHERE serial = $1";
        let Some(mut row) = tx.one(sql, &[serial.into()])? else { return Ok(None) };
        let (account, chain) = (row.text()?, Chain::from_bytes(row.text()?.as_bytes())?);
        let summary = CertificateSummary::from_der(leaf(&chain))?;
        Ok(Some(Self { account, summary, chain, is_proved: row.integer()? == 1 }))
    }

    /// By the identifier of RFC 9773, section 4.1.
    pub(super) fn with_id(tx: &mut Transaction<'_>, id: &str) -> Result<Option<Self>, Problem> {
        let serial = id
            .split_once('.')
            .and_then(|(key, serial)| text::decode(key).and(text::decode(serial)));
        let serial = serial.ok_or_else(|| {
            Problem::malformed("a certificate is named by its authority key identifier and its serial, in base64url, with a dot between")
        })?;
        let stored = Self::with_serial(tx, &hex::encode(serial))?;
        Ok(stored.filter(|stored| names::certificate_id(&stored.summary).as_deref() == Some(id)))
    }

    pub(super) fn leaf(&self) -> &[u8] {
        leaf(&self.chain)
    }
}

pub(super) fn leaf(chain: &Chain) -> &[u8] {
    chain.certificates().next().unwrap_or_default()
}

pub(super) fn is_revoked(tx: &mut Transaction<'_>, serial: &str) -> Result<bool, Error> {
    Ok(tx.one("SELECT serial FROM acme_revocations WHERE serial = $1", &[serial.into()])?.is_some())
}

pub(super) fn is_compromised(tx: &mut Transaction<'_>, key: &[u8]) -> Result<bool, Error> {
    let sql = "SELECT serial FROM acme_revocations WHERE key_hash = $1 LIMIT 1";
    Ok(tx.one(sql, &[(&text::hash(key)).into()])?.is_some())
}

/// Says whether it is new. With `bars_key`, a compromised key is never taken again.
pub(super) fn store_revocation(
    tx: &mut Transaction<'_>,
    certificate: &[u8],
    revocation: &Revocation,
    bars_key: bool,
) -> Result<bool, Error> {
    let key_hash = match bars_key && revocation.reason == Reason::KeyCompromise {
        true => text::hash(PublicKey::from_certificate(certificate, &ALGORITHMS)?.key()),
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
    Ok(tx.one(sql, &row)?.is_some())
}

pub(super) fn revocations(state: &State) -> Result<Vec<Revocation>, Error> {
    let rows = state.store.query("SELECT serial, revoked, reason FROM acme_revocations", &[])?;
    let read = |mut row: super::store::Row| {
        let (serial, revoked) = (row.text()?, time::system_time(row.integer()?));
        let reason = reason(row.integer()?).ok_or_else(|| damaged("a revocation's reason"))?;
        Ok(Revocation::new(&serial, revoked, reason)?)
    };
    rows.into_iter().map(read).collect()
}

pub(super) fn download(call: &Call, signed: Signed, serial: &str) -> Result<Reply, Problem> {
    signed.expect_empty()?;
    let stored = call.state.store.transaction(|tx| Stored::with_serial(tx, serial))?;
    let stored = stored.ok_or_else(|| Problem::not_found("certificate"))?;
    signed.account.check_owns(&stored.account)?;
    Ok(Reply::new("application/pem-certificate-chain", stored.chain.to_pem()))
}

pub(super) fn revoke(call: &Call, body: &[u8]) -> Result<Reply, Problem> {
    #[derive(Deserialize)]
    struct Revoke {
        certificate: String,
        reason: Option<i64>,
    }
    let state = &call.state;
    let (signer, payload) = call.authenticate(body)?;
    let asked: Revoke = request::parse_large(&payload)?;
    let reason = reason(asked.reason.unwrap_or(0)).filter(|reason| reason.fits_a_leaf());
    let reason = reason.ok_or_else(|| {
        Problem::new("badRevocationReason", "the reason must be 0, 1, 3, 4, 5 or 9")
    })?;
    let der = request::binary("certificate", &asked.certificate)?;
    let serial = CertificateSummary::from_der(&der).map_err(Problem::malformed)?.serial;
    let unknown = || Problem::not_found("certificate among those that this CA issued by ACME");
    let revocation =
        Revocation::new(&serial, time::system_time(call.now), reason).map_err(|_| unknown())?;

    let is_new = state.store.transaction(|tx| {
        // A forgery with a true serial must not lend its key or its names to the checks below.
        let stored = Stored::with_serial(tx, &serial)?.filter(|stored| stored.leaf() == der).ok_or_else(unknown)?;
        let key = PublicKey::from_certificate(&der, &ALGORITHMS).map_err(Error::from)?;
        let (may_revoke, speaks_for_key) = match &signer {
            Signer::Key(signer) => (signer.raw() == key.key(), true),
            Signer::Account(account) if account.id == stored.account => (true, stored.is_proved),
            Signer::Account(account) => {
                let held = stored.summary.names.iter().map(|name| Authorization::is_held(tx, &account.id, name, call.now));
                (!held.collect::<Result<Vec<_>, _>>()?.contains(&false), false)
            }
        };
        if !may_revoke {
            return Err(Problem::unauthorized(
                "only its key, its account, or an account with authorizations for all its names may revoke a certificate",
            ));
        }
        Ok(store_revocation(tx, &der, &revocation, speaks_for_key)?)
    })?;
    // Should this fail, the upkeep makes up for it.
    let copied = upkeep::share_revocations(state);
    copied.unwrap_or_else(|error| {
        call.log(format_args!("warning: the CA's folder is behind: {error}"))
    });
    if !is_new {
        return Err(Problem::new("alreadyRevoked", "the certificate is revoked already"));
    }
    call.log(format_args!("revoked {serial} ({reason})"));
    Ok(Reply::empty())
}

pub(super) struct SignedCrl {
    der: Bytes,
    entries: usize,
    signed: i64,
}

/// Anyone may ask, so it is signed anew only after a revocation, or an hour.
pub(super) fn crl(call: &Call) -> Result<Reply, Problem> {
    let state = &call.state;
    let mut cached = state.crl.lock().unwrap_or_else(PoisonError::into_inner);
    let entries = upkeep::share_revocations(state).and_then(|()| revocations(state))?;
    let is_fresh =
        |crl: &SignedCrl| crl.entries == entries.len() && call.now < crl.signed + time::HOUR;
    let crl = match cached.take().filter(is_fresh) {
        Some(crl) => crl,
        None => {
            let der = Bytes::copy_from_slice(
                state.ca.crl(&entries, CRL_LIFETIME).map_err(Error::from)?.der(),
            );
            SignedCrl { der, entries: entries.len(), signed: call.now }
        }
    };
    Ok(Reply::new("application/pkix-crl", cached.insert(crl).der.clone()))
}

pub(super) fn renewal_info(call: &Call, id: &str) -> Result<Reply, Problem> {
    let (certificate, is_revoked) = call.state.store.transaction(|tx| {
        let stored = Stored::with_id(tx, id)?.ok_or_else(|| Problem::not_found("certificate"))?;
        let is_revoked = is_revoked(tx, &stored.summary.serial)?;
        Ok::<_, Problem>((stored.summary, is_revoked))
    })?;
    // `ca revoke` counts at once, not only after the next upkeep.
    let in_folder = call.state.ca.find(&certificate.serial).map_err(Error::from)?;
    let (start, end) =
        match is_revoked || in_folder.is_some_and(|issued| issued.revocation.is_some()) {
            // Far enough back for a client whose clock is behind.
            true => (call.now - 2 * time::HOUR, call.now - time::HOUR),
            false => time::renewal_window(
                time::seconds(certificate.not_before),
                time::seconds(certificate.not_after),
            ),
        };
    let window =
        json!({"suggestedWindow": {"start": time::format(start), "end": time::format(end)}});
    Ok(Reply::json(&window).header("retry-after", RENEWAL_POLL))
}

fn reason(code: i64) -> Option<Reason> {
    Reason::from_code(code.try_into().ok()?)
}
