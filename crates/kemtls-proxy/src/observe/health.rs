//! Whether a balancer should send connections here, and how strong they can be.

use std::{
    sync::{Arc, atomic::Ordering},
    time::SystemTime,
};

use kemtls_util::time::format_time;
use serde_json::{Value, json};

use super::metrics::Kind;
use crate::{
    lock,
    service::{Front, Shared},
    status::{Findings, State},
};

/// Whether every listener can serve some client, and the details.
pub(super) fn check(shared: &Shared, fronts: &[Arc<Front>]) -> (bool, Value) {
    let (now, mut worst) = (SystemTime::now(), State::Ok);
    let mut listeners = Vec::new();
    for front in fronts {
        let findings = front.service().status().at(now);
        worst = worst.max(findings.state);
        listeners.push(describe(front, &findings));
    }
    let is_draining = shared.draining.load(Ordering::Relaxed);
    let details = json!({
        "status": if is_draining { "draining" } else { worst.name() },
        "connections": shared.admission.connections(),
        "last_reload_successful": !lock(&shared.reloads).is_behind,
        "listeners": listeners,
    });
    (worst.is_serving() && !is_draining, details)
}

fn describe(front: &Front, findings: &Findings) -> Value {
    let (service, handshakes) = (front.service(), lock(&front.counters.handshakes).clone());
    let count = |holds: fn(&Kind) -> bool| -> u64 {
        handshakes.iter().filter(|(kind, _)| holds(kind)).map(|(_, count)| count).sum()
    };
    let status = service.status();
    json!({
        "listen": front.address,
        "status": findings.state.name(),
        // Their words name files, and anybody may ask here, so those are in the log alone.
        "problems": findings.problems.len(),
        "pq_key_exchange": status.pq_key_exchange.name(),
        "pq_authentication": findings.pq_authentication.name(),
        "certificate_expiry": status.first_expiry().map(format_time),
        "stale_crl": findings.stale_crl.name(),
        "handshakes": {
            "total": count(|_| true),
            "pq_key_exchange": count(|kind| kind.pq_key_exchange),
            "pq_authentication": count(|kind| kind.pq_authentication),
        },
    })
}
