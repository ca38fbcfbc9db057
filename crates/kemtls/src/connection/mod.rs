//! A connection without I/O: the engine, with its buffers and with a configuration as its context.

use std::{
    fmt,
    io::Write,
    num::NonZeroU64,
    sync::atomic::Ordering,
    time::{Duration, Instant},
};

use kemtls_crypto::BatchedRandom;
use kemtls_proto as proto;

use crate::{
    Alert, ClientConfig, Error, Negotiated, OtherProtocol, Peer, ProtocolError, ServerConfig,
    ServerName,
    buffer::Buffer,
    builder::TimeLimits,
    client::{self, Attempt, Findings},
    error::Failure,
    file_writes::FileWrites,
    server,
};

/// One side of a connection, with its buffers but without I/O or timeouts.
///
/// # The order of calls
///
/// 1. Make it with [`client`](Self::client) or [`server`](Self::server).
/// 2. Send what is [`outgoing`](Self::outgoing), and report that with [`sent`](Self::sent). Do so
///    after every other call, a failed one too: the bytes then hold the alert.
/// 3. Pass what arrives to [`receive`](Self::receive).
/// 4. While it [`is_paused`](Self::is_paused), [`resume`](Self::resume) it. It pauses only for an
///    [`ExternalKey`](crate::ExternalKey), or if you [ask it to](Self::pause_for_slow_steps).
/// 5. From [`may_send`](Self::may_send) on, [`write`](Self::write) takes data. After each
///    `receive`, call [`read`](Self::read) until it gives 0.
/// 6. [`close`](Self::close) ends our direction. If the transport ends before
///    [`peer_closed`](Self::peer_closed), the connection was cut, and data may be missing.
///
/// A failure of the protocol is final: every later call gives the same error.
///
/// ```
/// # use kemtls::{ClientConfig, Connection, ServerConfig, pki};
/// # let signature = kemtls::ALGORITHMS.signature("ML-DSA-44")?;
/// # let ca = pki::Ca::new(signature, signature)?;
/// # let kem = kemtls::ALGORITHMS.key_algorithm("MLKEM768-X25519")?;
/// # let identity = ca.issue(&pki::Request::new(&["a.test"], kem))?;
/// # let server_config = ServerConfig::builder().identity(identity).build()?;
/// # let client_config = ClientConfig::builder().trust(ca.trust_store()).build()?;
/// fn carry(from: &mut Connection, to: &mut Connection) -> Result<(), kemtls::Error> {
///     to.receive(from.outgoing())?;
///     from.sent(from.outgoing().len());
///     Ok(())
/// }
///
/// let mut client = Connection::client(&client_config, &"a.test".parse()?)?;
/// let mut server = Connection::server(&server_config);
/// while !client.may_send() {
///     carry(&mut client, &mut server)?;
///     carry(&mut server, &mut client)?;
/// }
/// client.write(b"hello")?;
/// carry(&mut client, &mut server)?;
/// assert_eq!(server.read(&mut [0; 100])?, 5);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Connection {
    engine: Engine,
    incoming: Buffer,
    outgoing: Buffer,
    /// The decrypted data at the front of `incoming`, and the rest of its record behind it.
    data_len: usize,
    trailer_len: usize,
    started: Instant,
    time_to_send: Option<Elapsed>,
    time_to_authenticated: Option<Elapsed>,
    findings: Findings,
    writes: FileWrites,
    limits: TimeLimits,
    /// What the peer speaks, if that is why the connection failed.
    other_protocol: Option<OtherProtocol>,
}

/// A time in nanoseconds. It takes half the room of a `Duration`, which counts in idle connections.
#[derive(Clone, Copy)]
struct Elapsed(NonZeroU64);

impl Elapsed {
    fn since(start: Instant) -> Self {
        let nanoseconds = start.elapsed().as_nanos().try_into().unwrap_or(u64::MAX);
        Self(NonZeroU64::new(nanoseconds).unwrap_or(NonZeroU64::MIN))
    }

    fn duration(self) -> Duration {
        Duration::from_nanos(self.0.get())
    }
}

enum Engine {
    Client(proto::Connection<client::Session>),
    Server(proto::Connection<server::Session>),
}

/// The two engines have the same methods, but not the same type.
macro_rules! either {
    ($engine:expr, $name:ident => $call:expr) => {
        match $engine {
            Engine::Client($name) => $call,
            Engine::Server($name) => $call,
        }
    };
}

// This follows the macro, which it uses.
mod pause;

mod dials;
mod records;

pub use dials::Dials;
pub(crate) use pause::Pausing;
#[cfg(feature = "tokio")]
pub(crate) use pause::SlowStep;

