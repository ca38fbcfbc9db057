//! Admission control: a limit on connections that silent or greedy clients cannot use to lock
//! others out.

use std::{
    fmt,
    future::poll_fn,
    io::{self, ErrorKind},
    net::{IpAddr, Ipv6Addr},
    pin::{Pin, pin},
    sync::{Arc, Mutex},
    task::{Context, Poll, ready},
    time::{Duration, Instant},
};

use kemtls_util::sync::lock;
use tokio::{
    sync::{Notify, oneshot},
    task::{coop, yield_now},
    time::sleep,
};

use super::{Shed, table::Table};
use crate::trace::event;

/// How soon a listener that cannot accept is tried again.
const RETRY: Duration = Duration::from_millis(50);
/// How often its failure is reported at most.
const REPORT_INTERVAL: Duration = Duration::from_secs(10);
/// The age at which a handshake gives up its descriptor to such a listener.
const STALE: Duration = Duration::from_secs(1);

/// What a server that has all the connections it may does with one more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenFull {
    /// The oldest unfinished handshake ends, so silent clients cannot lock others out. If there is
    /// none, the newcomer is refused. An established connection never gives way.
    EndOldestHandshake,
    /// The [address](Admission::source) with the most connections loses its oldest, established or
    /// not, if it has at least two more than the newcomer's address. If not, the newcomer is
    /// refused. Until the server is full, one address may have them all, as a load balancer does.
    ShareByAddress,
}

/// Counts a server's connections, and decides which it keeps. Clones share the counts and limits.
///
/// An [`Acceptor`](super::Acceptor) has one inside. Use it directly for another transport, or to do
/// more before a client counts as established:
///
/// ```no_run
/// use kemtls::tokio::{Admission, Stream, WhenFull};
///
/// # #[cfg(unix)]
/// # async fn serve(listener: tokio::net::UnixListener, config: kemtls::ServerConfig) {
/// let admission = Admission::new().max_connections(1000, WhenFull::EndOldestHandshake);
/// loop {
///     let (socket, _) = admission.accept(|| listener.accept(), |e| eprintln!("{e}")).await;
///     let (Ok(mut permit), config) = (admission.admit(None), config.clone()) else { continue };
///     tokio::spawn(async move {
///         if let Ok(Ok(stream)) = permit.handshake(Stream::accept(&config, socket)).await {
///             // Serve the client here, while the permit lives.
///         }
///     });
/// }
/// # }
/// ```
#[derive(Clone)]
pub struct Admission(Arc<Shared>);

struct Shared {
    table: Mutex<Table>,
    emptied: Notify,
    last_report: Mutex<Option<Instant>>,
}

impl Admission {
    /// Starts with no limit.
    pub fn new() -> Self {
        let table = Mutex::new(Table::new());
        Self(Arc::new(Shared { table, emptied: Notify::new(), last_report: Mutex::default() }))
    }

    /// Limits the connections, handshakes included, to one or more.
    #[must_use]
    pub fn max_connections(self, limit: usize, when_full: WhenFull) -> Self {
        let mut table = lock(&self.0.table);
        (table.max_connections, table.when_full) = (limit.max(1), when_full);
        drop(table);
        self
    }

    /// Limits the handshakes under way, to one or more. One more ends the oldest.
    #[must_use]
    pub fn max_handshakes(self, limit: usize) -> Self {
        lock(&self.0.table).max_handshakes = limit.max(1);
        self
    }

    /// Calls a listener's `accept` until it gives a connection. It can be cancelled if that can.
    ///
    /// A failure most likely means that the process is out of descriptors. Handshakes that have
    /// taken a second are then ended, and `accept` is tried every 50 ms. `on_error` is told at most
    /// once in 10 seconds.
    pub async fn accept<T, F: Future<Output = io::Result<T>>>(
        &self,
        mut accept: impl FnMut() -> F,
        mut on_error: impl FnMut(io::Error),
    ) -> T {
        if lock(&self.0.table).ending > 0 {
            // An evicted connection needs a turn to give back its descriptor.
            yield_now().await;
        }
        loop {
            // A flood of connections must leave the handshakes time to run.
            coop::consume_budget().await;
            let error = match accept().await {
                Ok(connection) => return connection,
                Err(error) if error.kind() == ErrorKind::ConnectionAborted => continue,
                Err(error) => error,
            };
            if self.is_report_due() {
                event!(WARN, %error, "cannot accept a connection");
                on_error(error);
            }
            lock(&self.0.table).evict_handshakes_older_than(STALE);
            sleep(RETRY).await;
        }
    }

