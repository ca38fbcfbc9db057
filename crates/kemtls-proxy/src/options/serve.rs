use std::{path::PathBuf, time::Duration};

use kemtls::Requirement;

use super::{TlsOptions, parse_duration, tls::parse_protocol, waits::Waits};
use crate::{
    Error,
    file::{Origin, Table},
    net::{Endpoint, Network, header::Version},
    pattern::Pattern,
    relay::Timeouts,
};

/// One TLS listener, and where its connections go.
#[derive(clap::Args, Clone, Default, PartialEq)]
pub(crate) struct ServeOptions {
    /// Where to listen, such as 127.0.0.1:4433, [::]:443 or unix:PATH; port 0 takes a free one
    #[arg(long, value_name = "ADDR", required_unless_present = "config")]
    pub(crate) listen: Option<Endpoint>,
    /// Pass each connection on to this backend: HOST:PORT or unix:PATH
    #[arg(long, value_name = "ADDR")]
    pub(crate) forward: Option<Endpoint>,
    /// Send back what each client sends
    #[arg(long)]
    pub(crate) echo: bool,
    /// Require a client certificate under these roots
    #[arg(long, value_name = "FILE")]
    pub(crate) client_ca: Option<PathBuf>,
    /// Admit only clients whose certificate has one of these names, each exact or *.suffix
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub(crate) allow: Vec<Pattern>,
    /// Refuse clients that fall short of these: pq-kex, pq-auth, kemtls
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub(crate) require: Vec<Requirement>,
    #[command(flatten)]
    pub(crate) tls: TlsOptions,
    /// Tell the backend the client's address in a PROXY protocol header
    #[arg(long, value_name = "VERSION")]
    pub(crate) proxy_protocol: Option<Version>,
    /// Expect a PROXY protocol header from these networks, such as 10.0.0.0/24 or unix
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub(crate) accept_proxy_protocol: Vec<Network>,
    /// Seal session tickets with the keys in this file, which replicas share [default: keys of
    /// this process's own]
    #[arg(long, value_name = "FILE")]
    pub(crate) ticket_keys: Option<PathBuf>,
    /// When a reload replaces a KEM key, accept the old one for PDK this much longer
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub(crate) keep_previous_key: Option<Duration>,
    /// A former KEM certificate: never presented, but its key is accepted for PDK
    #[arg(long, value_name = "FILE")]
    pub(crate) previous_cert: Vec<PathBuf>,
    /// The private key of each --previous-cert, in the same order
    #[arg(long, value_name = "FILE")]
    pub(crate) previous_key: Vec<PathBuf>,
    #[command(flatten)]
    waits: Waits,
    #[arg(skip)]
    pub(crate) routes: Vec<RouteOptions>,
    #[arg(skip)]
    pub(crate) origin: Origin,
}

/// A `[[serve.route]]`. What it leaves out, it takes from its listener.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct RouteOptions {
    pub(crate) names: Vec<Pattern>,
    pub(crate) alpn: Vec<String>,
    pub(crate) forward: Option<Endpoint>,
    pub(crate) echo: bool,
    pub(crate) client_ca: Option<PathBuf>,
    pub(crate) crl: Vec<PathBuf>,
    pub(crate) allow: Vec<Pattern>,
    pub(crate) require: Vec<Requirement>,
    pub(crate) proxy_protocol: Option<Version>,
    pub(crate) origin: Origin,
}

impl ServeOptions {
    pub(crate) fn read(mut table: Table<'_>) -> Result<Self, Error> {
        Ok(Self {
            listen: table.endpoint("listen")?,
            forward: table.endpoint("forward")?,
            echo: table.flag("echo")?,
            client_ca: table.path("client-ca")?,
            allow: table.list("allow", str::parse)?,
            require: table.list("require", str::parse)?,
            tls: TlsOptions::read(&mut table)?,
            proxy_protocol: table.choice("proxy-protocol")?,
            accept_proxy_protocol: table.list("accept-proxy-protocol", str::parse)?,
            ticket_keys: table.path("ticket-keys")?,
            keep_previous_key: table.one("keep-previous-key", parse_duration)?,
            previous_cert: table.paths("previous-cert")?,
            previous_key: table.paths("previous-key")?,
            waits: Waits::read(&mut table)?,
            routes: table.tables("route", RouteOptions::read)?,
            origin: table.finish()?,
        })
    }

    pub(crate) fn timeouts(&self) -> Timeouts {
        self.waits.with(&self.tls)
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let routes = self.routes.iter().flat_map(|route| route.client_ca.iter().chain(&route.crl));
        let previous = self.previous_cert.iter().chain(&self.previous_key);
        let own = self.tls.files().chain(&self.client_ca).chain(&self.ticket_keys);
        own.chain(previous).chain(routes)
    }
}

impl RouteOptions {
    fn read(mut table: Table<'_>) -> Result<Self, Error> {
        Ok(Self {
            names: table.list("names", Pattern::for_hellos)?,
            alpn: table.list("alpn", parse_protocol)?,
            forward: table.endpoint("forward")?,
            echo: table.flag("echo")?,
            client_ca: table.path("client-ca")?,
            crl: table.paths("crl")?,
            allow: table.list("allow", str::parse)?,
            require: table.list("require", str::parse)?,
            proxy_protocol: table.choice("proxy-protocol")?,
            origin: table.finish()?,
        })
    }
}
