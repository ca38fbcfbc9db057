//! Streams for tokio. The runtime needs its time driver. The key log, the cache's folder and the
//! [slow steps](crate::Builder::offload_slow_steps) of a handshake use its blocking pool.

use std::{
    fmt,
    future::poll_fn,
    io::{self, IoSlice},
    pin::{Pin, pin},
    sync::{Arc, Mutex},
    task::{Context, Poll, Wake, Waker, ready},
};

use kemtls_util::sync::lock;
use tokio::{
    io::{AsyncBufRead, AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    task::{JoinHandle, spawn_blocking},
    time::{Sleep, sleep, timeout},
};

use super::{
    dial,
    driver::{Driver, MAX_READ},
    queues::Queue,
    wire::{LINGER, LINGER_BYTES, Timeout, Wire, is_our_timeout},
};
pub use crate::accept::{Acceptor, Admission, Permit, Shed, Socket, WhenFull};
use crate::{
    Address, Alert, ClientConfig, Connection, Dials, Error, ExternalKey, KeyRequest, KeyResult,
    Negotiated, Peer, ServerConfig, ServerName,
    builder::Environment,
    connection::{Pausing, Side},
};

/// A TLS connection over an asynchronous transport.
///
/// A read gives 0 bytes only after the peer's close_notify; a connection that was cut is an
/// error. So `shutdown` a stream when all is written: dropping it looks like a cut. That ends
/// our direction alone, and reading goes on.
///
/// If the peer may still send, read to the end before you drop a stream: TCP resets a connection
/// when bytes reach a dropped socket, and discards what it had yet to send. A clean end shows that
/// all of the peer's data came; only its answer shows that it has had ours.
///
/// A write may leave data in the stream's buffer, so `flush` before waiting for anything but a
/// read. Reads, writes and [`wait_until_established`](Self::wait_until_established) can be
/// cancelled, as in `select!`, and lose nothing.
pub struct Stream<T = TcpStream> {
    task: Polled<T>,
    negotiated: Negotiated,
}

impl Stream {
    /// Connects over TCP to `HOST:PORT`, and expects a certificate for that host.
    pub async fn connect(config: &ClientConfig, address: &str) -> Result<Self, Error> {
        let address: Address = address.parse()?;
        Self::connect_as(config, &address, address.host()).await
    }

    /// Connects over TCP to `address`, and expects a certificate for `name`.
    pub async fn connect_as(
        config: &ClientConfig,
        address: &Address,
        name: &ServerName,
    ) -> Result<Self, Error> {
        let name = &name.at_host(address.host());
        Self::connect_with(config, name, || dial::tokio(address, config.limits())).await
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> Stream<T> {
    /// Runs a client's handshake over the transport that `dial` gives, until data may be sent.
    /// If a handshake with a cached key or a kept certificate fails, it dials again and does
    /// without.
    pub async fn connect_with<F: Future<Output = io::Result<T>>>(
        config: &ClientConfig,
        name: &ServerName,
        mut dial: impl FnMut() -> F,
    ) -> Result<Self, Error> {
        let mut dials = Dials::new(config, name);
        loop {
            let outcome = Self::attempt(&mut dials, dial().await?).await;
            if !dials.take_due() {
                return outcome;
            }
        }
    }

    /// As [`connect_with`](Self::connect_with), over this one transport and so with no retry.
    pub async fn client(
        config: &ClientConfig,
        name: &ServerName,
        transport: T,
    ) -> Result<Self, Error> {
        Self::attempt(&mut Dials::once(config, name), transport).await
    }

    /// Runs a server's handshake until the client's Finished. A TCP socket should have
    /// `set_nodelay(true)`, or the first answer may wait for an acknowledgement.
    pub async fn accept(config: &ServerConfig, transport: T) -> Result<Self, Error> {
        let mut task = Polled::server(config, transport);
        let negotiated = task.handshake_or_linger().await?;
        Ok(Self { task, negotiated })
    }

    /// As [`accept`](Self::accept), but after sending an alert it fails at once, and does not wait
    /// for the client to hang up. Closing a TCP socket with unread bytes can lose the alert, so
    /// this is for a program that keeps a handle to the transport and drains it itself.
    pub async fn accept_without_linger(config: &ServerConfig, transport: T) -> Result<Self, Error> {
        let mut task = Polled::server(config, transport);
        let negotiated = task.handshake().await?;
        Ok(Self { task, negotiated })
    }

    /// Waits for the server's Finished, which a client that sends early may lack. Reading and
    /// shutting down do so as well.
    pub async fn wait_until_established(&mut self) -> Result<(), Error> {
        poll_fn(|cx| self.poll_established(cx)).await
    }

    /// As [`wait_until_established`](Self::wait_until_established). It counts as a read, so
    /// another task may write meanwhile.
    pub fn poll_established(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Error>> {
        self.task.poll(cx, READER, |driver, wire| driver.await_finished(wire)).map_err(Into::into)
    }

    /// Ends both directions with a fatal alert, so that the peer learns why, and gives it up to
    /// two seconds to hang up. It sends nothing more after a failure, or once our direction is
    /// closed.
    pub async fn abort(&mut self, alert: Alert) -> io::Result<()> {
        self.abort_without_linger(alert).await?;
        self.task.linger().await;
        Ok(())
    }

    /// As [`abort`](Self::abort), but returns once the transport has the alert. It is then for the
    /// caller to drain a TCP socket before closing it, or the alert can be lost.
    pub async fn abort_without_linger(&mut self, alert: Alert) -> io::Result<()> {
        self.task.driver.connection.abort(alert);
        poll_fn(|cx| self.task.poll(cx, WRITER, |driver, wire| driver.send_fatal_alert(wire))).await
    }

    /// Moves to a new sending key, and asks the peer to do the same. A kemtls peer ends the
    /// connection after more than 32 updates with no data between them.
    pub async fn update_keys(&mut self) -> Result<(), Error> {
        self.task.driver.connection.update_keys()?;
        Ok(poll_fn(|cx| Pin::new(&mut *self).poll_flush(cx)).await?)
    }

    /// What was agreed.
    pub fn negotiated(&self) -> &Negotiated {
        &self.negotiated
    }

    /// The peer; `None` for a client without a certificate.
    pub fn peer(&self) -> Option<&Peer> {
        self.connection().peer()
    }

    /// As [`Connection::take_peer`].
    pub fn take_peer(&mut self) -> Option<Peer> {
        self.task.driver.connection.take_peer()
    }

    /// The connection, for its statistics, its state and its exporter.
    pub fn connection(&self) -> &Connection {
        &self.task.driver.connection
    }

    /// The transport.
    #[doc(alias = "get_ref")]
    pub fn transport(&self) -> &T {
        &self.task.transport
    }

    /// The transport, as for changing its options. To read or write it would break the stream.
    pub fn get_mut(&mut self) -> &mut T {
        &mut self.task.transport
    }

    /// Takes the stream apart, and sends nothing. The connection holds whatever was not yet read
    /// or sent, and can carry on.
    pub fn into_inner(self) -> (T, Connection) {
        (self.task.transport, self.task.driver.connection)
    }

    /// Runs one handshake, and notes in `dials` whether another must follow.
    async fn attempt(dials: &mut Dials, transport: T) -> Result<Self, Error> {
        let connection = start_client(dials).await?;
        let mut task = Polled::new(Driver::new(connection, Side::Client), transport);
        let outcome = task.handshake_or_linger().await;
        let negotiated = dials.conclude(&task.driver.connection, outcome)?;
        Ok(Self { task, negotiated })
    }
}

fn pausing(environment: &Environment) -> Pausing {
    if environment.offloads { Pausing::ForSlowSteps } else { Pausing::ToSend }
}

/// Makes a client's connection, on the blocking pool if that reads the cache's folder.
async fn start_client(dials: &Dials) -> Result<Connection, Error> {
    let pausing = pausing(dials.config().environment());
    if let Some(connection) = dials.start_from_memory(pausing) {
        return connection;
    }
    let dials = dials.clone();
    spawn_blocking(move || dials.start(pausing)).await.map_err(io::Error::other)?
}

impl<T: AsyncRead + AsyncWrite + Unpin> AsyncRead for Stream<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let read = self.task.poll(cx, READER, |driver, wire| {
            // Room that is not yet initialised is zeroed for each read, however large it is.
            driver.read(wire, buffer.initialize_unfilled_to(buffer.remaining().min(2 * MAX_READ)))
        });
        read.map_ok(|len| buffer.advance(len))
    }
}

/// Lends the data of one record at a time from where it was decrypted, with no copy.
impl<T: AsyncRead + AsyncWrite + Unpin> AsyncBufRead for Stream<T> {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<&[u8]>> {
        let task = &mut self.get_mut().task;
        ready!(task.poll(cx, READER, |driver, wire| driver.await_data(wire)))?;
        Poll::Ready(Ok(task.driver.connection.unread()))
    }

    fn consume(mut self: Pin<&mut Self>, len: usize) {
        self.task.driver.connection.consume(len);
    }
}

impl<T: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Stream<T> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(data)])
    }

    /// Short slices share a record.
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.task.poll(cx, WRITER, |driver, wire| driver.write(wire, slices))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.task.poll(cx, WRITER, |driver, wire| driver.flush(wire))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.task.poll(cx, WRITER, |driver, wire| driver.close(wire))
    }
}

