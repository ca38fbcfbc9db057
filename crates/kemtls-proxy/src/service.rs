//! What a listener does with its connections under one reading of the files, and what all
//! listeners share.

use std::sync::{Arc, Mutex, atomic::AtomicBool};

use kemtls::{HandshakeStats, Negotiated, algorithms::Info};
use tokio::{runtime::Handle, task::JoinSet};

use crate::{
    Error,
    file::ListenerOptions,
    gate::Gate,
    load::Loader,
    lock,
    observe::{Counters, Log, Reloads},
    serve::Server,
    status::Status,
    tunnel::Client,
};

/// Is told of each handshake of a tunnel, and may block.
pub(crate) type Observer = dyn Fn(&Negotiated, HandshakeStats) -> Result<(), String> + Send + Sync;

/// What the whole process shares.
pub(crate) struct Shared {
    pub(crate) log: Log,
    pub(crate) gate: Arc<Gate>,
    pub(crate) reloads: Mutex<Reloads>,
    pub(crate) draining: AtomicBool,
    pub(crate) observer: Option<Arc<Observer>>,
    /// Threads on which a slow handshake delays no data.
    pub(crate) handshakes: Handle,
}

/// A listener, as its connections and its metrics see it.
pub(crate) struct Front {
    pub(crate) shared: Arc<Shared>,
    pub(crate) address: String,
    pub(crate) counters: Counters,
    service: Mutex<Service>,
}

#[derive(Clone)]
pub(crate) enum Service {
    Serve(Arc<Server>),
    Tunnel(Arc<Client>),
}

impl Shared {
    /// Runs a handshake on the threads set aside for that, and stops it if the caller does.
    pub(crate) async fn aside<T: Send + 'static>(
        &self,
        handshake: impl Future<Output = Result<T, kemtls::Error>> + Send + 'static,
    ) -> Result<T, kemtls::Error> {
        let mut task = JoinSet::new();
        task.spawn_on(handshake, &self.handshakes);
        let joined = task.join_next().await.and_then(Result::ok);
        joined.unwrap_or_else(|| Err(std::io::Error::other("the handshake was stopped").into()))
    }
}

impl Front {
    pub(crate) fn new(shared: Arc<Shared>, address: String, service: Service) -> Arc<Self> {
        Arc::new(Self { shared, address, counters: Counters::default(), service: service.into() })
    }

    pub(crate) fn service(&self) -> Service {
        lock(&self.service).clone()
    }

    /// Connections that are open keep the service that they began with.
    pub(crate) fn replace(&self, service: Service) {
        *lock(&self.service) = service;
    }
}

impl Service {
    pub(crate) fn load(
        options: &ListenerOptions,
        earlier: Option<Self>,
        loader: &mut Loader<'_>,
    ) -> Result<Self, Error> {
        Ok(match (options, earlier) {
            (ListenerOptions::Serve(options), Some(Self::Serve(earlier))) => {
                Self::Serve(Server::load(options, Some(&earlier), loader)?.into())
            }
            (ListenerOptions::Serve(options), _) => {
                Self::Serve(Server::load(options, None, loader)?.into())
            }
            (ListenerOptions::Tunnel(options), _) => {
                Self::Tunnel(Client::load(options, loader)?.into())
            }
        })
    }

    pub(crate) fn status(&self) -> &Status {
        match self {
            Self::Serve(server) => &server.status,
            Self::Tunnel(client) => &client.status,
        }
    }
}

/// Lattices and curves take about a millisecond at most. Whatever we do not know counts as slow.
pub(crate) fn is_quick(algorithm: &Info) -> bool {
    const QUICK: [&str; 6] = ["MLKEM", "ML-KEM", "MLDSA", "ML-DSA", "ECDSA", "25519"];
    let name = algorithm.name;
    !name.contains("RSA")
        && (name.starts_with("P-") || QUICK.iter().any(|part| name.contains(part)))
}
