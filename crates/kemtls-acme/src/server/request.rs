//! Who signed a request (RFC 8555, sections 6.2 to 6.5).

use std::{net::SocketAddr, sync::Arc};

use hyper::{StatusCode, http::request::Parts};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{State, accounts::Account, problem::Problem, rate::Counter, store::Transaction};
use crate::{
    http,
    jose::{Jwk, Jws},
    text,
};

/// For a payload with no key in it to certify or revoke. Parsed JSON is far larger than its text.
const MAX_PLAIN_PAYLOAD_LEN: usize = 1 << 20;

/// A request, without its body.
pub(super) struct Call {
    pub(super) state: Arc<State>,
    pub(super) base: String,
    pub(super) client: SocketAddr,
    pub(super) head: Parts,
    pub(super) now: i64,
}

/// Who signed a request: an account, or a bare key.
pub(super) enum Signer {
    /// An account, with the URL by which the request names it.
    Account(Box<Account>, String),
    Key(Box<Jwk>),
}

/// What a valid account has signed, with a fresh nonce, for this URL.
pub(super) struct Signed {
    pub(super) account: Account,
    pub(super) kid: String,
    pub(super) payload: Vec<u8>,
}

impl Call {
    pub(super) fn url(&self, segments: &[&str]) -> String {
        format!("{}/{}", self.base, segments.join("/"))
    }

    pub(super) fn own_url(&self) -> String {
        format!("{}{}", self.base, self.head.uri.path_and_query().map_or("", |path| path.as_str()))
    }

    pub(super) fn log(&self, event: impl std::fmt::Display) {
        self.state.log(format_args!("{}: {event}", self.client));
    }

    pub(super) fn signed_by_account(&self, body: &[u8]) -> Result<Signed, Problem> {
        match self.authenticate(body)? {
            (Signer::Account(account, kid), payload) => {
                Ok(Signed { account: *account, kid, payload })
            }
            (Signer::Key(_), _) => Err(Problem::malformed("this request needs `kid`, not `jwk`")),
        }
    }

    pub(super) fn authenticate(&self, body: &[u8]) -> Result<(Signer, Vec<u8>), Problem> {
        let media_type =
            http::header(&self.head.headers, "content-type").and_then(|all| all.split(';').next());
        if !media_type.is_some_and(|media_type| media_type.trim().eq_ignore_ascii_case(http::JOSE))
        {
            let problem =
                Problem::malformed(format_args!("the Content-Type must be {}", http::JOSE));
            return Err(problem.status(StatusCode::UNSUPPORTED_MEDIA_TYPE));
        }
        let mut jws = parse_jws(body)?;
        if jws.header.url != self.own_url() {
            let detail = format!("the JWS's `url` must be {}", self.own_url());
            return Err(Problem::unauthorized(detail).status(StatusCode::UNAUTHORIZED));
        }
        let signer = match &jws.header.kid {
            Some(url) => Signer::Account(Box::new(self.account_at(url)?), url.clone()),
            None => Signer::Key(Box::new(embedded_key(&jws)?)),
        };
        let key = match &signer {
            Signer::Account(account, _) => &account.key,
            Signer::Key(key) => key,
        };
        let nonce = jws.header.nonce.take();
        let payload = verify(jws, key)?;
        let nonce = self.state.nonces.check(nonce.as_deref(), self.now)?;
        self.state.store.transaction(|tx| {
            self.admit(tx, &signer)?;
            nonce.spend(tx)
        })?;
        Ok((signer, payload))
    }

    /// Anyone can sign with a key of their own, and each nonce that is spent is a write to disk.
    fn admit(&self, tx: &mut Transaction<'_>, signer: &Signer) -> Result<(), Problem> {
        let key = match signer {
            Signer::Account(account, _) => return account.check_valid(),
            Signer::Key(key) => key,
        };
        if Account::with_key(tx, key.raw())?.is_none_or(|account| account.check_valid().is_err()) {
            let counter = Counter::anonymous(&self.state.settings.limits, self.client.ip());
            counter.check(tx, self.now)?;
            counter.add(tx, self.now)?;
        }
        Ok(())
    }

    /// The URL may be under another name of this CA, or another replica's.
    fn account_at(&self, url: &str) -> Result<Account, Problem> {
        let id = url
            .strip_prefix("https://")
            .and_then(|rest| rest.split_once('/')?.1.strip_prefix("account/"));
        let found = id
            .filter(|id| text::is_token(id))
            .map(|id| self.state.store.transaction(|tx| Account::with_id(tx, id)));
        found
            .transpose()?
            .flatten()
            .ok_or_else(|| Problem::new("accountDoesNotExist", "`kid` names no account of this CA"))
    }
}

impl Signed {
    /// Requires a POST-as-GET (RFC 8555, section 6.3).
    pub(super) fn expect_empty(&self) -> Result<(), Problem> {
        match self.payload.is_empty() {
            true => Ok(()),
            false => Err(Problem::malformed("this resource is read with an empty payload")),
        }
    }
}

pub(super) fn parse_jws(json: &[u8]) -> Result<Jws, Problem> {
    let jws = Jws::parse(json).map_err(Problem::malformed)?;
    if !Jwk::ALGORITHMS.contains(&jws.header.alg.as_str()) {
        let detail = format!("`alg` must be one of {}", Jwk::ALGORITHMS.join(", "));
        return Err(Problem::new("badSignatureAlgorithm", detail)
            .member("algorithms", json!(Jwk::ALGORITHMS)));
    }
    Ok(jws)
}

pub(super) fn embedded_key(jws: &Jws) -> Result<Jwk, Problem> {
    let jwk = jws.header.jwk.as_ref().ok_or_else(|| Problem::malformed("the JWS needs `jwk`"))?;
    let fits = |key: Jwk| match key.algorithm() == jws.header.alg {
        true => Ok(key),
        false => Err("it is not of the kind that `alg` needs"),
    };
    Jwk::parse(jwk)
        .and_then(fits)
        .map_err(|why| Problem::new("badPublicKey", format_args!("the JWS's key: {why}")))
}

pub(super) fn verify(jws: Jws, key: &Jwk) -> Result<Vec<u8>, Problem> {
    jws.verify(key).ok_or_else(|| Problem::malformed("the JWS's signature is wrong"))
}

pub(super) fn parse<T: DeserializeOwned>(payload: &[u8]) -> Result<T, Problem> {
    if payload.len() > MAX_PLAIN_PAYLOAD_LEN {
        let detail =
            format!("this payload has {} bytes, of at most {MAX_PLAIN_PAYLOAD_LEN}", payload.len());
        return Err(Problem::malformed(detail).status(StatusCode::PAYLOAD_TOO_LARGE));
    }
    parse_large(payload)
}

/// Parses a payload of any size. `T` must hold only strings and numbers, so that it takes no more
/// memory than the payload does.
pub(super) fn parse_large<T: DeserializeOwned>(payload: &[u8]) -> Result<T, Problem> {
    text::object(payload).map_err(|error| Problem::malformed(format_args!("the payload: {error}")))
}

pub(super) fn binary(name: &str, value: &str) -> Result<Vec<u8>, Problem> {
    text::decode(value).ok_or_else(|| {
        Problem::malformed(format_args!("`{name}` is not base64url without padding"))
    })
}
