//! What a proxy is to do, as plain values. The command fills them in from its flags or from a
//! configuration file. A field has the name of its option, under which errors look up its line.

mod client;
mod origin;
mod remote;
mod serve;
mod tls;

use std::{path::PathBuf, time::Duration};

pub(crate) use self::client::Loaded;
pub use self::{
    client::{ClientPlan, TunnelPlan},
    origin::{Origin, Source},
    remote::{AcmePlan, CrlSource, CrlUrl},
    serve::{RoutePlan, ServePlan},
    tls::TlsPlan,
};
use crate::Error;
pub use crate::net::{Endpoint, Network, header::Version as ProxyProtocol};

/// All that one process is to do.
#[derive(PartialEq)]
pub struct Plan {
    /// What holds for all listeners.
    pub process: ProcessPlan,
    /// The listeners, in the order in which they are announced.
    pub listeners: Vec<ListenerPlan>,
    /// The top level of the configuration file, or the flags.
    pub origin: Origin,
}

/// What holds for all the listeners of a process, and cannot change while it runs.
#[derive(PartialEq)]
pub struct ProcessPlan {
    /// The form of the log.
    pub log_format: LogFormat,
    /// Where `/metrics` and `/health` are answered.
    pub metrics: Option<Endpoint>,
    /// Without a limit, as many connections are admitted as there are descriptors for.
    pub max_connections: Option<usize>,
    /// How long connections are still accepted after SIGTERM, while `/health` answers 503.
    pub drain_delay: Duration,
    /// How long connections may go on once no more are accepted.
    pub drain_timeout: Duration,
    /// Without a number, one thread forwards for each processor.
    pub threads: Option<usize>,
    /// Files are read again on SIGHUP alone, and not when they change.
    pub no_watch: bool,
    /// The longest time between two downloads of a CRL.
    pub crl_refresh: Duration,
}

/// The form of the log.
#[derive(Clone, Copy, PartialEq)]
pub enum LogFormat {
    /// A line for people.
    Text,
    /// An object on each line.
    Json,
}

/// One listening socket, and what becomes of its connections.
#[derive(PartialEq)]
pub enum ListenerPlan {
    /// It takes TLS, and forwards the plain data.
    Serve(Box<ServePlan>),
    /// It takes plain data, and forwards it over TLS.
    Tunnel(Box<TunnelPlan>),
}

/// The time limits of a listener, besides those of TLS itself.
#[derive(Clone, Copy, PartialEq)]
pub struct ForwardingPlan {
    /// Limits dialling the backend or the server. Without it, the handshake's limit does.
    pub connect_timeout: Option<Duration>,
    /// Limits how long a connection may stand still.
    pub idle_timeout: Option<Duration>,
}

impl Plan {
    /// The keys, certificates and CRLs that it names.
    pub(crate) fn files(&self) -> Vec<&PathBuf> {
        let mut files = Vec::new();
        for listener in &self.listeners {
            match listener {
                ListenerPlan::Serve(serve) => files.extend(serve.files()),
                ListenerPlan::Tunnel(tunnel) => files.extend(tunnel.client.files()),
            }
        }
        files
    }

    /// Refuses addresses that could not all be listened on.
    pub(crate) fn check_addresses(&self) -> Result<(), Error> {
        let mut taken: Vec<_> = self.process.metrics.iter().collect();
        let metrics = taken.iter().try_for_each(|address| address.check());
        metrics.map_err(|problem| self.origin.wrong("metrics", problem))?;
        for listener in &self.listeners {
            let address = listener.listen();
            address.check().map_err(|problem| listener.origin().wrong("listen", problem))?;
            if taken.contains(&address) && !address.takes_a_free_port() {
                return Err(listener.origin().wrong("listen", format!("{address} is used twice")));
            }
            taken.push(address);
        }
        Ok(())
    }
}

impl ProcessPlan {
    /// The usual [`drain_timeout`](Self::drain_timeout).
    pub const DEFAULT_DRAIN_TIMEOUT: Duration = Duration::from_secs(30);
    /// The usual [`crl_refresh`](Self::crl_refresh).
    pub const DEFAULT_CRL_REFRESH: Duration = Duration::from_secs(600);
}

impl ListenerPlan {
    pub(crate) fn listen(&self) -> &Endpoint {
        match self {
            Self::Serve(serve) => &serve.listen,
            Self::Tunnel(tunnel) => &tunnel.listen,
        }
    }

    pub(crate) fn origin(&self) -> &Origin {
        match self {
            Self::Serve(serve) => &serve.origin,
            Self::Tunnel(tunnel) => &tunnel.client.origin,
        }
    }
}
