//! What a proxy does for itself between reloads: it fetches CRLs and renews certificates.
//!
//! All that waits for a CA runs on a thread of its own. The results are put in force on the thread
//! that reloads, and without reading any other file, so neither `no-watch` nor a fault elsewhere
//! holds them back.

use std::{
    collections::HashMap,
    sync::{Arc, atomic::Ordering},
    thread::{self, JoinHandle},
    time::{Duration, Instant, SystemTime},
};

use kemtls::{
    TrustStore,
    pki::{Crl, Usage, VerifyError},
};
use kemtls_util::time::format_time;

use crate::{
    Naming, Problem, Renewal,
    load::{DOWNLOAD_TIMEOUT, Loader},
    lock,
    plan::{AcmePlan, CrlUrl, ListenerPlan, Plan, ServePlan},
    reload::{Stamps, stamps_of},
    service::{Frontend, Service, Shared},
};

const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// The pause after a failed download doubles up to this.
const LONGEST_RETRY: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct Upkeep {
    /// With each, the number of known issuers that had no list when it last started.
    downloads: HashMap<CrlUrl, (Task<Download>, usize)>,
    renewals: HashMap<AcmePlan, Task<Renewal>>,
    /// By the listener's index.
    folders: HashMap<usize, Folder>,
    /// This waits for the next tick, since a task is made only at its first.
    is_hurried: bool,
}

type Download = Result<Vec<Crl>, Problem>;

/// Work that is done again and again.
struct Task<T> {
    running: Option<JoinHandle<T>>,
    /// When the last run ended, and the pause after it.
    rest: (Instant, Duration),
    /// It is to run at the next chance, even if it is running now.
    is_hurried: bool,
    /// The pause after the last run if that failed, and otherwise zero.
    last_retry: Duration,
    warnings: Warnings,
}

/// A listener's stored certificates, as they were last seen.
#[derive(Default)]
struct Folder {
    stamps: Stamps,
    /// When to read them again although they are unchanged. One may not have been valid yet.
    retry: Option<Instant>,
    warnings: Warnings,
}

/// The problems of the last run, which are not logged again while they last.
#[derive(Default)]
struct Warnings(Vec<String>);

impl Upkeep {
    /// Has every CA asked at the next tick.
    pub(crate) fn hurry(&mut self) {
        self.is_hurried = true;
    }

    pub(crate) fn on_tick(
        &mut self,
        plan: &Plan,
        loader: &mut Loader<'_>,
        shared: &Shared,
        frontends: &[Arc<Frontend>],
    ) {
        loader.keep_new_signers().into_iter().for_each(|problem| shared.log.warn(problem));
        if self.fetch_crls(plan.process.crl_refresh, loader, shared) {
            frontends.iter().for_each(|frontend| frontend.replace(frontend.service()));
        }
        let listeners = plan.listeners.iter().zip(frontends).enumerate();
        let listeners: Vec<_> = listeners
            .filter_map(|(index, (listener, frontend))| match listener {
                ListenerPlan::Serve(plan) => Some((index, plan, plan.acme.as_ref()?, frontend)),
                ListenerPlan::Tunnel(_) => None,
            })
            .collect();
        self.renewals.retain(|known, _| listeners.iter().any(|(_, _, acme, _)| *acme == known));
        for (index, plan, acme, frontend) in listeners {
            let task = self.renewals.entry(acme.clone()).or_insert_with(Task::due);
            task.is_hurried |= self.is_hurried;
            renew(task, acme, loader, shared);
            let folder = self.folders.entry(index).or_default();
            task.is_hurried |= folder.take_up(plan, acme, frontend, loader);
        }
        self.is_hurried = false;
    }

    /// Gives whether new lists are in force.
    fn fetch_crls(&mut self, refresh: Duration, loader: &mut Loader<'_>, shared: &Shared) -> bool {
        let (urls, mut is_changed) = (loader.crl_urls(), false);
        self.downloads.retain(|known, _| urls.iter().any(|(url, _)| url == known));
        for (url, started_behind) in urls {
            let (task, unlisted) = self.downloads.entry(url.clone()).or_insert_with(|| {
                // The first download was made when the files were read.
                lock(&shared.reloads).crl_fetches.count(!started_behind);
                let mut task = Task::due();
                task.schedule(loader.fetched(&url), refresh, started_behind);
                (task, 0)
            });
            task.is_hurried |= self.is_hurried;
            // After a rotation, a peer can show the new issuer before its list has been fetched.
            let roots = loader.roots_of(&url);
            let is_rested = task.running.is_none() && task.rest.0.elapsed() >= SHORTEST_PAUSE;
            if task.is_due() || is_rested && issuers_without_crl(&roots) > *unlisted {
                let (agent, url) = (loader.agent.clone(), url.clone());
                *unlisted = issuers_without_crl(&roots);
                task.start(move || agent.download(&url.url, &roots, DOWNLOAD_TIMEOUT), shared);
            }
            let Some(downloaded) = task.outcome() else { continue };
            let outcome = downloaded.and_then(|lists| loader.take_up(&url, lists));
            if let Ok(true) = outcome {
                shared.log.note("crls_renewed", format!("a new CRL from {} is in force", url.url));
                (is_changed, *unlisted) = (true, 0);
            }
            lock(&shared.reloads).crl_fetches.count(outcome.is_ok());
            task.schedule(loader.fetched(&url), refresh, outcome.is_err());
            let refusal = outcome.err().map(|problem| problem.within("the old CRL stays"));
            let unkept = loader.keep(&url).err();
            task.warnings.replace(refusal.into_iter().chain(unkept), shared);
        }
        is_changed
    }
}

