//! What `serve` and `tunnel` both do with a connection once it is open: carry its data, see the
//! last of it delivered, and log what came of it.

use std::{future::ready, io::ErrorKind, time::Duration};

use kemtls::{Alert, Error, tokio::Stream};
use tokio::time::timeout;

use crate::{
    Problem,
    grant::{Grant, Refusal},
    net::Socket,
    observe::{Outcome, Record},
    relay::{Ending, Fault, ORPHAN_TIMEOUT, READER_ALLOWANCE, Timeouts, Way, relay},
};

/// How long a peer that is refused has to take its data and its alert.
const ALERT_TIMEOUT: Duration = Duration::from_secs(2);
/// The length of the record of an alert or of close_notify, which follows the data.
const ALERT_LEN: u64 = 24;

/// The two sides of an open connection.
pub(crate) struct Link<'a> {
    pub(crate) secure: &'a mut Stream<Socket>,
    /// A connection without a plain side echoes.
    pub(crate) plain: Option<Socket>,
    /// What the log calls the plain side.
    pub(crate) plain_name: &'static str,
    pub(crate) record: &'a mut Record,
}

impl Link<'_> {
    /// Relays to the end, or until a reload withdraws `grant`. If the end is not clean, both sides
    /// learn so after their data: the secure one by an alert, and the plain one by a reset.
    pub(crate) async fn carry(mut self, timeouts: &Timeouts, mut grant: Box<Grant>) {
        let count = |way, len| self.record.count(way, len);
        let ending = tokio::select! {
            biased;
            refusal = grant.withdrawn() => Err(refusal),
            ending = relay(self.secure, self.plain.as_mut(), timeouts, count) => Ok(ending),
        };
        if self.secure.connection().is_established() {
            self.record.confirmed();
        }
        // Boxed, so that an open connection does not keep the room that its ending needs.
        let refusal = match ending {
            Ok(Ending { fault: None, .. }) if self.is_delivered() => return self.record.succeed(),
            Ok(ending) => tokio::select! {
                biased;
                refusal = grant.withdrawn() => refusal,
                () = Box::pin(self.end(ending, timeouts)) => return,
            },
            Err(refusal) => refusal,
        };
        Box::pin(self.cut_off(refusal)).await;
    }

    fn is_delivered(&self) -> bool {
        self.undelivered_securely() == 0 && self.plain.iter().all(|it| it.undelivered() == 0)
    }

    async fn end(&mut self, Ending { fault, has_dropped_data }: Ending, timeouts: &Timeouts) {
        let is_inside_record = self.secure.connection().has_unread_bytes();
        let alert = fault.is_some().then_some(Alert::INTERNAL_ERROR);
        let stillness = timeouts.stillness(true);
        let limit = stillness.as_ref().map(|(limit, _)| *limit * READER_ALLOWANCE);
        let limit = match fault {
            // Data that has stood still for a whole time limit is not waited for a second time.
            Some(Fault::Idle(_) | Fault::HalfClosed(_)) => Some(Duration::ZERO),
            Some(_) => limit.or(Some(ORPHAN_TIMEOUT)),
            None => limit,
        };
        let has_unwanted_data = self.deliver(alert, limit).await;
        let plain = self.settle();
        let is_whole =
            has_dropped_data == [false; 2] && !has_unwanted_data && !self.record.has_lost_data();
        let is_stuck = self.undelivered_securely() > 0 && !self.secure.transport().is_dead()
            || plain.as_ref().is_some_and(|plain| plain.undelivered() > 0 && !plain.is_dead());
        let fault = fault.or(stillness.map(|(_, fault)| fault).filter(|_| is_stuck));
        self.log(fault, is_whole, is_inside_record);
        if alert.is_some() {
            self.linger(plain, has_dropped_data).await;
        }
    }

    async fn cut_off(&mut self, refusal: Refusal) {
        let _ = timeout(ALERT_TIMEOUT, self.deliver(Some(refusal.alert), None)).await;
        if self.undelivered_securely() > 0 {
            // The system would otherwise go on sending to a peer that may have no more.
            self.secure.transport().reset_unless_shut_down();
        }
        let plain = self.settle();
        self.record.fail(refusal.outcome(), refusal.reason.within("ended by a reload"));
        self.linger(plain, [false; 2]).await;
    }

    /// Waits for both sides to have their data. Tells whether the plain side sent more meanwhile.
    async fn deliver(&mut self, alert: Option<Alert>, limit: Option<Duration>) -> bool {
        let Self { secure, plain, record, .. } = self;
        let to_plain = async {
            let Some(socket) = plain else { return false };
            let before = socket.received();
            socket.deliver(ready(()), 0, limit).await;
            let has_sent_more = socket.received() > before;
            // Its reset does not wait for the other side.
            if socket.resets_on_close() {
                record.not_delivered(Way::Decrypted, socket.undelivered());
                *plain = None;
            }
            has_sent_more
        };
        let socket = secure.transport().clone();
        let send_alert = async {
            if let Some(alert) = alert {
                // Without the alert, the missing close_notify still shows that something went wrong.
                let _ = secure.abort_without_linger(alert).await;
            }
        };
        tokio::join!(to_plain, socket.deliver(send_alert, ALERT_LEN, limit)).0
    }

    /// Takes what has not arrived out of the log's counts, and gives the plain side if it is open.
    fn settle(&mut self) -> Option<Socket> {
        self.record.not_delivered(Way::Encrypted, self.undelivered_securely());
        self.plain.take().inspect(|it| self.record.not_delivered(Way::Decrypted, it.undelivered()))
    }

    /// The bytes that have not reached the TLS peer. The records' overhead counts as data, so this
    /// may be a little too high.
    fn undelivered_securely(&self) -> u64 {
        let buffered = self.secure.connection().outgoing().len() as u64;
        (buffered + self.secure.transport().undelivered()).saturating_sub(ALERT_LEN)
    }

    /// Closes both sides. `has_dropped_data` says whether data from the TLS side, and from the
    /// plain side, had to be dropped.
    async fn linger(&mut self, plain: Option<Socket>, has_dropped_data: [bool; 2]) {
        let close = async |socket: Option<Socket>, is_refused| match socket {
            Some(socket) if is_refused => socket.refuse_the_rest().await,
            Some(socket) => socket.linger().await,
            None => {}
        };
        let (secure, [from_secure, from_plain]) =
            (self.secure.transport().clone(), has_dropped_data);
        tokio::join!(close(Some(secure), from_secure), close(plain, from_plain));
    }

    fn log(&mut self, fault: Option<Fault>, is_whole: bool, is_inside_record: bool) {
        let timed_out = |what, limit, setting| {
            let problem = format!("{what} timed out: the idle limit is {limit:?}");
            (Outcome::Timeout, Problem::set_by(setting, problem))
        };
        let (outcome, problem) = match fault {
            None | Some(Fault::Forsaken) if !is_whole => {
                (Outcome::Cut, "the peer left before it had all its data".into())
            }
            None => return self.record.succeed(),
            Some(Fault::Forsaken) => return self.record.left("a peer did not stay for the end"),
            Some(Fault::Secure(error)) if is_departure(&error) => {
                let problem = match (is_inside_record, is_whole) {
                    (false, true) => return self.record.left("ended without close_notify"),
                    (true, _) => "the connection was cut inside a record, so data is missing",
                    (false, false) => {
                        "the connection was cut, and some data could not be delivered"
                    }
                };
                (Outcome::Cut, problem.into())
            }
            Some(Fault::Secure(Error::Io(error))) => (
                Outcome::Cut,
                Problem::from(&error).within("the connection was cut, so data may be missing"),
            ),
            Some(Fault::Secure(error)) => (Outcome::Cut, Problem::from(&error)),
            Some(Fault::Plain(error)) => {
                (Outcome::Cut, format!("{} broke off: {error}", self.plain_name).into())
            }
            Some(Fault::Idle(limit)) => timed_out("the connection", limit, "idle-timeout"),
            Some(Fault::HalfClosed(limit)) => {
                timed_out("the half-closed connection", limit, "half-close-timeout")
            }
        };
        self.record.fail(outcome, problem);
    }
}

impl Drop for Link<'_> {
    /// A process that stops drops its connections, and their lines are written after this.
    fn drop(&mut self) {
        if !self.record.is_written() {
            self.settle();
        }
    }
}

/// Sends a fatal alert, and stays until it can have arrived.
pub(crate) async fn turn_away(stream: &mut Stream<Socket>, alert: Alert) {
    let _ = timeout(ALERT_TIMEOUT, stream.abort_without_linger(alert)).await;
    stream.transport().clone().linger().await;
}

/// Whether the peer just closed its socket, as most stock programs do.
fn is_departure(error: &Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionReset, NotConnected};
    match error {
        Error::Truncated { in_handshake, .. } => !in_handshake,
        Error::Io(error) => matches!(error.kind(), BrokenPipe | ConnectionReset | NotConnected),
        _ => false,
    }
}
