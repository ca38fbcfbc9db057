//! What a handshake agreed, as a line for people and as JSON for programs.

use kemtls::{Authentication, Negotiated, report};
use serde_json::Value;

pub(super) const NOT_KEPT: &str = "fell back: the kept certificate was declined";

/// The fields that a report and a line of the JSON log share.
pub(super) fn facts(negotiated: &Negotiated) -> Value {
    report::agreed(negotiated).map(|(name, value)| (name, value.convert::<Value>())).collect()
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
