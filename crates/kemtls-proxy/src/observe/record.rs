//! One connection's line in the log, and its part in the metrics.

use std::{
    fmt::Write,
    net::SocketAddr,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Instant,
};

use kemtls::{Negotiated, tokio::Shed};
use kemtls_util::text::printable;
use serde_json::{Value, json};

use super::{
    describe::{NOT_KEPT, facts},
    summary,
};
use crate::{
    Problem,
    net::Endpoint,
    plan::LogFormat,
    relay::Way,
    service::{Frontend, Shared},
};

/// How a connection ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Outcome {
    Ok,
    Handshake,
    /// The client named a certificate that is not kept, and will dial again.
    FellBack,
    NoRoute,
    Denied,
    Unreachable,
    Cut,
    Timeout,
    Limit,
    Shutdown,
}

impl Outcome {
    pub(super) const ALL: [Self; 10] = [
        Self::Ok,
        Self::Handshake,
        Self::FellBack,
        Self::NoRoute,
        Self::Denied,
        Self::Unreachable,
        Self::Cut,
        Self::Timeout,
        Self::Limit,
        Self::Shutdown,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Handshake => "handshake_failed",
            Self::FellBack => "fell_back",
            Self::NoRoute => "no_route",
            Self::Denied => "denied",
            Self::Unreachable => "unreachable",
            Self::Cut => "cut",
            Self::Timeout => "timeout",
            Self::Limit => "limit",
            Self::Shutdown => "shutdown",
        }
    }
}

/// What is known of one connection. Its line is written exactly once: at the first outcome, or when
/// the process drops the connection.
pub(crate) struct Record {
    frontend: Arc<Frontend>,
    /// `None` on a Unix socket.
    client: Option<SocketAddr>,
    /// The way that the client's bytes go.
    inward: Way,
    started: Instant,
    negotiated: Option<Negotiated>,
    client_names: Option<Vec<String>>,
    target: Option<Endpoint>,
    bytes_in: u64,
    bytes_out: u64,
    /// How many of the bytes that were counted in each direction did not arrive.
    lost_in: u64,
    lost_out: u64,
    /// Words that end the text line of a connection that had no error.
    remark: Option<&'static str>,
    is_confirmed: bool,
    is_written: bool,
}

impl Record {
    pub(crate) fn new(frontend: &Arc<Frontend>, client: Option<SocketAddr>, inward: Way) -> Self {
        Self {
            frontend: frontend.clone(),
            client,
            inward,
            started: Instant::now(),
            negotiated: None,
            client_names: None,
            target: None,
            bytes_in: 0,
            bytes_out: 0,
            lost_in: 0,
            lost_out: 0,
            remark: None,
            is_confirmed: false,
            is_written: false,
        }
    }

    pub(crate) fn shared(&self) -> &Shared {
        &self.frontend.shared
    }

    pub(crate) fn client(&self) -> Option<SocketAddr> {
        self.client
    }

    pub(crate) fn comes_from(&mut self, client: SocketAddr) {
        self.client = Some(client);
    }

    pub(crate) fn goes_to(&mut self, target: &Endpoint) {
        self.target = Some(target.clone());
    }

    /// Counts the addresses that were dialled in vain before another was.
    pub(crate) fn passed_over(&self, addresses: usize) {
        self.frontend.counters.passed_over.fetch_add(addresses as u64, Relaxed);
    }

    pub(crate) fn agreed(&mut self, negotiated: &Negotiated, client_names: Option<Vec<String>>) {
        (self.negotiated, self.client_names) = (Some(negotiated.clone()), client_names);
    }

    /// The peer's Finished has come, so the handshake counts.
    pub(crate) fn confirmed(&mut self) {
        if let (Some(negotiated), false) = (&self.negotiated, self.is_confirmed) {
            self.frontend.counters.handshake(negotiated);
            self.is_confirmed = true;
        }
    }

    pub(crate) fn count(&mut self, way: Way, len: usize) {
        let is_inward = way == self.inward;
        *(if is_inward { &mut self.bytes_in } else { &mut self.bytes_out }) += len as u64;
        self.frontend.counters.bytes(is_inward, len as u64);
    }

    /// Notes that `len` of the bytes that were counted have not reached their peer.
    pub(crate) fn not_delivered(&mut self, way: Way, len: u64) {
        if way == self.inward {
            self.lost_in = len.min(self.bytes_in);
        } else {
            self.lost_out = len.min(self.bytes_out);
        }
    }

