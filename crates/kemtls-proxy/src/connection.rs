//! What `serve` and `tunnel` both do with a connection once it is open.

use std::time::Duration;

use kemtls::{Alert, tokio::Stream};
use tokio::time::timeout;

use crate::{
    net::Socket,
    observe::{Outcome, Record},
    relay::{Fault, Timeouts, relay},
};

/// How long an alert may wait behind data that the peer does not take.
const ALERT_TIMEOUT: Duration = Duration::from_secs(2);

/// Relays to the end, and if that is not clean lets both sides know: `secure` by an alert, and
/// `plain` by a reset. `plain_name` is what the log calls that side.
pub(crate) async fn carry(
    secure: &mut Stream<Socket>,
    mut plain: Option<Socket>,
    plain_name: &str,
    timeouts: &Timeouts,
    record: &mut Record,
) {
    let relayed = relay(secure, plain.as_mut(), timeouts, |way, len| record.count(way, len)).await;
    if secure.connection().is_established() {
        record.confirmed();
    }
    match relayed {
        Ok(()) => return record.succeed(),
        Err(Fault::Secure(error @ kemtls::Error::HalfCloseTimeout { .. })) => {
            record.fail(Outcome::Timeout, error);
        }
        Err(Fault::Secure(kemtls::Error::Io(error))) => record
            .fail(Outcome::Cut, format!("the connection was cut, so data may be missing: {error}")),
        Err(Fault::Secure(error)) => record.fail(Outcome::Cut, error),
        Err(Fault::Plain(error)) => {
            record.fail(Outcome::Cut, format!("{plain_name} broke off: {error}"));
        }
        Err(Fault::Idle(limit)) => record.fail(
            Outcome::Timeout,
            format!("the connection timed out: the idle limit is {limit:?} (set by idle-timeout)"),
        ),
        Err(Fault::HalfClosed(limit)) => record.fail(
            Outcome::Timeout,
            format!(
                "the half-closed connection timed out: the idle limit is {limit:?} \
                 (set by half-close-timeout)"
            ),
        ),
    }
    let plain = async {
        if let Some(plain) = plain {
            plain.linger().await;
        }
    };
    Box::pin(async { tokio::join!(plain, turn_away(secure, Alert::INTERNAL_ERROR)) }).await;
}

/// Sends a fatal alert, and stays until it can have arrived.
pub(crate) async fn turn_away(stream: &mut Stream<Socket>, alert: Alert) {
    // Without the alert, the missing close_notify still shows that something went wrong.
    let _ = timeout(ALERT_TIMEOUT, stream.abort(alert)).await;
    stream.transport().clone().linger().await;
}

/// Whether a handshake that failed like this can have ended with an alert of ours.
pub(crate) fn may_have_alerted(error: &kemtls::Error) -> bool {
    matches!(error, kemtls::Error::Protocol(_) | kemtls::Error::Certificate(_))
}
