//! The objects that a CA sends, with their URLs made absolute.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use super::transport::{Answer, refusal};
use crate::{Error, names::Identifier, text};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Directory {
    pub(super) new_nonce: String,
    pub(super) new_account: String,
    pub(super) new_order: String,
    pub(super) revoke_cert: String,
    pub(super) renewal_info: Option<String>,
    #[serde(default)]
    pub(super) meta: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Order {
    pub(super) status: String,
    pub(super) authorizations: Vec<String>,
    pub(super) finalize: String,
    pub(super) kemtls_possession: Option<String>,
    pub(super) certificate: Option<String>,
    error: Option<Value>,
    #[serde(skip)]
    pub(super) retry_after: Option<Duration>,
}

#[derive(Deserialize)]
pub(super) struct Authorization {
    pub(super) status: String,
    pub(super) identifier: Identifier,
    #[serde(default)]
    pub(super) challenges: Vec<Offer>,
    #[serde(skip)]
    pub(super) retry_after: Option<Duration>,
}

/// A challenge that the CA offers.
#[derive(Deserialize)]
pub(super) struct Offer {
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) url: String,
    pub(super) token: Option<String>,
    status: Option<String>,
    error: Option<Value>,
}

impl Directory {
    pub(super) fn read(answer: &Answer) -> Result<Self, Error> {
        let mut this: Self = answer.parse("directory")?;
        let Self { new_nonce, new_account, new_order, revoke_cert, renewal_info, .. } = &mut this;
        resolve(answer, [new_nonce, new_account, new_order, revoke_cert]);
        resolve(answer, renewal_info);
        Ok(this)
    }

    pub(super) fn certifies_kem_keys(&self) -> bool {
        self.meta.get("kemtlsPossession") == Some(&Value::Bool(true))
    }
}

impl Order {
    pub(super) fn read(answer: &Answer) -> Result<Self, Error> {
        let mut this = Self { retry_after: answer.retry_after(), ..answer.parse("order")? };
        resolve(answer, this.authorizations.iter_mut().chain([&mut this.finalize]));
        resolve(answer, this.certificate.iter_mut().chain(&mut this.kemtls_possession));
        Ok(this)
    }

    /// The error for an order that should have had the status `expected`.
    pub(super) fn failure(&self, expected: &str) -> Error {
        self.error.as_ref().and_then(refusal).unwrap_or_else(|| {
            let status = text::printable(&self.status);
            Error::Protocol(format!("the order is {status}, not {expected}"))
        })
    }
}

impl Authorization {
    pub(super) fn read(answer: &Answer) -> Result<Self, Error> {
        let mut this = Self { retry_after: answer.retry_after(), ..answer.parse("authorization")? };
        resolve(answer, this.challenges.iter_mut().map(|offer| &mut offer.url));
        Ok(this)
    }

    /// Whether the CA has been asked to validate it.
    pub(super) fn has_begun(&self) -> bool {
        let is_under_way = |offer: &Offer| offer.status.as_deref() == Some("processing");
        self.status != "pending" || self.challenges.iter().any(is_under_way)
    }

    /// The error for one that did not become valid.
    pub(super) fn failure(&self, name: &str) -> Error {
        let refused = self.challenges.iter().find_map(|offer| refusal(offer.error.as_ref()?));
        refused.unwrap_or_else(|| {
            let status = text::printable(&self.status);
            Error::Protocol(format!("the authorization for {name} is {status}"))
        })
    }
}

fn resolve<'a>(answer: &Answer, urls: impl IntoIterator<Item = &'a mut String>) {
    urls.into_iter().for_each(|url| *url = answer.resolve(url));
}