impl<T> fmt::Debug for Stream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream").field("negotiated", &self.negotiated).finish_non_exhaustive()
    }
}

/// A driver whose `WouldBlock` becomes `Pending`.
struct Polled<T> {
    driver: Driver,
    transport: T,
    waiters: Arc<Waiters>,
    /// Wakes `waiters`.
    waker: Waker,
    timer: Option<Pin<Box<Sleep>>>,
    /// The writes to files that are under way. They go on if the stream is dropped.
    file_job: Option<FileJob>,
}

type FileJob = JoinHandle<Result<(), Error>>;

impl<T: AsyncRead + AsyncWrite + Unpin> Polled<T> {
    fn new(driver: Driver, transport: T) -> Self {
        let waiters = Arc::new(Waiters::default());
        Self {
            driver,
            transport,
            waker: waiters.clone().into(),
            waiters,
            timer: None,
            file_job: None,
        }
    }

    fn server(config: &ServerConfig, transport: T) -> Self {
        let connection = Connection::server_with(config, pausing(config.environment()));
        Self::new(Driver::new(connection, Side::Server), transport)
    }

    async fn handshake(&mut self) -> Result<Negotiated, Error> {
        let outcome = loop {
            let step = poll_fn(|cx| self.poll(cx, READER, |driver, wire| driver.handshake(wire)));
            if let Some(outcome) = step.await.transpose() {
                break outcome.map_err(Error::from);
            }
            // It is boxed so that a handshake which never pauses has no room for it.
            if let Err(error) = Box::pin(self.resume()).await {
                break Err(error);
            }
        };
        let outcome = outcome.map_err(|error| self.driver.explain(error));
        self.driver.trace_handshake(&outcome);
        if outcome.is_err() {
            // The key log of a failed handshake is what somebody who debugs it needs.
            let write = |driver: &mut Driver, wire: &mut Attempt<'_, T>| {
                wire.write_files(&mut driver.connection)
            };
            poll_fn(|cx| self.poll(cx, READER, write)).await?;
        }
        outcome
    }

    /// Ends the connection's pause without blocking this thread. A failure of the connection itself
    /// is final, so that is left for the driver to meet.
    async fn resume(&mut self) -> Result<(), Error> {
        let connection = &mut self.driver.connection;
        let limit = connection.limits().handshake;
        if let Some((key, request)) = connection.external_key() {
            let result = self.wait(ask(key, request.clone()), Error::KeyTimeout { limit }).await?;
            let _ = self.driver.connection.proceed_with(&request, result);
        } else if let Some(step) = connection.slow_step() {
            let turn = self.wait(Queue::Step(step).turn(), Error::QueueTimeout { limit }).await??;
            let mut connection = self.driver.connection.take();
            let job = spawn_blocking(move || {
                let _ = connection.proceed();
                drop(turn);
                connection
            });
            self.driver.connection = job.await.map_err(io::Error::other)?;
        } else {
            let _ = connection.proceed();
        }
        Ok(())
    }

    /// Awaits `future`, unless the client leaves or the handshake's time runs out.
    async fn wait<F: Future>(&mut self, future: F, too_late: Error) -> Result<F::Output, Error> {
        let mut future = pin!(future);
        let outcome = poll_fn(|cx| {
            let watch =
                |driver: &mut Driver, wire: &mut Attempt<'_, T>| Err(driver.watch_client(wire));
            match self.poll(cx, READER, watch) {
                Poll::Ready(Err(error)) if !is_our_timeout(&error) => Poll::Ready(Err(error)),
                // What is ready counts even after the deadline, in case we were busy.
                watched => match future.as_mut().poll(cx) {
                    Poll::Ready(output) => Poll::Ready(Ok(output)),
                    Poll::Pending => watched,
                },
            }
        });
        outcome.await.map_err(|error| if is_our_timeout(&error) { too_late } else { error.into() })
    }

    async fn handshake_or_linger(&mut self) -> Result<Negotiated, Error> {
        let outcome = self.handshake().await;
        if outcome.as_ref().is_err_and(Error::has_sent_alert) {
            self.linger().await;
        }
        outcome
    }

    /// Ends our direction, and discards what comes until the peer hangs up.
    async fn linger(&mut self) {
        let (mut transport, mut room) = (Pin::new(&mut self.transport), vec![0; 4096]);
        let until_hung_up = async {
            poll_fn(|cx| transport.as_mut().poll_shutdown(cx)).await?;
            let mut discarded = 0;
            while discarded < LINGER_BYTES {
                let mut room = ReadBuf::new(&mut room);
                poll_fn(|cx| transport.as_mut().poll_read(cx, &mut room)).await?;
                match room.filled().len() {
                    0 => break,
                    len => discarded += len,
                }
            }
            io::Result::Ok(())
        };
        // However this ends, there is no more that we can do for the alert.
        let _ = timeout(LINGER, until_hung_up).await;
    }

    fn poll<R>(
        &mut self,
        cx: &Context<'_>,
        role: Role,
        call: impl FnOnce(&mut Driver, &mut Attempt<'_, T>) -> io::Result<R>,
    ) -> Poll<io::Result<R>> {
        self.waiters.register(role, cx.waker());
        let before = self.driver.timeout();
        let cx = Context::from_waker(&self.waker);
        let mut wire = Attempt {
            transport: Pin::new(&mut self.transport),
            cx,
            file_job: &mut self.file_job,
            moved: false,
            awaits_files: false,
        };
        let result = call(&mut self.driver, &mut wire);
        let Attempt { mut cx, moved, awaits_files, .. } = wire;

        let timeout = self.driver.timeout();
        if timeout != before || moved && matches!(timeout, Some(Timeout::Idle { .. })) {
            self.timer = None;
            // The other half may be waiting for this Finished, or on the timer that just went.
            self.waiters.wake_other(role);
        }
        if !result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            if result.is_err() {
                self.waiters.wake_other(role);
            }
            self.waiters.withdraw(role);
            return Poll::Ready(result);
        }
        self.driver.connection.release_buffers();
        // A slow disk is no fault of the peer's.
        let Some(timeout) = timeout.filter(|_| !awaits_files) else { return Poll::Pending };
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep(timeout.remaining())));
        timer.as_mut().poll(&mut cx).map(|()| Err(timeout.error()))
    }
}

