//! Reads the files again, and puts either all of them in force or none. New CRLs are the exception:
//! they take effect even if another file is faulty or keeps changing.
//!
//! Changes are found by polling, which follows every symbolic link afresh and works on any file
//! system.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use crate::{
    Error,
    load::Loader,
    lock,
    plan::{ListenerPlan, Plan},
    service::{Frontend, Service, Shared},
    upkeep::Upkeep,
};

/// The time between two looks at the files. A change is acted on once two looks in a row agree, so
/// that a writer can finish.
pub(crate) const POLL: Duration = Duration::from_millis(250);
/// After so many looks in a row at files that keep changing, new CRLs are taken by themselves.
const MOST_UNSETTLED: u32 = 4;
/// When a failed reload is tried again although no file has changed. It may have failed for want of
/// a descriptor, or for a certificate that was not valid yet.
const RETRY: Duration = Duration::from_secs(10);
/// How often to look for certificates and CRLs that have expired. Their dates are in whole seconds.
const REVIEW: Duration = Duration::from_secs(1);

/// Reads the configuration file at this path.
pub(crate) type ReadPlan<'a> = &'a dyn Fn(&Path) -> Result<Plan, Error>;

pub(crate) struct Reloader<'a> {
    pub(crate) plan: Plan,
    pub(crate) loader: Loader<'a>,
    read_file: ReadPlan<'a>,
    /// The files as they were at the last attempt, and at the last look.
    tried: Stamps,
    seen: Stamps,
    /// How many looks in a row have found a change.
    unsettled: u32,
    /// When and why the files of `plan` last failed, unless they have loaded since.
    failure: Option<(Instant, String)>,
    is_plan_refused: bool,
    /// The lasting problems that have been logged, and when we last looked for new ones.
    warned: BTreeSet<String>,
    reviewed: Option<Instant>,
    upkeep: Upkeep,
}

/// For each file: its device, inode and size, and when it was last written and last changed.
pub(crate) type Stamps = Vec<Option<([u64; 3], [i64; 4])>>;

impl<'a> Reloader<'a> {
    /// Reads the files for the first time, and gives a service for each listener.
    pub(crate) fn start(
        plan: Plan,
        read_file: ReadPlan<'a>,
        mut loader: Loader<'a>,
    ) -> Result<(Self, Vec<Service>), Error> {
        let tried = stamps(&plan);
        let services = Service::load_all(&plan, &mut loader)?;
        let seen = tried.clone();
        let reloader = Self {
            plan,
            loader,
            read_file,
            tried,
            seen,
            unsettled: 0,
            failure: None,
            is_plan_refused: false,
            warned: BTreeSet::new(),
            reviewed: None,
            upkeep: Upkeep::default(),
        };
        Ok((reloader, services))
    }

    /// Notes that what was loaded is in force, and logs its warnings.
    pub(crate) fn commit(&mut self, shared: &Shared) {
        let warnings = self.loader.take_warnings();
        warnings.iter().for_each(|warning| shared.log.warn(warning.as_str()));
        (self.warned, self.reviewed) = (warnings.into_iter().collect(), None);
        self.loader.commit();
    }

    /// Handles SIGHUP. The configuration file is read on this signal alone, and is not watched: a
    /// half-edited one may be valid and yet lack its access rules.
    pub(crate) fn on_signal(&mut self, shared: &Shared, frontends: &[Arc<Frontend>]) {
        self.upkeep.hurry();
        let outcome = self.read_plan().and_then(|plan| {
            let Some(plan) = plan else { return Ok(false) };
            let tried = stamps(&plan);
            let services = load(&plan, frontends, &mut self.loader)?;
            (self.plan, self.tried) = (plan, tried);
            self.is_plan_refused = false;
            self.install(services, shared, frontends);
            Ok(true)
        });
        match outcome {
            Ok(true) => {}
            Ok(false) => {
                (self.is_plan_refused, self.failure) = (false, None);
                self.reload_files(shared, frontends);
            }
            Err(error) => {
                self.is_plan_refused = true;
                report_failure(shared, &error.to_string());
                self.renew_crls(shared, frontends);
            }
        }
    }

    /// Refuses files that a new process could not read as we did.
    pub(crate) fn check_readable_again(&self) -> Result<(), Error> {
        let files = self.plan.files().into_iter().map(|file| file.as_path());
        files.chain(self.plan.origin.file()).try_for_each(readable_again)
    }

    pub(crate) fn on_tick(&mut self, shared: &Shared, frontends: &[Arc<Frontend>]) {
        self.upkeep.on_tick(&self.plan, &mut self.loader, shared, frontends);
        if self.reviewed.is_none_or(|time| time.elapsed() >= REVIEW) {
            self.loader.retire_crls();
            self.review(shared, frontends);
        }
        if self.plan.process.no_watch {
            return;
        }
        let before = std::mem::replace(&mut self.seen, stamps(&self.plan));
        if self.seen != before {
            self.unsettled = (self.unsettled + 1) % MOST_UNSETTLED;
            if self.unsettled == 0 {
                self.renew_crls(shared, frontends);
            }
            return;
        }
        self.unsettled = 0;
        if self.seen != self.tried {
            self.failure = None;
        } else if self.failure.as_ref().is_none_or(|(time, _)| time.elapsed() < RETRY) {
            return;
        }
        self.reload_files(shared, frontends);
    }