fn renew(task: &mut Task<Renewal>, acme: &AcmePlan, loader: &Loader<'_>, shared: &Shared) {
    // A process that drains has stopped listening, or has a successor.
    if task.is_due() && !shared.draining.load(Ordering::Relaxed) {
        let (agent, acme, last_retry) = (loader.agent.clone(), acme.clone(), task.last_retry);
        task.start(move || agent.renew(&acme, last_retry), shared);
    }
    let Some(Renewal { obtained, problems, pause }) = task.outcome() else { return };
    for identity in &obtained {
        let (names, end) = (identity.names().join(", "), format_time(identity.not_after()));
        let key = identity.key().algorithm();
        let message = format!("got a certificate for {names} ({key}), valid until {end}");
        shared.log.note("certificate_obtained", message);
        lock(&shared.reloads).acme_renewals.count(true);
    }
    problems.iter().for_each(|_| lock(&shared.reloads).acme_renewals.count(false));
    task.last_retry = if problems.is_empty() { Duration::ZERO } else { pause };
    let context = format!("ACME failed for {}, and is tried again", acme.names.join(", "));
    task.warnings.replace(problems.into_iter().map(|problem| problem.within(&context)), shared);
    task.rest.1 = pause;
}

fn issuers_without_crl(roots: &[TrustStore]) -> usize {
    let now = SystemTime::now();
    let verdicts = roots.iter().flat_map(|store| {
        [Usage::Client, Usage::Server]
            .into_iter()
            .flat_map(move |side| store.issuer_verdicts(side, now))
    });
    verdicts.filter(|verdict| matches!(verdict, Err(VerifyError::NoCrl { .. }))).count()
}

impl Task<Download> {
    /// The next download comes by half of the time that any list has left, so that failures still
    /// leave several more attempts.
    fn schedule(&mut self, lists: &[Crl], refresh: Duration, has_failed: bool) {
        let now = SystemTime::now();
        let half = |end: SystemTime| match end.duration_since(now) {
            Ok(left) => left / 2,
            // The longer a list has been stale, the less likely is a new one in the next second.
            Err(past) => (past.duration() / 2).min(LONGEST_RETRY),
        };
        let retry = has_failed.then(|| (2 * self.last_retry).clamp(SHORTEST_PAUSE, LONGEST_RETRY));
        let limits = lists.iter().filter_map(Crl::next_update).map(half).chain(retry);
        self.rest.1 = limits.fold(refresh, Duration::min).max(SHORTEST_PAUSE);
        self.last_retry = retry.unwrap_or_default();
    }
}

impl Folder {
    /// Puts in force what this process or another has stored. Gives whether a file has vanished.
    fn take_up(
        &mut self,
        plan: &ServePlan,
        acme: &AcmePlan,
        frontend: &Frontend,
        loader: &mut Loader<'_>,
    ) -> bool {
        let pairs = loader.agent.pairs(&acme.state);
        let stamps = stamps_of(pairs.iter().flat_map(|(chain, key)| [chain, key]));
        if stamps == self.stamps && self.retry.is_none_or(|time| Instant::now() < time) {
            return false;
        }
        let has_lost = stamps.iter().flatten().count() < self.stamps.iter().flatten().count();
        self.stamps = stamps;
        let Service::Serve(server) = frontend.service() else { return false };
        let (stored, mut warnings) = loader.read_stored(acme);
        match server.with_stored(plan, &stored, loader) {
            Ok(None) => {}
            Ok(Some(server)) => {
                loader.commit_stored(&stored);
                frontend.replace(Service::Serve(server.into()));
                let message = format!("new certificates are in force on {}", frontend.address);
                frontend.shared.log.note("certificates_renewed", message);
            }
            Err(error) => warnings.push(format!("the old certificates stay: {error}")),
        }
        self.retry = (!warnings.is_empty()).then(|| Instant::now() + SHORTEST_PAUSE);
        self.warnings.replace(warnings.into_iter().map(Problem::from), &frontend.shared);
        has_lost
    }
}

impl<T: Send + 'static> Task<T> {
    fn due() -> Self {
        let (rest, warnings) = ((Instant::now(), Duration::ZERO), Warnings::default());
        Self { running: None, rest, is_hurried: false, last_retry: Duration::ZERO, warnings }
    }

    fn is_due(&self) -> bool {
        let (since, pause) = self.rest;
        self.running.is_none() && (self.is_hurried || since.elapsed() >= pause)
    }

    fn start(&mut self, work: impl FnOnce() -> T + Send + 'static, shared: &Shared) {
        // This pause stands if the run gives no outcome.
        (self.rest, self.is_hurried) = ((Instant::now(), LONGEST_RETRY), false);
        match thread::Builder::new().name("upkeep".into()).spawn(work) {
            Ok(thread) => self.running = Some(thread),
            Err(error) => shared.log.warn(format!("cannot start a thread to ask a CA: {error}")),
        }
    }

    /// What a run gave, once it has ended. The caller sets the pause.
    fn outcome(&mut self) -> Option<T> {
        let ended = self.running.take_if(|thread| thread.is_finished())?;
        self.rest.0 = Instant::now();
        ended.join().ok()
    }
}

impl Warnings {
    fn replace(&mut self, problems: impl Iterator<Item = Problem>, shared: &Shared) {
        let earlier = std::mem::take(&mut self.0);
        for problem in problems {
            let text = problem.to_text(Naming::Flags);
            if !earlier.contains(&text) && !self.0.contains(&text) {
                shared.log.warn(problem);
            }
            self.0.push(text);
        }
    }
}
