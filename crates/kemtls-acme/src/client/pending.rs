//! An order from the moment that it is ready until its certificate is installed.
//!
//! Once a CA has the request it may issue at any time, and that counts against its rate limits.
//! So the key and the order are stored first, and whichever run comes next can finish the job.

use std::{path::PathBuf, time::SystemTime};

use kemtls::Identity;
use kemtls_ca::{Binding, Challenge, Csr};
use kemtls_pki::{Chain, LoadOptions, PrivateKey};
use kemtls_util::file::Access;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use zeroize::Zeroize;

use super::{
    Plan,
    issuance::Request,
    resources::Order,
    retry::{BRIEFLY, Backoff, Failure, FailureKind},
    session::Account,
    stored::{self, Stored},
    transport::Answer,
};
use crate::{Error, signature, text, time};

/// A CA that cannot finish an order in this time must not keep us from placing another.
const GIVE_UP_AFTER: i64 = time::DAY;

/// What `PREFIX.pending.json` holds.
#[derive(Deserialize, Serialize)]
pub(super) struct Record {
    pub(super) plan: Plan,
    /// The order's URL.
    order: String,
    /// In seconds since 1970.
    stored: i64,
    /// The request, in PEM.
    request: String,
    /// The new key as its file will have it, unless the plan names a key.
    key: Option<String>,
}

impl Stored for Record {
    const VERSION: i64 = 1;
    const ACCESS: Access = Access::Private;
}

impl Drop for Record {
    fn drop(&mut self) {
        self.key.zeroize();
    }
}

pub(super) struct Pending {
    path: PathBuf,
    record: Record,
    request: Request,
}

impl Pending {
    /// `key_file` is what will be installed with the certificate, unless the plan names a key.
    pub(super) fn store(
        path: PathBuf,
        plan: &Plan,
        order: String,
        request: Request,
        key_file: Option<&[u8]>,
    ) -> Result<Self, Error> {
        let record = Record {
            plan: plan.clone(),
            order,
            stored: time::now(),
            request: request.csr.to_pem(),
            key: key_file.map(|pem| String::from_utf8_lossy(pem).into()),
        };
        record.save(&path)?;
        Ok(Self { path, record, request })
    }

    /// The order that an earlier run left, if it is for what `plan` asks.
    pub(super) fn find(
        path: PathBuf,
        plan: &Plan,
        load: LoadOptions<'_>,
    ) -> Result<Option<Self>, Error> {
        let record = Record::load_if_any(&path, load)?;
        let Some(record) = record.filter(|record| record.plan.orders_the_same_as(plan)) else {
            return Ok(None);
        };
        let unreadable = |error| stored::unreadable(&path, error);
        let csr = Csr::from_bytes_with(record.request.as_bytes(), load).map_err(unreadable)?;
        let key = match (&plan.key, &record.key) {
            (Some(file), _) => PrivateKey::load_with(file, load)?,
            (None, pem) => {
                let pem = pem.as_deref().unwrap_or_default().as_bytes();
                PrivateKey::from_bytes_with(pem, load).map_err(unreadable)?
            }
        };
        // The user may have put another key where the plan names one.
        let is_for_key = csr.public_key().key() == key.public_key().key();
        Ok(is_for_key.then_some(Self { path, record, request: Request { key, csr } }))
    }

    /// For a run that has a passphrase, which the one that stored the key may not have had.
    pub(super) fn encrypt_key(&mut self, passphrase: &[u8]) -> Result<(), Error> {
        let pem = self.request.key.to_encrypted_pem(passphrase)?;
        self.record.key.replace(String::from_utf8_lossy(&pem).into()).zeroize();
        self.record.save(&self.path)
    }

    pub(super) fn key_file(&self) -> Option<&[u8]> {
        self.record.key.as_deref().map(str::as_bytes)
    }

    /// Whether to place a new order after this failure of [`Pending::resume`].
    pub(super) fn is_lost_after(&self, error: &Error) -> bool {
        match error {
            Error::Refused { .. } | Error::Protocol(_) | Error::Unfit(_) => true,
            _ => error.is_unavailable() && time::now() - GIVE_UP_AFTER > self.record.stored,
        }
    }

    /// Finalizes an order that this run has just seen `ready`.
    pub(super) fn finish(
        &self,
        account: &mut Account<'_, '_>,
        ready: Order,
    ) -> Result<Identity, Error> {
        self.complete(account, ready, false)
    }

    /// Takes up an earlier run's order, which the CA may have forgotten by now.
    pub(super) fn resume(&self, account: &mut Account<'_, '_>) -> Result<Identity, Error> {
        let mut backoff = account.session.backoff().retrying_not_found(BRIEFLY);
        let order = Order::read(&account.post(&self.record.order, None, &mut backoff)?)?;
        self.complete(account, order, true)
    }

