//! `acme serve --metrics`: the CA's health and counters, on the proxy's server for those.

use kemtls_acme::server::Monitor;
use kemtls_proxy::{Log, Monitored, Page};
use kemtls_util::time::seconds;
use serde_json::Value;

pub(super) struct Metrics {
    pub(super) monitor: Monitor,
    pub(super) log: Log,
}

impl Monitored for Metrics {
    fn health(&self) -> (bool, Value) {
        let health = self.monitor.health();
        (health.is_serving, health.to_json())
    }

    fn metrics(&self, page: &mut Page) {
        let (health, counts) = (self.monitor.health(), self.monitor.counts());
        page.begin("acme_requests_total", "Requests, by ok or the type of their problem");
        for (result, count) in &counts.requests {
            page.sample(&[("result", result)], count);
        }
        page.begin("acme_validations_total", "Validations, by challenge and result");
        for ((challenge, result), count) in &counts.validations {
            page.sample(&[("challenge", challenge), ("result", result)], count);
        }
        page.begin("acme_certificates_total", "Certificates issued, by their key's algorithm");
        for (algorithm, count) in &counts.issued {
            page.sample(&[("algorithm", algorithm)], count);
        }
        page.begin("acme_revocations_total", "Certificates that a client asked to have revoked");
        page.sample(&[], counts.revoked);
        page.begin("acme_failing_tasks", "Background tasks that failed in their last round");
        page.sample(&[], counts.failing_tasks);
        page.begin("acme_issuer_expiry_seconds", "When the CA can issue no more");
        page.sample(&[], seconds(health.issuer_expiry));
        page.begin("certificate_expiry_seconds", "When the certificate for HTTPS expires");
        page.sample(&[], seconds(health.certificate_expiry));
        page.begin("health", "1 for the status that /health gives");
        page.sample(&[("status", &health.status)], 1);
        page.describe_log(&self.log);
    }
}
