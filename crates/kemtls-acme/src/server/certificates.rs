//! Issued certificates: fetching and revoking them (RFC 8555, sections 7.4.2 and 7.6), and
//! renewal information (RFC 9773).

use kemtls::ALGORITHMS;
use kemtls_pki::{CertificateSummary, Chain, PublicKey, Reason, Revocation};
use serde::Deserialize;
use serde_json::json;

use super::{
    authorizations::Authorization,
    compromise,
    problem::Problem,
    reply::Reply,
    request::{self, Call, Signed, Signer},
    revocations::{self, is_revoked, reason},
    store::Transaction,
};
use crate::{Error, Revoked, names, revoked::MEMBER, text, time};

/// The column `proved` has this if the account itself showed that it holds the key. Release 0.1
/// wrote 1 for any request with a signature or a proof, which may have been a copy.
pub(super) const PROVED_BY_ACCOUNT: i64 = 2;

const RENEWAL_POLL: i64 = 6 * time::HOUR;

/// A certificate that the database holds.
pub(super) struct Stored {
    pub(super) account: String,
    pub(super) summary: CertificateSummary,
    chain: Chain,
    /// Whether the account showed that it holds the key. No request does that alone, since anybody
    /// can copy one.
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
        Ok(Some(Self { account, summary, chain, is_proved: row.integer()? == PROVED_BY_ACCOUNT }))
    }

    /// Finds a certificate by the identifier of RFC 9773, section 4.1.
    pub(super) fn with_id(tx: &mut Transaction<'_>, id: &str) -> Result<Option<Self>, Problem> {
        let serial = id
            .split_once('.')
            .and_then(|(key, serial)| text::decode(key).and(text::decode(serial)));
        let serial = serial.ok_or_else(|| {
            Problem::malformed("a certificate is named by its authority key identifier and its serial, in base64url, with a dot between")
        })?;
        let stored = Self::with_serial(tx, &kemtls_util::text::hex(serial))?;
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
    let summary = CertificateSummary::from_der(&der).map_err(Problem::malformed)?;
    let serial = summary.serial.clone();
    let unknown = || Problem::not_found("certificate among those that this CA issued by ACME");
    let revocation =
        Revocation::new(&serial, time::system_time(call.now), reason).map_err(|_| unknown())?;

    // A forgery with a true serial must not lend its key or its names to the checks below.
    let stored = state.store.transaction(|tx| Stored::with_serial(tx, &serial))?;
    let stored = stored.filter(|stored| stored.leaf() == der);
    let is_in_folder = || {
        let found = state.ca.find(&serial).map_err(Error::from)?;
        Ok::<_, Problem>(found.is_some_and(|issued| leaf(&issued.chain) == der))
    };
    let is_compromise = reason == Reason::KeyCompromise;
    let (mut speaks_for_key, mut own) = (true, Vec::new());
    match (&signer, &stored) {
        (Signer::Key(signer), _) if stored.is_some() || is_in_folder()? => {
            let key = PublicKey::from_certificate(&der, &ALGORITHMS).map_err(Error::from)?;
            (signer.raw() == key.key()).then_some(()).ok_or_else(may_not_revoke)?;
        }
        (Signer::Account(account, _), Some(stored)) => {
            if account.id != stored.account {
                check_holds_names(call, &account.id, stored)?;
            }
            speaks_for_key = account.id == stored.account && stored.is_proved;
            if is_compromise && !speaks_for_key {
                own = compromise::of_account(state, &account.id, &der)?;
                speaks_for_key = own.iter().any(|other| other.is_proved);
            }
        }
        _ => return Err(unknown()),
    }

    let is_new =
        state.store.transaction(|tx| revocations::store(tx, &der, &revocation, speaks_for_key))?;
    if is_new {
        call.log(format_args!("revoked {serial} ({reason})"));
        state.observations.count(|all| all.revoked += 1);
    }
    // Should this fail, the next round of maintenance copies it.
    revocations::copy_to_folder(state, &serial).unwrap_or_else(|error| {
        call.log(format_args!("warning: the CA's folder is behind: {error}"))
    });
    let already = || Problem::new("alreadyRevoked", "the certificate is revoked already");
    if !is_compromise {
        return if is_new { Ok(Reply::empty()) } else { Err(already()) };
    }
    // After a failure here the client asks again, and that finishes the job.
    let mut all = if speaks_for_key {
        call.log(format_args!("blocked the key of {serial}, and closed any account that has it"));
        compromise::revoke_all(state, &der)?
    } else {
        compromise::revoke_own(state, own)?
    };
    all.retain(|other| other.serial != serial);
    all.insert(0, Revoked::from(summary));
    match is_new {
        true => Ok(Reply::json(&json!({MEMBER: all}))),
        false => Err(already().member(MEMBER, json!(all))),
    }
}

fn check_holds_names(call: &Call, account: &str, certificate: &Stored) -> Result<(), Problem> {
    call.state.store.transaction(|tx| {
        certificate.summary.names.iter().try_for_each(|name| {
            let is_held = Authorization::is_held(tx, account, name, call.now)?;
            is_held.then_some(()).ok_or_else(may_not_revoke)
        })
    })
}

fn may_not_revoke() -> Problem {
    Problem::unauthorized(
        "only its key, its account, or an account with authorizations for all its names may revoke a certificate",
    )
}

pub(super) fn renewal_info(call: &Call, id: &str) -> Result<Reply, Problem> {
    let (certificate, is_revoked) = call.state.store.transaction(|tx| {
        let stored = Stored::with_id(tx, id)?.ok_or_else(|| Problem::not_found("certificate"))?;
        let is_revoked = is_revoked(tx, &stored.summary.serial)?;
        Ok::<_, Problem>((stored.summary, is_revoked))
    })?;
    // `ca revoke` counts at once, not only after the next round of maintenance.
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
