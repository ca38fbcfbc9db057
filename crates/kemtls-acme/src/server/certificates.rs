//! Issued certificates: fetching and revoking them (RFC 8555, sections 7.4.2 and 7.6), and
//! renewal information (RFC 9773).

use kemtls::ALGORITHMS;
use kemtls_pki::{CertificateSummary, Chain, PublicKey, Reason, Revocation};
use serde::Deserialize;
use serde_json::json;

use super::{
    authorizations::Authorization,
    problem::Problem,
    reply::Reply,
    request::{self, Call, Signed, Signer},
    revocations::{self, is_revoked, reason},
    store::Transaction,
};
use crate::{Error, names, text, time};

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

    let (is_new, speaks_for_key) = state.store.transaction(|tx| {
        // A forgery with a true serial must not lend its key or its names to the checks below.
        let stored = Stored::with_serial(tx, &serial)?.filter(|stored| stored.leaf() == der).ok_or_else(unknown)?;
        let key = PublicKey::from_certificate(&der, &ALGORITHMS).map_err(Error::from)?;
        let (may_revoke, speaks_for_key) = match &signer {
            Signer::Key(signer) => (signer.raw() == key.key(), true),
            Signer::Account(account, _) if account.id == stored.account => (true, stored.is_proved),
            Signer::Account(account, _) => {
                let held = stored.summary.names.iter().map(|name| Authorization::is_held(tx, &account.id, name, call.now));
                (!held.collect::<Result<Vec<_>, _>>()?.contains(&false), false)
            }
        };
        if !may_revoke {
            return Err(Problem::unauthorized(
                "only its key, its account, or an account with authorizations for all its names may revoke a certificate",
            ));
        }
        Ok((revocations::store(tx, &der, &revocation, speaks_for_key)?, speaks_for_key))
    })?;
    // Should this fail, the upkeep makes up for it.
    let copied = revocations::copy_to_folder(state, &serial);
    copied.unwrap_or_else(|error| {
        call.log(format_args!("warning: the CA's folder is behind: {error}"))
    });
    if speaks_for_key && reason == Reason::KeyCompromise {
        call.log(format_args!("barred the key of {serial}, and closed any account that has it"));
    }
    if !is_new {
        return Err(Problem::new("alreadyRevoked", "the certificate is revoked already"));
    }
    call.log(format_args!("revoked {serial} ({reason})"));
    Ok(Reply::empty())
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
