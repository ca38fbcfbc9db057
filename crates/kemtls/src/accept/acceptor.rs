//! A TCP listener that hands out streams whose handshakes are complete.

use std::{fmt, future::poll_fn, io, net::SocketAddr, pin::pin, task::Poll};

use tokio::{
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::{Admission, Permit, Socket, WhenFull, socket::NoHello};
use crate::{Error, ServerConfig, defaults, stream::dial, tokio::Stream, trace::event};

/// Accepts TCP connections, and gives those whose handshakes succeed.
///
/// Each handshake is a task of its own, so a slow client delays no other. Silent clients cannot
/// lock others out, and running out of descriptors is survived. Dropping the acceptor ends the
/// handshakes under way, and leaves the streams that it gave.
///
/// This serves HTTP/1.1 with hyper. For tonic, put `h2` in [`alpn`](crate::Builder::alpn), and give
/// hyper's `http2::Builder` its `Routes` inside hyper-util's `TowerToHyperService`.
///
/// ```no_run
/// use hyper::{Response, server::conn::http1, service::service_fn};
/// use hyper_util::rt::TokioIo;
/// use kemtls::tokio::{Acceptor, WhenFull};
///
/// # async fn serve(config: kemtls::ServerConfig) -> std::io::Result<()> {
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:4433").await?;
/// let mut acceptor = Acceptor::new(listener, config)
///     .max_connections(10_000, WhenFull::EndOldestHandshake)
///     .on_error(|client, error| eprintln!("{client:?}: {error}"));
/// loop {
///     let (stream, client) = acceptor.accept().await;
///     let greet = service_fn(move |_| async move {
///         Ok::<_, hyper::Error>(Response::new(format!("hello, {client}\n")))
///     });
///     tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), greet));
/// }
/// # }
/// ```
pub struct Acceptor {
    listener: TcpListener,
    admission: Admission,
    config: Box<dyn FnMut() -> ServerConfig + Send>,
    on_error: Box<dyn FnMut(Option<SocketAddr>, Error) + Send>,
    handshakes: JoinSet<(SocketAddr, Result<Stream<Socket>, Error>)>,
}

#[expect(clippy::large_enum_variant, reason = "a box would cost each connection an allocation")]
enum Event {
    Arrived((TcpStream, SocketAddr)),
    Accepted(Stream<Socket>, SocketAddr),
    Failed(Error, SocketAddr),
}

impl Acceptor {
    /// Serves every connection to `listener` under `config`.
    pub fn new(listener: TcpListener, config: ServerConfig) -> Self {
        Self::with_current(listener, move || config.clone())
    }

    /// Asks `config` for each connection, so that a certificate can be renewed while it runs.
    pub fn with_current(
        listener: TcpListener,
        config: impl FnMut() -> ServerConfig + Send + 'static,
    ) -> Self {
        Self {
            listener,
            admission: Admission::new().max_handshakes(defaults::MAX_HANDSHAKES),
            config: Box::new(config),
            on_error: Box::new(|_, _| ()),
            handshakes: JoinSet::new(),
        }
    }

    /// Is told of each handshake that fails or is [shed](Error::Shed), and, without an address, of
    /// a failure to accept. A client that leaves without a byte, as a load balancer's check does,
    /// is not reported.
    #[must_use]
    pub fn on_error(
        mut self,
        tell: impl FnMut(Option<SocketAddr>, Error) + Send + 'static,
    ) -> Self {
        self.on_error = Box::new(tell);
        self
    }

    /// Limits the handshakes under way; the default is 512. One more ends the oldest, which under
    /// [`WhenFull::ShareByAddress`] is the oldest of the address that has the most.
    #[must_use]
    pub fn max_handshakes(self, limit: usize) -> Self {
        Self { admission: self.admission.max_handshakes(limit), ..self }
    }

    /// Limits the connections, each from its arrival until its stream is dropped. By default only
    /// the process's descriptors do.
    #[must_use]
    pub fn max_connections(self, limit: usize, when_full: WhenFull) -> Self {
        Self { admission: self.admission.max_connections(limit, when_full), ..self }
    }

    /// Takes the counts and limits of `admission` in place of its own, as for several listeners
    /// under one limit.
    #[must_use]
    pub fn with_admission(self, admission: Admission) -> Self {
        Self { admission, ..self }
    }

    /// The counts of its connections. A clone can wait for the last of them to end.
    pub fn admission(&self) -> &Admission {
        &self.admission
    }

    /// The address that it listens on.
    pub fn local_addr(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Waits for the next client that completes its handshake. It can be cancelled, as in
    /// `select!`, and loses nothing. New connections are taken only during this call.
    pub async fn accept(&mut self) -> (Stream<Socket>, SocketAddr) {
        loop {
            let (error, client) = match self.next_event().await {
                Event::Accepted(stream, client) => return (stream, client),
                Event::Failed(error, _) if NoHello::is(&error) => continue,
                Event::Failed(error, client) => (error, client),
                Event::Arrived((tcp, client)) => match self.admission.admit(Some(client.ip())) {
                    Ok(permit) => {
                        let outcome = handshake((self.config)(), tcp, permit);
                        self.handshakes.spawn(async move { (client, outcome.await) });
                        continue;
                    }
                    Err(why) => (Error::Shed(why), client),
                },
            };
            event!(DEBUG, %client, %error, "a connection was not accepted");
            (self.on_error)(Some(client), error);
        }
    }

    /// Handshakes that have ended come before new connections.
    async fn next_event(&mut self) -> Event {
        let Self { listener, admission, on_error, handshakes, .. } = self;
        let report = |error: io::Error| on_error(None, error.into());
        let mut arrival = pin!(admission.accept(|| listener.accept(), report));
        poll_fn(|cx| {
            while let Poll::Ready(Some(joined)) = handshakes.poll_join_next(cx) {
                match joined {
                    Ok((client, Ok(stream))) => {
                        return Poll::Ready(Event::Accepted(stream, client));
                    }
                    Ok((client, Err(error))) => return Poll::Ready(Event::Failed(error, client)),
                    // The task panicked in a callback of the program's, which tokio has reported.
                    Err(_) => {}
                }
            }
            arrival.as_mut().poll(cx).map(Event::Arrived)
        })
        .await
    }
}

async fn handshake(
    config: ServerConfig,
    tcp: TcpStream,
    mut permit: Permit,
) -> Result<Stream<Socket>, Error> {
    // This fails only on a socket that is dead, as the handshake will find.
    let _ = dial::prepare((&tcp).into(), config.limits());
    let accepted = permit.handshake(Stream::accept(&config, Socket::new(tcp))).await;
    let mut stream = accepted.map_err(Error::Shed)??;
    stream.get_mut().permit = Some(permit);
    Ok(stream)
}

impl fmt::Debug for Acceptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Acceptor").field("listener", &self.listener).finish_non_exhaustive()
    }
}
