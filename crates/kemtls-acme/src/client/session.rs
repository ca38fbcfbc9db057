//! Talking to a CA: its directory, its nonces, and an account.

use std::time::Duration;

use base64ct::{Base64Unpadded, Encoding};
use hyper::{Method, body::Bytes};
use kemtls_pki::{CertificateSummary, Reason};
use serde_json::{Value, json};
use zeroize::Zeroizing;

use super::{
    Client, Plan, Registration,
    resources::Directory,
    retry::{Backoff, Failure},
    revocation,
    transport::{self, Answer, Transport},
};
use crate::{Error, Revoked, jose::AccountKey, names, text, time};

/// A CA may refuse any nonce, and Pebble can be set to refuse every other one.
const NONCE_ATTEMPTS: usize = 50;

pub(super) struct Session<'a> {
    pub(super) client: Client<'a>,
    pub(super) directory: Directory,
    transport: Transport,
    nonce: Option<String>,
}

impl<'a> Session<'a> {
    pub(super) fn open(
        client: &Client<'a>,
        plan: &Plan,
        mut backoff: Backoff,
    ) -> Result<Self, Error> {
        let mut transport = Transport::new(client, transport::roots(client, plan)?)?;
        let directory = Directory::read(&get(&mut transport, &plan.directory, &mut backoff)?)?;
        Ok(Self { client: *client, directory, transport, nonce: None })
    }

    pub(super) fn backoff(&self) -> Backoff {
        Backoff::new(&self.client)
    }

    pub(super) fn renewal_window(
        &mut self,
        leaf: &CertificateSummary,
    ) -> Result<Option<(i64, i64)>, Error> {
        let (Some(base), Some(id)) = (&self.directory.renewal_info, names::certificate_id(leaf))
        else {
            return Ok(None);
        };
        let (url, mut backoff) =
            (format!("{}/{id}", base.trim_end_matches('/')), self.backoff().brief());
        let info: Value =
            get(&mut self.transport, &url, &mut backoff)?.parse("renewal information")?;
        let edge = |name| time::parse(info.get("suggestedWindow")?.get(name)?.as_str()?);
        let window = edge("start").zip(edge("end")).filter(|(start, end)| start < end);
        window
            .map(Some)
            .ok_or_else(|| Error::Protocol("the CA's renewal window is malformed".into()))
    }

    /// Finds the key's account, or with a registration, makes it.
    pub(super) fn account(
        &mut self,
        key: AccountKey,
        registration: Option<&Registration>,
    ) -> Result<Account<'_, 'a>, Error> {
        let url = self.directory.new_account.clone();
        let ask = |session: &mut Self, fields: Value| {
            session
                .backoff()
                .retry(|time| session.post(&key, None, &url, Some(&fields), time)?.successful())
        };
        let answer = match (ask(self, json!({"onlyReturnExisting": true})), registration) {
            (Err(error), Some(registration)) if error.is_refusal("accountDoesNotExist") => {
                let fields = self.new_account(&key, registration)?;
                ask(self, fields)?
            }
            (found, _) => found?,
        };
        Ok(Account { url: answer.location()?, key, session: self })
    }

    /// Gives the answer, whatever its status. Only a refused nonce has the request sent again.
    pub(super) fn post(
        &mut self,
        key: &AccountKey,
        account: Option<&str>,
        url: &str,
        payload: Option<&Value>,
        time: Duration,
    ) -> Result<Answer, Failure> {
        let payload = payload.map(Value::to_string).unwrap_or_default();
        let mut attempts = 1..NONCE_ATTEMPTS;
        loop {
            if self.nonce.is_none() {
                let url = &self.directory.new_nonce;
                let answer = self.transport.send(&Method::HEAD, url, Bytes::new(), time)?;
                self.nonce = nonce(&answer.successful()?);
            }
            let used = self.nonce.take();
            let used = used.ok_or_else(|| Error::Protocol("the CA gave no valid nonce".into()))?;
            let jws = key.sign(account, &used, url, &payload)?.to_string();
            let answer = self.transport.send(&Method::POST, url, jws.into(), time)?;
            self.nonce = nonce(&answer);
            if !answer.is_refusal("badNonce") || attempts.next().is_none() {
                return Ok(answer);
            }
        }
    }

    fn new_account(&self, key: &AccountKey, registration: &Registration) -> Result<Value, Error> {
        let mut fields = serde_json::Map::new();
        if let Some(terms) = self.directory.meta.get("termsOfService").and_then(Value::as_str) {
            if !registration.agree_to_terms {
                return Err(Error::Terms(text::printable(terms)));
            }
            fields.insert("termsOfServiceAgreed".into(), true.into());
        }
        if !registration.emails.is_empty() {
            fields.insert("contact".into(), registration.contact()?.into());
        }
        if let Some(binding) = &registration.binding {
            // CAs hand the key out in either alphabet, with or without padding.
            let digits = binding.hmac_key().trim().trim_end_matches('=');
            let secret = (text::decode(digits).or_else(|| Base64Unpadded::decode_vec(digits).ok()))
                .map(Zeroizing::new)
                .ok_or_else(|| Error::Settings("the binding's key is not base64url".into()))?;
            fields.insert(
                "externalAccountBinding".into(),
                key.binding(binding.kid(), &secret, &self.directory.new_account)?,
            );
        }
        Ok(fields.into())
    }
}

pub(super) struct Account<'s, 'a> {
    pub(super) session: &'s mut Session<'a>,
    key: AccountKey,
    url: String,
}

impl Account<'_, '_> {
    pub(super) fn thumbprint(&self) -> String {
        self.key.public.thumbprint()
    }

    pub(super) fn revoke(&mut self, leaf: &[u8], reason: Reason) -> Result<Vec<Revoked>, Error> {
        revocation::request(self.session, &self.key, Some(&self.url), leaf, reason)
    }

    /// A backoff that retries a 404 too, for a resource that the CA has named in this run.
    pub(super) fn backoff(&self) -> Backoff {
        self.session.backoff().retrying_not_found(Duration::MAX)
    }

    /// Reads such a resource, by POST-as-GET.
    pub(super) fn get(&mut self, url: &str) -> Result<Answer, Error> {
        let mut backoff = self.backoff();
        self.post(url, None, &mut backoff)
    }

    /// Sends a request and retries it, so it must do no harm if the CA gets it twice.
    pub(super) fn post(
        &mut self,
        url: &str,
        payload: Option<&Value>,
        backoff: &mut Backoff,
    ) -> Result<Answer, Error> {
        backoff.retry(|time| self.post_once(url, payload, time))
    }

    pub(super) fn post_once(
        &mut self,
        url: &str,
        payload: Option<&Value>,
        time: Duration,
    ) -> Result<Answer, Failure> {
        self.session.post(&self.key, Some(&self.url), url, payload, time)?.successful()
    }
}

fn get(transport: &mut Transport, url: &str, backoff: &mut Backoff) -> Result<Answer, Error> {
    backoff.retry(|time| transport.send(&Method::GET, url, Bytes::new(), time)?.successful())
}

/// The nonce of an answer. An invalid one is ignored (RFC 8555, section 6.5.1).
fn nonce(answer: &Answer) -> Option<String> {
    answer.header("replay-nonce").filter(|nonce| text::is_base64url(nonce)).map(String::from)
}