    /// Counts a new connection, whose [handshake](Permit::handshake) is yet to run. A client
    /// without an address takes no part in [`WhenFull::ShareByAddress`].
    pub fn admit(&self, client: Option<IpAddr>) -> Result<Permit, Shed> {
        self.permit(client, true)
    }

    /// Counts a new connection that has no handshake to run.
    pub fn admit_established(&self, client: Option<IpAddr>) -> Result<Permit, Shed> {
        self.permit(client, false)
    }

    /// How many connections are open.
    pub fn connections(&self) -> usize {
        lock(&self.0.table).open
    }

    /// How many may be; `usize::MAX` if there is no limit.
    pub fn limit(&self) -> usize {
        lock(&self.0.table).max_connections
    }

    /// Waits until no connection is open, as a server does that is shutting down.
    pub async fn until_empty(&self) {
        loop {
            let emptied = self.0.emptied.notified();
            if self.connections() == 0 {
                return;
            }
            emptied.await;
        }
    }

    /// What counts as one client: an IPv4 address, however it is spelt, or an IPv6 /64, since
    /// whoever has one address of that has them all.
    pub fn source(client: IpAddr) -> IpAddr {
        match client.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        }
    }

    fn permit(&self, client: Option<IpAddr>, is_handshake: bool) -> Result<Permit, Shed> {
        let (number, eviction) =
            lock(&self.0.table).admit(client.map(Self::source), is_handshake)?;
        let standing = eviction.map_or(Standing::Safe, Standing::Evictable);
        Ok(Permit { admission: self.clone(), number, standing })
    }

    fn is_report_due(&self) -> bool {
        let mut last = lock(&self.0.last_report);
        let is_due = last.is_none_or(|last| last.elapsed() >= REPORT_INTERVAL);
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }
}

impl Default for Admission {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Admission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admission")
            .field("connections", &self.connections())
            .finish_non_exhaustive()
    }
}

/// A permit for one connection. Dropping it lets another client in.
#[derive(Debug)]
#[must_use]
pub struct Permit {
    admission: Admission,
    number: u64,
    standing: Standing,
}

#[derive(Debug)]
enum Standing {
    /// The connection will never have to give way.
    Safe,
    Evictable(oneshot::Receiver<Shed>),
    Evicted(Shed),
}

impl Permit {
    /// Runs `work`, after which the connection counts as established. If the connection has to
    /// give way first, the work is dropped.
    pub async fn handshake<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Shed> {
        let mut work = pin!(work);
        let output = poll_fn(|cx| self.poll_beside(work.as_mut(), cx)).await?;
        if let Standing::Evictable(eviction) = &mut self.standing {
            let is_safe = lock(&self.admission.0.table).establish(self.number);
            if is_safe {
                self.standing = Standing::Safe;
            } else if let Ok(why) = eviction.try_recv() {
                // The eviction came while the work was taking its last step.
                self.standing = Standing::Evicted(why);
                return Err(why);
            }
        }
        Ok(output)
    }

    /// Waits until the connection has to give way, and should be dropped. Once it is established,
    /// only [`WhenFull::ShareByAddress`] brings that about.
    pub async fn evicted(&mut self) -> Shed {
        poll_fn(|cx| self.poll_evicted(cx)).await
    }

    pub(super) fn poll_evicted(&mut self, cx: &mut Context<'_>) -> Poll<Shed> {
        if let Standing::Evictable(eviction) = &mut self.standing {
            self.standing =
                ready!(Pin::new(eviction).poll(cx)).map_or(Standing::Safe, Standing::Evicted);
        }
        match self.standing {
            Standing::Evicted(why) => Poll::Ready(why),
            Standing::Safe | Standing::Evictable(_) => Poll::Pending,
        }
    }

    fn poll_beside<T>(
        &mut self,
        work: Pin<&mut impl Future<Output = T>>,
        cx: &mut Context<'_>,
    ) -> Poll<Result<T, Shed>> {
        match self.poll_evicted(cx) {
            Poll::Ready(why) => Poll::Ready(Err(why)),
            Poll::Pending => work.poll(cx).map(Ok),
        }
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut table = lock(&self.admission.0.table);
        table.release(self.number, !matches!(self.standing, Standing::Safe));
        if table.open == 0 {
            self.admission.0.emptied.notify_waiters();
        }
    }
}
