//! One connection to a TLS listener, from its first byte to its backend.

use std::sync::Arc;

use kemtls::{
    Alert, Error, Peer,
    tokio::{Permit, Stream},
};
use tokio::{io::AsyncWriteExt, sync::watch, time::timeout};

use super::{Server, challenge};
use crate::{
    Problem,
    connection::{Link, turn_away},
    grant::{Grant, Refusal},
    net::{
        Socket,
        header::{self, Addresses},
    },
    observe::{Outcome, Record},
    routes::Route,
    service::Service,
};

/// A client that is authenticated and allowed.
struct Admitted<'a> {
    stream: Stream<Socket>,
    client: Option<Peer>,
    route: &'a Route,
    /// For the backend; empty without the PROXY protocol.
    header: Vec<u8>,
}

impl Server {
    pub(crate) async fn handle(
        self: Arc<Self>,
        socket: Socket,
        mut permit: Permit,
        mut record: Record,
        reloads: watch::Receiver<Service>,
    ) {
        let timeouts = self.timeouts;
        // Boxed, so that an open connection does not keep the room that its opening needed.
        let opened = Box::pin(self.open(socket, &mut permit, &mut record, reloads)).await;
        // Nor does it keep this reading of the files.
        drop(self);
        if let Some((mut stream, plain, grant)) = opened {
            let (secure, record) = (&mut *stream, &mut record);
            Link { secure, plain, plain_name: "the backend", record }.carry(&timeouts, grant).await;
        }
    }

    async fn open(
        &self,
        socket: Socket,
        permit: &mut Permit,
        record: &mut Record,
        reloads: watch::Receiver<Service>,
    ) -> Option<(Box<Stream<Socket>>, Option<Socket>, Box<Grant>)> {
        let admitted = permit.handshake(self.admit(socket, record)).await;
        let admitted = admitted.map_err(|why| record.shed(why)).ok()?;
        let Admitted { stream, client, route, header } = admitted?;
        let mut grant = Box::new(Grant::new(reloads, stream.negotiated(), client.as_ref()));
        let mut stream = Box::new(stream);
        let Some(backends) = &route.backends else { return Some((stream, None, grant)) };
        let backend = async {
            let (index, mut backend) = backends.connect(self.timeouts.connect, &[], record).await?;
            backends.mark_up(index, record);
            backend.reset_unless_shut_down();
            backend.write_all(&header).await.map(|()| backend)
        };
        let (outcome, Refusal { alert, reason }) = tokio::select! {
            biased;
            // A reload may have come during the handshake.
            refusal = grant.withdrawn() => (refusal.outcome(), refusal),
            backend = backend => match backend {
                Ok(backend) => return Some((stream, Some(backend), grant)),
                Err(why) => (Outcome::Unreachable, Refusal::new(Alert::INTERNAL_ERROR, &why)),
            },
        };
        record.fail(outcome, reason);
        turn_away(&mut stream, alert).await;
        None
    }

    async fn admit(&self, mut socket: Socket, record: &mut Record) -> Option<Admitted<'_>> {
        let mut addresses = None;
        if self.balancers.iter().any(|network| network.contains(record.client())) {
            addresses = self.read_header(&mut socket, record).await?;
        }
        let mut stream = self.handshake(socket, record).await?;
        if self.stored.is_some() && challenge::is_challenge(stream.negotiated()) {
            let name = stream.negotiated().server_name.as_deref().unwrap_or_default();
            let message = format!("answered tls-alpn-01 for {name}");
            record.shared().log.note("challenge_answered", message);
            record.omit();
            // The CA has seen all that it needs, and may have left.
            let _ = timeout(self.timeouts.handshake, stream.shutdown()).await;
            return None;
        }
        let client = stream.take_peer();
        let names = client.as_ref().map(Peer::names);
        // The prefix keeps a common name, which no constraint covers, from passing for a name.
        let common_name =
            client.as_ref().and_then(Peer::common_name).map(|name| vec![format!("CN={name}")]);
        record.agreed(stream.negotiated(), common_name.or_else(|| names.map(<[_]>::to_vec)));
        record.confirmed();
        let route = match self.routes.choose(stream.negotiated(), names.unwrap_or_default()) {
            Ok(route) => route,
            Err(refusal) => {
                record.fail(refusal.outcome(), refusal.reason);
                turn_away(&mut stream, refusal.alert).await;
                return None;
            }
        };
        let header = route.proxy_protocol.map(|version| {
            let addresses = addresses.or_else(|| {
                let destination = stream.transport().local_address()?;
                Some(Addresses { source: record.client()?, destination })
            });
            header::encode(version, addresses, stream.negotiated(), names.unwrap_or_default())
        });
        Some(Admitted { stream, client, route, header: header.unwrap_or_default() })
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
            Ok(Err(_)) if socket.received() == 0 => {
                record.omit();
                return None;
            }
            Ok(Err(error)) => Problem::set_by("accept-proxy-protocol", error),
            Err(_) => Problem::set_by("handshake-timeout", format!("none came within {limit:?}")),
        };
        record.fail(Outcome::Handshake, problem.within("a PROXY protocol header is due, but"));
        None
    }

    async fn handshake(&self, socket: Socket, record: &mut Record) -> Option<Stream<Socket>> {
        let before = socket.received();
        // A failure is logged before we wait for the client to hang up.
        let error = match Stream::accept_without_linger(self.config(), socket.clone()).await {
            Ok(stream) => return Some(stream),
            Err(error) => error,
        };
        if socket.received() == before && matches!(error, Error::Truncated { .. } | Error::Io(_)) {
            // A balancer has checked that the port is open.
            record.omit();
            return None;
        }
        match error {
            Error::KeptCertificateDeclined(_) => record.fell_back(),
            _ => record.fail(Outcome::Handshake, challenge::explain(&error)),
        }
        if error.has_sent_alert() {
            socket.linger().await;
        }
        None
    }
}
