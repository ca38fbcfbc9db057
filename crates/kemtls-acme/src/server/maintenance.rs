//! A replica's background work. Above all it keeps its folder and the database in step, so that
//! `ca list`, `ca revoke` and `ca crl` work on any copy of the folder.

use std::{convert::Infallible, sync::Arc, time::Duration};

use super::{
    State, authorizations, blocked_keys::BlockedKeys, blocking, compromise, copies, nonce,
    revocations, rotation,
};
use crate::{Error, text, time};

const PAUSE: Duration = Duration::from_secs(3);

/// What one round leaves for the next. A warning is logged again only after a round without it.
#[derive(Default)]
struct Progress {
    rounds: u64,
    blocked_keys: BlockedKeys,
    warnings: Vec<String>,
}

pub(super) async fn run(state: &Arc<State>) -> Infallible {
    let mut progress = Progress::default();
    loop {
        let state = state.clone();
        progress =
            blocking(move || Ok::<_, Error>(round(&state, progress))).await.unwrap_or_default();
        tokio::time::sleep(PAUSE).await;
    }
}

fn round(state: &Arc<State>, mut progress: Progress) -> Progress {
    let now = time::now();
    // After a start, a validation under way may well have been our own.
    let due = if progress.rounds == 0 { i64::MAX } else { now };
    let is_time_to_prune = progress.rounds.is_multiple_of(100);
    let outcomes = [
        ("take up the new issuer", rotation::follow(state)),
        ("resume validations", authorizations::resume(state, due)),
        ("replace the HTTPS certificate", refresh_https(state, now)),
        ("share revocations", revocations::share(state).map(drop)),
        ("share blocked keys", progress.blocked_keys.share(state)),
        ("copy certificates to the folder", copies::catch_up(state)),
        ("revoke the certificates of a compromised key", compromise::run_due_searches(state)),
        ("remove what has expired", if is_time_to_prune { prune(state, now) } else { Ok(()) }),
    ];
    let warning = |(task, outcome): (_, Result<(), Error>)| {
        let error = outcome.err()?;
        Some(format!("warning: cannot {task}: {}", text::with_flag(&error, error.setting())))
    };
    let mut warnings: Vec<_> = outcomes.into_iter().filter_map(warning).collect();
    state.observations.count(|all| all.failing_tasks = warnings.len());
    warnings.extend(rotation::warning(state));
    warnings
        .iter()
        .filter(|line| !progress.warnings.contains(line))
        .for_each(|line| state.log(line));
    Progress { rounds: progress.rounds + 1, warnings, ..progress }
}

fn refresh_https(state: &State, now: i64) -> Result<(), Error> {
    if state.https.refresh(&state.settings, &state.ca, now)? {
        state.log("HTTPS has a new certificate");
    }
    Ok(())
}

/// Certificates, their orders and revocations are kept for good.
fn prune(state: &State, now: i64) -> Result<(), Error> {
    nonce::forget_expired(&state.store, now)?;
    let long_ago = [(now - time::DAY).into()];
    state.store.query("DELETE FROM acme_counters WHERE expires < $1", &long_ago)?;
    state
        .store
        .query("DELETE FROM acme_orders WHERE serial = '' AND expires < $1", &long_ago)
        .map(drop)
}
