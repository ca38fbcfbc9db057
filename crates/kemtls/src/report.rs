//! A handshake as named fields, which the command's reports, the proxy's log and the bindings to
//! other languages all show. Fields keep their names and meanings, and more may be added.

use std::{borrow::Cow, time::Duration};

use crate::{HandshakeStats, Negotiated};

/// A field's name and its value.
pub type Field = (&'static str, Value);

/// The value of a [`Field`].
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// The field does not apply.
    Null,
    /// Whether something holds.
    Flag(bool),
    /// A number of bytes.
    Count(usize),
    /// A time.
    Milliseconds(f64),
    /// A name, or a sentence.
    Text(Cow<'static, str>),
}

/// What was agreed.
pub fn agreed(negotiated: &Negotiated) -> impl Iterator<Item = Field> + use<> {
    let name = |name: &'static str| Value::Text(name.into());
    let client = negotiated.client_auth.map(|auth| auth.algorithm.info().name);
    [
        ("protocol", Value::Text(negotiated.protocol.to_string().into())),
        ("group", name(negotiated.group.info.name)),
        ("server_auth", name(negotiated.server_auth.algorithm.info().name)),
        ("client_auth", client.map_or(Value::Null, name)),
        ("cipher_suite", name(negotiated.cipher_suite.name)),
        ("pq_key_exchange", Value::Flag(negotiated.pq_key_exchange())),
        ("pq_authentication", Value::Flag(negotiated.pq_authentication())),
        ("cached_certificate", Value::Flag(negotiated.cached_certificate)),
        ("issuers_omitted", Value::Flag(negotiated.issuers_omitted)),
        ("kept_certificate", Value::Flag(negotiated.kept_certificate)),
        ("kept_certificate_declined", Value::Flag(negotiated.kept_certificate_declined)),
        ("resumed", Value::Flag(negotiated.resumed)),
        ("hello_retry", Value::Flag(negotiated.hello_retry)),
    ]
    .into_iter()
}

/// What the handshake cost.
pub fn costs(stats: HandshakeStats) -> impl Iterator<Item = Field> {
    let time = |time: Option<_>| time.map(milliseconds).map_or(Value::Null, Value::Milliseconds);
    [
        ("handshake_bytes_sent", Value::Count(stats.bytes_sent)),
        ("handshake_bytes_received", Value::Count(stats.bytes_received)),
        ("ms_to_send", time(stats.time_to_send)),
        ("ms_to_authenticated", time(stats.time_to_authenticated)),
    ]
    .into_iter()
}

/// A time as a report gives it, to the microsecond.
pub fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

impl Value {
    /// The same value as a type that can hold each kind, such as `serde_json::Value`.
    pub fn convert<T>(self) -> T
    where
        T: From<()> + From<bool> + From<usize> + From<f64> + From<String>,
    {
        match self {
            Self::Null => ().into(),
            Self::Flag(flag) => flag.into(),
            Self::Count(count) => count.into(),
            Self::Milliseconds(time) => time.into(),
            Self::Text(text) => text.into_owned().into(),
        }
    }
}
