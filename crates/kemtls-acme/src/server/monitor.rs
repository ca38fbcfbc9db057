//! A replica's health and its counters. Every label comes from our own tables, so no client can
//! add a series.

use std::{
    collections::BTreeMap,
    convert::Infallible,
    fmt,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::{Duration, SystemTime},
};

use kemtls_util::{sync, time::format_time};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::{State, blocking};

/// The time between two probes of the database, and the time that it has for one.
const PROBE_PAUSE: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// What one replica has done since it started.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Counts {
    /// Requests, by `ok` or the type of their problem.
    pub requests: BTreeMap<&'static str, u64>,
    /// Validations, by their challenge and by `valid` or `invalid`.
    pub validations: BTreeMap<(&'static str, &'static str), u64>,
    /// Certificates, by their key's algorithm.
    pub issued: BTreeMap<&'static str, u64>,
    /// Certificates that a client asked to have revoked.
    pub revoked: u64,
    /// The background tasks that failed in their last round.
    pub failing_tasks: usize,
}

#[derive(Default)]
pub(super) struct Observations {
    counts: Mutex<Counts>,
    is_database_down: AtomicBool,
}

/// A replica's health at one moment.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Health {
    /// `ok`, `degraded`, `database_down`, `revoked` or `expired`.
    pub status: &'static str,
    /// Whether a client could get a certificate.
    pub is_serving: bool,
    /// When the CA can issue no more.
    pub issuer_expiry: SystemTime,
    /// When the certificate for HTTPS expires.
    pub certificate_expiry: SystemTime,
}

/// A view of a running [`Server`](super::Server). Its calls never wait.
#[derive(Clone)]
pub struct Monitor(pub(super) Arc<State>);

impl Monitor {
    /// The health, by the clock and by the last probe of the database.
    pub fn health(&self) -> Health {
        let State { ca, https, observations, .. } = &*self.0;
        let (issuer_expiry, certificate_expiry) = (ca.not_after(), https.not_after());
        let mut issuers = ca.issuers().into_iter().flatten();
        let (status, is_serving) = if issuer_expiry.min(certificate_expiry) < SystemTime::now() {
            ("expired", false)
        } else if issuers.any(|issuer| issuer.is_current && issuer.revocation.is_some()) {
            ("revoked", false)
        } else if observations.is_database_down.load(Relaxed) {
            ("database_down", false)
        } else if sync::lock(&observations.counts).failing_tasks > 0 {
            ("degraded", true)
        } else {
            ("ok", true)
        };
        Health { status, is_serving, issuer_expiry, certificate_expiry }
    }

    /// The counters as they stand.
    pub fn counts(&self) -> Counts {
        sync::lock(&self.0.observations.counts).clone()
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").finish_non_exhaustive()
    }
}

impl Health {
    /// The body of `/health`. Anybody may ask for it, so the causes are left to the log.
    pub fn to_json(&self) -> Value {
        json!({
            "status": self.status,
            "issuer_expiry": format_time(self.issuer_expiry),
            "certificate_expiry": format_time(self.certificate_expiry),
        })
    }
}

impl Observations {
    pub(super) fn count(&self, change: impl FnOnce(&mut Counts)) {
        change(&mut sync::lock(&self.counts));
    }
}

/// Asks the database again and again, so that a health check costs it nothing and waits for nothing.
pub(super) async fn probe_database(state: &Arc<State>) -> Infallible {
    let is_down = &state.observations.is_database_down;
    loop {
        let reader = state.clone();
        let query = move || reader.store.query("SELECT name FROM acme_constants LIMIT 1", &[]);
        let mut probe = std::pin::pin!(blocking(query));
        let answer = match timeout(PROBE_TIMEOUT, &mut probe).await {
            Ok(answer) => answer,
            Err(_) => {
                is_down.store(true, Relaxed);
                probe.await
            }
        };
        is_down.store(answer.is_err(), Relaxed);
        sleep(PROBE_PAUSE).await;
    }
}
