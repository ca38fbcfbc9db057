//! One request, over a new connection or a kept one.

use std::{
    io,
    pin::Pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use anyhow::{Context as _, Result, ensure};
use http_body_util::{BodyExt, Empty};
use hyper::{
    Request, Response,
    body::{Bytes, Incoming},
    client::conn::http1,
    header::{CONNECTION, HOST, USER_AGENT},
    http::uri::PathAndQuery,
};
use hyper_util::rt::TokioIo;
use kemtls::{ClientConfig, Negotiated, ServerName, tokio::Stream};
use kemtls_traits::KeyAlgorithm;
use kemtls_util::sync::lock;
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::{TcpSocket, TcpStream},
};

use crate::{
    handshakes::path::{Path, Route},
    setup::Expectation,
};

type Sender = http1::SendRequest<Empty<Bytes>>;

pub(super) struct HttpClient {
    pub(super) path: Path,
    name: ServerName,
    config: ClientConfig,
    asked: Expectation,
    request: Request<Empty<Bytes>>,
    /// `None` if connections are not kept.
    idle: Option<Mutex<Vec<Sender>>>,
    counters: Arc<Counters>,
}

/// The bytes are TCP's payload, so with handshakes and record headers.
#[derive(Default)]
struct Counters {
    handshakes: AtomicU64,
    sent: AtomicU64,
    received: AtomicU64,
}

impl HttpClient {
    pub(super) fn new(
        path: Path,
        name: ServerName,
        config: ClientConfig,
        asked: Expectation,
        page: PathAndQuery,
        keep_alive: bool,
    ) -> Result<Self> {
        let host = if name.as_str().contains(':') { format!("[{name}]") } else { name.to_string() };
        let host = if path.address.port() == 443 {
            host
        } else {
            format!("{host}:{}", path.address.port())
        };
        let request = Request::get(page).header(HOST, host).header(USER_AGENT, "kemtls-lab");
        let request = if keep_alive { request } else { request.header(CONNECTION, "close") };
        let (request, idle) = (request.body(Empty::new())?, keep_alive.then(Mutex::default));
        Ok(Self { path, name, config, asked, request, idle, counters: Arc::default() })
    }

    /// From now on, the server's key must be of this algorithm.
    pub(super) fn expecting(mut self, key: KeyAlgorithm) -> Self {
        self.asked.key = Some(key);
        self
    }

    /// Fills the cache, and shows that a request works before thousands are sent.
    pub(super) async fn try_out(&self, limit: Duration) -> Result<Negotiated> {
        let attempt = async {
            if self.asked.cached {
                self.dial().await?.wait_until_established().await?;
            }
            let (mut sender, agreed) = self.connect().await?;
            read(self.send(&mut sender).await?).await.map(|()| agreed)
        };
        tokio::time::timeout(limit, attempt)
            .await
            .context("no answer came in time (set by --timeout)")?
    }

    pub(super) async fn get(&self) -> Result<()> {
        let kept = self.with_idle(Vec::pop).flatten();
        // A server may close a kept connection at any time, which is no error.
        let reused = match kept {
            Some(mut sender) => {
                self.send(&mut sender).await.ok().map(|response| (sender, response))
            }
            None => None,
        };
        let (sender, response) = match reused {
            Some(reused) => reused,
            None => {
                let (mut sender, _) = self.connect().await?;
                let response = self.send(&mut sender).await?;
                (sender, response)
            }
        };
        read(response).await?;
        self.with_idle(|idle| idle.push(sender));
        Ok(())
    }

    /// Handshakes, bytes sent and bytes received, since this was last asked.
    pub(super) fn take_counts(&self) -> [u64; 3] {
        let Counters { handshakes, sent, received } = &*self.counters;
        [handshakes, sent, received].map(|counter| counter.swap(0, Relaxed))
    }

    async fn send(&self, sender: &mut Sender) -> hyper::Result<Response<Incoming>> {
        sender.ready().await?;
        sender.send_request(self.request.clone()).await
    }

    async fn connect(&self) -> Result<(Sender, Negotiated)> {
        let stream = self.dial().await?;
        let agreed = stream.negotiated().clone();
        self.asked.check(&agreed)?;
        self.counters.handshakes.fetch_add(1, Relaxed);
        let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
        // It ends with its sender, which also hears of any failure.
        tokio::spawn(connection);
        Ok((sender, agreed))
    }

    async fn dial(&self) -> Result<Stream<Counted>> {
        let socket = self.path.socket(Route::Measured)?;
        socket.set_nonblocking(true)?;
        let socket = TcpSocket::from_std_stream(socket.into()).connect(self.path.address);
        let socket = socket.await.context("cannot connect")?;
        let socket = Counted { socket, counters: self.counters.clone() };
        if self.asked.savings.kept_certificate {
            let mut dial = crate::handshakes::client::dial_once(socket);
            let dial = || std::future::ready(dial());
            return Ok(Stream::connect_with(&self.config, &self.name, dial).await?);
        }
        Ok(Stream::client(&self.config, &self.name, socket).await?)
    }

    fn with_idle<T>(&self, change: impl FnOnce(&mut Vec<Sender>) -> T) -> Option<T> {
        self.idle.as_ref().map(|idle| change(&mut lock(idle)))
    }
}

async fn read(mut response: Response<Incoming>) -> Result<()> {
    let status = response.status();
    ensure!(status.is_success() || status.is_redirection(), "the answer was {status}");
    while response.frame().await.transpose()?.is_some() {}
    Ok(())
}

struct Counted {
    socket: TcpStream,
    counters: Arc<Counters>,
}

impl AsyncRead for Counted {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        let poll = Pin::new(&mut self.socket).poll_read(cx, buffer);
        self.counters.received.fetch_add((buffer.filled().len() - before) as u64, Relaxed);
        poll
    }
}

impl AsyncWrite for Counted {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.socket).poll_write(cx, bytes);
        if let Poll::Ready(Ok(len)) = poll {
            self.counters.sent.fetch_add(len as u64, Relaxed);
        }
        poll
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(cx)
    }
}
