//! `kemtls serve`: the options of a TLS listener and of its routes.

use std::{path::PathBuf, str::FromStr};

use kemtls::{Requirement, defaults};
use kemtls_pki::NamePattern;
use kemtls_proxy::{
    Error,
    plan::{self, Endpoint, ListenerPlan, Network, Origin, RoutePlan, ServePlan},
};

use crate::{
    config::{Flags, ListenerOptions, Resolve, Startup, Table, value},
    failure::Failure,
    options::{
        AcmeOptions, Limits, TlsOptions, crl,
        values::{ProtocolName, Size, Targets, Time, with_default},
    },
    proxy::{ForwardingOptions, Start},
};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    listener: ServeOptions,
    #[command(flatten)]
    start: Start,
}

#[derive(clap::Args, serde::Deserialize, Default, PartialEq)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct ServeOptions {
    /// Where to listen, such as 127.0.0.1:4433, unix:PATH, or :443 for every address; port 0
    /// takes a free one
    #[arg(long, value_name = "ADDR", required_unless_present = "config")]
    #[serde(deserialize_with = "value::one")]
    listen: Option<Endpoint>,

    /// Pass each connection on to this backend, HOST:PORT or unix:PATH; several take turns
    #[arg(long, value_name = "LIST")]
    #[serde(deserialize_with = "value::many")]
    forward: Vec<Targets>,

    /// Send back what each client sends
    #[arg(long)]
    echo: bool,

    /// Require a client certificate under these roots
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "value::path")]
    client_ca: Option<PathBuf>,

    /// Know the clients' chains in this folder beforehand, so that they need never send them
    #[arg(long, value_name = "DIR")]
    #[serde(deserialize_with = "value::path")]
    client_certs: Option<PathBuf>,

    #[arg(long, value_name = "SIZE", help_heading = "Limits")]
    #[arg(help = with_default(
        "The most memory for the chains that are kept of clients",
        Size(defaults::MAX_KEPT_BYTES as u64),
    ))]
    #[serde(deserialize_with = "value::one")]
    max_kept_size: Option<Size>,

    /// Admit only clients whose certificate has one of these DNS names, *.suffixes, IPs or URIs
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    #[serde(deserialize_with = "value::list")]
    allow: Vec<NamePattern>,

    /// Refuse clients that fall short of these: pq-kex, pq-auth, kemtls
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    #[serde(deserialize_with = "value::list")]
    require: Vec<Requirement>,

    #[command(flatten)]
    #[serde(skip)]
    tls: TlsOptions,

    /// Tell the backend the client's address in a PROXY protocol header
    #[arg(long, value_name = "VERSION")]
    #[serde(deserialize_with = "value::choice")]
    proxy_protocol: Option<ProxyProtocol>,

    /// Expect a PROXY protocol header from these networks, such as 10.0.0.0/24 or unix
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    #[serde(deserialize_with = "value::list")]
    accept_proxy_protocol: Vec<Network>,

    /// Seal session tickets with the keys in this file, which replicas share [default: keys of
    /// this process's own]
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "value::path")]
    ticket_keys: Option<PathBuf>,

    /// When a reload replaces a KEM key, accept the old one for PDK this much longer
    #[arg(long, value_name = "TIME")]
    #[serde(deserialize_with = "value::one")]
    keep_previous_key: Option<Time>,

    /// A former KEM certificate: never presented, but its key is accepted for PDK
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "value::paths")]
    previous_cert: Vec<PathBuf>,

    /// The private key of each --previous-cert, in the same order
    #[arg(long, value_name = "FILE")]
    #[serde(deserialize_with = "value::paths")]
    previous_key: Vec<PathBuf>,

    #[command(flatten)]
    #[serde(skip)]
    forwarding: ForwardingOptions,

    #[command(flatten)]
    #[serde(skip)]
    acme: AcmeOptions,

    #[arg(skip)]
    #[serde(skip)]
    routes: Vec<RoutePlan>,
}

