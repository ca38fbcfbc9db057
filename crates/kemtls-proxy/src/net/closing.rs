//! The last moments of a socket. A reset discards what the system has yet to send, and closing
//! with unread bytes sends one, so a socket stays until its data has arrived.

use std::{
    future::{pending, poll_fn},
    pin::Pin,
    task::{Poll, ready},
    time::{Duration, Instant},
};

use tokio::{
    io::{AsyncRead, ReadBuf},
    time::{sleep, timeout},
};

use super::Socket;

/// How long a peer that is being turned away has to hang up.
const LINGER: Duration = Duration::from_secs(2);
/// A peer that sends this much for us to discard, and takes nothing meanwhile, is not going to read.
pub(crate) const MAX_DISCARDED: u64 = 16 << 20;
/// No event tells that a send queue is empty, so it is looked at, less and less often.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

impl Socket {
    /// Runs `last_write`, and waits until the peer has acknowledged all but the last `trailer`
    /// bytes, or has gone, or has taken nothing for `limit` or while it sent much. What the peer sends meanwhile is
    /// discarded, since it may not read until it has written.
    pub(crate) async fn deliver(
        &self,
        last_write: impl Future<Output = ()>,
        trailer: u64,
        limit: Option<Duration>,
    ) {
        let delivered = async {
            last_write.await;
            let (start, is_blind) = (Instant::now(), self.is_queue_unknown());
            while (self.undelivered() > trailer || is_blind && start.elapsed() < LINGER)
                && !self.is_dead()
            {
                sleep((start.elapsed() / 4).clamp(FIRST_PAUSE, LONGEST_PAUSE)).await;
            }
        };
        let discarding = async {
            let mut taken = self.progress();
            while self.discard(MAX_DISCARDED).await {
                if std::mem::replace(&mut taken, self.progress()) == taken {
                    return;
                }
            }
            pending().await
        };
        tokio::select! {
            biased;
            () = discarding => {}
            () = delivered => {}
            () = self.stands_still(limit) => {}
        }
    }

    /// Closes. Unless that is to be a reset, it first ends our direction and gives the peer a
    /// while to hang up.
    pub(crate) async fn linger(self) {
        if !self.resets_on_close() {
            let _ = self.shut_down();
            let _ = timeout(LINGER, self.discard(u64::MAX)).await;
        }
    }

    /// Closes on a peer whose data we had to drop. If our direction has ended cleanly, only a reset
    /// can tell it so, and to go on reading would make its writes look successful.
    pub(crate) async fn refuse_the_rest(self) {
        if !self.is_shut_down() {
            return self.linger().await;
        }
        self.reset_unless_shut_down();
        if !self.is_dead() {
            sleep(LINGER).await;
        }
    }

    async fn stands_still(&self, limit: Option<Duration>) {
        let Some(limit) = limit else { return pending().await };
        let (mut taken, mut since) = (self.progress(), Instant::now());
        while since.elapsed() < limit {
            sleep(limit / 8).await;
            if std::mem::replace(&mut taken, self.progress()) != taken {
                since = Instant::now();
            }
        }
    }

    /// Reads to the end, or else `most` bytes, and tells whether it was the second.
    async fn discard(&self, most: u64) -> bool {
        let (mut socket, before) = (self.clone(), self.received());
        let mut read_some = |cx: &mut std::task::Context<'_>| {
            let mut room = [0; 16 * 1024];
            let mut room = ReadBuf::new(&mut room);
            let read = ready!(Pin::new(&mut socket).poll_read(cx, &mut room));
            Poll::Ready(read.is_ok() && !room.filled().is_empty())
        };
        while poll_fn(&mut read_some).await {
            if self.received() - before >= most {
                return true;
            }
            // A peer that never pauses must not keep the time limits from being looked at.
            tokio::task::yield_now().await;
        }
        false
    }
}
