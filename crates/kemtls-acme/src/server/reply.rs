//! HTTP responses, as the handlers build them.

use std::fmt::Display;

use http_body_util::Full;
use hyper::{Response, StatusCode, body::Bytes, header::HeaderValue};
use serde_json::Value;

/// An HTTP response, to which headers can still be added.
pub(super) struct Reply(pub(super) Response<Full<Bytes>>);

impl Reply {
    pub(super) fn empty() -> Self {
        Self(Response::default())
    }

    pub(super) fn new(content_type: &str, body: impl Into<Bytes>) -> Self {
        Self(Response::new(Full::new(body.into()))).header("content-type", content_type)
    }

    pub(super) fn json(body: &Value) -> Self {
        Self::new("application/json", format!("{body:#}\n"))
    }

    pub(super) fn status(mut self, status: StatusCode) -> Self {
        *self.0.status_mut() = status;
        self
    }

    pub(super) fn header(mut self, name: &'static str, value: impl Display) -> Self {
        if let Ok(value) = HeaderValue::try_from(value.to_string()) {
            self.0.headers_mut().append(name, value);
        }
        self
    }

    pub(super) fn link(self, url: &str, relation: &str) -> Self {
        self.header("link", format_args!("<{url}>;rel=\"{relation}\""))
    }
}
