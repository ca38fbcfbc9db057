//! Every resource, and who answers for it.

use std::sync::Arc;

use hyper::{Method, StatusCode};
use serde_json::json;
use tokio::sync::Semaphore;

use super::{
    State, accounts, authorizations, certificates, finalize, orders, problem::Problem,
    reply::Reply, request::Call, revocations,
};
use crate::text;

#[derive(PartialEq)]
pub(super) enum Route {
    Directory,
    NewNonce,
    Crl,
    RenewalInfo(String),
    NewAccount,
    KeyChange,
    Account(String),
    Orders(String),
    NewOrder,
    Order(String),
    Possession(String),
    Finalize(String),
    Authorization(String),
    Challenge(String, String),
    Certificate(String),
    Revoke,
}

impl Route {
    pub(super) fn parse(path: &str) -> Option<Self> {
        let id = |id: &str| text::is_token(id).then(|| id.to_owned());
        Some(match *path.strip_prefix('/')?.splitn(4, '/').collect::<Vec<_>>() {
            ["directory"] => Self::Directory,
            ["new-nonce"] => Self::NewNonce,
            ["crl"] => Self::Crl,
            ["renewal-info", certificate] => Self::RenewalInfo(certificate.into()),
            ["new-account"] => Self::NewAccount,
            ["key-change"] => Self::KeyChange,
            ["account", account] => Self::Account(id(account)?),
            ["account", account, "orders"] => Self::Orders(id(account)?),
            ["new-order"] => Self::NewOrder,
            ["order", order] => Self::Order(id(order)?),
            ["order", order, "possession"] => Self::Possession(id(order)?),
            ["order", order, "finalize"] => Self::Finalize(id(order)?),
            ["authorization", authorization] => Self::Authorization(id(authorization)?),
            ["challenge", authorization, kind] => Self::Challenge(id(authorization)?, id(kind)?),
            ["certificate", serial] => Self::Certificate(id(serial)?),
            ["revoke-cert"] => Self::Revoke,
            _ => return None,
        })
    }

    /// Costly work waits in queues of its own, where it holds up nothing else.
    pub(super) fn queue<'a>(&self, state: &'a State) -> &'a Arc<Semaphore> {
        match self {
            Self::Possession(_) | Self::Finalize(_) => &state.proofs,
            Self::Crl => &state.crl_readers,
            _ => &state.handlers,
        }
    }

    pub(super) fn answer(&self, call: &Call, body: &[u8]) -> Result<Reply, Problem> {
        let method = &call.head.method;
        let is_post = method == Method::POST;
        let allowed = match self {
            Self::Directory | Self::NewNonce => "GET, HEAD, POST",
            Self::Crl | Self::RenewalInfo(_) => "GET, HEAD",
            _ => "POST",
        };
        if !allowed.split(", ").any(|allowed| allowed == method) {
            let problem = Problem::malformed(format_args!("this resource takes only {allowed}"));
            return Err(problem.status(StatusCode::METHOD_NOT_ALLOWED).header("allow", allowed));
        }
        let signed = || call.signed_by_account(body);
        if is_post && matches!(self, Self::Directory | Self::NewNonce) {
            signed()?.expect_empty()?;
        }
        match self {
            Self::Directory => Ok(directory(call)),
            Self::NewNonce if method == Method::HEAD => Ok(Reply::empty()),
            Self::NewNonce => Ok(Reply::empty().status(StatusCode::NO_CONTENT)),
            Self::Crl => revocations::crl(call),
            Self::RenewalInfo(id) => certificates::renewal_info(call, id),
            Self::NewAccount => accounts::create(call, body),
            Self::KeyChange => accounts::change_key(call, signed()?),
            Self::Account(id) => accounts::update(call, signed()?, id),
            Self::Orders(id) => orders::list(call, signed()?, id),
            Self::NewOrder => orders::create(call, signed()?),
            Self::Order(id) => orders::show(call, signed()?, id),
            Self::Possession(id) => finalize::challenge(call, signed()?, id),
            Self::Finalize(id) => finalize::issue(call, signed()?, id),
            Self::Authorization(id) => authorizations::update(call, signed()?, id),
            Self::Challenge(id, kind) => authorizations::respond(call, signed()?, id, kind),
            Self::Certificate(serial) => certificates::download(call, signed()?, serial),
            Self::Revoke => certificates::revoke(call, body),
        }
    }
}

fn directory(call: &Call) -> Reply {
    Reply::json(&json!({
        "newNonce": call.url(&["new-nonce"]),
        "newAccount": call.url(&["new-account"]),
        "newOrder": call.url(&["new-order"]),
        "revokeCert": call.url(&["revoke-cert"]),
        "keyChange": call.url(&["key-change"]),
        "renewalInfo": call.url(&["renewal-info"]),
        "meta": {"externalAccountRequired": call.state.settings.require_binding, "kemtlsPossession": true},
    }))
}
