//! Talking to a CA: its directory, its nonces, and an account.

use std::time::{Duration, Instant};

use base64ct::{Base64Unpadded, Encoding};
use hyper::{Method, Response, body::Bytes};
use kemtls::{Builder, ClientConfig, TrustStore, tokio::Stream};
use kemtls_pki::{CertificateSummary, VerifyError};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use url::Url;
use zeroize::Zeroizing;

use super::{Client, Plan, Registration};
use crate::{Error, error::with_causes, http, jose::AccountKey, names, text, time};

/// A CA may refuse any nonce, and Pebble can be set to refuse every other one.
const NONCE_ATTEMPTS: usize = 50;

pub(super) type Answer = Response<Vec<u8>>;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Directory {
    new_nonce: String,
    new_account: String,
    pub(super) new_order: String,
    pub(super) revoke_cert: String,
    renewal_info: Option<String>,
    #[serde(default)]
    meta: Value,
}

pub(super) struct Session<'a> {
    pub(super) client: Client<'a>,
    pub(super) directory: Directory,
    runtime: Runtime,
    tls: ClientConfig,
    nonce: Option<String>,
}

impl<'a> Session<'a> {
    pub(super) fn open(client: &Client<'a>, plan: &Plan) -> Result<Self, Error> {
        let roots = match &plan.ca {
            Some(file) => TrustStore::load_with(file, client.load)?,
            None => TrustStore::system_with(client.load)?,
        };
        let tls = ClientConfig::builder()
            .trust(roots)
            .alpn(["http/1.1"])
            .send_before_server_finished(false)
            .handshake_timeout(client.handshake_timeout)
            .max_chain(client.max_chain);
        let tls = client.max_message_size.into_iter().fold(tls, Builder::max_message_size);
        let tls = client.max_certificate_size.into_iter().fold(tls, Builder::max_certificate_size);
        let tls = tls.build()?;
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(Error::io("start"))?;
        let mut session =
            Self { client: *client, directory: Directory::default(), runtime, tls, nonce: None };
        session.directory =
            parse(&session.send(Method::GET, &plan.directory, Bytes::new())?, "directory")?;
        Ok(session)
    }

    /// Whether the CA has renewal information.
    pub(super) fn advises(&self) -> bool {
        self.directory.renewal_info.is_some()
    }

    pub(super) fn renewal_window(
        &mut self,
        leaf: &CertificateSummary,
    ) -> Result<Option<(i64, i64)>, Error> {
        let (Some(base), Some(id)) = (&self.directory.renewal_info, names::certificate_id(leaf))
        else {
            return Ok(None);
        };
        let url = format!("{}/{id}", base.trim_end_matches('/'));
        let info: Value =
            parse(&self.send(Method::GET, &url, Bytes::new())?, "renewal information")?;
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
        let answer = match (
            self.post(&key, None, &url, Some(&json!({"onlyReturnExisting": true}))),
            registration,
        ) {
            (Err(error), Some(registration)) if error.is_refusal("accountDoesNotExist") => {
                let fields = self.new_account(&key, registration)?;
                self.post(&key, None, &url, Some(&fields))?
            }
            (found, _) => found?,
        };
        Ok(Account { url: location(&answer)?, key, session: self })
    }

