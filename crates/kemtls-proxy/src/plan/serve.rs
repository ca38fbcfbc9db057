//! The plan of a TLS listener and its routes.

use std::{path::PathBuf, time::Duration};

use kemtls::{Requirement, pki::NamePattern};

use super::{
    AcmePlan, CrlSource, Endpoint, ForwardingPlan, Network, Origin, ProxyProtocol, TlsPlan,
};

/// One TLS listener, and where its connections go.
#[derive(PartialEq)]
pub struct ServePlan {
    /// Where it listens.
    pub listen: Endpoint,
    /// The backends for the connections that no route takes.
    pub forward: Vec<Endpoint>,
    /// Those connections are echoed instead.
    pub echo: bool,
    /// The roots under which clients must have a certificate.
    pub client_ca: Option<PathBuf>,
    /// The folder of clients' chains that need never be sent.
    pub client_certs: Option<PathBuf>,
    /// The most memory for the clients' chains that handshakes leave.
    pub max_kept_size: Option<usize>,
    /// A client needs one of these names, unless the list is empty.
    pub allow: Vec<NamePattern>,
    /// What every handshake must meet.
    pub require: Vec<Requirement>,
    /// Our certificates, the algorithms and the limits.
    pub tls: TlsPlan,
    /// The certificates that it gets for itself, besides those.
    pub acme: Option<AcmePlan>,
    /// The header that tells backends the client's address.
    pub proxy_protocol: Option<ProxyProtocol>,
    /// The balancers, which must send such a header.
    pub accept_proxy_protocol: Vec<Network>,
    /// The file of ticket keys that replicas share.
    pub ticket_keys: Option<PathBuf>,
    /// How long a KEM key that a reload replaced stays good for PDK.
    pub keep_previous_key: Option<Duration>,
    /// Former KEM certificates, whose keys are good for PDK.
    pub previous_cert: Vec<PathBuf>,
    /// The private key of each.
    pub previous_key: Vec<PathBuf>,
    /// The time limits of forwarding.
    pub forwarding: ForwardingPlan,
    /// Other backends and rules, by server name and application protocol.
    pub routes: Vec<RoutePlan>,
    /// Where all this was written.
    pub origin: Origin,
}

/// The backend and the rules for some of a listener's connections.
#[derive(PartialEq)]
pub struct RoutePlan {
    /// The server names that it takes. Without any, it takes all that have no other route.
    pub names: Vec<NamePattern>,
    /// Likewise the application protocols.
    pub alpn: Vec<String>,
    /// Its backends.
    pub forward: Vec<Endpoint>,
    /// It echoes instead.
    pub echo: bool,
    /// Replaces the listener's roots for clients.
    pub client_ca: Option<PathBuf>,
    /// Replaces the listener's CRLs, unless it is empty.
    pub crl: Vec<CrlSource>,
    /// A client must pass this list as well as the listener's.
    pub allow: Vec<NamePattern>,
    /// Adds to the listener's requirements.
    pub require: Vec<Requirement>,
    /// Replaces the listener's header for backends.
    pub proxy_protocol: Option<ProxyProtocol>,
    /// Where all this was written.
    pub origin: Origin,
}

impl ServePlan {
    /// The route that the listener's own `forward` or `echo` makes. A listener with other routes
    /// need not have one.
    pub(crate) fn own_route(&self) -> Option<RoutePlan> {
        (!self.forward.is_empty() || self.echo || self.routes.is_empty()).then(|| RoutePlan {
            names: Vec::new(),
            alpn: Vec::new(),
            forward: self.forward.clone(),
            echo: self.echo,
            client_ca: None,
            crl: Vec::new(),
            allow: Vec::new(),
            require: Vec::new(),
            proxy_protocol: None,
            origin: self.origin.clone(),
        })
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let routes = self.routes.iter().flat_map(|route| {
            route.client_ca.iter().chain(route.crl.iter().filter_map(CrlSource::file))
        });
        let previous = self.previous_cert.iter().chain(&self.previous_key);
        let own = self.tls.files().chain(&self.client_ca).chain(&self.ticket_keys);
        own.chain(previous).chain(routes)
    }
}