    pub(crate) fn has_lost_data(&self) -> bool {
        self.lost_in > 0 || self.lost_out > 0
    }

    pub(crate) fn is_written(&self) -> bool {
        self.is_written
    }

    /// Leaves no line and no count, as for a balancer's check that the port is open.
    pub(crate) fn omit(&mut self) {
        self.is_written = true;
    }

    /// Logs a connection that did not end cleanly, but lost no data as far as we can tell.
    pub(crate) fn left(&mut self, remark: &'static str) {
        self.remark = Some(remark);
        self.write(Outcome::Cut, None);
    }

    /// Logs a handshake in which the client named a certificate that we do not keep.
    pub(crate) fn fell_back(&mut self) {
        self.frontend.counters.declined_certificates.fetch_add(1, Relaxed);
        self.remark = Some(NOT_KEPT);
        self.write(Outcome::FellBack, None);
    }

    pub(crate) fn succeed(&mut self) {
        self.write(Outcome::Ok, None);
    }

    pub(crate) fn fail(&mut self, outcome: Outcome, problem: impl Into<Problem>) {
        self.write(outcome, Some(self.shared().log.one_line(problem.into())));
    }

    /// Notes that the connection was refused, or had to make room for another.
    pub(crate) fn shed(&mut self, why: Shed) {
        self.fail(Outcome::Limit, &kemtls::Error::Shed(why));
    }

    fn write(&mut self, outcome: Outcome, error: Option<String>) {
        if std::mem::replace(&mut self.is_written, true) {
            return;
        }
        self.frontend.counters.ended(outcome);
        self.bytes_in -= self.lost_in;
        self.bytes_out -= self.lost_out;
        let client = self.client.map_or("unix".into(), |address| address.to_string());
        let log = &self.shared().log;
        match log.format {
            LogFormat::Text => log.push(&printable(&self.text(client, error))),
            LogFormat::Json => log.push_json("connection", self.json(client, outcome, error)),
        }
    }

    fn text(&self, mut line: String, error: Option<String>) -> String {
        line += ": ";
        if let Some(negotiated) = &self.negotiated {
            line += &summary(negotiated);
            if let Some(names) = &self.client_names {
                let _ = write!(line, ", client names {names:?}");
            }
            if let Some(target) = &self.target {
                if let Some(name) = &negotiated.server_name {
                    let _ = write!(line, ", for {name}");
                }
                let (bytes_in, bytes_out) = (self.bytes_in, self.bytes_out);
                let ms = self.started.elapsed().as_millis();
                let _ =
                    write!(line, ", to {target}, {bytes_in} bytes in, {bytes_out} out, {ms} ms");
            }
            if error.is_some() {
                line += ", ";
            } else if let Some(remark) = self.remark {
                line.extend([", ", remark]);
            }
        } else {
            line.extend(self.remark.filter(|_| error.is_none()));
        }
        line.extend(error.map(|error| format!("error: {error}")));
        line
    }

    fn json(&self, client: String, outcome: Outcome, error: Option<String>) -> Value {
        let mut line = json!({
            "listen": self.frontend.address,
            "client": client,
            "outcome": outcome.name(),
            "error": error,
            "to": self.target.as_ref().map(Endpoint::to_string),
            "bytes_in": self.bytes_in,
            "bytes_out": self.bytes_out,
            "ms": self.started.elapsed().as_micros() as f64 / 1000.0,
        });
        let handshake = self.negotiated.iter().flat_map(|negotiated| {
            let alpn = negotiated.alpn.as_ref().map(|protocol| protocol.escape_ascii().to_string());
            let more = json!({
                "stored_key_declined": negotiated.stored_key_declined,
                "server_name": negotiated.server_name,
                "alpn": alpn,
                "client_names": self.client_names,
                "client_pq_authentication": negotiated.client_auth.map(|auth| auth.post_quantum),
            });
            [facts(negotiated), more]
        });
        let fall_back =
            (outcome == Outcome::FellBack).then(|| json!({ "kept_certificate_declined": true }));
        for part in handshake.chain(fall_back) {
            if let (Value::Object(line), Value::Object(part)) = (&mut line, part) {
                line.extend(part);
            }
        }
        line
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        if !self.is_written {
            self.fail(Outcome::Shutdown, "the connection was cut because the process is stopping");
        }
    }
}