/// Which end of a connection we are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Client,
    Server,
}

/// What a handshake has cost so far. Times count from the making of the [`Connection`], which
/// for a client is the making of its ClientHello.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HandshakeStats {
    /// The bytes of the records sent, without tickets and data.
    pub bytes_sent: usize,
    /// The same for those received.
    pub bytes_received: usize,
    /// Until data could be sent.
    pub time_to_send: Option<Duration>,
    /// Until the peer's Finished was verified.
    pub time_to_authenticated: Option<Duration>,
}

impl Connection {
    /// A client for the server with this name. Its ClientHello is outgoing at once. A caller that
    /// can dial again should use [`Dials`].
    pub fn client(config: &ClientConfig, name: &ServerName) -> Result<Self, Error> {
        Self::unpaused_client(config, name, Attempt::ONLY)
    }

    /// A server, which waits for a ClientHello.
    pub fn server(config: &ServerConfig) -> Self {
        let engine =
            proto::Connection::server(server::Session::new(config), BatchedRandom::default());
        Self::new(Engine::Server(engine), Buffer::default(), Instant::now(), config.limits())
    }

    /// Takes bytes from the peer, cut anywhere. Those behind unread data wait in a buffer, so a
    /// caller that does not [`read`](Self::read) should stop receiving.
    pub fn receive(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.incoming.extend(bytes);
        let processed = self.process();
        self.write_files();
        processed
    }

    /// Copies out the peer's data. 0 means that there is none now; see
    /// [`peer_closed`](Self::peer_closed).
    pub fn read(&mut self, mut buffer: &mut [u8]) -> Result<usize, Error> {
        let mut total = 0;
        loop {
            match self.process() {
                // An error is final, so it will come again after the data before it.
                Err(_) if total > 0 => return Ok(total),
                result => result?,
            }
            // This copies what fits, and moves `buffer` past it.
            let len = buffer.write(self.unread())?;
            if len == 0 {
                return Ok(total);
            }
            self.consume(len);
            total += len;
        }
    }

    /// Encrypts all of `data`. It is an error before [`may_send`](Self::may_send).
    pub fn write(&mut self, data: &[u8]) -> Result<(), Error> {
        if self.is_held_back() {
            return Err(ProtocolError::Misuse("data must wait for the server's Finished").into());
        }
        Ok(either!(&mut self.engine, engine => engine.send(data, &mut self.outgoing))?)
    }

    /// Ends our direction with close_notify. The peer may go on sending.
    pub fn close(&mut self) -> Result<(), Error> {
        Ok(either!(&mut self.engine, engine => engine.close(&mut self.outgoing))?)
    }

    /// Ends both directions with a fatal alert, such as [`Alert::ACCESS_DENIED`]. It adds nothing
    /// after a failure or after [`close`](Self::close).
    pub fn abort(&mut self, alert: Alert) {
        either!(&mut self.engine, engine => engine.abort(alert, &mut self.outgoing));
        (self.incoming, self.data_len) = (Buffer::default(), 0);
    }

    /// Moves to a new sending key and asks the peer to do the same. A key that nears its
    /// limit of records is replaced without this.
    pub fn update_keys(&mut self) -> Result<(), Error> {
        Ok(either!(&mut self.engine, engine => engine.update_keys(&mut self.outgoing))?)
    }

    /// The bytes to send to the peer.
    pub fn outgoing(&self) -> &[u8] {
        self.outgoing.filled()
    }

    /// Drops the first `len` outgoing bytes, which were sent.
    pub fn sent(&mut self, len: usize) {
        self.outgoing.consume(len);
    }

    /// Whether [`write`](Self::write) will take data. A PDK server may send before
    /// [`is_established`](Self::is_established), and so may a KEMTLS client that
    /// [was told to](crate::Builder::send_before_server_finished): the peer is then authenticated
    /// implicitly, in that nobody else can read the data.
    pub fn may_send(&self) -> bool {
        either!(&self.engine, engine => engine.may_send()) && !self.is_held_back()
    }

    /// Whether the peer's Finished was verified: it is authenticated explicitly, and the
    /// negotiation is confirmed. No data is read before that.
    pub fn is_established(&self) -> bool {
        either!(&self.engine, engine => engine.is_established())
    }

    /// Whether the peer has sent close_notify, and all its data has been read. A transport that
    /// ends before that was cut short.
    pub fn peer_closed(&self) -> bool {
        either!(&self.engine, engine => engine.peer_closed())
    }

    /// What was agreed, once the handshake has got far enough to send data.
    pub fn negotiated(&self) -> Option<&Negotiated> {
        either!(&self.engine, engine => engine.negotiated())
    }

