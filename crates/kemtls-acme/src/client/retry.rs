//! When to ask a CA again, and when to give up.

use std::time::{Duration, Instant};

use super::{Client, signals};
use crate::Error;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// How long to go on where a failure is likely to be for good, or where little depends on it.
pub(super) const BRIEFLY: Duration = Duration::from_secs(3);

/// Why one request failed.
pub(super) struct Failure {
    pub(super) error: Error,
    pub(super) outlook: Outlook,
    pub(super) retry_after: Option<Duration>,
}

/// Whether the same request might succeed later.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outlook {
    Final,
    /// The CA is busy or broken, or its answer was lost. It may have acted all the same.
    Passing,
    /// The CA has never answered, so its address may be wrong.
    NeverAnswered,
    /// Status 404, which a CA's replica also gives for what it has yet to hear of.
    NotFound,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, outlook: Outlook::Final, retry_after: None }
    }
}

/// The pauses between the requests for one answer, validation or issuance, and their deadline.
pub(super) struct Backoff {
    start: Instant,
    first_failure: Option<Instant>,
    timeout: Duration,
    /// For how long a failed request is repeated, and for how long one that got a 404.
    retry_for: Duration,
    seek_for: Duration,
    pause: Duration,
    notify: fn(&str),
    last_notice: String,
}

impl Backoff {
    pub(super) fn new(client: &Client<'_>) -> Self {
        Self {
            start: Instant::now(),
            first_failure: None,
            timeout: client.timeout,
            retry_for: client.timeout,
            seek_for: Duration::ZERO,
            pause: FIRST_PAUSE,
            notify: client.notify,
            last_notice: String::new(),
        }
    }

    /// For a request that the run can do without.
    pub(super) fn brief(self) -> Self {
        Self { retry_for: self.timeout.min(BRIEFLY), notify: |_| {}, ..self }
    }

    /// Takes a 404 for a passing failure during the first `time`.
    pub(super) fn seeking(self, time: Duration) -> Self {
        Self { seek_for: time, ..self }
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
        let Failure { error, outlook, retry_after } = failure;
        let limit = match outlook {
            Outlook::Final => Duration::ZERO,
            Outlook::Passing => self.retry_for,
            Outlook::NeverAnswered => self.retry_for.min(BRIEFLY),
            Outlook::NotFound => self.retry_for.min(self.seek_for),
        };
        let failing_for = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        let left = limit.saturating_sub(failing_for).min(self.left());
        let why = match retry_after {
            _ if left.is_zero() && outlook != Outlook::Passing => return Err(error),
            Some(asked) if asked > left => format!("the CA asks for a pause of {asked:?}"),
            _ if left.is_zero() => "it was tried again".into(),
            _ => {
                let notice = format!("{}; trying again", error.to_string().replace("\n  ", "; "));
                if outlook != Outlook::NeverAnswered && notice != self.last_notice {
                    (self.notify)(&notice);
                    self.last_notice = notice;
                }
                return self.sleep(retry_after, left);
            }
        };
        Err(Error::Unavailable(match limit == self.timeout {
            true => format!("{error}\n  {why}, and the limit is {limit:?} (set by timeout)"),
            false => error.to_string(),
        }))
    }

    /// Waits before a resource is read again. `state` says what it was, as "the order is ready".
    pub(super) fn pause_while(
        &mut self,
        state: &str,
        retry_after: Option<Duration>,
    ) -> Result<(), Error> {
        match self.left() {
            Duration::ZERO => Err(Error::Unavailable(format!(
                "{state} after {:?} (set by timeout)",
                self.timeout
            ))),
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
