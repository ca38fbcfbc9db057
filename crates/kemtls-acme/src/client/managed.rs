//! The certificates of a server that gets its own, over tls-alpn-01 on its own port.
//!
//! They are ordinary files with their plans, in a folder that processes share by taking turns.

use std::{
    fs::{DirBuilder, File},
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use kemtls::Identity;

use super::{
    Client, Files, Plan, Registration, Renewal, Solver, files,
    job::Job,
    pending::Record,
    retry::Backoff,
    session::Session,
    stored::{self, Stored},
    tls_answers, transport,
};
use crate::Error;

const KEM_PREFIX: &str = "acme-kem";
const SIGNING_PREFIX: &str = "acme-signing";

/// Every CA certifies such a key, and every client takes it.
const SIGNING_ALGORITHM: &str = "ECDSA-P256";

/// The longest time between two rounds. A certificate that is revoked is replaced within it.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// The longest pause while the CA does not answer, which no rate limit counts.
const LONGEST_PAUSE_IN_OUTAGE: Duration = Duration::from_secs(60);
/// The pause after a first refusal. It grows fourfold, so that an hour holds five attempts at most.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(12);

/// What a server asks of a CA, and the folder in which it keeps the results.
#[derive(Clone, Debug)]
pub struct Managed {
    folder: PathBuf,
    /// That of the KEM certificate.
    plan: Plan,
    registration: Registration,
}

/// What one call of [`Client::manage`] did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Round {
    /// The certificates that it stored.
    pub obtained: Vec<Identity>,
    /// What kept it from getting others, or the CA's advice on them.
    pub failures: Vec<Error>,
    /// How long to wait before the next call.
    pub pause: Duration,
}

impl Managed {
    /// Checks the settings, and reads nothing. `ca` has the roots of the CA's HTTPS certificate.
    pub fn new(
        folder: &Path,
        directory: &str,
        ca: Option<&Path>,
        names: &[String],
        registration: Registration,
    ) -> Result<Self, Error> {
        let mut plan = Plan::new(directory, names.into(), Solver::TlsAlpn(folder.into()));
        plan.ca = ca.map(Into::into);
        plan.account_key = Some(folder.join("acme-account.key"));
        registration.contact()?;
        Ok(Self { folder: folder.into(), plan: plan.checked()?, registration })
    }

    /// Where a folder has each chain and its key, once there is one.
    pub fn pairs(folder: &Path) -> [(PathBuf, PathBuf); 2] {
        [KEM_PREFIX, SIGNING_PREFIX]
            .map(|prefix| Files::new(folder.join(prefix)))
            .map(|files| (files.certificate(), files.own_key()))
    }

    /// The certificate for a hello that asks for `acme-tls/1` and this name, while that name is
    /// being validated. No other client may be shown it.
    pub fn challenge(folder: &Path, server_name: &str) -> Result<Option<Identity>, Error> {
        tls_answers::identity(folder, server_name)
    }

    /// Gives `None` while another process has its turn.
    fn lock(&self) -> Result<Option<File>, Error> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        made.map_err(Error::file("make", &self.folder))?;
        files::try_lock(&self.folder.join(".acme.lock"))
            .map_err(Error::file("write in", &self.folder))
    }

    fn files(&self, prefix: &str) -> Files {
        Files::new(self.folder.join(prefix))
    }
}

