//! What a handshake came to: a line for people, and an object for programs.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use kemtls::{Authentication, HandshakeStats, Negotiated};
use kemtls_pki::{Access, AtomicFile, Overwrite};
use serde_json::{Value, json};

use crate::{failure::Failure, options, output};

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

/// Where a report will go, checked before connecting.
pub(crate) enum File {
    /// Made only once there is a report, so that a signal leaves no temporary file behind.
    Regular(PathBuf, Overwrite),
    /// A pipe, whose reader would take a trial for the end, or a device.
    Open(AtomicFile),
    /// Opened anew, a redirected one would have two positions, and overwrite itself.
    Stdout,
    Stderr,
}

impl File {
    pub(crate) fn new(path: &Path, force: bool) -> Result<Self, Failure> {
        match path.to_str() {
            Some("-" | "/dev/stdout") => return Ok(Self::Stdout),
            Some("/dev/stderr") => return Ok(Self::Stderr),
            _ => {}
        }
        let overwrite = options::overwrite(force || is_replaceable(path));
        let trial = AtomicFile::create(path, Access::Public, overwrite)?;
        Ok(match fs::metadata(path) {
            Ok(found) if !found.is_file() => Self::Open(trial),
            _ => Self::Regular(path.into(), overwrite),
        })
    }

    pub(crate) fn write(self, report: &Value) -> Result<(), Failure> {
        let file = match self {
            Self::Regular(path, overwrite) => AtomicFile::create(path, Access::Public, overwrite)?,
            Self::Open(file) => file,
            Self::Stdout => return output::print_json(report),
            Self::Stderr => {
                output::note(format_args!("{report:#}"));
                return Ok(());
            }
        };
        Ok(file.commit(format!("{report:#}\n").as_bytes())?)
    }
}

/// Whether a file holds nothing, or nothing but an earlier report.
fn is_replaceable(path: &Path) -> bool {
    let is_report = |content: &[u8]| {
        let parsed = serde_json::from_slice::<Value>(content);
        parsed.is_ok_and(|report| report.get("ms_to_authenticated").is_some())
    };
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() < 4096)
        && fs::read(path).is_ok_and(|content| content.is_empty() || is_report(&content))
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
