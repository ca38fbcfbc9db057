//! Problem documents (RFC 8555, section 6.7).

use std::fmt::Display;

use hyper::StatusCode;
use serde_json::{Value, json};

use super::reply::Reply;
use crate::{Error, http::PROBLEM_PREFIX, text};

/// A request's refusal.
#[derive(Debug)]
pub(super) struct Problem(Box<Inner>);

#[derive(Debug)]
struct Inner {
    status: StatusCode,
    kind: &'static str,
    detail: String,
    member: Option<(&'static str, Value)>,
    header: Option<(&'static str, String)>,
    /// The cause of an internal error, which the log gets and the client does not.
    cause: Option<String>,
}

impl Problem {
    /// A problem of this ACME type, with status 400.
    pub(super) fn new(kind: &'static str, detail: impl Display) -> Self {
        // A detail is one line, however many a terminal would get.
        let detail = detail.to_string();
        let detail = text::printable(&detail.lines().map(str::trim).collect::<Vec<_>>().join("; "));
        let status = StatusCode::BAD_REQUEST;
        Self(Box::new(Inner { status, kind, detail, member: None, header: None, cause: None }))
    }

    pub(super) fn malformed(detail: impl Display) -> Self {
        Self::new("malformed", detail)
    }

    pub(super) fn unauthorized(detail: impl Display) -> Self {
        Self::new("unauthorized", detail).status(StatusCode::FORBIDDEN)
    }

    pub(super) fn not_found(what: &str) -> Self {
        Self::malformed(format_args!("there is no such {what}")).status(StatusCode::NOT_FOUND)
    }

    pub(super) fn rate_limited(detail: impl Display, seconds: i64) -> Self {
        let problem = Self::new("rateLimited", detail).status(StatusCode::TOO_MANY_REQUESTS);
        problem.header("retry-after", seconds.max(1))
    }

    pub(super) fn internal(cause: impl Display) -> Self {
        let mut problem = Self::new("serverInternal", "the CA failed; its log says why");
        problem.0.cause = Some(cause.to_string());
        problem.status(StatusCode::INTERNAL_SERVER_ERROR)
    }

    pub(super) fn status(mut self, status: StatusCode) -> Self {
        self.0.status = status;
        self
    }

    pub(super) fn member(mut self, name: &'static str, value: Value) -> Self {
        self.0.member = Some((name, value));
        self
    }

    pub(super) fn header(mut self, name: &'static str, value: impl Display) -> Self {
        self.0.header = Some((name, value.to_string()));
        self
    }

    pub(super) fn kind(&self) -> &'static str {
        self.0.kind
    }

    pub(super) fn for_log(&self) -> String {
        format!("{}: {}", self.0.kind, self.0.cause.as_ref().unwrap_or(&self.0.detail))
    }

    pub(super) fn document(&self) -> Value {
        let Inner { status, kind, detail, member, .. } = &*self.0;
        let kind = format!("{PROBLEM_PREFIX}{kind}");
        let document = json!({"type": kind, "detail": detail, "status": status.as_u16()});
        member
            .iter()
            .fold(document, |document, (name, value)| with(document, name, Some(value.clone())))
    }

    pub(super) fn into_reply(self) -> Reply {
        let body = format!("{:#}\n", self.document());
        let reply = Reply::new("application/problem+json", body).status(self.0.status);
        self.0.header.into_iter().fold(reply, |reply, (name, value)| reply.header(name, value))
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::internal(text::with_flag(&error, error.setting()))
    }
}

/// Adds an optional member to a JSON object.
pub(super) fn with(mut object: Value, name: &str, value: Option<impl Into<Value>>) -> Value {
    if let (Some(members), Some(value)) = (object.as_object_mut(), value) {
        members.insert(name.into(), value.into());
    }
    object
}