/// A `[[serve.route]]` table, which has no flags. [`RoutePlan`] says what each key does.
#[derive(serde::Deserialize, Default)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct RouteOptions {
    #[serde(deserialize_with = "value::list")]
    names: Vec<RouteName>,
    #[serde(deserialize_with = "value::list")]
    alpn: Vec<ProtocolName>,
    #[serde(deserialize_with = "value::many")]
    forward: Vec<Targets>,
    echo: bool,
    #[serde(deserialize_with = "value::path")]
    client_ca: Option<PathBuf>,
    #[serde(deserialize_with = "value::paths")]
    crl: Vec<PathBuf>,
    #[serde(deserialize_with = "value::list")]
    allow: Vec<NamePattern>,
    #[serde(deserialize_with = "value::list")]
    require: Vec<Requirement>,
    #[serde(deserialize_with = "value::choice")]
    proxy_protocol: Option<ProxyProtocol>,
}

/// A name or a wildcard that a ClientHello can ask for.
struct RouteName(NamePattern);

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
enum ProxyProtocol {
    #[value(alias = "1")]
    V1,
    #[value(alias = "2")]
    V2,
}

pub(crate) fn run(args: Args, limits: Limits, flags: &Flags) -> Result<(), Failure> {
    args.start.run(args.listener, Startup { limits, report: Default::default() }, flags)
}

impl ListenerOptions for ServeOptions {
    const COMMAND: &str = "serve";
    const OTHER_COMMAND: &str = "tunnel";
    const HAS_REPORT: bool = false;

    fn take_from(table: &mut Table<'_>) -> Result<Self, Error> {
        let mut options = Self {
            tls: table.take()?,
            acme: table.take()?,
            forwarding: table.take()?,
            ..table.take()?
        };
        for route in table.take_tables("route")? {
            options.routes.push(RouteOptions::read(route)?);
        }
        Ok(options)
    }

    fn plan(mut self, origin: Origin) -> Result<ListenerPlan, Error> {
        let cache = self.tls.crl_cache.folder(&origin);
        for source in self.routes.iter_mut().flat_map(|route| &mut route.crl) {
            *source = source.clone().kept_in(cache.as_deref());
        }
        Ok(ListenerPlan::Serve(Box::new(ServePlan {
            listen: self
                .listen
                .resolve("listen", &origin)
                .ok_or_else(|| origin.missing("listen"))?,
            forward: Targets::join(self.forward).resolve("forward", &origin),
            echo: self.echo,
            client_ca: self.client_ca.resolve("client-ca", &origin),
            client_certs: self.client_certs.resolve("client-certs", &origin),
            max_kept_size: self
                .max_kept_size
                .map(|Size(bytes)| bytes.try_into().unwrap_or(usize::MAX)),
            allow: self.allow,
            require: self.require,
            tls: self.tls.plan(&origin),
            acme: self.acme.plan(&origin)?,
            proxy_protocol: self.proxy_protocol.map(Into::into),
            accept_proxy_protocol: self.accept_proxy_protocol,
            ticket_keys: self.ticket_keys.resolve("ticket-keys", &origin),
            keep_previous_key: self.keep_previous_key.map(Into::into),
            previous_cert: self.previous_cert.resolve("previous-cert", &origin),
            previous_key: self.previous_key.resolve("previous-key", &origin),
            forwarding: self.forwarding.plan(),
            routes: self.routes,
            origin,
        })))
    }
}

impl RouteOptions {
    fn read(mut table: Table<'_>) -> Result<RoutePlan, Error> {
        let (route, origin): (Self, _) = (table.take()?, table.finish()?);
        Ok(RoutePlan {
            names: route.names.into_iter().map(|RouteName(name)| name).collect(),
            alpn: route.alpn.into_iter().map(|ProtocolName(name)| name).collect(),
            forward: Targets::join(route.forward).resolve("forward", &origin),
            echo: route.echo,
            client_ca: route.client_ca.resolve("client-ca", &origin),
            crl: crl::sources(&route.crl, &origin),
            allow: route.allow,
            require: route.require,
            proxy_protocol: route.proxy_protocol.map(Into::into),
            origin,
        })
    }
}

impl FromStr for RouteName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pattern = NamePattern::parse(text).map_err(|error| error.to_string())?;
        let problem =
            "clients send no name (SNI) for an address or a URI; a route without names takes them";
        if pattern.name().dns_name().is_some() { Ok(Self(pattern)) } else { Err(problem.into()) }
    }
}

impl From<ProxyProtocol> for plan::ProxyProtocol {
    fn from(version: ProxyProtocol) -> Self {
        match version {
            ProxyProtocol::V1 => Self::V1,
            ProxyProtocol::V2 => Self::V2,
        }
    }
}
