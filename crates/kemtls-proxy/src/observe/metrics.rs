//! Counters, in Prometheus's text format. Every label's value comes from our own tables or from
//! the configuration, so no peer can add a series.

use std::{
    collections::BTreeMap,
    fmt::{Display, Write},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::SystemTime,
};

use kemtls::{Negotiated, Protocol};

use super::{Log, Outcome};
use crate::{
    lock,
    service::{Frontend, Shared},
};

/// The counters of one listener.
#[derive(Default)]
pub(crate) struct Counters {
    outcomes: [AtomicU64; Outcome::ALL.len()],
    pub(super) handshakes: Mutex<BTreeMap<Kind, u64>>,
    hello_retries: AtomicU64,
    declined_keys: AtomicU64,
    pub(super) declined_certificates: AtomicU64,
    issuers_omitted: AtomicU64,
    kept_certificates: AtomicU64,
    pub(super) passed_over: AtomicU64,
    bytes_in: AtomicU64,
    bytes_out: AtomicU64,
}

/// The labels by which handshakes are counted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Kind {
    protocol: &'static str,
    group: &'static str,
    server_auth: &'static str,
    client_auth: &'static str,
    pub(super) pq_key_exchange: bool,
    pub(super) pq_authentication: bool,
    resumed: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Reloads {
    pub(crate) succeeded: u64,
    pub(crate) failed: u64,
    /// What is in force is not what the files say.
    pub(crate) is_behind: bool,
    pub(crate) crl_fetches: Attempts,
    pub(crate) acme_renewals: Attempts,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Attempts {
    succeeded: u64,
    failed: u64,
}

impl Attempts {
    pub(crate) fn count(&mut self, has_succeeded: bool) {
        *(if has_succeeded { &mut self.succeeded } else { &mut self.failed }) += 1;
    }

    fn render(self, page: &mut Page) {
        page.sample(&[("result", &"ok")], self.succeeded);
        page.sample(&[("result", &"failed")], self.failed);
    }
}

impl Counters {
    pub(super) fn handshake(&self, agreed: &Negotiated) {
        let kind = Kind {
            protocol: match agreed.protocol {
                Protocol::Kemtls => "kemtls",
                Protocol::KemtlsPdk => "kemtls-pdk",
                _ => "tls13",
            },
            group: agreed.group.info.name,
            server_auth: agreed.server_auth.algorithm.info().name,
            client_auth: match agreed.client_auth {
                Some(client) if client.post_quantum => "post-quantum",
                Some(_) => "classical",
                None => "none",
            },
            pq_key_exchange: agreed.pq_key_exchange(),
            pq_authentication: agreed.pq_authentication(),
            resumed: agreed.resumed,
        };
        *lock(&self.handshakes).entry(kind).or_default() += 1;
        self.hello_retries.fetch_add(agreed.hello_retry.into(), Relaxed);
        self.declined_keys.fetch_add(agreed.stored_key_declined.into(), Relaxed);
        self.declined_certificates.fetch_add(agreed.kept_certificate_declined.into(), Relaxed);
        self.issuers_omitted.fetch_add(agreed.issuers_omitted.into(), Relaxed);
        self.kept_certificates.fetch_add(agreed.kept_certificate.into(), Relaxed);
    }

    pub(super) fn bytes(&self, is_inward: bool, len: u64) {
        (if is_inward { &self.bytes_in } else { &self.bytes_out }).fetch_add(len, Relaxed);
    }

    pub(super) fn ended(&self, outcome: Outcome) {
        self.outcomes.get(outcome as usize).map(|count| count.fetch_add(1, Relaxed));
    }
}

pub(super) fn render(shared: &Shared, frontends: &[Arc<Frontend>], page: &mut Page) {
    page.begin("connections_open", "Connections now, handshakes included");
    page.sample(&[], shared.admission.connections());
    page.begin("connections_limit", "The most connections at a time");
    page.sample(&[], shared.admission.limit());
    render_listeners(page, frontends);

    let reloads = *lock(&shared.reloads);
    page.begin("crl_next_update_seconds", "When the first revocation list goes stale");
    let now = SystemTime::now();
    let stale =
        frontends.iter().filter_map(|frontend| frontend.service().status().first_stale_crl(now));
    stale.min().inspect(|time| page.sample(&[], since_1970(*time)));
    page.begin("crl_life_left_ratio", "The share of its lifetime that such a list has left");
    let shares = frontends.iter().filter_map(|it| it.service().status().crl_life_left(now));
    shares.reduce(f64::min).inspect(|share| page.sample(&[], format_args!("{share:.4}")));
    page.begin("reloads_total", "Reloads, by result");
    Attempts { succeeded: reloads.succeeded, failed: reloads.failed }.render(page);
    page.begin("crl_fetches_total", "Downloads of revocation lists, by result");
    reloads.crl_fetches.render(page);
    page.begin("acme_renewals_total", "Certificates got by ACME, and failures to get or check one");
    reloads.acme_renewals.render(page);
    page.begin("last_reload_successful", "0 while what is in force is not what the files say");
    page.sample(&[], u8::from(!reloads.is_behind));
    page.describe_log(&shared.log);
}

fn render_listeners(page: &mut Page, frontends: &[Arc<Frontend>]) {
    page.begin("connections_total", "Connections that have ended, by outcome");
    for frontend in frontends {
        for (outcome, count) in Outcome::ALL.iter().zip(&frontend.counters.outcomes) {
            let labels: &Labels<'_> =
                &[("listen", &frontend.address), ("outcome", &outcome.name())];
            page.sample(labels, count.load(Relaxed));
        }
    }
    page.begin("handshakes_total", "Completed handshakes, by what they agreed");
    for frontend in frontends {
        for (kind, count) in lock(&frontend.counters.handshakes).iter() {
            let labels: &Labels<'_> = &[
                ("listen", &frontend.address),
                ("protocol", &kind.protocol),
                ("group", &kind.group),
                ("server_auth", &kind.server_auth),
                ("client_auth", &kind.client_auth),
                ("pq_key_exchange", &kind.pq_key_exchange),
                ("pq_authentication", &kind.pq_authentication),
                ("resumed", &kind.resumed),
            ];
            page.sample(labels, count);
        }
    }
    page.begin("shortened_handshakes_total", "Handshakes that kept certificates off the wire");
    for Frontend { address, counters, .. } in frontends.iter().map(|frontend| &**frontend) {
        for (kind, count) in [
            ("issuers_omitted", &counters.issuers_omitted),
            ("kept_certificate", &counters.kept_certificates),
        ] {
            page.sample(&[("listen", address), ("kind", &kind)], count.load(Relaxed));
        }
    }
    page.begin("fallbacks_total", "Handshakes and dials that could not go as first tried");
    for Frontend { address, counters, .. } in frontends.iter().map(|frontend| &**frontend) {
        for (kind, count) in [
            ("hello_retry", &counters.hello_retries),
            ("stored_key_declined", &counters.declined_keys),
            ("kept_certificate_declined", &counters.declined_certificates),
            ("passed_over", &counters.passed_over),
        ] {
            page.sample(&[("listen", address), ("kind", &kind)], count.load(Relaxed));
        }
    }
    page.begin("bytes_total", "Data carried from clients (in) and to them (out)");
    for Frontend { address, counters, .. } in frontends.iter().map(|frontend| &**frontend) {
        for (way, count) in [("in", &counters.bytes_in), ("out", &counters.bytes_out)] {
            page.sample(&[("listen", address), ("direction", &way)], count.load(Relaxed));
        }
    }
    page.begin("certificate_expiry_seconds", "When the first of our certificates expires");
    for frontend in frontends {
        if let Some(first) = frontend.service().status().first_expiry() {
            page.sample(&[("listen", &frontend.address)], since_1970(first));
        }
    }
    page.begin("certificate_life_left_ratio", "The least share of its lifetime that one has left");
    for frontend in frontends {
        if let Some(share) = frontend.service().status().certificate_life_left(SystemTime::now()) {
            page.sample(&[("listen", &frontend.address)], format_args!("{share:.4}"));
        }
    }
    page.begin("health", "1 for the status that /health gives a listener");
    for frontend in frontends {
        let status = frontend.service().status().at(SystemTime::now()).state.name();
        page.sample(&[("listen", &frontend.address), ("status", &status)], 1);
    }
}

