//! A plain listener whose connections are carried to a TLS server.

use std::{
    io,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use kemtls::{ClientConfig, Negotiated, Protocol, Requirement, ServerName, tokio::Stream};
use tokio::{runtime::Handle, task::spawn_blocking};

use crate::{
    ClientOptions, Error,
    connection::{carry, may_have_alerted},
    gate::Pass,
    load::Loader,
    lock,
    net::{Endpoint, Socket},
    observe::{Outcome, Record},
    options::{Loaded, TunnelOptions},
    relay::Timeouts,
    service::{Shared, is_quick},
    status::{Share, Status},
};

pub(crate) struct Client {
    pub(crate) status: Status,
    options: ClientOptions,
    config: ClientConfig,
    to: Endpoint,
    name: ServerName,
    timeouts: Timeouts,
    /// A server chooses its algorithms, and so what a handshake costs. The next is taken to be
    /// quick only if the last one was.
    was_quick: AtomicBool,
    /// A lasting fault is worth one warning, and not one for each connection.
    warned_of_pin: AtomicBool,
    warned_of_cache: AtomicBool,
}

impl Client {
    pub(crate) fn load(options: &TunnelOptions, loader: &mut Loader<'_>) -> Result<Self, Error> {
        let TunnelOptions { client, origin, .. } = options;
        let to = options.to.clone().ok_or_else(|| origin.missing("to"))?;
        let name = match (client.name(), &to) {
            (Some(name), _) => name.clone(),
            (None, Endpoint::Tcp(address)) => address.host().clone(),
            (None, Endpoint::Unix(_)) => {
                let problem = format!("a server on a Unix socket needs {}", origin.name("name"));
                return Err(origin.wrong("to", problem));
            }
        };
        let Loaded { mut builder, identities, roots } = client.load(origin, loader)?;
        if client.cache.is_none() {
            builder = builder.cache_in_memory();
        }
        let config = builder.send_before_server_finished(client.early).build();
        let config = config.map_err(|error| origin.blame_all(error))?;

        // No list shuts out a pinned key.
        let ways_in = [roots.as_ref()].into_iter().chain(client.has_pin().then_some(None));
        let mut status = Status::new(&client.tls.groups()?, Share::Some, &identities, ways_in);
        if client.require.contains(&Requirement::PqKeyExchange) {
            status.pq_key_exchange = Share::All;
        }
        if client.require.contains(&Requirement::PqAuthentication) {
            status.pq_authentication = Share::All;
        }
        Ok(Self {
            status,
            options: client.clone(),
            config,
            to,
            name,
            timeouts: options.timeouts(),
            was_quick: false.into(),
            warned_of_pin: false.into(),
            warned_of_cache: false.into(),
        })
    }

    pub(crate) async fn handle(
        self: Arc<Self>,
        mut plain: Socket,
        _pass: Pass,
        mut record: Record,
    ) {
        plain.reset_unless_shut_down();
        // Boxed, so that an open connection does not keep the room that its opening needed.
        let mut stream = match Box::pin(self.open(&mut record)).await {
            Ok(stream) => stream,
            Err(server) => {
                drop(plain);
                if let Some(server) = server {
                    Box::pin(server.linger()).await;
                }
                return;
            }
        };
        let was_confirmed = stream.connection().is_established();
        carry(&mut stream, Some(plain), "the client", &self.timeouts, &mut record).await;
        if !was_confirmed && stream.connection().is_established() {
            Box::pin(self.report(&stream, record.shared())).await;
        }
    }

    /// After a failure, gives the socket if an alert of ours is on its way there.
    async fn open(
        self: &Arc<Self>,
        record: &mut Record,
    ) -> Result<Box<Stream<Socket>>, Option<Socket>> {
        record.goes_to(&self.to);
        let dialled = Arc::new(Mutex::new(None));
        let connecting = self.clone().connect(Handle::current(), dialled.clone());
        let connected = match self.was_quick.load(Ordering::Relaxed) {
            true => connecting.await,
            false => record.shared().aside(connecting).await,
        };
        let was_quick = connected.as_ref().is_ok_and(|stream| took_little(stream.negotiated()));
        self.was_quick.store(was_quick, Ordering::Relaxed);
        let error = match connected {
            Ok(mut stream) => {
                record.agreed(stream.negotiated(), None);
                if stream.connection().is_established() {
                    record.confirmed();
                    self.report(&stream, record.shared()).await;
                }
                if stream.negotiated().protocol == Protocol::Kemtls {
                    // This connection's own copy of a large chain. Only a ticket would need it,
                    // and the next handshake will be PDK.
                    stream.take_peer();
                }
                return Ok(Box::new(stream));
            }
            Err(error) => error,
        };
        let socket = lock(&dialled).take();
        match (&socket, self.options.advice(&error)) {
            (None, _) => record.fail(Outcome::Unreachable, &error),
            (_, Some(advice)) => record.fail(Outcome::Handshake, format!("{error}; {advice}")),
            (_, None) => record.fail(Outcome::Handshake, &error),
        }
        Err(socket.filter(|_| may_have_alerted(&error)))
    }

    /// Sockets belong to the runtime `home`, which will carry their data. `dialled` is left with
    /// the last attempt's.
    async fn connect(
        self: Arc<Self>,
        home: Handle,
        dialled: Arc<Mutex<Option<Socket>>>,
    ) -> Result<Stream<Socket>, kemtls::Error> {
        let dial = || async {
            *lock(&dialled) = None;
            let (to, limit) = (self.to.clone(), self.timeouts.connect);
            let socket = home.spawn(async move { Socket::connect(&to, limit).await }).await;
            let socket = socket.unwrap_or_else(|error| Err(io::Error::other(error)));
            socket.inspect(|socket| *lock(&dialled) = Some(socket.clone()))
        };
        Stream::connect_with(&self.config, &self.name, dial).await
    }

    /// Tells what only a confirmed handshake shows.
    async fn report(&self, stream: &Stream<Socket>, shared: &Shared) {
        let is_first = |warned: &AtomicBool| !warned.swap(true, Ordering::Relaxed);
        // A pinned server has no chain.
        let has_chain = stream.peer().is_some_and(|server| server.chain().is_some());
        if self.options.has_pin() && has_chain && is_first(&self.warned_of_pin) {
            shared.log.warn("fell back to the roots: the server's key is not the pinned one");
        }
        if let Some(error) = stream.connection().cache_error()
            && is_first(&self.warned_of_cache)
        {
            shared.log.warn(format!("the server's chain was not cached: {error}"));
        }
        let Some(observer) = shared.observer.clone() else { return };
        let (negotiated, stats) = (stream.negotiated().clone(), stream.connection().stats());
        if let Ok(Err(problem)) = spawn_blocking(move || observer(&negotiated, stats)).await {
            shared.log.warn(problem);
        }
    }
}

/// Whether a handshake had no chain to check, and no slow key or group.
fn took_little(agreed: &Negotiated) -> bool {
    let mut keys = [agreed.server_auth].into_iter().chain(agreed.client_auth);
    (agreed.protocol == Protocol::KemtlsPdk || agreed.resumed)
        && is_quick(&agreed.group.info)
        && keys.all(|side| is_quick(side.algorithm.info()))
}
