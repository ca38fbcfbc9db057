//! Serves gRPC's health service with tonic, to the client whose certificate is for `app`. It needs:
//!
//! ```sh
//! kemtls ca init ca
//! kemtls ca issue ca --name localhost --out server
//! ```

use std::{
    io,
    pin::Pin,
    task::{Context, Poll},
};

use kemtls::{
    Identity, Peer, ServerConfig, TrustStore,
    tokio::{Acceptor, Socket, Stream},
};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpListener,
};
use tonic::{
    Request, Status,
    service::interceptor::InterceptedService,
    transport::{Server, server::Connected},
};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:4433".into());
    let config = ServerConfig::builder()
        .identity(Identity::load("server.pem", "server.key")?)
        .require_client_auth(TrustStore::load("ca/root.pem")?)
        .alpn(["h2"])
        .build()?;
    let acceptor = Acceptor::new(TcpListener::bind(address).await?, config);
    eprintln!("listening on {}", acceptor.local_addr()?);

    // The acceptor runs many handshakes at a time, and gives only those that succeed.
    let clients = futures_util::stream::unfold(acceptor, |mut acceptor| async {
        let (stream, _address) = acceptor.accept().await;
        Some((io::Result::Ok(Client(stream)), acceptor))
    });
    let (_reporter, health) = tonic_health::server::health_reporter();
    let service = InterceptedService::new(health, authorize);
    Ok(Server::builder().serve_with_incoming(service, clients).await?)
}

fn authorize(request: Request<()>) -> Result<Request<()>, Status> {
    match request.extensions().get::<Option<Peer>>() {
        Some(Some(peer)) if peer.names().iter().any(|name| name == "app") => Ok(request),
        _ => Err(Status::permission_denied("only app may call")),
    }
}

/// A stream whose requests have its peer among their extensions.
struct Client(Stream<Socket>);

impl Connected for Client {
    type ConnectInfo = Option<Peer>;

    fn connect_info(&self) -> Option<Peer> {
        self.0.peer().cloned()
    }
}

type Polled<T> = Poll<io::Result<T>>;

impl AsyncRead for Client {
    fn poll_read(self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Polled<()> {
        Pin::new(&mut self.get_mut().0).poll_read(cx, buffer)
    }
}

impl AsyncWrite for Client {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, data: &[u8]) -> Polled<usize> {
        Pin::new(&mut self.get_mut().0).poll_write(cx, data)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context) -> Polled<()> {
        Pin::new(&mut self.get_mut().0).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Polled<()> {
        Pin::new(&mut self.get_mut().0).poll_shutdown(cx)
    }
}