    fn new_account(&self, key: &AccountKey, registration: &Registration) -> Result<Value, Error> {
        let mut fields = serde_json::Map::new();
        if let Some(terms) = self.directory.meta.get("termsOfService").and_then(Value::as_str) {
            if !registration.agree_to_terms {
                let terms = text::printable(terms);
                return Err(Error::Settings(format!(
                    "the CA has terms of service: {terms}\n  --agree-tos agrees to them"
                )));
            }
            fields.insert("termsOfServiceAgreed".into(), true.into());
        }
        if !registration.emails.is_empty() {
            let url = |address: &String| match address.trim_start_matches("mailto:") {
                address if names::is_mailbox(address) => Ok(format!("mailto:{address}")),
                other => Err(Error::Settings(format!("{other:?} is not one mail address"))),
            };
            let urls = registration.emails.iter().map(url).collect::<Result<Value, _>>()?;
            fields.insert("contact".into(), urls);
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

    fn post(
        &mut self,
        key: &AccountKey,
        account: Option<&str>,
        url: &str,
        payload: Option<&Value>,
    ) -> Result<Answer, Error> {
        let payload = payload.map(Value::to_string).unwrap_or_default();
        let mut attempts = 1..NONCE_ATTEMPTS;
        loop {
            if self.nonce.is_none() {
                self.send(Method::HEAD, &self.directory.new_nonce.clone(), Bytes::new())?;
            }
            let nonce = self
                .nonce
                .take()
                .ok_or_else(|| Error::Protocol("the CA gave no valid nonce".into()))?;
            match self.send(
                Method::POST,
                url,
                key.sign(account, &nonce, url, &payload)?.to_string().into(),
            ) {
                Err(error) if error.is_refusal("badNonce") && attempts.next().is_some() => {}
                outcome => return outcome,
            }
        }
    }

    fn send(&mut self, method: Method, url: &str, body: Bytes) -> Result<Answer, Error> {
        let failed = |why: String| Error::Protocol(format!("{}: {why}", text::printable(url)));
        let Client { timeout, max_body_size, .. } = self.client;
        let exchange = async {
            let url = Url::parse(url)
                .ok()
                .filter(|url| url.scheme() == "https")
                .ok_or("it is no https URL")?;
            let address =
                format!("{}:{}", url.host_str().unwrap_or_default(), url.port().unwrap_or(443));
            let request = http::request(method, &url, body).map_err(|error| error.to_string())?;
            let stream =
                Stream::connect(&self.tls, &address).await.map_err(|error| match error {
                    kemtls::Error::Certificate(VerifyError::UnknownIssuer { .. }) => {
                        format!("{error}\n  for a private CA, --ca names its root.pem")
                    }
                    _ => error.to_string(),
                })?;
            let limit = max_body_size.try_into().unwrap_or(usize::MAX);
            http::exchange(stream, request, limit).await.map_err(|failure| match failure {
                http::Failure::Broken(error) => with_causes(&error),
                http::Failure::TooLarge => {
                    format!("the answer has more than {limit} bytes (set by max-body-size)")
                }
            })
        };
        let answer = self.runtime.block_on(async { tokio::time::timeout(timeout, exchange).await });
        let answer = answer
            .unwrap_or_else(|_| Err(format!("no answer within {timeout:?} (set by timeout)")))
            .map_err(failed)?;
        // RFC 8555, section 6.5.1: an invalid one is ignored.
        let nonce = http::header(answer.headers(), "replay-nonce");
        if let Some(nonce) = nonce.filter(|nonce| text::is_base64url(nonce)) {
            self.nonce = Some(nonce.into());
        }
        if answer.status().is_success() {
            return Ok(answer);
        }
        let problem =
            serde_json::from_slice(answer.body()).ok().and_then(|document| refusal(&document));
        Err(problem.unwrap_or_else(|| failed(format!("the answer is {}", answer.status()))))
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

    /// Without a payload it is a POST-as-GET.
    pub(super) fn post(&mut self, url: &str, payload: Option<&Value>) -> Result<Answer, Error> {
        self.session.post(&self.key, Some(&self.url), url, payload)
    }

    /// Reads a resource until its status is another than `waiting`.
    pub(super) fn poll<T: DeserializeOwned>(
        &mut self,
        url: &str,
        what: &str,
        waiting: &str,
    ) -> Result<T, Error> {
        #[derive(Deserialize)]
        struct Status {
            status: String,
        }
        let (start, limit) = (Instant::now(), self.session.client.timeout);
        let mut pause = Duration::from_millis(100);
        loop {
            let answer = self.post(url, None)?;
            if parse::<Status>(&answer, what)?.status != waiting {
                return parse(&answer, what);
            }
            let Some(left) = limit.checked_sub(start.elapsed()) else {
                return Err(Error::Protocol(format!(
                    "the {what} is still {waiting} after {limit:?} (set by timeout)"
                )));
            };
            let asked = http::header(answer.headers(), "retry-after")
                .and_then(|seconds| seconds.parse().ok());
            std::thread::sleep(asked.map_or(pause, Duration::from_secs).max(pause).min(left));
            pause = (2 * pause).min(Duration::from_secs(5));
        }
    }
}

pub(super) fn parse<T: DeserializeOwned>(answer: &Answer, what: &str) -> Result<T, Error> {
    serde_json::from_slice(answer.body()).map_err(|error| {
        Error::Protocol(format!(
            "the CA's {what} is malformed: {}",
            text::printable(&error.to_string())
        ))
    })
}

pub(super) fn location(answer: &Answer) -> Result<String, Error> {
    let url = http::header(answer.headers(), "location");
    url.map(String::from).ok_or_else(|| Error::Protocol("the CA's answer has no Location".into()))
}

/// The error that a problem document stands for.
pub(super) fn refusal(document: &Value) -> Option<Error> {
    let kind = document.get("type")?.as_str()?;
    let parts =
        document.get("subproblems").and_then(Value::as_array).into_iter().flatten().take(10);
    let details = [document].into_iter().chain(parts).filter_map(|one| one.get("detail")?.as_str());
    let mut details: Vec<_> = details.map(text::printable).collect();
    details.dedup();
    Some(Error::Refused {
        kind: text::printable(kind.trim_start_matches(http::PROBLEM_PREFIX)),
        detail: details.join("\n  "),
    })
}
