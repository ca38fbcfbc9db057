//! `/health`: whether a balancer should send connections here, and how strong they can be.

use std::{
    sync::{Arc, atomic::Ordering},
    time::SystemTime,
};

use kemtls_util::time::format_time;
use serde_json::{Value, json};

use super::metrics::Kind;
use crate::{
    lock,
    service::{Frontend, Shared},
    status::{Findings, State},
};

/// Whether every listener can serve some client, and the details.
pub(super) fn check(shared: &Shared, frontends: &[Arc<Frontend>]) -> (bool, Value) {
    let (now, mut worst) = (SystemTime::now(), State::Ok);
    let mut listeners = Vec::new();
    for frontend in frontends {
        let findings = frontend.service().status().at(now);
        worst = worst.max(findings.state);
        listeners.push(describe(frontend, &findings));
    }
    let is_draining =
        shared.draining.load(Ordering::Acquire) && !shared.has_successor.load(Ordering::Relaxed);
    let details = json!({
        "status": if is_draining { "draining" } else { worst.name() },
        "connections": shared.admission.connections(),
        "last_reload_successful": !lock(&shared.reloads).is_behind,
        "listeners": listeners,
    });
    (worst.is_serving() && !is_draining, details)
}

fn describe(frontend: &Frontend, findings: &Findings) -> Value {
    let (service, handshakes) = (frontend.service(), lock(&frontend.counters.handshakes).clone());
    let count = |holds: fn(&Kind) -> bool| -> u64 {
        handshakes.iter().filter(|(kind, _)| holds(kind)).map(|(_, count)| count).sum()
    };
    let status = service.status();
    json!({
        "listen": frontend.address,
        "status": findings.state.name(),
        // Only their number is given, since their texts name files and anybody may ask here.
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