    /// The peer. A server has it once established, and only of a client with a certificate.
    pub fn peer(&self) -> Option<&Peer> {
        either!(&self.engine, engine => engine.peer())
    }

    /// Hands over the [`peer`](Self::peer), once established. A post-quantum chain is most of
    /// what an idle connection holds.
    pub fn take_peer(&mut self) -> Option<Peer> {
        either!(&mut self.engine, engine => engine.take_peer())
    }

    /// The handshake's bytes and times.
    pub fn stats(&self) -> HandshakeStats {
        HandshakeStats {
            bytes_sent: either!(&self.engine, engine => engine.handshake_bytes_sent()),
            bytes_received: either!(&self.engine, engine => engine.handshake_bytes_received()),
            time_to_send: self.time_to_send.map(Elapsed::duration),
            time_to_authenticated: self.time_to_authenticated.map(Elapsed::duration),
        }
    }

    /// Fills `out` with keying material (RFC 8446, section 7.5), once established.
    pub fn export(&self, label: &[u8], context: &[u8], out: &mut [u8]) -> Result<(), Error> {
        Ok(either!(&self.engine, engine => engine.export(label, context, out))?)
    }

    /// Why the server's chain could not be written to the cache. The connection is unharmed.
    pub fn cache_error(&self) -> Option<&Error> {
        self.findings.cache_error.as_deref()
    }

    /// Whether the server is weaker than it was, and was
    /// [allowed to be](crate::Builder::allow_downgrade).
    pub fn is_downgraded(&self) -> bool {
        self.findings.is_downgrade
    }

    /// Whether we are a client whose server has sent a CertificateRequest.
    pub fn was_asked_for_certificate(&self) -> bool {
        matches!(&self.engine, Engine::Client(engine)
            if engine.context().was_asked.load(Ordering::Relaxed))
    }

    /// Whether bytes have come that are yet to be read. Once [`read`](Self::read) gives no more,
    /// they are part of a record, and a transport that ends there has lost some data for certain.
    pub fn has_unread_bytes(&self) -> bool {
        !self.incoming.filled().is_empty()
    }
}

impl Connection {
    pub(crate) fn server_with(config: &ServerConfig, pausing: Pausing) -> Self {
        let mut connection = Self::server(config);
        connection.set_pausing(pausing);
        connection
    }

    fn client_with(
        config: &ClientConfig,
        name: &ServerName,
        attempt: Attempt,
        pausing: Pausing,
    ) -> Result<Self, Error> {
        Self::start_client(config, client::Session::new(config, name, attempt), pausing)
    }

    fn unpaused_client(
        config: &ClientConfig,
        name: &ServerName,
        attempt: Attempt,
    ) -> Result<Self, Error> {
        let mut connection = Self::client_with(config, name, attempt, Pausing::Never)?;
        connection.write_files();
        Ok(connection)
    }

    fn start_client(
        config: &ClientConfig,
        mut session: client::Session,
        pausing: Pausing,
    ) -> Result<Self, Error> {
        session.pausing = pausing;
        let (started, mut outgoing) = (Instant::now(), Buffer::default());
        let engine = proto::Connection::client(session, BatchedRandom::default(), &mut outgoing)?;
        let mut connection = Self::new(Engine::Client(engine), outgoing, started, config.limits());
        connection.note_key_log();
        Ok(connection)
    }

    /// The decrypted data of the current record that is yet to be read.
    pub fn unread(&self) -> &[u8] {
        self.incoming.filled().get(..self.data_len).unwrap_or_default()
    }

    /// Drops up to `len` bytes of [`unread`](Self::unread), and after the last of them the rest of
    /// their record.
    pub fn consume(&mut self, len: usize) {
        let len = len.min(self.data_len);
        if len > 0 {
            self.data_len -= len;
            self.incoming.consume(if self.data_len == 0 { len + self.trailer_len } else { len });
        }
    }

    /// Hands over what waits to be written to the key log and to the cache's folder.
    pub(crate) fn take_file_writes(&mut self) -> Option<FileWrites> {
        self.writes.take()
    }

    /// Takes the outcome of running those writes.
    pub(crate) fn files_written(&mut self, outcome: Result<(), Error>) {
        if let Err(error) = outcome {
            self.findings.cache_error = Some(error.into());
        }
    }

    /// Runs those writes on this thread.
    pub(crate) fn write_files(&mut self) {
        if let Some(writes) = self.take_file_writes() {
            self.files_written(writes.run());
        }
    }

