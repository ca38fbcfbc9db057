//! What a handshake agreed, as a line for people and as JSON for programs.

use kemtls::{Authentication, Negotiated};
use serde_json::{Value, json};

pub(super) const NOT_KEPT: &str = "fell back: the kept certificate was declined";

/// The fields that a report and a line of the JSON log share.
pub fn facts(negotiated: &Negotiated) -> Value {
    json!({
        "protocol": negotiated.protocol.to_string(),
        "group": negotiated.group.info.name,
        "server_auth": negotiated.server_auth.algorithm.info().name,
        "client_auth": negotiated.client_auth.map(|auth| auth.algorithm.info().name),
        "cipher_suite": negotiated.cipher_suite.name,
        "pq_key_exchange": negotiated.pq_key_exchange(),
        "pq_authentication": negotiated.pq_authentication(),
        "cached_certificate": negotiated.cached_certificate,
        "issuers_omitted": negotiated.issuers_omitted,
        "kept_certificate": negotiated.kept_certificate,
        "kept_certificate_declined": negotiated.kept_certificate_declined,
        "resumed": negotiated.resumed,
        "hello_retry": negotiated.hello_retry,
    })
}

/// Describes a handshake in one line, in which every fall-back shows.
pub fn summary(negotiated: &Negotiated) -> String {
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
        (negotiated.issuers_omitted, "issuers omitted"),
        (negotiated.kept_certificate, "kept certificate"),
        (negotiated.hello_retry, "hello retry"),
        (negotiated.stored_key_declined, "fell back: the stored key was declined"),
        (negotiated.kept_certificate_declined, NOT_KEPT),
    ];
    parts.extend(notes.iter().filter(|(holds, _)| *holds).map(|(_, note)| note.to_string()));
    parts.join(", ")
}
