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

use std::{io, net::SocketAddr};

use axum::{extract::connect_info::Connected, serve::IncomingStream};

use crate::{
    Negotiated, Peer,
    tokio::{Acceptor, Socket, Stream},
};

/// Hands axum the connections whose handshakes are complete.
pub type Listener = Acceptor;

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

impl axum::serve::Listener for Acceptor {
    type Io = Stream<Socket>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Stream<Socket>, SocketAddr) {
        Acceptor::accept(self).await
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        Acceptor::local_addr(self)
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