    /// A CA's replicas may lag, so any status that the order once had can show again. And a
    /// request that failed may have been acted on. `may_have_request` says whether one has.
    fn complete(
        &self,
        account: &mut Account<'_, '_>,
        mut order: Order,
        mut may_have_request: bool,
    ) -> Result<Identity, Error> {
        let (mut backoff, mut is_accepted, mut was_refused) = (account.backoff(), false, false);
        loop {
            match (order.status.as_str(), &order.certificate) {
                ("valid", Some(url)) => return self.download(account, url),
                ("ready", _) if !is_accepted => match self.finalize(account, &order, &backoff) {
                    Ok(answer) => {
                        is_accepted = true;
                        if let Ok(newer) = Order::read(&answer) {
                            order = newer;
                            continue;
                        }
                    }
                    Err(failure) if failure.kind != FailureKind::Permanent => {
                        may_have_request = true;
                        backoff.pause_after(failure)?;
                    }
                    Err(failure) if failure.error.is_refusal("orderNotReady") => {
                        backoff.pause_after(Failure { kind: FailureKind::Transient, ..failure })?;
                    }
                    // It may have been refused as the second for this order.
                    Err(failure) if may_have_request && !was_refused => {
                        was_refused = true;
                        backoff.pause_after(Failure { kind: FailureKind::Transient, ..failure })?;
                    }
                    Err(Failure { error, .. }) => {
                        if !may_have_request && matches!(error, Error::Refused { .. }) {
                            stored::remove(&self.path)?;
                        }
                        return Err(error);
                    }
                },
                (status @ ("pending" | "ready" | "processing" | "valid"), _) => {
                    is_accepted |= matches!(status, "processing" | "valid");
                    let state = match status {
                        "valid" => "the order names no certificate".into(),
                        _ => format!("the order is still {status}"),
                    };
                    backoff.pause_while(&state, order.retry_after)?;
                }
                (status, _) => {
                    if status == "invalid" {
                        stored::remove(&self.path)?;
                    }
                    return Err(order.failure("valid"));
                }
            }
            order = Order::read(&account.post(&self.record.order, None, &mut backoff)?)?;
        }
    }

    /// One attempt. A challenge for the key holds for one answer, so each attempt gets its own.
    fn finalize(
        &self,
        account: &mut Account<'_, '_>,
        order: &Order,
        backoff: &Backoff,
    ) -> Result<Answer, Failure> {
        let (Request { key, csr }, time) = (&self.request, backoff.time_for_answer());
        let request = text::encode(csr.der());
        let Some(possession) = &order.kemtls_possession else {
            return account.post_once(&order.finalize, Some(&json!({"csr": request})), time);
        };
        // Whatever the request holds, only these show our CA that this account has the key.
        let thumbprint = account.thumbprint();
        if key.signing_key().is_some() {
            let endorsement = text::encode(signature::endorse(key, &thumbprint)?);
            let payload = json!({"csr": request, "kemtlsEndorsement": endorsement});
            return account.post_once(&order.finalize, Some(&payload), time);
        }
        let asked = json!({"publicKey": text::encode(csr.public_key().spki())});
        let challenge: Value =
            account.post_once(possession, Some(&asked), time)?.parse("challenge")?;
        let ciphertext = challenge.get("ciphertext").and_then(Value::as_str).and_then(text::decode);
        let ciphertext = ciphertext
            .ok_or_else(|| Error::Protocol("the CA's challenge has no ciphertext".into()))?;
        let binding = Binding::new(thumbprint.as_bytes(), self.record.order.as_bytes());
        let answer = Challenge::answer(key, &ciphertext, binding).map_err(Error::from)?;
        let payload = json!({"csr": request, "kemtlsPossession": text::encode(answer)});
        account.post_once(&order.finalize, Some(&payload), time)
    }

    /// Fetches the certificate and checks it, so that an unfit one never replaces one that works.
    fn download(&self, account: &mut Account<'_, '_>, url: &str) -> Result<Identity, Error> {
        let unfit = |why: String| Error::Protocol(format!("the CA's certificate is unfit: {why}"));
        let body = account.get(url)?.response.into_body();
        // RFC 8555, section 11.4.
        let text = kemtls_util::text::decode(&body);
        if text.split("-----BEGIN").skip(1).any(|block| !block.starts_with(" CERTIFICATE-")) {
            return Err(unfit("its file holds more than certificates".into()));
        }
        let identity = Chain::from_bytes_with(&body, account.session.client.load)
            .and_then(|chain| Identity::new(chain, self.request.key.clone()))
            .map_err(Error::Unfit)?;
        match self.request.csr.names().iter().find(|name| !identity.names().contains(name)) {
            Some(name) => Err(unfit(format!("it lacks {name}"))),
            None if identity.not_after() < SystemTime::now() => Err(unfit("it has expired".into())),
            None => Ok(identity),
        }
    }
}