/// Has an external key do its operation, on the blocking pool unless it can do without a thread.
async fn ask(key: Arc<dyn ExternalKey>, request: KeyRequest) -> KeyResult {
    if let Some(started) = key.start(&request) {
        return started.await;
    }
    let turn = Queue::ExternalKey(request.public_key.fingerprint()).turn().await?;
    let turns = (turn, Queue::AllExternalKeys.turn().await?);
    spawn_blocking(move || {
        let _turns = turns;
        key.perform(&request)
    })
    .await?
}

/// One poll of the transport.
struct Attempt<'a, T> {
    transport: Pin<&'a mut T>,
    cx: Context<'a>,
    file_job: &'a mut Option<FileJob>,
    /// Whether the transport read or wrote anything, which restarts an idle timeout.
    moved: bool,
    /// Whether the task will be woken when `file_job` ends.
    awaits_files: bool,
}

impl<T: AsyncRead + AsyncWrite> Wire for Attempt<'_, T> {
    const BLOCKS: bool = false;

    fn read(&mut self, buffer: &mut [u8], _: Option<Timeout>) -> io::Result<usize> {
        self.read_arrived(buffer)
    }

    fn read_arrived(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut buffer = ReadBuf::new(buffer);
        ready(self.transport.as_mut().poll_read(&mut self.cx, &mut buffer))?;
        self.moved = true;
        Ok(buffer.filled().len())
    }

    fn write(&mut self, bytes: &[u8], _: Option<Timeout>) -> io::Result<usize> {
        ready(self.transport.as_mut().poll_write(&mut self.cx, bytes))
            .inspect(|_| self.moved = true)
    }

    fn flush(&mut self) -> io::Result<()> {
        ready(self.transport.as_mut().poll_flush(&mut self.cx))
    }

    fn shutdown(&mut self) -> io::Result<()> {
        ready(self.transport.as_mut().poll_shutdown(&mut self.cx))
    }

    fn write_files(&mut self, connection: &mut Connection) -> io::Result<()> {
        loop {
            if let Some(job) = self.file_job {
                let polled = Pin::new(job).poll(&mut self.cx);
                self.awaits_files = polled.is_pending();
                let Poll::Ready(joined) = polled else {
                    return Err(io::ErrorKind::WouldBlock.into());
                };
                *self.file_job = None;
                connection.files_written(
                    joined.unwrap_or_else(|error| Err(io::Error::other(error).into())),
                );
            }
            let Some(writes) = connection.take_file_writes() else { return Ok(()) };
            *self.file_job = Some(spawn_blocking(|| writes.run()));
        }
    }
}