type Labels<'a> = [(&'a str, &'a dyn Display)];

/// The body of `/metrics`. Each name on it begins with `kemtls_`.
#[derive(Default)]
pub struct Page {
    pub(super) text: String,
    family: &'static str,
}

impl Page {
    /// Adds how many lines the log has dropped.
    pub fn describe_log(&mut self, log: &Log) {
        self.begin("log_lines_dropped_total", "Lines that the log's reader did not take");
        self.sample(&[], log.dropped());
    }

    /// Starts a family, which is a counter if its name ends in `_total`, and otherwise a gauge.
    pub fn begin(&mut self, family: &'static str, help: &str) {
        let kind = if family.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(self.text, "# HELP kemtls_{family} {help}\n# TYPE kemtls_{family} {kind}");
        self.family = family;
    }

    /// Adds a value to the family that was started last.
    pub fn sample(&mut self, labels: &Labels<'_>, value: impl Display) {
        let labels = labels.iter().map(|(name, value)| {
            let value = value.to_string().replace('\\', r"\\").replace('\n', r"\n");
            format!("{name}=\"{}\"", value.replace('"', "\\\""))
        });
        let labels = labels.collect::<Vec<_>>().join(",");
        let labels = if labels.is_empty() { labels } else { format!("{{{labels}}}") };
        let _ = writeln!(self.text, "kemtls_{}{labels} {value}", self.family);
    }
}

fn since_1970(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