impl Client<'_> {
    /// Refuses what would fail at every round, as far as that shows without asking the CA.
    pub fn check(&self, managed: &Managed) -> Result<(), Error> {
        for prefix in [KEM_PREFIX, SIGNING_PREFIX] {
            managed.files(prefix).refuse_newer(self.load)?;
        }
        transport::roots(self, &managed.plan).map(drop)
    }

    /// Gets the certificates that are missing or due: a signing one, and from a CA that certifies
    /// KEM keys a KEM one too. `last_retry` is the pause of the round before if that failed, or zero.
    pub fn manage(&self, managed: &Managed, last_retry: Duration) -> Round {
        let mut round = Round { pause: LONGEST_PAUSE, ..Round::default() };
        if let Err(error) = self.take_turn(managed, &mut round) {
            round.failures.push(error);
        }
        // A failure's pause holds even if a certificate is due sooner.
        let retry = round.failures.iter().map(|error| pause_after(error, last_retry)).max();
        round.pause = retry.unwrap_or(round.pause).max(SHORTEST_PAUSE);
        round
    }

    fn take_turn(&self, managed: &Managed, round: &mut Round) -> Result<(), Error> {
        let Some(_lock) = managed.lock()? else {
            round.pause = SHORTEST_PAUSE;
            return Ok(());
        };
        let (kem, signing) = (managed.files(KEM_PREFIX), managed.files(SIGNING_PREFIX));
        let session = Session::open(self, &managed.plan, Backoff::new(self).brief())?;
        let has_kem =
            session.directory.certifies_kem_keys() || self.is_from_ca(&kem, &managed.plan);
        // The KEM certificate comes first, so that no client that could have it gets less.
        if has_kem {
            round.note(self.keep_current(&kem, &managed.plan, &managed.registration));
        }
        let plan = Plan { algorithm: SIGNING_ALGORITHM.into(), ..managed.plan.clone() };
        round.note(self.keep_current(&signing, &plan, &managed.registration));
        // One from a former CA would never be renewed.
        if !has_kem && round.failures.is_empty() { kem.remove() } else { Ok(()) }
    }

    fn keep_current(
        &self,
        files: &Files,
        plan: &Plan,
        registration: &Registration,
    ) -> Result<Renewal, Error> {
        let _lock = files.lock(self.load)?;
        let stored = Plan::load(&files.plan(), self.load).ok();
        let stored = stored.filter(|stored| stored.directory == plan.directory);
        // `acme renew` and `acme revoke` follow the stored plan.
        if stored.as_ref().is_some_and(|stored| stored != plan) {
            plan.save(&files.plan())?;
        }
        // An order that cannot be taken up again must not stand in the way of every later one.
        if Record::load_if_any(&files.pending(), self.load).is_err()
            || !files.account_key_path(plan).exists()
        {
            stored::remove(&files.pending())?;
        }
        let is_same = stored.is_some_and(|stored| stored.orders_the_same_as(plan));
        let is_damaged = files.current(plan, self.load).is_err();
        let job = Job::new(self, files, plan, Some(registration))?;
        self.renew_if_due(&job, files, plan, !is_same || is_damaged)
    }

    fn is_from_ca(&self, files: &Files, plan: &Plan) -> bool {
        Plan::load(&files.plan(), self.load).is_ok_and(|stored| stored.directory == plan.directory)
    }
}

impl Round {
    fn note(&mut self, outcome: Result<Renewal, Error>) {
        let until = |time: SystemTime| time.duration_since(SystemTime::now()).unwrap_or_default();
        match outcome {
            // The CA is not asked again at once, in case it calls even a new certificate due.
            Ok(Renewal::Renewed(obtained)) => {
                self.pause = self.pause.min(until(obtained.identity.not_after()) / 3);
                self.obtained.push(obtained.identity);
            }
            // Without the CA's advice, the certificate's own dates tell when it is due.
            Ok(Renewal::NotDue { due, .. }) => self.pause = self.pause.min(until(due)),
            Err(error) => self.failures.push(error),
        }
    }
}

fn pause_after(error: &Error, last: Duration) -> Duration {
    match error {
        Error::Unfinished { cause, .. } => pause_after(cause, last),
        Error::GaveUp { pause: Some(asked), .. } => (*asked).min(24 * LONGEST_PAUSE),
        Error::GaveUp { last: cause, .. } if cause.is_refusal("rateLimited") => {
            pause_after(cause, last)
        }
        _ if error.is_unavailable() => {
            last.saturating_mul(2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE_IN_OUTAGE)
        }
        _ => last.saturating_mul(4).clamp(PAUSE_AFTER_REFUSAL, LONGEST_PAUSE),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_retried_each_minute_and_a_refusal_five_times_in_the_first_hour() {
        let pauses = |error: &Error| {
            let mut last = Duration::ZERO;
            [(); 7].map(|()| {
                last = pause_after(error, last);
                last.as_secs()
            })
        };
        let stalled = || Error::Stalled { state: String::new(), limit: Duration::ZERO };
        assert_eq!(pauses(&stalled()), [1, 2, 4, 8, 16, 32, 60]);
        let refused = Error::Refused { kind: "connection".into(), detail: String::new() };
        assert_eq!(pauses(&refused), [12, 48, 192, 768, 3072, 3600, 3600]);
        let last = Error::Refused { kind: "rateLimited".into(), detail: String::new() }.into();
        assert_eq!(pauses(&Error::GaveUp { last, pause: None, limit: None }), pauses(&refused));
        let pause = Some(Duration::from_secs(7200));
        assert_eq!(
            pauses(&Error::GaveUp { last: stalled().into(), pause, limit: None }),
            [7200; 7]
        );
    }
}
