//! What a handshake came to: a line for people, and an object for programs.

use std::time::Duration;

use kemtls::{Authentication, HandshakeStats, Negotiated};
use serde_json::{Value, json};

/// The object of `--report` and `demo --json`.
pub(crate) fn json(negotiated: &Negotiated, stats: HandshakeStats) -> Value {
    json!({
        "protocol": negotiated.protocol.to_string(),
        "group": negotiated.group.info.name,
        "server_auth": negotiated.server_auth.algorithm.info().name,
        "client_auth": negotiated.client_auth.map(|auth| auth.algorithm.info().name),
        "cipher_suite": negotiated.cipher_suite.name,
        "pq_key_exchange": negotiated.pq_key_exchange(),
        "pq_authentication": negotiated.pq_authentication(),
        "cached_certificate": negotiated.cached_certificate,
        "resumed": negotiated.resumed,
        "hello_retry": negotiated.hello_retry,
        "handshake_bytes_sent": stats.bytes_sent,
        "handshake_bytes_received": stats.bytes_received,
        "ms_to_send": stats.time_to_send.map(milliseconds),
        "ms_to_authenticated": stats.time_to_authenticated.map(milliseconds),
    })
}

/// Whether a file holds nothing, or nothing but an earlier report.
pub(crate) fn is_replaceable(content: &[u8]) -> bool {
    let parsed = serde_json::from_slice::<Value>(content);
    content.is_empty() || parsed.is_ok_and(|report| report.get("ms_to_authenticated").is_some())
}

pub(crate) fn milliseconds(time: Duration) -> f64 {
    time.as_micros() as f64 / 1000.0
}

/// One line, in which every fall-back shows.
pub(crate) fn summary(negotiated: &Negotiated) -> String {
    let strength = |post_quantum| if post_quantum { "post-quantum" } else { "not post-quantum" };
    let side = |side, auth: Authentication| {
        format!("{side} {} ({})", auth.algorithm, strength(auth.post_quantum))
    };
    let mut parts = vec![
        negotiated.protocol.to_string(),
        format!("key exchange {} ({})", negotiated.group, strength(negotiated.pq_key_exchange())),
        side("server", negotiated.server_auth),
    ];
    parts.extend(negotiated.client_auth.map(|auth| side("client", auth)));
    parts.push(negotiated.cipher_suite.name.into());
    parts.extend(
        negotiated.alpn.as_ref().map(|protocol| format!("ALPN {}", protocol.escape_ascii())),
    );
    let notes = [
        (negotiated.resumed, "resumed"),
        (negotiated.cached_certificate, "cached certificate"),
        (negotiated.hello_retry, "hello retry"),
        (negotiated.stored_key_declined, "fell back: the stored key was declined"),
    ];
    parts.extend(notes.iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_string()));
    parts.join(", ")
}
