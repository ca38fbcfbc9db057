//! What a listener does with its connections under one reading of the files, and what all
//! listeners share.

use std::sync::{Arc, Mutex, atomic::AtomicBool};

use kemtls::{HandshakeStats, Negotiated, tokio::Admission};
use tokio::sync::watch;

use crate::{
    Error,
    load::Loader,
    observe::{Counters, Log, Reloads},
    plan::{ListenerPlan, Plan},
    serve::Server,
    status::Status,
    tunnel::Client,
};

/// A function that is told of each confirmed handshake of a tunnel. It may block, and what it
/// fails with goes to the log as a warning.
pub type Observer = dyn Fn(&Negotiated, HandshakeStats) -> Result<(), String> + Send + Sync;

/// What the whole process shares.
pub(crate) struct Shared {
    pub(crate) log: Log,
    pub(crate) admission: Admission,
    pub(crate) reloads: Mutex<Reloads>,
    /// The process is on its way out, after a signal or an upgrade.
    pub(crate) draining: AtomicBool,
    /// Another process serves its ports, so balancers need not look elsewhere.
    pub(crate) has_successor: AtomicBool,
    pub(crate) observer: Option<Arc<Observer>>,
}

/// The state of one listener that outlives reloads: its address, its counters and its service.
pub(crate) struct Frontend {
    pub(crate) shared: Arc<Shared>,
    pub(crate) address: String,
    pub(crate) counters: Counters,
    service: watch::Sender<Service>,
}

/// A listener's TLS configuration and rules, as one reading of the files gave them.
#[derive(Clone)]
pub(crate) enum Service {
    Serve(Arc<Server>),
    Tunnel(Arc<Client>),
}

impl Frontend {
    pub(crate) fn new(shared: Arc<Shared>, address: String, service: Service) -> Arc<Self> {
        let (counters, service) = (Counters::default(), watch::Sender::new(service));
        Arc::new(Self { shared, address, counters, service })
    }

    pub(crate) fn service(&self) -> Service {
        self.service.borrow().clone()
    }

    /// Watches for the services that reloads put in force.
    pub(crate) fn subscribe(&self) -> watch::Receiver<Service> {
        self.service.subscribe()
    }

    /// Puts `service` in force. Each open connection then asks it whether its peer may stay.
    pub(crate) fn replace(&self, service: Service) {
        self.service.send_replace(service);
    }
}

impl Service {
    /// The first reading of the files, which gives a service for each listener.
    pub(crate) fn load_all(plan: &Plan, loader: &mut Loader<'_>) -> Result<Vec<Self>, Error> {
        plan.listeners.iter().map(|listener| Self::load(listener, None, loader)).collect()
    }

    pub(crate) fn load(
        plan: &ListenerPlan,
        earlier: Option<Self>,
        loader: &mut Loader<'_>,
    ) -> Result<Self, Error> {
        Ok(match (plan, earlier) {
            (ListenerPlan::Serve(plan), Some(Self::Serve(earlier))) => {
                Self::Serve(Server::load(plan, Some(&earlier), loader)?.into())
            }
            (ListenerPlan::Serve(plan), _) => Self::Serve(Server::load(plan, None, loader)?.into()),
            (ListenerPlan::Tunnel(plan), Some(Self::Tunnel(earlier))) => {
                Self::Tunnel(Client::load(plan, Some(&earlier), loader)?.into())
            }
            (ListenerPlan::Tunnel(plan), _) => {
                Self::Tunnel(Client::load(plan, None, loader)?.into())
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