/// Turns `Pending` into `WouldBlock`, which is how the driver knows it.
fn ready<R>(poll: Poll<io::Result<R>>) -> io::Result<R> {
    match poll {
        // Taken for `Pending`, this would leave a task that nothing wakes.
        Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {
            Err(io::Error::other(error))
        }
        Poll::Ready(result) => result,
        Poll::Pending => Err(io::ErrorKind::WouldBlock.into()),
    }
}

type Role = usize;
const READER: Role = 0;
const WRITER: Role = 1;

/// The tasks of a split stream's halves. Either half may have to read or write the transport,
/// which remembers one waker for each, so it is given one that wakes both.
#[derive(Default)]
struct Waiters(Mutex<[Option<Waker>; 2]>);

impl Waiters {
    fn register(&self, role: Role, waker: &Waker) {
        if let Some(slot) = lock(&self.0).get_mut(role) {
            *slot = Some(waker.clone());
        }
    }

    fn withdraw(&self, role: Role) -> Option<Waker> {
        lock(&self.0).get_mut(role)?.take()
    }

    fn wake_other(&self, role: Role) {
        if let Some(waker) = self.withdraw(1 - role) {
            waker.wake();
        }
    }
}

impl Wake for Waiters {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let wakers = std::mem::take(&mut *lock(&self.0));
        wakers.into_iter().flatten().for_each(Waker::wake);
    }
}
