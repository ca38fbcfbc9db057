//! One connection to a TLS listener, from its first byte to its backend.

use std::{io, sync::Arc};

use kemtls::{Alert, tokio::Stream};
use tokio::{io::AsyncWriteExt, time::timeout};

use super::Server;
use crate::{
    connection::{carry, may_have_alerted, turn_away},
    gate::Pass,
    net::{
        Socket,
        header::{self, Addresses},
    },
    observe::{Outcome, Record},
    routes::Route,
};

/// A client that is authenticated and allowed.
struct Admitted<'a> {
    stream: Stream<Socket>,
    route: &'a Route,
    /// For the backend; empty without the PROXY protocol.
    header: Vec<u8>,
}

impl Server {
    pub(crate) async fn handle(
        self: Arc<Self>,
        socket: Socket,
        mut pass: Pass,
        mut record: Record,
    ) {
        // Boxed, so that an open connection does not keep the room that its opening needed.
        let opened = Box::pin(self.open(socket, &mut pass, &mut record)).await;
        if let Some((mut stream, backend)) = opened {
            carry(&mut stream, backend, "the backend", &self.timeouts, &mut record).await;
        }
    }

    async fn open(
        &self,
        socket: Socket,
        pass: &mut Pass,
        record: &mut Record,
    ) -> Option<(Box<Stream<Socket>>, Option<Socket>)> {
        let Some(admitted) = pass.settle(self.admit(socket, record)).await else {
            record.displaced();
            return None;
        };
        let Admitted { stream, route, header } = admitted?;
        let mut stream = Box::new(stream);
        let Some(address) = &route.backend else { return Some((stream, None)) };
        record.goes_to(address);
        let backend = async {
            let mut backend = Socket::connect(address, self.timeouts.connect).await?;
            backend.reset_unless_shut_down();
            backend.write_all(&header).await.map(|()| backend)
        };
        match backend.await {
            Ok(backend) => Some((stream, Some(backend))),
            Err(error) => {
                record.fail(Outcome::Unreachable, error);
                turn_away(&mut stream, Alert::INTERNAL_ERROR).await;
                None
            }
        }
    }

    async fn admit(&self, mut socket: Socket, record: &mut Record) -> Option<Admitted<'_>> {
        let mut addresses = None;
        if self.balancers.iter().any(|network| network.contains(record.client())) {
            addresses = self.read_header(&mut socket, record).await?;
        }
        let mut stream = self.handshake(socket, record).await?;
        let names = stream.take_peer().map(|client| client.names().to_vec());
        record.agreed(stream.negotiated(), names);
        record.confirmed();
        let route = match self.routes.choose(stream.negotiated(), record.client_names()) {
            Ok(route) => route,
            Err(refusal) => {
                let is_denied = refusal.alert == Alert::ACCESS_DENIED;
                record.fail(
                    if is_denied { Outcome::Denied } else { Outcome::NoRoute },
                    refusal.reason,
                );
                turn_away(&mut stream, refusal.alert).await;
                return None;
            }
        };
        let header = route.proxy_protocol.map(|version| {
            let addresses = addresses.or_else(|| {
                let destination = stream.transport().local_address()?;
                Some(Addresses { source: record.client()?, destination })
            });
            let name = record.client_names().first().map(String::as_str);
            header::encode(version, addresses, stream.negotiated(), name)
        });
        Some(Admitted { stream, route, header: header.unwrap_or_default() })
    }

    async fn read_header(
        &self,
        socket: &mut Socket,
        record: &mut Record,
    ) -> Option<Option<Addresses>> {
        let limit = self.timeouts.handshake;
        let problem = match timeout(limit, header::read(socket)).await {
            Ok(Ok(addresses)) => {
                addresses.inspect(|addresses| record.comes_from(addresses.source));
                return Some(addresses);
            }
            Ok(Err(error)) => format!("{error} (set by accept-proxy-protocol)"),
            Err(_) => format!("none came within {limit:?} (set by handshake-timeout)"),
        };
        record.fail(Outcome::Handshake, format!("a PROXY protocol header is due, but: {problem}"));
        None
    }

    async fn handshake(&self, socket: Socket, record: &mut Record) -> Option<Stream<Socket>> {
        let transport = socket.clone();
        let accepted = if self.is_slow {
            let config = self.config().clone();
            let accepting = async move { Stream::accept(&config, transport).await };
            // The stream's own limit begins only when a thread gets to it.
            let limit = self.timeouts.handshake;
            timeout(2 * limit, record.shared().aside(accepting)).await.unwrap_or_else(|_| {
                let problem = format!(
                    "the handshake timed out behind others: the limit is {limit:?} \
                     (set by handshake-timeout)"
                );
                Err(io::Error::other(problem).into())
            })
        } else {
            Stream::accept(self.config(), transport).await
        };
        let error = match accepted {
            Ok(stream) => return Some(stream),
            Err(error) => error,
        };
        record.fail(Outcome::Handshake, &error);
        if may_have_alerted(&error) {
            socket.linger().await;
        }
        None
    }
}
