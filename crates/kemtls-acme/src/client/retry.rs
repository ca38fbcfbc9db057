//! When to ask a CA again, and when to give up.

use std::time::{Duration, Instant};

use super::{Client, Notify, signals};
use crate::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// How long to go on where a failure is likely to be for good, or where little depends on it.
pub(super) const BRIEFLY: Duration = Duration::from_secs(3);

/// Why one request failed.
pub(super) struct Failure {
    pub(super) error: Error,
    pub(super) kind: FailureKind,
    pub(super) retry_after: Option<Duration>,
}

/// Whether the same request might succeed later.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FailureKind {
    /// It will not.
    Permanent,
    /// The CA is busy or broken, or its answer was lost. It may have acted all the same.
    Transient,
    /// The CA has never answered, so its address may be wrong.
    NeverAnswered,
    /// Status 404, which a CA's replica also gives for what it has yet to hear of.
    NotFound,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, kind: FailureKind::Permanent, retry_after: None }
    }
}

/// The pauses between the requests for one answer, validation or issuance, and their deadline.
pub(super) struct Backoff {
    start: Instant,
    first_failure: Option<Instant>,
    timeout: Duration,
    /// For how long a failed request is repeated, and for how long one that got a 404.
    retry_for: Duration,
    retry_not_found_for: Duration,
    pause: Duration,
    notify: Notify,
    /// The last notice, which is not given twice in a row.
    last_notice: String,
}

impl Backoff {
    pub(super) fn new(client: &Client<'_>) -> Self {
        Self {
            start: Instant::now(),
            first_failure: None,
            timeout: client.timeout,
            retry_for: client.timeout,
            retry_not_found_for: Duration::ZERO,
            pause: FIRST_PAUSE,
            notify: client.notify,
            last_notice: String::new(),
        }
    }

    /// Retries only briefly and in silence, for a request that the run can do without.
    pub(super) fn brief(self) -> Self {
        Self { retry_for: self.timeout.min(BRIEFLY), notify: |_, _| {}, ..self }
    }

    /// Takes a 404 for a transient failure during the first `time`.
    pub(super) fn retrying_not_found(self, time: Duration) -> Self {
        Self { retry_not_found_for: time, ..self }
    }

    /// How long the next answer may take. The last request before the deadline gets time too.
    pub(super) fn time_for_answer(&self) -> Duration {
        self.left().max(self.timeout / 4)
    }

    /// Repeats a request until it succeeds, fails for good, or the time is up.
    pub(super) fn retry<T>(
        &mut self,
        mut request: impl FnMut(Duration) -> Result<T, Failure>,
    ) -> Result<T, Error> {
        loop {
            match request(self.time_for_answer()) {
                Ok(answer) => return Ok(answer),
                Err(failure) => self.pause_after(failure)?,
            }
        }
    }

    /// Waits until a failed request may be repeated, or gives the error that ends the attempts.
    pub(super) fn pause_after(&mut self, failure: Failure) -> Result<(), Error> {
        let Failure { error, kind, retry_after } = failure;
        let limit = match kind {
            FailureKind::Permanent => Duration::ZERO,
            FailureKind::Transient => self.retry_for,
            FailureKind::NeverAnswered => self.retry_for.min(BRIEFLY),
            FailureKind::NotFound => self.retry_for.min(self.retry_not_found_for),
        };
        let failing_for = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        let left = limit.saturating_sub(failing_for).min(self.left());
        let pause = match retry_after {
            _ if left.is_zero() && kind != FailureKind::Transient => return Err(error),
            Some(asked) if asked > left => Some(asked),
            _ if left.is_zero() => None,
            _ => {
                let notice = error.to_string();
                if kind != FailureKind::NeverAnswered && notice != self.last_notice {
                    (self.notify)("trying again", Some(&error));
                    self.last_notice = notice;
                }
                return self.sleep(retry_after, left);
            }
        };
        let limit = (limit == self.timeout).then_some(limit);
        Err(Error::GaveUp { last: error.into(), pause, limit })
    }

    /// Waits before a resource is read again. `state` says what it was, as "the order is ready".
    pub(super) fn pause_while(
        &mut self,
        state: &str,
        retry_after: Option<Duration>,
    ) -> Result<(), Error> {
        match self.left() {
            Duration::ZERO => Err(Error::Stalled { state: state.into(), limit: self.timeout }),
            // Here Retry-After is only an estimate, and some CAs say a day for what takes seconds.
            left if retry_after > Some(self.timeout) => self.sleep(Some(self.timeout / 4), left),
            left => self.sleep(retry_after, left),
        }
    }

    fn left(&self) -> Duration {
        self.timeout.saturating_sub(self.start.elapsed())
    }

    fn sleep(&mut self, asked: Option<Duration>, left: Duration) -> Result<(), Error> {
        let pause = asked.unwrap_or_default().max(self.pause).min(left);
        self.pause = (2 * self.pause).min(LONGEST_PAUSE);
        signals::sleep(pause)
    }
}
