//! Whether a balancer should send connections here, and how strong they can be.

use std::{
    sync::{Arc, atomic::Ordering},
    time::SystemTime,
};

use kemtls::pki::format_time;
use serde_json::{Value, json};

use super::metrics::Kind;
use crate::{
    lock,
    service::{Front, Shared},
    status::Share,
};

/// Whether all is well, and the details.
pub(super) fn check(shared: &Shared, fronts: &[Arc<Front>]) -> (bool, Value) {
    let now = SystemTime::now();
    let is_shut = |front: &Arc<Front>| front.service().status().stale_crl(now) == Share::All;
    let has_expired = |front: &Arc<Front>| {
        let last = front.service().status().expiries.iter().max().copied();
        last.is_some_and(|last| last < now)
    };
    let status = if shared.draining.load(Ordering::Relaxed) {
        "draining"
    } else if fronts.iter().any(has_expired) {
        "expired"
    } else if fronts.iter().any(is_shut) {
        "stale_crl"
    } else {
        "ok"
    };
    let details = json!({
        "status": status,
        "connections": shared.gate.open(),
        "last_reload_successful": !lock(&shared.reloads).is_behind,
        "listeners": fronts.iter().map(|front| describe(front, now)).collect::<Vec<_>>(),
    });
    (status == "ok", details)
}

fn describe(front: &Front, now: SystemTime) -> Value {
    let (service, handshakes) = (front.service(), lock(&front.counters.handshakes).clone());
    let count = |holds: fn(&Kind) -> bool| -> u64 {
        handshakes.iter().filter(|(kind, _)| holds(kind)).map(|(_, count)| count).sum()
    };
    let status = service.status();
    json!({
        "listen": front.address,
        "pq_key_exchange": status.pq_key_exchange.name(),
        "pq_authentication": status.pq_authentication.name(),
        "certificate_expiry": status.expiries.iter().min().copied().map(format_time),
        "stale_crl": status.stale_crl(now).name(),
        "handshakes": {
            "total": count(|_| true),
            "pq_key_exchange": count(|kind| kind.pq_key_exchange),
            "pq_authentication": count(|kind| kind.pq_authentication),
        },
    })
}
