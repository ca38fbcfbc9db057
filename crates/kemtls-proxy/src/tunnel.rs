//! A plain listener whose connections are carried to a TLS server.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use kemtls::{
    ClientConfig, Negotiated, Peer, Protocol, PublicKey, ServerName, TrustStore,
    pki::{Standing, Usage},
    tokio::{Permit, Stream},
};
use tokio::{sync::watch, task::spawn_blocking};

use crate::{
    Error, Problem,
    connection::Link,
    grant::{Grant, Refusal},
    load::Loader,
    net::{Endpoint, Socket},
    observe::{Outcome, Record},
    plan::{ClientPlan, Loaded, TunnelPlan},
    relay::Timeouts,
    service::{Service, Shared},
    status::{Access, Coverage, Status},
    targets::Targets,
};

pub(crate) struct Client {
    pub(crate) status: Status,
    config: ClientConfig,
    roots: Option<TrustStore>,
    pin: Option<PublicKey>,
    servers: Targets,
    /// Each of those, with the name that its certificate must have.
    names: Vec<(Endpoint, ServerName)>,
    timeouts: Timeouts,
    reporter: Arc<Reporter>,
}

/// Logs a handshake's warnings and calls the observer, once the server's Finished has come. A
/// connection that sends early keeps only this until then, and not its whole [`Client`].
struct Reporter {
    plan: ClientPlan,
    /// Whether each kind of warning has been logged. A lasting fault is logged only once.
    has_warned: [AtomicBool; 3],
}

impl Client {
    pub(crate) fn load(
        plan: &TunnelPlan,
        earlier: Option<&Self>,
        loader: &mut Loader<'_>,
    ) -> Result<Self, Error> {
        let TunnelPlan { listen, to, client, forwarding, .. } = plan;
        let origin = &client.origin;
        let servers =
            Targets::new(to, listen, "to", origin)?.ok_or_else(|| origin.missing("to"))?;
        let names = to.iter().map(|to| Ok((to.clone(), plan.name_of(to)?)));
        let names = names.collect::<Result<_, Error>>()?;
        plan.check_exposure()?;
        let Loaded { mut builder, roots, pin } = client.load(loader)?;
        if client.cache.is_none() {
            builder = builder.cache_in_memory();
        }
        if let Some(earlier) = earlier {
            builder = builder.successor_of(&earlier.config);
        }
        let config = builder.build().map_err(|error| origin.blame_table(error))?;

        let access = Access {
            side: Usage::Client,
            requirements: vec![client.require.clone()],
            has_unchecked_peers: pin.is_some(),
        };
        Ok(Self {
            status: Status::new(
                &client.tls.named_groups(),
                Coverage::Some,
                access,
                loader.take_vetted(),
            ),
            config,
            roots,
            pin,
            servers,
            names,
            timeouts: client.tls.timeouts(*forwarding),
            reporter: Reporter { plan: client.clone(), has_warned: Default::default() }.into(),
        })
    }

    /// Whether a server that an earlier service trusted may stay.
    pub(crate) fn review(&self, agreed: &Negotiated, server: Option<&Peer>) -> Result<(), Refusal> {
        let standing = match (server, &self.pin, &self.roots) {
            (Some(server), Some(pin), _) if pin.fingerprint() == server.fingerprint() => {
                Standing::Trusted
            }
            (Some(server), _, Some(roots)) => server.standing(roots, Usage::Server),
            _ => Standing::Untrusted,
        };
        Refusal::unless_trusted(standing, "server")?;
        let unmet = self.reporter.plan.require.iter().find(|one| !one.is_met_by(agreed));
        unmet.map_or(Ok(()), |one| Err(Refusal::falls_short(*one)))
    }

    pub(crate) async fn handle(
        self: Arc<Self>,
        plain: Socket,
        _permit: Permit,
        mut record: Record,
        reloads: watch::Receiver<Service>,
    ) {
        if plain.is_dead() && plain.arrived() == 0 {
            // A balancer has checked that the port is open.
            return record.omit();
        }
        plain.reset_unless_shut_down();
        let (timeouts, reporter) = (self.timeouts, self.reporter.clone());
        // Boxed, so that an open connection does not keep the room that its opening needed. Nor
        // does it keep this reading of the files.
        let Some((mut stream, grant)) = Box::pin(self.open(&mut record, reloads)).await else {
            return;
        };
        let was_confirmed = stream.connection().is_established();
        let (secure, plain) = (&mut *stream, Some(plain));
        let link = Link { secure, plain, plain_name: "the client", record: &mut record };
        link.carry(&timeouts, grant).await;
        if !was_confirmed && stream.connection().is_established() {
            Box::pin(reporter.report(&stream, record.shared())).await;
        }
    }