    /// Lets `read` fill up to `len` bytes of the buffer. It returns how many it filled.
    pub(crate) fn fill_with<E>(
        &mut self,
        len: usize,
        read: impl FnOnce(&mut [u8]) -> Result<usize, E>,
    ) -> Result<usize, E> {
        let filled = read(self.incoming.room(len))?;
        self.incoming.grow(filled);
        Ok(filled)
    }

    /// Handles the records that have come, up to the first that holds data, or to a pause.
    pub(crate) fn process(&mut self) -> Result<(), Error> {
        while self.data_len == 0 {
            let (input, output) = (self.incoming.filled_mut(), &mut self.outgoing);
            let received = either!(&mut self.engine, engine => engine.receive(input, output));
            let received = received.map_err(|error| self.failed(error))?;
            if received.consumed == 0 {
                break;
            }
            self.data_len = received.data.len();
            self.trailer_len = received.consumed - received.data.end;
            self.incoming.consume(if self.data_len == 0 {
                received.consumed
            } else {
                received.data.start
            });
            if self.time_to_authenticated.is_none() {
                self.note_progress();
            }
        }
        Ok(())
    }

    pub(crate) fn release_buffers(&mut self) {
        self.incoming.shrink();
        self.outgoing.shrink();
    }

    /// After a client's handshake: the attempt that may do better without the cached key or the kept
    /// certificate. After an `error`, later handshakes go without it too, until one succeeds.
    fn next_attempt(&self, error: Option<&Error>) -> Option<Attempt> {
        let Engine::Client(engine) = &self.engine else { return None };
        engine.context().next_attempt(error)
    }

    /// However a server's handshake ends after its decoy, the decoy is the cause.
    pub(crate) fn explain_ending(&self, error: Error) -> Error {
        match (&self.engine, error) {
            (_, explained @ Error::KeptCertificateDeclined(_)) => explained,
            (Engine::Server(engine), error) if engine.context().has_sent_decoy() => {
                Error::KeptCertificateDeclined(error.into())
            }
            (_, error) => error,
        }
    }

    pub(crate) fn limits(&self) -> TimeLimits {
        self.limits
    }

    pub(crate) fn started(&self) -> Instant {
        self.started
    }

    fn new(engine: Engine, outgoing: Buffer, started: Instant, limits: TimeLimits) -> Self {
        Self {
            engine,
            incoming: Buffer::default(),
            outgoing,
            data_len: 0,
            trailer_len: 0,
            started,
            time_to_send: None,
            time_to_authenticated: None,
            findings: Findings::default(),
            writes: FileWrites::default(),
            limits,
            other_protocol: None,
        }
    }

    fn is_held_back(&self) -> bool {
        matches!(&self.engine, Engine::Client(engine)
            if engine.may_send() && !engine.is_established() && !engine.context().sends_early_data)
    }

    /// Has the key log flushed, since each step of a handshake may queue lines for it.
    fn note_key_log(&mut self) {
        if let Some(log) = either!(&self.engine, engine => engine.context().key_log()) {
            self.writes.key_log = Some(log.clone());
        }
    }

    fn note_progress(&mut self) {
        self.note_key_log();
        if self.time_to_send.is_none() && self.may_send() {
            self.time_to_send = Some(Elapsed::since(self.started));
            if self.is_established() {
                self.time_to_authenticated = self.time_to_send;
            }
        } else if self.is_established() {
            self.time_to_authenticated = Some(Elapsed::since(self.started));
        }
        match &mut self.engine {
            _ if self.time_to_authenticated.is_none() => {}
            Engine::Client(engine) => {
                if let Some((agreed, server)) = engine.negotiated().zip(engine.peer()) {
                    let (agreed, server) = (agreed.clone(), server.clone());
                    (self.findings, self.writes.cache) =
                        engine.context_mut().established(&agreed, &server);
                }
            }
            Engine::Server(engine) => {
                let client = engine.peer().cloned();
                engine.context_mut().established(client.as_ref());
            }
        }
    }

    fn failed(&mut self, failure: Failure) -> Error {
        if matches!(failure, Failure::Protocol(ProtocolError::NotTls))
            && self.stats().bytes_received == 0
        {
            self.other_protocol = self.other_protocol.or(OtherProtocol::of(self.incoming.filled()));
        }
        self.incoming = Buffer::default();
        self.note_key_log();
        let error = match self.other_protocol {
            Some(other) => Error::NotTls(other),
            None => either!(&self.engine, engine => engine.context().explain(failure)),
        };
        self.next_attempt(Some(&error));
        self.explain_ending(error)
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").field("negotiated", &self.negotiated()).finish_non_exhaustive()
    }
}
