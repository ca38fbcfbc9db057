//! A listener for `axum` 0.8.
//!
//! ```no_run
//! use axum::{Router, extract::ConnectInfo, routing::get};
//! use kemtls::axum::{Client, Listener};
//!
//! async fn greet(ConnectInfo(client): ConnectInfo<Client>) -> String {
//!     format!("hello over {}", client.negotiated.protocol)
//! }
//!
//! # async fn serve(config: kemtls::ServerConfig) -> std::io::Result<()> {
//! let listener = Listener::new(tokio::net::TcpListener::bind("127.0.0.1:4433").await?, config);
//! let routes = Router::new().route("/", get(greet));
//! axum::serve(listener, routes.into_make_service_with_connect_info::<Client>()).await
//! # }
//! ```

use std::{
    collections::BTreeMap,
    fmt,
    future::poll_fn,
    io,
    net::SocketAddr,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::{extract::connect_info::Connected, serve::IncomingStream};
use tokio::{
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet, coop},
    time::{Sleep, sleep},
};

use crate::{Error, Negotiated, Peer, ServerConfig, stream::dial, tokio::Stream};

const DEFAULT_MAX_HANDSHAKES: usize = 512;
/// How often a socket that cannot accept, as for want of descriptors, is tried again.
const RETRY: Duration = Duration::from_millis(50);

/// Hands axum the connections whose handshakes are complete. Each handshake is a task of its
/// own, so a slow client delays no other.
pub struct Listener {
    socket: TcpListener,
    config: Box<dyn FnMut() -> ServerConfig + Send>,
    on_error: Box<dyn FnMut(Option<SocketAddr>, Error) + Send>,
    max_handshakes: usize,
    handshakes: JoinSet<(u64, Result<Stream, Error>)>,
    /// By order of arrival.
    pending: BTreeMap<u64, (SocketAddr, AbortHandle)>,
    arrivals: u64,
    retry: Option<Pin<Box<Sleep>>>,
}

/// What a handler can extract as `ConnectInfo<Client>`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Client {
    /// Where the connection came from.
    pub address: SocketAddr,
    /// What was agreed.
    pub negotiated: Negotiated,
    /// The client, if it showed a certificate.
    pub peer: Option<Peer>,
}

impl Listener {
    /// Serves every connection to `socket` under `config`.
    pub fn new(socket: TcpListener, config: ServerConfig) -> Self {
        Self::with_current(socket, move || config.clone())
    }

    /// Asks `config` for each connection, so that a certificate can be renewed while it runs.
    pub fn with_current(
        socket: TcpListener,
        config: impl FnMut() -> ServerConfig + Send + 'static,
    ) -> Self {
        Self {
            socket,
            config: Box::new(config),
            on_error: Box::new(|_, _| ()),
            max_handshakes: DEFAULT_MAX_HANDSHAKES,
            handshakes: JoinSet::new(),
            pending: BTreeMap::new(),
            arrivals: 0,
            retry: None,
        }
    }

    /// Is told of each handshake that fails, and, without an address, of a failure to accept.
    #[must_use]
    pub fn on_error(
        mut self,
        tell: impl FnMut(Option<SocketAddr>, Error) + Send + 'static,
    ) -> Self {
        self.on_error = Box::new(tell);
        self
    }

    /// Limits the handshakes under way; the default is 512. One more ends the oldest, so silent
    /// clients cannot lock others out.
    #[must_use]
    pub fn max_handshakes(mut self, limit: usize) -> Self {
        self.max_handshakes = limit.max(1);
        self
    }

    fn poll_accept(&mut self, cx: &mut Context<'_>) -> Poll<(Stream, SocketAddr)> {
        loop {
            while let Poll::Ready(Some(joined)) = self.handshakes.poll_join_next(cx) {
                // A task that was ended has been reported.
                let Ok((arrival, outcome)) = joined else { continue };
                match (self.pending.remove(&arrival), outcome) {
                    (Some((address, _)), Ok(stream)) => return Poll::Ready((stream, address)),
                    (Some((address, _)), Err(error)) => (self.on_error)(Some(address), error),
                    (None, _) => {}
                }
            }
            if let Some(retry) = &mut self.retry {
                ready!(retry.as_mut().poll(cx));
                self.retry = None;
            }
            // A flood of connections must leave the handshakes time to run.
            ready!(coop::poll_proceed(cx)).made_progress();
            match ready!(self.socket.poll_accept(cx)) {
                Ok((socket, address)) => self.start(socket, address),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    (self.on_error)(None, error.into());
                    self.retry = Some(Box::pin(sleep(RETRY)));
                }
            }
        }
    }

    fn start(&mut self, socket: TcpStream, address: SocketAddr) {
        if self.pending.len() >= self.max_handshakes
            && let Some((_, (oldest, task))) = self.pending.pop_first()
        {
            task.abort();
            let limit = self.max_handshakes;
            let why = format!("ended as the oldest of {limit} handshakes (set by max-handshakes)");
            (self.on_error)(Some(oldest), io::Error::other(why).into());
        }
        let (config, arrival) = ((self.config)(), self.arrivals);
        self.arrivals += 1;
        let task = self.handshakes.spawn(async move {
            // This fails only on a socket that is dead, as the handshake will find.
            let _ = dial::prepare((&socket).into(), config.limits());
            (arrival, Stream::accept(&config, socket).await)
        });
        self.pending.insert(arrival, (address, task));
    }
}

impl axum::serve::Listener for Listener {
    type Io = Stream;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Stream, SocketAddr) {
        poll_fn(|cx| self.poll_accept(cx)).await
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.socket.local_addr()
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("socket", &self.socket).finish_non_exhaustive()
    }
}

impl Connected<IncomingStream<'_, Listener>> for Client {
    fn connect_info(incoming: IncomingStream<'_, Listener>) -> Self {
        Self {
            address: *incoming.remote_addr(),
            negotiated: incoming.io().negotiated().clone(),
            peer: incoming.io().peer().cloned(),
        }
    }
}