    async fn open(
        self: Arc<Self>,
        record: &mut Record,
        reloads: watch::Receiver<Service>,
    ) -> Option<(Box<Stream<Socket>>, Box<Grant>)> {
        let mut stream = match self.connect(record).await {
            Ok(stream) => stream,
            Err((outcome, problem)) => {
                record.fail(outcome, problem);
                return None;
            }
        };
        record.agreed(stream.negotiated(), None);
        if stream.connection().is_established() {
            record.confirmed();
            self.reporter.report(&stream, record.shared()).await;
        }
        let grant = Grant::new(reloads, stream.negotiated(), stream.peer());
        if stream.negotiated().protocol == Protocol::Kemtls {
            // This connection's own copy of a large chain. Only a ticket would need it, and the
            // next handshake will be PDK.
            stream.take_peer();
        }
        Some((stream.into(), grant.into()))
    }

    /// Makes a handshake with one of the servers. One that hangs up or stays silent is passed over,
    /// since it has had none of the client's data. A refusal by either side is final.
    async fn connect(&self, record: &mut Record) -> Result<Stream<Socket>, (Outcome, Problem)> {
        let (limit, mut tried) = (self.timeouts.connect, Vec::new());
        loop {
            let dialled = self.servers.connect(limit, &tried, record).await;
            let (index, socket) = dialled.map_err(|why| (Outcome::Unreachable, (&why).into()))?;
            let (to, name) =
                self.names.get(index).ok_or_else(|| (Outcome::Unreachable, "no server".into()))?;
            // The library dials again if a handshake with a stored key fails.
            let (mut first, is_unreachable) = (Some(socket), &AtomicBool::new(false));
            let dial = || {
                let first = first.take();
                async move {
                    let Some(socket) = first else {
                        let socket = Socket::connect(to, limit).await;
                        is_unreachable.store(socket.is_err(), Ordering::Relaxed);
                        return socket;
                    };
                    Ok(socket)
                }
            };
            let error = match Stream::connect_with(&self.config, name, dial).await {
                Ok(stream) => {
                    self.servers.mark_up(index, record);
                    return Ok(stream);
                }
                Err(error) => error,
            };
            let problem = self.reporter.plan.explain(&error);
            self.servers.mark_down(index, problem.clone(), record);
            tried.push(index);
            if !is_down(&error) || tried.len() == self.names.len() {
                return Err(match is_unreachable.load(Ordering::Relaxed) {
                    true => (Outcome::Unreachable, problem),
                    false => (Outcome::Handshake, problem),
                });
            }
            record.passed_over(1);
        }
    }
}

/// A server that has yet to get its certificate answers with `internal_error`.
fn is_down(error: &kemtls::Error) -> bool {
    use kemtls::{
        Error::{HandshakeTimeout, Io, OfferRefused, Protocol, Truncated},
        ProtocolError::AlertReceived,
    };
    match error {
        OfferRefused { alert, .. } | Protocol(AlertReceived(alert)) => {
            *alert == kemtls::Alert::INTERNAL_ERROR
        }
        _ => matches!(error, Io(_) | Truncated { .. } | HandshakeTimeout { .. }),
    }
}

impl Reporter {
    async fn report(&self, stream: &Stream<Socket>, shared: &Shared) {
        let warnings = self.plan.warnings(stream.connection());
        for (warning, has_warned) in warnings.into_iter().zip(&self.has_warned) {
            if let Some(warning) = warning.filter(|_| !has_warned.swap(true, Ordering::Relaxed)) {
                shared.log.warn(warning);
            }
        }
        let Some(observer) = shared.observer.clone() else { return };
        let (negotiated, stats) = (stream.negotiated().clone(), stream.connection().stats());
        if let Ok(Err(problem)) = spawn_blocking(move || observer(&negotiated, stats)).await {
            shared.log.warn(problem);
        }
    }
}