    fn reload_files(&mut self, shared: &Shared, frontends: &[Arc<Frontend>]) {
        self.tried = stamps(&self.plan);
        match load(&self.plan, frontends, &mut self.loader) {
            Ok(services) => self.install(services, shared, frontends),
            Err(error) => {
                let error = error.to_string();
                if self.failure.as_ref().is_none_or(|(_, known)| *known != error) {
                    report_failure(shared, &error);
                }
                self.failure = Some((Instant::now(), error));
                self.renew_crls(shared, frontends);
            }
        }
    }

    fn renew_crls(&mut self, shared: &Shared, frontends: &[Arc<Frontend>]) {
        if self.loader.renew_crls() {
            frontends.iter().for_each(|frontend| frontend.replace(frontend.service()));
            shared.log.note("crls_renewed", "the new CRLs are in force, without a whole reload");
        }
    }

    /// Warns once of each problem that the clock, or a peer's chain, has brought to light.
    fn review(&mut self, shared: &Shared, frontends: &[Arc<Frontend>]) {
        let now = SystemTime::now();
        let problems =
            |frontend: &Arc<Frontend>| frontend.service().status().at(now).problems.into_keys();
        let current: BTreeSet<_> = frontends.iter().flat_map(problems).collect();
        current.difference(&self.warned).for_each(|problem| shared.log.warn(problem.as_str()));
        (self.warned, self.reviewed) = (current, Some(Instant::now()));
    }

    /// Reads the configuration file. Gives `None` if there is none, or if it has not changed.
    fn read_plan(&self) -> Result<Option<Plan>, Error> {
        let Some(path) = self.plan.origin.file() else { return Ok(None) };
        readable_again(path)?;
        let plan = (self.read_file)(path)?;
        plan.check_addresses()?;
        let addresses = |plan: &Plan| -> Vec<_> {
            plan.listeners.iter().map(ListenerPlan::listen).cloned().collect()
        };
        if plan.process != self.plan.process || addresses(&plan) != addresses(&self.plan) {
            return Err(Error::NeedsRestart(path.into()));
        }
        Ok((plan != self.plan).then_some(plan))
    }

    fn install(&mut self, services: Vec<Service>, shared: &Shared, frontends: &[Arc<Frontend>]) {
        frontends.iter().zip(services).for_each(|(frontend, service)| frontend.replace(service));
        self.failure = None;
        self.commit(shared);
        let mut reloads = lock(&shared.reloads);
        reloads.succeeded += 1;
        reloads.is_behind = self.is_plan_refused;
        shared.log.note("reloaded", "reloaded");
    }
}

fn load(
    plan: &Plan,
    frontends: &[Arc<Frontend>],
    loader: &mut Loader<'_>,
) -> Result<Vec<Service>, Error> {
    plan.files().into_iter().try_for_each(|file| readable_again(file))?;
    let before = stamps(plan);
    let services = plan.listeners.iter().zip(frontends);
    let services =
        services.map(|(plan, frontend)| Service::load(plan, Some(frontend.service()), loader));
    let services = services.collect::<Result<Vec<_>, _>>().and_then(|services| {
        // A file may have been read while it was written, and part of a bundle can be valid.
        let is_whole = stamps(plan) == before;
        is_whole.then_some(services).ok_or(Error::Failed("a file changed while it was read".into()))
    });
    services.inspect_err(|_| loader.discard())
}

fn report_failure(shared: &Shared, error: &str) {
    let mut reloads = lock(&shared.reloads);
    reloads.failed += 1;
    reloads.is_behind = true;
    shared.log.note("reload_failed", format!("reload failed, so the old set stays: {error}"));
}

/// Refuses a pipe or a device, since opening it a second time could wait for ever.
fn readable_again(path: &Path) -> Result<(), Error> {
    if fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir()) {
        let path = path.display();
        return Err(Error::Failed(format!("{path} is no regular file, so it is read only once")));
    }
    Ok(())
}

fn stamps(plan: &Plan) -> Stamps {
    let folders = plan.listeners.iter().filter_map(|listener| match listener {
        ListenerPlan::Serve(serve) => serve.client_certs.as_ref(),
        ListenerPlan::Tunnel(_) => None,
    });
    stamps_of(plan.files().into_iter().chain(folders))
}

pub(crate) fn stamps_of<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> Stamps {
    let stamp = |path: PathBuf| {
        let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
        Some(([file.dev(), file.ino(), file.size()], times))
    };
    let or_its_certificates = |path: &PathBuf| match path.is_dir() {
        true => kemtls::TrustStore::files_in(path).unwrap_or_default(),
        false => vec![path.clone()],
    };
    files.into_iter().flat_map(or_its_certificates).map(stamp).collect()
}
