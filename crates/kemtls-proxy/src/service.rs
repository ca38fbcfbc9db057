//! What a listener does with its connections under one reading of the files, and what all
//! listeners share.

use std::sync::{Arc, Mutex, atomic::AtomicBool};

use kemtls::{HandshakeStats, Negotiated};
use tokio::sync::watch;

use crate::{
    Error,
    file::ListenerOptions,
    gate::Gate,
    lanes::Lanes,
    load::Loader,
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
    pub(crate) lanes: Lanes,
}

/// A listener, as its connections and its metrics see it.
pub(crate) struct Front {
    pub(crate) shared: Arc<Shared>,
    pub(crate) address: String,
    pub(crate) counters: Counters,
    service: watch::Sender<Service>,
}

#[derive(Clone)]
pub(crate) enum Service {
    Serve(Arc<Server>),
    Tunnel(Arc<Client>),
}

impl Front {
    pub(crate) fn new(shared: Arc<Shared>, address: String, service: Service) -> Arc<Self> {
        let (counters, service) = (Counters::default(), watch::Sender::new(service));
        Arc::new(Self { shared, address, counters, service })
    }

    pub(crate) fn service(&self) -> Service {
        self.service.borrow().clone()
    }

    /// The service in force, and each that follows it.
    pub(crate) fn subscribe(&self) -> watch::Receiver<Service> {
        self.service.subscribe()
    }

    /// Each open connection then asks the new service whether its peer may stay.
    pub(crate) fn replace(&self, service: Service) {
        self.service.send_replace(service);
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
            (ListenerOptions::Tunnel(options), Some(Self::Tunnel(earlier))) => {
                Self::Tunnel(Client::load(options, Some(&earlier), loader)?.into())
            }
            (ListenerOptions::Tunnel(options), _) => {
                Self::Tunnel(Client::load(options, None, loader)?.into())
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
